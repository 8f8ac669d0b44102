//! The typed cells of a Parquet file, some rows at a time.

use std::{borrow::Cow, fs::File};

use anyhow::{Context, Result, anyhow, ensure};
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{AsBytes, DataType},
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};
use rayon::prelude::*;

use super::shared_file::SharedFile;
use crate::{
    record::{TimeNotation, table::Row},
    time::{Span, Time},
};

/// Reads some columns of a file, from one row group to the next.
pub struct Columns {
    file: SerializedFileReader<SharedFile>,
    /// For each column of the table, its index in the file, unless it need not be read.
    wanted: Vec<Option<usize>>,
    next_group: usize,
    readers: Vec<Option<(usize, ColumnReader)>>,
}

impl Columns {
    /// Also returns the columns' names. Those that hold lists are left out.
    pub fn open(file: File) -> Result<(Self, Vec<String>)> {
        let file = SerializedFileReader::new(SharedFile::new(file)).context("the Parquet file is damaged")?;
        let schema = file.metadata().file_metadata().schema_descr();
        let flat = schema.columns().iter().zip(0..).filter(|(column, _)| column.max_rep_level() == 0);
        let (names, wanted) = flat.map(|(column, index)| (column.path().string(), Some(index))).unzip();
        Ok((Self { file, wanted, next_group: 0, readers: Vec::new() }, names))
    }

    pub fn rows(&self) -> u64 {
        self.file.metadata().file_metadata().num_rows().unsigned_abs()
    }

    /// Starts again from the first row, with only the columns that are `used`.
    pub fn rewind(&mut self, used: impl Fn(usize) -> bool) {
        (0..).zip(&mut self.wanted).filter(|(index, _)| !used(*index)).for_each(|(_, column)| *column = None);
        (self.next_group, self.readers) = (0, Vec::new());
    }

    /// An empty chunk is the end.
    pub fn read(&mut self, rows: usize) -> Result<Chunk> {
        // The library panics on some damaged pages.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.read_chunk(rows)));
        outcome.unwrap_or_else(|_| Err(anyhow!("a page is damaged"))).context("the Parquet file cannot be read")
    }

    fn read_chunk(&mut self, rows: usize) -> Result<Chunk> {
        loop {
            let schema = self.file.metadata().file_metadata().schema_descr();
            let read = |reader: &mut Option<(usize, ColumnReader)>| {
                reader.as_mut().map(|(index, reader)| Cells::read(reader, &schema.columns()[*index], rows)).transpose()
            };
            let columns = self.readers.par_iter_mut().map(read).collect::<Result<Vec<_>>>()?;
            let len = columns.iter().flatten().map(Cells::len).max().unwrap_or_default();
            ensure!(columns.iter().flatten().all(|cells| cells.len() == len), "its columns differ in length");
            if len > 0 || self.next_group == self.file.num_row_groups() {
                return Ok(Chunk { columns, len });
            }
            let group = self.file.get_row_group(self.next_group)?;
            let open =
                |index: &Option<usize>| index.map(|index| Ok((index, group.get_column_reader(index)?))).transpose();
            self.readers = self.wanted.iter().map(open).collect::<Result<_>>()?;
            self.next_group += 1;
        }
    }
}

pub struct Chunk {
    columns: Vec<Option<Cells>>,
    pub len: usize,
}

/// Some cells of one column, of which any may be null.
enum Cells {
    Whole(Vec<Option<i64>>),
    Numbers(Vec<Option<f64>>),
    /// End to end, with where each begins and where one more would.
    Text(Vec<u8>, Vec<usize>),
    Times(Vec<Option<i64>>, TimeForm),
}

/// What a count of nanoseconds stands for.
#[derive(Clone, Copy, PartialEq)]
enum TimeForm {
    Instant,
    WallClock,
    Date,
    TimeOfDay,
}

