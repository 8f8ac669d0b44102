//! The table of estimates that `replay --estimates` writes, as CSV or Parquet.
//!
//! A thread of its own has the bands worked out and the rows formatted on every core, while the engine goes on.

mod csv;
mod parquet;
mod rows;

use std::{
    io::{Result, Write},
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread::JoinHandle,
};

use rayon::prelude::*;
use rows::Ordered;
pub use rows::{Rows, Selection};

use self::{csv::CsvWriter, parquet::ParquetWriter};
use crate::{
    engine::{LossObserver, RiskState},
    groups::Groups,
};

/// Rows that come one by one wait until there are this many.
const PENDING_ROWS: usize = 1 << 14;

pub struct Estimates {
    pending: Rows,
    /// `None` once the table has ended.
    writer: Option<Writer>,
}

struct Writer {
    sender: SyncSender<Vec<Rows>>,
    thread: JoinHandle<Result<()>>,
}

impl Estimates {
    pub fn csv(out: impl Write + Send + 'static, selection: Selection) -> Result<Self> {
        let mut writer = CsvWriter::new(out, &selection.columns())?;
        Ok(Self::start(selection, move |rounds| write_rounds(rounds, |rows| writer.write(rows))))
    }

    pub fn parquet(out: impl Write + Send + 'static, selection: Selection) -> Result<Self> {
        let mut writer = ParquetWriter::new(out, &selection.columns())?;
        Ok(Self::start(selection, move |rounds| {
            write_rounds(rounds, |rows| Ok(writer.write(rows)?))?;
            writer.finish()?.flush()
        }))
    }

    fn start(selection: Selection, write: impl FnOnce(Receiver<Vec<Rows>>) -> Result<()> + Send + 'static) -> Self {
        let (sender, rounds) = sync_channel(0);
        Self {
            pending: Rows::new(selection, 0),
            writer: Some(Writer { sender, thread: std::thread::spawn(|| write(rounds)) }),
        }
    }

    pub fn selection(&self) -> Selection {
        self.pending.selection
    }

    /// A series has taken a loss.
    pub fn observe(&mut self, risk: &RiskState) -> Result<()> {
        self.pending.observed(0, risk);
        if self.pending.records.len() >= PENDING_ROWS { self.write_pending() } else { Ok(()) }
    }

    /// Takes the rows that shards made of one round of records.
    pub fn append(&mut self, round: Vec<Rows>) -> Result<()> {
        let is_sent = self.writer.as_ref().is_some_and(|writer| writer.sender.send(round).is_ok());
        if is_sent { Ok(()) } else { self.end() }
    }

    /// Ends the table with the last rows of those of the series that were not due for them.
    pub fn finish<'a>(mut self, series: impl Iterator<Item = &'a RiskState>) -> Result<()> {
        let selection = self.selection();
        series.filter(|risk| !selection.is_due(risk)).for_each(|risk| self.pending.add(0, risk));
        self.write_pending()?;
        self.end()
    }

    fn write_pending(&mut self) -> Result<()> {
        let next = Rows::new(self.selection(), self.pending.records.len());
        let rows = std::mem::replace(&mut self.pending, next);
        self.append(vec![rows])
    }

    fn end(&mut self) -> Result<()> {
        let Some(Writer { sender, thread }) = self.writer.take() else { return Ok(()) };
        drop(sender);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Nothing is written after it has gone, so its file can be begun again.
impl Drop for Estimates {
    fn drop(&mut self) {
        _ = self.end();
    }
}

fn write_rounds(rounds: Receiver<Vec<Rows>>, mut write: impl FnMut(Ordered<'_>) -> Result<()>) -> Result<()> {
    rounds.into_iter().try_for_each(|mut round| {
        round.par_iter_mut().for_each(Rows::work_out_bands);
        let keyed = round.iter().zip(0..).flat_map(|(rows, shard)| {
            rows.records.iter().enumerate().map(move |(row, &record)| (record as usize, (shard, row as u32)))
        });
        let records = keyed.clone().map(|(record, _)| record + 1).max().unwrap_or(0);
        write(Ordered { shards: &round, places: &Groups::of(records, keyed).items })
    })
}
