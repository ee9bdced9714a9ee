//! A release's `chart` and `version` as a `source`.

use std::collections::BTreeMap;

use diagnostics::Result;
use serde_json::{Value, json};

use super::fields::{self, HINT, not_carried_out};
use super::release::HelmfileRelease;
use super::{list, text};
use crate::with_login;

/// `logins` gains the login of its OCI registry.
pub fn of(
    release: &HelmfileRelease<'_>,
    logins: &mut BTreeMap<String, (String, String)>,
) -> Result<Value> {
    let chart = text(&release.spec["chart"])
        .or(text(&release.spec["directory"]))
        .unwrap_or_default();
    let (path, machine) = (release.helmfile.folder().join(chart), release.machine);
    let any = if *release.setting("devel") == true {
        ">0.0.0-0"
    } else {
        "*"
    };
    let version = text(&release.spec["version"]).unwrap_or(any);
    let versioned = |url: String| match url.split_once("://") {
        Some(("oci", rest))
            if rest
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains(':')) =>
        {
            Ok(json!({"type": "oci", "location": url}))
        }
        Some(("oci", _)) => Ok(json!({"type": "oci", "location": url, "reference": version})),
        Some(("http" | "https", _)) => {
            Ok(json!({"type": "helm-repo", "location": url, "reference": version}))
        }
        _ => Err(release.error(
            "its repository needs a Helm plugin".into(),
            "use an HTTP(S) or OCI repository, or keep deploying this with helmfile",
        )),
    };
    match chart.split_once("://") {
        Some(("oci", _)) => {
            let repositories = list(&release.helmfile.state["repositories"]).iter();
            for repository in repositories.filter(|it| {
                it["oci"] == true && host(text(&it["url"]).unwrap_or_default()) == host(chart)
            }) {
                url_of(repository, release, logins)?;
            }
            return versioned(chart.into());
        }
        Some(("http" | "https", _)) if !chart.contains(".git@") => {
            return Ok(json!({"type": "tar", "location": chart}));
        }
        Some(_) => {
            return Err(release.error(
                "its `chart` is a URL that only helmfile can fetch".into(),
                HINT,
            ));
        }
        None if !chart.is_empty() && machine.exists(&path) => {
            let kind = match machine.exists(&path.join("Chart.yaml")) {
                true => "local",
                false if chart.ends_with(".tgz") => "tar",
                false if has_values(release.spec) => {
                    let message = "its `chart` is plain YAML or a kustomization, which helmfile changes by `values`, `secrets` and `set`";
                    return Err(
                        release.error(message.into(), "move those changes into a kustomization")
                    );
                }
                false => "manifests",
            };
            return Ok(json!({"type": kind, "location": path}));
        }
        None => {}
    }
    let (name, rest) = chart.split_once('/').unwrap_or_default();
    let url = match list(&release.helmfile.state["repositories"])
        .iter()
        .find(|it| it["name"] == name)
    {
        Some(repository) => url_of(repository, release, logins)?,
        None => machine.helm_repository(name).ok_or_else(|| {
            release.error(
                format!("`{chart}` is neither a path nor a chart of a known repository"),
                "check the path, or add the repository to `repositories`",
            )
        })?,
    };
    versioned(format!("{}/{rest}", url.trim_end_matches('/')))
}

fn url_of(
    repository: &Value,
    release: &HelmfileRelease<'_>,
    logins: &mut BTreeMap<String, (String, String)>,
) -> Result<String> {
    let (name, url) = (
        text(&repository["name"]).unwrap_or_default(),
        text(&repository["url"]).unwrap_or_default(),
    );
    if let Some(field) = fields::REPOSITORY.refused(repository).next() {
        return Err(release.error(
            format!("in repository `{name}`, {}", not_carried_out(field)),
            HINT,
        ));
    }
    // `gatherUsernamePassword` in helmfile's pkg/state/state.go.
    let [user, password] = ["username", "password"].map(|key| {
        let variable = || {
            release
                .machine
                .variable(&format!("{name}_{key}").replace('-', "_").to_uppercase())
        };
        text(&repository[key])
            .map(str::to_owned)
            .or_else(variable)
            .unwrap_or_default()
    });
    if user.starts_with("ref+") || password.starts_with("ref+") {
        return Err(release.error(
            format!("the login of repository `{name}` is a `ref+` that is still unresolved"),
            "write it with `fetchSecretValue`",
        ));
    }
    if repository["oci"] != true && !url.starts_with("oci://") {
        return Ok(with_login(url, &user, &password));
    }
    logins.extend((!user.is_empty()).then(|| (host(url).to_owned(), (user, password))));
    Ok(format!("oci://{}", url.trim_start_matches("oci://")))
}

fn host(url: &str) -> &str {
    url.trim_start_matches("oci://")
        .split('/')
        .next()
        .unwrap_or_default()
}

fn has_values(spec: &Value) -> bool {
    let fields = ["values", "secrets", "set", "setString"];
    fields.iter().any(|field| !list(&spec[field]).is_empty())
}
