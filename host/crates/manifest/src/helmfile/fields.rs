//! Every field of a helmfile, from helmfile's pkg/state/state.go. One that is in neither list is refused.

use diagnostics::Error;
use serde_json::Value;

use super::{Helmfile, list};

/// The fields of one struct.
pub struct Fields {
    /// The conversion carries them out.
    read: &'static str,
    /// They change nothing that is deployed, or `helmfile build` has already applied them.
    harmless: &'static str,
}

const HELMFILE: Fields = Fields {
    read: "releases repositories helmDefaults environments namespace kubeContext hooks renderedvalues missingFileHandler",
    harmless: "filepath helmBinary kustomizeBinary values bases helmfiles commonLabels templates defaultInherit \
        apiVersions kubeVersion missingFileHandlerConfig lockFilePath",
};

/// The fields of a release, which include all those of `helmDefaults`.
pub const RELEASE: Fields = Fields {
    read: "name namespace chart directory version devel labels needs installed condition values secrets set setString \
        valuesPathPrefix missingFileHandler wait timeout atomic force recreatePods createNamespace kubeContext hooks deleteTimeout",
    harmless: "chartPath description keyring inherit unitTests valuesTemplate setTemplate waitTemplate installedTemplate verifyTemplate \
        missingFileHandlerConfig waitRetries waitForJobs deleteWait cleanupOnFail historyMax forceConflicts updateStrategy \
        takeOwnership syncReleaseLabels skipDeps skipRefresh skipSchemaValidation insecureSkipTLSVerify plainHttp \
        apiVersions kubeVersion disableValidation disableValidationOnInstall disableOpenAPIValidation \
        diffArgs suppressDiff suppressOutputLineRegex disableAutoDetectedKubeVersionForDiff \
        trackMode trackTimeout trackLogs trackKinds skipKinds trackResources trackFailOnError kubedogQPS kubedogBurst",
};

pub const REPOSITORY: Fields = Fields {
    read: "name url username password oci",
    // Where one of the TLS settings was needed, the download fails and names our flag for it.
    harmless: "keyring passCredentials caFile skipTLSVerify plainHttp",
};

/// Arguments for Helm that ask only for what we do anyway.
const HARMLESS_ARGUMENTS: &str = "--create-namespace --wait --wait-for-jobs --debug --history-max --cleanup-on-fail \
    --disable-openapi-validation --server-side --include-crds";

impl Fields {
    /// The fields of `spec` that are set, and that we do not carry out.
    pub fn refused<'a>(&self, spec: &'a Value) -> impl Iterator<Item = &'a str> {
        let is_in = |words: &str, word: &str| words.split_whitespace().any(|known| known == word);
        let is_harmless_argument = move |it: &Value| {
            it.as_str()
                .and_then(|it| it.split('=').next())
                .is_some_and(|it| is_in(HARMLESS_ARGUMENTS, it))
        };
        let fields = spec
            .as_object()
            .into_iter()
            .flatten()
            .filter(move |(name, value)| match name.as_str() {
                _ if value.is_null() || **value == false || **value == 0 || **value == "" => false,
                "args" | "syncArgs" => !list(value).iter().all(is_harmless_argument),
                "cascade" => **value == "orphan",
                name => !is_in(self.read, name) && !is_in(self.harmless, name),
            });
        fields.map(|(name, _)| name.as_str())
    }
}

pub const HINT: &str = "remove the field, or keep deploying this with helmfile";

pub fn not_carried_out(field: &str) -> String {
    format!("`{field}` changes what is deployed, and armada-run does not carry it out")
}

/// The errors of a helmfile outside its releases.
pub fn check_helmfile(helmfile: &Helmfile) -> Vec<Error> {
    let defaults = RELEASE
        .refused(&helmfile.state["helmDefaults"])
        .map(|field| format!("helmDefaults.{field}"));
    let events = list(&helmfile.state["hooks"])
        .iter()
        .flat_map(|hook| list(&hook["events"]).iter().filter_map(Value::as_str));
    let hooks = events
        .filter(|event| !matches!(*event, "prepare" | "cleanup"))
        .map(|event| format!("hooks: {event}"));
    let refused = HELMFILE
        .refused(&helmfile.state)
        .map(str::to_owned)
        .chain(defaults)
        .chain(hooks);
    refused
        .map(|field| helmfile.error(not_carried_out(&field), HINT))
        .collect()
}
