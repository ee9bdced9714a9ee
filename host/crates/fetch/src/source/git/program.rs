//! Runs the user's `git`, so that their credentials, proxies and SSH settings apply.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::login::Remote;
use crate::net::{FetchFailure, Net, STALL_TIMEOUT, TRANSFER_TIMEOUT, retry, with_scheme};
use diagnostics::{Error, Events, Result, code};
use manifest::Source;

const PROTOCOLS: [&str; 5] = ["https", "http", "ssh", "git", "file"];

/// What git sets for a hook. They would point our commands at the caller's repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
];

/// What git, curl and ssh print for a transient failure. git exits with 128 whatever the cause.
const TRANSIENT: [&str; 12] = [
    "could not resolve",
    "failed to connect",
    "connection refused",
    "connection reset",
    "timed out",
    "too slow",
    "early eof",
    "unexpected disconnect",
    "empty reply",
    "rpc failed",
    "error: 429",
    "error: 50",
];

/// One remote repository.
pub(super) struct Git<'a> {
    location: Remote,
    /// The location without its credentials.
    pub shown: String,
    ssh_key: Option<&'a PathBuf>,
    net: &'a Net,
    events: &'a Events,
}

impl<'a> Git<'a> {
    pub(super) fn new(
        location: String,
        source: &'a Source,
        net: &'a Net,
        events: &'a Events,
    ) -> Result<Self> {
        let shown = net.conceal(&location);
        if !is_location(&location) {
            let message = format!("`{}` cannot be a git location", shown.escape_debug());
            return Err(Error::new(code::source::INVALID, message)
                .hint("give an https, http, ssh, git or file URL, USER@HOST:PATH, or a path"));
        }
        let proxy = source.proxy_server.as_deref();
        if let Some(proxy) = proxy {
            net.conceal(&with_scheme(proxy));
        }
        let method = source.auth_method.as_deref().unwrap_or_default();
        let ssh_key = net.settings().ssh_key.as_ref();
        let ssh_key = ssh_key.filter(|_| method.eq_ignore_ascii_case("ssh"));
        if let Some(key) = ssh_key.filter(|key| !key.is_file()) {
            let message = format!("the SSH key {} does not exist", key.display());
            return Err(Error::new(code::source::NOT_FOUND, message)
                .hint("check --ssh-key, or `ssh_key_path` in armada.conf"));
        }
        Ok(Self {
            location: Remote::new(&location, proxy)?,
            shown,
            ssh_key,
            net,
            events,
        })
    }

    /// The output of `ls-remote`.
    pub(super) async fn list(&self, options: &[&str]) -> Result<String> {
        let args = [&["ls-remote"], options, &["--", &self.location.url]].concat();
        // No repository, so that one around the working directory has no say.
        self.remote(Path::new("/dev/null"), &args).await
    }

    /// Fetches one name or id, without its history where the server allows that.
    pub(super) async fn fetch_tip(&self, repository: &Path, name: &str) -> Result<()> {
        match self.fetch(repository, &["--depth=1"], &[name]).await {
            Err(error) if says(&error, &["support shallow"]) => {
                self.fetch(repository, &[], &[name]).await
            }
            other => other,
        }
    }

