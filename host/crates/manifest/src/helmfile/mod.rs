//! What `helmfile build` prints, as our own documents.

mod fields;
mod release;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use diagnostics::{Error, Location, Result, code};
use serde_json::{Value, json};

use crate::build::needs_first;
use crate::yaml;
use crate::{HookCommand, Input};
use release::HelmfileRelease;

/// One helmfile of a build, with its templates expanded.
pub struct Helmfile {
    path: PathBuf,
    state: Value,
}

/// The files, variables and Helm settings of the machine that a helmfile is converted on.
pub trait Machine {
    fn exists(&self, path: &Path) -> bool;
    /// A file's text; `None` if it cannot be read.
    fn read(&self, path: &Path) -> Option<String>;
    fn variable(&self, name: &str) -> Option<String>;
    /// The URL, with its login, of a repository that `helm repo add` stored.
    fn helm_repository(&self, name: &str) -> Option<String>;
    /// The namespace that Helm would use in this context, or in the current one.
    fn default_namespace(&self, context: Option<&str>) -> String;
}

/// All that a build yields. It may hold secrets in plain text.
pub struct Converted {
    pub documents: Input,
    /// The values that helmfile has looked up in a store of secrets.
    pub secrets: Vec<Value>,
    /// By chart.
    pub commands: BTreeMap<String, Vec<HookCommand>>,
    /// A user and a password by registry.
    pub registry_logins: BTreeMap<String, (String, String)>,
}

impl Helmfile {
    /// The helmfiles in the output of `helmfile build`, in order. Paths under `here` become relative to it.
    pub fn parse(output: &str, here: &Path) -> Result<Vec<Self>> {
        let unreadable = |why: &str| {
            Error::new(
                code::manifest::HELMFILE,
                format!("cannot read what `helmfile build` printed: {why}"),
            )
            .hint("use helmfile 1.3 or later")
        };
        let read = |part: &str| {
            let (path, body) = part
                .split_once('\n')
                .ok_or_else(|| unreadable("it is cut short"))?;
            let state = yaml::parse_stream(body)
                .map_err(|error| unreadable(&error.message))?
                .pop()
                .unwrap_or_default();
            // In a folder of several helmfiles, the `Source` line has the folder twice.
            let own = text(&state["filepath"]).map(Path::new);
            let path = own.filter(|it| it.is_absolute()).unwrap_or(path.as_ref());
            Ok(Self {
                path: path.strip_prefix(here).unwrap_or(path).to_owned(),
                state,
            })
        };
        // `PrintState` in helmfile's pkg/app/app.go. A `---` in a value is always indented.
        let parts = format!("\n{output}");
        let helmfiles = parts
            .split("\n---\n#  Source: ")
            .skip(1)
            .map(read)
            .collect::<Result<Vec<_>>>()?;
        if helmfiles.is_empty() {
            return Err(unreadable("it has no helmfile"));
        }
        Ok(helmfiles)
    }

