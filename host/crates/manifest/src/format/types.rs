//! The `data` of each document. Both versions take every key; the version selects the defaults.
//!
//! The doc lines are what an editor shows.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field::{All, Anything, At, FreeMap, Label, Nullable, Seconds, Sha256, scalar};
use super::reader::{Field, FieldReader};
use super::record::records;
use crate::MinReady;
use crate::yaml::Node;

/// A selector as it was written.
pub type LabelData = BTreeMap<String, Label>;

records! {
    unknown_keys_pass = false;

    /// A site: its groups, in order.
    struct ManifestData {
        /// Each Helm release is named `PREFIX-RELEASE`, or with `""` just `RELEASE`.
        release_prefix: At<String>,
        /// Names of ChartGroup documents, in the order in which they are deployed.
        chart_groups: Option<Vec<At<String>>>,
        /// In place of `chart_groups`: every Chart that has a release, ordered by `needs` alone.
        charts: Option<At<All>>,
        /// Plugins that review each chart's change before anything is written, and may block it.
        gates: Option<Vec<At<GateItem>>>,
        /// Plugins that are told what happens in a run.
        notify: Option<Vec<At<NotifyItem>>>,
    }

    /// One of the places that a site is deployed to.
    struct EnvironmentData {
        /// The kubeconfig's context to use. Any other is refused.
        #[expect(dead_code, reason = "it is read before variables are filled in")]
        kube_context: Option<String>,
        /// What `${{ vars.NAME }}` stands for.
        #[expect(dead_code, reason = "it is read before variables are filled in")]
        vars: Option<FreeMap>,
    }

    /// Values from one of `file`, `env`, `secret`, `config_map`, `plugin` and `value`.
    struct ValuesItemData {
        /// A file beside this document, which SOPS may have encrypted.
        file: Option<String>,
        /// The name of an environment variable.
        env: Option<String>,
        /// A Secret in the cluster: `NAME` or `NAMESPACE/NAME`.
        secret: Option<String>,
        /// A ConfigMap in the cluster: `NAME` or `NAMESPACE/NAME`.
        config_map: Option<String>,
        /// The key of that Secret or ConfigMap.
        key: Option<String>,
        /// A plugin that is a value source.
        plugin: Option<At<String>>,
        /// Settings for that plugin.
        with: Option<FreeMap>,
        /// The value itself.
        #[schemars(default)]
        value: Anything,
        /// Where its text goes, as in `helm --set`. By default, the text is a values file.
        at: Option<At<String>>,
        /// Go on if it is missing.
        optional: Option<bool>,
        /// Leave `${{ … }}` in the file as text.
        literal: Option<bool>,
    }

    /// Charts that are deployed together.
    struct GroupData {
        /// Names of Chart documents.
        chart_group: Vec<At<String>>,
        /// One chart at a time, in order. By default they all start at once.
        sequenced: Option<bool>,
        /// For people to read.
        description: Option<String>,
        /// Describes the group when there is no `description`.
        name: Option<String>,
        /// The default of `test.enabled` for these charts. Deprecated.
        test_charts: Option<At<bool>>,
    }

    /// A Helm chart, and how to release it.
    struct ChartData {
        /// The release's name, without the prefix.
        release: Nullable,
        /// The release's namespace, which is created if it is missing.
        namespace: Nullable,
        /// Where the chart comes from.
        source: At<SourceData>,
        /// If false, the chart is left out, and only cleanup removes its release.
        enabled: Option<bool>,
        /// If false, its release is uninstalled.
        installed: Option<bool>,
        /// If false, the namespace must exist already.
        create_namespace: Option<bool>,
        /// Labels that the namespace must have.
        namespace_labels: Option<LabelData>,
        /// Further values, merged in order. `values` goes over them.
        values_from: Option<Vec<At<ValuesItem>>>,
        /// The chart's values.
        values: Option<FreeMap>,
        /// Chart documents to embed. A list, even an empty one, replaces the chart's own `charts/`.
        dependencies: Option<Vec<At<String>>>,
        /// Start once these charts are done, whatever the order of the groups.
        needs: Option<Vec<At<String>>>,
        /// Never purge this release.
        protected: Option<ProtectedData>,
        /// What must be ready before the chart is done.
        wait: Option<WaitData>,
        /// What to do when live objects differ from the release's.
        drift: Option<DriftData>,
        /// The chart's Helm tests.
        test: Option<At<TestSetting>>,
        /// Plugins that review this chart's change, beside those of the Manifest.
        gates: Option<Vec<At<GateItem>>>,
        /// Actions around an install.
        install: Option<InstallData>,
        /// Options of an upgrade, and actions around it.
        upgrade: Option<UpgradeData>,
        /// How the release is deleted.
        delete: Option<DeleteData>,
        /// Deprecated form of `wait.timeout`.
        timeout: Option<At<Seconds>>,
        /// A v1 key that has no effect.
        chart_name: Option<At<String>>,
    }

    /// What to do when live objects differ from the release's.
    struct DriftData {
        /// `repair` (the default), `force`, `fail` or `ignore`.
        mode: Option<At<String>>,
        /// Objects, or fields of them, that may differ.
        ignore: Option<Vec<DriftIgnoreData>>,
    }

    /// Objects, or fields of them, that may differ.
    struct DriftIgnoreData {
        /// The object's kind, such as `Deployment`.
        kind: String,
        /// The object's name. By default, every object of the kind.
        name: Option<String>,
        /// JSON pointers, such as `/spec/replicas`. By default, the whole object.
        paths: Option<Vec<At<String>>>,
    }

    /// Protection from purging.
    struct ProtectedData {
        /// Skip the release and go on, where it would have been purged. By default the run fails.
        continue_processing: Option<bool>,
    }

    /// What to wait for, and how long.
    struct WaitData {
        /// Seconds for actions, Helm and waiting together. The default is 900.
        timeout: Option<Seconds>,
        /// Fail once an object has been stuck for this many seconds.
        give_up_after: Option<u32>,
        /// The selector of every entry of `resources`.
        labels: Option<LabelData>,
        /// The objects to wait for.
        resources: Option<Resources>,
        /// Helm's kind of wait.
        native: Option<NativeData>,
    }

    /// Helm's kind of wait, for all of the release's objects.
    struct NativeData {
        /// On by default in v1, and off in v2.
        enabled: Option<bool>,
    }

    /// Objects of one type to wait for.
    struct ResourceData {
        /// `pod`, `job`, `deployment`, `daemonset`, `statefulset` or `PLURAL.GROUP`. Required in a list.
        r#type: Option<String>,
        /// Only the object of this name.
        name: Option<At<String>>,
        /// Added to `wait.labels`.
        labels: Option<LabelData>,
        /// Whether at least one object must match. The default is true.
        required: Option<bool>,
        /// How many of a controller's pods must be ready: a count, or a percentage such as `50%`.
        min_ready: Option<MinReady>,
        /// Accept a DaemonSet or StatefulSet whose pods are not replaced by a rolling update.
        allow_async_updates: Option<bool>,
        /// The condition of a custom resource that means ready, in place of `Ready`.
        condition: Option<String>,
        /// The plugin that judges these objects.
        plugin: Option<String>,
        /// Settings for that plugin.
        with: Option<FreeMap>,
    }

    /// A chart's Helm tests.
    struct TestData {
        /// The default is true.
        enabled: Option<bool>,
        /// Seconds for the tests. The default is 300.
        timeout: Option<Seconds>,
        /// Options of the tests.
        options: Option<TestOptions>,
    }

    /// Options of a chart's tests.
    struct TestOptions {
        /// Delete the test pods afterwards.
        cleanup: Option<bool>,
    }

    /// Options of an upgrade, and actions around it.
    struct UpgradeData {
        /// The v1 place of `options.no_hooks`.
        no_hooks: Option<At<bool>>,
        /// Options of the upgrade.
        options: Option<UpgradeOptionsData>,
        /// Actions before the upgrade.
        pre: Option<At<UpgradeActions>>,
        /// Actions once the upgraded release is ready.
        post: Option<At<UpgradeActions>>,
    }

    /// Options of an upgrade.
    struct UpgradeOptionsData {
        /// Skip the chart's Helm hooks.
        no_hooks: Option<bool>,
        /// Replace objects in place of patching them.
        force: Option<bool>,
        /// Restart the release's pods.
        recreate_pods: Option<bool>,
        /// Return to the last good revision if the upgrade fails.
        rollback_on_failure: Option<bool>,
        /// Which live CRDs follow the chart's `crds/` folder: `auto` (the default), `force` or `skip`.
        crds: Option<At<String>>,
    }

    /// Actions on one side of an upgrade.
    struct UpgradeActions {
        /// DaemonSets and StatefulSets to replace while their pods keep running.
        update: Option<Vec<At<UpdateItem>>>,
        /// Jobs, CronJobs and pods to delete.
        delete: Option<Vec<At<UpdateItem>>>,
        /// Jobs to run again.
        create: Option<Vec<At<UpdateItem>>>,
        /// Plugins to call, after the above.
        run: Option<Vec<At<RunItem>>>,
    }

    /// Selects objects by `labels`, else by `name`, else among the release's own.
    struct UpdateItem {
        /// The type of object, in lower case.
        r#type: String,
        /// The object's name.
        name: Option<String>,
        /// The objects' labels.
        labels: Option<LabelData>,
    }

    /// One call of a plugin.
    struct RunItem {
        /// The plugin's name.
        plugin: String,
        /// Settings for the plugin.
        with: Option<FreeMap>,
        /// Seconds for this call, within the chart's own timeout.
        timeout: Option<Seconds>,
    }

    /// A plugin that reviews a change.
    struct GateItem {
        /// The plugin's name.
        plugin: String,
        /// Settings for the plugin.
        with: Option<FreeMap>,
    }

    /// A plugin that is told what happens.
    struct NotifyItem {
        /// The plugin's name.
        plugin: String,
        /// Settings for the plugin.
        with: Option<FreeMap>,
        /// The events to tell it of, such as `chart.failed` and `run.finished`. By default, all.
        events: Option<Vec<At<String>>>,
    }

    /// What this site lets one plugin do.
    struct PluginData {
        /// Grant it only to the `plugin.wasm` with this digest.
        sha256: Option<Sha256>,
        /// What the plugin may do, provided that it also asks for it.
        allow: Option<AllowData>,
    }

    /// A plugin's capabilities.
    struct AllowData {
        /// Kubernetes requests.
        kube: Option<Vec<KubeRuleData>>,
        /// Hosts, each with an optional port.
        http: Option<Vec<String>>,
        /// Names of environment variables.
        env: Option<Vec<String>>,
        /// The release's values and rendered objects.
        release: Option<bool>,
    }

    /// Verbs on resources.
    struct KubeRuleData {
        /// `PLURAL`, or `PLURAL.GROUP`.
        resources: Vec<String>,
        /// Any of `get`, `list`, `create`, `patch` and `delete`.
        verbs: Vec<String>,
        /// Namespaces besides the chart's own.
        namespaces: Option<Vec<String>>,
    }
}

