//! A plugin that does whatever a test tells it to: `with: {do: "COMMAND; COMMAND"}`.
//!
//! It uses neither the SDK nor serde, so that it stays small enough to compile quickly in a debug
//! build of the host. `commands.rs` has the commands.

mod commands;

wit_bindgen::generate!({
    path: ["../../../wit/1.1", "wit"],
    world: "armada-run:probe/probe",
    generate_all,
});

use armada_run::plugin1_0_0::log;
use armada_run::plugin1_0_0::types::{Error, Needs};
use commands::perform;
use exports::armada_run::plugin1_0_0::{action, source, waiter};
use exports::armada_run::plugin1_1_0::{gate, observer, value_source};

pub struct Probe;

#[cfg(target_family = "wasm")]
export!(Probe);

/// A string field of compact JSON. Scripts have no quotes or escapes in them.
fn field<'a>(json: &'a str, key: &str) -> &'a str {
    let mut pieces = json.split('"');
    pieces.find(|piece| *piece == key);
    pieces.nth(1).unwrap_or_default()
}

fn script(settings: &str, key: &str) -> Result<(), Error> {
    std::panic::set_hook(Box::new(|panic| {
        if let Some((message, place)) = panic.payload_as_str().zip(panic.location()) {
            log::report_panic(&format!("{message} at {place}"));
        }
    }));
    field(settings, key).split(';').try_for_each(|command| {
        let words: Vec<_> = command.split(' ').filter(|word| !word.is_empty()).collect();
        perform(&words)
    })
}

/// Runs the script under `check`, and needs what `needs_url` and `needs_env` name.
fn check(settings: &str) -> Result<Needs, Error> {
    script(settings, "check")?;
    let listed = |key| Some(field(settings, key).to_owned()).filter(|it| !it.is_empty());
    Ok(Needs {
        kube: Vec::new(),
        urls: listed("needs_url").into_iter().collect(),
        env: listed("needs_env").into_iter().collect(),
    })
}

impl action::Guest for Probe {
    fn check(settings: String) -> Result<Needs, Error> {
        check(&settings)
    }

    fn run(call: action::Call) -> Result<(), Error> {
        let action::Call {
            phase,
            chart,
            release,
            namespace,
            settings,
        } = call;
        log::write(
            log::Level::Debug,
            &format!("{phase:?} {chart} {release} {namespace}"),
        );
        script(&settings, "do")
    }
}

/// Answers with the object's `verdict`. `settling` is ready once observed for 300 ms.
impl waiter::Guest for Probe {
    fn check(settings: String) -> Result<Needs, Error> {
        check(&settings)
    }

    fn judge(call: waiter::Call) -> Result<waiter::Judgement, Error> {
        script(&call.settings, "do")?;
        let why = format!("the probe saw {}", call.resource_type);
        let (verdict, ask_again) = match field(&call.object, "verdict") {
            "ready" => (waiter::Verdict::Ready, None),
            "stuck" => (waiter::Verdict::Stuck(why), None),
            "failed" => (waiter::Verdict::Failed(why), None),
            "settling" if call.observed_for >= 300 => (waiter::Verdict::Ready, None),
            "settling" => (waiter::Verdict::Waiting(why), Some(300)),
            _ => (waiter::Verdict::Waiting(why), None),
        };
        Ok(waiter::Judgement { verdict, ask_again })
    }
}

/// Points to the URL in `reference`, or with none returns what it gets from `location`.
impl source::Guest for Probe {
    fn check(call: source::Call) -> Result<Needs, Error> {
        check(&call.settings)
    }

    fn fetch(call: source::Call) -> Result<source::Chart, Error> {
        log::write(
            log::Level::Debug,
            &format!("{} {}", call.source_type, call.location),
        );
        script(&call.settings, "do")?;
        Ok(match call.reference {
            Some(url) => source::Chart::Download(source::Download {
                url,
                sha256: Some(field(&call.settings, "sha256").to_owned())
                    .filter(|it| !it.is_empty()),
                headers: commands::headers(),
            }),
            None => source::Chart::Archive(commands::request("GET", &call.location)?.body),
        })
    }
}

/// Says what it sees, and has the findings under `blocks` and `warns`, as many `times` as asked.
impl gate::Guest for Probe {
    fn check(settings: String) -> Result<Needs, Error> {
        check(&settings)
    }

    fn review(call: gate::Call) -> Result<Vec<gate::Finding>, Error> {
        let (before, after) = (call.before.len(), call.after.len());
        let seen = format!("{:?} from {before} to {after}", call.step);
        log::write(log::Level::Info, &seen);
        script(&call.settings, "do")?;
        let times = field(&call.settings, "times").parse().unwrap_or(1);
        let findings = [("blocks", true), ("warns", false)].map(|(key, blocking)| gate::Finding {
            blocking,
            object: None,
            message: field(&call.settings, key).into(),
        });
        let given = findings.into_iter().filter(|it| !it.message.is_empty());
        Ok(given.flat_map(|it| vec![it; times]).collect())
    }
}

impl observer::Guest for Probe {
    fn check(settings: String) -> Result<Needs, Error> {
        check(&settings)
    }

    fn notify(call: observer::Call) -> Result<(), Error> {
        script(&call.settings, "do")
    }
}

/// Supplies the text under `text`, or what stands under `json` as it is.
impl value_source::Guest for Probe {
    fn check(settings: String) -> Result<Needs, Error> {
        check(&settings)
    }

    fn fetch(call: value_source::Call) -> Result<value_source::Answer, Error> {
        script(&call.settings, "do")?;
        Ok(value_source::Answer {
            value: match field(&call.settings, "json") {
                "" => format!("\"{}\"", field(&call.settings, "text")),
                json => json.into(),
            },
            public: field(&call.settings, "public") == "yes",
        })
    }
}
