//! The state directory and its files, which only their owner can read.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

/// Raise it, and migrate, whenever stored state changes in a way that serde's defaults do not cover.
pub const FORMAT: u32 = 2;
pub const DEFAULT_DIR: &str = "tailwatch-state";

pub(super) const FORMAT_FILE: &str = "format";
pub(super) const COMMITTED_FILE: &str = "committed";
pub(super) const INDEX_FILE: &str = "journal-index";
const PRIVATE: u32 = 0o600;

/// What a directory holds, according to its `format` file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Contents {
    /// No input has been stored yet.
    Nothing,
    Format1,
    /// An upgrade was interrupted. The old state is whole in its own subdirectory.
    Upgrading,
    Current,
}

/// The kinds of numbered file.
#[derive(Debug, Clone, Copy)]
pub(super) enum FileKind {
    Snapshot,
    Log,
    Events,
}

impl FileKind {
    pub const ALL: [Self; 3] = [Self::Snapshot, Self::Log, Self::Events];

    pub fn name(self, number: u64) -> String {
        format!("{}{number:012}", self.prefix())
    }

    fn prefix(self) -> &'static str {
        ["snapshot-", "log-", "events-"][self as usize]
    }
}

#[derive(Debug)]
pub struct StateDir {
    path: PathBuf,
    /// The system releases the lock when the process ends, however that happens.
    _lock: Option<File>,
}

impl StateDir {
    /// Creates the directory if need be, and locks it.
    pub fn open(path: &Path) -> Result<Self> {
        fs::DirBuilder::new().mode(0o700).recursive(true).create(path)?;
        let lock = Self::unlocked(path).open_file("lock")?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("it is locked by another tailwatch: stop that one, or give this one its own --state-dir")
            }
            other => other?,
        }
        Ok(Self { path: path.to_owned(), _lock: Some(lock) })
    }

    pub(super) fn unlocked(path: &Path) -> Self {
        Self { path: path.to_owned(), _lock: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn contents(&self) -> Result<Contents> {
        let Some(text) = self.read(FORMAT_FILE)? else {
            let is_empty = FileKind::ALL.iter().all(|&kind| self.numbers(kind).is_ok_and(|found| found.is_empty()));
            if is_empty {
                return Ok(Contents::Nothing);
            }
            tracing::warn!(
                "the state directory has lost its `format` file, so the format is told from its other files"
            );
            return Ok(if self.path.join(COMMITTED_FILE).exists() { Contents::Current } else { Contents::Format1 });
        };
        Ok(match String::from_utf8_lossy(&text).trim() {
            "new" => Contents::Nothing,
            "upgrading" => Contents::Upgrading,
            number => match number.parse() {
                Ok(1) => Contents::Format1,
                Ok(FORMAT) => Contents::Current,
                Ok(newer @ FORMAT..) => {
                    bail!("it has state format {newer}, and this tailwatch reads up to {FORMAT}: run a newer version")
                }
                _ => bail!("its `format` file is damaged: restore the directory from a backup"),
            },
        })
    }

    pub(super) fn declare(&self, contents: Contents) -> io::Result<()> {
        self.replace(FORMAT_FILE, |file| match contents {
            Contents::Nothing => writeln!(file, "new"),
            Contents::Format1 => writeln!(file, "1"),
            Contents::Upgrading => writeln!(file, "upgrading"),
            Contents::Current => writeln!(file, "{FORMAT}"),
        })
    }

    pub(super) fn file(&self, kind: FileKind, number: u64) -> PathBuf {
        self.path.join(kind.name(number))
    }

    /// The numbers of the files of one kind, in ascending order.
    pub(super) fn numbers(&self, kind: FileKind) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            numbers.extend(
                entry?.file_name().to_str().and_then(|name| name.strip_prefix(kind.prefix())?.parse::<u64>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn remove_before(&self, kind: FileKind, number: u64) -> io::Result<()> {
        self.numbers(kind)?
            .into_iter()
            .take_while(|&old| old < number)
            .try_for_each(|old| fs::remove_file(self.file(kind, old)))
    }

    /// A file's bytes, or `None` if there is no such file.
    pub(super) fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if_present(fs::read(self.path.join(name)))
    }

    /// Opens a file to write at any position, and creates it if need be.
    pub(super) fn open_file(&self, name: &str) -> io::Result<File> {
        File::options().create(true).truncate(false).write(true).mode(PRIVATE).open(self.path.join(name))
    }

    /// Writes a file that appears whole or not at all.
    pub(super) fn replace(&self, name: &str, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        // Each kind of file has one draft, so threads do not collide and crashes do not pile drafts up.
        let draft_name = format!("draft-{}", name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-'));
        let draft = self.path.join(&draft_name);
        let written = self.open_file(&draft_name).and_then(|mut file| {
            file.set_len(0)?;
            write(&mut file)?;
            file.sync_all()
        });
        written.and_then(|()| fs::rename(&draft, self.path.join(name))).inspect_err(|_| _ = fs::remove_file(&draft))?;
        self.sync()
    }

    /// Makes the names of the files durable.
    pub(super) fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }

    /// Closes files to others that an earlier release, or a restore from a backup, left open to them.
    pub(super) fn make_private(&self) -> io::Result<()> {
        let mut names =
            [FORMAT_FILE, COMMITTED_FILE, INDEX_FILE, "lock", "damaged-snapshot"].map(String::from).to_vec();
        for kind in FileKind::ALL {
            names.extend(self.numbers(kind)?.into_iter().map(|number| kind.name(number)));
        }
        let close = |name| if_present(fs::set_permissions(self.path.join(name), PermissionsExt::from_mode(PRIVATE)));
        names.iter().try_for_each(|name| close(name).map(drop))
    }
}

/// Turns the error of a missing file into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
