//! A run of records that travels between threads, and to disk, as one piece.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Kind, Reason, Record, Rejection};
use crate::time::Time;

/// Checked records in input order, beside the lines that gave none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Every record's series name, end to end, so that a record costs no allocation.
    names: String,
    /// Packed, so that storing a batch is one copy.
    #[serde(with = "serde_bytes")]
    rows: Vec<u8>,
    rejections: Vec<Rejection>,
    unlisted: BTreeMap<Reason, u64>,
}

/// A row is three little-endian words: the time, the value, and the line above the name's length and the kind.
type Row = [[u8; 8]; 3];
const NO_TIME: Time = Time::MIN;

#[inline(always)]
fn time(word: [u8; 8]) -> Option<Time> {
    Some(Time(i64::from_le_bytes(word))).filter(|&time| time != NO_TIME)
}

impl Batch {
    /// An empty batch with room for as much as this one holds.
    pub fn alike(&self) -> Self {
        let room = |len: usize| len + len / 8;
        let (names, rows) = (String::with_capacity(room(self.names.len())), Vec::with_capacity(room(self.rows.len())));
        Self { names, rows, ..Self::default() }
    }

    /// Adds the record, or its rejection if it has a [fault](Record::fault).
    #[inline(always)]
    pub fn push(&mut self, record: Record<'_>) {
        if let Some(rejection) = record.fault() {
            return self.reject(rejection);
        }
        let Record { series, time, kind, value, line } = record;
        self.names.push_str(series);
        let rest = line << 12 | (series.len() as u64) << 2 | kind as u64;
        let row: Row = [time.unwrap_or(NO_TIME).0.to_le_bytes(), value.to_le_bytes(), rest.to_le_bytes()];
        self.rows.extend_from_slice(row.as_flattened());
    }

    pub fn reject(&mut self, rejection: Rejection) {
        self.rejections.push(rejection);
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        let mut names = self.names.as_str();
        self.rows().iter().map(move |&[when, value, rest]| {
            let rest = u64::from_le_bytes(rest);
            let series;
            (series, names) = names.split_at((rest as usize >> 2) & 1023);
            let time = time(when);
            Record {
                series,
                time,
                kind: Kind::ALL[rest as usize & 3],
                value: f64::from_le_bytes(value),
                line: rest >> 12,
            }
        })
    }

    pub fn times(&self) -> impl DoubleEndedIterator<Item = Option<Time>> {
        self.rows().iter().map(|row| time(row[0]))
    }

    fn rows(&self) -> &[Row] {
        self.rows.as_chunks().0.as_chunks().0
    }

    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }

    /// Keeps only a count of the rejections after the first `listed`, which bounds what a flood of bad lines can cost.
    pub fn condense(&mut self, listed: usize) {
        for rejection in self.rejections.drain(listed.min(self.rejections.len())..) {
            *self.unlisted.entry(rejection.reason).or_default() += 1;
        }
    }

    pub fn unlisted(&self) -> &BTreeMap<Reason, u64> {
        &self.unlisted
    }

    /// Records and rejections together.
    pub fn len(&self) -> usize {
        self.rows().len() + self.rejections.len() + self.unlisted.values().sum::<u64>() as usize
    }

    /// The memory that its records take.
    pub fn bytes(&self) -> usize {
        self.names.len() + self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
