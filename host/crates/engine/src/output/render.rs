//! The result of `render`.

use diagnostics::Redactor;
use release::ReleaseId;
use serde::Serialize;
use serde_json::Value;

use super::mask::Mask;

/// The objects of every selected release.
#[derive(Debug, Serialize)]
pub struct Rendered {
    pub releases: Vec<RenderedRelease>,
}

#[derive(Debug, Serialize)]
pub struct RenderedRelease {
    pub chart: String,
    pub release: ReleaseId,
    /// Its CRDs and hooks are among them.
    pub objects: Vec<Value>,
}

impl Mask for Rendered {
    fn mask(&mut self, redactor: &Redactor) {
        for RenderedRelease {
            chart,
            release,
            objects,
        } in &mut self.releases
        {
            chart.mask(redactor);
            release.mask(redactor);
            objects
                .iter_mut()
                .for_each(|object| redactor.object(object));
        }
    }
}
