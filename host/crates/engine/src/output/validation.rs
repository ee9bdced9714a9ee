//! The result of `validate`.

use manifest::Site;
use serde_json::{Value, json};

/// What is said of valid documents that hold these sites.
pub fn validation(sites: &[Site]) -> Value {
    let sizes = |site: &Site| {
        json!({
            "name": site.name,
            "environment": site.environment.as_ref().map(|it| &it.name),
            "groups": site.groups.len(),
            "charts": site.charts().count(),
        })
    };
    json!({"valid": true, "manifests": Vec::from_iter(sites.iter().map(sizes))})
}
