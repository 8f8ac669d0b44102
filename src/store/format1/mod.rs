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
        Doubt, Engine, EventId, LimitState, Measure, Rules, Tally,
        facts::{BookFacts, EngineFacts, SeriesFacts},
    },
    returns::Side,
    time::Time,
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

/// The events that hold facts which format 1 kept nowhere else.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    ObservationVoided {
        series: SmolStr,
        voided_time: Time,
    },
    LimitBreach {
        series: SmolStr,
        id: EventId,
        measure: Measure,
    },
    #[serde(other)]
    Other,
}

/// The journal's events that hold facts, by series.
fn voids_and_breaches(dir: &StateDir) -> io::Result<HashMap<SmolStr, Vec<Event>>> {
    let mut found = HashMap::<_, Vec<_>>::default();
    for file in dir.numbers(FileKind::Events)?.into_iter().map(|number| FileKind::Events.name(number)) {
        let text = dir.read(&file)?.unwrap_or_default();
        for (line, text) in (1u64..).zip(String::from_utf8_lossy(&text).lines()) {
            if !text.contains("\"observation_voided\"") && !text.contains("\"limit_breach\"") {
                continue;
            }
            match serde_json::from_str(text) {
                Ok(event) => {
                    if let Event::ObservationVoided { series, .. } | Event::LimitBreach { series, .. } = &event {
                        found.entry(series.clone()).or_default().push(event);
                    }
                }
                Err(error) if error.is_data() => tracing::warn!(
                    file,
                    line,
                    "a void or a breach cannot be read, so amend no earlier price of its series: {error}"
                ),
                // The check of the journal refuses a line that is not JSON, unless the log still has its event.
                Err(_) => {}
            }
        }
    }
    Ok(found)
}

fn complete(facts: &mut SeriesFacts, event: &Event) {
    match event {
        Event::ObservationVoided { voided_time, .. } => series::note_missing_loss(facts, *voided_time),
        // With its id, a breach from before the upgrade can be acknowledged.
        Event::LimitBreach { id, measure, .. } => {
            let status = facts.limits.get_mut(*measure as usize).filter(|it| it.state == LimitState::Breached);
            status.into_iter().for_each(|status| status.breach_id = Some(id.clone()));
        }
        Event::Other => {}
    }
}
