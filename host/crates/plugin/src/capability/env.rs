//! `env`: the runner's environment, one granted name at a time.

use crate::grant::Permission;
use crate::pattern;
use crate::sandbox::State;
use crate::sandbox::bindings::{Fault, env};

impl State {
    fn variable(&mut self, name: &str) -> Result<Option<String>, Fault> {
        let outside = self.outside()?;
        if !pattern::is_variable(name) {
            return Err(Fault::invalid(format!("`{name}` is not a variable's name")));
        }
        self.permit(Permission::Env(name.to_owned()))?;
        self.record(|activity| &mut activity.variables, name);
        Ok(outside
            .env(name)
            .inspect(|value| self.scope.events.redactor().learn(value)))
    }
}

impl env::Host for State {
    async fn get(&mut self, name: String) -> wasmtime::Result<Result<Option<String>, Fault>> {
        Ok(self.variable(&name))
    }
}
