//! Armada's configuration folder: `armada.conf` and `api-paste.ini`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use configparser::ini::Ini;

use diagnostics::{Error, Location, Result, code};
use fetch::Env;

pub(crate) const AUTHTOKEN: &str = "keystone_authtoken";

/// The settings of `armada.conf`. Unknown keys are ignored.
#[derive(Clone)]
pub struct ArmadaConf {
    pub(crate) folder: PathBuf,
    ini: Ini,
}

impl ArmadaConf {
    /// Reads the file from where Armada does. There need not be one.
    pub fn find(env: &Env) -> Result<Self> {
        let folder = env.get("OS_ARMADA_CONFIG_DIR").filter(|it| !it.is_empty());
        Self::read(folder.map_or(Path::new("/etc/armada"), Path::new))
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            ini: read_ini(&folder.join("armada.conf"))?,
            folder: folder.to_owned(),
        })
    }

    /// The same, with the keys of `[filter:authtoken]` in `api-paste.ini` laid over
    /// `[keystone_authtoken]`, as keystonemiddleware does.
    pub(crate) fn with_paste(mut self) -> Result<Self> {
        let paste = read_ini(&self.folder.join("api-paste.ini"))?;
        for (key, value) in paste
            .get_map_ref()
            .get("filter:authtoken")
            .into_iter()
            .flatten()
        {
            self.ini.set(AUTHTOKEN, key, value.clone());
        }
        Ok(self)
    }

    /// A value that is not empty. As in oslo.config, quotes around it go, and `$$` is a `$`.
    pub fn text(&self, section: &str, key: &str) -> Option<String> {
        let value = self.ini.get(section, key)?;
        let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = unquoted('"').or(unquoted('\'')).unwrap_or(&value);
        (!value.is_empty()).then(|| value.replace("$$", "$").replace(r"\$", "$"))
    }

    pub(crate) fn number<T: FromStr>(&self, section: &str, key: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.parse()
                .map_err(|_| self.invalid(key, "a whole number"))
        };
        self.text(section, key).map(parse).transpose()
    }

    /// A boolean, in any of oslo.config's spellings.
    pub fn flag(&self, section: &str, key: &str) -> Result<Option<bool>> {
        let parse = |text: String| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.invalid(key, "true or false")),
        };
        self.text(section, key).map(parse).transpose()
    }

    pub(crate) fn invalid(&self, key: &str, wanted: &str) -> Error {
        let folder = self.folder.display();
        Error::new(code::server::CONFIG, format!("`{key}` must be {wanted}")).hint(format!(
            "correct it in armada.conf or api-paste.ini, in {folder}"
        ))
    }
}

/// A file's text, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> std::io::Result<Option<String>> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(manifest::decode(&bytes).0.into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn read_ini(path: &Path) -> Result<Ini> {
    let unreadable = |why: String| {
        Error::new(
            code::manifest::UNREADABLE,
            format!("cannot read {}: {why}", path.display()),
        )
        .at(&Location::file(path.display()))
        .hint("fix the file, or point OS_ARMADA_CONFIG_DIR at another folder")
    };
    let text = read_text(path).map_err(|error| unreadable(error.to_string()))?;
    let mut ini = Ini::new_cs();
    // A password may hold `#` and `;`.
    ini.set_inline_comment_symbols(Some(&[]));
    ini.read(text.unwrap_or_default()).map_err(unreadable)?;
    Ok(ini)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_oslo_config_reads_them() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        write(
            "armada.conf",
            "\u{feff}[DEFAULT]\r\n#certs = /old\ncerts = \"/ca.pem\"\nssh_key_path =\ndebug = maybe\n\
             [keystone_authtoken]\npassword = a#b;c=[d]:$$\ndelay_auth_decision = false\nssh_key_path = /key\n",
        );
        write(
            "api-paste.ini",
            "[filter:authtoken]\ndelay_auth_decision: True\n",
        );
        let conf = ArmadaConf::read(folder.path())
            .unwrap()
            .with_paste()
            .unwrap();
        assert_eq!(conf.text("DEFAULT", "certs").unwrap(), "/ca.pem");
        assert_eq!(conf.text("DEFAULT", "ssh_key_path"), None);
        assert_eq!(conf.text(AUTHTOKEN, "password").unwrap(), "a#b;c=[d]:$");
        assert_eq!(conf.flag(AUTHTOKEN, "delay_auth_decision"), Ok(Some(true)));
        assert!(conf.flag("DEFAULT", "debug").is_err());
    }
}
