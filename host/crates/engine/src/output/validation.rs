//! The result of `validate`.

use manifest::Site;
use serde_json::{Value, json};

/// What is said of valid documents that hold these sites.
pub fn validation(sites: &[Site]) -> Value {
    let sizes = |site: &Site| {
        let mut sizes = json!({"name": site.name, "groups": site.groups.len(), "charts": site.charts().count()});
        if let Some(environment) = &site.environment {
            sizes["environment"] = environment.name.clone().into();
        }
        sizes
    };
    json!({"valid": true, "manifests": Vec::from_iter(sites.iter().map(sizes))})
}
