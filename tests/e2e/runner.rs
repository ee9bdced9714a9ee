//! The engine as a library: several runs at once on one `Runner`.

use diagnostics::{Event, code};
use engine::{ConnectOptions, Output, Request, Run, RunCommand, Runner, SiteRequest};
use manifest::Input;
use release::BackendOptions;

use crate::support::*;

const PASSWORD: &str = "planted-Pa55word";

/// An apply that finds its cluster and its `helm` only through its own environment variables.
fn request(s: &Scenario) -> Request {
    let command = s.program("env").into_std();
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    let mut site = SiteRequest::default();
    site.input.files.push(Input {
        name: s.path("site.yaml").display().to_string(),
        bytes: s.read("site.yaml").into(),
    });
    Request {
        command: RunCommand::Apply(site),
        connect: ConnectOptions {
            kube: Default::default(),
            backend: BackendOptions {
                kind: None,
                helm: "helm".into(),
                tiller: Default::default(),
            },
            lock_namespace: s.namespace.clone(),
            lock_timeout: None,
            wait: Default::default(),
        },
        downloads: Default::default(),
        allowlist: Default::default(),
        env: Some(variables.collect()),
        redactor: Default::default(),
    }
}

async fn finish(mut run: Run) -> (Vec<Event>, Output) {
    let mut events = Vec::new();
    while let Some(event) = run.next_event().await {
        events.push(event);
    }
    (events, run.result().await.unwrap())
}

#[test]
fn two_runs_share_a_runner_and_nothing_else() {
    let (one, two) = (Scenario::helm3(), Scenario::helm4());
    for (s, name) in [(&one, "first"), (&two, "second")] {
        // A group's name is in the result as it is, unless that is masked.
        let chart = Chart::new(name)
            .with(deployment(name).outcome(Outcome::Manual))
            .with(secret("login"));
        s.write_site(&[
            parallel([&chart.value("password", PASSWORD)]).named(&format!("for {PASSWORD}"))
        ]);
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let runner = Runner::new(Default::default(), one.path("cache"), None);
    let (first, second) = (runner.start(request(&one)), runner.start(request(&two)));
    let leases = |s: &Scenario| s.kube.names("leases", "").len();
    wait_until("both to wait", || {
        one.status("first") == "deployed" && two.status("second") == "deployed"
    });
    assert_eq!((leases(&one), leases(&two)), (1, 1));

    first.cancel();
    let first = runtime.block_on(finish(first));
    assert_eq!((leases(&one), leases(&two)), (0, 1));
    two.kube.set_outcome("app=second", Outcome::Ready);
    let second = runtime.block_on(finish(second));

    let chart = |output: &Output| json!(output)["charts"][0].take();
    assert_eq!(chart(&first.1)["error"]["code"], code::run::INTERRUPTED.id);
    assert_eq!(chart(&second.1)["outcome"], "installed");
    for ((events, output), own, other) in [(first, &one, &two), (second, &two, &one)] {
        let events = format!("{events:?}");
        assert!(
            events.contains(&own.namespace) && !events.contains(&other.namespace),
            "{events}"
        );
        assert_eq!(chart(&output)["group"], "for ***");
        assert!(!json!(output).to_string().contains(PASSWORD));
        assert!(
            own.helm_starts()
                .iter()
                .any(|start| start.contains(&own.prefix))
        );
    }
}
