//! A booking system's export of positions, which is taken whole or not at all.
//!
//! A CSV file does not say where it ends, so one that was cut short is known by how it differs from the last one.

mod columns;
mod renames;
mod table;

use std::{fs::File, io::Read, os::unix::fs::MetadataExt, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
pub use renames::{Change, Renames};
use serde::Deserialize;
use table::Table;

use crate::{
    engine::{BookPositions, FileEnding, PositionsSource, position_faults},
    files::{self, Stamp},
    record::{DecimalMark, ReadOptions},
};

/// A file is read once nothing has been written to it for this long.
const QUIET: Duration = Duration::from_secs(1);
const MAX_BYTES: u64 = 256 << 20;

/// What a file leaves open about its text.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TextOptions {
    pub encoding: Option<String>,
    pub decimal: Option<DecimalMark>,
}

#[derive(Debug, Clone)]
pub struct PositionsFile {
    pub path: PathBuf,
    /// The `[[book]]`s that name it, of which there is at least one.
    pub owners: Vec<String>,
    pub options: TextOptions,
}

/// What a file held at one moment.
pub struct Export {
    table: Table,
    identity: u64,
    was_renamed: bool,
}

impl PositionsFile {
    /// Blocks for a moment if the file has only just been written. `change` is what [`Renames`] says of it.
    pub fn read(&self, change: Option<Change>) -> Result<Export> {
        // Opening a pipe would wait for its writer.
        ensure!(self.path.metadata()?.is_file(), "it is not a regular file");
        let file = File::open(&self.path)?;
        let metadata = file.metadata()?;
        let stamp = Stamp::of(&metadata);
        // A write sets both of these times, and a rename only the first.
        let has_later_change = (metadata.ctime(), metadata.ctime_nsec()) > (metadata.mtime(), metadata.mtime_nsec());
        let age = stamp.modified.and_then(|time| time.elapsed().ok()).unwrap_or_default();
        std::thread::sleep(QUIET.saturating_sub(age));
        let options = ReadOptions { encoding: self.options.encoding.clone(), ..ReadOptions::default() };
        let mut text = String::new();
        files::text(&file, &options)?.take(MAX_BYTES).read_to_string(&mut text)?;
        ensure!((text.len() as u64) < MAX_BYTES, "a positions file may have at most {MAX_BYTES} bytes");
        ensure!(Stamp::of(&file.metadata()?) == stamp, "it is still being written");
        let table = Table::read(&text, &self.owners, self.options.decimal)?;
        let was_renamed = change.filter(|it| it.identity == stamp.identity).map_or(has_later_change, |it| it.is_rename);
        Ok(Export { table, identity: stamp.identity, was_renamed })
    }
}

impl Export {
    pub fn books(&self) -> impl Iterator<Item = &str> {
        self.table.books.keys().map(String::as_str)
    }

    /// The line that first names the book, or that first gives it that member.
    pub fn line_of(&self, book: &str, member: Option<&str>) -> usize {
        self.table.line_of(book, member)
    }

    /// Fails if it looks like a part of a file whose last whole version was `last`.
    pub fn refuse_if_cut(&self, last: &PositionsSource) -> Result<()> {
        let (new, old, line) = (&self.table.ending, &last.ending, self.table.last_line);
        ensure!(
            new.has_end_row || new.has_line_break || !old.has_line_break,
            "line {line} has no line break, unlike the last version's last line, so it may be cut short"
        );
        ensure!(
            new.has_end_row || !old.has_end_row,
            "it stops at line {line} without the END row that the last version had"
        );
        if new.has_end_row || self.was_renamed && self.identity != last.identity {
            return Ok(());
        }
        let FileEnding { last_book, last_series, .. } = old;
        ensure!(
            new.rows >= old.rows || self.table.count_rows(last_book, last_series) >= old.last_position_rows,
            "it stops at line {line}, with {} rows where there were {} and without the last of them ({last_series:?} \
             in {last_book:?}), so it may be cut short. If it is whole, add a last row that says END, or write it \
             under another name and rename it",
            new.rows,
            old.rows
        );
        Ok(())
    }

    /// Fails if its books cannot stand beside `others`.
    pub fn check_beside(&self, others: &BookPositions) -> Result<()> {
        let own = &self.table.books;
        let lookup = |name: &str| own.get(name).or(others.get(name));
        for (book, positions) in own {
            let at = |member| format!("line {}", self.line_of(book, member));
            if others.contains_key(book) {
                bail!("{}: the book {book:?} gets its positions from the config or from another file", at(None));
            }
            if let Some((name, fault)) = positions.iter().find_map(|(name, it)| Some((name, it.fault(name, &lookup)?)))
            {
                bail!("{}: {fault}", at(Some(name)));
            }
            position_faults(book, &lookup)
                .pop()
                .map_or(Ok(()), |fault| Err(anyhow::anyhow!(fault)))
                .context(at(None))?;
        }
        let fault = others.keys().find_map(|book| Some((book, position_faults(book, &lookup).pop()?)));
        fault.map_or(Ok(()), |(book, fault)| bail!("it does not fit the book {book:?}: {fault}"))
    }

    pub fn into_books(self) -> (BookPositions, PositionsSource) {
        let Table { books, ending, .. } = self.table;
        let source = PositionsSource { books: books.keys().cloned().collect(), identity: self.identity, ending };
        (books, source)
    }
}
