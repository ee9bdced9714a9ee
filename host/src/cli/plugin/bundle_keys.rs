//! `plugin keygen` and `plugin sign`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::cli::Reply;
use diagnostics::{Error, Result, code};
use fetch::source::blocking;
use plugin::bundle::{Bundle, SIGNATURE, SecretKey};

const PASSWORD: &str = "COSIGN_PASSWORD";

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// The two files' path, without `.key` and `.pub`. The password is $COSIGN_PASSWORD, or is asked for
    name: String,
}

#[derive(clap::Args)]
pub struct SignArgs {
    /// The folder with plugins.lock
    dir: PathBuf,
    /// The private key: a file, or env://VARIABLE. Its password is $COSIGN_PASSWORD, or is asked for
    // A pasted key starts with dashes, and clap would print it as an unknown flag.
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: String,
}

pub async fn keygen(args: KeygenArgs) -> Result<Reply, Vec<Error>> {
    let name = args.name.strip_suffix(".key").unwrap_or(&args.name);
    if name.is_empty() || name.ends_with('/') {
        let error = Error::new(code::bundle::UNWRITABLE, "the key has no name");
        return Err(error
            .hint("give one, as in `plugin keygen keys/platform`")
            .into());
    }
    let (private, public) = (format!("{name}.key"), format!("{name}.pub"));
    blocking(move || {
        let key = SecretKey::generate()?;
        key.write(Path::new(&private), Path::new(&public), new_password)?;
        let fingerprint = key.public()?.fingerprint();
        let text =
            format!("Wrote {private}, which signs, and {public} ({fingerprint}), for --trust.\n");
        let json = json!({"private": private, "public": public, "fingerprint": fingerprint});
        Ok(Reply::new(text, json))
    })
    .await
}

pub async fn sign(args: SignArgs, env: fetch::Env) -> Result<Reply, Vec<Error>> {
    blocking(move || {
        let bundle = Bundle::read(&args.dir)?;
        // A signature of a stale lock would vouch for something other than what is there.
        let lock = bundle.check()?;
        let key = SecretKey::read(&args.key, &env, password)?;
        Bundle::replace_file(&args.dir, SIGNATURE, &bundle.signature_by(&key)?)?;
        let (signer, file) = (key.public()?.fingerprint(), args.dir.join(SIGNATURE));
        let file = file.display().to_string();
        let text = format!("Wrote {file}, signed by {signer}.\n");
        let plugins: Vec<_> = lock.plugins.values().collect();
        Ok(Reply::new(
            text,
            json!({"signature": file, "signer": signer, "plugins": plugins}),
        ))
    })
    .await
}

fn password() -> Result<SecretString> {
    match std::env::var(PASSWORD) {
        Ok(password) => Ok(password.into()),
        Err(_) => ask("Password for the private key: "),
    }
}

fn new_password() -> Result<SecretString> {
    let password = password()?;
    if std::env::var(PASSWORD).is_err()
        && ask("Once more: ")?.expose_secret() != password.expose_secret()
    {
        return Err(
            Error::new(code::bundle::PASSWORD, "the two passwords differ").hint("try again"),
        );
    }
    Ok(password)
}

fn ask(prompt: &str) -> Result<SecretString> {
    let terminal = console::Term::stderr();
    let typed = (terminal.is_term() && std::io::stdin().is_terminal()).then(|| {
        terminal
            .write_str(prompt)
            .and_then(|()| terminal.read_secure_line())
            .ok()
    });
    typed.flatten().map(Into::into).ok_or_else(|| {
        Error::new(
            code::bundle::PASSWORD,
            "the private key needs a password, and there is no terminal to ask at",
        )
        .hint(format!("set {PASSWORD}; it may be empty"))
    })
}
