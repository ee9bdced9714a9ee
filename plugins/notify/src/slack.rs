//! An event as a message in Slack's markup.

use std::collections::BTreeMap;

use armada_run_sdk::Value;

/// Slack cuts a message at 40,000 characters, and folds a long one.
const ERRORS_SHOWN: usize = 5;
const ERROR_CHARACTERS: usize = 500;

pub fn text(event: &str, data: &Value) -> String {
    let mut site = format!("*{}*", escaped(&data["manifest"]));
    if data["environment"].is_string() {
        site += &format!(" ({})", escaped(&data["environment"]));
    }
    let (command, result) = (escaped(&data["command"]), &data["chart"]);
    let chart = escaped(&result["chart"]);
    match event {
        "run.started" => format!("{site}: {command} started"),
        "run.finished" => format!("{site}: {command} {}", ending(data)),
        "chart.failed" => format!("{site}: {chart} failed{}", quoted(&result["error"])),
        "chart.rolled-back" => format!(
            "{site}: {chart} was rolled back to revision {}",
            result["rolled_back_to"]
        ),
        "chart.repaired" => format!(
            "{site}: {chart} was repaired ({})",
            escaped(&result["reason"])
        ),
        "chart.succeeded" => format!(
            "{site}: {chart} was {} (revision {})",
            escaped(&result["outcome"]),
            result["revision"]
        ),
        other => format!("{site}: {other}"),
    }
}

fn ending(data: &Value) -> String {
    let mut text = String::from(match (data["ok"] == true, data["interrupted"] == true) {
        (true, _) => "succeeded",
        (_, true) => "was interrupted",
        _ => "failed",
    });
    let mut counts = BTreeMap::<_, usize>::new();
    for chart in data["result"]["charts"].as_array().into_iter().flatten() {
        *counts
            .entry(escaped(&chart["outcome"]).replace('-', " "))
            .or_default() += 1;
    }
    if !counts.is_empty() {
        let counts = Vec::from_iter(counts.iter().map(|(outcome, n)| format!("{n} {outcome}")));
        text += &format!(" ({})", counts.join(", "));
    }
    let errors = data["errors"].as_array().into_iter().flatten();
    text.extend(errors.take(ERRORS_SHOWN).map(quoted));
    text
}

fn quoted(error: &Value) -> String {
    let first_detail = error["details"][0].as_str().map(|it| format!(": {it}"));
    let whole = error["message"].as_str().unwrap_or_default().to_owned()
        + &first_detail.unwrap_or_default();
    let mut characters = whole.chars();
    let mut message: String = characters.by_ref().take(ERROR_CHARACTERS).collect();
    message.extend(characters.next().map(|_| '…'));
    format!("\n> {}", escaped(&message.into()))
}

/// Unescaped, `<!channel>` in a pod's message would page everyone.
fn escaped(text: &Value) -> String {
    let text = text.as_str().unwrap_or_default();
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
