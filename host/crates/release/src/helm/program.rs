//! Runs the user's `helm`, and stops it in a way that leaves its release in a known state.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::record::Driver;
use crate::{CallContext, failure::classify};
use cluster::Cluster;
use diagnostics::{Error, Result, code};
use fetch::Env;

/// How much longer than its own `--timeout` Helm may run, so that it reports the timeout itself.
const GRACE: Duration = Duration::from_secs(10);

/// The Helm versions that we can drive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Major {
    Three,
    Four,
}

/// The `helm` program.
pub(super) struct Program {
    path: PathBuf,
    env: Env,
    /// `None` for rendering with no cluster.
    cluster: Option<(Cluster, Driver)>,
    major: OnceCell<Result<Major>>,
}

/// One command line.
pub(super) struct Invocation {
    pub args: Vec<OsString>,
    /// Written to stdin, so that values are in no argument and no file.
    pub input: Vec<u8>,
    /// Install and upgrade record a signal as a failure. Rollback and uninstall would be left
    /// half done, so they are allowed to finish.
    pub interruptible: bool,
}

/// What a successful command printed. Both may hold secrets.
pub(super) struct Output {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Program {
    pub(super) fn new(path: PathBuf, env: Env, cluster: Option<(Cluster, Driver)>) -> Self {
        Self {
            path,
            env,
            cluster,
            major: OnceCell::new(),
        }
    }

    /// Asks for the version the first time it is needed, so that an unchanged run starts nothing.
    pub(super) async fn major(&self) -> Result<Major> {
        self.major.get_or_init(|| self.ask_version()).await.clone()
    }

    async fn ask_version(&self) -> Result<Major> {
        let mut command = self.env.command(&self.path);
        command
            .args(["version", "--short"])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| self.unstartable(&error))?;
        // Only the first line: Helm 2 goes on to look for its Tiller.
        let mut line = String::new();
        if let Some(stdout) = child.stdout.take() {
            let _ =
                tokio::time::timeout(3 * GRACE, BufReader::new(stdout).read_line(&mut line)).await;
        }
        parse_version(&line)
            .ok_or_else(|| self.unusable(&format!("its version is `{}`", line.trim())))
    }

    fn unstartable(&self, error: &std::io::Error) -> Error {
        let searched = self.path.components().count() == 1;
        match error.kind() {
            std::io::ErrorKind::NotFound if searched => self.unusable("it is not on PATH"),
            _ if Errno::from_io_error(error)
                .is_some_and(|errno| [Errno::MFILE, Errno::NFILE].contains(&errno)) =>
            {
                Error::new(code::run::INTERNAL, format!("cannot start Helm: {error}"))
                    .hint("raise the limit on open files (`ulimit -n`), or lower --concurrency")
            }
            _ => self.unusable(&error.to_string()),
        }
    }

    fn unusable(&self, why: &str) -> Error {
        Error::new(
            code::release::NO_BACKEND,
            format!("cannot use `{}`: {why}", self.path.display()),
        )
        .hint("install Helm 3.13.2 or later, or name it with --helm")
    }

    /// Runs a command to its end.
    pub(super) async fn run(&self, invocation: Invocation, call: &CallContext) -> Result<Output> {
        let Invocation {
            args,
            input,
            interruptible,
        } = invocation;
        call.events.debug(format!(
            "helm {}",
            args.join(" ".as_ref()).to_string_lossy()
        ));
        let child = self.spawn(&args, input)?;
        let mut group = Group(
            child
                .id()
                .and_then(|id| Pid::from_raw(i32::try_from(id).ok()?)),
        );
        let output = child.wait_with_output();
        tokio::pin!(output);
        let stopped = tokio::select! {
            output = &mut output => {
                group.0 = None;
                return conclude(output);
            }
            () = call.cancel.cancelled(), if interruptible => {
                Error::new(code::run::INTERRUPTED, "Helm was stopped").hint("run again to finish")
            }
            () = tokio::time::sleep(call.timeout.saturating_add(GRACE)) => {
                let message = format!("Helm was still busy after {} s", call.timeout.as_secs());
                Error::new(code::release::TIMEOUT, message)
                    .hint("fix what is not ready, or raise `wait.timeout`")
            }
        };
        group.signal(Signal::TERM);
        let output = tokio::time::timeout(GRACE, output).await;
        if output.is_err() {
            group.signal(Signal::KILL);
        }
        group.0 = None;
        // It may have finished before the signal arrived.
        output
            .ok()
            .and_then(|output| conclude(output).ok())
            .ok_or(stopped)
    }

