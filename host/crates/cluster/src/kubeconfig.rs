//! Which cluster and identity to use, for us and for Helm alike.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use fetch::Env;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::credentials::CredentialSource;
use diagnostics::code::cluster::KUBECONFIG;
use diagnostics::{Error, Location, Result, closest};

/// Variables with which Helm would pick another cluster or identity than ours. Empty means unset.
const HELM_OVERRIDES: [&str; 7] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

/// The only context of the kubeconfig that Helm gets with a bearer token.
const TOKEN_CONTEXT: &str = "default";

/// What the command line says about the connection.
#[derive(Default, Clone)]
pub struct KubeOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub bearer_token: Option<String>,
}

/// The outcome of reading [`KubeOptions`].
#[derive(Default)]
pub struct Identity {
    files: Vec<PathBuf>,
    context: String,
    /// A bearer token, and a kubeconfig with no credential that could take precedence over it.
    token: Option<(String, NamedTempFile)>,
}

impl KubeOptions {
    /// Reads the kubeconfig as kubectl would, or else the pod's own service account.
    pub(super) fn load(&self, env: &Env) -> Result<(CredentialSource, Identity)> {
        let files = self.files(env);
        let kubeconfig = read(&files)?;
        let in_cluster =
            kubeconfig.contexts.is_empty() && self.kubeconfig.is_none() && self.context.is_none();
        let (mut source, context) = if in_cluster {
            (from_service_account(env)?, String::new())
        } else {
            self.choose_context(&kubeconfig)?
        };
        let mut token = None;
        if let Some(bearer) = self.bearer_token.as_deref().map(str::trim) {
            if bearer.is_empty() || !bearer.bytes().all(|byte| byte.is_ascii_graphic()) {
                let message = "the bearer token is empty, or has characters that no token has";
                return Err(Error::new(KUBECONFIG, message).hint("check `--bearer-token`"));
            }
            source.user = AuthInfo {
                token: Some(bearer.to_owned().into()),
                ..AuthInfo::default()
            };
            token = Some((bearer.to_owned(), without_credentials(&source.cluster)?));
        }
        let identity = Identity {
            files,
            context,
            token,
        };
        Ok((over_tls_only(source), identity))
    }

    /// The namespace that Helm would use if it were given none.
    pub fn default_namespace(&self, env: &Env) -> String {
        let of_context = || {
            let kubeconfig = read(&self.files(env)).ok()?;
            let name = self.context.clone().or(kubeconfig.current_context)?;
            kubeconfig
                .contexts
                .into_iter()
                .find(|named| named.name == name)?
                .context?
                .namespace
        };
        let namespace = env
            .text("HELM_NAMESPACE")
            .map(str::to_owned)
            .or_else(of_context);
        namespace
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "default".into())
    }

    fn files(&self, env: &Env) -> Vec<PathBuf> {
        let listed = env.get("KUBECONFIG").filter(|list| !list.is_empty());
        let files: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => Vec::from_iter(env.in_home(".kube/config")),
        };
        files
            .into_iter()
            .filter(|file| self.kubeconfig.is_some() || file.exists())
            .map(|file| std::path::absolute(&file).unwrap_or(file))
            .collect()
    }

    fn choose_context(&self, kubeconfig: &Kubeconfig) -> Result<(CredentialSource, String)> {
        let names = || kubeconfig.contexts.iter().map(|named| named.name.as_str());
        let choices = || match names().collect::<Vec<_>>().join(", ").as_str() {
            "" => "it has no contexts at all; check `--kubeconfig` and `KUBECONFIG`".to_owned(),
            names => format!("pass `--kube-context` with one of: {names}"),
        };
        let name = self
            .context
            .as_ref()
            .or(kubeconfig.current_context.as_ref());
        let Some(name) = name.filter(|name| !name.is_empty()).cloned() else {
            let message = "the kubeconfig has no current context";
            return Err(Error::new(KUBECONFIG, message).hint(choices()));
        };
        let Some(named) = kubeconfig.contexts.iter().find(|named| named.name == name) else {
            let hint = closest(&name, names())
                .map_or_else(choices, |meant| format!("did you mean `{meant}`?"));
            let message = format!("the kubeconfig has no context `{name}`");
            return Err(Error::new(KUBECONFIG, message).hint(hint));
        };
        let context = named.context.clone().unwrap_or_default();
        let cluster = kubeconfig
            .clusters
            .iter()
            .find(|it| it.name == context.cluster);
        let Some(cluster) = cluster.and_then(|it| it.cluster.clone()) else {
            let message = format!(
                "context `{name}`: the kubeconfig has no cluster `{}`",
                context.cluster
            );
            return Err(Error::new(KUBECONFIG, message).hint("add it, or correct the context"));
        };
        let mut users = kubeconfig.auth_infos.iter();
        let user = users.find(|it| Some(&it.name) == context.user.as_ref());
        let user = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
        Ok((CredentialSource { cluster, user }, name))
    }
}

