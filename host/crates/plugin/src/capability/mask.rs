//! `mask`: hides a secret that the host does not know of, such as a token from a login.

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
