//! From a path to UTF-8 bytes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;

use super::FileOptions;

pub type Text = Box<dyn Read + Send>;

/// Whether the path can be read only once, as standard input (`-`) and pipes can.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

pub fn open(path: &Path, options: &FileOptions, progress: &ProgressBar) -> Result<Text> {
    let raw: Text = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut raw = BufReader::with_capacity(1 << 16, progress.wrap_read(raw));
    let bytes: Text = match raw.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(raw)),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            bail!("this is a workbook or a zip archive: save it as CSV")
        }
        [b'P', b'A', b'R', b'1', ..] => bail!("this is a Parquet file: export it as CSV"),
        _ => Box::new(raw),
    };
    let named =
        |label: &String| Encoding::for_label(label.as_bytes()).with_context(|| format!("{label:?} is no encoding"));
    let encoding = options.encoding.as_ref().map_or(Ok(UTF_8), named)?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(Some(encoding)).bom_override(true).build_with_buffer(bytes, vec![0; 1 << 16])?))
}

/// The name of the series in a file that names none.
pub fn series_name(path: &Path) -> String {
    let name = path.file_name().filter(|&name| name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    Path::new(name).file_stem().map_or(name.into(), |stem| stem.to_string_lossy()).into_owned()
}
