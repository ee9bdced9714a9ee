//! When two JSON values mean the same to the API server.

use serde_json::Value;

/// Fields under which a text is a quantity, which the server spells in its own way.
const QUANTITIES: [&str; 8] = [
    "capacity",
    "hard",
    "limits",
    "overhead",
    "requests",
    "sizeLimit",
    "averageValue",
    "divisor",
];

/// Equality, with every number a 64-bit float.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => a == b,
    }
}

/// What a template leaves for an unset value, or for a controller to fill in.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}

/// What the server leaves out of a built-in object, as Go's `omitempty` does.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Bool(on) => !on,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::Object(fields) => fields.iter().all(|(name, field)| is_omitted(name, field)),
        _ => is_empty(value),
    }
}

/// Whether a field means the same when it is absent.
pub(super) fn is_omitted(name: &str, value: &Value) -> bool {
    // The server stores `false` or 0 in these as given, and absence means something else.
    let stored_as_given = [
        "allowPrivilegeEscalation",
        "automountServiceAccountToken",
        "enableServiceLinks",
        "fsGroup",
        "hostUsers",
        "runAsGroup",
        "runAsUser",
    ];
    is_zero(value) && (is_empty(value) || !stored_as_given.contains(&name))
}

pub(super) fn holds_quantities(field: &str) -> bool {
    QUANTITIES.contains(&field)
}

/// Whether `live` has all that `wanted` sets. It may have more fields, but not more items.
pub fn covers(wanted: &Value, live: &Value, as_quantity: bool) -> bool {
    match (wanted, live) {
        (Value::Null, _) => true,
        (_, Value::Null) => is_zero(wanted),
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(name, field)| match &live[name] {
                Value::Null => is_omitted(name, field),
                live => covers(field, live, as_quantity || holds_quantities(name)),
            })
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len()
                && wanted
                    .iter()
                    .zip(live)
                    .all(|(a, b)| covers(a, b, as_quantity))
        }
        _ if same(wanted, live) => true,
        _ => as_quantity && quantity(wanted).is_some_and(|wanted| Some(wanted) == quantity(live)),
    }
}

/// A quantity in thousandths, rounded. The grammar is in apimachinery's pkg/api/resource/quantity.go.
pub fn quantity(value: &Value) -> Option<i128> {
    let thousandths = |number: f64| (number * 1000.0).round() as i128;
    let Value::String(text) = value else {
        return value.as_f64().map(thousandths);
    };
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |base: f64, units: &[&str]| {
        let at = units
            .iter()
            .position(|unit| Some(*unit) == text.get(number.len()..))?;
        Some(base.powi(i32::try_from(at).ok()?))
    };
    let unit = power(1000.0, &["", "k", "M", "G", "T", "P", "E"])
        .or(power(1024.0, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]))
        .or(power(0.001, &["", "m", "u", "n"]))?;
    Some(thousandths(number.parse::<f64>().ok()? * unit))
}