/// To client-go, a server with no scheme speaks plain HTTP, and such a server gets no credentials
/// (`DirectClientConfig.ClientConfig` in `tools/clientcmd`).
fn over_tls_only(mut source: CredentialSource) -> CredentialSource {
    let server = source
        .cluster
        .server
        .as_deref()
        .map(fetch::net::with_scheme);
    if server
        .as_ref()
        .is_some_and(|it| !it.to_lowercase().starts_with("https:"))
    {
        source.cluster = Cluster {
            server,
            proxy_url: source.cluster.proxy_url,
            ..Cluster::default()
        };
        source.user = AuthInfo {
            impersonate: source.user.impersonate,
            impersonate_uid: source.user.impersonate_uid,
            impersonate_groups: source.user.impersonate_groups,
            impersonate_user_extra: source.user.impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    source
}

impl Identity {
    pub(super) fn helm_env(&self) -> Result<Vec<(OsString, OsString)>> {
        let mut env =
            std::collections::BTreeMap::from(HELM_OVERRIDES.map(|name| (name, "".into())));
        let files = match &self.token {
            Some((token, file)) => {
                env.insert("HELM_KUBETOKEN", token.into());
                env.insert("HELM_KUBECONTEXT", TOKEN_CONTEXT.into());
                file.path().into()
            }
            None => {
                // Named even when it is the current one, which someone may switch during the run.
                env.insert("HELM_KUBECONTEXT", (&self.context).into());
                let message = "Helm cannot use a kubeconfig whose path has a `:`";
                let error = Error::new(KUBECONFIG, message).hint("move or link the file");
                std::env::join_paths(&self.files).map_err(|_| error)?
            }
        };
        env.insert("KUBECONFIG", files);
        Ok(env.into_iter().map(|(k, v)| (k.into(), v)).collect())
    }

    /// Like [`Self::helm_env`], for any program, such as `kubectl`, with a file that must be kept while it runs.
    pub(super) fn pinned_env(&self) -> Result<(Vec<(OsString, OsString)>, NamedTempFile)> {
        // Of the files in KUBECONFIG, the first to name a context or a user wins.
        let pin = temporary(&match &self.token {
            Some((token, _)) => {
                json!({"users": [{"name": TOKEN_CONTEXT, "user": {"token": token}}]})
            }
            None => json!({"current-context": self.context}),
        })?;
        let mut env = self.helm_env()?;
        for (_, files) in env.iter_mut().filter(|(name, _)| name == "KUBECONFIG") {
            *files = [pin.path().as_os_str(), files].join(":".as_ref());
        }
        Ok((env, pin))
    }
}

fn read(files: &[PathBuf]) -> Result<Kubeconfig> {
    files.iter().try_fold(Kubeconfig::default(), |all, file| {
        Kubeconfig::read_from(file)
            .map(without_empty_fields)
            .and_then(|one| all.merge(one))
            .map_err(|error| unusable(&error).at(&Location::file(file.display())))
    })
}

/// Keeps the first line only: a parser's excerpt of the file could show a credential.
fn unusable(error: &dyn std::error::Error) -> Error {
    let text = error.to_string();
    Error::new(KUBECONFIG, text.lines().next().unwrap_or_default())
        .hint("check that `kubectl version` works with the same kubeconfig and context")
}

/// Go cannot tell an empty text from a missing one, and tools that write kubeconfigs rely on that.
fn without_empty_fields(mut all: Kubeconfig) -> Kubeconfig {
    let mut texts = vec![
        &mut all.current_context,
        &mut all.kind,
        &mut all.api_version,
    ];
    let mut paths = Vec::new();
    for it in all.clusters.iter_mut().flat_map(|it| &mut it.cluster) {
        texts.extend([&mut it.certificate_authority_data, &mut it.tls_server_name]);
        texts.push(&mut it.proxy_url);
        paths.push(&mut it.certificate_authority);
    }
    for it in all.auth_infos.iter_mut().flat_map(|it| &mut it.auth_info) {
        texts.extend([&mut it.username, &mut it.client_certificate_data]);
        texts.extend([&mut it.impersonate, &mut it.impersonate_uid]);
        paths.extend([
            &mut it.token_file,
            &mut it.client_certificate,
            &mut it.client_key,
        ]);
        for secret in [&mut it.token, &mut it.password, &mut it.client_key_data] {
            secret.take_if(|it: &mut SecretString| it.expose_secret().is_empty());
        }
    }
    for text in texts {
        text.take_if(|text| text.is_empty());
    }
    for path in paths {
        // kube has already joined it to the kubeconfig's folder.
        path.take_if(|path| path.ends_with('/'));
    }
    all
}

fn from_service_account(env: &Env) -> Result<CredentialSource> {
    let file = |name| format!("/var/run/secrets/kubernetes.io/serviceaccount/{name}");
    let address = env
        .text("KUBERNETES_SERVICE_HOST")
        .zip(env.text("KUBERNETES_SERVICE_PORT"));
    let Some((host, port)) = address.filter(|_| Path::new(&file("token")).exists()) else {
        let message = "found no kubeconfig, and no pod's service account";
        let hint = "pass `--kubeconfig FILE`, or set `KUBECONFIG` to a file that exists";
        return Err(Error::new(KUBECONFIG, message).hint(hint));
    };
    let mut source = CredentialSource::default();
    source.cluster.server = Some(match host.contains(':') {
        true => format!("https://[{host}]:{port}"),
        false => format!("https://{host}:{port}"),
    });
    source.cluster.certificate_authority = Some(file("ca.crt"));
    source.user.token_file = Some(file("token"));
    Ok(source)
}

fn without_credentials(cluster: &Cluster) -> Result<NamedTempFile> {
    let name = TOKEN_CONTEXT;
    temporary(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }))
}

