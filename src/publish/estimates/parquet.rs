//! Writes estimates as Parquet, with each column of a row group encoded on a core of its own.

use std::{io::Write, sync::Arc};

use bytes::Bytes;
use parquet::{
    basic::Compression,
    column::writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer_mut},
    data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type},
    errors::Result,
    file::{
        properties::{DEFAULT_WRITE_BATCH_SIZE, WriterProperties, WriterPropertiesPtr},
        writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite},
    },
    schema::{parser::parse_message_type, types::ColumnDescPtr},
};
use rayon::prelude::*;

use super::rows::Ordered;

const GROUP_ROWS: usize = 1 << 17;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    group: RowGroup,
}

/// The rows that are not written yet, by column.
#[derive(Default)]
struct RowGroup {
    times: Vec<i64>,
    /// End to end, with where each lies.
    names: Vec<u8>,
    name_places: Vec<std::ops::Range<usize>>,
    figures: Vec<Vec<f64>>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: &[&str]) -> Result<Self> {
        let figures: String = columns.iter().map(|name| format!("required double {name};")).collect();
        let schema = format!(
            "message estimates {{ required int64 time (TIMESTAMP(NANOS, true)); required binary series (STRING); {figures} }}"
        );
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_column_dictionary_enabled("series".into(), true);
        let file =
            SerializedFileWriter::new(out, Arc::new(parse_message_type(&schema)?), Arc::new(properties.build()))?;
        let group = RowGroup { figures: vec![Vec::new(); columns.len()], ..RowGroup::default() };
        Ok(Self { file, group })
    }

    pub fn write(&mut self, Ordered { shards, mut places }: Ordered<'_>) -> Result<()> {
        while !places.is_empty() {
            let RowGroup { times, names, name_places, figures } = &mut self.group;
            let (piece, rest) = places.split_at(places.len().min(Ordered::PIECE_ROWS).min(GROUP_ROWS - times.len()));
            let piece = Ordered { shards, places: piece };
            places = rest;
            times.extend(piece.times().map(|time| time.0));
            for name in piece.names() {
                name_places.push(names.len()..names.len() + name.len());
                names.extend_from_slice(name.as_bytes());
            }
            figures.iter_mut().enumerate().for_each(|(column, figures)| figures.extend(piece.figures(column)));
            if times.len() == GROUP_ROWS {
                self.write_group()?;
            }
        }
        Ok(())
    }

    /// The file cannot be read until this has written its footer.
    pub fn finish(mut self) -> Result<W> {
        if !self.group.times.is_empty() {
            self.write_group()?;
        }
        self.file.into_inner()
    }

    fn write_group(&mut self) -> Result<()> {
        let (rows, properties) = (&self.group, self.file.properties());
        let columns = self.file.schema_descr().columns().par_iter().with_max_len(1).enumerate();
        let chunks: Vec<_> = columns.map(|(index, column)| rows.encode(index, column, properties)).collect();
        let mut group = self.file.next_row_group()?;
        for chunk in chunks {
            let (pages, outcome) = chunk?;
            group.append_column(&pages, outcome)?;
        }
        group.close()?;
        self.group.clear();
        Ok(())
    }
}

impl RowGroup {
    fn encode(
        &self,
        index: usize,
        column: &ColumnDescPtr,
        properties: &WriterPropertiesPtr,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let mut pages = TrackedWrite::new(Vec::with_capacity(self.times.len() * 9));
        let mut writer =
            get_column_writer(column.clone(), properties.clone(), Box::new(SerializedPageWriter::new(&mut pages)));
        match index {
            0 => _ = get_typed_column_writer_mut::<Int64Type>(&mut writer).write_batch(&self.times, None, None)?,
            1 => {
                let names = Bytes::copy_from_slice(&self.names);
                for places in self.name_places.chunks(DEFAULT_WRITE_BATCH_SIZE) {
                    let cells: Vec<ByteArray> = places.iter().map(|place| names.slice(place.clone()).into()).collect();
                    get_typed_column_writer_mut::<ByteArrayType>(&mut writer).write_batch(&cells, None, None)?;
                }
            }
            _ => {
                let figures = &self.figures[index - 2];
                get_typed_column_writer_mut::<DoubleType>(&mut writer).write_batch(figures, None, None)?;
            }
        }
        let outcome = writer.close()?;
        Ok((pages.into_inner()?.into(), outcome))
    }

    fn clear(&mut self) {
        self.times.clear();
        self.names.clear();
        self.name_places.clear();
        self.figures.iter_mut().for_each(Vec::clear);
    }
}
