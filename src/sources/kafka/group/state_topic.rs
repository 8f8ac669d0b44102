//! One partition's state, in the same partition of a compacted topic.
//!
//! A *place* is an offset in the topic of records, made to grow even where that topic is replaced. Invariants:
//!
//! 1. An owner's epoch is the offset of the claim that it writes first, so no two owners have the same.
//! 2. Every key holds its writer's epoch. A former owner that has not noticed cannot overwrite a newer one's keys.
//! 3. A series' state names the place that it reflects, and the highest wins. Any of them is a true state.
//! 4. The highest mark says where to resume. It is written after all the series that it covers, and records between it
//!    and a series' own place are passed over for that series.
//! 5. A key of a series that lives on here is deleted only after a state at least as new has been acknowledged.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use smol_str::SmolStr;
use tokio_util::sync::CancellationToken;

use super::{
    chain::{Chain, PieceId, Restoration, Update},
    messages::{Key, StatePartition, Value},
    series::Current,
};
use crate::sources::kafka::{client::Clients, fetcher::Position};

/// This many series are encoded and in flight at a time.
const SERIES_PER_ROUND: usize = 256;

/// After a failed checkpoint it no longer knows what the topic has, and must be dropped.
pub struct StateTopic {
    storage: StatePartition,
    epoch: i64,
    checkpoints: i64,
    chains: HashMap<SmolStr, Chain>,
    /// The earlier owners' marks, until this one has written its own.
    old_marks: Vec<Key>,
    marked: Option<Position>,
}

pub struct Restored {
    /// Where to resume, if the partition was ever read.
    pub mark: Option<Position>,
    pub series: Vec<Restoration>,
}

impl StateTopic {
    /// Takes the partition over, and reads what its earlier owners left.
    pub fn claim(clients: &Clients, storage: StatePartition, stop: &CancellationToken) -> Result<(Self, Restored)> {
        let epoch = storage.write(vec![(Key::Claim, Some(Value::at(0)))])?;
        let (mut marks, mut old_marks, mut pieces) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (key, value) in storage.read(clients, epoch, stop)? {
            match key {
                Key::Claim | Key::Home { .. } => {}
                Key::Mark { .. } => {
                    marks.push(Position::at(value.place, value.topic_id));
                    old_marks.push(key);
                }
                Key::Piece { epoch, series, version, index } => {
                    pieces.entry(series).or_default().push((PieceId { epoch, version, index }, value));
                }
            }
        }
        let (mut chains, mut series) = (HashMap::default(), Vec::new());
        for (name, pieces) in pieces {
            let (chain, restoration) = Chain::restore(&name, pieces)?;
            chains.insert(name, chain);
            series.extend(restoration);
        }
        let restored = Restored { mark: marks.into_iter().max_by_key(|mark| mark.place()), series };
        Ok((Self { storage, epoch, checkpoints: 0, chains, old_marks, marked: None }, restored))
    }

    pub fn note_restored(&mut self, series: &[Current]) -> Result<()> {
        series.iter().try_for_each(|series| self.chains.entry(series.name.clone()).or_default().note_restored(series))
    }

    pub fn delete(&mut self, names: &[SmolStr]) -> Result<()> {
        let mut update = Update::default();
        names.iter().for_each(|name| self.chains.remove(name).unwrap_or_default().outdate(name, &mut update));
        self.storage.write(update.outdated).map(drop)
    }

    /// Stores what has changed and deletes the series that are gone. Then marks `position`.
    pub fn checkpoint(&mut self, series: Vec<Current>, position: Position) -> Result<()> {
        self.checkpoints += 1;
        for round in series.chunks(SERIES_PER_ROUND) {
            let mut update = Update::default();
            for series in round {
                let chain = self.chains.entry(series.name.clone()).or_default();
                chain.advance(series, self.epoch, self.checkpoints, &mut update)?;
                if series.family.is_empty() {
                    self.chains.remove(&series.name);
                }
            }
            self.storage.write(update.pieces)?;
            self.storage.write(update.outdated)?;
        }
        if self.marked != Some(position) {
            let mark = Value { topic_id: position.topic_id, ..Value::at(position.place()) };
            self.storage.write(vec![(Key::Mark { epoch: self.epoch }, Some(mark))])?;
            self.storage.write(self.old_marks.drain(..).map(|key| (key, None)).collect())?;
            self.marked = Some(position);
        }
        Ok(())
    }
}
