//! The owner of stdout and stderr for the length of a command.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::diagnostic::{self, Level};
use super::live::Size;
use super::progress::{Progress, ProgressRecord, Warning};
use super::reply::Reply;
use super::style::mask_coloured;
use diagnostics::{Error, Event, EventKind, Events, Redactor, code};

/// How often the display is brought up to date.
const FRAME: Duration = Duration::from_millis(100);

/// The flags that shape output.
#[derive(Debug, Clone, Copy, Default)]
pub struct OutputOptions {
    pub quiet: bool,
    pub debug: bool,
    pub json: bool,
    pub show_secrets: bool,
}

/// The one document of `--output json`.
#[derive(Serialize)]
struct Envelope<'a> {
    version: u32,
    command: &'a str,
    ok: bool,
    exit_code: u8,
    result: Value,
    errors: &'a [Error],
    warnings: &'a [Warning],
}

/// Shows progress on stderr, from a thread of its own so that a slow reader never holds up a run.
pub struct Reporter {
    options: OutputOptions,
    events: Events,
    /// `None` tells the thread to stop, since handles to `events` may outlive the command.
    sender: Sender<Option<Event>>,
    thread: Option<JoinHandle<ProgressRecord>>,
}

impl Reporter {
    /// Starts showing progress: live if stderr is a terminal, else as plain lines.
    pub fn new(options: OutputOptions) -> Self {
        let redactor = match options.show_secrets {
            true => Redactor::showing_secrets(),
            false => Redactor::default(),
        };
        let (sender, receiver) = mpsc::channel();
        let events = Events::new(Arc::new(redactor), sink(sender.clone(), options));
        let stderr = io::stderr();
        let progress = Progress::new(options.quiet, is_screen(&stderr), takes_colour(&stderr));
        let thread = std::thread::Builder::new().spawn(move || show(progress, &receiver));
        Self {
            options,
            events,
            sender,
            thread: thread.ok(),
        }
    }

    /// The handle through which events reach this reporter.
    pub fn events(&self) -> Events {
        self.events.clone()
    }

    /// Shows an event of a run.
    pub fn sink(&self) -> impl Fn(Event) + use<> {
        sink(self.sender.clone(), self.options)
    }

    /// Whether the result may be coloured.
    pub fn colour(&self) -> bool {
        !self.options.json && takes_colour(&io::stdout())
    }

    /// Stops the progress display, prints the result and the errors, and returns the exit code.
    pub fn finish(self, command: &str, mut reply: Reply) -> u8 {
        self.sender.send(None).ok();
        let record = self.thread.and_then(|thread| thread.join().ok());
        let (record, redactor) = (record.unwrap_or_default(), self.events.redactor());
        let mut exit = reply.exit_code();
        let masked = reply.errors.into_iter().map(|error| redactor.error(error));
        reply.errors = masked.collect();

        let mut result = if reply.verbatim {
            reply.text
        } else if self.options.json {
            redactor.json(&mut reply.json);
            let envelope = Envelope {
                version: 1,
                command,
                ok: reply.errors.is_empty() && matches!(exit, 0 | 3),
                exit_code: exit,
                result: reply.json,
                errors: &reply.errors,
                warnings: &record.warnings,
            };
            serde_json::to_string_pretty(&envelope).unwrap_or_default()
        } else if takes_colour(&io::stdout()) {
            mask_coloured(&reply.text, redactor)
        } else {
            redactor.text(&reply.text)
        };
        if !reply.verbatim && !result.is_empty() && !result.ends_with('\n') {
            result.push('\n');
        }
        let mut stdout = io::stdout().lock();
        match stdout
            .write_all(result.as_bytes())
            .and_then(|()| stdout.flush())
        {
            // A reader such as `head` leaves when it has seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let message = format!("cannot write the result to stdout: {error}");
                if reply.errors.is_empty() {
                    exit = 1;
                }
                reply
                    .errors
                    .push(Error::new(code::output::WRITE_FAILED, message));
            }
            _ => {}
        }
        write_stderr(&errors(&reply.errors, &record, takes_colour(&io::stderr())));
        exit
    }
}

fn sink(sender: Sender<Option<Event>>, options: OutputOptions) -> impl Fn(Event) {
    move |event| {
        if options.debug || !matches!(event.kind, EventKind::Debug(_)) {
            sender.send(Some(event)).ok();
        }
    }
}

/// Each error in full, or by its first line if it was shown when its chart failed.
/// The first is repeated in full if it has scrolled away.
fn errors(errors: &[Error], record: &ProgressRecord, colour: bool) -> String {
    let mut shown: Vec<_> = record.shown.iter().collect();
    let mut text = String::new();
    let mut after_long = false;
    let mut interruptions = HashSet::new();
    let is_new = |error: &&Error| {
        !diagnostic::is_interruption(error) || interruptions.insert(error.message.clone())
    };
    for error in errors.iter().filter(is_new) {
        let mut lines = diagnostic::lines(Level::Error, error, colour);
        if let Some(at) = shown.iter().position(|(_, shown)| shown == error) {
            let chart = format!("chart `{}`", shown.remove(at).0);
            lines = diagnostic::lines(Level::Error, &error.clone().context(chart), colour);
            if !(record.has_scrolled && text.is_empty()) {
                lines.truncate(1);
            }
        }
        if std::mem::replace(&mut after_long, lines.len() > 1) {
            text.push('\n');
        }
        text.push_str(&(lines.join("\n") + "\n"));
    }
    text
}

fn show(mut progress: Progress, events: &Receiver<Option<Event>>) -> ProgressRecord {
    let mut due = Instant::now();
    loop {
        match events.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(Some(event)) => progress.event(event, Instant::now()),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
        let now = Instant::now();
        if now >= due {
            write_stderr(&progress.flush(Timestamp::now(), now, Size::of_stderr));
            due = Instant::now() + FRAME;
        } else {
            write_stderr(&progress.take_log());
        }
    }
    let (last, record) = progress.finish();
    write_stderr(&last);
    record
}

/// Ignores a failure: the run must go on, and there is nowhere else to report it.
fn write_stderr(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

fn takes_colour(stream: &impl IsTerminal) -> bool {
    let value = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let forced = value("CLICOLOR_FORCE").is_some_and(|value| value != "0");
    value("NO_COLOR").is_none() && (forced || is_screen(stream))
}
