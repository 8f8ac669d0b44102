//! A run of records that travels between threads, and to disk, as one piece.

use serde::{Deserialize, Serialize};

use super::{Kind, Record, Rejection};
use crate::time::Time;

/// Checked records in input order, beside the lines that gave none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Every record's series name, end to end, so that a record costs no allocation.
    names: String,
    rows: Vec<Row>,
    rejections: Vec<Rejection>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Row {
    time: Option<Time>,
    value: f64,
    line: u64,
    name_len: u16,
    kind: Kind,
}

impl Batch {
    /// Adds the record, or its rejection if it has a [fault](Record::fault).
    #[inline]
    pub fn push(&mut self, record: Record<'_>) {
        if let Some(rejection) = record.fault() {
            return self.reject(rejection);
        }
        let Record { series, time, kind, value, line } = record;
        self.names.push_str(series);
        self.rows.push(Row { time, value, line, name_len: series.len() as u16, kind });
    }

    pub fn reject(&mut self, rejection: Rejection) {
        self.rejections.push(rejection);
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        let mut names = self.names.as_str();
        self.rows.iter().map(move |row| {
            let (series, rest) = names.split_at(row.name_len.into());
            names = rest;
            Record { series, time: row.time, kind: row.kind, value: row.value, line: row.line }
        })
    }

    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }

    /// Records and rejections together.
    pub fn len(&self) -> usize {
        self.rows.len() + self.rejections.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
