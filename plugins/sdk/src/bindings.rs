//! Generated bindings. Each export has a world of its own, so that a plugin has only those that
//! it implements, and all share one copy of the imports. A component keeps only the imports that
//! it calls, so one that uses nothing of version 1.1 does not need it.

wit_bindgen::generate!({
    path: "../../wit",
    world: "imports",
    additional_derives: [PartialEq, Eq],
});

macro_rules! world {
    ($module:ident, $path:literal, $world:literal, $($with:tt)*) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: $path,
                world: $world,
                additional_derives: [PartialEq, Eq],
                pub_export_macro: true,
                with: {
                    "armada-run:plugin/types@1.0.0": crate::bindings::armada_run::plugin::types,
                    "armada-run:plugin/log@1.0.0": crate::bindings::armada_run::plugin::log,
                    "armada-run:plugin/clock@1.0.0": crate::bindings::armada_run::plugin::clock,
                    "armada-run:plugin/kube@1.0.0": crate::bindings::armada_run::plugin::kube,
                    "armada-run:plugin/http@1.0.0": crate::bindings::armada_run::plugin::http,
                    "armada-run:plugin/env@1.0.0": crate::bindings::armada_run::plugin::env,
                    "armada-run:plugin/release@1.0.0": crate::bindings::armada_run::plugin::release,
                    $($with)*
                },
            });
        }
    };
}

macro_rules! world_1_1 {
    ($module:ident, $world:literal) => {
        world!($module, "../../wit/1.1", $world,
            "armada-run:plugin/context@1.1.0": crate::bindings::context,
            "armada-run:plugin/mask@1.1.0": crate::bindings::mask,
            "armada-run:plugin/pod-log@1.1.0": crate::bindings::pod_log,
        );
    };
}

world!(action, "../../wit", "action-plugin",);
world!(waiter, "../../wit", "waiter-plugin",);
world!(source, "../../wit", "source-plugin",);

world!(imports_1_1, "../../wit/1.1", "imports",);
pub use imports_1_1::armada_run::plugin1_1_0::{context, mask, pod_log};

world_1_1!(gate, "gate-plugin");
world_1_1!(observer, "observer-plugin");
world_1_1!(value_source, "value-source-plugin");
