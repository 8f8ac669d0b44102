//! The text of one file of a zip archive, or of one sheet of a workbook, which is written out as CSV.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::Path,
    sync::mpsc,
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, Range, Reader, SheetVisible};
use zip::ZipArchive;

use super::open::{self, Bytes};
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
    Ok(Box::new(Cursor::new(as_csv(&sheet(path, options)?)?)))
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

fn sheet(path: &Path, options: &ReadOptions) -> Result<Range<Data>> {
    let bytes = std::fs::read(path)?;
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..]))
        .context("the workbook is damaged or locked with a password")?;
    let names = workbook.sheet_names();
    let is_visible = |&index: &usize| workbook.sheets_metadata()[index].visible == SheetVisible::Visible;
    let visible: Vec<usize> = (0..names.len()).filter(is_visible).collect();
    // A sheet of notes or a chart has no column of numbers.
    let has_table = |&index: &usize| {
        let is_number = |cell: &Data| {
            matches!(cell, Data::Int(_) | Data::Float(_))
                || matches!(cell, Data::String(text) if text.starts_with(|first: char| first.is_ascii_digit()))
        };
        let rows = |range: Range<Data>| range.rows().filter(|row| row.iter().any(is_number)).take(3).count();
        workbook.worksheet_range(&names[index]).is_ok_and(|range| rows(range) == 3)
    };
    let is_settled = visible.len() == 1 || options.sheet.is_some();
    let likely = if is_settled { visible } else { visible.into_iter().filter(has_table).collect() };
    Ok(workbook.worksheet_range(&names[choose(&names, &likely, "sheet", options)?])?)
}

/// Each row keeps its number as its line's.
fn as_csv(range: &Range<Data>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(vec![b'\n'; range.start().map_or(0, |(row, _)| row as usize)]);
    range.rows().try_for_each(|row| writer.write_record(row.iter().map(cell_text)))?;
    Ok(writer.into_inner()?)
}

fn cell_text(cell: &Data) -> String {
    match cell {
        // A fourth decimal keeps 34.559 from being thousands where cells of text have decimal commas.
        Data::Float(number) => match number.to_string() {
            text if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) => text + "0",
            text => text,
        },
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let (date, clock) =
                (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}.{milli:03}"));
            match time.as_f64() {
                days if days < 1.0 => clock,
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {clock}"),
            }
        }
        other => other.to_string().replace(['\n', '\r'], " "),
    }
}
