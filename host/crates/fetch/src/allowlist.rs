//! What a run's input may read from the machine that runs it.
//!
//! A site on the command line is the operator's own. One that is not, as under `--trust` or
//! when it is posted to the server, may reach only what the runner's side names.

use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

use crate::Env;
use diagnostics::{Error, Result, code};

const VARIABLE: &str = "ARMADA_RUN_ALLOW_ENV";
/// These unlock the signing key, the cluster and the server, so no input has a use for them.
const CREDENTIALS: [&str; 5] = [
    "COSIGN_PASSWORD",
    "ARMADA_RUN_BEARER_TOKEN",
    "ARMADA_RUN_TOKEN",
    "PEGLEG_PASSPHRASE",
    "PEGLEG_SALT",
];

/// What a run's input may reach. Whatever reads on the input's behalf asks it first.
/// The default is for the operator's own input.
#[derive(Debug, Clone, Default)]
pub struct Allowlist {
    /// `NAME`, `PREFIX*` or `*`.
    env: Rule<String>,
    /// Absolute folders. Their links are followed at each check, since they may be swapped.
    paths: Rule<PathBuf>,
    urls: Rule<Url>,
}

/// The rule for one kind of thing: all of it is open, until it is restricted to what is named.
#[derive(Debug, Clone)]
struct Rule<T> {
    is_restricted: bool,
    named: Vec<T>,
}

impl<T> Default for Rule<T> {
    fn default() -> Self {
        Self {
            is_restricted: false,
            named: Vec::new(),
        }
    }
}

impl<T> Rule<T> {
    fn only(named: Vec<T>) -> Self {
        Self {
            is_restricted: true,
            named,
        }
    }

    fn allows(&self, covers: impl Fn(&T) -> bool) -> bool {
        !self.is_restricted || self.named.iter().any(covers)
    }
}

/// Why the input may not read a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EnvRefusal {
    /// It is one of the runner's own credentials, which nothing opens.
    Credential,
    /// Variables are restricted, and the runner's side has not named this one.
    NotNamed,
}

impl fmt::Display for EnvRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential => f.write_str("it is the runner's own credential"),
            Self::NotNamed => write!(f, "neither --allow-env nor {VARIABLE} names it"),
        }
    }
}

