//! A classic Helm repository, which the real Helm packs and indexes.

use std::fs;
use std::ops::Deref;

use super::{HttpServer, Response, Scenario, Tool, tool};

/// It serves the sandbox's folder `repository`, and stops when dropped.
pub struct HelmRepository(HttpServer);

impl Deref for HelmRepository {
    type Target = HttpServer;

    fn deref(&self) -> &HttpServer {
        &self.0
    }
}

impl HelmRepository {
    /// With an `authorization` header, it answers only requests that have it.
    pub fn start(s: &Scenario, authorization: Option<&'static str>) -> Self {
        let folder = s.path("repository");
        Self(HttpServer::start(move |request| match authorization {
            Some(wanted)
                if request
                    .headers
                    .get("authorization")
                    .is_none_or(|it| it != wanted) =>
            {
                Response::new(401, "")
            }
            _ => fs::read(folder.join(&request.path[1..]))
                .map_or_else(|_| Response::new(404, ""), Response::ok),
        }))
    }

    /// Adds a chart whose one ConfigMap, `RELEASE-NAME`, has its `version` and its `values` as JSON.
    pub fn publish(&self, s: &Scenario, name: &str, version: &str) {
        let folder = s.write_echo_chart(&format!("published/{name}"), version);
        for arguments in [
            ["package", &folder, "--destination=repository"],
            ["repo", "index", "repository"],
        ] {
            s.program(tool(Tool::Helm3))
                .args(arguments)
                .run()
                .succeeds();
        }
    }
}

impl super::Sandbox {
    /// Writes such a chart into `folder`, whose last part is its name.
    pub fn write_echo_chart(&self, folder: &str, version: &str) -> String {
        let name = folder.rsplit('/').next().unwrap();
        self.write(
            format!("{folder}/Chart.yaml"),
            format!("apiVersion: v1\nname: {name}\nversion: {version}\n"),
        );
        let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-{{ .Chart.Name }}\ndata:\n  \
                        version: {{ .Chart.Version | quote }}\n  values: {{ toJson .Values | quote }}\n";
        self.write(format!("{folder}/templates/echo.yaml"), template);
        folder.to_owned()
    }
}
