//! Running programs, with their output kept for assertions and for failure messages.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, Child, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::PATIENCE;

/// A command line under construction. [`super::Sandbox`] and [`super::Scenario`] make them.
#[must_use]
pub struct Command {
    inner: process::Command,
    stdin: Vec<u8>,
    patience: Duration,
}

impl Command {
    pub(super) fn new(program: &OsStr) -> Self {
        let mut inner = process::Command::new(program);
        inner.env_clear();
        Self {
            inner,
            stdin: Vec::new(),
            patience: PATIENCE,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    /// Adds a program's folder to `PATH`, after the first, which has the test's `helm`.
    pub fn with_tool(self, tool: super::Tool) -> Self {
        let path = self
            .inner
            .get_envs()
            .find_map(|(name, value)| value.filter(|_| name == "PATH"));
        let mut folders = Vec::from_iter(std::env::split_paths(path.unwrap()));
        folders.insert(1, super::tool(tool).with_file_name(""));
        self.env("PATH", std::env::join_paths(folders).unwrap())
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.inner.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.inner.current_dir(folder);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Allows it longer than [`PATIENCE`].
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// The plain command, for a test that sets up the pipes itself.
    pub fn into_std(self) -> process::Command {
        self.inner
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    /// Starts it in the background.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let words = std::iter::once(self.inner.get_program()).chain(self.inner.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let started = self
            .inner
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        let mut stdin = child.stdin.take().unwrap();
        thread::spawn(move || stdin.write_all(&self.stdin));
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Running {
            line,
            child,
            stdout,
            stderr,
            patience: self.patience,
        }
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A running program. It is killed when this is dropped.
pub struct Running {
    line: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
    patience: Duration,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its stderr and stdout so far.
    pub fn output(&self) -> String {
        self.stderr.text() + &self.stdout.text()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Signals this process alone, and not its children. Does nothing once it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Waits until it has printed `text`, on either stream.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.poll(&format!("the output {text:?}"), 20, |running| {
            running.output().contains(text)
        });
    }

    /// Waits until something holds, and fails at once, with the output, if the program ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        self.poll(what, 50, |_| holds());
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        self.poll("it to end", 1, |running| running.has_ended());
        let status = self.child.wait().unwrap();
        Output {
            line: self.line.clone(),
            status,
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
        }
    }

    fn has_ended(&mut self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished() && !self.is_running()
    }

    #[track_caller]
    fn poll(&mut self, what: &str, pause_ms: u64, mut holds: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        loop {
            let is_over = self.has_ended();
            if holds(self) {
                return;
            }
            assert!(
                !is_over,
                "`{}` ended while waiting for {what}:\n{}",
                self.line,
                self.output()
            );
            assert!(
                start.elapsed() < self.patience,
                "`{}`: gave up waiting for {what}:\n{}",
                self.line,
                self.output()
            );
            thread::sleep(Duration::from_millis(pause_ms).max(start.elapsed() / 500));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a program did. Assertions chain, and show all of it when they fail.
#[must_use = "assert how it ended"]
pub struct Output {
    line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The exit code as a shell reports it: 128 + n after signal n.
    pub fn code(&self) -> i32 {
        self.status
            .code()
            .unwrap_or_else(|| 128 + self.status.signal().unwrap_or_default())
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code() == code, "expected exit code {code} from {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    /// Asserts that `text` is on stdout or stderr.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.contains(text), "expected {text:?} from {self}");
        self
    }

    /// Asserts that `text` is on neither stream.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.contains(text), "did not expect {text:?} from {self}");
        self
    }

    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Stdout, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` ({})\n--- stderr\n{}--- stdout\n{}",
            self.line, self.status, self.stderr, self.stdout
        )
    }
}