impl Allowlist {
    /// Names the variables of `--allow-env` and of `ARMADA_RUN_ALLOW_ENV`, each a list with commas.
    pub fn new(allow_env: &[String], env: &Env) -> Result<Self> {
        let flags = allow_env.iter().map(|list| ("--allow-env", list.as_str()));
        let mut allowlist = Self::default();
        for (from, list) in flags.chain(env.text(VARIABLE).map(|list| (VARIABLE, list))) {
            for name in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
                let prefix = name.strip_suffix('*').unwrap_or(name);
                // Not quoted, since `$TOKEN` in place of `TOKEN` puts the secret here.
                if !prefix
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_')
                {
                    let message = format!("{from} has an entry that is not a variable's name");
                    let hint =
                        "write NAME or PREFIX*, with no `$` or value, and commas between them";
                    return Err(Error::new(code::run::USAGE, message).hint(hint));
                }
                if CREDENTIALS.contains(&name) {
                    let message = format!("{from} cannot allow {name}: {}", EnvRefusal::Credential);
                    let hint = "give the plugin a variable of its own";
                    return Err(Error::new(code::run::USAGE, message).hint(hint));
                }
                allowlist.env.named.push(name.to_owned());
            }
        }
        Ok(allowlist)
    }

    /// Closes every variable that is not named.
    pub fn restrict_env(&mut self) {
        self.env.is_restricted = true;
    }

    /// Closes every variable that is not named, and every path and URL that is not under one of
    /// `--allow-path` and `--allow-url`.
    pub fn restrict_all(&mut self, paths: &[PathBuf], urls: &[String]) -> Result<()> {
        let folder = |path: &PathBuf| {
            let absolute = std::path::absolute(path).ok().filter(|it| it.is_dir());
            absolute.ok_or_else(|| {
                let message = format!("--allow-path {} is not a folder", path.display());
                Error::new(code::run::USAGE, message).hint("name a folder that exists")
            })
        };
        let prefix = |text: &String| {
            let is_bare = |url: &Url| {
                url.host_str().is_some_and(|host| !host.contains('*'))
                    && url.query().or(url.fragment()).or(url.password()).is_none()
            };
            Url::parse(text).ok().filter(is_bare).ok_or_else(|| {
                // Not quoted, since it may hold a password.
                Error::new(code::run::USAGE, "an --allow-url is not the start of a URL")
                    .hint("write SCHEME://HOST[:PORT][/PATH], with no wildcard, password or query")
            })
        };
        self.paths = Rule::only(paths.iter().map(folder).collect::<Result<_>>()?);
        self.urls = Rule::only(urls.iter().map(prefix).collect::<Result<_>>()?);
        self.restrict_env();
        Ok(())
    }

    /// Whether any URL is closed. A program that follows redirects itself must then not do so.
    pub fn restricts_urls(&self) -> bool {
        self.urls.is_restricted
    }

    /// Whether the input may read what `path` leads to. Blocking.
    ///
    /// The error does not name the path, and is the same whether or not anything is there.
    pub fn check_path(&self, path: &Path) -> Result<()> {
        if !self.paths.is_restricted {
            return Ok(());
        }
        let is_allowed = |path: &Path| {
            let real = path.ancestors().find_map(|part| part.canonicalize().ok());
            let holds = |folder: &PathBuf| {
                let both = real.as_ref().zip(folder.canonicalize().ok());
                both.is_some_and(|(real, folder)| real.starts_with(folder))
            };
            self.paths.allows(holds)
        };
        // A path that goes out and comes back with `..` would tell which folders exist outside.
        let stays_inside = |path: PathBuf| {
            let turns = path.ancestors().filter(|part| part.ends_with(".."));
            is_allowed(&path) && turns.filter_map(Path::parent).all(is_allowed)
        };
        if std::path::absolute(path).is_ok_and(stays_inside) {
            return Ok(());
        }
        let message = "the path leads outside every --allow-path of the server";
        Err(Error::new(code::run::NOT_ALLOWED, message)
            .hint("if posted sites may read it, start the server with --allow-path DIR"))
    }

    /// Whether the input may reach `url`. Ask again after each redirect.
    pub fn check_url(&self, url: &Url) -> Result<()> {
        if self.urls.allows(|prefix| is_under(url, prefix)) {
            return Ok(());
        }
        // No path, since a webhook's is its secret.
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let origin = format!("{}://{host}/", url.scheme());
        let message = format!("this address at {origin} is under no --allow-url of the server");
        Err(Error::new(code::run::NOT_ALLOWED, message).hint(format!(
            "if posted sites may reach it, start the server with --allow-url {origin}, or a longer prefix"
        )))
    }

    /// [`Self::check_url`] for text that another program will parse, perhaps in another way.
    pub fn check_address(&self, text: &str) -> Result<()> {
        if !self.urls.is_restricted {
            return Ok(());
        }
        // git decodes an SSH URL before it looks for the host (`parse_connect_url` in connect.c).
        let is_http = text.starts_with("http://") || text.starts_with("https://");
        let marks = if is_http { "-._~:/@+=%[]" } else { "-._~:/@+=" };
        let is_plain = text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        match Url::parse(text) {
            Ok(url) if is_plain && !text.contains("/..") => self.check_url(&url),
            _ => {
                let message = "the address is too unusual to be compared with --allow-url";
                Err(Error::new(code::run::NOT_ALLOWED, message)
                    .hint("write SCHEME://HOST/PATH, and percent-encode a password's punctuation"))
            }
        }
    }

    /// The variables for a program that acts on what the input says.
    pub fn env_for_program(&self, env: &Env) -> Env {
        env.filtered(|name| matches!(name, "PATH" | "HOME") || self.check_env(name).is_ok())
    }

    /// Whether the input may read this variable.
    pub fn check_env(&self, name: &str) -> Result<(), EnvRefusal> {
        let covers = |named: &String| match named.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == named,
        };
        if CREDENTIALS.contains(&name) {
            Err(EnvRefusal::Credential)
        } else if self.env.allows(covers) {
            Ok(())
        } else {
            Err(EnvRefusal::NotNamed)
        }
    }
}

