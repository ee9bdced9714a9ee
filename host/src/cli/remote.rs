//! `--api`: has a server carry out the command. It may be ours or Armada's.

mod client;
mod replies;

use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};
use diagnostics::{Error, Location, code};
use fetch::source::LOCK_FILE;
use manifest::{Input, SiteInput};
use serde_json::json;
use server::{PostedFile, PostedSite};

use super::context::{Context, Reply};
use super::input::InputArgs;
use crate::terminal::Size;
pub use client::Endpoint;
use client::{ApiClient, ApiRequest};

/// The flags that the client itself heeds, or that go into the path or the body.
const LOCAL: &str = "output quiet debug show_secrets cache_dir api no_api url token ca_bundle insecure \
    manifests file site layered values set set_json use_doc_ref skip_pre_flight release status releases";

/// The flags that travel in the query under their own names: those that Armada's server knows
/// too, and those that only ours does. Armada ignores `dry_run`, and would really apply.
fn query_flags(command: &str) -> Option<(&'static str, &'static str)> {
    Some(match command {
        "apply" => (
            "target_manifest timeout wait disable_update_pre disable_update_post enable_chart_cleanup",
            "dry_run purge_failed redeploy take_over drift retry_failed_jobs rollback_on_failure \
             give_up_after only group selector with_needs allow_unrendered environment",
        ),
        "validate" => ("", "target_manifest allow_unrendered environment"),
        "test" => (
            "target_manifest enable_all cleanup namespace",
            "allow_unrendered environment",
        ),
        "rollback" => (
            "version timeout wait force recreate_pods",
            "namespace dry_run",
        ),
        "releases" => ("", "namespace"),
        "tiller" => ("", ""),
        _ => return None,
    })
}

/// Sends the command, and shows its progress and result. A signal ends only the client.
pub async fn run(
    endpoint: Endpoint,
    matches: &ArgMatches,
    cx: &Context,
) -> Result<Reply, Vec<Error>> {
    let interrupted = || {
        Err(
            Error::new(code::run::INTERRUPTED, "stopped waiting for the server")
                .hint("a run that has begun goes on there")
                .into(),
        )
    };
    cx.cancel
        .run_until_cancelled(send(endpoint, matches, cx))
        .await
        .unwrap_or_else(interrupted)
}

async fn send(endpoint: Endpoint, matches: &ArgMatches, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (command, args) = matches.subcommand().unwrap_or(("", matches));
    let (common, only_ours) = query_flags(command).ok_or_else(|| {
        usage(
            format!("the server has no `{command}`"),
            "leave out --api, and run it where the cluster can be reached",
        )
    })?;
    let typed = typed_flags(command, args);
    let is_in = |list: &str, id: &str| list.split_whitespace().any(|known| known == id);
    if let Some((_, flag)) = typed.iter().find(|(id, _)| {
        ![LOCAL, common, only_ours]
            .iter()
            .any(|list| is_in(list, id))
    }) {
        let hint = "leave it out: the server has its own cluster, plugins and metrics";
        return Err(usage(format!("--{flag} cannot go with --api"), hint).into());
    }
    let values = |id: &str| {
        let raw = args.try_get_raw(id).ok().flatten().into_iter().flatten();
        Vec::from_iter(raw.map(|value| value.to_string_lossy().into_owned()))
    };
    let is_on = |id| values(id) == ["true"];
    let mut input = match command {
        "apply" | "validate" | "test" => InputArgs::from_arg_matches(args)
            .map_err(|error| usage(error.to_string(), "see --help"))?,
        _ => InputArgs::default(),
    };
    input.manifests.extend(values("file"));
    input.refuse_helmfile("--api")?;
    let client = ApiClient::connect(endpoint, &input.net(cx)?, cx).await?;
    if let Some((_, flag)) = typed
        .iter()
        .find(|(id, _)| !client.is_ours && is_in(only_ours, id))
    {
        let hint = "leave it out, or replace that server with `armada-run serve`";
        return Err(usage(format!("Armada's own server would ignore --{flag}"), hint).into());
    }

    let mut request = ApiRequest::default();
    for (id, _) in typed
        .iter()
        .filter(|(id, _)| is_in(common, id) || is_in(only_ours, id))
    {
        request
            .query
            .extend(values(id).into_iter().map(|value| (id.clone(), value)));
    }
    if client.is_ours {
        let size = Size::of(std::io::stdout()).into_iter();
        let size = size.flat_map(|size| [("columns", size.columns), ("rows", size.rows)]);
        let screen = size.chain([("text", 1), ("colour", cx.colour.into())]);
        request
            .query
            .extend(screen.map(|(name, value)| (name.to_owned(), value.to_string())));
    }
    let (release, mut names) = (values("release"), Vec::new());
    let route = match command {
        "test" if !release.is_empty() => {
            names = [values("namespace"), release].concat();
            "test"
        }
        "rollback" => {
            (names, request.body) = (release, Some(("application/json", b"{}".to_vec())));
            "rollback"
        }
        "tiller" if !is_on("releases") => "status",
        "tiller" | "releases" => "releases",
        _ => {
            request.body = Some(body(&input, is_on("use_doc_ref"), client.is_ours, cx).await?);
            match command {
                "validate" => "validatedesign",
                "test" => "tests",
                _ => "apply",
            }
        }
    };
    request.path = [vec![route.to_owned()], names].concat();
    let (status, answer) = client.send(request, cx).await?;
    Ok(replies::of(route, status, answer))
}

