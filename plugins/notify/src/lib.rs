//! Posts each event to a webhook, as it is or in Slack's form.

mod slack;
#[cfg(test)]
mod tests;

use std::time::Duration;

use armada_run_sdk::prelude::*;
use serde::Deserialize;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// A webhook's URL is its secret, so the site names a variable.
    url_env: String,
    #[serde(default)]
    format: Format,
    token_env: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Slack,
}

struct Notify;
export_observer!(Notify);

impl Observer for Notify {
    type Settings = Settings;

    fn check(with: &Settings) -> Result<Needs> {
        Ok(Needs {
            env: [&with.url_env]
                .into_iter()
                .chain(&with.token_env)
                .cloned()
                .collect(),
            ..Needs::default()
        })
    }

    fn notify(host: &Host, event: &str, data: Value, with: Settings) -> Result<()> {
        let body = match with.format {
            Format::Json => data,
            Format::Slack => json!({"text": slack::text(event, &data)}),
        };
        let mut request = Request::new("POST", host.secret(&with.url_env)?).json(&body);
        // A redirect would turn it into a GET, which succeeds and delivers nothing.
        request.follow_redirects = false;
        if let Some(name) = &with.token_env {
            request = request.header("authorization", format!("Bearer {}", host.secret(name)?));
        }
        let mut attempt = 1;
        loop {
            request = request.timeout(host.time_to_wait());
            match host.http(&request).and_then(Response::success) {
                // After a timeout the message has most likely arrived, so that is not tried again.
                Err(error)
                    if error.kind == ErrorKind::Unavailable
                        && attempt < ATTEMPTS
                        && host.time_to_wait() > 2 * PAUSE => {}
                sent => return sent.map(drop),
            }
            attempt += 1;
            host.sleep(PAUSE);
        }
    }
}
