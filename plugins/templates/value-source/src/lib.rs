use armada_run_sdk::prelude::*;

/// The item's `with`. A typo in it fails before anything changes.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    pod: String,
}

struct Plugin;
export_value_source!(Plugin);

impl ValueSource for Plugin {
    type Settings = Settings;

    fn fetch(host: &Host, _: &ValueSourceCall, with: Settings) -> Result<Supplied> {
        let request = LogRequest {
            tail_lines: Some(1),
            ..LogRequest::new(with.pod)
        };
        // `Supplied::public` is for a value that may be shown.
        Ok(Supplied::secret(host.pod_log(&request)?.trim()))
    }
}

#[test]
fn takes_the_last_line() -> Result<()> {
    let fake = armada_run_sdk::testing::Fake::new().pod_log("init", "starting\nkey-123\n");
    let pod = "init".into();
    let supplied = Plugin::fetch(&fake.host(), &ValueSourceCall::default(), Settings { pod })?;
    assert_eq!(supplied.value, "key-123");
    Ok(())
}
