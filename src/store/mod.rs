//! Files on disk: bounded reads, and writes that leave the old file or the whole new one.

pub mod folder;
pub mod history;
pub mod kernel;
pub mod lock;
pub mod memory;
mod network;
pub mod state;
pub mod write;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::import::text;
use crate::model::snapshot::Snapshot;
use memory::{Kept, Watched};
pub use write::{
    WriteError, ensure_writable, is_special, write, write_and_back_up, write_text, write_topology,
};

/// For topology files, state and the like.
pub const SMALL: u64 = 64 << 20;
/// An `[[expect]]` and a silence for each of 25,200 nodes take 7 MB, and 33 times that to parse.
pub const SETTINGS: u64 = 16 << 20;
/// 300,000 rows of 800 bytes.
pub const PLAN: u64 = 256 << 20;
const GZIP: &[u8] = &[0x1f, 0x8b];

/// A file, or standard input for `-`, unpacked if it is gzip.
fn unpacked(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let source: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    unpack(source)
}

fn unpack(source: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
    let mut source = BufReader::new(source);
    Ok(match source.fill_buf()?.starts_with(GZIP) {
        true => Box::new(MultiGzDecoder::new(source)),
        false => Box::new(source),
    })
}

/// Fails once more than `limit` bytes have come.
pub struct Bounded {
    source: io::Take<Box<dyn Read + Send>>,
    limit: u64,
}

pub fn over(limit: u64) -> io::Error {
    io::Error::other(format!("it is over the limit of {} MiB", limit >> 20))
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.source.read(buffer) {
            _ if self.source.limit() == 0 => Err(over(self.limit)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(io::Error::other("the gzip data is cut off"))
            }
            read => read,
        }
    }
}

fn bounded(path: &Path, limit: u64) -> io::Result<Bounded> {
    Ok(Bounded { source: unpacked(path)?.take(limit + 1), limit })
}

/// The size that a gzip file gives at its end. That of a file that is cut off is arbitrary.
fn stated_size(path: &Path, length: u64) -> Option<u64> {
    let file = File::open(path).ok()?;
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, 0).ok().filter(|()| bytes.starts_with(GZIP))?;
    file.read_exact_at(&mut bytes, length.checked_sub(4)?).ok()?;
    Some(u32::from_le_bytes(bytes).into())
}

pub fn open(path: &Path, limit: u64) -> io::Result<BufReader<Bounded>> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file() && path != Path::new("-"));
    if let Some(length) = file.map(|file| file.len()) {
        if length > limit {
            return Err(over(limit));
        }
        // Unpacking alone takes no memory, and a fraction of the time of parsing.
        if stated_size(path, length).is_some_and(|size| size > limit) {
            io::copy(&mut bounded(path, limit)?, &mut io::sink())?;
        }
    }
    Ok(BufReader::with_capacity(1 << 16, bounded(path, limit)?))
}

/// As `open`, for what is no file.
pub fn open_stream(source: Box<dyn Read + Send>, limit: u64) -> io::Result<BufReader<Bounded>> {
    Ok(BufReader::with_capacity(
        1 << 16,
        Bounded { source: unpack(source)?.take(limit + 1), limit },
    ))
}

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path, limit)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that someone wrote, such as a topology.
pub fn read_text(path: &Path) -> io::Result<String> {
    text_of(open(path, SMALL)?)
}

pub fn text_of(mut source: impl BufRead) -> io::Result<String> {
    refuse_archive(source.fill_buf()?)?;
    text::read(source)
}

/// As `text_of`, for a file that may be larger than the memory.
pub fn large_text_of(source: impl Read) -> io::Result<String> {
    text_of(Watched::new(source, Kept::Text).buffered())
}

/// A stream of any length, with UTF-16 that has a byte-order mark turned into UTF-8.
pub fn stream(path: &Path) -> io::Result<impl Read + Send + use<>> {
    let mut source = BufReader::new(unpacked(path)?);
    refuse_archive(source.fill_buf()?)?;
    Ok(text::utf8(Watched::new(source, Kept::Values)))
}

/// Scanned as it is, it would pass for a log with no error.
fn refuse_archive(start: &[u8]) -> io::Result<()> {
    const ARCHIVES: [(&[u8], &str); 7] = [
        (b"\xfd7zXZ", "xz"),
        (b"BZh", "bzip2"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (b"\x04\x22\x4d\x18", "lz4"),
        (b"PK\x03\x04", "zip"),
        (b"7z\xbc\xaf", "7z"),
        (b"LPKSHHRH", "journald"),
    ];
    match ARCHIVES.iter().find(|(magic, _)| start.starts_with(magic)) {
        Some((_, name)) => {
            Err(io::Error::other(format!("it is packed by {name}; give it as text or gzip")))
        }
        None => Ok(()),
    }
}

/// Compressed if the name ends in `.gz`.
pub fn write_snapshot(path: &Path, snapshot: &Snapshot) -> Result<(), WriteError> {
    write(path, |out| {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return snapshot_to(out, snapshot);
        }
        let mut packed = BufWriter::new(GzEncoder::new(out, flate2::Compression::fast()));
        snapshot_to(&mut packed, snapshot)?;
        packed.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
    })
}

pub fn snapshot_to(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    crate::report::json::write(out, snapshot)?;
    out.write_all(b"\n")
}

/// The path with this added to its name.
pub fn beside(path: &Path, ending: &str) -> std::path::PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