    pub(super) async fn fetch(
        &self,
        repository: &Path,
        options: &[&str],
        names: &[&str],
    ) -> Result<()> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        let args = [&fetch, options, &["--", &self.location.url], names].concat();
        self.remote(repository, &args).await.map(drop)
    }

    /// Runs a command that needs no network.
    pub(super) async fn local(&self, repository: &Path, args: &[&str]) -> Result<String> {
        self.run(self.command(repository).args(args)).await
    }

    async fn remote(&self, repository: &Path, args: &[&str]) -> Result<String> {
        let attempt = || async {
            let mut result = self.run_with_bundle(repository, args).await;
            let is_refused = |error: &Error| says(error, &["authentication failed"]);
            if result.as_ref().is_err_and(is_refused) && self.location.turn_to_helpers() {
                result = self.run_with_bundle(repository, args).await;
            }
            result.map_err(|error| match says(&error, &TRANSIENT) {
                true => FetchFailure::Transient(error, None),
                false => FetchFailure::Final(error),
            })
        };
        retry(self.events, &self.shown, attempt).await
    }

    /// To git a CA bundle replaces the system's authorities, so those get the first try.
    async fn run_with_bundle(&self, repository: &Path, args: &[&str]) -> Result<String> {
        let result = self.run(self.command(repository).args(args)).await;
        match (&result, &self.net.settings().ca_bundle) {
            (Err(error), Some(bundle)) if says(error, &["certificate"]) => {
                let mut git = self.command(repository);
                self.run(git.env("GIT_SSL_CAINFO", bundle).args(args)).await
            }
            _ => result,
        }
    }

    /// The user's settings for filters such as LFS, on which a commit's files depend.
    pub(super) async fn filters(&self) -> String {
        let query = [
            "config",
            "--get-regexp",
            r"^(filter\..*\.(smudge|process)|lfs\.fetch.*)$",
        ];
        // git fails if there are none.
        let settings = self.local(Path::new("/dev/null"), &query).await;
        let skip = match self.net.allowlist().restricts_urls() {
            true => "1",
            false => self
                .net
                .env()
                .text("GIT_LFS_SKIP_SMUDGE")
                .unwrap_or_default(),
        };
        settings.map_or(String::new(), |settings| format!(" {settings}{skip}"))
    }

    fn command(&self, repository: &Path) -> Command {
        let mut git = self.net.env().command("git");
        git.stdin(Stdio::null()).kill_on_drop(true);
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        git.env("GIT_DIR", repository)
            .env("GIT_ALLOW_PROTOCOL", PROTOCOLS.join(":"))
            .env("LC_ALL", "C");
        // A new repository must have the hash of the remote one, whatever the user prefers.
        git.env("GIT_DEFAULT_HASH", "sha1");
        // Nobody is there to answer a prompt of git's or of ssh's.
        git.env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force");
        if self.net.env().get("SSH_ASKPASS").is_none() {
            git.env("SSH_ASKPASS", "false");
        }
        let stall = STALL_TIMEOUT.as_secs().to_string();
        git.env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", stall);
        // The same commit must give the same bytes on every machine.
        for setting in [
            "core.autocrlf=false",
            "core.eol=lf",
            "gc.auto=0",
            "maintenance.auto=false",
        ] {
            git.args(["-c", setting]);
        }
        if self.net.allowlist().restricts_urls() {
            // A redirect, or a repository's `.lfsconfig`, could name any host.
            git.args(["-c", "http.followRedirects=false"])
                .env("GIT_LFS_SKIP_SMUDGE", "1");
        }
        self.location.configure(&mut git, self.net.env());
        if self.net.settings().insecure {
            git.env("GIT_SSL_NO_VERIFY", "1");
        }
        self.set_ssh(&mut git);
        git
    }

    fn set_ssh(&self, git: &mut Command) {
        let mut options = String::new();
        if let Some(key) = self.ssh_key {
            // A shell reads the command, so the path goes in a variable.
            git.env("ARMADA_RUN_GIT_KEY", key);
            options.push_str(r#" -i "$ARMADA_RUN_GIT_KEY" -o IdentitiesOnly=yes"#);
        }
        if self.net.settings().insecure {
            options.push_str(" -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null");
        }
        if !options.is_empty() {
            let ssh = self
                .net
                .env()
                .text("GIT_SSH_COMMAND")
                .unwrap_or("ssh")
                .to_owned();
            git.env("GIT_SSH_COMMAND", ssh + &options);
        }
    }

    async fn run(&self, git: &mut Command) -> Result<String> {
        let failed = |why: &str| {
            let message = format!("cannot fetch {}: {why}", self.shown);
            Error::new(code::source::GIT, message)
        };
        let output = tokio::time::timeout(TRANSFER_TIMEOUT, git.output())
            .await
            .map_err(|_| failed("git did not finish in time").hint("check the server"))?
            .map_err(|error| failed(&format!("cannot run git: {error}")).hint("install git"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr).replace(&self.location.url, &self.shown);
        let lines = said
            .lines()
            .filter(|line| !line.is_empty() && !line.contains("askpass"));
        let error = failed("git failed").details(lines.take(12));
        let hint = hint(&error);
        Err(error.hint(hint))
    }
}

/// Whether git's own words hold one of `phrases`, which are in lower case.
pub(super) fn says(error: &Error, phrases: &[&str]) -> bool {
    let said = error.details.join("\n").to_lowercase();
    phrases.iter().any(|phrase| said.contains(phrase))
}

fn hint(error: &Error) -> &'static str {
    if says(error, &["certificate"]) {
        "give the server's authority with --ca-bundle, or skip the check with --insecure"
    } else if says(error, &["host key"]) {
        "add the server to ~/.ssh/known_hosts, or skip the check with --insecure"
    } else if says(error, &["publickey"]) {
        "load a key into ssh-agent, or set `auth_method: SSH` and give --ssh-key"
    } else if says(
        error,
        &["could not read username", "could not read password"],
    ) || says(error, &["authentication"])
    {
        "check the address; for a private repository, set up a git credential helper"
    } else if says(error, &["returned error: 30"]) {
        "git may not follow a redirect out of --allow-url, so it follows none: give the final address"
    } else {
        "check `location`, and that `git ls-remote` can read it from here"
    }
}

/// False for what git or ssh would take as an option, and for a transport helper.
fn is_location(location: &str) -> bool {
    let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let rest = location.trim_start_matches(in_scheme);
    let scheme = location.strip_suffix(rest).unwrap_or_default();
    let address = match rest.strip_prefix("://") {
        Some(address) if PROTOCOLS.contains(&scheme.trim_start_matches("git+")) => address,
        Some(_) => return false,
        None => location,
    };
    !(address.is_empty()
        || address.starts_with('-')
        || rest.starts_with("::")
        || location.contains(char::is_control))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_and_transport_helpers_are_not_locations() {
        for location in [
            "",
            "--quiet",
            "ext::true",
            "fd::0",
            "ssh://-v/a",
            "odd://a/b",
            "a\nb",
        ] {
            assert!(!is_location(location), "{location}");
        }
        for location in [
            "https://[::1]/a",
            "git@host:a/b.git",
            "../repo",
            "file:///srv/a",
        ] {
            assert!(is_location(location), "{location}");
        }
    }
}
