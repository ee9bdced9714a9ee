//! Rules that a change must keep.

use armada_run_sdk::prelude::*;
use cel::Context;
use serde::Deserialize;

use crate::Cel;
use crate::expression::{Expression, Undecided, context, from_json};

/// A rule that reads one of the first three is about each object, and any other about the release.
const VARIABLES: [&str; 10] = [
    "object",
    "oldObject",
    "containers",
    "objects",
    "oldObjects",
    "values",
    "step",
    "chart",
    "release",
    "now",
];
/// Where Pods, workloads and CronJobs have a pod's spec.
const POD_SPECS: [&str; 3] = [
    "/spec",
    "/spec/template/spec",
    "/spec/jobTemplate/spec/template/spec",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    kind: Option<String>,
    require: String,
    message: Option<String>,
    blocking: Option<bool>,
}

fn key(at: usize) -> String {
    format!("rules[{at}].require")
}

impl Gate for Cel {
    type Settings = Settings;

    fn check(with: &Settings) -> Result<Needs> {
        if with.rules.is_empty() {
            return Err(Error::invalid("with.rules: there is no rule")
                .hint("add one, or take the gate out"));
        }
        for (at, rule) in with.rules.iter().enumerate() {
            Expression::check(&key(at), &rule.require, &VARIABLES)?;
            // It would match nothing, and the rule would pass in silence.
            let is_kind = |kind: &str| {
                kind.starts_with(|c: char| c.is_ascii_uppercase())
                    && kind.chars().all(|c| c.is_ascii_alphanumeric())
            };
            if let Some(kind) = rule.kind.as_deref().filter(|kind| !is_kind(kind)) {
                return Err(Error::invalid(format!(
                    "with.rules[{at}].kind: `{kind}` is not a kind"
                ))
                .hint("write it as an object does, such as `Deployment`"));
            }
        }
        Ok(Needs::default())
    }

    fn review(host: &Host, call: &GateCall, with: Settings) -> Result<Vec<Finding>> {
        let mut rules = Vec::new();
        for (at, rule) in with.rules.iter().enumerate() {
            rules.push((rule, Expression::parse(&key(at), &rule.require)?));
        }
        let is_read = |variable| rules.iter().any(|(_, it)| it.reads(variable));
        let after: Vec<Value> = call.after.parse()?;
        let may_judge_old = |(rule, it): &(&Rule, Expression)| {
            it.reads("oldObject")
                || it.reads("oldObjects")
                || rule.kind.is_some() && !it.reads("object") && !it.reads("containers")
        };
        let before: Vec<Value> = match rules.iter().any(may_judge_old) {
            true => call.before.parse()?,
            false => Vec::new(),
        };
        let mut context = context(host)?;
        context.add_variable_from_value("step", call.step.name());
        context.add_variable_from_value("chart", call.chart.as_str());
        let release = json!({"name": call.release, "namespace": call.namespace});
        context.add_variable_from_value("release", from_json(&release));
        for (name, objects) in [("objects", &after), ("oldObjects", &before)] {
            if is_read(name) {
                context
                    .add_variable_from_value(name, Vec::from_iter(objects.iter().map(from_json)));
            }
        }
        if is_read("values") {
            context.add_variable_from_value("values", from_json(&host.values()?));
        }

        let mut findings = Vec::new();
        for (rule, expression) in &rules {
            let reads = [0, 1, 2].map(|at| expression.reads(VARIABLES[at]));
            if rule.kind.is_none() && !reads.contains(&true) {
                // Such a rule is about making a change, as a freeze window is.
                if call.step != Step::Keep {
                    findings.extend(rule.finding(expression, &context, call.step));
                }
                continue;
            }
            let is_of_kind = |object: &&Value| {
                let own = object["kind"].as_str().unwrap_or_default();
                rule.kind
                    .as_ref()
                    .is_none_or(|kind| own.eq_ignore_ascii_case(kind))
            };
            let [reads_object, reads_old_object, reads_containers] = reads;
            let is_removed = |old: &&Value| {
                let old = identity(old, &call.namespace);
                !after.iter().any(|it| identity(it, &call.namespace) == old)
            };
            // A rule that needs no new object holds for those that go, too.
            let removed = before.iter().filter(|_| !reads_object && !reads_containers);
            for object in after
                .iter()
                .chain(removed.filter(is_removed))
                .filter(is_of_kind)
            {
                let mut scope = context.new_inner_scope();
                if reads_object {
                    scope.add_variable_from_value("object", from_json(object));
                }
                if reads_old_object {
                    let wanted = identity(object, &call.namespace);
                    let old = before
                        .iter()
                        .find(|old| identity(old, &call.namespace) == wanted);
                    scope.add_variable_from_value("oldObject", old.map(from_json));
                }
                if reads_containers {
                    scope.add_variable_from_value("containers", containers(object));
                }
                let [_, kind, _, name] = identity(object, "");
                let finding = rule.finding(expression, &scope, call.step);
                findings.extend(finding.map(|it| it.about(kind, name)));
            }
        }
        Ok(findings)
    }
}

impl Rule {
    /// A rule that cannot be evaluated is not kept.
    fn finding(&self, expression: &Expression, context: &Context, step: Step) -> Option<Finding> {
        let why = match expression.holds(context) {
            Ok(true) => return None,
            Ok(false) => String::new(),
            Err(Undecided::Missing(why) | Undecided::Invalid(why)) => format!(" ({why})"),
        };
        let message = match &self.message {
            Some(message) => format!("{message}{why}"),
            None => format!("`{}` does not hold{why}", self.require.trim()),
        };
        // What is deployed already must not hold up the rest of the site.
        Some(match self.blocking.unwrap_or(true) && step != Step::Keep {
            true => Finding::block(message),
            false => Finding::warn(message),
        })
    }
}

/// Its group, kind, namespace and name.
fn identity<'a>(object: &'a Value, namespace: &'a str) -> [&'a str; 4] {
    let text = |pointer| {
        object
            .pointer(pointer)
            .and_then(Value::as_str)
            .filter(|it| !it.is_empty())
    };
    let group = text("/apiVersion").and_then(|it| Some(it.split_once('/')?.0));
    [
        group.unwrap_or_default(),
        text("/kind").unwrap_or_default(),
        text("/metadata/namespace").unwrap_or(namespace),
        text("/metadata/name").unwrap_or_default(),
    ]
}

fn containers(object: &Value) -> Vec<cel::Value> {
    let specs = POD_SPECS
        .iter()
        .filter_map(|pointer| object.pointer(pointer));
    let lists = specs.flat_map(|spec| [&spec["initContainers"], &spec["containers"]]);
    lists
        .filter_map(Value::as_array)
        .flatten()
        .map(from_json)
        .collect()
}
