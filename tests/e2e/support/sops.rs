//! The real `sops`, with the example's age key.

use super::{Command, Sandbox, Tool, repository, tool};

const KEY: &str = "examples/environments/example-key.txt";

impl Sandbox {
    /// Writes a YAML file that SOPS has encrypted.
    pub fn write_encrypted(&self, relative: &str, text: &str) {
        let key = std::fs::read_to_string(repository(KEY)).unwrap();
        let recipient = key
            .lines()
            .find_map(|line| line.strip_prefix("# public key: "))
            .unwrap();
        let arguments = [
            "--encrypt",
            "--age",
            recipient,
            "--input-type=yaml",
            "--output-type=yaml",
            "/dev/stdin",
        ];
        self.write(
            relative,
            &self
                .program(tool(Tool::Sops))
                .args(arguments)
                .stdin(text)
                .run()
                .succeeds()
                .stdout,
        );
    }
}

impl Command {
    /// Gives it `sops` and the key.
    pub fn with_sops(self) -> Self {
        self.with_tool(Tool::Sops)
            .env("SOPS_AGE_KEY_FILE", repository(KEY))
    }
}
