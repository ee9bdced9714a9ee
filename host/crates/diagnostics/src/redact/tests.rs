use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Redactor;

fn taught(object: &Value) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_object(object);
    redactor
}

#[test]
fn a_credential_is_known_by_its_key_or_its_place() {
    let secret = "hunter2-hunter2";
    for object in [
        json!({"auth": {"adminPassword": secret}}),
        json!({"API_KEY": secret}),
        json!({"db_pass": secret}),
        json!({"secrets": {"anything": [secret]}}),
        json!({"env": [{"name": "DB_TOKEN", "value": secret}]}),
        json!({"url": format!("mysql://root:{secret}@db/shop")}),
        json!({"conf": format!("[db]\npassword = {secret}\n")}),
        json!({"args": ["--user", "root", "--password", secret]}),
        json!({"args": ["--requirepass", secret]}),
        json!({"script": format!("mysql --password '{secret}' shop")}),
        json!({"conf": format!("port 6379\nrequirepass {secret}\n")}),
        json!({"conf": format!("<db><password>{secret}</password></db>")}),
        json!({"conf": STANDARD.encode(format!("token: \"{secret}\"\n"))}),
        json!({"kind": "Secret", "data": {"anything": STANDARD.encode(secret)}}),
    ] {
        assert_eq!(
            taught(&object).text(&format!("saw {secret}.")),
            "saw ***.",
            "{object}"
        );
    }
}

#[test]
fn what_only_names_a_secret_is_shown() {
    for key in [
        "secretName",
        "existingSecret",
        "imagePullSecrets",
        "passwordFile",
        "compass",
    ] {
        assert_eq!(
            taught(&json!({key: "shop-database"})).text("shop-database"),
            "shop-database",
            "{key}"
        );
    }
}

#[test]
fn a_dash_starts_a_password_only_inside_quotes() {
    let redactor = taught(
        &json!({"a": "x --password '-hunter2-hunter2'", "b": "x --password --quite-verbose"}),
    );
    assert_eq!(
        redactor.text("-hunter2-hunter2 --quite-verbose"),
        "*** --quite-verbose"
    );
}

#[test]
fn what_follows_a_switch_or_a_word_of_prose_is_shown() {
    for object in [
        json!({"args": ["--no-password", "shop-database"]}),
        json!({"args": ["--password-file", "shop-database"]}),
        json!({"args": ["--password=hunter2", "shop-database"]}),
        json!({"args": ["password", "shop-database"]}),
        json!({"script": "echo the password shop-database"}),
        json!({"usage": "login <password> shop-database <host>"}),
    ] {
        assert_eq!(
            taught(&object).text("shop-database"),
            "shop-database",
            "{object}"
        );
    }
}

#[test]
fn a_weak_password_is_masked_only_where_it_stands_as_one() {
    let redactor = taught(&json!({"password": "keystone", "token": "admin"}));
    redactor.learn_name("osh-keystone");
    assert_eq!(
        redactor.text("keystone admin: password=keystone token: admin"),
        "keystone admin: password=*** token: ***"
    );
}

#[test]
fn a_password_that_go_took_for_a_format_string_is_masked() {
    let redactor = taught(&json!({"password": "correct@horse", "token": "battery%%staple"}));
    let text = redactor.text("not correct%!h(MISSING)orse or battery%staple at 100%!");
    assert_eq!(text, "not *** or *** at 100%!");
}

#[test]
fn terminal_escapes_go_even_when_secrets_are_shown() {
    let redactor = Redactor::showing_secrets();
    redactor.learn("hunter2-hunter2");
    assert_eq!(
        redactor.text("\x1b[2Jhunter2-\x1b]0;title\x07hunter2\r"),
        "hunter2-hunter2"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_secret_is_masked_in_every_encoding(secret in "Zq7[!-~é]{6,30}", before in "[a-z ]{0,9}") {
        let redactor = taught(&json!({"password": secret}));
        let escaped = json!(secret).to_string();
        let in_url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
        for spelling in [&secret, &escaped[1..escaped.len() - 1], &in_url] {
            prop_assert_eq!(redactor.text(&format!("{before} {spelling} end")), format!("{before} *** end"));
            let file = format!("{before} {spelling}\n");
            for encoded in [STANDARD.encode(&file), URL_SAFE_NO_PAD.encode(&file), STANDARD.encode(STANDARD.encode(&file))] {
                prop_assert_eq!(redactor.text(&format!("data: {encoded}")), "data: ***");
            }
        }
    }

    #[test]
    fn no_text_makes_it_panic(secret in "\\PC{0,12}", text in "(\\PC|[%\\\\:=@\"'\n\x1b <>]|://|--|</|password|\\\\u[0-9a-f]{4}){0,40}") {
        let redactor = taught(&json!({"password": secret, "conf": text}));
        let mixed = [text.as_str(), &secret, &text].concat();
        prop_assert!(!redactor.text(&mixed).contains('\x1b'));
    }
}
