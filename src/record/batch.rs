//! A run of records that travels between threads, and to disk, as one piece.

use std::{collections::BTreeMap, ops::Range};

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

fn time(word: [u8; 8]) -> Option<Time> {
    Some(Time(i64::from_le_bytes(word))).filter(|&time| time != NO_TIME)
}

fn name_len(row: &Row) -> usize {
    (u64::from_le_bytes(row[2]) as usize >> 2) & 1023
}

#[inline]
fn names_of<'a>(rows: &[Row], mut names: &'a str) -> impl ExactSizeIterator<Item = &'a str> {
    rows.iter().map(move |row| {
        let name;
        (name, names) = names.split_at(name_len(row));
        name
    })
}

#[inline]
fn trimmed(name: &str) -> &str {
    match name.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => name,
        _ => name.trim_matches(|symbol: char| symbol <= ' ' || symbol.is_whitespace()),
    }
}

/// How much a batch holds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Room {
    names: usize,
    rows: usize,
}

impl Room {
    pub fn bytes(self) -> usize {
        self.names + self.rows
    }

    /// An empty batch with that room, and some to spare.
    pub fn batch(self) -> Batch {
        let [names, rows] = [self.names, self.rows].map(|len| len + len / 8);
        Batch { names: String::with_capacity(names), rows: Vec::with_capacity(rows), ..Batch::default() }
    }
}

impl Batch {
    pub(crate) fn with_room_for(records: usize) -> Self {
        Self { rows: Vec::with_capacity(records * size_of::<Row>()), ..Self::default() }
    }

    pub(crate) fn room(&self) -> Room {
        Room { names: self.names.len(), rows: self.rows.len() }
    }

    /// An empty batch with room for as much as this one holds.
    pub fn alike(&self) -> Self {
        self.room().batch()
    }

    /// Adds the record, or its rejection if no series could take it. Every source's names are trimmed here.
    #[inline]
    pub fn push(&mut self, record: Record<'_>) {
        let record = Record { series: trimmed(record.series), ..record };
        let Record { series, time, kind, value, line } = record;
        if !record.is_sound() {
            return self.reject(Rejection::unsound(series, kind, value, line));
        }
        self.names.push_str(series);
        let rest = line << 12 | (series.len() as u64) << 2 | kind as u64;
        let row: Row = [time.unwrap_or(NO_TIME).0.to_le_bytes(), value.to_le_bytes(), rest.to_le_bytes()];
        self.rows.extend_from_slice(row.as_flattened());
    }

    pub fn reject(&mut self, rejection: Rejection) {
        self.rejections.push(rejection);
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.names().enumerate().map(|(index, series)| Record { series, ..self.nameless(index) })
    }

    #[inline]
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        names_of(self.rows(), &self.names)
    }

    /// The records in runs of one series, with its name. A long run comes in a few parts.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let (mut names, mut start) = (self.names.as_str(), 0);
        std::iter::from_fn(move || {
            let (rows, bytes) = (&self.rows()[start..], names.as_bytes());
            let (len, mut count) = (name_len(rows.first()?), 1);
            // Series that take turns nearly always differ in their last byte.
            while bytes.get(2 * count * len - 1) == Some(&bytes[len - 1])
                && rows.get(count..2 * count).is_some_and(|more| more.iter().all(|row| name_len(row) == len))
                && bytes[..count * len] == bytes[count * len..2 * count * len]
            {
                count *= 2;
            }
            let name = &names[..len];
            (names, start) = (&names[count * len..], start + count);
            Some((name, start - count..start))
        })
    }

    /// The record at `index`, but for its name, which only going through them in order can find.
    #[inline]
    pub fn nameless(&self, index: usize) -> Record<'static> {
        let [when, value, rest] = self.rows()[index];
        let (value, rest) = (f64::from_le_bytes(value), u64::from_le_bytes(rest));
        Record { series: "", time: time(when), kind: Kind::ALL[rest as usize & 3], value, line: rest >> 12 }
    }

    pub fn times(&self) -> impl DoubleEndedIterator<Item = Option<Time>> {
        self.rows().iter().map(|row| time(row[0]))
    }

    fn rows(&self) -> &[Row] {
        self.rows.as_chunks().0.as_chunks().0
    }

    /// Whether every row has its name, which a batch that was read from a file may lack.
    pub fn is_whole(&self) -> bool {
        let rest = self.rows().iter().try_fold(self.names.as_str(), |names, row| names.get(name_len(row)..));
        rest == Some("")
    }

    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }

    pub fn rejections_mut(&mut self) -> &mut [Rejection] {
        &mut self.rejections
    }

    /// Keeps only a count of the rejections after the first `listed`, which bounds what a flood of bad lines can cost.
    pub fn condense(&mut self, listed: usize) {
        for rejection in self.rejections.drain(listed.min(self.rejections.len())..) {
            *self.unlisted.entry(rejection.reason).or_default() += 1;
        }
    }

    /// A batch that so far has only these counts of rejections.
    pub fn of_unlisted(unlisted: BTreeMap<Reason, u64>) -> Self {
        Self { unlisted, ..Self::default() }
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
