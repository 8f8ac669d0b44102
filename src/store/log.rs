//! The log of inputs.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    os::unix::fs::FileExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, ensure};

use super::{
    Entry, Folder,
    folder::Part,
    frame::{self, Frame},
};

#[derive(Debug)]
struct Segment {
    file: File,
    synced: AtomicU64,
}

#[derive(Debug)]
pub struct Log {
    folder: Arc<Folder>,
    number: u64,
    segment: Arc<Segment>,
    len: u64,
    buffer: Vec<u8>,
}

/// Makes durable, from any thread, all that was in the log when it was taken.
#[derive(Debug)]
pub struct Syncer {
    segment: Arc<Segment>,
    len: u64,
}

impl Syncer {
    /// Says whether there was anything to do.
    pub fn sync(&self) -> io::Result<bool> {
        let is_needed = self.segment.synced.load(Ordering::Acquire) < self.len;
        if is_needed {
            self.segment.file.sync_data()?;
            self.segment.synced.fetch_max(self.len, Ordering::Release);
        }
        Ok(is_needed)
    }
}

impl Log {
    /// Carries on after the first `len` bytes.
    pub(super) fn open(folder: Arc<Folder>, number: u64, len: u64) -> io::Result<Self> {
        let file = folder.open_file(Part::Log, number)?;
        file.set_len(len)?;
        file.sync_data()?;
        Ok(Self { folder, number, segment: Arc::new(Segment { file, synced: len.into() }), len, buffer: Vec::new() })
    }

    /// On failure the log is as it was.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.shrink_to(1 << 22);
        frame::write(entry, self.segment.synced.load(Ordering::Acquire), &mut self.buffer);
        self.segment
            .file
            .write_all_at(&self.buffer, self.len)
            .inspect_err(|_| _ = self.segment.file.set_len(self.len))?;
        self.len += self.buffer.len() as u64;
        Ok(())
    }

    /// Whether the disk has room again.
    pub fn has_room(&self) -> bool {
        let written = self.segment.file.write_all_at(&[0; 1 << 16], self.len);
        self.segment.file.set_len(self.len).and(written).is_ok()
    }

    pub fn bytes(&self) -> u64 {
        self.len
    }

    pub fn syncer(&self) -> Syncer {
        Syncer { segment: self.segment.clone(), len: self.len }
    }

    /// Ends this log and begins the next, whose number it returns.
    pub fn rotate(&mut self) -> io::Result<u64> {
        self.segment.file.set_len(self.len)?;
        self.segment.file.sync_data()?;
        *self = Self::open(self.folder.clone(), self.number + 1, 0)
            .inspect_err(|_| _ = std::fs::remove_file(self.folder.file(Part::Log, self.number + 1)))?;
        Ok(self.number)
    }
}

/// Visits each entry. Returns the length that they take up, and the length of any torn tail after them.
pub fn replay(folder: &Folder, number: u64, is_last: bool, mut visit: impl FnMut(Entry)) -> Result<(u64, u64)> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(folder.file(Part::Log, number))?);
    let (mut frame, mut len) = (Frame::default(), 0);
    while frame.read(&mut file)? {
        visit(frame.decode().with_context(|| format!("the entry at byte {len} cannot be understood"))?);
        len += frame.bytes();
    }
    let mut rest = Vec::new();
    file.seek(io::SeekFrom::Start(len))?;
    file.read_to_end(&mut rest)?;
    ensure!(
        rest.is_empty() || is_last && frame::most_synced(&rest) <= len,
        "it is damaged at byte {len}, in a part that was synced"
    );
    Ok((len, rest.len() as u64))
}
