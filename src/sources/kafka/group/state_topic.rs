//! One partition's state, in the same partition of a compacted topic.
//!
//! A *place* is an offset in the topic of records, made to grow even where that topic is replaced. Invariants:
//!
//! 1. An owner's epoch is the offset of the claim that it writes first, so no two owners have the same.
//! 2. Every key holds its writer's epoch. A former owner that has not noticed cannot overwrite a newer one's keys.
//! 3. A series' state names the place that it reflects, and the highest wins. Any of them is a true state.
//! 4. The highest mark says where to resume. It is written after all the series that it covers, and records between it
//!    and a series' own place are passed over for that series.
//! 5. A key is deleted only after a state at least as new has been acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use foldhash::HashMap;
use rdkafka::{Message, Offset, consumer::Consumer, error::KafkaError, producer::FutureRecord};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use tokio_util::sync::CancellationToken;

use crate::{
    engine::{SharedSeries, facts::SeriesFacts},
    sources::kafka::{
        RECORDS,
        client::{Clients, Errors, Producer, TIMEOUT, wait},
        fetcher::{Position, one_partition},
    },
    store::FORMAT,
};

/// Well under the brokers' default limit on a message, of about a megabyte.
const PIECE_BYTES: usize = 1 << 19;
/// This many series are encoded and in flight at a time.
const SERIES_PER_ROUND: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Key {
    Claim,
    Home {
        series: SmolStr,
        partition: i32,
    },
    Mark {
        epoch: i64,
    },
    /// A state in several pieces has its offset for a `version`, so that it never half replaces another.
    Piece {
        epoch: i64,
        series: SmolStr,
        version: i64,
        index: usize,
    },
}

#[derive(Serialize, Deserialize)]
struct Value {
    format: u32,
    offset: i64,
    #[serde(default)]
    topic_id: u64,
    pieces: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// Writes to one partition of the state topic.
#[derive(Clone)]
pub struct StateWriter {
    producer: Producer,
    pub topic: String,
    pub partition: i32,
}

impl StateWriter {
    /// For the first partition.
    pub fn new(clients: &Clients, topic: &str) -> Result<Self> {
        Ok(Self { producer: clients.producer(RECORDS)?, topic: topic.to_owned(), partition: 0 })
    }

    pub fn of_partition(&self, partition: i32) -> Self {
        Self { partition, ..self.clone() }
    }

    /// A key without a value is deleted. Returns the offset of the last message.
    pub fn write(&self, messages: Vec<(Key, Option<Vec<u8>>)>) -> Result<i64> {
        let keys = messages.iter().map(|(key, _)| serde_json::to_vec(key)).collect::<Result<Vec<_>, _>>()?;
        let records = keys.iter().zip(&messages).map(|(key, (_, value))| FutureRecord {
            payload: value.as_deref(),
            ..FutureRecord::to(&self.topic).partition(self.partition).key(&key[..])
        });
        wait(self.producer.send_all(records.collect()))
            .with_context(|| format!("the state topic {:?} cannot be written", self.topic))
    }

    pub fn unreadable(&self, errors: &Errors) -> Error {
        errors.explain(anyhow!("the state topic {:?} cannot be read", self.topic))
    }
}

pub struct StateTopic {
    writer: StateWriter,
    epoch: i64,
    /// The keys that each series has in the topic.
    keys: HashMap<SmolStr, BTreeSet<Key>>,
    /// The earlier owners' marks, until this one has written its own.
    old_marks: Vec<Key>,
    marked: Option<Position>,
}

pub struct Restored {
    /// Where to resume, if the partition was ever read.
    pub mark: Option<Position>,
    pub series: Vec<StoredSeries>,
}

pub struct StoredSeries {
    pub name: SmolStr,
    pub series: SeriesFacts,
    /// Of the first record that it does not reflect.
    pub place: i64,
}

pub struct Change {
    pub name: SmolStr,
    /// `None` if it was deleted.
    pub series: Option<SharedSeries>,
    pub place: i64,
}

impl StateTopic {
    /// Takes the partition over, and reads what its earlier owners left.
    pub fn claim(clients: &Clients, writer: StateWriter, stop: &CancellationToken) -> Result<(Self, Restored)> {
        let epoch = writer.write(vec![(Key::Claim, Some(encode(&mark(0))))])?;
        let mut own = Self { writer, epoch, keys: HashMap::default(), old_marks: Vec::new(), marked: None };
        let (mut marks, mut states) = (Vec::new(), BTreeMap::<_, Vec<Value>>::new());
        for (key, value) in own.read(clients, stop)? {
            match key.clone() {
                Key::Claim | Key::Home { .. } => {}
                Key::Mark { .. } => {
                    marks.push(Position::at(value.offset, value.topic_id));
                    own.old_marks.push(key);
                }
                Key::Piece { epoch, series, .. } => {
                    own.keys.entry(series.clone()).or_default().insert(key);
                    states.entry((series, value.offset, epoch, value.pieces)).or_default().push(value);
                }
            }
        }
        let complete = states.into_iter().filter(|((.., pieces), values)| values.len() == *pieces);
        let newest: BTreeMap<_, _> =
            complete.map(|((series, offset, ..), values)| (series, (offset, values))).collect();
        let decode = |(name, (place, values)): (SmolStr, (i64, Vec<Value>))| {
            let bytes: Vec<u8> = values.into_iter().flat_map(|value| value.bytes).collect();
            let series =
                rmp_serde::from_slice(&bytes).with_context(|| format!("the stored state of {name:?} is damaged"))?;
            Ok(StoredSeries { name, series, place })
        };
        let series = newest.into_iter().map(decode).collect::<Result<_>>()?;
        Ok((own, Restored { mark: marks.into_iter().max_by_key(|mark| mark.place()), series }))
    }