records! {
    unknown_keys_pass = true;

    /// Where a chart comes from.
    struct SourceData {
        /// `git`, `tar`, `local`, `oci`, `manifests`, or a plugin's type such as `helm-repo`.
        r#type: String,
        /// A URL or a path.
        location: String,
        /// The chart's folder within the source. The default is `.`.
        subpath: Option<String>,
        /// A git branch, tag, commit or ref, or a chart's version.
        reference: Option<String>,
        /// The archive's digest. A pinned source needs no network once it is cached.
        sha256: Option<Sha256>,
        /// The URL of an HTTP proxy.
        proxy_server: Option<String>,
        /// `SSH` makes git use the key given by `--ssh-key`.
        auth_method: Option<String>,
        /// Settings for a source plugin.
        with: Option<FreeMap>,
    }

    /// Actions around an install.
    struct InstallData {
        /// Has no effect: an install always runs its hooks.
        no_hooks: Option<At<bool>>,
        /// Actions before the install.
        pre: Option<InstallActions>,
        /// Actions once the new release is ready.
        post: Option<InstallActions>,
    }

    /// Actions on one side of an install.
    struct InstallActions {
        /// Plugins to call.
        run: Option<Vec<At<RunItem>>>,
    }

    /// How a release is deleted.
    struct DeleteData {
        /// Seconds for deleting it. The default is 300.
        timeout: Option<Seconds>,
    }
}

