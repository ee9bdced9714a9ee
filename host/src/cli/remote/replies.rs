//! A server's answer as a command's reply.

use diagnostics::{Error, code};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::Reply;

/// What our server puts beside Armada's fields.
#[derive(Deserialize)]
struct OwnResult {
    exit_code: u8,
    result: Value,
    errors: Vec<Error>,
    text: Option<String>,
}

pub fn of(route: &str, status: u16, answer: Value) -> Reply {
    match OwnResult::deserialize(&answer["armada_run"]) {
        Ok(own) if own.exit_code == 0 && route == "validatedesign" => valid(own.result),
        Ok(own) if own.exit_code != 0 || route != "status" => Reply {
            errors: own.errors,
            exit: Some(own.exit_code),
            ..Reply::new(own.text.unwrap_or_default(), own.result)
        },
        _ if status == 200 => from_armada(route, answer).unwrap_or_else(|| {
            let error = Error::new(
                code::server::FAILED,
                "the answer is not that of Armada's API",
            );
            Reply::failed(error.hint("check --url"))
        }),
        _ => Reply::failed(refusal(status, &answer)),
    }
}

/// Text as it is, a `[namespace, name]` pair with a slash, and anything else as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => Vec::from_iter(parts.iter().map(plain)).join("/"),
        other => other.to_string(),
    }
}

/// A line for each item of a mapping of lists.
fn lines(lists: &Value, separator: &str) -> Option<String> {
    // Armada's `diff` quotes unmasked values. In a list of releases (`/`), `diff` is only a namespace.
    let lists = lists
        .as_object()?
        .iter()
        .filter(|(key, _)| *key != "diff" || separator == "/");
    let items = lists.flat_map(|(key, list)| {
        list.as_array()
            .into_iter()
            .flatten()
            .map(move |item| (key, item))
    });
    Some(
        items
            .map(|(key, item)| format!("{key}{separator}{}\n", plain(item)))
            .collect(),
    )
}

fn from_armada(route: &str, mut answer: Value) -> Option<Reply> {
    let (text, has_failed) = match route {
        "apply" => {
            let text = lines(&answer["message"], ": ")?;
            answer = answer["message"].take();
            answer["diff"] = json!([]);
            (
                if text.is_empty() {
                    "No release changed.\n".into()
                } else {
                    text
                },
                false,
            )
        }
        "validatedesign" => {
            return (answer["status"] == "Success").then(|| valid(json!({"valid": true})));
        }
        "releases" => (lines(&answer["releases"], "/")?, false),
        "status" => (
            format!(
                "The server's back end: {}",
                answer["tiller"]["version"].as_str()?
            ),
            answer["tiller"]["state"] != true,
        ),
        "test" => {
            let result = answer["result"].as_str()?;
            (result.to_owned(), !result.starts_with("PASSED"))
        }
        "tests" => (
            lines(&answer["tests"], ": ")?,
            answer["tests"]["failed"][0] != Value::Null,
        ),
        _ => (answer["message"].as_str()?.to_owned(), false),
    };
    Some(Reply {
        exit: has_failed.then_some(1),
        ..Reply::new(text, answer)
    })
}

fn refusal(status: u16, answer: &Value) -> Error {
    let (code, hint) = match status {
        400 | 413 | 415 => (code::server::BAD_REQUEST, "correct the input"),
        401 | 403 => (
            code::server::DENIED,
            "check that the token is still valid, and has a role that the server's policy admits",
        ),
        409 => (
            code::lock::TIMEOUT,
            "try again when the other run has ended",
        ),
        502..=504 => (code::server::UNAVAILABLE, "try again later"),
        _ => (
            code::server::FAILED,
            "check --url, and see the server's log",
        ),
    };
    let said = answer["message"]
        .as_str()
        .or(answer["error"]["message"].as_str());
    let items = answer["details"]["messageList"]
        .as_array()
        .into_iter()
        .flatten();
    let details = items
        .filter_map(|item| item["message"].as_str())
        .filter(|it| Some(*it) != said);
    let said = said.map_or(String::new(), |said| format!(": {said}"));
    Error::new(code, format!("the server answered {status}{said}"))
        .details(details)
        .hint(hint)
}

fn valid(result: Value) -> Reply {
    Reply::new(crate::terminal::validation(&result), result)
}