    /// The latest value of each key. It reads on past its own claim to the end, because compaction may have removed a
    /// value for the sake of a later one.
    fn read(&self, clients: &Clients, stop: &CancellationToken) -> Result<BTreeMap<Key, Value>> {
        let (consumer, StateWriter { topic, partition, .. }) = (clients.state_consumer()?, &self.writer);
        consumer.assign(&one_partition(topic, *partition, Offset::Beginning)?)?;
        let (mut values, mut heard, mut is_past_claim) = (BTreeMap::new(), Instant::now(), false);
        loop {
            ensure!(!stop.is_cancelled(), "it was stopped");
            ensure!(heard.elapsed() < TIMEOUT, self.writer.unreadable(consumer.context()));
            let message = match consumer.poll(TIMEOUT / 200) {
                Some(Ok(message)) => message,
                Some(Err(KafkaError::PartitionEOF(_))) if is_past_claim => return Ok(values),
                _ => continue,
            };
            (heard, is_past_claim) = (Instant::now(), message.offset() >= self.epoch);
            let foreign = || format!("message {} of {topic:?} is not tailwatch's state", message.offset());
            let key = serde_json::from_slice(message.key().unwrap_or_default()).with_context(foreign)?;
            if matches!(key, Key::Home { .. }) {
                continue;
            }
            match message.payload().map(rmp_serde::from_slice::<Value>).transpose().with_context(foreign)? {
                Some(Value { format, .. }) if format > FORMAT => {
                    anyhow::bail!("the state topic has format {format}: run a newer tailwatch")
                }
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
    }

    /// Stores the series that have changed and forgets those that are gone. Then marks `position`.
    pub fn checkpoint(&mut self, changes: Vec<Change>, position: Position) -> Result<()> {
        for round in changes.chunks(SERIES_PER_ROUND) {
            let mut pieces = Vec::new();
            for Change { name, series, place } in round {
                let bytes =
                    series.as_ref().map_or(Ok(Vec::new()), |series| rmp_serde::to_vec_named(&series.facts()))?;
                let count = bytes.len().div_ceil(PIECE_BYTES);
                for (index, bytes) in bytes.chunks(PIECE_BYTES).enumerate() {
                    let version = if count > 1 { *place } else { 0 };
                    let key = Key::Piece { epoch: self.epoch, series: name.clone(), version, index };
                    self.keys.entry(name.clone()).or_default().insert(key.clone());
                    pieces.push((key, Some(encode(&Value { pieces: count, bytes: bytes.to_vec(), ..mark(*place) }))));
                }
            }
            let current: BTreeSet<Key> = pieces.iter().map(|piece| piece.0.clone()).collect();
            self.writer.write(pieces)?;
            let mut outdated = Vec::new();
            for change in round {
                let keys = self.keys.entry(change.name.clone()).or_default();
                outdated.extend(keys.extract_if(.., |key| !current.contains(key)).map(|key| (key, None)));
            }
            self.writer.write(outdated)?;
        }
        self.keys.retain(|_, keys| !keys.is_empty());
        if self.marked != Some(position) {
            let value = Value { topic_id: position.topic_id, ..mark(position.place()) };
            self.writer.write(vec![(Key::Mark { epoch: self.epoch }, Some(encode(&value)))])?;
            self.writer.write(self.old_marks.drain(..).map(|key| (key, None)).collect())?;
            self.marked = Some(position);
        }
        Ok(())
    }
}

fn mark(offset: i64) -> Value {
    Value { format: FORMAT, offset, topic_id: 0, pieces: 0, bytes: Vec::new() }
}

fn encode(value: &Value) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("numbers and bytes can always be written")
}
