//! An entry of a log of format 1, as today's entry.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::series::note_missing_loss;
use crate::{
    engine::{
        self, Act, Arrival, Engine, Positions, Rules,
        facts::{Past, SeriesFacts},
    },
    record::{self, Kind, Reason, Record, Rejection},
    store::{self, Cursor, Key, frame::Frame},
    time::Time,
};

#[derive(Deserialize)]
struct Entry {
    input: Input,
    key: Option<Key>,
    cursor: Option<(String, Cursor)>,
}

#[derive(Deserialize)]
enum Input {
    Records { batch: Batch, arrival: Arrival, settle: bool },
    Flush(Arrival),
    Clock { now: Time, caught_up: bool },
    Command(Command, Time),
}

#[derive(Deserialize)]
enum Command {
    Configure(Box<Rules>),
    Void { series: String, time: Time },
    Remove { series: String },
    SetPositions { book: String, positions: Positions },
}

#[derive(Deserialize)]
struct Batch {
    /// Every record's series name, end to end.
    names: String,
    /// Three little-endian words for each record: the time, the value, and the line above the name's length and the kind.
    #[serde(with = "serde_bytes")]
    rows: Vec<u8>,
    rejections: Vec<Rejection>,
    unlisted: BTreeMap<Reason, u64>,
}

/// `engine` has had the entries before this one.
pub fn decode_entry(frame: &Frame, engine: &Engine) -> Result<store::Entry> {
    let Entry { input, key, cursor } = frame.decode()?;
    let input = match input {
        Input::Records { batch, arrival, settle } => {
            engine::Input::Records { batch: batch.convert()?, arrival, settle }
        }
        Input::Flush(arrival) => engine::Input::Flush(arrival),
        Input::Clock { now, caught_up } => engine::Input::Clock { now, caught_up },
        Input::Command(command, now) => command.convert(now, engine),
    };
    Ok(store::Entry { input, key, cursor })
}

impl Command {
    fn convert(self, now: Time, engine: &Engine) -> engine::Input {
        let command = match self {
            Self::Configure(rules) => engine::Command::Configure(rules),
            Self::Remove { series } => engine::Command::Remove { series },
            Self::SetPositions { book, positions } => engine::Command::SetPositions { book, positions },
            // It took one return out of the window. Today's command withdraws a record, which changes two.
            Self::Void { series, time } => {
                let facts = engine.roster().get(&series).filter(|series| !series.is_book()).map(|it| it.facts());
                return engine::Input::Adopt(Vec::from_iter(facts.and_then(|facts| without_loss(facts, time))), now);
            }
        };
        engine::Input::Command(command, Act::at(now))
    }
}

fn without_loss(mut facts: SeriesFacts, time: Time) -> Option<SeriesFacts> {
    let Past { losses, steps, .. } = Past::of(facts.past.timed_losses().filter(|entry| entry.time != time));
    let had_it = losses.len() < facts.past.losses.len();
    (facts.past.losses, facts.past.steps, facts.cache) = (losses, steps, None);
    note_missing_loss(&mut facts, time);
    had_it.then_some(facts)
}

impl Batch {
    fn convert(self) -> Result<record::Batch> {
        const KINDS: [Kind; 4] = [Kind::Price, Kind::Return, Kind::Pnl, Kind::CumulativePnl];
        let (mut batch, mut names) = (record::Batch::of_unlisted(self.unlisted), self.names.as_str());
        self.rejections.into_iter().for_each(|rejection| batch.reject(rejection));
        for &[time, value, rest] in self.rows.as_chunks::<8>().0.as_chunks::<3>().0 {
            let (time, value, rest) = (i64::from_le_bytes(time), f64::from_le_bytes(value), u64::from_le_bytes(rest));
            let series;
            (series, names) = names.split_at_checked((rest >> 2 & 1023) as usize).context("its names are cut short")?;
            let time = Some(Time(time)).filter(|&time| time != Time::MIN);
            batch.push(Record { series, time, kind: KINDS[rest as usize & 3], value, line: rest >> 12 });
        }
        Ok(batch)
    }
}
