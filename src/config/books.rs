//! The books of a config: those that it states, and those that its positions files give.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Config;
use crate::{
    engine::{BookPositions, Positions, PositionsSource, Rules, position_faults},
    positions_file::{Export, PositionsFile, TextOptions},
};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BookConfig {
    pub name: String,
    pub positions: Option<Positions>,
    pub positions_file: Option<PathBuf>,
    #[serde(default)]
    pub read: TextOptions,
}

/// What each positions file has given, by the first `[[book]]` that names it.
pub type FileBooks = BTreeMap<String, (BookPositions, PositionsSource)>;

impl Config {
    pub fn positions_files(&self) -> Vec<PositionsFile> {
        let mut files: Vec<PositionsFile> = Vec::new();
        for (book, path) in self.book.iter().filter_map(|book| Some((book, book.positions_file.clone()?))) {
            match files.iter_mut().find(|file| file.path == path) {
                Some(file) => file.owners.push(book.name.clone()),
                None => files.push(PositionsFile { path, owners: vec![book.name.clone()], options: book.read.clone() }),
            }
        }
        files
    }

    /// Reads every positions file, for a command that has no older positions to fall back on.
    pub fn with_positions(mut self) -> Result<Self> {
        for file in self.positions_files() {
            let outcome = file.read(None).and_then(|export| self.take_positions(&file, export));
            outcome.with_context(|| file.path.display().to_string())?;
        }
        Ok(self)
    }

    /// Starts from the positions that its files last gave under `rules`, which stand if a file is faulty now.
    pub fn keep_positions(&mut self, rules: &Rules) {
        for file in self.positions_files() {
            let Some(source) = rules.positions_sources.get(&file.owners[0]) else { continue };
            let is_taken = |name: &str| self.book.iter().any(|it| it.name == name && !file.owners.contains(&it.name));
            let kept = source.books.iter().filter(|name| !is_taken(name));
            let books: BookPositions =
                kept.filter_map(|name| Some((name.clone(), rules.books.get(name)?.clone()))).collect();
            if file.owners.iter().all(|owner| books.contains_key(owner)) {
                self.file_books.insert(file.owners[0].clone(), (books, source.clone()));
            }
        }
    }

    /// Whether it has positions from that file which fit its other books.
    pub fn has_positions_from(&self, file: &PositionsFile) -> bool {
        let books = self.books(None);
        self.file_books.contains_key(&file.owners[0])
            && books.keys().all(|book| position_faults(book, &|name| books.get(name)).is_empty())
    }

    /// Changes nothing if it fails.
    pub fn take_positions(&mut self, file: &PositionsFile, export: Export) -> Result<()> {
        self.file_books.get(&file.owners[0]).into_iter().try_for_each(|(_, last)| export.refuse_if_cut(last))?;
        export.check_beside(&self.books(Some(file)))?;
        self.file_books.insert(file.owners[0].clone(), export.into_books());
        Ok(())
    }

    /// Every book but those of the file `except`. A book whose file has not been read is empty.
    pub(super) fn books(&self, except: Option<&PositionsFile>) -> BookPositions {
        let is_wanted = |name: &String| except.is_none_or(|file| !file.owners.contains(name));
        let stated = self.book.iter().filter(|book| is_wanted(&book.name));
        let stated = stated.map(|book| (book.name.clone(), book.positions.clone().unwrap_or_default()));
        let given = self.file_books.iter().filter(|(owner, _)| is_wanted(owner));
        stated.chain(given.flat_map(|(_, (books, _))| books.clone())).collect()
    }

    pub(super) fn positions_sources(&self) -> BTreeMap<String, PositionsSource> {
        let source = |(books, last): &(BookPositions, PositionsSource)| PositionsSource {
            books: books.keys().cloned().collect(),
            ..last.clone()
        };
        self.file_books.iter().map(|(owner, given)| (owner.clone(), source(given))).collect()
    }
}
