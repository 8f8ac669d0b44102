//! One file, or the body of one request, as batches of records in the order written.

use std::{io::Read, path::Path};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::{
    Reading, batches_that_fit,
    open::{self, Content},
    parquet::ParquetRows,
};
use crate::record::{Batch, DecodedAhead, Decoder, Format, HEAD_BYTES, Origin, ReadOptions, Room};

const CHUNK_BYTES: usize = 1 << 19;
/// A request is decoded in smaller pieces, since a wide table's records can be a hundred times its size.
const REQUEST_CHUNK_BYTES: usize = 1 << 16;
/// How far into a file `--table` looks.
const STACKED_BYTES: usize = 1 << 28;
/// A Parquet file of up to this many values takes about as much memory as a head of text.
const SMALL_CELLS: u64 = 1 << 17;
/// A file in order of time seldom gives a series this many records in a row, on average. A wrong guess costs only time.
const LONG_RUN: usize = 8;

pub struct FileReader {
    /// For its errors.
    name: String,
    rows: Rows,
    /// A batch that has been looked at, and is still to be given.
    peeked: Option<Batch>,
    is_sorted: bool,
}

enum Rows {
    Text(Box<TextRows<'static>>),
    Parquet(Box<ParquetRows>),
    /// The batches and notes of a small file. Decoding it on opening lets many be decoded at once, and none stay open.
    Decoded(std::vec::IntoIter<Batch>, Vec<String>),
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        match self {
            Self::Text(rows) => rows.next_batch(),
            Self::Parquet(rows) => rows.next_batch(),
            Self::Decoded(batches, _) => Ok(batches.next()),
        }
    }

    fn notes(&self) -> Vec<String> {
        match self {
            Self::Text(rows) => rows.decoder.notes(),
            Self::Parquet(rows) => rows.notes(),
            Self::Decoded(_, notes) => notes.clone(),
        }
    }
}

impl FileReader {
    /// It decodes up to `at_once` batches side by side.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        line_base: u64,
        at_once: usize,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let series = options.name.clone().unwrap_or_else(|| open::series_name(path));
        let origin = Origin { options: options.clone(), series: Some(series), is_history: true };
        let mut rows = match open::open(path, options, progress)? {
            Content::Text(text) => {
                let decoder = Decoder::reading(Format::Auto, origin).numbered_from(line_base);
                Rows::Text(TextRows::open(text, decoder, options, at_once)?.into())
            }
            Content::Parquet(file) => Rows::Parquet(ParquetRows::open(file, &origin, line_base, at_once)?.into()),
        };
        let is_small = match &rows {
            Rows::Text(rows) => rows.is_small,
            Rows::Parquet(rows) => rows.cells() <= SMALL_CELLS,
            Rows::Decoded(..) => true,
        };
        if is_small {
            let batches: Vec<_> = std::iter::from_fn(|| rows.next_batch().transpose()).collect::<Result<_>>()?;
            rows = Rows::Decoded(batches.into_iter(), rows.notes());
        }
        Ok(Self { name: path.display().to_string(), rows, peeked: None, is_sorted: false })
    }

    /// Whether it was read whole on opening.
    pub fn is_small(&self) -> bool {
        matches!(self.rows, Rows::Decoded(..))
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.peeked.take().map_or_else(|| self.rows.next_batch().with_context(|| self.name.clone()), |it| Ok(Some(it)))
    }

    /// Whether its first batch gives each series many records in a row.
    pub fn begins_series_after_series(&mut self) -> Result<bool> {
        self.peeked = self.next_batch()?;
        Ok(self.peeked.as_ref().is_some_and(|batch| LONG_RUN * batch.runs().count() < batch.len()))
    }

    pub fn all_batches(&mut self) -> Result<Vec<Batch>> {
        std::iter::from_fn(|| self.next_batch().transpose()).collect()
    }

    pub fn note_sorted(&mut self) {
        self.is_sorted = true;
    }

    pub fn reading(&self) -> Reading {
        let mut notes = self.rows.notes();
        notes.extend(self.is_sorted.then(|| "rows sorted by time".to_owned()));
        Reading { notes }
    }
}

/// Decodes the body of a request as a file would be, into one batch. `admit` sees it grow, and may refuse it.
pub fn read_request(
    body: &[u8],
    format: Format,
    origin: Origin,
    mut admit: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<Batch> {
    let options = origin.options.clone();
    let mut rows = TextRows::open(open::text(body, &options)?, Decoder::reading(format, origin), &options, 1)?;
    let mut batch = Batch::default();
    while rows.decode_more(REQUEST_CHUNK_BYTES, &mut batch)? {
        admit(&mut batch)?;
    }
    rows.decoder.review(&batch).map(|()| batch)
}

struct TextRows<'a> {
    text: Box<dyn Read + Send + 'a>,
    /// What has been read, of which the first `decoded` bytes are done with.
    buffer: Vec<u8>,
    decoded: usize,
    decoder: Decoder,
    is_small: bool,
    has_ended: bool,
    /// The most chunks that are decoded side by side, and what has come of the next ones.
    at_once: usize,
    ahead: std::vec::IntoIter<Option<DecodedAhead>>,
    room: Room,
}

impl<'a> TextRows<'a> {
    fn open(
        mut text: Box<dyn Read + Send + 'a>,
        mut decoder: Decoder,
        options: &ReadOptions,
        at_once: usize,
    ) -> Result<Self> {
        let (mut buffer, wanted) = (Vec::new(), if options.table.is_some() { STACKED_BYTES } else { HEAD_BYTES });
        let is_small = (&mut text).take(wanted as u64).read_to_end(&mut buffer)? < wanted;
        decoder.look_ahead(&buffer, is_small)?;
        let (ahead, room) = Default::default();
        Ok(Self { text, buffer, decoded: 0, decoder, is_small, has_ended: false, at_once, ahead, room })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut batch = if self.at_once == 1 { self.room.batch() } else { Batch::default() };
        if !self.decode_more(CHUNK_BYTES, &mut batch)? {
            return Ok(None);
        }
        self.decoder.review(&batch)?;
        self.room = batch.room();
        Ok(Some(batch))
    }

    /// Decodes up to `bytes` more, unless the end was reached before. With several at once, the batch must be empty.
    fn decode_more(&mut self, bytes: usize, batch: &mut Batch) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let block_bytes = batches_that_fit(self.room, self.at_once) * bytes;
        if self.decoded == self.buffer.len() {
            self.buffer.clear();
            self.decoded = 0;
            (&mut self.text).take(block_bytes as u64).read_to_end(&mut self.buffer)?;
        }
        let end = self.buffer.len().min(self.decoded + bytes);
        let (rest, room) = (&self.buffer[self.decoded..], self.room);
        let block = &rest[..rest.len().min(block_bytes)];
        if self.ahead.len() == 0 && block.len() > bytes {
            self.ahead = self.decoder.decode_ahead(block, bytes, || room.batch()).into_iter();
        }
        match self.ahead.next().flatten().and_then(|ahead| self.decoder.catch_up(ahead)) {
            Some(decoded) => *batch = decoded,
            None => self.decoder.feed(&rest[..end - self.decoded], batch),
        }
        self.decoded = end;
        self.has_ended =
            self.buffer.is_empty() || self.is_small && end == self.buffer.len() || self.decoder.has_ended();
        if self.has_ended {
            self.decoder.finish(batch);
        }
        Ok(true)
    }
}
