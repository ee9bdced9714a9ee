//! Downloads, kept under their SHA-256.
//!
//! An entry appears by one rename and is hashed whenever it is read, so processes share the
//! folder with no lock, and neither a crash nor damage can change what is deployed.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use super::blocking;
use crate::net::{Blob, sha256_hex};
use diagnostics::{Error, Events, Result, code};

/// The limit on a source's archive as downloaded.
pub const MAX_DOWNLOAD: u64 = 256 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an entry that nothing reads is kept.
const KEPT: Duration = DAY.saturating_mul(90);
const UNFINISHED: &str = "unfinished-";

/// A cheap handle to the cache. One that cannot be used only makes a run slower.
#[derive(Clone)]
pub struct Cache(Arc<Folder>);

struct Folder {
    path: PathBuf,
    events: Events,
    warned: Once,
    swept: Once,
}

impl Cache {
    /// Touches nothing until it is used.
    pub fn new(root: &Path, events: &Events) -> Self {
        Self(Arc::new(Folder {
            path: root.join("downloads"),
            events: events.clone(),
            warned: Once::new(),
            swept: Once::new(),
        }))
    }

    /// The bytes that have this hex digest.
    pub(super) async fn get(&self, sha256: &str) -> Option<Blob> {
        let (folder, sha256) = (Arc::clone(&self.0), sha256.to_owned());
        blocking(move || folder.get(&sha256)).await
    }

    /// Keeps `blob`, and hands it back.
    pub(super) async fn put(&self, mut blob: Blob) -> Blob {
        let folder = Arc::clone(&self.0);
        blocking(move || {
            let name = blob.sha256();
            folder.keep(&name, blob.reader().map_err(io::Error::other));
            blob
        })
        .await
    }

    /// Like [`Self::put`], for bytes in memory.
    pub(super) async fn put_bytes(&self, bytes: Vec<u8>) -> Result<Blob> {
        Ok(self.put(blocking(move || Blob::of(&bytes)).await?).await)
    }

    /// The bytes that were put under `name`.
    pub(super) async fn get_named(&self, name: &str) -> Option<Blob> {
        let (folder, alias) = (Arc::clone(&self.0), alias(name));
        blocking(move || folder.get(&io::read_to_string(folder.open(&alias)?.take(64)).ok()?)).await
    }

    /// Keeps `blob` under a name whose meaning never changes, such as a commit's id.
    pub(super) async fn put_named(&self, name: &str, blob: Blob) -> Blob {
        let blob = self.put(blob).await;
        let (folder, alias, sha256) = (Arc::clone(&self.0), alias(name), blob.sha256());
        blocking(move || folder.keep(&alias, Ok(sha256.as_bytes()))).await;
        blob
    }
}

fn alias(name: &str) -> String {
    format!("alias-{}", sha256_hex(name.as_bytes()))
}

fn is_digest(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Folder {
    fn open(&self, name: &str) -> Option<File> {
        let file = File::open(self.path.join(name)).ok()?;
        // Marks it as in use, which a read-only cache does not need.
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    fn get(&self, sha256: &str) -> Option<Blob> {
        if !is_digest(sha256) {
            return None;
        }
        let blob = Blob::copy_of(self.open(sha256)?).ok()?;
        if blob.sha256() == sha256 {
            return Some(blob);
        }
        let path = self.path.join(sha256);
        let message = format!("{} is damaged, so it is fetched again", path.display());
        self.events.warn(Error::new(code::source::CACHE, message));
        None
    }

    fn keep(&self, name: &str, bytes: io::Result<impl Read>) {
        self.swept.call_once(|| self.sweep());
        if let Err(error) = bytes.and_then(|bytes| self.write(name, bytes)) {
            self.warned.call_once(|| {
                let path = self.path.display();
                let message = format!("cannot write to the cache in {path}: {error}");
                let hint = "this run uses temporary copies; --cache-dir chooses another folder";
                self.events
                    .warn(Error::new(code::source::CACHE, message).hint(hint));
            });
        }
    }

    fn write(&self, name: &str, mut bytes: impl Read) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.path)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, &self.path)?;
        io::copy(&mut bytes, &mut file)?;
        file.persist(self.path.join(name))?;
        Ok(())
    }

    /// Removes what killed processes left, and what has long been unused.
    fn sweep(&self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let kept = match name.strip_prefix("alias-").unwrap_or(&name) {
                name if name.starts_with(UNFINISHED) => DAY,
                name if is_digest(name) => KEPT,
                _ => continue,
            };
            let used = entry.metadata().and_then(|metadata| metadata.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > kept)) {
                // Another process may have been quicker.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn text(blob: impl Future<Output = Option<Blob>>) -> Option<Vec<u8>> {
        blob.await.map(|blob| blob.into_bytes().unwrap())
    }

    #[tokio::test]
    async fn a_damaged_entry_is_a_miss_until_it_is_put_again() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), &Events::silent());
        let blob = cache.put_named("n", Blob::of(b"chart").unwrap()).await;
        assert_eq!(text(cache.get_named("n")).await.unwrap(), b"chart");
        fs::write(cache.0.path.join(blob.sha256()), "chArt").unwrap();
        assert_eq!(text(cache.get_named("n")).await, None);
        cache.put(blob).await;
        assert_eq!(text(cache.get_named("n")).await.unwrap(), b"chart");
    }

    #[tokio::test]
    async fn only_our_own_old_files_are_swept() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), &Events::silent());
        fs::create_dir(&cache.0.path).unwrap();
        let files = [
            ("a".repeat(64), 91, false),
            ("b".repeat(64), 89, true),
            (format!("{UNFINISHED}dead"), 2, false),
            (format!("{UNFINISHED}live"), 0, true),
            ("holiday.jpg".to_owned(), 900, true),
        ];
        for (name, days, _) in &files {
            let file = File::create(cache.0.path.join(name)).unwrap();
            file.set_modified(SystemTime::now() - DAY * *days).unwrap();
        }
        cache.put_bytes(b"new".to_vec()).await.unwrap();
        for (name, _, kept) in files {
            assert_eq!(cache.0.path.join(&name).exists(), kept, "{name}");
        }
    }
}
