//! Runs a kubeconfig's exec plugin, as client-go does in `plugin/pkg/client/auth/exec`.
//! Not kube's code for it, which gives the plugin the process's variables and not the run's.

use std::io::IsTerminal;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use diagnostics::code::cluster::KUBECONFIG;
use diagnostics::{Error, Events, Result};
use fetch::Env;

/// Long enough for a person to log in with a browser.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

/// What a plugin answers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExecStatus {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

pub(super) async fn run(
    plugin: &ExecConfig,
    cluster: &Cluster,
    env: &Env,
    events: &Events,
) -> Result<ExecStatus> {
    let program = plugin.command.as_deref().unwrap_or_default();
    // The arguments and the output are left out, as either may hold a credential.
    let failed = |why: &str| {
        Error::new(
            KUBECONFIG,
            format!("the kubeconfig's exec plugin `{program}` {why}"),
        )
        .hint("check that `kubectl version` works with the same kubeconfig and context")
    };
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    if !interactive && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failed("needs a terminal").hint("run from one, or change `interactiveMode`"));
    }
    let mut spec = json!({"interactive": interactive});
    if plugin.provide_cluster_info {
        let cluster = ExecAuthCluster::try_from(cluster);
        spec["cluster"] =
            json!(cluster.map_err(|error| failed(&format!("cannot start: {error}")))?);
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten();
    let mut child = env
        .command(program)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|it| it.get("name").zip(it.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(if interactive {
            Stdio::inherit()
        } else {
            Stdio::piped()
        })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| {
            let hint = plugin.install_hint.iter().flat_map(|hint| hint.lines());
            failed(&format!("cannot start: {error}")).details(hint)
        })?;
    let (stderr, mut said) = (child.stderr.take(), Vec::new());
    // Shown at once, since a plugin may be waiting for someone to open a link.
    let relay = async {
        let Some(stderr) = stderr else { return };
        let mut lines = BufReader::new(stderr).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = String::from_utf8_lossy(&line).into_owned();
            events.info(format!("{program}: {line}"));
            said.push(line);
        }
    };
    let output = {
        let mut relay = pin!(relay);
        let mut output = pin!(timeout(TIMEOUT, child.wait_with_output()));
        tokio::select! {
            () = &mut relay => output.await,
            output = &mut output => {
                // A browser that the plugin started may keep its stderr open.
                let _ = timeout(Duration::from_millis(200), relay).await;
                output
            }
        }
    };
    let output = output.map_err(|_| failed("did not finish in time"))?;
    let output = output.map_err(|error| failed(&format!("failed: {error}")))?;
    if !output.status.success() {
        let last = said.split_off(said.len().saturating_sub(12));
        return Err(failed(&format!("failed with {}", output.status)).details(last));
    }
    let answer = serde_saphyr::from_slice::<ExecCredential>(&output.stdout).ok();
    let status = answer.map(|answer| answer.status);
    let status = status.filter(|it| it.token.is_some() || it.client_certificate_data.is_some());
    status.ok_or_else(|| failed("printed no ExecCredential with a token or a certificate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_plugin_sees_the_variables_of_its_run_and_none_of_the_process() {
        let script = r#"echo "{\"status\": {\"token\": \"$WHO$CARGO_PKG_NAME\"}}""#;
        let plugin =
            json!({"command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"});
        let (plugin, cluster) = (serde_json::from_value(plugin).unwrap(), Cluster::default());
        for who in ["one", "two"] {
            let env = Env::from_iter([("WHO", who)]);
            let status = run(&plugin, &cluster, &env, &Events::silent()).await;
            assert_eq!(status.unwrap().token.as_deref(), Some(who));
        }
    }
}
