//! Reads a tar stream, compressed or not, within limits.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use tar::EntryType;

use super::archive::{Archive, Item, confined};
use super::limits::{MAX_BYTES, MAX_ENTRIES, MAX_FILE};
use diagnostics::{Error, Result, code};

/// The most bytes of headers before a file. The tar reader holds long names and attributes in memory.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_NAME: usize = 1024;
const BLOCK: u64 = 512;
/// Enough for `xz -9`.
const XZ_MEMORY_KIB: u32 = 96 << 10;

/// How much an archive may unpack to.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub bytes: u64,
    pub entries: u64,
}

impl Limits {
    /// For a source's archive, which may hold many charts.
    pub const SOURCE: Self = Self {
        bytes: 256 << 20,
        entries: MAX_ENTRIES,
    };
    /// For the files of one git commit, which come uncompressed.
    pub const REPOSITORY: Self = Self {
        bytes: 4 << 30,
        entries: 1_000_000,
    };
    /// For a packaged subchart.
    pub(super) const CHART: Self = Self {
        bytes: MAX_BYTES,
        entries: MAX_ENTRIES,
    };

    fn exceeded(self) -> Error {
        let message = format!(
            "the archive unpacks to over {} MiB or {} files",
            self.bytes >> 20,
            self.entries
        );
        Error::new(code::chart::TOO_LARGE, message).hint("pack only the charts")
    }
}

impl Archive {
    /// Unpacks plain, gzip, bzip2 or xz tar, told apart by its first bytes. Blocking.
    pub fn unpack(input: impl Read, limits: Limits) -> Result<Self> {
        let (allowance, taken) = (Cell::new(MAX_HEADERS), Cell::new(0));
        let mut tar = tar::Archive::new(Metered {
            inner: decompress(input).map_err(damaged)?,
            allowance: &allowance,
            taken: &taken,
        });
        let (mut archive, mut body, mut declared) = (Self::empty(), Vec::new(), 0_u64);
        for entry in tar.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            // Checked before the body is inflated. Sparse files declare more than they take.
            declared = declared.max(taken.get()).saturating_add(entry.size());
            if declared > limits.bytes || archive.items() >= limits.entries {
                return Err(limits.exceeded());
            }
            allowance.set(entry.size());
            read_body(&mut entry, &mut body).map_err(damaged)?;
            allowance.set(MAX_HEADERS);
            archive.add(&entry, &body)?;
        }
        // A tar cut between two files would pass for a chart with fewer templates. A whole one
        // has a second end block, and reading past that checks the compressor's checksum.
        if io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)? < BLOCK {
            return Err(damaged("it ends too early"));
        }
        archive.unpacked = declared;
        Ok(archive)
    }

    fn add(&mut self, entry: &tar::Entry<'_, impl Read>, body: &[u8]) -> Result<()> {
        let (name, target) = (
            entry.path_bytes(),
            entry.link_name_bytes().unwrap_or_default(),
        );
        if name.len().max(target.len()) > MAX_NAME {
            return Err(damaged(format!("a name is over {MAX_NAME} bytes long")));
        }
        let (name, target) = (
            String::from_utf8_lossy(&name),
            String::from_utf8_lossy(&target),
        );
        let item = match entry.header().entry_type() {
            EntryType::Directory => Item::Folder,
            EntryType::Regular if name.ends_with('/') => Item::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => match entry.size()
            {
                ..=MAX_FILE => self.store(body)?,
                size => Item::File { offset: 0, size },
            },
            EntryType::Symlink => Item::Link(target.as_ref().into()),
            EntryType::Link => match self.item(&confined(&target)?) {
                Some(item) => item.clone(),
                None => return Err(damaged(format!("`{name}` links to a missing file"))),
            },
            // Devices, pipes and global headers are nothing that a chart can use.
            _ => return Ok(()),
        };
        self.insert(&confined(&name)?, item)
    }
}

/// Reads an entry to its end, keeping it only if a chart may hold a file of its size.
fn read_body(entry: &mut tar::Entry<'_, impl Read>, body: &mut Vec<u8>) -> io::Result<()> {
    body.clear();
    let read = match entry.size() {
        ..=MAX_FILE => entry.read_to_end(body)? as u64,
        _ => io::copy(entry, &mut io::sink())?,
    };
    match read == entry.size() {
        true => Ok(()),
        false => Err(io::Error::other("it ends too early")),
    }
}

fn decompress<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    Ok(match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(Members::new(input, GzDecoder::new, GzDecoder::into_inner)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            Box::new(Members::new(input, BzDecoder::new, BzDecoder::into_inner))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new_mem_limit(
            input,
            true,
            XZ_MEMORY_KIB,
        )),
        [b'P', b'K', 3, 4, ..] => return Err(io::Error::other("it is a zip file")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => return Err(io::Error::other("it is a zstd file")),
        [] => return Err(io::Error::other("it is empty")),
        [b'<', ..] => return Err(io::Error::other("it looks like a web page")),
        _ => Box::new(input),
    })
}

/// Compressed streams one after another, up to the zeros with which BSD tar pads what it pipes.
struct Members<R, D> {
    decoder: Option<D>,
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<R, D> Members<R, D> {
    fn new(input: R, open: fn(R) -> D, close: fn(D) -> R) -> Self {
        let decoder = Some(open(input));
        Self {
            decoder,
            open,
            close,
        }
    }
}

impl<R: BufRead, D: Read> Read for Members<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let read = decoder.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            if let Some(mut input) = self.decoder.take().map(self.close)
                && !matches!(input.fill_buf()?, [] | [0, ..])
            {
                self.decoder = Some((self.open)(input));
            }
        }
        Ok(0)
    }
}

/// Counts bytes, and fails once more are read than were allowed.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
    taken: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        let left = left.ok_or_else(|| io::Error::other("a header or its padding is over 1 MiB"))?;
        self.allowance.set(left);
        self.taken.set(self.taken.get().saturating_add(read as u64));
        Ok(read)
    }
}

fn damaged(why: impl std::fmt::Display) -> Error {
    // The tar reader quotes the bytes that it could not make sense of.
    let why = why.to_string();
    let why = match why.contains("numeric field") || why.contains("entire block") {
        true => "it has no valid tar header",
        false => &why,
    };
    Error::new(
        code::chart::BAD_ARCHIVE,
        format!("cannot unpack the archive: {why}"),
    )
    .hint("it must be a whole tar file: plain, gzip, bzip2 or xz")
}
