//! One partition's state, in the same partition of a compacted topic.
//!
//! Invariants:
//!
//! 1. An owner's epoch is the offset of the claim that it writes first, so a later owner's is higher.
//! 2. Every key holds its writer's epoch. A former owner that has not noticed cannot overwrite a newer one's keys.
//! 3. A series' state names the offset that it reflects, and the highest wins. Any of them is a true state.
//! 4. The mark of the highest epoch says where to resume. It is written after all the series that it covers, and
//!    records between it and a series' own offset are passed over for that series.
//! 5. A key is deleted only after a state at least as new has been acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{Consumer, DefaultConsumerContext},
    producer::{FutureProducer, FutureRecord},
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    client::{Clients, PATIENCE, send_all},
    wait,
};
use crate::{
    engine::{Series, SharedSeries},
    store::FORMAT,
};

/// Well under the brokers' default limit on a message, of about a megabyte.
const PIECE_BYTES: usize = 1 << 19;
/// This many series are encoded and in flight at a time.
const SERIES_PER_ROUND: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Key {
    Claim,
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
    pieces: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

pub struct StateTopic {
    topic: String,
    partition: i32,
    producer: FutureProducer,
    epoch: i64,
    /// The keys that each series has in the topic.
    keys: HashMap<SmolStr, BTreeSet<Key>>,
}

pub struct Restored {
    /// The offset to resume from, if the partition was ever read.
    pub mark: Option<i64>,
    /// Each with the offset of the first record that it does not reflect.
    pub series: Vec<(Series, i64)>,
}

impl StateTopic {
    /// Takes the partition over, and reads what its earlier owners left.
    pub fn claim(
        clients: &Clients,
        producer: &FutureProducer,
        topic: &str,
        partition: i32,
    ) -> Result<(Self, Restored)> {
        let mut own =
            Self { topic: topic.to_owned(), partition, producer: producer.clone(), epoch: 0, keys: HashMap::default() };
        own.epoch = own.write(vec![(Key::Claim, Some(mark(0)))])?;
        let (mut marks, mut states) = (Vec::new(), BTreeMap::<_, Vec<Value>>::new());
        for (key, value) in own.read(clients)? {
            match key.clone() {
                Key::Claim => {}
                Key::Mark { .. } => marks.push((key, value.offset)),
                Key::Piece { epoch, series, .. } => {
                    own.keys.entry(series.clone()).or_default().insert(key);
                    states.entry((series, value.offset, epoch, value.pieces)).or_default().push(value);
                }
            }
        }
        let complete = states.into_iter().filter(|((.., pieces), values)| values.len() == *pieces);
        let newest: BTreeMap<_, _> =
            complete.map(|((series, offset, ..), values)| (series, (offset, values))).collect();
        let decode = |(name, (offset, values)): (SmolStr, (i64, Vec<Value>))| {
            let bytes: Vec<u8> = values.into_iter().flat_map(|value| value.bytes).collect();
            Ok((
                rmp_serde::from_slice(&bytes).with_context(|| format!("the stored state of {name:?} is damaged"))?,
                offset,
            ))
        };
        let restored = Restored {
            mark: marks.last().map(|mark| mark.1),
            series: newest.into_iter().map(decode).collect::<Result<_>>()?,
        };
        if let Some(offset) = restored.mark {
            own.checkpoint(Vec::new(), offset)?;
            own.write(marks.into_iter().map(|(key, _)| (key, None)).collect())?;
        }
        Ok((own, restored))
    }

    /// The latest value of each key, up to this owner's claim.
    fn read(&self, clients: &Clients) -> Result<BTreeMap<Key, Value>> {
        let consumer = clients.consumer("tailwatch", DefaultConsumerContext)?;
        let mut start = TopicPartitionList::new();
        start.add_partition_offset(&self.topic, self.partition, Offset::Beginning)?;
        consumer.assign(&start)?;
        let (mut values, mut heard) = (BTreeMap::new(), Instant::now());
        loop {
            ensure!(heard.elapsed() < PATIENCE, "the state topic {:?} cannot be read", self.topic);
            let Some(Ok(message)) = consumer.poll(PATIENCE / 100) else { continue };
            if message.offset() >= self.epoch {
                return Ok(values);
            }
            heard = Instant::now();
            let foreign = || format!("message {} of {:?} is not tailwatch's state", message.offset(), self.topic);
            let key = serde_json::from_slice(message.key().unwrap_or_default()).with_context(foreign)?;
            match message.payload().map(rmp_serde::from_slice::<Value>).transpose().with_context(foreign)? {
                Some(Value { format, .. }) if format > FORMAT => {
                    anyhow::bail!("the state topic has format {format}: run a newer tailwatch")
                }
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
    }

    /// Stores the series that have changed, each with its offset, and forgets those that are gone. Then marks `offset`.
    pub fn checkpoint(&mut self, changed: Vec<(SmolStr, Option<SharedSeries>, i64)>, offset: i64) -> Result<()> {
        for round in changed.chunks(SERIES_PER_ROUND) {
            let mut pieces = Vec::new();
            for (name, series, offset) in round {
                let bytes = series.as_ref().map_or(Ok(Vec::new()), rmp_serde::to_vec_named)?;
                let count = bytes.len().div_ceil(PIECE_BYTES);
                for (index, bytes) in bytes.chunks(PIECE_BYTES).enumerate() {
                    let key = Key::Piece {
                        epoch: self.epoch,
                        series: name.clone(),
                        version: if count > 1 { *offset } else { 0 },
                        index,
                    };
                    self.keys.entry(name.clone()).or_default().insert(key.clone());
                    pieces.push((key, Some(Value { pieces: count, bytes: bytes.to_vec(), ..mark(*offset) })));
                }
            }
            let current: BTreeSet<Key> = pieces.iter().map(|piece| piece.0.clone()).collect();
            self.write(pieces)?;
            let mut outdated = Vec::new();
            for (name, ..) in round {
                outdated.extend(
                    self.keys
                        .entry(name.clone())
                        .or_default()
                        .extract_if(.., |key| !current.contains(key))
                        .map(|key| (key, None)),
                );
            }
            self.write(outdated)?;
        }
        self.keys.retain(|_, keys| !keys.is_empty());
        self.write(vec![(Key::Mark { epoch: self.epoch }, Some(mark(offset)))]).map(drop)
    }

    /// Returns the offset of the last message.
    fn write(&self, messages: Vec<(Key, Option<Value>)>) -> Result<i64> {
        let encode = |(key, value): &(Key, Option<Value>)| {
            Ok((serde_json::to_vec(key)?, value.as_ref().map(rmp_serde::to_vec_named).transpose()?))
        };
        let encoded = messages.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let records = encoded.iter().map(|(key, value)| FutureRecord {
            payload: value.as_deref(),
            ..FutureRecord::to(&self.topic).partition(self.partition).key(&key[..])
        });
        wait(send_all(&self.producer, records))
            .with_context(|| format!("the state topic {:?} cannot be written", self.topic))
    }
}

fn mark(offset: i64) -> Value {
    Value { format: FORMAT, offset, pieces: 0, bytes: Vec::new() }
}
