use armada_run_sdk::prelude::*;

/// The site's `with`. A typo in it fails before anything changes.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    url: String,
}

struct Plugin;
export_observer!(Plugin);

impl Observer for Plugin {
    type Settings = Settings;

    /// So that a missing grant stops the run, and not only the message.
    fn check(with: &Settings) -> Result<Needs> {
        Ok(Needs {
            urls: vec![with.url.clone()],
            ..Needs::default()
        })
    }

    fn notify(host: &Host, event: &str, data: Value, with: Settings) -> Result<()> {
        if event == "chart.failed" {
            let body = json!({"failed": data["chart"]["chart"]});
            let request = Request::new("POST", with.url).json(&body);
            host.http(&request)?.success()?;
        }
        Ok(())
    }
}

#[test]
fn sends_nothing_at_the_start() -> Result<()> {
    let host = armada_run_sdk::testing::Fake::new().host();
    let url = "https://pager.example.org/".into();
    Plugin::notify(&host, "run.started", json!({}), Settings { url })?;
    assert!(host.fake().requests().is_empty());
    Ok(())
}
