//! The questions that rules ask of a custom resource.

use armada_run_sdk::{Value, Verdict};

/// `Ok` is ready; `Err` is the first reason why not, so a rule reads as a list of demands.
pub type Check = Result<(), Verdict>;

/// Waits, for the reason given, unless `met`.
pub fn require(met: bool, why: impl FnOnce() -> String) -> Check {
    if met {
        Ok(())
    } else {
        Err(Verdict::Waiting(why()))
    }
}

/// Waits for someone to resume the resource.
pub fn paused(why: impl std::fmt::Display) -> Verdict {
    Verdict::Waiting(format!("paused: {why}"))
}

/// Waits for a health warning to clear, unless the setting named accepts it.
pub fn warning(is_accepted: bool, what: &str, setting: &str) -> Check {
    require(is_accepted, || {
        format!("warning: {what} (`with: {{{setting}: true}}` accepts that)")
    })
}

/// A custom resource, read by JSON pointer.
#[derive(Clone, Copy)]
pub struct Resource<'a>(pub &'a Value);

impl<'a> Resource<'a> {
    /// The API group and the version.
    pub fn api(self) -> (&'a str, &'a str) {
        let api_version = self.text("/apiVersion");
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    /// The string at `pointer`; empty if there is none.
    pub fn text(self, pointer: &str) -> &'a str {
        self.0
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// The integer at `pointer`, which some operators write as a string.
    pub fn number(self, pointer: &str) -> Option<i64> {
        let value = self.0.pointer(pointer)?;
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    }

    pub fn flag(self, pointer: &str) -> bool {
        self.0.pointer(pointer).and_then(Value::as_bool) == Some(true)
    }

    pub fn has(self, pointer: &str) -> bool {
        self.0
            .pointer(pointer)
            .is_some_and(|value| !value.is_null())
    }

    pub fn list(self, pointer: &str) -> &'a [Value] {
        self.0
            .pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    pub fn generation(self) -> Option<i64> {
        self.number("/metadata/generation")
    }

    pub fn phase(self) -> &'a str {
        self.text("/status/phase")
    }

    /// The phase, and the operator's own words about it.
    pub fn describe_phase(self) -> String {
        let detail = [
            "/status/message",
            "/status/phaseReason",
            "/status/failureMessage",
        ]
        .into_iter()
        .map(|pointer| self.text(pointer))
        .find(|text| !text.is_empty());
        match (self.phase(), detail) {
            ("", _) => "the operator has reported no phase yet".into(),
            (phase, Some(detail)) => format!("phase is {phase}: {detail}"),
            (phase, None) => format!("phase is {phase}"),
        }
    }

    pub fn require_phase(self, wanted: &str) -> Check {
        require(self.phase() == wanted, || self.describe_phase())
    }

    /// Waits while `status.observedGeneration` is behind. One that is absent proves nothing.
    pub fn require_fresh(self) -> Check {
        self.require_generation(self.number("/status/observedGeneration"))
    }

    /// For operators that set `observedGeneration` on success alone: absent is behind.
    pub fn require_reconciled(self) -> Check {
        self.require_generation(Some(self.number("/status/observedGeneration").unwrap_or(0)))
    }

    pub fn require_generation(self, observed: Option<i64>) -> Check {
        match (observed, self.generation()) {
            (Some(observed), Some(generation)) => require(observed >= generation, || {
                format!("the operator has not finished with generation {generation} yet")
            }),
            _ => Ok(()),
        }
    }

    /// Whether the spec has changed, and nothing in the status tells which spec it is about.
    pub fn may_be_outdated(self) -> bool {
        let dated = |part: &Value| !part["observedGeneration"].is_null();
        self.generation() > Some(1)
            && self.has("/status")
            && !dated(&self.0["status"])
            && !self.list("/status/conditions").iter().any(dated)
            && !self
                .list("/status/parents")
                .iter()
                .any(|parent| Resource(parent).list("/conditions").iter().any(dated))
            && !self.has("/status/syncedResourceVersion")
    }

