//! One release of a helmfile as a Chart document.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use diagnostics::{Error, Result, closest};
use serde_json::{Value, json};

use super::fields::{self, HINT, not_carried_out};
use super::{Helmfile, Machine, list, source, text, values};
use crate::{HookCommand, yaml};

pub struct HelmfileRelease<'a> {
    /// The position of its helmfile in the build.
    pub position: usize,
    pub helmfile: &'a Helmfile,
    pub spec: &'a Value,
    /// `spec` as `--embed-values` prints it, or null if that build was not needed.
    pub embedded: &'a Value,
    pub machine: &'a dyn Machine,
    pub name: &'a str,
    pub chart_name: String,
    pub context: Option<String>,
    pub is_enabled: bool,
    /// Those of its values that must be masked.
    pub secrets: RefCell<Vec<Value>>,
    /// As helmfile has it, which may be empty.
    written_namespace: &'a str,
    waits_by_default: bool,
}

impl<'a> HelmfileRelease<'a> {
    pub fn new(
        (position, helmfile): (usize, &'a Helmfile),
        (spec, embedded): (&'a Value, &'a Value),
        environment: &str,
        waits_by_default: bool,
        machine: &'a dyn Machine,
    ) -> Result<Self> {
        let state = &helmfile.state;
        // The order of `ApplyOverrides` and `getKubeContext` in helmfile's pkg/state/state.go.
        let contexts = [
            state,
            spec,
            &state["environments"][environment],
            &state["helmDefaults"],
        ];
        let mut release = Self {
            position,
            helmfile,
            spec,
            embedded,
            machine,
            name: text(&spec["name"]).unwrap_or_default(),
            chart_name: String::new(),
            context: contexts
                .iter()
                .find_map(|it| text(&it["kubeContext"]))
                .map(str::to_owned),
            is_enabled: true,
            secrets: RefCell::default(),
            written_namespace: text(&state["namespace"])
                .or(text(&spec["namespace"]))
                .unwrap_or_default(),
            waits_by_default,
        };
        if let Some(condition) = text(&spec["condition"]) {
            let switches = condition.strip_suffix("enabled").map(|path| {
                path.split_terminator('.')
                    .fold(&state["renderedvalues"], |map, key| &map[key])
            });
            let switches = switches.filter(|it| it.is_object()).ok_or_else(|| {
                release.error(
                    format!("the environment has no mapping for `condition: {condition}`"),
                    "write `NAME.enabled`, and define NAME in the environment's values",
                )
            })?;
            release.is_enabled = switches["enabled"] == true;
        }
        Ok(release)
    }

    pub fn error(&self, message: String, hint: &str) -> Error {
        self.helmfile
            .error(format!("release `{}`: {message}", self.name), hint)
    }

    /// Its own field, or else that of `helmDefaults`.
    pub fn setting(&self, field: &str) -> &'a Value {
        Some(&self.spec[field])
            .filter(|own| !own.is_null())
            .unwrap_or(&self.helmfile.state["helmDefaults"][field])
    }

    /// Its document and its hooks. `literal` keeps `${{` in its values files as text.
    pub fn document(
        &self,
        all: &[Self],
        literal: bool,
        logins: &mut BTreeMap<String, (String, String)>,
    ) -> Result<(Value, Vec<HookCommand>), Vec<Error>> {
        let namespace = match self.written_namespace {
            "" if !self.is_enabled => "default".to_owned(),
            "" => self.machine.default_namespace(self.context.as_deref()),
            written => written.to_owned(),
        };
        let mut data =
            json!({"release": self.name, "namespace": namespace, "test": {"enabled": false}});
        let (mut errors, mut hooks) = (Vec::new(), Vec::new());
        let mut set = |key: &str, value: Result<Value>| match value {
            Ok(value) if value.is_null() || value == json!([]) || value == json!({}) => {}
            Ok(value) => data[key] = value,
            Err(error) => errors.push(error),
        };
        let is_installed = self.spec["installed"] != false;
        set("needs", self.needs(all));
        if self.is_enabled && is_installed {
            set("source", source::of(self, logins));
            set("values_from", values::items(self, literal));
            set("wait", Ok(self.wait()));
            set("upgrade", Ok(self.upgrade()));
            set(
                "create_namespace",
                Ok(json!(
                    (*self.setting("createNamespace") == false).then_some(false)
                )),
            );
            set(
                "delete",
                Ok(json!(
                    self.setting("deleteTimeout")
                        .as_u64()
                        .filter(|it| *it > 0)
                        .map(|it| json!({"timeout": it}))
                )),
            );
            errors.extend(
                fields::RELEASE
                    .refused(self.spec)
                    .map(|field| self.error(not_carried_out(field), HINT)),
            );
        } else {
            // Nothing is fetched for it, so nothing about its chart can be wrong.
            set(
                "source",
                source::of(self, &mut BTreeMap::new())
                    .or(Ok(json!({"type": "local", "location": "."}))),
            );
            set(
                if self.is_enabled {
                    "installed"
                } else {
                    "enabled"
                },
                Ok(false.into()),
            );
        }
        for hook in list(&self.spec["hooks"]).iter().filter(|_| self.is_enabled) {
            match self.hook(hook, is_installed) {
                Ok(commands) => hooks.extend(commands),
                Err(error) => errors.push(error),
            }
        }
        let metadata = json!({"name": self.chart_name, "labels": self.spec["labels"]});
        errors
            .is_empty()
            .then(|| {
                (
                    json!({"schema": "armada/Chart/v2", "metadata": metadata, "data": data}),
                    hooks,
                )
            })
            .ok_or(errors)
    }

