//! The messages of the state topic, and writing and reading one partition of it.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Context, Error, Result, anyhow, ensure};
use rdkafka::{Message, Offset, consumer::Consumer, error::KafkaError, producer::FutureRecord};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use tokio_util::sync::CancellationToken;

use crate::{
    sources::kafka::{
        client::{Clients, Errors, Producer, TIMEOUT, wait},
        fetcher::one_partition,
    },
    store::FORMAT,
};

/// Stored as JSON.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Key {
    /// A new owner has the partition.
    Claim,
    /// Records of the series have come on that partition.
    Home { series: SmolStr, partition: i32 },
    /// Where to resume reading.
    Mark { epoch: i64 },
    /// A part of one of a series' writes, which `version` numbers.
    Piece { epoch: i64, series: SmolStr, version: i64, index: usize },
}

/// Stored as MessagePack.
#[derive(Serialize, Deserialize)]
pub struct Value {
    pub format: u32,
    /// Of the first record that it does not reflect.
    #[serde(rename = "offset")]
    pub place: i64,
    /// Of the topic of records, in a mark.
    #[serde(default)]
    pub topic_id: u64,
    /// The version that this write adds to. `None` if it holds the whole series.
    #[serde(default)]
    pub follows: Option<i64>,
    /// How many pieces the write has.
    pub pieces: usize,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Value {
    pub fn at(place: i64) -> Self {
        Self { format: FORMAT, place, topic_id: 0, follows: None, pieces: 0, bytes: Vec::new() }
    }
}

#[derive(Clone)]
pub struct StatePartition {
    producer: Producer,
    pub topic: String,
    pub partition: i32,
}

impl StatePartition {
    /// For the first partition.
    pub fn new(clients: &Clients, topic: &str) -> Result<Self> {
        Ok(Self { producer: clients.state_producer()?, topic: topic.to_owned(), partition: 0 })
    }

    pub fn of_partition(&self, partition: i32) -> Self {
        Self { partition, ..self.clone() }
    }

    /// A key without a value is deleted. Returns the offset of the last message.
    pub fn write(&self, messages: Vec<(Key, Option<Value>)>) -> Result<i64> {
        let encode = |(key, value): (Key, Option<Value>)| {
            Ok((serde_json::to_vec(&key)?, value.as_ref().map(rmp_serde::to_vec_named).transpose()?))
        };
        let encoded = messages.into_iter().map(encode).collect::<Result<Vec<_>>>()?;
        let records = encoded.iter().map(|(key, value)| FutureRecord {
            payload: value.as_deref(),
            ..FutureRecord::to(&self.topic).partition(self.partition).key(&key[..])
        });
        wait(self.producer.send_all(records.collect()))
            .with_context(|| format!("the state topic {:?} cannot be written", self.topic))
    }

    /// The latest value of each key. It reads on past the message at `claim` to the end, because compaction may have
    /// removed a value for the sake of a later one.
    pub fn read(&self, clients: &Clients, claim: i64, stop: &CancellationToken) -> Result<BTreeMap<Key, Value>> {
        let consumer = clients.state_consumer()?;
        consumer.assign(&one_partition(&self.topic, self.partition, Offset::Beginning)?)?;
        let (mut values, mut heard, mut is_past_claim) = (BTreeMap::new(), Instant::now(), false);
        loop {
            ensure!(!stop.is_cancelled(), "it was stopped");
            ensure!(heard.elapsed() < TIMEOUT, self.unreadable(consumer.context()));
            let message = match consumer.poll(TIMEOUT / 200) {
                Some(Ok(message)) => message,
                Some(Err(KafkaError::PartitionEOF(_))) if is_past_claim => return Ok(values),
                _ => continue,
            };
            (heard, is_past_claim) = (Instant::now(), message.offset() >= claim);
            let foreign = || format!("message {} of {:?} is not tailwatch's state", message.offset(), self.topic);
            let key = serde_json::from_slice(message.key().unwrap_or_default()).with_context(foreign)?;
            if let Some(value) =
                message.payload().map(rmp_serde::from_slice::<Value>).transpose().with_context(foreign)?
            {
                ensure!(value.format <= FORMAT, "the state topic has format {}: run a newer tailwatch", value.format);
                values.insert(key, value);
            } else {
                values.remove(&key);
            }
        }
    }

    pub fn unreadable(&self, errors: &Errors) -> Error {
        errors.explain(anyhow!("the state topic {:?} cannot be read", self.topic))
    }
}