impl Cells {
    fn read(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<Self> {
        let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
        let scale = if is_decimal { 10f64.powi(column.type_scale()) } else { 1.0 };
        let decimal = |bytes: &[u8]| {
            // Two's complement, so a negative number is one less than minus its inverted bytes.
            let flip = if bytes.first() >= Some(&0x80) { 0xff } else { 0 };
            let size = bytes.iter().fold(0.0, |number, &byte| number * 256.0 + f64::from(byte ^ flip));
            if flip == 0 { size / scale } else { -(size + 1.0) / scale }
        };
        let whole = match reader {
            ColumnReader::BoolColumnReader(reader) => values(reader, column, rows, i64::from)?,
            ColumnReader::Int32ColumnReader(reader) => values(reader, column, rows, i64::from)?,
            ColumnReader::Int64ColumnReader(reader) => values(reader, column, rows, |value| value)?,
            ColumnReader::Int96ColumnReader(reader) => {
                return Ok(Self::Times(values(reader, column, rows, |value| value.to_nanos())?, TimeForm::WallClock));
            }
            ColumnReader::FloatColumnReader(reader) => {
                return Ok(Self::Numbers(values(reader, column, rows, f64::from)?));
            }
            ColumnReader::DoubleColumnReader(reader) => {
                return Ok(Self::Numbers(values(reader, column, rows, |value| value)?));
            }
            ColumnReader::ByteArrayColumnReader(reader) if is_decimal => {
                return Ok(Self::Numbers(values(reader, column, rows, |value| decimal(value.data()))?));
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) if is_decimal => {
                return Ok(Self::Numbers(values(reader, column, rows, |value| decimal(value.data()))?));
            }
            ColumnReader::ByteArrayColumnReader(reader) => return texts(reader, column, rows),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => return texts(reader, column, rows),
        };
        Ok(match time_form(column) {
            Some((unit, form)) => Self::Times(whole.into_iter().map(|count| count?.checked_mul(unit)).collect(), form),
            None if is_decimal => Self::Numbers(whole.into_iter().map(|count| Some(count? as f64 / scale)).collect()),
            None => Self::Whole(whole),
        })
    }

    fn len(&self) -> usize {
        match self {
            Self::Whole(cells) | Self::Times(cells, _) => cells.len(),
            Self::Numbers(cells) => cells.len(),
            Self::Text(_, edges) => edges.len() - 1,
        }
    }
}

/// The next `rows` cells. The file leaves nulls out, and marks them by a lower definition level.
fn values<T: DataType, U>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    rows: usize,
    mut convert: impl FnMut(T::T) -> U,
) -> Result<Vec<Option<U>>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    if values.len() == read {
        return Ok(values.into_iter().map(|value| Some(convert(value))).collect());
    }
    let mut values = values.into_iter().map(convert);
    Ok(levels.iter().map(|&level| if level == column.max_def_level() { values.next() } else { None }).collect())
}

/// The next `rows` cells, of which a null is empty. The library's own cells are large, so few are read at a time.
fn texts<T: DataType>(reader: &mut ColumnReaderImpl<T>, column: &ColumnDescriptor, rows: usize) -> Result<Cells> {
    const AT_ONCE: usize = 1 << 10;
    let (mut bytes, mut edges) = (Vec::new(), Vec::with_capacity(rows + 1));
    edges.push(0);
    for first in (0..rows).step_by(AT_ONCE) {
        let keep = |cell: T::T| {
            bytes.extend_from_slice(cell.as_bytes());
            bytes.len()
        };
        for end in values(reader, column, AT_ONCE.min(rows - first), keep)? {
            edges.push(end.unwrap_or(edges[edges.len() - 1]));
        }
    }
    Ok(Cells::Text(bytes, edges))
}

/// The nanoseconds in one count of a column of times, and what they stand for.
fn time_form(column: &ColumnDescriptor) -> Option<(i64, TimeForm)> {
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(it)), _) if it.is_adjusted_to_u_t_c => {
            Some((nanoseconds(&it.unit), TimeForm::Instant))
        }
        (Some(LogicalType::Timestamp(it)), _) => Some((nanoseconds(&it.unit), TimeForm::WallClock)),
        (Some(LogicalType::Time(it)), _) => Some((nanoseconds(&it.unit), TimeForm::TimeOfDay)),
        (_, ConvertedType::DATE) => Some((Span::DAY.0, TimeForm::Date)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some((1_000_000, TimeForm::Instant)),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some((1_000, TimeForm::Instant)),
        _ => None,
    }
}

pub struct ChunkRow<'a>(pub &'a Chunk, pub usize);

impl ChunkRow<'_> {
    fn cells(&self, column: usize) -> Option<&Cells> {
        self.0.columns.get(column)?.as_ref()
    }
}

impl Row for ChunkRow<'_> {
    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        let written = |nanoseconds: i64, form| {
            let wall = jiff::tz::TimeZone::UTC.to_datetime(Time(nanoseconds).timestamp());
            match form {
                TimeForm::Instant => Time(nanoseconds).to_string(),
                TimeForm::WallClock => wall.to_string(),
                TimeForm::Date => wall.date().to_string(),
                TimeForm::TimeOfDay => wall.time().to_string(),
            }
        };
        let found = self.cells(column).and_then(|cells| match cells {
            Cells::Text(bytes, edges) => Some(text(&bytes[edges[self.1]..edges[self.1 + 1]])),
            Cells::Whole(cells) => cells[self.1].map(|value| value.to_string().into()),
            Cells::Numbers(cells) => cells[self.1].map(|value| value.to_string().into()),
            Cells::Times(cells, form) => cells[self.1].map(|value| written(value, *form).into()),
        });
        found.unwrap_or_default()
    }

    #[inline]
    fn number(&self, column: usize) -> Option<f64> {
        match self.cells(column)? {
            Cells::Numbers(cells) => cells[self.1].filter(|value| value.is_finite()),
            Cells::Whole(cells) => cells[self.1].map(|value| value as f64),
            Cells::Text(..) | Cells::Times(..) => None,
        }
    }

    #[inline]
    fn time(&self, column: usize, notation: &TimeNotation) -> Option<Time> {
        match self.cells(column)? {
            Cells::Times(cells, form) if *form != TimeForm::TimeOfDay && notation.keeps_stored_times() => {
                cells[self.1].map(Time)
            }
            Cells::Whole(cells) => notation.epoch(cells[self.1]?),
            _ => None,
        }
    }
}

#[inline]
fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
