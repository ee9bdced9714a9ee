//! `release` and `context`: the chart's values, its rendered objects and its revisions.

use serde_json::Value;

use crate::grant::Permission;
use crate::sandbox::State;
use crate::sandbox::bindings::{Fault, context, release};
use crate::{ReleaseContext, RevisionInfo};
use cluster::KubeObject;
use manifest::Values;

type Answer<T> = wasmtime::Result<Result<T, Fault>>;

impl State {
    fn permit_release(&mut self) -> Result<(), Fault> {
        self.outside()?;
        self.permit(Permission::Release)
    }

    fn context(&self) -> Result<&ReleaseContext, Fault> {
        let context = (self.scope.subject.as_ref()).and_then(|it| it.context.as_deref());
        context.ok_or_else(|| {
            Fault::invalid("only an action or a gate can read revisions and rendered objects")
        })
    }

    fn rendered(
        &mut self,
        part: fn(&ReleaseContext) -> &[Value],
        kind: Option<String>,
    ) -> Result<Vec<String>, Fault> {
        self.permit_release()?;
        let wanted = |object: &&Value| kind.as_ref().is_none_or(|kind| object.kind() == kind);
        let objects = part(self.context()?).iter();
        Ok(objects.filter(wanted).map(Value::to_string).collect())
    }

    fn history(&mut self) -> Result<context::History, Fault> {
        self.outside()?;
        let revision = |it: &RevisionInfo| context::Revision {
            number: it.number,
            chart_name: it.chart_name.clone(),
            chart_version: it.chart_version.clone(),
            app_version: it.app_version.clone(),
        };
        let context = self.context()?;
        Ok(context::History {
            current: revision(&context.current),
            previous: context.previous.as_ref().map(revision),
            last_good: context
                .last_good
                .clone()
                .transpose()?
                .map(|it| revision(&it.0)),
            retry: context.retry,
        })
    }
}

fn text(values: &Values) -> String {
    Value::Object(values.clone()).to_string()
}

impl release::Host for State {
    async fn values(&mut self) -> Answer<String> {
        Ok(self.permit_release().and_then(|()| {
            let values = (self.scope.subject.as_ref()).and_then(|it| it.values.as_deref());
            let none = || Fault::invalid(format!("{} has no release", self.role.noun()));
            values.map(text).ok_or_else(none)
        }))
    }

    async fn objects(&mut self, kind: Option<String>) -> Answer<Vec<String>> {
        Ok(self.rendered(|it| &it.objects, kind))
    }

    async fn previous_objects(&mut self, kind: Option<String>) -> Answer<Vec<String>> {
        Ok(self.rendered(|it| &it.previous_objects, kind))
    }
}

impl context::Host for State {
    async fn get(&mut self) -> Answer<context::History> {
        Ok(self.history())
    }

    async fn last_good_values(&mut self) -> Answer<Option<String>> {
        Ok(self.permit_release().and_then(|()| {
            let last_good = self.context()?.last_good.clone().transpose()?;
            Ok(last_good.map(|it| text(&it.1)))
        }))
    }

    async fn hooks(&mut self) -> Answer<Vec<String>> {
        Ok(self.rendered(|it| &it.hooks, None))
    }

    async fn crds(&mut self) -> Answer<Vec<String>> {
        Ok(self.rendered(|it| &it.crds, None))
    }
}
