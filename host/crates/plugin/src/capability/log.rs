//! `log`: a plugin's messages, and the text of its panic.

use crate::sandbox::State;
use crate::sandbox::bindings::log::{self, Level};

impl log::Host for State {
    async fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        self.log
            .charge(message.len(), message.lines().count().max(1))?;
        self.log.show(level, &message);
        Ok(())
    }

    async fn report_panic(&mut self, message: String) -> wasmtime::Result<()> {
        self.log.charge(message.len(), 1)?;
        self.panic = Some(self.log.line(&message));
        Ok(())
    }
}
