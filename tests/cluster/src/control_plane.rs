//! The command lines of the control plane's programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::{Api, Daemon, Port, Result, Tool, random_hex};

/// What one cluster keeps across restarts of its programs.
pub(crate) struct ControlPlane {
    pub folder: PathBuf,
    pub kubelet: Port,
    token: String,
    etcd: Port,
    etcd_peer: Port,
    api_server: Port,
}

impl ControlPlane {
    pub fn new(folder: &Path) -> Result<Self> {
        let token = random_hex(16)?;
        fs::write(
            folder.join("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        )?;
        // The controllers and kwok act as the admin, so this logs only what tests run.
        let audit_policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        });
        fs::write(folder.join("audit-policy.json"), audit_policy.to_string())?;
        Ok(Self {
            folder: folder.to_owned(),
            kubelet: Port::claim()?,
            token,
            etcd: Port::claim()?,
            etcd_peer: Port::claim()?,
            api_server: Port::claim()?,
        })
    }

    pub fn start_etcd(&self) -> Result<Daemon> {
        let flags = [
            format!("--data-dir={}", self.file("etcd")),
            format!("--listen-client-urls=http://{}", self.etcd),
            format!("--advertise-client-urls=http://{}", self.etcd),
            format!("--listen-peer-urls=http://{}", self.etcd_peer),
            // A lone member still waits for one election.
            "--heartbeat-interval=20".into(),
            "--election-timeout=100".into(),
        ];
        let mut etcd = self.spawn(Tool::Etcd, "etcd", &flags)?;
        etcd.wait_for_port(&self.etcd)?;
        Ok(etcd)
    }

    pub fn start_api_server(&self) -> Result<(Daemon, Api)> {
        let mut flags = self.api_server_flags();
        // A test of client certificates puts this file here, and restarts the server.
        if self.folder.join("client-ca.crt").exists() {
            flags.push(format!("--client-ca-file={}", self.file("client-ca.crt")));
        }
        let mut server = self.spawn(Tool::KubeApiserver, "api-server", &flags)?;
        server.wait_for_port(&self.api_server)?;
        let api = Api::new(
            &format!("https://{}", self.api_server),
            Path::new(&self.certificate()),
            &self.token,
        )?;
        server.wait_until(|| matches!(api.get("/readyz"), Ok(Some(_))))?;
        api.write_kubeconfig(&self.folder.join("kubeconfig"))?;
        Ok((server, api))
    }

    fn api_server_flags(&self) -> Vec<String> {
        vec![
            format!("--etcd-servers=http://{}", self.etcd),
            format!("--secure-port={}", self.api_server.number()),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            // Any other reconciler refuses a loopback address.
            "--endpoint-reconciler-type=none".into(),
            "--service-cluster-ip-range=127.96.0.0/16".into(),
            "--kubelet-preferred-address-types=InternalIP".into(),
            format!("--cert-dir={}", self.file("certs")),
            format!("--token-auth-file={}", self.file("tokens.csv")),
            "--authorization-mode=RBAC".into(),
            // The server makes its serving key before it reads these, so one key does for both.
            format!("--service-account-key-file={}", self.key()),
            format!("--service-account-signing-key-file={}", self.key()),
            "--service-account-issuer=https://127.0.0.1".into(),
            format!("--audit-policy-file={}", self.file("audit-policy.json")),
            format!("--audit-log-path={}", self.file("audit.log")),
            // Tests remember offsets into the log, so it must never rotate.
            "--audit-log-maxsize=100000".into(),
            "--allow-privileged".into(),
            "--disable-admission-plugins=TaintNodesByCondition".into(),
            // This etcd is too old for streaming lists, and Go clients stall on retrying them.
            "--feature-gates=WatchList=false".into(),
        ]
    }

    pub fn start_controller_manager(&self) -> Result<Daemon> {
        let mut flags = self.controller_flags();
        flags.extend([
            format!("--service-account-private-key-file={}", self.key()),
            format!("--root-ca-file={}", self.certificate()),
            // Simulated nodes send no heartbeats.
            "--controllers=*,-node-lifecycle-controller".into(),
        ]);
        self.spawn(Tool::KubeControllerManager, "controller-manager", &flags)
    }

    pub fn start_scheduler(&self) -> Result<Daemon> {
        self.spawn(Tool::KubeScheduler, "scheduler", &self.controller_flags())
    }

    fn controller_flags(&self) -> Vec<String> {
        vec![
            format!("--kubeconfig={}", self.file("kubeconfig")),
            "--leader-elect=false".into(),
            "--secure-port=0".into(),
            // The default limits would be all that a benchmark measures.
            "--kube-api-qps=1000".into(),
            "--kube-api-burst=2000".into(),
        ]
    }

    pub fn spawn(&self, tool: Tool, name: &str, flags: &[String]) -> Result<Daemon> {
        // A home of their own keeps the user's configuration out, and their files out of the user's.
        let mut command = Command::new(tool.path()?);
        command.args(flags).env("HOME", &self.folder);
        Daemon::spawn(&command, &self.folder.join(format!("{name}.log")))
    }

    pub fn certificate(&self) -> String {
        self.file("certs/apiserver.crt")
    }

    pub fn key(&self) -> String {
        self.file("certs/apiserver.key")
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}
