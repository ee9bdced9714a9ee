use armada_run_sdk::testing::Fake;

use super::*;

/// The outcome, and the bodies that were sent to a server with these answers.
fn post(format: Format, event: &str, data: Value, statuses: &[u16]) -> (Result<()>, Vec<Value>) {
    let mut statuses = Vec::from(statuses).into_iter();
    let fake = Fake::new().env("HOOK", "https://hooks.example.org/secret\n");
    let host = fake
        .server(move |_| Ok(Response::new(statuses.next().unwrap_or(200), "")))
        .host();
    let with = Settings {
        url_env: "HOOK".into(),
        format,
        token_env: None,
    };
    let outcome = Notify::notify(&host, event, data, with);
    let body = |request: Request| {
        assert_eq!(request.url, "https://hooks.example.org/secret");
        Response::new(200, request.body).json().expect("JSON")
    };
    (
        outcome,
        host.fake().requests().into_iter().map(body).collect(),
    )
}

#[test]
fn only_an_answer_that_may_pass_is_tried_again() {
    let data = json!({"event": "run.started"});
    for (statuses, is_sent, attempts) in [
        (&[429, 503][..], true, 3),
        (&[503; 3], false, 3),
        (&[404], false, 1),
        (&[302], false, 1),
    ] {
        let (outcome, bodies) = post(Format::Json, "run.started", data.clone(), statuses);
        assert_eq!(outcome.is_ok(), is_sent, "{statuses:?}");
        assert_eq!(bodies, vec![data.clone(); attempts]);
    }
}

#[test]
fn slack_gets_a_sentence_in_which_a_charts_text_stays_text() {
    let error = json!({"message": "not ready", "details": ["<!channel> & co"]});
    let chart = json!({"chart": "api", "outcome": "upgraded", "revision": 3, "rolled_back_to": 2, "error": error});
    let charts = [&chart, &chart, &json!({"outcome": "not-started"})];
    let data = json!({
        "manifest": "shop", "command": "apply", "chart": chart,
        "ok": false, "interrupted": true, "errors": [], "result": {"charts": charts},
    });
    for (event, text) in [
        ("run.started", "*shop*: apply started"),
        ("chart.succeeded", "*shop*: api was upgraded (revision 3)"),
        (
            "chart.failed",
            "*shop*: api failed\n> not ready: &lt;!channel&gt; &amp; co",
        ),
        (
            "chart.rolled-back",
            "*shop*: api was rolled back to revision 2",
        ),
        (
            "run.finished",
            "*shop*: apply was interrupted (1 not started, 2 upgraded)",
        ),
    ] {
        assert_eq!(
            post(Format::Slack, event, data.clone(), &[]).1,
            [json!({"text": text})]
        );
    }
}
