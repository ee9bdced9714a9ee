//! A release's `values`, `secrets`, `set` and `setString` as `values_from`, in the order in which Helm merges them.

use std::path::PathBuf;

use diagnostics::Result;
use serde_json::{Value, json};

use super::release::HelmfileRelease;
use super::template::ValuesTemplate;
use super::{Helmfile, Machine, list, text};
use crate::ValuePath;
use crate::placeholders::vals_backend;

/// From here on, Go prints a float with an exponent.
const LARGE: i64 = 1_000_000;

fn path_of(helmfile: &Helmfile, spec: &Value, name: &str) -> PathBuf {
    helmfile.folder().join(format!(
        "{}{name}",
        text(&spec["valuesPathPrefix"]).unwrap_or_default()
    ))
}

/// Whether only helmfile can say which file this is.
fn is_indirect(name: &str) -> bool {
    name.contains("://") || name.contains("::") || name.contains(['*', '?', '['])
}

/// Whether helmfile gives Helm something else than the file as it is.
fn is_rewritten(helmfile: &Helmfile, spec: &Value, name: &str, machine: &dyn Machine) -> bool {
    is_indirect(name)
        || machine
            .read(&path_of(helmfile, spec, name))
            .is_some_and(|text| name.ends_with(".gotmpl") || text.contains("ref+"))
}

pub fn needs_embedding(helmfile: &Helmfile, spec: &Value, machine: &dyn Machine) -> bool {
    list(&spec["values"])
        .iter()
        .filter_map(Value::as_str)
        .any(|name| is_rewritten(helmfile, spec, name, machine))
}

pub fn items(release: &HelmfileRelease<'_>, literal: bool) -> Result<Value> {
    let HelmfileRelease {
        helmfile,
        spec,
        machine,
        ..
    } = *release;
    let file = |path: PathBuf| {
        let mut item = json!({"file": path});
        let handler =
            text(&spec["missingFileHandler"]).or(text(&helmfile.state["missingFileHandler"]));
        if handler.is_some_and(|handler| handler != "Error") {
            item["optional"] = true.into();
        }
        if literal {
            item["literal"] = true.into();
        }
        item
    };
    // A plain file goes to Helm as it is. helmfile's own reading of it would make text of `yes`.
    let (mut items, mut embedded) = (Vec::new(), list(&release.embedded["values"]).iter());
    for entry in list(&spec["values"]) {
        let Some(name) = entry.as_str() else {
            embedded.next();
            items.push(json!({"value": entry}));
            continue;
        };
        let path = path_of(helmfile, spec, name);
        // The embedded list has nothing for a file that is missing.
        let rendered = (is_indirect(name) || machine.exists(&path))
            .then(|| embedded.next())
            .flatten();
        if !is_rewritten(helmfile, spec, name, machine) {
            items.push(file(path));
            continue;
        }
        let mut value = rendered.cloned().ok_or_else(|| {
            release.error(
                format!("in `values`, `{name}` or a pattern before it matches no file"),
                "remove it, or name the file in full",
            )
        })?;
        let template = ValuesTemplate::new(&machine.read(&path).unwrap_or_default());
        if name.ends_with(".gotmpl") {
            template.retype(None, &mut value).map_err(|word| {
                release.error(
                    format!("`{name}` does not show whether `{word}` is meant as text"),
                    "write `true` or `false` for a boolean, and quote text and dates",
                )
            })?;
        }
        template.find_secrets(None, &value, &mut release.secrets.borrow_mut());
        items.extend(value.is_object().then(|| json!({"value": value})));
    }
    for entry in list(&spec["secrets"]) {
        let name = entry
            .as_str()
            .filter(|name| !is_indirect(name) && !name.ends_with(".gotmpl"))
            .ok_or_else(|| {
                release.error(
                    "an entry of `secrets` is a template, a pattern, a URL or inline".into(),
                    "name a plain SOPS file",
                )
            })?;
        items.push(file(path_of(helmfile, spec, name)));
    }
    let mut files = Vec::new();
    for (field, is_typed) in [("set", true), ("setString", false)] {
        for entry in list(&spec[field]) {
            let at = text(&entry["name"])
                .filter(|at| ValuePath::parse(at).is_some() && !at.contains('='));
            let at = at.ok_or_else(|| {
                release.error(
                    format!("a `name` in `{field}` is not a path"),
                    "write it as for `helm --set`",
                )
            })?;
            let read = |value: &Value| {
                let value = set_value(value.as_str().unwrap_or_default(), is_typed);
                if value
                    .as_i64()
                    .is_some_and(|it| !(1 - LARGE..LARGE).contains(&it))
                {
                    let message = format!(
                        "`set` gives `{at}` a number of a million or more, which a template would print with an exponent"
                    );
                    return Err(release.error(message, "move it to `setString` or to `values`"));
                }
                Ok(value)
            };
            // `setFlags` in helmfile's pkg/state/state.go, which passes nothing for an empty value.
            match (
                text(&entry["value"]),
                text(&entry["file"]),
                list(&entry["values"]),
            ) {
                (Some(_), ..) => items.push(json!({"at": at, "value": read(&entry["value"])?})),
                (_, Some(name), _) if is_typed => {
                    files.push(json!({"at": at, "file": helmfile.folder().join(name)}))
                }
                (.., []) => {}
                (.., values) => items.push(
                    json!({"at": at, "value": values.iter().map(read).collect::<Result<Value>>()?}),
                ),
            }
        }
    }
    if let Some(backend) = items
        .iter()
        .find_map(|item| vals_backend(&item["value"].to_string()).map(str::to_owned))
    {
        let message = format!("in `values`, a `ref+{backend}://` is still unresolved");
        return Err(release.error(
            message,
            "move it from `set` or inline `values` to a values file, where helmfile resolves it",
        ));
    }
    Ok([items, files].concat().into())
}

/// `typedVal` in Helm's pkg/strvals/parser.go, after helmfile has escaped braces and commas but not backslashes.
fn set_value(text: &str, is_typed: bool) -> Value {
    let escaped = text
        .replace('{', "\\{")
        .replace('}', "\\}")
        .replace(',', "\\,");
    let mut chars = escaped.chars();
    let text = String::from_iter(std::iter::from_fn(|| {
        chars
            .next()
            .and_then(|c| if c == '\\' { chars.next() } else { Some(c) })
    }));
    match text.to_lowercase().as_str() {
        _ if !is_typed => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits == "0" || !digits.starts_with('0') => {
            digits.parse::<i64>().map_or(text.into(), Value::from)
        }
        _ => text.into(),
    }
}