    /// Each is `[CONTEXT/][NAMESPACE/]NAME`. One in an earlier helmfile is done by the time that this one starts.
    fn needs(&self, all: &[Self]) -> Result<Value> {
        let mut names = Vec::new();
        for need in list(&self.spec["needs"]).iter().filter_map(Value::as_str) {
            let mut parts = need.rsplit('/');
            let (name, namespace) = (
                parts.next().unwrap_or_default(),
                parts.next().unwrap_or(self.written_namespace),
            );
            let found = Vec::from_iter(all.iter().filter(|it| {
                it.name == name && it.written_namespace == namespace && it.position <= self.position
            }));
            if found.is_empty() && self.is_enabled {
                let hint = match closest(name, all.iter().map(|it| it.name))
                    .and_then(|near| all.iter().find(|it| it.name == near))
                {
                    Some(near) => format!(
                        "did you mean `{}/{}`? It must be in this helmfile or an earlier one",
                        near.written_namespace, near.name
                    ),
                    None => "write NAMESPACE/NAME of a release in this helmfile".into(),
                };
                return Err(self.error(format!("it needs `{need}`, which is not a release"), &hint));
            }
            names.extend(
                found
                    .into_iter()
                    .filter(|it| it.position == self.position)
                    .map(|it| &it.chart_name),
            );
        }
        Ok(json!(names))
    }

    fn wait(&self) -> Value {
        let mut wait = json!({});
        if let Some(seconds) = self
            .setting("timeout")
            .as_u64()
            .filter(|seconds| *seconds > 0)
        {
            wait["timeout"] = seconds.into();
        }
        // Helm waits under `--atomic`, whatever `wait` says.
        if *self.setting("wait") == true || *self.setting("atomic") == true {
            wait["native"] = json!({"enabled": true});
        } else if self.spec["wait"] == false || !self.waits_by_default {
            wait["resources"] = json!([]);
        }
        wait
    }

    fn upgrade(&self) -> Value {
        let options = [
            ("atomic", "rollback_on_failure"),
            ("force", "force"),
            ("recreatePods", "recreate_pods"),
        ];
        let options = BTreeMap::from_iter(
            options
                .into_iter()
                .filter(|(theirs, _)| *self.setting(theirs) == true)
                .map(|(_, ours)| (ours, true)),
        );
        if options.is_empty() {
            Value::Null
        } else {
            json!({"options": options})
        }
    }

    fn hook(&self, hook: &Value, is_installed: bool) -> Result<Vec<HookCommand>> {
        let apply = &hook["kubectlApply"];
        let words = match (text(&apply["filename"]), text(&apply["kustomize"])) {
            (Some(file), _) => vec!["kubectl", "apply", "-f", file],
            (_, Some(folder)) => vec!["kubectl", "apply", "-k", folder],
            _ => std::iter::once(&hook["command"])
                .chain(list(&hook["args"]))
                .map(|it| it.as_str().unwrap_or_default())
                .collect(),
        };
        let (program, arguments) = (words[0], &words[1..]);
        let name = text(&hook["name"]).unwrap_or(program);
        let mut commands = Vec::new();
        for event in list(&hook["events"]).iter().filter_map(Value::as_str) {
            let why = match event {
                "prepare" | "cleanup" => continue,
                "presync" | "postsync" if !is_installed => continue,
                "presync" | "postsync" if words.iter().any(|word| word.contains("{{")) => {
                    "has a template in its arguments, which only helmfile can expand"
                }
                "presync" | "postsync" => {
                    commands.push(HookCommand {
                        is_after: event == "postsync",
                        name: name.into(),
                        program: program.into(),
                        arguments: arguments.iter().map(|word| (*word).to_owned()).collect(),
                        folder: std::path::absolute(self.helmfile.folder().join("."))
                            .unwrap_or_default(),
                        shows_output: hook["showlogs"] == true,
                    });
                    continue;
                }
                _ => "is for an event that armada-run does not have",
            };
            return Err(self.error(
                format!("in `hooks`, the {event} hook `{name}` {why}"),
                "only `presync` and `postsync` hooks with plain arguments are run",
            ));
        }
        Ok(commands)
    }
}

/// Names each chart after its release, adding the namespace and then a number where names collide.
pub fn give_names(releases: &mut [HelmfileRelease<'_>]) {
    let mut counts = HashMap::<&str, usize>::new();
    releases
        .iter()
        .for_each(|release| *counts.entry(release.name).or_default() += 1);
    let mut taken = HashMap::<String, usize>::new();
    for release in releases {
        let name = match counts.get(release.name) {
            Some(1) => release.name.to_owned(),
            _ => format!("{}/{}", release.written_namespace, release.name),
        };
        let copy = taken
            .entry(name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        release.chart_name = if *copy == 1 {
            name
        } else {
            format!("{name}/{copy}")
        };
    }
}

/// Whether the file itself has `wait: false` in `helmDefaults`. The build prints that even if nobody wrote it.
pub fn writes_no_wait(helmfile: &Helmfile, machine: &dyn Machine) -> bool {
    let text = machine.read(&helmfile.path).unwrap_or_default();
    let mut lines = text
        .lines()
        .skip_while(|line| !line.starts_with("helmDefaults:"));
    let first = lines.next().into_iter();
    let block = first
        .chain(lines.take_while(|line| line.trim().is_empty() || line.starts_with([' ', '#'])));
    let block = Vec::from_iter(block.filter(|line| !line.contains("{{"))).join("\n");
    yaml::parse_stream(&block).is_ok_and(|trees| {
        trees
            .iter()
            .any(|tree| tree["helmDefaults"]["wait"] == false)
    })
}
