//! A release's `values`, `secrets`, `set` and `setString` as `values_from`, in the order in which Helm merges them.

use std::path::PathBuf;

use diagnostics::Result;
use serde_json::{Value, json};

use super::release::HelmfileRelease;
use super::{Helmfile, Surroundings, list, text};
use crate::ValuePath;
use crate::placeholders::vals_backend;
use crate::yaml::Dialect;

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
fn is_rewritten(helmfile: &Helmfile, spec: &Value, name: &str, machine: &dyn Surroundings) -> bool {
    is_indirect(name)
        || machine
            .read(&path_of(helmfile, spec, name))
            .is_some_and(|text| name.ends_with(".gotmpl") || text.contains("ref+"))
}

pub fn needs_embedding(helmfile: &Helmfile, spec: &Value, machine: &dyn Surroundings) -> bool {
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
        if text(&spec["missingFileHandler"]).is_some_and(|handler| handler != "Error") {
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
        if name.ends_with(".gotmpl") {
            retype(
                &mut value,
                &unquoted(&machine.read(&path).unwrap_or_default()),
            );
        }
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
                match set_value(value.as_str().unwrap_or_default(), is_typed) {
                large if large.as_i64().is_some_and(|it| !(1 - LARGE..LARGE).contains(&it)) => Err(release.error(
                    format!("`set` gives `{at}` a number of a million or more, which a template would print with an exponent"),
                    "move it to `setString` or to `values`",
                )),
                value => Ok(value),
            }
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

/// The `key: word` lines of a template.
fn unquoted(template: &str) -> Vec<(&str, &str)> {
    let pairs = template.lines().filter_map(|line| {
        line.split(" #")
            .next()?
            .trim_start_matches([' ', '-'])
            .split_once(": ")
    });
    pairs.map(|(key, word)| (key, word.trim())).collect()
}

/// Helm reads a rendered template as YAML 1.1, but `--embed-values` has read it as 1.2: `no` has become
/// text, and a date a time. This undoes that wherever the template has the word unquoted.
fn retype(value: &mut Value, unquoted: &[(&str, &str)]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| retype(item, unquoted)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let word = field
                    .as_str()
                    .map(|text| text.trim_end_matches("T00:00:00Z"));
                match word.filter(|word| unquoted.contains(&(key.as_str(), word))) {
                    Some(word) => {
                        *field = Dialect::Helm.resolve(word).unwrap_or_else(|| word.into())
                    }
                    None => retype(field, unquoted),
                }
            }
        }
        _ => {}
    }
}