    /// Whether a values file has templates or references, which only `--embed-values` resolves.
    pub fn needs_embedding(&self, machine: &dyn Machine) -> bool {
        list(&self.state["releases"])
            .iter()
            .any(|spec| values::needs_embedding(self, spec, machine))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn error(&self, message: String, hint: &str) -> Error {
        Error::new(code::manifest::HELMFILE, message)
            .at(&Location::file(self.path.display()))
            .hint(hint)
    }
}

/// `embedded` is the same build with `--embed-values`, or empty if none [`Helmfile::needs_embedding`].
pub fn convert(
    helmfiles: &[Helmfile],
    embedded: &[Helmfile],
    environment: &str,
    machine: &dyn Machine,
) -> Result<Converted, Vec<Error>> {
    let (mut releases, mut errors) = (Vec::new(), Vec::new());
    for (position, helmfile) in helmfiles.iter().enumerate() {
        errors.extend(fields::check_helmfile(helmfile));
        let waits = !release::writes_no_wait(helmfile, machine);
        for (at, spec) in list(&helmfile.state["releases"]).iter().enumerate() {
            let embedded = embedded
                .get(position)
                .map_or(&Value::Null, |it| &it.state["releases"][at]);
            if !embedded.is_null() && embedded["name"] != spec["name"] {
                let message = "two builds of this helmfile list different releases".into();
                let hint = "make its list of releases the same on every run";
                return Err(helmfile.error(message, hint).into());
            }
            match HelmfileRelease::new(
                (position, helmfile),
                (spec, embedded),
                environment,
                waits,
                machine,
            ) {
                Ok(release) => releases.push(release),
                Err(error) => errors.push(error),
            }
        }
    }
    release::give_names(&mut releases);
    let context = kube_context(&releases, &mut errors);

    let (mut charts, mut commands, mut registry_logins) =
        (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for release in &releases {
        match release.document(&releases, context.is_some(), &mut registry_logins) {
            Ok((document, hooks)) => {
                commands.extend((!hooks.is_empty()).then(|| (release.chart_name.clone(), hooks)));
                charts.push((release, document));
            }
            Err(found) => errors.extend(found),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }

    let documents = Input {
        name: "the output of `resolve --documents`".into(),
        bytes: site_yaml(&charts, environment, context).into_bytes(),
    };
    Ok(Converted {
        secrets: releases.iter().flat_map(|it| it.secrets.take()).collect(),
        documents,
        commands,
        registry_logins,
    })
}

/// The context of the enabled releases. A run reaches one cluster, so a second context is an error.
fn kube_context<'a>(
    releases: &'a [HelmfileRelease<'_>],
    errors: &mut Vec<Error>,
) -> Option<&'a str> {
    let enabled = || releases.iter().filter(|it| it.is_enabled);
    let contexts = BTreeSet::from_iter(enabled().map(|it| it.context.as_deref()));
    let first = contexts.first().copied().flatten();
    if let Some(odd) = enabled().rfind(|it| it.context.as_deref() != first) {
        let names = Vec::from_iter(
            contexts
                .iter()
                .map(|it| it.map_or("the current one".into(), |name| format!("`{name}`"))),
        );
        let message = format!(
            "`kubeContext` makes several clusters in one run: {}",
            names.join(", ")
        );
        errors.push(odd.error(
            message,
            "give each cluster an environment or a helmfile of its own",
        ));
    }
    first
}

/// The site as a YAML stream: a Manifest, a ChartGroup for each helmfile, and the Chart documents.
fn site_yaml(
    charts: &[(&HelmfileRelease<'_>, Value)],
    environment: &str,
    context: Option<&str>,
) -> String {
    let document = |schema: &str, name: &str, data: Value| json!({"schema": schema, "metadata": {"name": name}, "data": data});
    let (mut groups, mut documents) = (Vec::new(), Vec::new());
    for members in charts.chunk_by(|a, b| a.0.position == b.0.position) {
        let needs = members.iter().map(|(release, chart)| {
            (
                &*release.chart_name,
                list(&chart["data"]["needs"])
                    .iter()
                    .filter_map(Value::as_str)
                    .collect(),
            )
        });
        // A nested helmfile may be used twice, with other values.
        let mut name = members[0].0.helmfile.path.display().to_string();
        if groups.contains(&name) {
            name += &format!("-{}", groups.len() + 1);
        }
        documents.push(document(
            "armada/ChartGroup/v2",
            &name,
            json!({"chart_group": needs_first(&Vec::from_iter(needs))}),
        ));
        documents.extend(members.iter().map(|member| member.1.clone()));
        groups.push(name);
    }
    documents.insert(
        0,
        document(
            "armada/Manifest/v2",
            "helmfile",
            json!({"release_prefix": "", "chart_groups": groups}),
        ),
    );
    let mut text = String::from_iter(
        documents
            .iter()
            .map(|it| format!("---\n{}", yaml::to_string(it))),
    );
    if let Some(context) = context {
        // With an Environment document, `${{` would begin a reference.
        text = text.replace("${{", "$${{");
        text += &format!(
            "---\n{}",
            yaml::to_string(&document(
                "armada-run/Environment/v1",
                environment,
                json!({"kube_context": context})
            ))
        );
    }
    text
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Go prints an absent text as an empty one.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
