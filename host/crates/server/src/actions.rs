//! Each guarded route: its request as a command of the engine, and the result in Armada's shape.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::answer::{Answer, bad_request};
use crate::call::Call;
use crate::input;
use crate::query::Query;
use diagnostics::{Error, Result, code};
use engine::{
    ApplyOptions, ChartResult, NamedReleases, Outcome, Output, Releases, RollbackOptions,
    RunCommand, Selection, SiteRequest, Summary, TestOptions,
};
use manifest::DriftMode;
use release::{Rollback, Status};

#[derive(Clone, Copy)]
pub enum Action {
    Status,
    Releases,
    Validate,
    Apply,
    TestRelease,
    TestManifest,
    Rollback,
}

impl Action {
    /// The policy's rule for it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Status => "tiller:get_status",
            Self::Releases => "armada:get_release",
            Self::Validate => "armada:validate_manifest",
            Self::Apply => "armada:create_endpoints",
            Self::TestRelease => "armada:test_release",
            Self::TestManifest => "armada:test_manifest",
            Self::Rollback => "armada:rollback_release",
        }
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Status | Self::Releases | Self::Validate)
    }
}

type Answered = Result<Answer, Vec<Error>>;

/// Armada's answer, with our own result under `armada_run`.
pub async fn answer(action: Action, mut call: Call) -> Answer {
    let (command, what, answered) = match action {
        Action::Status => ("status", "get the status", status(&mut call).await),
        Action::Releases => ("releases", "list releases", releases(&mut call).await),
        Action::Validate => ("validate", "validate manifest", validate(&mut call).await),
        Action::Apply => ("apply", "apply manifest", apply(&mut call).await),
        Action::TestRelease => ("test", "test release", test_release(&mut call).await),
        Action::TestManifest => ("test", "test manifest", test_manifest(&mut call).await),
        Action::Rollback => ("rollback", "roll back release", rollback(&mut call).await),
    };
    let mut answer = answered.unwrap_or_else(|errors| {
        let errors = Vec::from_iter(errors.into_iter().map(|error| call.redactor.error(error)));
        let mut answer = Answer::failed(&format!("Failed to {what}"), &errors);
        match (action, answer.status) {
            (_, StatusCode::BAD_REQUEST) if call.record.has_run => {
                answer.status = StatusCode::INTERNAL_SERVER_ERROR
            }
            (Action::Validate | Action::TestManifest, StatusCode::BAD_REQUEST) => {
                answer = Answer::validation(&errors)
            }
            _ => {}
        }
        call.record.errors = errors;
        answer
    });
    answer.body["armada_run"] = call.into_document(command);
    answer
}

async fn summary(call: &mut Call, command: RunCommand) -> Result<Summary, Vec<Error>> {
    match call.run(command).await? {
        Output::Summary(summary) => Ok(summary),
        _ => Err(Error::new(code::run::INTERNAL, "the run gave no summary").into()),
    }
}

/// The summary of a run in which nothing failed.
async fn succeeded(call: &mut Call, command: RunCommand) -> Result<Summary, Vec<Error>> {
    let summary = summary(call, command).await?;
    match call.record.errors.is_empty() {
        true => Ok(summary),
        false => Err(call.record.errors.clone()),
    }
}

fn names(summary: &Summary, wanted: impl Fn(&ChartResult) -> bool) -> Vec<&str> {
    let charts = summary.charts.iter().filter(|chart| wanted(chart));
    charts.map(|chart| chart.release.name.as_str()).collect()
}

/// The release in the path, if there is one, and the namespace in the path or the query.
fn named(call: &Call) -> Result<NamedReleases> {
    let mut names = call.names.clone();
    let release = names.pop();
    let namespace = names.pop().or(call.query.text("namespace"));
    // They become parts of URLs to the cluster.
    let is_name = |name: &String| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if !release.iter().chain(&namespace).all(is_name) {
        return Err(
            bad_request("the name of the release or the namespace is malformed")
                .hint("`releases` lists them"),
        );
    }
    Ok(NamedReleases {
        names: Vec::from_iter(release),
        namespace,
    })
}

