//! The two settings of Armada's `armada.conf` that concern downloads.

use std::io::ErrorKind;
use std::path::PathBuf;

use diagnostics::{Error, Result, code};

/// Settings under `[DEFAULT]`.
#[derive(Debug, Default, PartialEq)]
pub struct Conf {
    pub certs: Option<PathBuf>,
    pub ssh_key_path: Option<PathBuf>,
}

impl Conf {
    /// Reads the file from where Armada does. There need not be one.
    pub fn find() -> Result<Self> {
        let folder = std::env::var_os("OS_ARMADA_CONFIG_DIR").filter(|folder| !folder.is_empty());
        let path =
            PathBuf::from(folder.unwrap_or_else(|| "/etc/armada".into())).join("armada.conf");
        match std::fs::read_to_string(&path) {
            Ok(text) => Ok(Self::parse(&text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::new(
                code::manifest::UNREADABLE,
                format!("cannot read {}: {error}", path.display()),
            )
            .hint("make it readable, or point OS_ARMADA_CONFIG_DIR at another folder")),
        }
    }

    fn parse(text: &str) -> Self {
        let mut conf = Self::default();
        let mut in_default = false;
        for line in text.lines().map(str::trim) {
            if line.starts_with('[') {
                in_default = line == "[DEFAULT]";
            }
            let Some((key, value)) = line.split_once(['=', ':']).filter(|_| in_default) else {
                continue;
            };
            let value =
                Some(value.trim().trim_matches(['"', '\''])).filter(|value| !value.is_empty());
            match key.trim() {
                "certs" => conf.certs = value.map(PathBuf::from),
                "ssh_key_path" => conf.ssh_key_path = value.map(PathBuf::from),
                _ => {}
            }
        }
        conf
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_section_counts() {
        let text = "[DEFAULT]\r\n#certs = /old\ncerts = \"/ca.pem\"\nssh_key_path =\n[other]\nssh_key_path = /key\n";
        assert_eq!(
            Conf::parse(text),
            Conf {
                certs: Some("/ca.pem".into()),
                ssh_key_path: None
            }
        );
    }
}
