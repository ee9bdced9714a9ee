//! A throwaway certificate authority.

use std::path::PathBuf;

use super::{Sandbox, Tool, tool};

const REQUEST: &str =
    "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -config /dev/null";

/// PEM files of a new authority, and of a server (`localhost`, 127.0.0.1) and a client that it signed.
pub struct Certificates {
    pub authority: PathBuf,
    pub server_certificate: PathBuf,
    pub server_key: PathBuf,
    pub client_certificate: PathBuf,
    pub client_key: PathBuf,
    _folder: Sandbox,
}

impl Certificates {
    /// One certificate in every role, marked as an authority as plain `openssl req -x509` marks it.
    pub fn self_signed(key: &str, name: &str) -> Self {
        let folder = Sandbox::new();
        let line = format!(
            "req -x509 -config /dev/null -newkey {key} -noenc -subj /CN=server -out crt -keyout key \
             -addext basicConstraints=critical,CA:TRUE -addext subjectAltName={name}"
        );
        let openssl = folder.program(tool(Tool::Openssl));
        openssl.args(line.split_whitespace()).run().succeeds();
        Self {
            authority: folder.path("crt"),
            server_certificate: folder.path("crt"),
            server_key: folder.path("key"),
            client_certificate: folder.path("crt"),
            client_key: folder.path("key"),
            _folder: folder,
        }
    }

    pub fn generate() -> Self {
        let folder = Sandbox::new();
        let issue = |name: &str, options: &str| {
            let line =
                format!("{REQUEST} -subj /CN={name} -out {name}.crt -keyout {name}.key {options}");
            folder
                .program(tool(Tool::Openssl))
                .args(line.split_whitespace())
                .run()
                .succeeds();
        };
        let signed_for = "-CA authority.crt -CAkey authority.key -addext extendedKeyUsage";
        issue(
            "authority",
            "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign",
        );
        issue(
            "server",
            &format!("{signed_for}=serverAuth -addext subjectAltName=DNS:localhost,IP:127.0.0.1"),
        );
        issue("client", &format!("{signed_for}=clientAuth"));
        Self {
            authority: folder.path("authority.crt"),
            server_certificate: folder.path("server.crt"),
            server_key: folder.path("server.key"),
            client_certificate: folder.path("client.crt"),
            client_key: folder.path("client.key"),
            _folder: folder,
        }
    }
}
