//! The text of one file of a zip archive, or of one sheet of a workbook.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::Path,
    sync::mpsc,
};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::{
    open::{self, Bytes},
    workbook::Workbook,
};
use crate::record::{ReadOptions, excerpt};

/// A workbook is held in memory, so it may be only this large unpacked.
const MOST_WORKBOOK_BYTES: u128 = 1 << 30;
const PIECE_BYTES: u64 = 1 << 18;

pub fn open(path: &Path, options: &ReadOptions) -> Result<Bytes> {
    let mut signature = [0; 2];
    File::open(path)?.read_exact(&mut signature)?;
    if &signature == b"PK" {
        let zip = ZipArchive::new(BufReader::new(File::open(path)?)).context("the zip archive is damaged")?;
        let names = zip.file_names().map(|name| Ok(name?.into_owned())).collect::<Result<Vec<String>>>()?;
        if !names.iter().any(|name| name.starts_with("xl/workbook.") || name == "content.xml") {
            return open::text(member(zip, &names, options)?, options);
        }
        let is_small = zip.decompressed_size().is_none_or(|size| size <= MOST_WORKBOOK_BYTES);
        ensure!(is_small, "the workbook is larger than 1 GiB unpacked: save its sheet as CSV");
    }
    let bytes = std::fs::read(path)?;
    let mut workbook = Workbook::open(&bytes)?;
    let (names, likely) = (workbook.names(), workbook.likely_sheets(options));
    let name = &names[choose(&names, &likely, "sheet", options)?];
    Ok(Box::new(Cursor::new(workbook.as_csv(name, options)?)))
}

/// The index of the part that `--sheet` names, or else of the only `likely` one.
fn choose(names: &[String], likely: &[usize], part: &str, options: &ReadOptions) -> Result<usize> {
    let listed = |indexes: &mut dyn Iterator<Item = usize>| {
        indexes.take(12).map(|index| excerpt(&names[index])).collect::<Vec<_>>().join(", ")
    };
    match (&options.sheet, likely) {
        (Some(wanted), _) => names.iter().position(|name| name == wanted).with_context(|| {
            format!("there is no {part} {}. There are {}", excerpt(wanted), listed(&mut (0..names.len())))
        }),
        (None, [only]) => Ok(*only),
        (None, []) => bail!("no {part} holds a table"),
        (None, [first, ..]) => bail!(
            "there is more than one {part} ({}): choose one, as in --sheet {:?}",
            listed(&mut likely.iter().copied()),
            names[*first]
        ),
    }
}

/// A member borrows its archive, so a thread that owns both unpacks it.
fn member(mut zip: ZipArchive<BufReader<File>>, names: &[String], options: &ReadOptions) -> Result<Pieces> {
    let is_data = |index: &usize| {
        let file_name = names[*index].rsplit('/').next().unwrap_or_default().to_lowercase();
        !file_name.is_empty() && ![".", "readme", "license"].iter().any(|start| file_name.starts_with(start))
    };
    let index = choose(names, &(0..names.len()).filter(is_data).collect::<Vec<_>>(), "file", options)?;
    let (sender, pieces) = mpsc::sync_channel(2);
    std::thread::Builder::new().spawn(move || {
        let mut unpack = || {
            let mut member = zip.by_index(index)?;
            loop {
                let mut piece = Vec::new();
                if (&mut member).take(PIECE_BYTES).read_to_end(&mut piece)? == 0 || sender.send(Ok(piece)).is_err() {
                    return Ok(());
                }
            }
        };
        unpack().unwrap_or_else(|error| _ = sender.send(Err(error)));
    })?;
    Ok(Pieces { pieces, piece: Cursor::default() })
}

struct Pieces {
    pieces: mpsc::Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece = Cursor::new(self.pieces.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.piece.read(buffer)
    }
}
