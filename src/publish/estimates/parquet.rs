//! Writes estimates as Parquet.

use std::{io::Write, sync::Arc};

use parquet::{
    basic::Compression,
    data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type},
    errors::{ParquetError, Result},
    file::{
        properties::WriterProperties,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};

use super::{Column, Estimate};

const GROUP_ROWS: usize = 1 << 17;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
    /// The rows of the row group that is not written yet.
    rows: Vec<Estimate>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: Vec<Column>) -> Result<Self> {
        let figures: String = columns.iter().map(|(name, _)| format!("required double {name};")).collect();
        let schema = format!(
            "message estimates {{ required int64 time (TIMESTAMP(NANOS, true)); required binary series (STRING); {figures} }}"
        );
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_column_dictionary_enabled("series".into(), true);
        let file =
            SerializedFileWriter::new(out, Arc::new(parse_message_type(&schema)?), Arc::new(properties.build()))?;
        Ok(Self { file, columns, rows: Vec::new() })
    }

    /// Takes the rows out of `rows`.
    pub fn write(&mut self, rows: &mut Vec<Estimate>) -> Result<()> {
        self.rows.append(rows);
        if self.rows.len() >= GROUP_ROWS { self.write_group() } else { Ok(()) }
    }

    /// The file cannot be read until this has written its footer.
    pub fn finish(mut self) -> Result<W> {
        if !self.rows.is_empty() {
            self.write_group()?;
        }
        self.file.into_inner()
    }

    fn write_group(&mut self) -> Result<()> {
        let (mut group, rows) = (self.file.next_row_group()?, self.rows.iter());
        write_column::<Int64Type, _>(&mut group, rows.clone().map(|row| row.time.0))?;
        write_column::<ByteArrayType, _>(&mut group, rows.clone().map(|row| ByteArray::from(row.series.as_str())))?;
        for (_, figure) in &self.columns {
            write_column::<DoubleType, _>(&mut group, rows.clone().map(figure))?;
        }
        group.close()?;
        self.rows.clear();
        Ok(())
    }
}

fn write_column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<'_, W>,
    values: impl Iterator<Item = T::T>,
) -> Result<()> {
    let mut column =
        group.next_column()?.ok_or_else(|| ParquetError::General("the schema has too few columns".into()))?;
    column.typed::<T>().write_batch(&values.collect::<Vec<_>>(), None, None)?;
    column.close()
}
