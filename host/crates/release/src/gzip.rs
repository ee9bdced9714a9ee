//! The compression of stored revisions, which Helm and Tiller share (pkg/storage/driver/util.go).

use std::io::{self, Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

/// A stored revision is at most 1 MiB; no real one unpacks to anywhere near this.
const MAX_UNPACKED: u64 = 128 << 20;

pub(crate) fn compress(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Bytes that are not gzip are returned as they are, since Helm also reads uncompressed revisions.
pub(crate) fn decompress(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    GzDecoder::new(bytes.as_slice())
        .take(MAX_UNPACKED)
        .read_to_end(&mut plain)?;
    Ok(plain)
}