    pub fn conditions(self) -> Conditions<'a> {
        self.conditions_of(&self.0["status"])
    }

    /// The conditions of a part of the status, such as one listener.
    pub fn conditions_of(self, part: &'a Value) -> Conditions<'a> {
        Conditions {
            all: Resource(part).list("/conditions"),
            generation: self.generation(),
        }
    }
}

/// A list of conditions. Those written for an older generation count for nothing.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    all: &'a [Value],
    generation: Option<i64>,
}

impl<'a> Conditions<'a> {
    /// The condition of this type, stale or not.
    pub fn any(self, kind: &str) -> Option<Condition<'a>> {
        self.all
            .iter()
            .find(|condition| condition["type"] == kind)
            .map(Condition)
    }

    fn is_stale(self, condition: Condition) -> bool {
        let observed = Resource(condition.0).number("/observedGeneration");
        observed
            .zip(self.generation)
            .is_some_and(|(observed, generation)| observed < generation)
    }

    pub fn any_stale(self) -> bool {
        self.all
            .iter()
            .any(|condition| self.is_stale(Condition(condition)))
    }

    /// The condition of this type, if it is about the current generation.
    pub fn get(self, kind: &str) -> Option<Condition<'a>> {
        self.any(kind)
            .filter(|condition| !self.is_stale(*condition))
    }

    pub fn when_true(self, kind: &str) -> Option<Condition<'a>> {
        self.get(kind)
            .filter(|condition| condition.status() == "True")
    }

    pub fn when_false(self, kind: &str) -> Option<Condition<'a>> {
        self.get(kind)
            .filter(|condition| condition.status() == "False")
    }

    /// Waits until the condition is there, current and `True`.
    pub fn require(self, kind: &str) -> Check {
        let Some(condition) = self.any(kind) else {
            return Err(Verdict::Waiting(format!(
                "the operator has reported no {kind} condition yet"
            )));
        };
        require(!self.is_stale(condition), || {
            format!("{kind} describes an older generation")
        })?;
        require(condition.status() == "True", || condition.to_string())
    }

    /// For a condition that only some versions of an operator write.
    pub fn require_if_present(self, kind: &str) -> Check {
        self.any(kind).map_or(Ok(()), |_| self.require(kind))
    }
}

/// One entry of a list of conditions.
#[derive(Clone, Copy)]
pub struct Condition<'a>(&'a Value);

impl<'a> Condition<'a> {
    pub fn field(self, name: &str) -> &'a str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn status(self) -> &'a str {
        self.field("status")
    }

    pub fn reason(self) -> &'a str {
        self.field("reason")
    }
}

impl std::fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}={}", self.field("type"), self.status())?;
        if !self.reason().is_empty() {
            write!(f, " ({})", self.reason())?;
        }
        match self.field("message").trim() {
            "" => Ok(()),
            message => write!(f, ": {message}"),
        }
    }
}

/// What it means that a condition was found.
pub trait Means {
    fn means_waiting(self) -> Check;
    fn means_paused(self) -> Check;
    /// An error that the operator retries.
    fn means_stuck(self) -> Check;
    /// An error that needs a person.
    fn means_failed(self) -> Check;
}

impl Means for Option<Condition<'_>> {
    fn means_waiting(self) -> Check {
        self.map_or(Ok(()), |found| Err(Verdict::Waiting(found.to_string())))
    }

    fn means_paused(self) -> Check {
        self.map_or(Ok(()), |found| Err(paused(found)))
    }

    fn means_stuck(self) -> Check {
        self.map_or(Ok(()), |found| Err(Verdict::Stuck(found.to_string())))
    }

    fn means_failed(self) -> Check {
        self.map_or(Ok(()), |found| Err(Verdict::Failed(found.to_string())))
    }
}
