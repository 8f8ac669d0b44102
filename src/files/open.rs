//! From a path to its content: text in UTF-8, whatever it was packed in, or a Parquet file.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    os::unix::fs::MetadataExt,
    path::Path,
};

use anyhow::{Result, bail, ensure};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;

use super::archive;
use crate::record::ReadOptions;

pub type Bytes = Box<dyn Read + Send>;

pub enum Content {
    Text(Bytes),
    Parquet(File),
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Gzip,
    Zstd,
    /// A zip archive, which a modern workbook is too, or an old workbook.
    Archive,
    Parquet,
    /// It cannot be read.
    Other,
}

/// How each kind of file begins, and what to call it.
const SIGNATURES: &[(&[u8], Packing, &str)] = &[
    (b"\x1f\x8b", Packing::Gzip, "compressed with gzip"),
    (b"\x28\xb5\x2f\xfd", Packing::Zstd, "compressed with zstd"),
    (b"PK\x03\x04", Packing::Archive, "a zip archive or a workbook"),
    (b"\xd0\xcf\x11\xe0", Packing::Archive, "an Excel workbook"),
    (b"PAR1", Packing::Parquet, "a Parquet file"),
    (b"BZh91AY", Packing::Other, "compressed with bzip2"),
    (b"\xfd7zXZ\0", Packing::Other, "compressed with xz"),
    (b"\x04\x22\x4d\x18", Packing::Other, "compressed with LZ4"),
    (b"7z\xbc\xaf", Packing::Other, "a 7z archive"),
    (b"Rar!\x1a", Packing::Other, "a RAR archive"),
    (b"ARROW1", Packing::Other, "an Arrow or Feather file"),
    (b"FEA1", Packing::Other, "a Feather file"),
    (b"\x89HDF", Packing::Other, "an HDF5 file"),
    (b"\x93NUMPY", Packing::Other, "a NumPy array"),
    (b"\x80\x04\x95", Packing::Other, "a Python pickle"),
    (b"\x80\x05\x95", Packing::Other, "a Python pickle"),
    (b"SQLite format 3", Packing::Other, "an SQLite database"),
    (b"%PDF-", Packing::Other, "a PDF document"),
    (b"<?xml", Packing::Other, "an XML document"),
    (b"<!DOCTYPE", Packing::Other, "a web page"),
    (b"<html", Packing::Other, "a web page"),
];

fn identify(start: &[u8]) -> Option<(Packing, &'static str)> {
    // The fourth byte of bzip2 is its block size, and the mark of tar comes after the first file's name.
    let start = match start {
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => b"BZh91AY",
        _ if start.get(257..263).is_some_and(|mark| mark == b"ustar\0" || mark == b"ustar ") => {
            return Some((Packing::Other, "a tar archive"));
        }
        _ => start,
    };
    SIGNATURES.iter().find(|(signature, ..)| start.starts_with(signature)).map(|&(_, packing, name)| (packing, name))
}

/// Fails, and says what the bytes are, if they begin like a kind of file that is not text.
pub fn refuse_binary(start: &[u8]) -> Result<()> {
    identify(start).map_or(Ok(()), |(_, name)| bail!("this is {name}: unpack it, or save it as CSV"))
}

/// Whether the path can be read only once, as standard input (`-`) and pipes can.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Whether writing to one path would change the file at the other, whether or not it exists yet.
pub fn is_same_file(left: &Path, right: &Path) -> bool {
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        let target = path.read_link().map_or(Some(path.clone()), |link| Some(path.parent()?.join(link)))?;
        Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
    };
    match (left.metadata(), right.metadata()) {
        (Ok(left), Ok(right)) => left.is_file() && (left.dev(), left.ino()) == (right.dev(), right.ino()),
        (Err(_), Err(_)) => place(left).is_some_and(|place_of_left| Some(place_of_left) == place(right)),
        _ => false,
    }
}

pub fn open(path: &Path, options: &ReadOptions, progress: &ProgressBar) -> Result<Content> {
    let raw: Bytes = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut raw = BufReader::with_capacity(1 << 16, progress.wrap_read(raw));
    let bytes: Bytes = match identify(raw.fill_buf()?) {
        Some((Packing::Gzip, _)) => Box::new(MultiGzDecoder::new(raw)),
        Some((Packing::Zstd, _)) => Box::new(zstd::Decoder::with_buffer(raw)?),
        Some((packing @ (Packing::Archive | Packing::Parquet), name)) => {
            ensure!(!is_stream(path), "this is {name}, which cannot be read from a pipe: give its path");
            return match packing {
                Packing::Parquet => Ok(Content::Parquet(File::open(path)?)),
                _ => archive::open(path, options).map(Content::Text),
            };
        }
        _ => Box::new(raw),
    };
    text(bytes, options).map(Content::Text)
}

/// Decodes bytes to UTF-8, by the encoding that the options or a byte-order mark name.
pub fn text<'a>(mut bytes: impl Read + Send + 'a, options: &ReadOptions) -> Result<Box<dyn Read + Send + 'a>> {
    let mut start = Vec::new();
    (&mut bytes).take(512).read_to_end(&mut start)?;
    refuse_binary(&start)?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(Some(options.text_encoding()?.unwrap_or(UTF_8))).bom_override(true);
    Ok(Box::new(decoder.build_with_buffer(Cursor::new(start).chain(bytes), vec![0; 1 << 16])?))
}

/// The name of the series in a file that names none.
pub fn series_name(path: &Path) -> String {
    let name = path.file_name().filter(|&name| name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
    let has_inner_ending = |inner: &&str| {
        [".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson"].iter().any(|ending| inner.ends_with(ending))
    };
    let inner = [".zst", ".zip"].iter().find_map(|ending| name.strip_suffix(ending)).filter(has_inner_ending);
    let name = name.strip_suffix(".gz").or(inner).unwrap_or(&name);
    Path::new(name).file_stem().map_or(name.into(), |stem| stem.to_string_lossy()).into_owned()
}
