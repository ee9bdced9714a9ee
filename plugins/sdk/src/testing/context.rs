//! The fake's `context`, `mask` and `pod-log`.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Fake, of_kind};
use crate::{Error, ErrorKind, History, LogRequest, Result, Revision, Value};

#[derive(Default)]
pub(super) struct FakeContext {
    history: Option<History>,
    last_good_values: Option<Value>,
    hooks: Vec<Value>,
    crds: Vec<Value>,
    logs: BTreeMap<String, String>,
    masked: RefCell<Vec<String>>,
}

impl Fake {
    /// Sets the release's revisions. By default it is a first install of the chart `app` 1.0.0.
    pub fn history(mut self, history: History) -> Fake {
        self.context.history = Some(history);
        self
    }

    /// Sets the values of the last good revision.
    pub fn last_good_values(mut self, values: Value) -> Fake {
        self.context.last_good_values = Some(values);
        self
    }

    /// Sets the chart's hooks.
    pub fn hooks(mut self, hooks: Vec<Value>) -> Fake {
        self.context.hooks = hooks;
        self
    }

    /// Sets the chart's CRDs.
    pub fn crds(mut self, crds: Vec<Value>) -> Fake {
        self.context.crds = crds;
        self
    }

    /// Sets what every container of a pod has logged.
    pub fn pod_log(mut self, pod: &str, log: &str) -> Fake {
        self.context.logs.insert(pod.into(), log.into());
        self
    }

    /// The texts that the plugin has masked.
    pub fn masked(&self) -> Vec<String> {
        self.context.masked.borrow().clone()
    }

    pub(crate) fn context_history(&self) -> Result<History> {
        Ok(self.context.history.clone().unwrap_or_else(|| History {
            current: Revision {
                number: 1,
                chart_name: "app".into(),
                chart_version: "1.0.0".into(),
                app_version: None,
            },
            previous: None,
            last_good: None,
            retry: false,
        }))
    }

    pub(crate) fn context_last_good_values(&self) -> Result<Option<String>> {
        Ok(self.context.last_good_values.as_ref().map(Value::to_string))
    }

    pub(crate) fn context_hooks(&self) -> Result<Vec<String>> {
        Ok(of_kind(&self.context.hooks, None))
    }

    pub(crate) fn context_crds(&self) -> Result<Vec<String>> {
        Ok(of_kind(&self.context.crds, None))
    }

    pub(crate) fn add_mask(&self, text: &str) {
        self.context.masked.borrow_mut().push(text.into());
    }

    pub(crate) fn read_log(&self, request: &LogRequest) -> Result<String> {
        let log = self.context.logs.get(&request.pod);
        let log = log.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such pod"))?;
        let lines = Vec::from_iter(log.split_inclusive('\n'));
        let kept = request
            .tail_lines
            .map_or(usize::MAX, |lines| lines as usize);
        Ok(lines[lines.len().saturating_sub(kept)..].concat())
    }
}
