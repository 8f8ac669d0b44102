//! The place up to which a followed file has been read, from one file of a rotation to the next.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    time::Duration,
};

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::rotation;
use crate::{
    files::GrowingHead,
    record::{Batch, Decoder, MAX_LINE_BYTES},
    sources::{Gap, Inlet},
    store::Cursor,
};

pub const CHUNK_BYTES: usize = 1 << 16;
/// A writer may add to a rotated file until it reopens the path.
const ROTATION_GRACE: Duration = Duration::from_secs(1);
const CHECKED_BYTES: u64 = 256;

pub struct Tail<'a> {
    path: &'a Path,
    inlet: &'a Inlet,
    /// The file at `path`, or one that rotation has moved from there.
    file: File,
    decoder: Decoder,
    head: GrowingHead,
    /// After the last whole line.
    cursor: Cursor,
    /// The file was longer than what has been read.
    has_backlog: bool,
}

impl<'a> Tail<'a> {
    pub fn resume(path: &'a Path, decoder: Decoder, stored: Option<Cursor>, inlet: &'a Inlet) -> Result<Self> {
        let found = stored.map(|cursor| find_read_file(path, cursor)).transpose()?.flatten();
        let cursor = stored.filter(|_| found.is_some());
        let file = found.map_or_else(|| File::open(path), Ok)?;
        if let (Some(Cursor { lines, .. }), None) = (stored, cursor) {
            let detail = format!(
                "the file that was read up to line {lines} has been moved away, compressed or overwritten, so its later \
                 lines and any files rotated since are missed"
            );
            inlet.report_gap(Gap::Replaced, detail);
        }
        let cursor = Cursor { identity: file.metadata()?.ino(), ..cursor.unwrap_or_else(start) };
        let mut tail = Self { path, inlet, file, decoder, head: GrowingHead::default(), cursor, has_backlog: false };

        let mut header = vec![0; cursor.offset.min(MAX_LINE_BYTES as u64) as usize];
        tail.file.read_exact_at(&mut header, 0)?;
        tail.head.look_ahead(&tail.file, &mut tail.decoder)?;
        tail.decoder.feed(&header, &mut Batch::default());
        tail.decoder.skip_to_line(cursor.lines);
        Ok(tail)
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// Decodes what has been added, and returns its length.
    pub fn read(&mut self, batch: &mut Batch) -> Result<usize> {
        let (mut chunk, start) = ([0; CHUNK_BYTES], self.cursor.offset + self.decoder.pending_bytes() as u64);
        let read = self.file.read_at(&mut chunk, start)?;
        if self.file.metadata()?.len() < start || !holds(&self.file, self.cursor) {
            self.recover_from_truncation(batch)?;
            return self.read(batch);
        }
        self.has_backlog = read == CHUNK_BYTES;
        if read > 0 {
            self.head.look_ahead(&self.file, &mut self.decoder)?;
        }
        self.decoder.feed(&chunk[..read], batch);
        GrowingHead::review(&mut self.decoder, batch)?;
        let offset = start + read as u64 - self.decoder.pending_bytes() as u64;
        if offset != self.cursor.offset {
            let check = hash_before(&self.file, offset).unwrap_or_default();
            self.cursor = Cursor { offset, lines: self.decoder.lines(), check, ..self.cursor };
        }
        Ok(read)
    }

    /// Rotation by copying and truncating leaves the unread lines in the copy.
    fn recover_from_truncation(&mut self, batch: &mut Batch) -> io::Result<()> {
        if let Some(copy) = find_copy(self.path, self.cursor)? {
            return self.switch_to(copy, batch);
        }
        if self.has_backlog {
            let detail = format!("the file was truncated when it had been read only to line {}", self.cursor.lines);
            self.inlet.report_gap(Gap::Replaced, detail);
        }
        tracing::info!(source = &*self.inlet.name, "the followed file was truncated, and is read from its start");
        self.switch_to(self.file.try_clone()?, batch)
    }

    /// Goes to the next file once this one has been `quiet` for long enough. Returns whether there is a next file.
    pub fn move_on(&mut self, quiet: Duration, batch: &mut Batch) -> Result<bool> {
        let newest = File::open(self.path);
        let metadata = newest.as_ref().ok().map(File::metadata).transpose()?;
        if metadata.as_ref().is_some_and(|metadata| metadata.ino() == self.cursor.identity) {
            return Ok(false);
        }
        let rotation::Successor { rotated, gap } = rotation::successor(self.path, &self.file.metadata()?)?;
        let next = match (rotated, newest) {
            (Some(rotated), _) => File::open(rotated)?,
            (None, Ok(newest)) if metadata.is_some_and(|metadata| metadata.len() > 0) => newest,
            (None, Ok(_)) => return Ok(false),
            (None, Err(error)) => {
                ensure!(quiet < 10 * ROTATION_GRACE, error);
                return Ok(false);
            }
        };
        if quiet > ROTATION_GRACE {
            gap.into_iter().for_each(|detail| self.inlet.report_gap(Gap::Replaced, detail));
            self.switch_to(next, batch)?;
        }
        Ok(true)
    }

    /// Another file that begins with all that was read is a copy, and is not read twice.
    fn switch_to(&mut self, file: File, batch: &mut Batch) -> io::Result<()> {
        let identity = file.metadata()?.ino();
        if identity == self.cursor.identity || !holds(&file, self.cursor) {
            self.decoder.abandon(batch);
            self.head = GrowingHead::default();
            self.cursor = start();
        }
        self.decoder.skip_to_line(self.cursor.lines);
        (self.file, self.cursor.identity) = (file, identity);
        Ok(())
    }
}

fn start() -> Cursor {
    Cursor { check: xxh3_64(b""), ..Cursor::default() }
}

/// The file that `cursor` is a place in, under whatever name it has now.
fn find_read_file(path: &Path, cursor: Cursor) -> io::Result<Option<File>> {
    let renamed = rotation::neighbours(path)?.filter(|file| file.metadata.ino() == cursor.identity).map(|it| it.path);
    let mut candidates = renamed.chain([path.to_owned()]).flat_map(File::open);
    candidates.find(|file| holds(file, cursor)).map_or_else(|| find_copy(path, cursor), |file| Ok(Some(file)))
}

fn find_copy(path: &Path, cursor: Cursor) -> io::Result<Option<File>> {
    // A header alone would match every older file too.
    let is_copy = |file: &File| cursor.lines > 1 && holds(file, cursor);
    Ok(rotation::namesakes(path)?.flat_map(|file| File::open(file.path)).find(is_copy))
}

/// Whether the file has the bytes that were read last, in the same place.
fn holds(file: &File, cursor: Cursor) -> bool {
    hash_before(file, cursor.offset).ok() == Some(cursor.check)
}

fn hash_before(file: &File, offset: u64) -> io::Result<u64> {
    let mut bytes = vec![0; offset.min(CHECKED_BYTES) as usize];
    file.read_exact_at(&mut bytes, offset.saturating_sub(CHECKED_BYTES))?;
    Ok(xxh3_64(&bytes))
}