fn temporary(kubeconfig: &serde_json::Value) -> Result<NamedTempFile> {
    let write = || {
        let mut file = NamedTempFile::with_prefix("armada-run-cluster-")?;
        writeln!(file, "{kubeconfig}")?;
        Ok(file)
    };
    write().map_err(|error: std::io::Error| {
        let message = format!("cannot write a temporary kubeconfig: {error}");
        Error::new(KUBECONFIG, message).hint("set `TMPDIR` to a folder that can be written")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_CONTEXTS: &str = "
current-context: staging
clusters: [{name: one, cluster: {server: 'https://127.0.0.1:1'}}]
users: [{name: admin, user: {token: from-the-file}}]
contexts:
  - {name: staging, context: {cluster: one, user: admin}}
  - {name: production, context: {cluster: one, user: admin}}
";

    fn load(text: &str, context: Option<&str>, token: Option<&str>) -> Result<Identity> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let options = KubeOptions {
            kubeconfig: Some(file.path().into()),
            context: context.map(Into::into),
            bearer_token: token.map(Into::into),
        };
        options.load(&Env::default()).map(|(_, identity)| identity)
    }

    fn variable(identity: &Identity, name: &str) -> OsString {
        let env = identity.helm_env().unwrap();
        env.into_iter().find(|(key, _)| key == name).unwrap().1
    }

    #[test]
    fn helm_is_held_to_the_context_that_was_current_at_the_start() {
        let identity = load(TWO_CONTEXTS, None, None).unwrap();
        assert_eq!(variable(&identity, "HELM_KUBECONTEXT"), "staging");
        assert_eq!(variable(&identity, "HELM_KUBEAPISERVER"), "");
    }

    #[test]
    fn with_a_bearer_token_helm_sees_no_other_credential_and_no_file_holds_it() {
        let identity = load(TWO_CONTEXTS, None, Some("given\n")).unwrap();
        assert_eq!(variable(&identity, "HELM_KUBETOKEN"), "given");
        let text = std::fs::read_to_string(variable(&identity, "KUBECONFIG")).unwrap();
        assert!(text.contains("https://127.0.0.1:1"));
        assert!(!text.contains("from-the-file") && !text.contains("given"));
    }

    #[test]
    fn a_misspelt_context_gets_a_suggestion() {
        let error = load(TWO_CONTEXTS, Some("prodution"), None);
        let hint = error.err().unwrap().hint.clone();
        assert_eq!(hint.as_deref(), Some("did you mean `production`?"));
    }

    #[test]
    fn a_broken_kubeconfig_is_not_quoted() {
        let text = "users:\n- name: a\n  user: {token: hunter2hunter2\nclusters: 3";
        let error = load(text, None, None).err().unwrap();
        assert_eq!(error.code, KUBECONFIG);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}
