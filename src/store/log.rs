//! The log of inputs: numbered files of a header and then one frame for each entry.

use std::{
    fmt,
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
    os::unix::fs::FileExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::{Deserialize, Serialize};

use super::{
    Entry, StateDir,
    directory::{COMMITTED_FILE, Contents, FileKind, if_present},
    frame::{self, Frame},
};

/// A place in the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Position {
    pub log: u64,
    pub byte: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "byte {} of {}", self.byte, FileKind::Log.name(self.log))
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Where the log before this one ends.
    previous_end: Position,
}

#[derive(Debug)]
struct LogFile {
    number: u64,
    file: File,
    synced: AtomicU64,
    /// Says how far the log has been synced. It is not synced itself, so after a power loss it may say less.
    committed: File,
}

impl LogFile {
    fn note_synced(&self, byte: u64) -> io::Result<()> {
        self.synced.fetch_max(byte, Ordering::Release);
        self.committed.write_all_at(&frame::encode(&Position { log: self.number, byte }), 0)
    }
}

#[derive(Debug)]
pub struct Log {
    dir: Arc<StateDir>,
    current: Arc<LogFile>,
    len: u64,
    has_entries: bool,
    buffer: Vec<u8>,
}

/// Makes durable, from another thread, all that was in the log when it was taken.
#[derive(Debug)]
pub struct Syncer {
    log: Arc<LogFile>,
    len: u64,
}

impl Syncer {
    /// Says whether there was anything to do.
    pub fn sync(&self) -> io::Result<bool> {
        let is_needed = self.log.synced.load(Ordering::Acquire) < self.len;
        if is_needed {
            self.log.file.sync_data()?;
            // A note that stays behind loses nothing.
            _ = self.log.note_synced(self.len);
        }
        Ok(is_needed)
    }
}

impl Log {
    /// Carries on at the end of the entries that were read.
    pub(super) fn resume(dir: Arc<StateDir>, LogEnd { end, has_entries, .. }: LogEnd) -> io::Result<Self> {
        let file = dir.open_file(&FileKind::Log.name(end.log))?;
        file.set_len(end.byte)?;
        file.sync_data()?;
        let current = LogFile { number: end.log, file, synced: 0.into(), committed: dir.open_file(COMMITTED_FILE)? };
        Ok(Self { dir, current: current.into(), len: end.byte, has_entries, buffer: Vec::new() })
    }

    /// Begins the log with that number.
    pub(super) fn create(dir: Arc<StateDir>, number: u64, previous_end: Position) -> io::Result<Self> {
        let header = frame::encode(&Header { previous_end });
        dir.replace(&FileKind::Log.name(number), |file| file.write_all(&header))?;
        let end = Position { log: number, byte: header.len() as u64 };
        Self::resume(dir, LogEnd { end, has_entries: false, torn_bytes: 0 })
    }

    /// Durably records that all of the log is there.
    pub(super) fn vouch(&self) -> io::Result<()> {
        self.current.note_synced(self.len)?;
        self.current.committed.sync_data()?;
        self.dir.sync()
    }

    /// On failure the log is as it was.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let LogFile { file, synced, .. } = &*self.current;
        frame::write(entry, synced.load(Ordering::Acquire), &mut self.buffer);
        let written = file.write_all_at(&self.buffer, self.len).map(|()| self.buffer.len());
        self.buffer.clear();
        self.buffer.shrink_to(1 << 22);
        self.len += written.inspect_err(|_| _ = file.set_len(self.len))? as u64;
        self.has_entries = true;
        Ok(())
    }

    /// Whether the disk has room again.
    pub fn has_room(&self) -> bool {
        let written = self.current.file.write_all_at(&[0; 1 << 16], self.len);
        self.current.file.set_len(self.len).and(written).is_ok()
    }

    pub fn bytes(&self) -> u64 {
        self.len
    }

    pub fn has_entries(&self) -> bool {
        self.has_entries
    }

    pub fn number(&self) -> u64 {
        self.current.number
    }

    pub fn syncer(&self) -> Syncer {
        Syncer { log: self.current.clone(), len: self.len }
    }

    /// Ends this log and begins the next.
    pub fn rotate(&mut self) -> io::Result<()> {
        self.current.file.set_len(self.len)?;
        self.current.file.sync_data()?;
        let (next, end) = (self.number() + 1, Position { log: self.number(), byte: self.len });
        *self = Self::create(self.dir.clone(), next, end)
            .inspect_err(|_| _ = std::fs::remove_file(self.dir.file(FileKind::Log, next)))?;
        Ok(())
    }
}

/// Where the sound entries of the last log end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LogEnd {
    pub end: Position,
    pub has_entries: bool,
    /// The length of an unfinished write after them.
    pub torn_bytes: u64,
}

/// Visits each entry from the log `first` on, with its position and whether anyone may have been told of it.
pub(super) fn read(
    dir: &StateDir,
    contents: Contents,
    first: u64,
    losses: &mut Vec<String>,
    mut visit: impl FnMut(&Frame, Position, bool),
) -> io::Result<LogEnd> {
    // Format 1 has neither headers nor a note of what was committed.
    let is_vouched_for = contents == Contents::Current;
    let committed: Option<Position> = dir.read(COMMITTED_FILE)?.and_then(|bytes| frame::decode(&bytes));
    if is_vouched_for && committed.is_none() {
        losses.push(format!("`{COMMITTED_FILE}` is missing or damaged, so the log may have lost its end"));
    }
    let newest =
        [dir.numbers(FileKind::Log)?.pop(), dir.numbers(FileKind::Snapshot)?.pop(), committed.map(|it| it.log)];
    let last = newest.into_iter().flatten().fold(first, u64::max);

    let (mut read, mut frame) = (LogEnd::default(), Frame::default());
    for log in first..=last {
        let (previous, name) = (read.end, FileKind::Log.name(log));
        read = LogEnd { end: Position { log, byte: 0 }, ..LogEnd::default() };
        let Some(file) = if_present(File::open(dir.file(FileKind::Log, log)))? else {
            losses.push(format!("{name} is missing"));
            continue;
        };
        let mut file = BufReader::with_capacity(1 << 16, file);
        if is_vouched_for {
            let Some(Header { previous_end }) = frame.read(&mut file)?.then(|| frame.decode().ok()).flatten() else {
                losses.push(format!("{name} is empty, or its header is damaged"));
                continue;
            };
            if log > first && previous != previous_end {
                losses.push(format!("the log ends at {previous}, but once went on to {previous_end}"));
            }
            read.end.byte = frame.bytes().len() as u64;
        }
        while frame.read(&mut file)? {
            visit(&frame, read.end, log < last || committed.is_none_or(|committed| read.end < committed));
            read.end.byte += frame.bytes().len() as u64;
            read.has_entries = true;
        }
        let mut rest = Vec::new();
        file.seek(io::SeekFrom::Start(read.end.byte))?;
        read.torn_bytes = file.read_to_end(&mut rest)? as u64;
        if !rest.is_empty() && (log < last || frame::most_synced(&rest) > read.end.byte) {
            losses.push(format!("the log is damaged at {}, in a part that was synced", read.end));
        } else if let Some(committed) = committed.filter(|committed| committed.log == log && *committed > read.end) {
            losses.push(format!("the log ends at {}, but input was acknowledged up to {committed}", read.end));
        } else if !is_vouched_for && log < last && !read.has_entries {
            // Format 1 began a log only once the one before it had entries.
            losses.push(format!("{name} is empty"));
        }
    }
    Ok(read)
}
