//! The rows of a Parquet file, planned and decoded like those of any table.

use std::fs::File;

use anyhow::{Result, bail, ensure};

use super::parquet_columns::{Chunk, ChunkRow, Columns};
use crate::record::{
    Batch, Fault, Origin,
    plan::{
        Plan, plan,
        sample::{Sample, SampleRow},
    },
    table::Table,
};

/// About this many cells are read at a time, and this many to judge the table by.
const CHUNK_CELLS: usize = 1 << 16;
const SAMPLED_CELLS: usize = 1 << 12;

pub struct ParquetRows {
    columns: Columns,
    ahead: Option<Result<Chunk>>,
    table: Table,
    notes: Vec<String>,
    line_base: u64,
    rows_read: u64,
}

impl ParquetRows {
    pub fn open(file: File, origin: &Origin, line_base: u64) -> Result<Self> {
        let (mut columns, names) = Columns::open(file)?;
        let chunk = columns.read((SAMPLED_CELLS / names.len().max(1)).max(200))?;
        ensure!(chunk.len > 0, "the file has no rows");
        let rows =
            (0..chunk.len).map(|row| SampleRow::of(&ChunkRow(&chunk, row), row as u64 + 1, names.len())).collect();
        let Plan { table, notes, .. } = plan(&Sample::of(names, rows), origin)?;

        let used = table.layout.columns();
        columns.rewind(|index| used.contains(&index));
        Ok(Self { columns, ahead: None, table, notes, line_base, rows_read: 0 })
    }

    pub fn cells(&self) -> u64 {
        self.columns.rows().saturating_mul(self.table.layout.values.len() as u64)
    }

    /// Rows are numbered from 1, as if they were lines. The next chunk is read while this one is decoded.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let rows = (CHUNK_CELLS / self.table.layout.values.len()).max(16);
        let chunk = self.ahead.take().unwrap_or_else(|| self.columns.read(rows))?;
        let decode = || {
            let mut batch = Batch::default();
            for row in 0..chunk.len {
                self.rows_read += 1;
                match self.table.decode(&ChunkRow(&chunk, row), self.line_base + self.rows_read, &mut batch) {
                    Ok(()) => {}
                    Err(Fault::Skip(rejection)) => batch.reject(rejection),
                    Err(Fault::Stop(rejection)) => bail!("row {}: {}", self.rows_read, rejection.detail),
                }
            }
            Ok((chunk.len > 0).then_some(batch))
        };
        let (batch, ahead) = rayon::join(decode, || self.columns.read(rows));
        self.ahead = Some(ahead);
        batch
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.iter().cloned().chain(self.table.note_on_empty_cells()).collect()
    }
}
