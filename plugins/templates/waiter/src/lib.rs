use armada_run_sdk::prelude::*;

/// The fields of the resource's status that matter here.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    phase: String,
    message: String,
}

struct Plugin;
export_waiter!(Plugin);

impl Waiter for Plugin {
    /// The site's `with`: any type that serde can read.
    type Settings = NoSettings;
    type Object = Object<Value, Status>;

    fn judge(_: &Host, _: &WaiterCall, object: Self::Object, _: NoSettings) -> Result<Judgement> {
        let status = object.status;
        // A status from before the last change proves nothing.
        let stale = status.observed_generation < object.metadata.generation;
        let verdict = match status.phase.as_str() {
            _ if stale => Verdict::Waiting("the operator has not seen this change yet".into()),
            "Ready" => Verdict::Ready,
            "Failed" => Verdict::Failed(status.message),
            phase => Verdict::Waiting(format!("the phase is `{phase}`")),
        };
        Ok(verdict.into())
    }
}

#[test]
fn is_ready_in_the_phase_ready() -> Result<()> {
    let host = armada_run_sdk::testing::Fake::new().host();
    let mut object = Object::<Value, Status>::default();
    object.status.phase = "Ready".into();
    let answer = Plugin::judge(&host, &WaiterCall::default(), object, NoSettings {})?;
    assert_eq!(answer.verdict, Verdict::Ready);
    Ok(())
}
