//! The rows of a Parquet file, planned and decoded like those of any table.

use std::{collections::VecDeque, fs::File};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::{
    batches_that_fit,
    parquet_columns::{Chunk, ChunkRow, Columns},
};
use crate::record::{
    Batch, Fault, Origin, Room,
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
    /// The most chunks that are decoded side by side, and the batches of those that are not given yet.
    at_once: usize,
    decoded: VecDeque<Result<Batch>>,
    room: Room,
    table: Table,
    notes: Vec<String>,
    line_base: u64,
    rows_read: u64,
}

impl ParquetRows {
    pub fn open(file: File, origin: &Origin, line_base: u64, at_once: usize) -> Result<Self> {
        let (mut columns, names) = Columns::open(file)?;
        let chunk = columns.read((SAMPLED_CELLS / names.len().max(1)).max(200))?;
        ensure!(chunk.len > 0, "the file has no rows");
        let rows =
            (0..chunk.len).map(|row| SampleRow::of(&ChunkRow(&chunk, row), row as u64 + 1, names.len())).collect();
        let Plan { table, notes, .. } = plan(&Sample::of(names, rows), origin)?;

        let used = table.layout.columns();
        columns.rewind(|index| used.contains(&index));
        Ok(Self {
            columns,
            at_once,
            decoded: VecDeque::new(),
            room: Room::default(),
            table,
            notes,
            line_base,
            rows_read: 0,
        })
    }

    pub fn cells(&self) -> u64 {
        self.columns.rows().saturating_mul(self.table.layout.values.len() as u64)
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.decoded.is_empty() {
            self.decode_more()?;
        }
        Ok(self.decoded.pop_front().transpose()?.inspect(|batch| self.room = batch.room()))
    }

    /// Each chunk goes to a copy of the table, which first reads the row before it. The copy's batch is used if it then
    /// knew what the table does on getting there.
    fn decode_more(&mut self) -> Result<()> {
        let (rows, mut chunks) = ((CHUNK_CELLS / self.table.layout.values.len()).max(16), Vec::new());
        while chunks.len() < batches_that_fit(self.room, self.at_once) {
            let chunk = self.columns.read(rows)?;
            if chunk.len == 0 {
                break;
            }
            self.rows_read += chunk.len as u64;
            chunks.push((self.rows_read - chunk.len as u64, chunk));
        }
        let (table, line_base) = (&self.table, self.line_base);
        let decode_ahead = |(index, (first, chunk)): (usize, &(u64, Chunk))| {
            let mut copy = table.clone();
            if let Some((_, before)) = chunks[..index].last() {
                _ = copy.decode(&ChunkRow(before, before.len - 1), 0, &mut Batch::default());
            }
            copy.empty_cells = 0;
            (copy.carried(), decode(&mut copy, chunk, line_base, *first), copy)
        };
        let ahead: Vec<_> = chunks.par_iter().with_max_len(1).enumerate().map(decode_ahead).collect();
        for ((first, chunk), (began_with, batch, copy)) in chunks.iter().zip(ahead) {
            if began_with == self.table.carried() {
                self.table = Table { empty_cells: self.table.empty_cells + copy.empty_cells, ..copy };
                self.decoded.push_back(batch);
            } else {
                self.decoded.push_back(decode(&mut self.table, chunk, line_base, *first));
            }
        }
        Ok(())
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.iter().cloned().chain(self.table.note_on_empty_cells()).collect()
    }
}

/// Rows are numbered from 1, as if they were lines. The chunk comes after `rows_before` of them.
fn decode(table: &mut Table, chunk: &Chunk, line_base: u64, rows_before: u64) -> Result<Batch> {
    let mut batch = Batch::with_room_for(chunk.len);
    for (row, number) in (0..chunk.len).zip(rows_before + 1..) {
        match table.decode(&ChunkRow(chunk, row), line_base + number, &mut batch) {
            Ok(()) => {}
            Err(Fault::Skip(rejection)) => batch.reject(rejection),
            Err(Fault::Stop(rejection)) => bail!("row {number}: {}", rejection.detail),
        }
    }
    Ok(batch)
}
