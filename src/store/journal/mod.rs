//! The journal of events: JSON lines in files of about a megabyte, each named for the count of events before it.

mod check;
mod follow;
mod query;

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    sync::Arc,
};

pub(super) use check::{CheckedJournal, check};
pub use follow::SharedJournal;
pub use query::{Filter, Page, check_kind};
use serde::{Deserialize, Serialize};

use super::{
    StateDir,
    directory::{FileKind, INDEX_FILE},
    frame,
};

const SEGMENT_BYTES: usize = 1 << 20;
/// How much of a journal that has no directory is kept.
const BYTES_IN_MEMORY: u64 = 8 << 20;

/// A full file of the journal, which never changes again.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Segment {
    /// The count of events before it.
    first: u64,
    events: u64,
    bytes: u64,
    checksum: u32,
    /// The lines, in a journal that has no directory.
    #[serde(skip)]
    text: Option<Arc<[u8]>>,
}

impl Segment {
    fn of(first: u64, events: u64, text: &[u8]) -> Self {
        Self { first, events, bytes: text.len() as u64, checksum: crc32fast::hash(text), text: None }
    }
}

/// The list of the journal's files, by which a missing or changed one is noticed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Index {
    full: Vec<Segment>,
    /// The count of events before the file that is being written.
    open_from: u64,
}

impl Index {
    fn oldest(&self) -> u64 {
        self.full.first().map_or(self.open_from, |segment| segment.first)
    }

    fn write(&self, dir: &StateDir) -> io::Result<()> {
        dir.replace(INDEX_FILE, |file| file.write_all(&frame::encode(self)))
    }
}

/// Where the journal ended when a snapshot was taken.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct JournalEnd {
    pub(super) events: u64,
    /// The checksum of the newest file up to there. Format 1 has none.
    pub(super) checksum: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Journal {
    /// Without a directory, only the latest events are kept, in memory.
    dir: Option<Arc<StateDir>>,
    most_bytes: u64,
    index: Arc<Index>,
    /// The newest file's content, of which `written` bytes have reached it.
    open: Vec<u8>,
    written: usize,
    /// Where each line of `open` begins.
    line_starts: Vec<usize>,
    file: Option<File>,
    /// In memory, no event from this one on is dropped.
    needed_from: Option<u64>,
}

impl Journal {
    /// Carries on after the sound lines that [`check`] found.
    pub(super) fn resume(dir: Arc<StateDir>, checked: CheckedJournal, megabytes: usize) -> io::Result<Self> {
        let CheckedJournal { index, open, needs_index, .. } = checked;
        if needs_index {
            index.write(&dir)?;
        }
        let file = open_segment(&dir, index.open_from)?;
        file.set_len(open.len() as u64)?;
        let (dir, index, most_bytes) = (Some(dir), Arc::new(index), (megabytes as u64) << 20);
        let mut journal = Self { dir, most_bytes, index, written: open.len(), file: Some(file), ..Self::default() };
        lines(&open).for_each(|line| journal.append(line));
        Ok(journal)
    }

    /// How many events there have ever been.
    pub fn count(&self) -> u64 {
        self.index.open_from + self.line_starts.len() as u64
    }

    /// Keeps the events from this one on in memory, for a follower that has yet to see them.
    pub fn keep_from(&mut self, number: u64) {
        self.needed_from = Some(number);
    }

    /// Adds a line, which queries see at once.
    pub(super) fn push(&mut self, line: &str) {
        self.append(line.as_bytes());
        self.open.push(b'\n');
        if (self.open.len() - line.len() - 1) / SEGMENT_BYTES < self.open.len() / SEGMENT_BYTES {
            // This keeps the files small during a flood. The caller's own `write` reports a failure.
            _ = self.write();
        }
    }

    /// Writes the new lines. What fails to be written stays, for the next call.
    pub fn write(&mut self) -> io::Result<()> {
        if let Some(dir) = &self.dir {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(open_segment(dir, self.index.open_from)?),
            };
            file.write_all_at(&self.open[self.written..], self.written as u64)?;
            self.written = self.open.len();
        }
        if self.open.len() >= SEGMENT_BYTES { self.close_segment() } else { Ok(()) }
    }

    pub fn sync(&mut self) -> io::Result<JournalEnd> {
        self.write()?;
        self.file.as_ref().map_or(Ok(()), File::sync_data)?;
        Ok(JournalEnd { events: self.count(), checksum: Some(crc32fast::hash(&self.open)) })
    }

    fn append(&mut self, line: &[u8]) {
        self.line_starts.push(self.open.len());
        self.open.extend_from_slice(line);
    }

    /// Lists the newest file as full, and lets the oldest go if the journal has outgrown its limit.
    fn close_segment(&mut self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_data)?;
        let text = self.dir.is_none().then(|| self.open.as_slice().into());
        let closed = Segment { text, ..Segment::of(self.index.open_from, self.line_starts.len() as u64, &self.open) };
        let mut index = Index { full: [&self.index.full[..], &[closed]].concat(), open_from: self.count() };

        let (most_bytes, needed_from) =
            if self.dir.is_some() { (self.most_bytes, None) } else { (BYTES_IN_MEMORY, self.needed_from) };
        let mut kept_bytes: u64 = index.full.iter().map(|segment| segment.bytes).sum();
        let is_expired = |segment: &&Segment| {
            kept_bytes -= segment.bytes;
            kept_bytes >= most_bytes && needed_from.is_none_or(|needed| needed >= segment.first + segment.events)
        };
        let expired = index.full.iter().take_while(is_expired).count();
        index.full.drain(..expired);

        self.dir.iter().try_for_each(|dir| index.write(dir))?;
        (self.index, self.open, self.line_starts) = (Arc::new(index), Vec::new(), Vec::new());
        (self.file, self.written) = (None, 0);
        self.dir.iter().try_for_each(|dir| dir.remove_before(FileKind::Events, self.index.oldest()))
    }
}

/// The numbers of the files that a stored index lists, with the one that is being written last.
pub(super) fn listed_files(index: &[u8]) -> Option<Vec<u64>> {
    let index: Index = frame::decode(index)?;
    Some(index.full.iter().map(|segment| segment.first).chain([index.open_from]).collect())
}

fn open_segment(dir: &StateDir, first: u64) -> io::Result<File> {
    let file = dir.open_file(&FileKind::Events.name(first))?;
    dir.sync().map(|()| file)
}

/// The whole lines of a text, each with its line feed.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).map(move |end| &text[std::mem::replace(&mut start, end + 1)..=end])
}
