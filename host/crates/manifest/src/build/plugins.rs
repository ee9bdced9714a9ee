//! `gates` and `notify`.

use super::values;
use crate::findings::{Findings, quoted};
use crate::format::{At, GateItem, NotifyItem};
use crate::{Observer, PluginCall, RunEvent};

pub fn gates(items: &Option<Vec<At<GateItem>>>, findings: &mut Findings) -> Vec<PluginCall> {
    let gate = |At { at, value }: &At<GateItem>| PluginCall {
        at: at.clone(),
        plugin: value.plugin.clone(),
        with: values::of_plugin(value.with.as_ref(), findings),
    };
    items.iter().flatten().map(gate).collect()
}

pub fn observers(items: &Option<Vec<At<NotifyItem>>>, findings: &mut Findings) -> Vec<Observer> {
    let observer = |At { at, value }: &At<NotifyItem>| Observer {
        call: PluginCall {
            at: at.clone(),
            plugin: value.plugin.clone(),
            with: values::of_plugin(value.with.as_ref(), findings),
        },
        events: match &value.events {
            Some(names) => names.iter().filter_map(|it| event(it, findings)).collect(),
            None => RunEvent::ALL.into(),
        },
    };
    items.iter().flatten().map(observer).collect()
}

fn event(At { at, value: name }: &At<String>, findings: &mut Findings) -> Option<RunEvent> {
    let event = RunEvent::parse(name);
    if event.is_none() {
        let names = RunEvent::ALL.map(RunEvent::name);
        let hint = findings
            .did_you_mean(name, names)
            .unwrap_or_else(|| format!("the events are {}", quoted(names)));
        findings.invalid(at, format!("there is no event `{name}`"), hint);
    }
    event
}
