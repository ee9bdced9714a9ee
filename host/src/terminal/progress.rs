//! Events to the text of stderr, for a terminal or for a log.

use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;

use super::diagnostic::{self, Level, is_interruption};
use super::live::{self, Screen, Size};
use super::plain::Plain;
use super::state::ProgressState;
use super::style::{self, Style};
use diagnostics::{Error, Event, EventKind};

/// A warning, as the JSON document lists it.
#[derive(Serialize)]
pub(super) struct Warning {
    pub chart: Option<String>,
    #[serde(flatten)]
    pub warning: Error,
}

/// What the end of a command needs to know of its events.
#[derive(Default)]
pub(super) struct ProgressRecord {
    pub warnings: Vec<Warning>,
    /// The errors that have been shown in full, each with its chart.
    pub shown: Vec<(String, Error)>,
    /// Whether those may have left the screen.
    pub has_scrolled: bool,
}

enum Display {
    Live(Screen),
    Plain(Plain),
}

/// The progress display. It is handed the time, and returns text for the caller to write.
pub(super) struct Progress {
    quiet: bool,
    colour: bool,
    display: Display,
    state: ProgressState,
    /// Lines that are yet to be written.
    pending: String,
    record: ProgressRecord,
}

impl Progress {
    pub fn new(quiet: bool, live: bool, colour: bool) -> Self {
        Self {
            quiet,
            colour,
            display: match live && !quiet {
                true => Display::Live(Screen::default()),
                false => Display::Plain(Plain::new(colour)),
            },
            state: ProgressState::default(),
            pending: String::new(),
            record: ProgressRecord::default(),
        }
    }

    pub fn event(&mut self, event: Event, now: Instant) {
        self.print(&event, now);
        self.state.apply(&event, now);
        if let (Display::Plain(plain), false) = (&mut self.display, self.quiet) {
            plain.change(&mut self.pending, &event, &self.state, now);
        }
        let chart = event.chart.map(|chart| chart.to_string());
        match event.kind {
            EventKind::Warning(warning) => self.record.warnings.push(Warning { chart, warning }),
            EventKind::Finished {
                error: Some(error), ..
            } if !is_interruption(&error) => {
                self.record.shown.push((chart.unwrap_or_default(), error))
            }
            _ => {}
        }
    }

    /// The lines that need not wait for a frame: a log must be complete if the process is killed.
    pub fn take_log(&mut self) -> String {
        match self.display {
            Display::Live(_) => String::new(),
            Display::Plain(_) => std::mem::take(&mut self.pending),
        }
    }

    /// What to write for the next frame.
    pub fn flush(&mut self, at: Timestamp, now: Instant, size: impl FnOnce() -> Size) -> String {
        let mut out = std::mem::take(&mut self.pending);
        match &mut self.display {
            Display::Live(screen) => {
                out = screen.draw(&out, live::frame(&self.state, size(), now, self.colour));
            }
            Display::Plain(plain) => plain.tick(&mut out, at, &self.state, now),
        }
        out
    }

    /// The last text to write, which leaves nothing live on the screen.
    pub fn finish(mut self) -> (String, ProgressRecord) {
        match self.display {
            Display::Live(mut screen) => {
                // A line for each chart, and then its row of the summary.
                self.record.has_scrolled = self.state.done.len() * 2 > Size::of_stderr().rows;
                (screen.draw(&self.pending, Vec::new()), self.record)
            }
            Display::Plain(_) => (self.pending, self.record),
        }
    }

    /// Writes the lines of an event that stay in either display.
    fn print(&mut self, event: &Event, now: Instant) {
        let colour = self.colour;
        let each =
            |text: &str, before: &str| text.lines().map(|line| format!("{before}{line}")).collect();
        let lines: Vec<String> = match &event.kind {
            EventKind::Warning(warning) => diagnostic::lines(Level::Warning, warning, colour),
            EventKind::Finished { text, error } => {
                return self.finished(event, text, error.as_ref(), now);
            }
            EventKind::Debug(text) => each(text, &Style::Dim.on("debug: ", colour)),
            _ if self.quiet => return,
            EventKind::Info(text) => each(text, ""),
            EventKind::PluginLog { plugin, line } => each(line, &format!("{plugin}: ")),
            EventKind::Stuck {
                object,
                reason,
                events,
                log,
            } => {
                let head = format!(
                    "{} {object}: {}",
                    Style::Yellow.on("stuck:", colour),
                    style::one_line(reason)
                );
                let events = events.iter().flat_map(|text| each(text, "  event: "));
                let log = log.iter().flat_map(|text| each(text, "  log: "));
                std::iter::once(head).chain(events).chain(log).collect()
            }
            _ => return,
        };
        self.write(event, &lines);
    }

    fn finished(&mut self, event: &Event, text: &str, error: Option<&Error>, now: Instant) {
        let colour = self.colour;
        let chart = event.chart.as_deref().unwrap_or_default();
        let running = self.state.charts.get(chart);
        let took = running
            .map(|chart| format!(" ({})", style::duration(now.duration_since(chart.started))));
        // An interruption is explained once, at the end, however many charts it cuts short.
        let (mark, text, error) = match error {
            None => (Style::Green.on("✓", colour), text, None),
            Some(error) if is_interruption(error) => {
                (Style::Yellow.on("-", colour), "interrupted", None)
            }
            Some(error) => (Style::Red.on("✗", colour), text, Some(error)),
        };
        let text = style::one_line(text) + &Style::Dim.on(&took.unwrap_or_default(), colour);
        if let Display::Live(_) = self.display {
            self.pending.push_str(&format!(
                "{mark} {} {text}\n",
                Style::Bold.on(chart, colour)
            ));
            for line in error
                .iter()
                .flat_map(|error| diagnostic::lines(Level::Error, error, colour))
            {
                self.pending.push_str(&format!("  {line}\n"));
            }
            return;
        }
        if !self.quiet {
            self.write(event, &[text]);
        }
        if let Some(error) = error {
            self.write(event, &diagnostic::lines(Level::Error, error, colour));
        }
    }

    fn write(&mut self, event: &Event, lines: &[String]) {
        let chart = event.chart.as_deref();
        // A warning about the input reads as a compiler's does, so that editors find its place.
        let bare = chart.is_none() && matches!(event.kind, EventKind::Warning(_));
        for line in lines {
            match (&self.display, chart) {
                (Display::Plain(plain), _) if !bare => {
                    plain.line(&mut self.pending, event.at, chart, line)
                }
                (_, Some(chart)) => {
                    let tag = format!("[{chart}]");
                    self.pending
                        .push_str(&format!("{} {line}\n", Style::Dim.on(&tag, self.colour)));
                }
                (_, None) => self.pending.push_str(&format!("{line}\n")),
            }
        }
    }
}
