use armada_run_sdk::prelude::*;

/// The site's `with`. A typo in it fails before anything changes.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    config_map: String,
}

struct Plugin;
export_action!(Plugin);

impl Action for Plugin {
    type Settings = Settings;

    fn run(host: &Host, call: &ActionCall, with: Settings) -> Result<()> {
        let patch = json!({"data": {&call.release: call.phase.name()}});
        host.kube("configmaps").patch(&with.config_map, &patch)?;
        host.info(format!("noted in ConfigMap/{}", with.config_map));
        Ok(())
    }
}

#[test]
fn patches_the_config_map() -> Result<()> {
    use armada_run_sdk::testing::{Fake, action_call};

    let log = json!({"metadata": {"name": "log"}});
    let host = Fake::new().object("configmaps", log).host();
    let config_map = "log".into();
    let call = action_call(Phase::PostUpgrade);
    Plugin::run(&host, &call, Settings { config_map })?;
    assert_eq!(host.fake().changes(), ["patch configmaps/log"]);
    Ok(())
}