/// The id and the name of each flag on the command line.
fn typed_flags(command: &str, args: &ArgMatches) -> Vec<(String, String)> {
    let definition = <super::Cli as clap::CommandFactory>::command();
    let flags = definition
        .find_subcommand(command)
        .into_iter()
        .flat_map(|it| it.get_arguments());
    let typed = flags.filter(|flag| match args.value_source(flag.get_id().as_str()) {
        Some(ValueSource::EnvVariable) => {
            let mut values = args.get_raw(flag.get_id().as_str()).into_iter().flatten();
            flag.get_id() == "environment" && values.any(|value| !value.is_empty())
        }
        source => source == Some(ValueSource::CommandLine),
    });
    typed
        .filter_map(|flag| Some((flag.get_id().to_string(), flag.get_long()?.to_owned())))
        .collect()
}

/// The documents or their hrefs, with the content type.
async fn body(
    args: &InputArgs,
    by_href: bool,
    is_ours: bool,
    cx: &Context,
) -> Result<(&'static str, Vec<u8>), Vec<Error>> {
    let mut posted = PostedSite {
        overrides: Some(args.set.clone()),
        set_json: args.set_json.clone(),
        ..PostedSite::default()
    };
    if by_href {
        if args.is_layered() {
            return Err(usage(
                "the server does not render what --use-doc-ref names".into(),
                "leave out --use-doc-ref",
            )
            .into());
        }
        if !args.values.is_empty() || !is_ours && !args.set_json.is_empty() {
            return Err(usage(
                "--use-doc-ref takes its overrides from --set".into(),
                "use --set, or leave out --use-doc-ref",
            )
            .into());
        }
        posted.hrefs = json!(args.manifests);
    } else {
        let mut site: SiteInput = args.read(cx).await?;
        let lock = |file: &Input| {
            manifest::folder_of(&Location::file(&file.name))
                .map(|it| it.join(LOCK_FILE))
                .filter(|it| it.exists())
        };
        if let Some(lock) = site.files.iter().find_map(lock) {
            let hint = "put the site where the server can read it, and pass --use-doc-ref";
            return Err(usage(
                format!("the server would not follow {}", lock.display()),
                hint,
            )
            .into());
        }
        let is_text = |file: &Input| !manifest::decode(&file.bytes).1;
        if !site.files.iter().chain(&site.overrides.files).all(is_text) {
            // Fails, and says where.
            site.validate(&cx.events)?;
        }
        if !is_ours {
            return Ok(("application/x-yaml", site.merged(&cx.events)?.into_bytes()));
        }
        if args.is_layered() {
            site.files = vec![Input {
                name: "resolve --documents".into(),
                bytes: site.stream(&cx.events)?.into_bytes(),
            }];
        }
        let post = |file: Input| PostedFile {
            text: manifest::decode(&file.bytes).0.into_owned(),
            name: file.name,
        };
        posted.secrets = site.secrets;
        posted.files = site.files.into_iter().map(post).collect();
        posted.values = site.overrides.files.into_iter().map(post).collect();
    }
    Ok(("application/json", json!(posted).to_string().into_bytes()))
}

fn usage(message: String, hint: &str) -> Error {
    Error::new(code::run::USAGE, message).hint(hint)
}
