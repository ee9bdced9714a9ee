//! Native code from earlier runs. Whoever can write it can run as us, so it must be private.

use std::fs::{DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

/// The place for one component as one engine compiles it.
pub struct Slot {
    folder: PathBuf,
    file: PathBuf,
}

impl Slot {
    /// `digest` is the component's SHA-256.
    pub fn new(cache_dir: &Path, engine: &Engine, digest: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let folder = cache_dir.join("plugins");
        let file = folder.join(format!("{digest}-{:016x}.cwasm", hasher.finish()));
        Self { folder, file }
    }

    /// `None` if the entry is absent, damaged, or could have been written by someone else.
    #[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
    pub fn load(&self, engine: &Engine) -> Option<Component> {
        let mut file = File::open(&self.file).ok()?;
        if !is_private(&file.metadata().ok()?) || !is_private(&self.folder.metadata().ok()?) {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, sum) = bytes.split_last_chunk()?;
        if checksum(code) != *sum {
            return None;
        }
        // SAFETY: only this user could have written the file, and the checksum shows that it is
        // still what `store` got from `Component::serialize`.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    /// Writes the entry whole or not at all.
    pub fn store(&self, component: &Component) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        if !is_private(&self.folder.metadata()?) {
            return Err(io::Error::other(format!(
                "others can write to {}",
                self.folder.display()
            )));
        }
        let code = component.serialize().map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&checksum(&code))?;
        file.persist(&self.file)?;
        Ok(())
    }
}

fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn filled() -> (tempfile::TempDir, Engine, Slot) {
        let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::default());
        let slot = Slot::new(folder.path(), &engine, "00");
        slot.store(&Component::new(&engine, b"\0asm\x0d\0\x01\0").unwrap())
            .unwrap();
        assert!(slot.load(&engine).is_some());
        (folder, engine, slot)
    }

    #[test]
    fn a_damaged_entry_is_not_loaded() {
        let (_folder, engine, slot) = filled();
        let mut bytes = fs::read(&slot.file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&slot.file, bytes).unwrap();
        assert!(slot.load(&engine).is_none());
    }

    #[test]
    fn an_entry_that_others_could_write_is_not_loaded() {
        let (_folder, engine, slot) = filled();
        fs::set_permissions(&slot.folder, Permissions::from_mode(0o777)).unwrap();
        assert!(slot.load(&engine).is_none());
    }
}
