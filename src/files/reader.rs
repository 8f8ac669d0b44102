//! One file, as batches of records in the order written.

use std::{io::Read, path::Path};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::{
    FileOptions, Reading,
    open::{self, Text},
    rows::{NumberedRows, Rows},
};
use crate::record::{
    Batch, MAX_LINE_BYTES,
    lines::{Line, LineReader, Lines},
};

const CHUNK_BYTES: usize = 1 << 19;
/// The layout is judged from this much of a file, which holds a header and a row of any length allowed.
const HEAD_BYTES: usize = 3 * MAX_LINE_BYTES;
/// How far into a file `--table` looks.
const STACKED_BYTES: usize = 1 << 28;

pub struct FileReader {
    /// For its errors.
    name: String,
    /// It was read whole on opening.
    is_small: bool,
    text: Text,
    /// Read already, and not yet decoded.
    buffer: Vec<u8>,
    lines: Lines,
    rows: NumberedRows,
    ended: bool,
    notes: Vec<String>,
    spare: Batch,
}

impl FileReader {
    pub fn open(path: &Path, options: &FileOptions, line_base: u64, progress: &ProgressBar) -> Result<Self> {
        let mut text = open::open(path, options, progress)?;
        let mut buffer = Vec::new();
        let wanted = if options.table.is_some() { STACKED_BYTES } else { HEAD_BYTES };
        let whole = (&mut text).take(wanted as u64).read_to_end(&mut buffer)? < wanted;
        if whole {
            // So that thousands of small files need no more open files than one.
            text = Box::new(std::io::empty());
        }
        let terminator = if buffer.contains(&b'\n') { b'\n' } else { b'\r' };

        let head = String::from_utf8_lossy(&buffer);
        let mut lines: Vec<_> = (1..)
            .zip(head.split(char::from(terminator)))
            .map(|(number, text)| Line { number, text: text.trim_end_matches('\r') })
            .collect();
        if !whole {
            lines.pop();
        }
        lines.retain(|line| !line.text.trim().is_empty());
        let series = options.name.clone().unwrap_or_else(|| open::series_name(path));
        let (rows, notes) = Rows::choose(&lines, series, options, whole)?;
        Ok(Self {
            name: path.display().to_string(),
            is_small: whole,
            text,
            buffer,
            lines: Lines::new(terminator),
            rows: NumberedRows { rows, line_base },
            ended: false,
            notes,
            spare: Batch::default(),
        })
    }

    pub fn is_small(&self) -> bool {
        self.is_small
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.decode_more().with_context(|| self.name.clone())
    }

    pub fn all_batches(&mut self) -> Result<Vec<Batch>> {
        std::iter::from_fn(|| self.next_batch().transpose()).collect()
    }

    fn decode_more(&mut self) -> Result<Option<Batch>> {
        if self.ended {
            return Ok(None);
        }
        if self.buffer.is_empty() {
            (&mut self.text).take(CHUNK_BYTES as u64).read_to_end(&mut self.buffer)?;
        }
        let mut batch = std::mem::take(&mut self.spare);
        self.ended = self.buffer.is_empty();
        if self.ended {
            self.lines.finish(|line| self.rows.take(line, &mut batch))
        } else {
            self.lines.feed(&self.buffer, &mut self.rows, &mut batch)
        }
        // Thousands of small files may be open at once.
        if self.is_small {
            self.buffer = Vec::new();
        } else {
            self.buffer.clear();
            self.spare = batch.alike();
        }
        self.ended |= self.rows.have_ended(&batch)?;
        Ok(Some(batch))
    }

    pub fn note_sorted(&mut self) {
        self.notes.push("rows sorted by time".to_owned());
    }

    pub fn reading(&self) -> Reading {
        let passed_over = Some(self.rows.empty_cells()).filter(|&cells| cells > 0);
        let more = passed_over.map(|cells| format!("{cells} cells without a value passed over"));
        Reading { notes: self.notes.iter().cloned().chain(more).collect() }
    }
}
