//! Reads, checks and evaluates one expression.

use std::collections::HashMap;
use std::sync::Arc;

use armada_run_sdk::prelude::*;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use chrono::{DateTime, Utc};

/// The libraries whose functions are called as `LIBRARY.FUNCTION(…)`.
const LIBRARIES: [&str; 2] = ["optional", "strings"];
const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

/// CEL's standard functions, and its extension for strings.
pub fn functions() -> Result<Arc<Env>> {
    let mut env = Env::stdlib();
    let added = env.add_library(cel::extensions::Strings::default());
    added.map_err(|cause| Error::failed(cause.to_string()))?;
    Ok(Arc::new(env))
}

/// A context that has the variable `now`.
pub fn context(host: &Host) -> Result<Context<'static, 'static>> {
    let mut context = Context::with_env(functions()?);
    let now = DateTime::<Utc>::from(host.now()).fixed_offset();
    context.add_variable_from_value("now", cel::Value::Timestamp(now));
    Ok(context)
}

/// JSON as Kubernetes' own CEL sees it: a whole number is an `int`, and a null field is absent.
pub fn from_json(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(it) => cel::Value::Bool(*it),
        Value::Number(it) => match it.as_i64() {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(it.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(it) => it.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(from_json)).into(),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, it)| !it.is_null());
            let fields = fields.map(|(key, it)| (key.clone(), from_json(it)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

/// Why an expression is neither true nor false.
pub enum Undecided {
    /// It reads a field or an item that is not there.
    Missing(String),
    Invalid(String),
}

/// An expression that parses.
pub struct Expression(IdedExpr);

impl Expression {
    /// `key` is its place in `with`.
    pub fn parse(key: &str, text: &str) -> Result<Self> {
        let parsed = PrattParser::new().enable_optional_syntax(true).parse(text);
        parsed.map(Self).map_err(|errors| {
            let place = errors.errors.first().map(|error| {
                let (line, column) = error.pos;
                format!(
                    " at line {line}, column {column} of the expression: {}",
                    error.msg
                )
            });
            Error::invalid(format!(
                "with.{key} is not valid CEL{}",
                place.unwrap_or_default()
            ))
        })
    }

    /// Also refuses a name that does not exist, which CEL would notice only once it got there.
    pub fn check(key: &str, text: &str, variables: &[&str]) -> Result<()> {
        let (expression, env) = (Self::parse(key, text)?, functions()?);
        let references = expression.0.references();
        let is_variable = |name: &&str| {
            variables.contains(name) || LIBRARIES.contains(name) || TYPES.contains(name)
        };
        if let Some(name) = references
            .variables()
            .into_iter()
            .filter(|it| !is_variable(it))
            .min()
        {
            return Err(
                Error::invalid(format!("with.{key}: there is no variable `{name}`")).hint(format!(
                    "put text in quotes; the variables are {}",
                    variables.join(", ")
                )),
            );
        }
        let is_function = |name: &&str| {
            let is_operator = !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_operator
                || env.function(name).is_some()
                || LIBRARIES
                    .iter()
                    .any(|it| env.function(&format!("{it}.{name}")).is_some())
        };
        match references
            .functions()
            .into_iter()
            .filter(|it| !is_function(it))
            .min()
        {
            Some(name) => Err(
                Error::invalid(format!("with.{key}: there is no function `{name}`"))
                    .hint("CEL's standard functions are there, and its extension for strings"),
            ),
            None => Ok(()),
        }
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.0.references().has_variable(variable)
    }

    pub fn holds(&self, context: &Context) -> Result<bool, Undecided> {
        match context.resolve(&self.0) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(Undecided::Invalid(format!(
                "its result is of type {}, not bool",
                other.type_of()
            ))),
            Err(ExecutionError::NoSuchKey(key)) => {
                Err(Undecided::Missing(format!("there is no field `{key}`")))
            }
            Err(ExecutionError::IndexOutOfBounds(_)) => {
                Err(Undecided::Missing("a list is too short".into()))
            }
            Err(
                ExecutionError::UnsupportedBinaryOperator(_, left, right)
                | ExecutionError::ValuesNotComparable(left, right),
            ) => Err(Undecided::Invalid(format!(
                "an operator does not take the types {} and {}",
                left.type_of(),
                right.type_of()
            ))),
            Err(error) => Err(Undecided::Invalid(error.to_string())),
        }
    }
}
