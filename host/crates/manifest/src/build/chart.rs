//! A Chart document as a release.

use std::time::Duration;

use super::{actions, names, values, values_from, wait};
use crate::findings::Findings;
use crate::format::{At, ChartData, Seconds, SourceData, TestSetting, Typed};
use crate::{ChartDocument, Presence, Protected, Source, Test, UpgradeOptions, Version};
use diagnostics::code;

const DEFAULT_TIMEOUT: Seconds = Seconds(Duration::from_secs(900));
const DEFAULT_TEST_TIMEOUT: Seconds = Seconds(Duration::from_secs(300));
const DEFAULT_DELETE_TIMEOUT: Seconds = Seconds(Duration::from_secs(300));

/// The chart without its values and dependencies, which the caller builds once for all Manifests.
pub fn build(
    name: &str,
    document: &Typed<ChartData>,
    prefix: &str,
    test_charts: Option<bool>,
    findings: &mut Findings,
) -> Option<ChartDocument> {
    let (data, version) = (document.data.as_ref()?, document.version);
    let outline = ChartDocument {
        name: name.into(),
        at: document.at.clone(),
        labels: document.labels.clone(),
        presence: match (data.enabled, data.installed) {
            (Some(false), _) => Presence::Disabled,
            (_, Some(false)) => Presence::Uninstalled,
            _ => Presence::Installed,
        },
        needs: (data.needs.as_ref())
            .map(|needs| needs.iter().map(|need| need.value.clone()).collect()),
        ..ChartDocument::default()
    };
    if outline.presence == Presence::Disabled {
        return Some(outline);
    }
    warn_of_old_keys(data, version, findings);
    if data.source.value.r#type == "manifests"
        && (data.values.is_some() || data.values_from.is_some())
    {
        let message = "values have no effect on a `manifests` source, which is never a template";
        findings.ignored(
            &data.source.at,
            message,
            "remove them, or make a chart of the folder",
        );
    }
    warn_of_misspelt_type(&data.source, findings);
    let release = names::release(name, prefix, &data.release, findings);
    let namespace = names::namespace(name, &data.namespace, findings);
    let timeout = data.wait.as_ref().and_then(|wait| wait.timeout);
    let timeout = timeout.or(data.timeout.as_ref().map(|timeout| timeout.value));
    let delete_timeout = data.delete.as_ref().and_then(|delete| delete.timeout);
    let options = data
        .upgrade
        .as_ref()
        .and_then(|upgrade| upgrade.options.as_ref());
    Some(ChartDocument {
        version,
        requires_namespace: data.create_namespace == Some(false),
        values_from: values_from::build(
            data.values_from.as_ref(),
            namespace.as_deref().unwrap_or("default"),
            findings,
        ),
        rollback_on_failure: options.and_then(|options| options.rollback_on_failure) == Some(true),
        source: source(&data.source, findings),
        protected: data.protected.as_ref().map(|protected| Protected {
            continue_processing: protected.continue_processing.unwrap_or(false),
        }),
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT).0,
        delete_timeout: delete_timeout.unwrap_or(DEFAULT_DELETE_TIMEOUT).0,
        wait: wait::build(data.wait.as_ref(), document, findings),
        drift: super::drift::build(data.drift.as_ref(), findings),
        crds: super::drift::crds(data, findings),
        test: test(data.test.as_ref().map(|test| &test.value), test_charts),
        gates: super::plugins::gates(&data.gates, findings),
        install: actions::of_install(data.install.as_ref(), findings),
        upgrade: actions::of_upgrade(data.upgrade.as_ref(), version, findings),
        upgrade_options: upgrade_options(data),
        unrendered: document.unrendered.clone(),
        release: release?,
        namespace: namespace?,
        ..outline
    })
}

pub(super) fn source(At { at, value: data }: &At<SourceData>, findings: &mut Findings) -> Source {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    Source {
        at: at.clone(),
        kind: data.r#type.clone(),
        location: data.location.clone(),
        subpath: given(&data.subpath).unwrap_or_else(|| ".".into()),
        reference: given(&data.reference),
        proxy_server: given(&data.proxy_server),
        auth_method: given(&data.auth_method),
        sha256: data.sha256.as_ref().map(|digest| digest.0.clone()),
        with: values::of_plugin(data.with.as_ref(), findings),
    }
}

/// Only a warning, since any other type may be a plugin's.
fn warn_of_misspelt_type(source: &At<SourceData>, findings: &mut Findings) {
    let typed = source.value.r#type.as_str();
    if let Some(near) = findings
        .suggest(typed, Source::BUILT_IN.into_iter().chain(["helm-repo"]))
        .filter(|near| *near != typed)
    {
        findings.warn(
            code::manifest::SOURCE_TYPE,
            &source.at,
            format!("source type `{typed}` needs a plugin of your own"),
            format!("did you mean `{near}`?"),
        );
    }
}

fn test(setting: Option<&TestSetting>, test_charts: Option<bool>) -> Test {
    let (enabled, timeout, cleanup) = match setting {
        None => (None, None, None),
        // The boolean dates from when test pods were always deleted.
        Some(TestSetting::Switch(enabled)) => (Some(*enabled), None, Some(true)),
        Some(TestSetting::Detailed(test)) => (
            test.enabled,
            test.timeout,
            test.options.as_ref().and_then(|options| options.cleanup),
        ),
    };
    Test {
        enabled: enabled.or(test_charts).unwrap_or(true),
        timeout: timeout.unwrap_or(DEFAULT_TEST_TIMEOUT).0,
        cleanup: cleanup.unwrap_or(false),
    }
}

fn upgrade_options(data: &ChartData) -> UpgradeOptions {
    let Some(upgrade) = &data.upgrade else {
        return UpgradeOptions::default();
    };
    let options = upgrade.options.as_ref();
    let no_hooks = options.and_then(|options| options.no_hooks);
    UpgradeOptions {
        no_hooks: no_hooks
            .or(upgrade.no_hooks.as_ref().map(|switch| switch.value))
            .unwrap_or(false),
        force: options.and_then(|options| options.force).unwrap_or(false),
        recreate_pods: options
            .and_then(|options| options.recreate_pods)
            .unwrap_or(false),
    }
}

fn warn_of_old_keys(data: &ChartData, version: Version, findings: &mut Findings) {
    if let Some(timeout) = &data.timeout {
        findings.old_spelling(&timeout.at, "timeout", "wait.timeout");
    }
    if let Some(test) = &data.test
        && let TestSetting::Switch(enabled) = test.value
    {
        let new = format!("test: {{enabled: {enabled}}}");
        findings.old_spelling(&test.at, &format!("test: {enabled}"), &new);
    }
    if let Some(install) = &data.install
        && let Some(At { at, value: true }) = &install.no_hooks
    {
        let message = "`install.no_hooks` has no effect: as in Armada, an install runs its hooks";
        findings.ignored(at, message, "remove it");
    }
    if version == Version::V1 {
        return;
    }
    if let Some(name) = &data.chart_name {
        findings.warn(
            code::manifest::OLD_SPELLING,
            &name.at,
            "`chart_name` is a v1 key with no effect",
            "remove it",
        );
    }
    if let Some(upgrade) = &data.upgrade
        && let Some(At { at, .. }) = &upgrade.no_hooks
    {
        findings.old_spelling(at, "upgrade.no_hooks", "upgrade.options.no_hooks");
    }
}