async fn status(call: &mut Call) -> Answered {
    // A test of no releases reaches the back end and names it, with no lock and no write.
    let namespace = Some(call.server.settings.connect.lock_namespace.clone());
    let nothing = Releases::Named(NamedReleases {
        names: Vec::new(),
        namespace,
    });
    let backend = succeeded(call, RunCommand::Test(nothing, TestOptions::default()))
        .await?
        .backend;
    call.record.result = json!({"backend": backend});
    Ok(Answer::ok(
        json!({"tiller": {"state": true, "version": backend.trim_start_matches("Tiller ")}}),
    ))
}

async fn releases(call: &mut Call) -> Answered {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    if let Output::Releases(list) = call.run(RunCommand::List(named(call)?)).await? {
        for release in list
            .releases
            .into_iter()
            .filter(|it| it.status != Status::Uninstalled)
        {
            by_namespace
                .entry(release.id.namespace)
                .or_default()
                .push(release.id.name);
        }
    }
    Ok(Answer::ok(json!({"releases": by_namespace})))
}

async fn validate(call: &mut Call) -> Answered {
    let input = input::read(call).await?;
    call.run(RunCommand::Validate(SiteRequest {
        input,
        plugins: call.server.settings.plugins.clone(),
        trust: call.server.settings.trust.clone(),
        ..SiteRequest::default()
    }))
    .await?;
    Ok(Answer::validation(&[]))
}

async fn apply(call: &mut Call) -> Answered {
    if !matches!(
        call.content_type.as_str(),
        "application/json" | "application/x-yaml" | "application/yaml"
    ) {
        let error = bad_request("the content type must be application/x-yaml or application/json");
        let answer = Answer::error(StatusCode::UNSUPPORTED_MEDIA_TYPE, &error.message);
        call.record.errors.push(error);
        return Ok(answer);
    }
    let (query, server) = (&call.query, call.server.clone());
    let (options, dry_run) = (apply_options(query)?, query.flag("dry_run")?);
    let selectors = query
        .list("selector")
        .into_iter()
        .map(|text| text.parse())
        .collect::<Result<_, &str>>();
    let selectors =
        selectors.map_err(|hint| bad_request("the query's `selector` is malformed").hint(hint))?;
    let selection = Selection {
        charts: query.list("only"),
        groups: query.list("group"),
        selectors,
        with_predecessors: query.flag("with_needs")?,
    };
    if options.cleanup && !selection.is_whole() {
        return Err(bad_request(
            "`enable_chart_cleanup` cannot go with `only`, `group` or `selector`",
        )
        .into());
    }
    let site = SiteRequest {
        input: input::read(call).await?,
        selection,
        options,
        plugins: server.settings.plugins.clone(),
        trust: server.settings.trust.clone(),
    };
    let summary = match dry_run {
        true => succeeded(call, RunCommand::DryRun(site)).await?,
        false => {
            let attempt = server.metrics.begin(
                &call
                    .redactor
                    .line(site.input.target.as_deref().unwrap_or_default()),
            );
            let ended = summary(call, RunCommand::Apply(site)).await;
            attempt.finish(&ended);
            let summary = ended?;
            if !call.record.errors.is_empty() {
                return Err(call.record.errors.clone());
            }
            summary
        }
    };
    let with = |outcome| names(&summary, |chart| chart.outcome == outcome);
    let mut purge = names(&summary, |chart| chart.purged);
    purge.extend(summary.cleanup.removed.iter().map(|id| id.name.as_str()));
    Ok(Answer::ok(json!({"message": {
        "install": with(Outcome::Installed),
        "upgrade": with(Outcome::Upgraded),
        "diff": [],
        "purge": purge,
        "protected": with(Outcome::Protected),
    }})))
}

