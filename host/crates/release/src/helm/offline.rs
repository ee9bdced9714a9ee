//! Renders charts with no cluster.

use std::path::PathBuf;

use diagnostics::Result;
use fetch::Env;
use serde_json::Value;

use super::command::HelmCommand;
use super::folders::Folders;
use super::program::Program;
use crate::{CallContext, Content, Desired};

/// `helm template`, and what it is to assume of the cluster.
pub struct Renderer {
    program: Program,
    folders: Folders,
    kube_version: Option<String>,
    api_versions: Vec<String>,
}

impl Renderer {
    pub fn new(
        helm: PathBuf,
        env: &Env,
        kube_version: Option<String>,
        api_versions: Vec<String>,
    ) -> Self {
        Self {
            program: Program::new(helm, env.clone(), None),
            folders: Folders::new(),
            kube_version,
            api_versions,
        }
    }

    /// The objects of a first install, with its CRDs and hooks. The redactor learns their secrets.
    pub async fn render(&self, desired: &Desired, call: &CallContext) -> Result<Vec<Value>> {
        let (major, folder) =
            tokio::try_join!(self.program.major(), self.folders.of(&desired.chart))?;
        let line = HelmCommand::offline(
            major,
            desired,
            &folder,
            self.kube_version.as_deref(),
            &self.api_versions,
            call,
        );
        let output = self.program.run(line.invocation, call).await?;
        let manifest = String::from_utf8_lossy(&output.stdout).into_owned();
        Content {
            manifest,
            values: (*desired.values).clone(),
            ..Content::default()
        }
        .objects(&call.events)
    }
}
