//! Progress for a terminal: a line per running chart, redrawn below the lines that stay.

use std::borrow::Cow;
use std::os::fd::AsFd;
use std::time::Instant;

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use super::state::{Download, ProgressState, Running};
use super::style::{self, Style};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const BAR: u64 = 20;
/// More lines than this cannot be read while they move.
const MAX_LINES: usize = 20;
const NARROW: usize = 80;

/// A terminal's size in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Size {
    /// Asked anew for each frame, which is all that a resize needs.
    pub fn of_stderr() -> Self {
        let usual = Self {
            columns: 80,
            rows: 24,
        };
        Self::of(std::io::stderr()).unwrap_or(usual)
    }

    /// `None` unless `stream` is a terminal that knows its size.
    pub fn of(stream: impl AsFd) -> Option<Self> {
        let size = rustix::termios::tcgetwinsize(stream).ok()?;
        (size.ws_col > 0 && size.ws_row > 0).then(|| Self {
            columns: size.ws_col.into(),
            rows: size.ws_row.into(),
        })
    }
}

/// The part of the screen that is redrawn.
///
/// Between frames the cursor rests at its top. A terminal that rewraps lines on a resize changes
/// how many there are, so counting upwards from the bottom would erase too much or too little.
#[derive(Default)]
pub(super) struct Screen {
    shown: Vec<String>,
}

impl Screen {
    /// What to write so that `kept` scrolls away above `frame`.
    pub fn draw(&mut self, kept: &str, frame: Vec<String>) -> String {
        let mut out = String::new();
        if kept.is_empty() && frame == self.shown {
            return out;
        }
        if !self.shown.is_empty() {
            // Erasing from the first column of the top row would make tmux save it as history.
            out.push_str("\r\x1b[K \x1b[J\r");
        }
        out.push_str(kept);
        if !frame.is_empty() {
            // The first row stays blank: it takes the `^C` that a terminal echoes.
            out.push_str(&format!("\n{}\r\x1b[{}A", frame.join("\n"), frame.len()));
        }
        self.shown = frame;
        out
    }
}

/// The lines that show `state`, none of which wraps or scrolls.
pub(super) fn frame(state: &ProgressState, size: Size, now: Instant, colour: bool) -> Vec<String> {
    let footer = footer(state, size, now, colour);
    let room = size.rows.saturating_sub(3).min(MAX_LINES);
    let running = state.charts.iter().filter(|(_, chart)| !chart.is_queued());
    let mut charts: Vec<(&str, &Running)> = running.map(|(name, chart)| (&**name, chart)).collect();
    let all = state.downloads.len() + charts.len();
    let shown = if all > room {
        room.saturating_sub(1)
    } else {
        all
    };

    let downloads = state.downloads.iter().take(shown);
    let mut lines: Vec<String> = downloads
        .map(|(from, state)| download(from, state, colour))
        .collect();

    // What is stuck or has run longest is what holds the run up.
    charts.sort_by_cached_key(|(_, chart)| (!chart.is_stuck(), chart.started));
    charts.truncate(shown - lines.len());
    lines.extend(chart_lines(&charts, size, now, colour));

    if all > shown && room > 0 {
        let more = format!("  and {} more", all - shown);
        lines.push(Style::Dim.on(&more, colour).into_owned());
    }
    lines.extend(footer.filter(|_| size.rows > 1));
    let width = size.columns.saturating_sub(1).max(1);
    lines
        .iter()
        .map(|line| truncate_str(line.trim_end(), width, "…").into_owned())
        .collect()
}

