//! Reads the state that version 0.1 stored.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::{Entry, JournalEnd, Ledger, frame::Frame, ledger::InputHistory, snapshot::SnapshotReader};
use crate::engine::{self, Engine};

#[derive(Deserialize)]
struct Head {
    engine: engine::facts::EngineFacts,
    memory: Memory,
    series: usize,
}

#[derive(Deserialize)]
struct Memory {
    receipts: std::collections::VecDeque<(super::Key, super::Receipt)>,
    cursors: std::collections::BTreeMap<String, super::Cursor>,
    events: u64,
}

pub(super) fn read_snapshot(path: &Path) -> Result<(Ledger, JournalEnd)> {
    let (reader, head): (_, Head) = SnapshotReader::open(path)?;
    let mut restorer = Engine::restore(head.engine);
    reader.each_series(head.series, |frame| Ok(restorer.add(frame.decode()?)))?;
    let engine = restorer.finish();
    let Memory { receipts, cursors, events } = head.memory;
    Ok((Ledger::with_inputs(engine, InputHistory { receipts, cursors }), JournalEnd { events, checksum: None }))
}

pub(super) fn decode_entry(frame: &Frame) -> Result<Entry> {
    Ok(frame.decode()?)
}
