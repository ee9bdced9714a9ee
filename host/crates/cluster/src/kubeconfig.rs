//! Which cluster and identity to use, for us and for Helm alike.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use fetch::Env;
use kube::Config;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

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
    pub(super) async fn load(&self, env: &Env) -> Result<(Config, Identity)> {
        let files = self.files(env);
        let kubeconfig = read(&files)?;
        let in_cluster =
            kubeconfig.contexts.is_empty() && self.kubeconfig.is_none() && self.context.is_none();
        let (mut config, context, cluster) = if in_cluster {
            from_service_account()?
        } else {
            self.choose_context(kubeconfig).await?
        };
        let mut token = None;
        if let Some(bearer) = self.bearer_token.as_deref().map(str::trim) {
            if bearer.is_empty() || !bearer.bytes().all(|byte| byte.is_ascii_graphic()) {
                let message = "the bearer token is empty, or has characters that no token has";
                return Err(Error::new(KUBECONFIG, message).hint("check `--bearer-token`"));
            }
            config.auth_info = AuthInfo {
                token: Some(bearer.to_owned().into()),
                ..AuthInfo::default()
            };
            token = Some((bearer.to_owned(), without_credentials(&cluster)?));
        }
        let identity = Identity {
            files,
            context,
            token,
        };
        Ok((config, identity))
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

    async fn choose_context(&self, kubeconfig: Kubeconfig) -> Result<(Config, String, Value)> {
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
        let wanted = named.context.as_ref().map(|context| &context.cluster);
        let mut clusters = kubeconfig.clusters.iter();
        let cluster = clusters.find(|cluster| Some(&cluster.name) == wanted);
        let cluster = json!(cluster.map(|named| &named.cluster));
        let options = KubeConfigOptions {
            context: Some(name.clone()),
            ..KubeConfigOptions::default()
        };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(|error| unusable(&error).context(format!("context `{name}`")))?;
        Ok((config, name, cluster))
    }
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
}

fn read(files: &[PathBuf]) -> Result<Kubeconfig> {
    files.iter().try_fold(Kubeconfig::default(), |all, file| {
        Kubeconfig::read_from(file)
            .and_then(|one| all.merge(one))
            .map_err(|error| unusable(&error).at(&Location::file(file.display())))
    })
}

/// Keeps the first line only: a parser's excerpt of the file could show a credential.
pub(super) fn unusable(error: &dyn std::error::Error) -> Error {
    let text = error.to_string();
    Error::new(KUBECONFIG, text.lines().next().unwrap_or_default())
        .hint("check that `kubectl version` works with the same kubeconfig and context")
}

fn from_service_account() -> Result<(Config, String, Value)> {
    let message = "found no kubeconfig, and no pod's service account";
    let hint = "pass `--kubeconfig FILE`, or set `KUBECONFIG` to a file that exists";
    let config = Config::incluster().map_err(|_| Error::new(KUBECONFIG, message).hint(hint))?;
    let cluster = json!({
        "server": config.cluster_url.to_string(),
        "certificate-authority": config.root_cert_file,
    });
    Ok((config, String::new(), cluster))
}

fn without_credentials(cluster: &Value) -> Result<NamedTempFile> {
    let name = TOKEN_CONTEXT;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    });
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

    async fn load(text: &str, context: Option<&str>, token: Option<&str>) -> Result<Identity> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let options = KubeOptions {
            kubeconfig: Some(file.path().into()),
            context: context.map(Into::into),
            bearer_token: token.map(Into::into),
        };
        options
            .load(&Env::default())
            .await
            .map(|(_, identity)| identity)
    }

    fn variable(identity: &Identity, name: &str) -> OsString {
        let env = identity.helm_env().unwrap();
        env.into_iter().find(|(key, _)| key == name).unwrap().1
    }

    #[tokio::test]
    async fn helm_is_held_to_the_context_that_was_current_at_the_start() {
        let identity = load(TWO_CONTEXTS, None, None).await.unwrap();
        assert_eq!(variable(&identity, "HELM_KUBECONTEXT"), "staging");
        assert_eq!(variable(&identity, "HELM_KUBEAPISERVER"), "");
    }

    #[tokio::test]
    async fn with_a_bearer_token_helm_sees_no_other_credential_and_no_file_holds_it() {
        let identity = load(TWO_CONTEXTS, None, Some("given\n")).await.unwrap();
        assert_eq!(variable(&identity, "HELM_KUBETOKEN"), "given");
        let text = std::fs::read_to_string(variable(&identity, "KUBECONFIG")).unwrap();
        assert!(text.contains("https://127.0.0.1:1"));
        assert!(!text.contains("from-the-file") && !text.contains("given"));
    }

    #[tokio::test]
    async fn a_misspelt_context_gets_a_suggestion() {
        let error = load(TWO_CONTEXTS, Some("prodution"), None).await;
        let hint = error.err().unwrap().hint.clone();
        assert_eq!(hint.as_deref(), Some("did you mean `production`?"));
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let text = "users:\n- name: a\n  user: {token: hunter2hunter2\nclusters: 3";
        let error = load(text, None, None).await.err().unwrap();
        assert_eq!(error.code, KUBECONFIG);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}
