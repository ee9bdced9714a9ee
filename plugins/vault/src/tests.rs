//! What a real Vault cannot be made to show. The rest is in the end-to-end tests.

use armada_run_sdk::testing::Fake;

use super::*;

fn settings(with: &Value) -> Settings {
    Response::new(200, with.to_string())
        .json()
        .expect("settings")
}

#[test]
fn a_path_cannot_leave_its_engine_or_add_a_query() {
    for path in ["", "../../sys/mounts", "a//b", "a/./b"] {
        assert!(settings(&json!({"path": path})).check().is_err(), "{path}");
    }
    assert_eq!(encoded("/a b/c?d#é%2e/"), "a%20b/c%3Fd%23%C3%A9%252e");
}

#[test]
fn a_vault_that_is_briefly_unavailable_is_asked_again() {
    let mut answers = [
        Response::new(503, r#"{"errors": ["Vault is sealed"]}"#),
        Response::new(200, r#"{"data": {"data": {"a": 1}}}"#),
    ]
    .into_iter();
    let fake = Fake::new()
        .env("VAULT_ADDR", "https://vault.example.org/")
        .env("VAULT_TOKEN", "t");
    let host = fake
        .server(move |_| Ok(answers.next().expect("two requests")))
        .host();
    let supplied = Vault::fetch(
        &host,
        &ValueSourceCall::default(),
        settings(&json!({"path": "db"})),
    );
    assert_eq!(supplied, Ok(Supplied::secret(json!({"a": 1}))));
    assert_eq!(
        host.fake().requests()[1].url,
        "https://vault.example.org/v1/secret/data/db"
    );
}

#[test]
fn only_vaults_own_404_means_that_a_secret_is_missing() {
    for (body, kind) in [
        (r#"{"errors": []}"#, ErrorKind::NotFound),
        (
            r#"{"data": {"data": null, "metadata": {}}}"#,
            ErrorKind::NotFound,
        ),
        (r#"{"message": "no Route matched"}"#, ErrorKind::Failed),
        ("<html>", ErrorKind::Failed),
    ] {
        let error = answer(Response::new(404, body)).expect_err("a 404");
        assert_eq!(error.kind, kind, "{body}");
    }
}