/// Whether `url` has the scheme, host and port of `prefix`, and starts with all of its path's
/// segments.
pub fn is_under(url: &Url, prefix: &Url) -> bool {
    let folder = prefix.path().trim_end_matches('/');
    // Some servers decode the path, or drop `;parameters`, before they resolve `..`.
    let may_climb = |rest: &str| {
        let decoded = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
        decoded
            .split(['/', '\\', ';'])
            .any(|segment| segment == "..")
    };
    let is_below = |rest: &str| rest.is_empty() || rest.starts_with('/') && !may_climb(rest);
    url.scheme() == prefix.scheme()
        && url.host() == prefix.host()
        && url.port_or_known_default() == prefix.port_or_known_default()
        && url.path().strip_prefix(folder).is_some_and(is_below)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowlist(flag: &str, variable: &str) -> Result<Allowlist> {
        Allowlist::new(&[flag.into()], &Env::from_iter([(VARIABLE, variable)]))
    }

    #[test]
    fn once_restricted_only_the_named_variables_are_open() {
        let mut it = allowlist("TOKEN", "A, CHARTS_*,").unwrap();
        assert_eq!(it.check_env("OTHER"), Ok(()));
        it.restrict_env();
        for name in ["TOKEN", "A", "CHARTS_TOKEN"] {
            assert_eq!(it.check_env(name), Ok(()), "{name}");
        }
        for name in ["OTHER", "TOKEN_2", "token", "CHARTS"] {
            assert_eq!(it.check_env(name), Err(EnvRefusal::NotNamed), "{name}");
        }
    }

    #[test]
    fn a_url_must_have_a_prefixs_origin_and_whole_segments() {
        let mut it = Allowlist::default();
        let prefixes = ["https://a.test/charts", "ssh://git.test/team/"].map(String::from);
        it.restrict_all(&[], &prefixes).unwrap();
        for url in [
            "https://a.test/charts",
            "https://me:pw@A.test:443/charts/x.tgz",
            "ssh://git@git.test/team/a.git",
        ] {
            assert_eq!(it.check_address(url), Ok(()), "{url}");
        }
        for url in [
            "http://a.test/charts/x",
            "https://a.test:8443/charts/x",
            "https://a.test.b.test/charts/x",
            "https://a.test@b.test/charts/x",
            "https://a.test/charts-private/x",
            "https://a.test/charts/../x",
            "https://a.test/charts/%2e%2e/x",
            "https://a.test/charts/..%2fx",
            "https://a.test/charts/..;/x",
        ] {
            assert!(it.check_url(&url.parse().unwrap()).is_err(), "{url}");
        }
        for text in [
            r"https://a.test\charts\@b.test/",
            "ssh://b.test%2f@git.test/team/a",
        ] {
            assert_eq!(it.check_url(&text.parse().unwrap()), Ok(()), "{text}");
            assert!(it.check_address(text).is_err(), "{text}");
        }
        for prefix in [
            "a.test",
            "https://*.test/",
            "https://a.test/?x",
            "file:///srv",
        ] {
            assert!(it.restrict_all(&[], &[prefix.into()]).is_err(), "{prefix}");
        }
    }

    #[test]
    fn a_path_is_judged_by_where_it_leads() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        for folder in ["open/a", "open-not"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink(at("open-not"), at("open/out")).unwrap();
        let mut it = Allowlist::default();
        it.restrict_all(&[at("open")], &[]).unwrap();
        for path in ["open", "open/a/../a", "open/absent/x"] {
            assert_eq!(it.check_path(&at(path)), Ok(()), "{path}");
        }
        for path in [
            "open-not",
            "open/..",
            "open/out",
            "open/out/absent",
            "open-not/../open",
            "absent",
        ] {
            assert!(it.check_path(&at(path)).is_err(), "{path}");
        }
    }

    #[test]
    fn nothing_opens_the_runners_credentials() {
        for name in CREDENTIALS {
            let it = allowlist("*", "").unwrap();
            assert_eq!(it.check_env(name), Err(EnvRefusal::Credential));
            assert!(
                allowlist(name, "")
                    .unwrap_err()
                    .message
                    .contains("cannot allow")
            );
        }
    }

    #[test]
    fn a_malformed_entry_is_refused_and_not_printed() {
        for entry in ["A=hunter2", "A hunter2", "A:hunter2", "*hunter2"] {
            let error = allowlist("", entry).unwrap_err();
            assert!(error.message.contains(VARIABLE) && !error.message.contains("hunter2"));
        }
    }
}
