//! `release`: the chart's values and rendered objects.

use serde_json::Value;

use crate::grant::Permission;
use crate::sandbox::bindings::{Fault, release};
use crate::sandbox::{CallSubject, State};
use cluster::KubeObject;

impl State {
    fn release(&mut self) -> Result<&CallSubject, Fault> {
        self.outside()?;
        self.permit(Permission::Release)?;
        let subject = self.scope.subject.as_ref();
        subject.ok_or_else(|| Fault::invalid("a source has no release"))
    }

    fn renders(&mut self) -> Result<&(Vec<Value>, Vec<Value>), Fault> {
        let renders = self.release()?.renders.as_ref();
        renders.ok_or_else(|| Fault::invalid("only an action can read rendered objects"))
    }
}

fn of_kind(objects: &[Value], kind: Option<&str>) -> Vec<String> {
    let wanted = |object: &&Value| kind.is_none_or(|kind| object.kind() == kind);
    objects
        .iter()
        .filter(wanted)
        .map(Value::to_string)
        .collect()
}

impl release::Host for State {
    async fn values(&mut self) -> wasmtime::Result<Result<String, Fault>> {
        Ok(self
            .release()
            .map(|it| Value::Object((*it.values).clone()).to_string()))
    }

    async fn objects(
        &mut self,
        kind: Option<String>,
    ) -> wasmtime::Result<Result<Vec<String>, Fault>> {
        Ok(self.renders().map(|(new, _)| of_kind(new, kind.as_deref())))
    }

    async fn previous_objects(
        &mut self,
        kind: Option<String>,
    ) -> wasmtime::Result<Result<Vec<String>, Fault>> {
        Ok(self
            .renders()
            .map(|(_, previous)| of_kind(previous, kind.as_deref())))
    }
}
