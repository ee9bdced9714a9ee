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
        json!({"password": {"admin": secret}}),
        json!({"url": format!("https://{secret}@example.org/repo")}),
        json!({"url": format!("https://{secret}:x-oauth-basic@example.org/repo")}),
        json!({"auths": {"example.org": {"auth": STANDARD.encode(format!("me:{secret}"))}}}),
        json!({"conf": json!({"auth": STANDARD.encode(format!("me:{secret}"))}).to_string()}),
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

#[test]
fn a_password_of_any_shape_is_masked_whole() {
    for secret in ["two words", "$abcdef", "abcdef)", "it's mine", "$ABCDEF"] {
        for conf in [
            format!("[db]\npassword = {secret}\nport = 1"),
            format!("password = {secret} # old"),
        ] {
            assert_eq!(
                taught(&json!({"conf": conf})).text(&format!("saw {secret}.")),
                "saw ***.",
                "{conf}"
            );
        }
    }
    for secret in ["ab/CD", "12/CDef", "a?b#cdef"] {
        let url = format!("postgres://u:{secret}@h/db");
        assert_eq!(
            taught(&json!({"db": url})).text(&format!("{url} {secret}")),
            "postgres://u:***@h/db ***"
        );
    }
    assert_eq!(
        taught(&json!({"password": 73_914_682})).text("saw 7.3914682e+07"),
        "saw ***"
    );
}

#[test]
fn a_password_that_begins_with_a_slash_is_no_port() {
    let url = "https://me:/Xy9secret@example.org/a.tgz";
    let masked = taught(&json!({"url": url})).text(url);
    assert_eq!(masked, "https://me:***@example.org/a.tgz");
}

#[test]
fn addresses_and_code_are_not_passwords() {
    for text in [
        "https://example.org:8443/@scope/name",
        "docker://example.org:5000/web@sha256:abc",
        "ssh://git@example.org/repo",
        "http://[::1]:80/a@b",
        "PASSWORD=$DB_PASSWORD",
        "password = ${DB_PASSWORD}",
        "password = os.getenv('DB', 'none')",
        "connect(password=given)",
        "auth: basic",
    ] {
        assert_eq!(taught(&json!({"conf": text})).text(text), text);
    }
}

#[test]
fn a_long_text_that_only_secrets_hold_is_masked_once_it_matters() {
    let redactor = Redactor::default();
    let file =
        STANDARD.encode("a=plum%20orchard%2041 b=db.example.org c=too-short d=7.3914682e+07");
    let objects = [
        json!({"kind": "Secret", "data": {"file": file}}),
        json!({"kind": "ConfigMap", "data": {"url": "https://db.example.org/"}}),
    ];
    redactor.defer(move |redactor| {
        redactor.note_values(&json!([
            "plum orchard 41",
            "db.example.org",
            "too-short",
            "used-nowhere-at-all",
            73_914_682
        ]));
        redactor.learn_placement(&objects);
    });
    let text = "plum orchard 41, db.example.org, too-short, used-nowhere-at-all, 7.3914682e+07";
    let error = redactor.error(crate::Error::new(crate::code::run::INTERNAL, text));
    assert_eq!(
        error.message,
        "***, db.example.org, too-short, used-nowhere-at-all, ***"
    );
}

#[test]
fn the_events_of_an_unchanged_release_leave_deferred_learning_undone() {
    let events = crate::Events::silent();
    events
        .redactor()
        .defer(|redactor| redactor.learn("hunter2-hunter2"));
    events.info("using Helm");
    events.emit(crate::EventKind::Finished {
        text: "unchanged".into(),
        error: None,
    });
    assert_eq!(events.redactor().text("hunter2-hunter2"), "hunter2-hunter2");
    events.emit(crate::EventKind::PluginLog {
        plugin: "probe".into(),
        line: "hello".into(),
    });
    assert_eq!(events.redactor().text("hunter2-hunter2"), "***");
}

#[test]
fn values_show_only_what_stands_outside_secrets() {
    let redactor = Redactor::default();
    let mut old =
        json!({"moved": "plum", "tag": "1.2", "part": "ngin", "pin": 4711, "on": true, "count": 3});
    let mut new = json!({"moved": "plum"});
    let pod = json!({"kind": "Pod", "image": "nginx:1.2", "env": "plum", "count": 3});
    let secret = json!({"kind": "Secret", "stringData": {"a": "plum", "b": "4711"}});
    redactor.conceal_unpublished(&mut [(&mut old, vec![&pod, &secret]), (&mut new, vec![&secret])]);
    assert_eq!(old["moved"], new["moved"]);
    redactor.json(&mut old);
    assert_eq!(
        old,
        json!({"moved": "***", "tag": "1.2", "part": "***", "pin": "***", "on": true, "count": 3})
    );
}

#[test]
fn commands_to_a_ci_system_become_text() {
    let redactor = Redactor::showing_secrets();
    let text =
        redactor.text("a ##vso[task.x]b #\x1b[0m#[error]c\n  ::add-mask::d\n::1 a::b::c ## [e]");
    assert_eq!(
        text,
        "a ## vso[task.x]b ## [error]c\n  : :add-mask::d\n::1 a::b::c ## [e]"
    );
    assert_eq!(redactor.text(&text), text);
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
    fn no_text_makes_it_panic(secret in "\\PC{0,12}", text in "(\\PC|[%\\\\:=@\"'\n\x1b <>]|://|--|##|\\[|/|auth|</|password|\\\\u[0-9a-f]{4}){0,40}") {
        let redactor = taught(&json!({"password": secret, "conf": text}));
        let mixed = [text.as_str(), &secret, &text].concat();
        prop_assert!(!redactor.text(&mixed).contains('\x1b'));
    }
}
