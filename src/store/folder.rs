//! The locked state directory and its numbered files.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

/// Raise it, and migrate, whenever stored state changes in a way that serde's defaults do not cover.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy)]
pub enum Part {
    Snapshot,
    Log,
    Events,
}

impl Part {
    fn prefix(self) -> &'static str {
        ["snapshot-", "log-", "events-"][self as usize]
    }
}

#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let mut builder = fs::DirBuilder::new();
        // Positions and P&L are nobody else's business.
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700).recursive(true).create(path)?;
        let lock = File::create(path.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("it is locked by another tailwatch: stop that one, or give this one its own --state-dir")
            }
            other => other?,
        }
        let folder = Self { path: path.to_owned(), _lock: lock };
        if folder.is_established() {
            let text = fs::read_to_string(path.join("format")).unwrap_or_default();
            let format: u32 = text.trim().parse().context("its `format` file is damaged: restore it from a backup")?;
            if format > FORMAT {
                bail!("it has state format {format}, and this tailwatch reads up to {FORMAT}: run a newer version");
            }
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has ever held state.
    pub(super) fn is_established(&self) -> bool {
        self.path.join("format").exists()
    }

    pub(super) fn establish(&self) -> io::Result<()> {
        self.replace(&self.path.join("format"), |file| writeln!(file, "{FORMAT}"))
    }

    pub(super) fn file(&self, part: Part, number: u64) -> PathBuf {
        self.path.join(format!("{}{number:012}", part.prefix()))
    }

    /// Ascending.
    pub(super) fn numbers(&self, part: Part) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            numbers.extend(
                entry?.file_name().to_str().and_then(|name| name.strip_prefix(part.prefix())?.parse::<u64>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn remove_before(&self, part: Part, number: u64) -> io::Result<()> {
        self.numbers(part)?
            .into_iter()
            .take_while(|&old| old < number)
            .try_for_each(|old| fs::remove_file(self.file(part, old)))
    }

    /// Opens a file to write at any position, and makes sure that its name is durable.
    pub(super) fn open_file(&self, part: Part, number: u64) -> io::Result<File> {
        let file = File::options().create(true).truncate(false).write(true).open(self.file(part, number))?;
        self.sync()?;
        Ok(file)
    }

    /// Writes a file that appears whole or not at all.
    pub(super) fn replace(&self, path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let draft = self.path.join("draft");
        let written = File::create(&draft).and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()));
        written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))?;
        self.sync()
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}
