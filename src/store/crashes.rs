//! Remembers which entry of the log a start was applying when it died, so that one input cannot end every start.
//!
//! The note is written before the entry is applied, because a process that runs out of memory gets no last word.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
};

use super::{StateDir, frame, log::Position};

pub const CRASHES_FILE: &str = "replaying";
/// One death may be a `kill -9` that came at that moment. A second at the same entry is no accident.
const FATAL_CRASHES: usize = 2;
const REMEMBERED_CRASHES: usize = 64;

pub struct Crashes {
    /// The entries at which earlier starts died.
    earlier: Vec<Position>,
    /// A full disk must not stop a start, so the file is written only if it can be.
    file: Option<File>,
}

impl Crashes {
    pub fn read(dir: &StateDir) -> Self {
        let stored = dir.read(CRASHES_FILE).ok().flatten();
        let mut earlier: Vec<Position> = stored.and_then(|bytes| frame::decode(&bytes)).unwrap_or_default();
        earlier.drain(..earlier.len().saturating_sub(REMEMBERED_CRASHES));
        Self { earlier, file: dir.open_file(CRASHES_FILE).ok() }
    }

    pub fn is_fatal(&self, entry: Position) -> bool {
        self.earlier.iter().filter(|&&crash| crash == entry).count() >= FATAL_CRASHES
    }

    /// Counts a crash at this entry, which the next call takes back.
    pub fn note(&self, entry: Position) {
        self.write(&[&self.earlier[..], &[entry]].concat());
    }

    /// The log has been replayed. The file stays only while it names an entry to avoid.
    pub fn finish(self, dir: &StateDir) {
        match self.earlier.iter().any(|&entry| self.is_fatal(entry)) {
            true => self.write(&self.earlier),
            false => Self::forget(dir),
        }
    }

    pub fn forget(dir: &StateDir) {
        _ = fs::remove_file(dir.path().join(CRASHES_FILE));
    }

    fn write(&self, crashes: &[Position]) {
        self.file.iter().for_each(|file| _ = file.write_all_at(&frame::encode(&crashes), 0));
    }
}
