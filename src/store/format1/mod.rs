//! Reads the state that version 0.1 stored. No other code knows its types.
//!
//! That version stored its structs as they were in memory, as named MessagePack maps. The structs here pick the facts
//! out of those maps, and the engine works the rest out again. Types whose stored form has not changed are used as they
//! are, and the fixtures in `tests/fixtures/format-1` fail if one does.

mod entry;
mod series;

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    path::Path,
};

use anyhow::Result;
pub(super) use entry::decode_entry;
use foldhash::HashMap;
use serde::Deserialize;
pub use series::decode_series;
use smol_str::SmolStr;

use super::{
    Cursor, JournalEnd, Key, Ledger, Receipt, StateDir, directory::FileKind, ledger::InputHistory,
    snapshot::SnapshotReader,
};
use crate::{
    engine::{
        Detail, Doubt, Engine, Event, LimitState, Rules, Tally,
        facts::{BookFacts, EngineFacts, SeriesFacts},
    },
    returns::Side,
};

#[derive(Deserialize)]
struct Head {
    engine: EngineHead,
    memory: Memory,
    series: usize,
}

#[derive(Deserialize)]
struct EngineHead {
    rules: Rules,
    books: Vec<Book>,
    tally: Tally,
}

#[derive(Deserialize)]
struct Book {
    name: SmolStr,
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    amount: f64,
}

#[derive(Deserialize)]
struct Memory {
    receipts: VecDeque<(Key, Receipt)>,
    cursors: BTreeMap<String, Cursor>,
    events: u64,
}

pub(super) fn read_snapshot(path: &Path) -> Result<(Ledger, JournalEnd)> {
    let (reader, Head { engine: EngineHead { rules, books, tally }, memory, series }) = SnapshotReader::open(path)?;
    let book = |Book { name, members }| {
        let positions = members.into_iter().map(|member: Member| (member.name, member.amount.into())).collect();
        BookFacts { name, positions, ..BookFacts::default() }
    };
    let (is_configured, books) = (series > 0, books.into_iter().map(book).collect());
    let mut engine = Engine::restore(EngineFacts { rules, is_configured, books, tally, ..EngineFacts::default() });
    let journalled = voids_and_breaches(&StateDir::unlocked(path.parent().unwrap_or(path)))?;
    reader.each_series(series, |frame| {
        let mut facts = frame.decode::<series::Series>()?.into_facts()?;
        journalled.get(&facts.name).into_iter().flatten().for_each(|event| complete(&mut facts, event));
        engine.add(facts);
        Ok(())
    })?;
    let Memory { receipts, cursors, events } = memory;
    Ok((
        Ledger::with_inputs(engine.finish(), InputHistory { receipts, cursors }),
        JournalEnd { events, checksum: None },
    ))
}

/// Says which figures need an operator, now that the state has been upgraded.
pub(super) fn warn_of_changes(engine: &Engine) {
    for series in engine.roster().all().iter().filter(|series| series.doubts().any(|it| it == Doubt::MixedHorizons)) {
        let series = series.name().as_str();
        tracing::warn!(series, "its window mixes daily and finer returns: give it its daily closes as history");
    }
    let is_short = |name: &&String| {
        engine.roster().get(name).is_some_and(|series| series.track().settings().sampling.side == Side::Short)
    };
    for book in engine.books() {
        for series in book.positions().keys().filter(is_short) {
            tracing::warn!(book = book.name(), series, "the series' short side now counts: check the position's sign");
        }
    }
}

/// The events that hold facts which format 1 kept nowhere else, by series.
fn voids_and_breaches(dir: &StateDir) -> io::Result<HashMap<SmolStr, Vec<Event>>> {
    let mut found = HashMap::<_, Vec<_>>::default();
    for number in dir.numbers(FileKind::Events)? {
        let text = dir.read(&FileKind::Events.name(number))?.unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            let is_wanted = line.contains("\"observation_voided\"") || line.contains("\"limit_breach\"");
            if let Some(event) = is_wanted.then(|| serde_json::from_str::<Event>(line).ok()).flatten() {
                found.entry(event.series.clone()).or_default().push(event);
            }
        }
    }
    Ok(found)
}

fn complete(facts: &mut SeriesFacts, event: &Event) {
    match event.detail {
        Detail::ObservationVoided { voided_time, .. } => series::note_missing_loss(facts, voided_time),
        // With its id, a breach from before the upgrade can be acknowledged.
        Detail::LimitBreach(reading) => {
            let status = facts.limits.get_mut(reading.measure as usize).filter(|it| it.state == LimitState::Breached);
            status.into_iter().for_each(|status| status.breach_id = Some(event.id.clone()));
        }
        _ => {}
    }
}
