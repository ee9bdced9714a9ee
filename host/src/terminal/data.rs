//! The lines that say which objects that hold data, such as volume claims, are deleted or kept.

use engine::DataEntry;

use super::style::Style;

/// A line for each entry, in the past tense unless it is only planned. `whose` names the release.
pub(super) fn data_lines(
    entries: &[DataEntry],
    whose: &str,
    is_planned: bool,
    colour: bool,
) -> String {
    let line = |entry: &DataEntry| {
        let (verb, style) = match (entry.deleted, is_planned) {
            (true, true) => ("Deletes", Style::Red),
            (true, false) => ("Deleted", Style::Red),
            (false, true) => ("Keeps", Style::Yellow),
            (false, false) => ("Kept", Style::Yellow),
        };
        let reason = entry.reason.as_ref().map(|reason| format!(": {reason}"));
        let line = format!("{verb} {entry} of {whose}{}", reason.unwrap_or_default());
        let command = entry
            .command
            .as_ref()
            .map(|command| format!("  to delete it: {command}\n"));
        format!(
            "{}\n{}",
            style.on(&line, colour),
            command.unwrap_or_default()
        )
    };
    entries.iter().map(line).collect()
}
