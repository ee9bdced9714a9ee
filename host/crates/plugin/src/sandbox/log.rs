//! A call's log. WASI's stdout and stderr go there too, and count towards its limit.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use super::bindings::log::Level;
use super::limits::{LOG_BYTES, LOG_LINES, Limit};
use cluster::locked;
use diagnostics::{Error, EventKind, Events, code};

const LINE_CHARS: usize = 2000;

/// One call's output.
#[derive(Clone)]
pub struct Log {
    plugin: Arc<str>,
    events: Events,
    written: Arc<Mutex<Written>>,
}

#[derive(Default)]
struct Written {
    bytes: usize,
    lines: usize,
    /// Held back so that a secret written in two pieces is still masked.
    unfinished_line: Vec<u8>,
}

fn masked(text: &str, events: &Events) -> String {
    if !text.is_empty() {
        events.redactor().catch_up();
    }
    events.redactor().text(text)
}

/// A plugin's text as one short line that is safe to show. It is masked before it is cut, since
/// half a secret would not be recognised.
pub fn one_line(text: &str, events: &Events) -> String {
    let text = masked(text, events);
    let mut chars = text
        .trim_end()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = chars.by_ref().take(LINE_CHARS).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

impl Log {
    pub fn new(plugin: &str, events: &Events) -> Self {
        Self {
            plugin: plugin.into(),
            events: events.clone(),
            written: Arc::default(),
        }
    }

    /// [`one_line`] for this call.
    pub fn line(&self, text: &str) -> String {
        one_line(text, &self.events)
    }

    /// Shows what was written with no line ending.
    pub fn flush(&self) {
        let rest = std::mem::take(&mut locked(&self.written).unfinished_line);
        self.show(Level::Info, &String::from_utf8_lossy(&rest));
    }

    /// Counts output against the call's log limit.
    pub fn charge(&self, bytes: usize, lines: usize) -> Result<(), Limit> {
        let mut written = locked(&self.written);
        written.bytes = written.bytes.saturating_add(bytes);
        written.lines = written.lines.saturating_add(lines);
        if written.bytes > LOG_BYTES || written.lines > LOG_LINES {
            Err(Limit::Log)
        } else {
            Ok(())
        }
    }

    pub fn show(&self, level: Level, text: &str) {
        let plugin = &self.plugin;
        // Masked whole first, for a secret that spans lines.
        for line in masked(text, &self.events)
            .lines()
            .map(|line| self.line(line))
        {
            self.events.emit(match level {
                Level::Debug => EventKind::Debug(format!("plugin `{plugin}`: {line}")),
                Level::Info => EventKind::PluginLog {
                    plugin: plugin.to_string(),
                    line,
                },
                Level::Warning => EventKind::Warning(Error::new(
                    code::plugin::WARNING,
                    format!("plugin `{plugin}`: {line}"),
                )),
            });
        }
    }
}

/// A [`Log`] as a WASI stream.
pub struct LogStream(pub Log);

impl IsTerminal for LogStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Self(self.0.clone()))
    }

    /// For WASI 0.3, which is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let lines = bytes.iter().filter(|byte| **byte == b'\n').count();
        self.0
            .charge(bytes.len(), lines)
            .map_err(|limit| StreamError::Trap(limit.into()))?;
        let end = bytes
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        let (finished, rest) = bytes.split_at(end);
        if !finished.is_empty() {
            locked(&self.0.written).unfinished_line.extend(finished);
            self.0.flush();
        }
        locked(&self.0.written).unfinished_line.extend(rest);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(64 * 1024)
    }
}