/// Each is named after its flag on the command line.
fn apply_options(query: &Query) -> Result<ApplyOptions> {
    let drift = |name: String| {
        DriftMode::parse(&name)
            .ok_or_else(|| bad_request("the query's `drift` is not a mode of `--drift`"))
    };
    Ok(ApplyOptions {
        timeout: query.timeout()?,
        sequence_all: query.flag("wait")?,
        disable_update_pre: query.flag("disable_update_pre")?,
        disable_update_post: query.flag("disable_update_post")?,
        cleanup: query.flag("enable_chart_cleanup")?,
        purge_failed: query.flag("purge_failed")?,
        redeploy: query.flag("redeploy")?,
        take_over: query.flag("take_over")?,
        drift: query.text("drift").map(drift).transpose()?,
        retry_failed_jobs: query.flag("retry_failed_jobs")?,
        rollback_on_failure: query.flag("rollback_on_failure")?,
    })
}

fn test_options(query: &Query) -> Result<TestOptions> {
    if query.flag("dry_run")? {
        return Err(bad_request("tests have no dry run").hint("leave out `dry_run`"));
    }
    Ok(TestOptions {
        enable_all: query.flag("enable_all")?,
        cleanup: query.flag("cleanup")?,
    })
}

/// The summary of tests. As in Armada, a test that fails is no failure of the request.
async fn tested(
    call: &mut Call,
    releases: Releases,
    options: TestOptions,
) -> Result<Summary, Vec<Error>> {
    let summary = summary(call, RunCommand::Test(releases, options)).await?;
    match summary.errors.is_empty() && !call.server.stop.is_cancelled() {
        true => Ok(summary),
        false => Err(summary
            .all_errors()
            .cloned()
            .chain(summary.errors.is_empty().then(release::interrupted))
            .collect()),
    }
}

async fn test_release(call: &mut Call) -> Answered {
    let (named, options) = (named(call)?, test_options(&call.query)?);
    let release = named.names.concat();
    match tested(call, Releases::Named(named), options).await {
        Err(errors)
            if errors
                .iter()
                .all(|error| error.code == code::release::NOT_FOUND) =>
        {
            call.record.errors = errors
        }
        ended => drop(ended?),
    }
    let (result, verdict) = match call.record.errors.is_empty() {
        true => ("PASSED", "Pass"),
        false => ("FAILED", "Fail"),
    };
    Ok(Answer::ok(
        json!({"result": format!("{result}: {release}"), "message": format!("MESSAGE: Test {verdict}")}),
    ))
}

async fn test_manifest(call: &mut Call) -> Answered {
    let options = test_options(&call.query)?;
    let releases = Releases::OfSite(Box::new(input::read(call).await?), Selection::default());
    let summary = tested(call, releases, options).await?;
    let with = |outcome| Value::from(names(&summary, |chart| chart.outcome == outcome));
    let tests = json!({"passed": with(Outcome::Tested), "skipped": with(Outcome::Skipped), "failed": with(Outcome::Failed)});
    Ok(Answer::ok(json!({"tests": tests})))
}

async fn rollback(call: &mut Call) -> Answered {
    let (named, query) = (named(call)?, &call.query);
    let options = RollbackOptions {
        to: Rollback {
            revision: query.number("version")?.unwrap_or(0),
            force: query.flag("force")?,
            recreate_pods: query.flag("recreate_pods")?,
        },
        wait: query.flag("wait")?,
        dry_run: query.flag("dry_run")?,
        timeout: query.timeout()?,
    };
    let dry_run = if options.dry_run { "(dry run) " } else { "" };
    let message = format!("{dry_run}Rollback of {} complete.", named.names.concat());
    succeeded(call, RunCommand::Rollback(named, options)).await?;
    Ok(Answer::ok(json!({"message": message})))
}
