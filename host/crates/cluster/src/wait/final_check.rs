//! The last evaluation of a run, which covers a release's own objects whatever its wait names.

use std::collections::BTreeSet;

use serde_json::Value;
use tokio::time::Instant;

use super::plan::{CheckRole, OwnObject, WaitPlan};
use super::{Wait, WaitTarget};
use crate::{ApiType, KubeObject, locked};
use diagnostics::{Result, code};

impl Wait {
    /// Before a write, watches those of the installed `objects` whose status may name no generation,
    /// so as to see which the write changes and when their status is written again.
    pub async fn watch_installed(&self, objects: &[Value]) -> Result<()> {
        let custom = self.implied_types(objects).await?;
        let (types, namespace) = (self.types().await?, &self.chart.namespace);
        let kinds = Vec::from_iter(custom.iter().chain(types.iter().flatten()));
        let mut own = OwnObject::all(objects, &kinds, namespace);
        own.retain(|own| kinds.contains(&&own.kind) || self.chart.wait.native && own.is_native());
        own.retain(|own| !own.has_pods());
        let view = &mut self.monitor.lock().await.evaluator.view;
        for own in &own {
            // A failure is harmless: without the watch, it only takes longer until a status is trusted.
            let _ = view
                .watch(std::slice::from_ref(&own.kind), &own.query.namespace)
                .await;
        }
        let kinds = Vec::from_iter(own.into_iter().map(|own| own.kind));
        locked(&self.history).stores = view.stores_of(&kinds);
        Ok(())
    }

    /// Whether the release passes the final check at once. Checks that share `since` share their reads.
    pub async fn passes_final_check(&self, target: &WaitTarget, since: Instant) -> Result<bool> {
        let plan = self.final_plan(&target.objects).await?;
        let mut monitor = self.monitor.lock().await;
        if self.is_written() {
            monitor.evaluator.view.invalidate_with_others(since);
        }
        match monitor.evaluator.evaluate(&plan, target).await {
            Ok(statuses) => monitor.statuses = statuses,
            Err(error) if error.code == code::cluster::UNREACHABLE => return Ok(false),
            Err(error) => return Err(error),
        }
        monitor.warn();
        Ok(monitor.statuses.not_ready().is_empty())
    }

    /// Waits until the release passes the final check.
    pub async fn until_final_check(&self, target: &WaitTarget, deadline: Instant) -> Result<()> {
        self.until_passed(|| self.final_plan(&target.objects), target, deadline)
            .await
    }

    async fn final_plan(&self, objects: &[Value]) -> Result<WaitPlan> {
        let mut checks = self.plan_with_implied(objects).await?.checks;
        checks.retain(|check| !matches!(check.role, CheckRole::Selected { .. }));
        for check in &mut checks {
            check.role = CheckRole::IfPresent;
            if self.is_written() && check.criteria.implied && !check.kind.is_well_known() {
                check.criteria.expects_status = self.has_status(&check.kind).await?;
            }
        }
        Ok(WaitPlan {
            checks,
            ..WaitPlan::default()
        })
    }

    /// The wait's plan, with the objects that only the final check looks at.
    pub(super) async fn plan_with_implied(&self, objects: &[Value]) -> Result<WaitPlan> {
        let (types, custom) = (self.types().await?, self.implied_types(objects).await?);
        let mut plan = WaitPlan::new(&self.chart, &types, objects);
        plan.add_implied(&self.chart, &types, &custom, objects);
        Ok(plan)
    }

    /// The types of the custom resources of which `wait.resources` says nothing. A list that
    /// replaces the defaults leaves all of those out.
    async fn implied_types(&self, objects: &[Value]) -> Result<Vec<ApiType>> {
        let wait = &self.chart.wait;
        if !wait.resources.iter().any(|entry| entry.is_default) {
            return Ok(Vec::new());
        }
        let custom = objects
            .iter()
            .filter(|it| ApiType::is_custom_group(it.group()));
        let mut types = Vec::new();
        for (version, kind) in BTreeSet::from_iter(custom.map(|it| (it.api_version(), it.kind()))) {
            types.extend(self.engine.cluster.resolve_kind(version, kind).await?);
        }
        types.retain(|kind| !wait.listed_types.contains(&kind.name()));
        Ok(types)
    }

    async fn has_status(&self, kind: &ApiType) -> Result<bool> {
        let mut known = self.engine.has_status.lock().await;
        if let Some(answer) = known.get(kind) {
            return Ok(*answer);
        }
        let answer = self.engine.cluster.has_status(kind).await?;
        known.insert(kind.clone(), answer);
        Ok(answer)
    }

    fn is_written(&self) -> bool {
        locked(&self.history).write_ended.is_some()
    }
}
