//! The cases of `plugin test`: YAML documents in a plugin's `tests` folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::expect::Expect;
use super::folder::read;
use super::inputs::{
    CaseAction, CaseChart, CaseContext, CaseGate, CaseObserver, CaseRelease, CaseSource, CaseWaiter,
};
use super::script::ScriptStep;
use crate::errors::collect_all;
use crate::pattern;
use diagnostics::{Error, Location, Result, code};
use manifest::{Capabilities, RunEvent};

const HINT: &str = "the format is in docs/writing-plugins.md; `---` separates cases";

/// One call of a plugin, what surrounds it, and what should come of it.
pub struct Case {
    pub name: String,
    pub at: Location,
    pub(super) call: CaseCall,
    pub(super) spec: Spec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    name: Spanned<String>,
    action: Option<CaseAction>,
    waiter: Option<CaseWaiter>,
    source: Option<CaseSource>,
    gate: Option<CaseGate>,
    observer: Option<CaseObserver>,
    value_source: Option<CaseChart>,
    #[serde(default)]
    pub with: Value,
    pub now: Option<Timestamp>,
    pub timeout: Option<u32>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub release: CaseRelease,
    #[serde(default)]
    pub context: CaseContext,
    pub allow: Option<Capabilities>,
    #[serde(default)]
    pub calls: Vec<ScriptStep>,
    #[serde(default)]
    pub expect: Expect,
}

pub(super) enum CaseCall {
    Action(CaseAction),
    Waiter(CaseWaiter),
    Source(CaseSource),
    Gate(CaseGate),
    Observer(CaseObserver),
    ValueSource(CaseChart),
}

/// Every case of `FOLDER/tests/*.yaml`, in order. There is at least one.
pub fn read_cases(folder: &Path) -> Result<Vec<Case>, Vec<Error>> {
    let tests = folder.join("tests");
    let mut files: Vec<PathBuf> = std::fs::read_dir(&tests)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|it| it == "yaml" || it == "yml")
    });
    files.sort();
    let parsed = |file: &PathBuf| parse(&read(file, code::plugin::CASE)?, file);
    let cases = Vec::from_iter(collect_all(files.iter().map(parsed))?.into_iter().flatten());
    if cases.is_empty() {
        let error = Error::new(code::plugin::CASE, "there is no .yaml file with a case");
        return Err(error.at(&Location::file(tests.display())).hint(HINT).into());
    }
    Ok(cases)
}

fn parse(bytes: &[u8], file: &Path) -> Result<Vec<Case>> {
    let locate = |place: Option<serde_saphyr::Location>| Location {
        line: place.and_then(|it| it.line().try_into().ok()).unwrap_or(0),
        column: place
            .and_then(|it| it.column().try_into().ok())
            .unwrap_or(0),
        ..Location::file(file.display())
    };
    let error =
        |message: String, at: &Location| Error::new(code::plugin::CASE, message).at(at).hint(HINT);
    let (text, garbled) = manifest::decode(bytes);
    if garbled {
        return Err(error("the file is not UTF-8".into(), &locate(None)).hint("save it as UTF-8"));
    }
    let specs: Vec<Spec> = serde_saphyr::from_multiple(&text).map_err(|cause| {
        let message = cause
            .without_snippet()
            .render_with_formatter(&serde_saphyr::UserMessageFormatter);
        error(message, &locate(cause.location()))
    })?;
    let case = |mut spec: Spec| {
        let at = locate(Some(spec.name.referenced));
        let mut calls = [
            spec.action.take().map(CaseCall::Action),
            spec.waiter.take().map(CaseCall::Waiter),
            spec.source.take().map(CaseCall::Source),
            spec.gate.take().map(CaseCall::Gate),
            spec.observer.take().map(CaseCall::Observer),
            spec.value_source.take().map(CaseCall::ValueSource),
        ]
        .into_iter()
        .flatten();
        let (Some(call), None) = (calls.next(), calls.next()) else {
            let message = "a case needs exactly one of `action: {}`, `waiter`, `source`, `gate`, `observer` and `value_source`";
            return Err(error(message.into(), &at));
        };
        if let CaseCall::Observer(CaseObserver { event, .. }) = &call
            && RunEvent::parse(event).is_none()
        {
            return Err(error(format!("there is no event `{event}`"), &at));
        }
        if matches!(call, CaseCall::Waiter(_)) && !spec.expect.has_outcome() {
            let message = "a waiter's case must `expect` a `verdict` or an `error`";
            return Err(error(message.into(), &at));
        }
        if spec.expect.is_contradictory() {
            let message =
                "a call that ends in an `error` has no answer: expect only `log` beside it";
            return Err(error(message.into(), &at));
        }
        if let Some(Err(flaw)) = spec.allow.as_ref().map(pattern::check) {
            return Err(error(
                format!("in `allow`, `{}` {}", flaw.value, flaw.why),
                &at,
            ));
        }
        for step in &mut spec.calls {
            step.prepare(file.parent().unwrap_or(file))
                .map_err(|why| error(why, &at))?;
        }
        Ok(Case {
            name: spec.name.value.clone(),
            at,
            call,
            spec,
        })
    };
    specs.into_iter().map(case).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_that_would_weaken_a_case_is_refused_with_its_line() {
        for (text, line, message) in [
            ("name: a\naction: {}\nexpect: {verdit: ready}", 3, "verdit"),
            ("name: a\naction: {}\nname: b\naction: {}", 3, "duplicate"),
            ("name: a\naction: {}\n---\nname: b", 4, "exactly one"),
            ("name: a\nwaiter: {object: {}}", 1, "must `expect`"),
            (
                "name: a\naction: {}\ncalls: [{call: kube.lst}]",
                1,
                "kube.lst",
            ),
            (
                "name: a\naction: {}\ncalls: [{call: kube.list, reply: {}}]",
                1,
                "list of objects",
            ),
            (
                "name: a\naction: {}\ncalls: [{call: http.send, reply: {stats: 1}}]",
                1,
                "stats",
            ),
        ] {
            let error = parse(text.as_bytes(), Path::new("c.yaml")).err().unwrap();
            assert!(error.message.contains(message), "{text}: {error}");
            assert_eq!(error.location.as_ref().unwrap().line, line, "{text}");
        }
    }
}
