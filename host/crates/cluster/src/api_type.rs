//! A kind of object, and where the API serves it.

/// A resource type at one version. The core group is the empty string.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ApiType {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

macro_rules! well_known {
    ($($name:ident: $group:literal, $kind:literal, $plural:literal, $namespaced:literal;)*) => {
        impl ApiType {
            $(
                #[doc = concat!("The type of a ", $kind, ".")]
                pub fn $name() -> Self {
                    Self {
                        group: $group.to_owned(),
                        version: "v1".to_owned(),
                        kind: $kind.to_owned(),
                        plural: $plural.to_owned(),
                        namespaced: $namespaced,
                    }
                }
            )*

            /// The type of this group and kind, if it is one that needs no discovery.
            pub fn well_known(group: &str, kind: &str) -> Option<Self> {
                match (group, kind) {
                    $(($group, $kind) => Some(Self::$name()),)*
                    _ => None,
                }
            }

            pub(super) fn well_known_plural(group: &str, plural: &str) -> Option<Self> {
                match (group, plural) {
                    $(($group, $plural) => Some(Self::$name()),)*
                    _ => None,
                }
            }
        }
    };
}

well_known! {
    pods: "", "Pod", "pods", true;
    secrets: "", "Secret", "secrets", true;
    config_maps: "", "ConfigMap", "configmaps", true;
    services: "", "Service", "services", true;
    events: "", "Event", "events", true;
    volume_claims: "", "PersistentVolumeClaim", "persistentvolumeclaims", true;
    replication_controllers: "", "ReplicationController", "replicationcontrollers", true;
    namespaces: "", "Namespace", "namespaces", false;
    jobs: "batch", "Job", "jobs", true;
    cron_jobs: "batch", "CronJob", "cronjobs", true;
    deployments: "apps", "Deployment", "deployments", true;
    daemon_sets: "apps", "DaemonSet", "daemonsets", true;
    stateful_sets: "apps", "StatefulSet", "statefulsets", true;
    replica_sets: "apps", "ReplicaSet", "replicasets", true;
    leases: "coordination.k8s.io", "Lease", "leases", true;
    definitions: "apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false;
}

impl ApiType {
    /// The controllers that keep a release's pods running, and roll them out.
    pub fn workloads() -> [Self; 3] {
        [
            Self::deployments(),
            Self::stateful_sets(),
            Self::daemon_sets(),
        ]
    }

    /// `PLURAL.GROUP`, or just the plural in the core group.
    pub fn name(&self) -> String {
        match self.group.as_str() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// What an object of this type has under `apiVersion`.
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Whether it is one of the types that need no discovery.
    pub fn is_well_known(&self) -> bool {
        Self::well_known(&self.group, &self.kind).is_some()
    }

    /// Whether a CustomResourceDefinition, and not Kubernetes itself, defines the group.
    pub fn is_custom_group(group: &str) -> bool {
        const BUILT_IN: [&str; 14] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ];
        let short = group.strip_suffix(".k8s.io");
        group.contains('.') && !short.is_some_and(|short| BUILT_IN.contains(&short))
    }

    /// Whether this is the given kind, at any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}

/// The path under which a version of a group is served.
pub(super) fn root(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{version}"),
        group => format!("/apis/{group}/{version}"),
    }
}

/// Whether `text` can be a group, a version, a plural or a namespace.
pub(super) fn is_word(text: &str) -> bool {
    let inner = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(inner)
}
