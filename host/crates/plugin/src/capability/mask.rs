//! `mask`: secrets that a plugin has come by in other ways than from the host.

use crate::sandbox::State;
use crate::sandbox::bindings::mask;

impl mask::Host for State {
    async fn add(&mut self, text: String) -> wasmtime::Result<()> {
        // The redactor keeps each text until the run ends.
        self.log.charge(text.len(), 1)?;
        self.scope.events.redactor().learn(&text);
        Ok(())
    }
}
