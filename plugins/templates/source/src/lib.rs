use armada_run_sdk::prelude::*;

/// What `LOCATION/CHANNEL.json` holds.
#[derive(serde::Deserialize)]
struct Channel {
    file: String,
    sha256: String,
}

struct Plugin;
export_source!(Plugin);

impl Source for Plugin {
    /// The site's `with`: any type that serde can read.
    type Settings = NoSettings;

    fn fetch(host: &Host, call: &SourceCall, _: NoSettings) -> Result<Chart> {
        let base = call.location.trim_end_matches('/');
        let name = call.reference.as_deref().unwrap_or("stable");
        let request = Request::get(format!("{base}/{name}.json"));
        let channel: Channel = host.http(&request)?.success()?.json()?;
        // The host downloads the archive, and checks its digest.
        Ok(Chart::Download(Download {
            url: format!("{base}/{}", channel.file),
            sha256: Some(channel.sha256),
            headers: Vec::new(),
        }))
    }
}

#[test]
fn fails_if_the_server_is_down() {
    let host = armada_run_sdk::testing::Fake::new().host();
    let answer = Plugin::fetch(&host, &SourceCall::default(), NoSettings {});
    assert!(answer.is_err_and(|error| error.kind == ErrorKind::Unavailable));
}