fn chart_lines(charts: &[(&str, &Running)], size: Size, now: Instant, colour: bool) -> Vec<String> {
    // In a narrow window the reason, which comes last, is worth more than these words.
    let is_narrow = size.columns < NARROW;
    let cells = |(name, chart): &(&str, &Running)| {
        let word = if is_narrow { "" } else { " ready" };
        let ready = chart
            .ready
            .map(|(ready, total)| format!("{ready}/{total}{word}"));
        [
            truncate_str(name, (size.columns / 3).max(8), "…").into_owned(),
            style::phase(chart.phase),
            ready.unwrap_or_default(),
            if is_narrow {
                style::clock(chart.age(now))
            } else {
                chart.time(now)
            },
        ]
    };
    let rows: Vec<[String; 4]> = charts.iter().map(cells).collect();
    let widest = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
    };
    let widths = [0, 1, 2, 3].map(|column| widest(column).unwrap_or(0));
    let gap = if is_narrow { 1 } else { 2 };
    let line = |((_, chart), row): (&(&str, &Running), &[String; 4])| {
        let tick = now.duration_since(chart.started).as_millis() / 100 % SPINNER.len() as u128;
        let (mark, style) = match chart.is_stuck() {
            true => (Style::Yellow.on("!", colour), Style::Yellow),
            false => (Style::Cyan.on(SPINNER[tick as usize], colour), Style::Dim),
        };
        let mut line = format!("{mark} ");
        let styles = [Style::Bold, Style::Cyan, Style::Plain, Style::Plain];
        for ((cell, width), style) in row
            .iter()
            .zip(widths)
            .zip(styles)
            .filter(|((_, width), _)| *width > 0)
        {
            line.push_str(&pad_str(
                &style.on(cell, colour),
                width + gap,
                Alignment::Left,
                None,
            ));
        }
        let room = size.columns.saturating_sub(measure_text_width(&line) + 1);
        line + &style.on(&shorten(&chart.reason, room), colour)
    };
    charts.iter().zip(&rows).map(line).collect()
}

/// A reason leads from a workload through its pod to the cause. If it is too long, the pod and container are left out.
fn shorten(reason: &str, room: usize) -> Cow<'_, str> {
    let Some((object, rest)) = reason
        .split_once(": ")
        .filter(|_| measure_text_width(reason) > room)
    else {
        return reason.into();
    };
    let is_place = |clause: &&str| {
        ["pod ", "container ", "init container "]
            .iter()
            .any(|word| clause.starts_with(word))
    };
    let last = rest
        .rsplit_once("; pod ")
        .and_then(|(_, pod)| pod.split_once(": "))
        .map_or(rest, |(_, cause)| cause);
    let clauses: Vec<&str> = last.split(": ").skip_while(is_place).collect();
    let cause = if clauses.is_empty() {
        last.to_owned()
    } else {
        clauses.join(": ")
    };
    match measure_text_width(object) * 2 < room {
        true => format!("{object}: {cause}").into(),
        false => cause.into(),
    }
}

fn download(location: &str, download: &Download, colour: bool) -> String {
    let bar = download
        .total
        .map(|total| bar(download.bytes, total, colour) + " ");
    let arrow = Style::Cyan.on("↓", colour);
    let location = Style::Dim.on(location, colour);
    format!(
        "{arrow} {}{}  {location}",
        bar.unwrap_or_default(),
        download.amount()
    )
}

fn footer(state: &ProgressState, size: Size, now: Instant, colour: bool) -> Option<String> {
    let (started, total) = state
        .planned
        .filter(|(_, total)| state.done.len() < *total)?;
    let queued = state
        .charts
        .values()
        .filter(|chart| chart.is_queued())
        .count();
    let states = style::tally([
        (state.charts.len() - queued, "running"),
        (queued, "queued"),
        (state.failed, "failed"),
    ]);
    let bar =
        (size.columns >= NARROW).then(|| bar(state.done.len() as u64, total as u64, colour) + "  ");
    let time = style::clock(now.duration_since(started));
    Some(format!(
        "{}{}/{total} done  {time}  {states}",
        bar.unwrap_or_default(),
        state.done.len()
    ))
}

fn bar(done: u64, total: u64, colour: bool) -> String {
    let full = (done.saturating_mul(BAR) / total.max(1)).min(BAR);
    let (full, empty) = ("━".repeat(full as usize), "─".repeat((BAR - full) as usize));
    format!(
        "{}{}",
        Style::Green.on(&full, colour),
        Style::Dim.on(&empty, colour)
    )
}