/// A chart's `test`: a mapping, or in old documents a boolean.
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum TestSetting {
    Switch(bool),
    Detailed(TestData),
}

impl Field for TestSetting {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        match scalar(node) {
            Some(Value::Bool(enabled)) => Some(Self::Switch(enabled)),
            _ => TestData::read(node, reader).map(Self::Detailed),
        }
    }
}

/// A list, which replaces the default entries, or a mapping by type, which edits them.
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum Resources {
    List(Vec<At<ResourceData>>),
    ByType(BTreeMap<String, At<TypeSetting>>),
}

impl Field for Resources {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        match node.mapping() {
            Some(_) => BTreeMap::read(node, reader).map(Self::ByType),
            None => Vec::read(node, reader).map(Self::List),
        }
    }
}

/// One entry or several in place of a type's default; false for none, true for the default.
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum TypeSetting {
    Switch(bool),
    One(Box<ResourceData>),
    Several(Vec<At<ResourceData>>),
}

impl Field for TypeSetting {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        match scalar(node) {
            Some(Value::Bool(enabled)) => Some(Self::Switch(enabled)),
            _ if node.items().is_some() => Vec::read(node, reader).map(Self::Several),
            _ => ResourceData::read(node, reader).map(|entry| Self::One(Box::new(entry))),
        }
    }
}

/// An item of `values_from`: a file's name, or a mapping.
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
pub enum ValuesItem {
    File(String),
    Detailed(Box<ValuesItemData>),
}

impl Field for ValuesItem {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        match node.mapping() {
            Some(_) => {
                ValuesItemData::read(node, reader).map(|data| Self::Detailed(Box::new(data)))
            }
            None => String::read(node, reader).map(Self::File),
        }
    }
}
