use armada_run_sdk::prelude::*;

/// The site's `with`. A typo in it fails before anything changes.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    label: String,
}

struct Plugin;
export_gate!(Plugin);

impl Gate for Plugin {
    type Settings = Settings;

    fn review(_: &Host, call: &GateCall, with: Settings) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for object in call.after.parse::<Object>()? {
            if !object.metadata.labels.contains_key(&with.label) {
                let message = format!("needs the label `{}`", with.label);
                // What is deployed already should not hold up other charts.
                let finding = match call.step {
                    Step::Keep => Finding::warn(message),
                    _ => Finding::block(message),
                };
                findings.push(finding.about(&object.kind, &object.metadata.name));
            }
        }
        Ok(findings)
    }
}

#[test]
fn blocks_an_object_with_no_labels() -> Result<()> {
    use armada_run_sdk::testing::{Fake, gate_call};

    let call = gate_call(Step::Install, [json!({"kind": "Service"})]);
    let label = "team".into();
    let findings = Plugin::review(&Fake::new().host(), &call, Settings { label })?;
    assert!(findings[0].blocking);
    Ok(())
}
