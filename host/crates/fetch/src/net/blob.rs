//! Downloaded bytes and their digest.

use std::io::{self, Read, Seek, Write};

use futures_util::{Stream, StreamExt};
use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;

use super::FetchFailure;
use diagnostics::{Error, EventKind, Events, Result, code};

/// Larger blobs go to a file with no name, which even a killed process cannot leave behind.
const IN_MEMORY: usize = 8 << 20;
/// Bytes between two progress events.
const PROGRESS_STEP: u64 = 256 << 10;

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A private copy of some bytes, so that what was hashed is what gets read.
pub struct Blob {
    data: SpooledTempFile,
    hasher: Sha256,
}

impl Blob {
    fn empty() -> Self {
        Self {
            data: SpooledTempFile::new(IN_MEMORY),
            hasher: Sha256::new(),
        }
    }

    /// Copies all that `reader` gives. Blocking.
    pub fn copy_of(mut reader: impl Read) -> io::Result<Self> {
        let mut blob = Blob::empty();
        io::copy(&mut reader, &mut blob)?;
        Ok(blob)
    }

    /// Copies bytes from memory. Blocking.
    pub fn of(bytes: &[u8]) -> Result<Self> {
        Self::copy_of(bytes).map_err(scratch)
    }

    /// The digest, in lower-case hex.
    pub fn sha256(&self) -> String {
        hex::encode(self.hasher.clone().finalize())
    }

    /// Reads from the start.
    pub fn reader(&mut self) -> Result<impl Read + '_> {
        self.data.rewind().map_err(scratch)?;
        Ok(&mut self.data)
    }

    /// All of it, in memory.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader()?.read_to_end(&mut bytes).map_err(scratch)?;
        Ok(bytes)
    }
}

impl Write for Blob {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.data.write_all(bytes)?;
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.data.flush()
    }
}

/// One download's size limit and progress. Dropping it reports the end.
pub struct Transfer<'a> {
    events: &'a Events,
    location: &'a str,
    total: Option<u64>,
    bytes: u64,
}

impl<'a> Transfer<'a> {
    pub(super) fn new(events: &'a Events, location: &'a str, total: Option<u64>) -> Self {
        Self {
            events,
            location,
            total,
            bytes: 0,
        }
    }

    /// Shows another program's download, whose bytes cannot be counted, until it is dropped.
    pub fn unmetered(events: &'a Events, location: &'a str) -> Self {
        let transfer = Self::new(events, location, None);
        transfer.report(false);
        transfer
    }

    /// Collects a body of at most `limit` bytes.
    pub(super) async fn receive(
        mut self,
        body: impl Stream<Item = Result<bytes::Bytes, FetchFailure>>,
        limit: u64,
    ) -> Result<Blob, FetchFailure> {
        self.check(self.total.unwrap_or(0), limit)?;
        self.report(false);
        let mut body = std::pin::pin!(body);
        let mut blob = Blob::empty();
        while let Some(chunk) = body.next().await {
            let chunk = chunk?;
            let step = self.bytes / PROGRESS_STEP;
            self.bytes = self.bytes.saturating_add(chunk.len() as u64);
            self.check(self.bytes, limit)?;
            blob.write_all(&chunk).map_err(scratch)?;
            if self.bytes / PROGRESS_STEP > step {
                self.report(false);
            }
        }
        Ok(blob)
    }

    fn check(&self, size: u64, limit: u64) -> Result<()> {
        if size <= limit {
            return Ok(());
        }
        let (location, limit) = (self.location, limit >> 20);
        let message = format!("{location} is larger than the limit of {limit} MiB");
        Err(Error::new(code::net::TOO_LARGE, message).hint("check that the address is right"))
    }

    fn report(&self, finished: bool) {
        self.events.emit(EventKind::Download {
            location: self.location.to_owned(),
            bytes: self.bytes,
            total: self.total,
            finished,
        });
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.report(true);
    }
}

/// The error for a failure in the temporary folder.
pub fn scratch(error: io::Error) -> Error {
    let message = format!("cannot keep a download in the temporary folder: {error}");
    Error::new(code::net::SCRATCH, message).hint("free some space, or point TMPDIR elsewhere")
}
