//! Carries each call from a generated export to the plugin's trait.

use std::time::Duration;

use crate::bindings::action::exports::armada_run::plugin::action;
use crate::bindings::armada_run::plugin::log;
use crate::bindings::gate::exports::armada_run::plugin1_1_0::gate;
use crate::bindings::observer::exports::armada_run::plugin1_1_0::observer;
use crate::bindings::source::exports::armada_run::plugin::source;
use crate::bindings::value_source::exports::armada_run::plugin1_1_0::value_source;
use crate::bindings::waiter::exports::armada_run::plugin::waiter;
use crate::error::parse;
use crate::host::millis;
use crate::imports::Imports;
use crate::{
    Action, ActionCall, Chart, Host, Needs, Result, Source, SourceCall, Waiter, WaiterCall,
};
use crate::{Finding, Gate, GateCall, Observer, Rendered, ValueSource, ValueSourceCall};

/// Implements each generated export that `T` has the trait for.
pub struct Adapter<T>(T);

/// Starts a call. With no hook a panic would be a bare trap, since there is no stderr.
fn enter() -> Host {
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let message = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("a panic with no message");
        match panic.location() {
            Some(place) => log::report_panic(&format!("{message} at {place}")),
            None => log::report_panic(message),
        }
    }));
    Host(Imports)
}

impl<T: Action> action::Guest for Adapter<T> {
    fn check(settings: String) -> Result<Needs> {
        enter();
        T::check(&parse("with", &settings)?)
    }

    fn run(call: action::Call) -> Result<()> {
        let host = enter();
        let action::Call {
            phase,
            chart,
            release,
            namespace,
            settings,
        } = call;
        T::run(
            &host,
            &ActionCall {
                phase,
                chart,
                release,
                namespace,
            },
            parse("with", &settings)?,
        )
    }
}

impl<T: Waiter> waiter::Guest for Adapter<T> {
    fn check(settings: String) -> Result<Needs> {
        enter();
        T::check(&parse("with", &settings)?)
    }

    fn judge(call: waiter::Call) -> Result<waiter::Judgement> {
        let host = enter();
        let waiter::Call {
            resource_type,
            object,
            settings,
            observed_for,
        } = call;
        let call = WaiterCall {
            resource_type,
            observed_for: Duration::from_millis(observed_for),
        };
        let answer = T::judge(
            &host,
            &call,
            parse("object", &object)?,
            parse("with", &settings)?,
        )?;
        Ok(waiter::Judgement {
            verdict: answer.verdict,
            ask_again: answer.ask_again.map(millis),
        })
    }
}

impl<T: Source> source::Guest for Adapter<T> {
    fn check(call: source::Call) -> Result<Needs> {
        enter();
        let source::Call {
            source_type,
            location,
            reference,
            settings,
        } = call;
        T::check(
            &SourceCall {
                source_type,
                location,
                reference,
            },
            &parse("with", &settings)?,
        )
    }

    fn fetch(call: source::Call) -> Result<Chart> {
        let host = enter();
        let source::Call {
            source_type,
            location,
            reference,
            settings,
        } = call;
        T::fetch(
            &host,
            &SourceCall {
                source_type,
                location,
                reference,
            },
            parse("with", &settings)?,
        )
    }
}

impl<T: Gate> gate::Guest for Adapter<T> {
    fn check(settings: String) -> Result<Needs> {
        enter();
        T::check(&parse("with", &settings)?)
    }

    fn review(call: gate::Call) -> Result<Vec<Finding>> {
        let host = enter();
        let with = parse("with", &call.settings)?;
        let call = GateCall {
            chart: call.chart,
            release: call.release,
            namespace: call.namespace,
            step: call.step,
            before: Rendered(call.before),
            after: Rendered(call.after),
        };
        T::review(&host, &call, with)
    }
}

impl<T: Observer> observer::Guest for Adapter<T> {
    fn check(settings: String) -> Result<Needs> {
        enter();
        T::check(&parse("with", &settings)?)
    }

    fn notify(call: observer::Call) -> Result<()> {
        let host = enter();
        let data = parse("event", &call.data)?;
        T::notify(&host, &call.event, data, parse("with", &call.settings)?)
    }
}

impl<T: ValueSource> value_source::Guest for Adapter<T> {
    fn check(settings: String) -> Result<Needs> {
        enter();
        T::check(&parse("with", &settings)?)
    }

    fn fetch(call: value_source::Call) -> Result<value_source::Answer> {
        let host = enter();
        let with = parse("with", &call.settings)?;
        let call = ValueSourceCall {
            chart: call.chart,
            release: call.release,
            namespace: call.namespace,
        };
        let supplied = T::fetch(&host, &call, with)?;
        Ok(value_source::Answer {
            value: supplied.value.to_string(),
            public: supplied.public,
        })
    }
}