    fn spawn(&self, args: &[OsString], input: Vec<u8>) -> Result<tokio::process::Child> {
        let failed = |error: std::io::Error| self.unstartable(&error);
        let (reader, mut writer) = std::io::pipe().map_err(failed)?;
        // If we are killed now, Helm must read truncated JSON: with empty input it deploys the defaults.
        let head = input.len().min(512);
        writer
            .write_all(input.get(..head).unwrap_or_default())
            .map_err(failed)?;
        let mut command = self.env.command(&self.path);
        command
            .args(args)
            .stdin(reader)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some((cluster, driver)) = &self.cluster {
            command
                .envs(cluster.helm_env()?)
                .env("HELM_DRIVER", driver.name());
        }
        command.env_remove("HELM_DEBUG");
        if self.env.get("GOGC").is_none() {
            // A short-lived process gains a tenth of its time by collecting less often.
            command.env("GOGC", "400");
        }
        // Its own group keeps the terminal's Ctrl-C from it, and lets our signal reach through a wrapper.
        command.process_group(0);
        die_with_us(&mut command);
        let child = command.spawn().map_err(failed)?;
        if input.len() > head {
            // If Helm stops reading, its own error says why.
            tokio::task::spawn_blocking(move || {
                writer.write_all(input.get(head..).unwrap_or_default())
            });
        }
        Ok(child)
    }
}

/// A running Helm, which is asked to stop if we stop waiting for it.
struct Group(Option<Pid>);

impl Group {
    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.0 {
            let _ = kill_process_group(pid, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_us(command: &mut Command) {
    use rustix::process::{getpid, getppid, set_parent_process_death_signal};
    let parent = getpid();
    let arm = move || {
        set_parent_process_death_signal(Some(Signal::TERM))?;
        if getppid() == Some(parent) {
            Ok(())
        } else {
            Err(std::io::ErrorKind::Interrupted.into())
        }
    };
    // SAFETY: between fork and exec the closure makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(arm) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_us(_: &mut Command) {}

fn conclude(output: std::io::Result<std::process::Output>) -> Result<Output> {
    let output = output.map_err(|error| {
        Error::new(
            code::run::INTERNAL,
            format!("cannot read Helm's output: {error}"),
        )
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(Output {
            stdout: output.stdout,
            stderr,
        }),
        Some(_) => Err(classify(error_text(&stderr))),
        None => Err(Error::new(
            code::run::INTERRUPTED,
            format!("Helm ended by {}", output.status),
        )
        .hint("run again to finish")),
    }
}

/// Helm's message, without the warnings before it and the words that every message starts with.
fn error_text(stderr: &str) -> &str {
    let text = stderr
        .strip_prefix("Error: ")
        .or_else(|| Some(stderr.split_once("\nError: ")?.1))
        .unwrap_or(stderr);
    ["INSTALLATION FAILED: ", "UPGRADE FAILED: "]
        .iter()
        .find_map(|words| text.strip_prefix(words))
        .unwrap_or(text)
}

fn parse_version(line: &str) -> Option<Major> {
    let mut numbers = line
        .trim()
        .trim_start_matches('v')
        .split(['.', '+'])
        .map(str::parse::<u32>);
    let (major, minor) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    match (major, minor, numbers.next().and_then(Result::ok)) {
        // `--labels` came with 3.13.0, which like 3.13.1 drops them in a rollback.
        (3, 13, Some(2..)) | (3, 14.., _) => Some(Major::Three),
        (4.., ..) => Some(Major::Four),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_with_labels_are_used() {
        assert_eq!(parse_version("v3.19.0+g3d8990f\n"), Some(Major::Three));
        assert_eq!(parse_version("v4.2+unreleased"), Some(Major::Four));
        for old in [
            "v3.12.3+g3a31588",
            "v3.13.1+g3547a4b",
            "Client: v2.17.0+ga690bad",
            "",
        ] {
            assert_eq!(parse_version(old), None);
        }
    }

    #[test]
    fn warnings_before_the_error_are_dropped() {
        let stderr = "level=WARN msg=\"an Error: inside\"\nError: UPGRADE FAILED: one\ntwo\n";
        assert_eq!(error_text(stderr), "one\ntwo\n");
    }
}
