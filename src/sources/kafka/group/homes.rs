//! Which partition each series belongs to, agreed among all instances.
//!
//! No instance can see that another gets records of the same series, and a key does not say where its messages go: the
//! Java client and librdkafka choose different partitions for it. So a partition's owner declares each new series in the
//! first partition of the state topic, which every instance follows. The earliest declaration is the series' home.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use rdkafka::{
    Message, Offset,
    consumer::{BaseConsumer, Consumer},
};
use smallvec::SmallVec;
use smol_str::SmolStr;
use tokio_util::sync::CancellationToken;

use super::messages::{Key, StatePartition, Value};
use crate::sources::kafka::{
    client::{Clients, Errors, TIMEOUT},
    fetcher::one_partition,
};

pub struct Homes {
    storage: StatePartition,
    consumer: BaseConsumer<Errors>,
    stop: CancellationToken,
    /// The offset after the last message that was read.
    next: i64,
    /// The partitions on which each series has come, its home first.
    partitions: HashMap<SmolStr, SmallVec<[i32; 2]>>,
}

impl Homes {
    /// `storage` is that of the state topic's first partition.
    pub fn follow(clients: &Clients, storage: StatePartition, stop: CancellationToken) -> Result<Self> {
        let consumer = clients.state_consumer()?;
        consumer.assign(&one_partition(&storage.topic, storage.partition, Offset::Beginning)?)?;
        Ok(Self { storage, consumer, stop, next: 0, partitions: HashMap::default() })
    }

    /// The partitions on which the series has come, its home first.
    pub fn of(&self, series: &str) -> &[i32] {
        self.partitions.get(series).map_or(&[], |partitions| partitions)
    }

    /// Declares the pairs of a series and a partition that are new, and returns once their homes are known.
    pub fn declare<'a>(&mut self, seen: impl Iterator<Item = (&'a str, i32)>) -> Result<()> {
        let (mut unique, mut new) = (HashSet::default(), Vec::new());
        for (series, partition) in seen {
            if !self.of(series).contains(&partition) && unique.insert((series, partition)) {
                new.push((Key::Home { series: series.into(), partition }, Some(Value::at(0))));
            }
        }
        self.write(new)
    }

    /// Lets series that have been deleted come again on any partition.
    pub fn forget(&mut self, names: &[SmolStr]) -> Result<()> {
        let keys = |series: &SmolStr| {
            let key = |&partition| (Key::Home { series: series.clone(), partition }, None);
            self.of(series).iter().map(key).collect::<Vec<_>>()
        };
        self.write(names.iter().flat_map(keys).collect())
    }

    fn write(&mut self, messages: Vec<(Key, Option<Value>)>) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        self.read_to(self.storage.write(messages)? + 1)
    }

    /// Reads all that has been declared so far.
    pub fn catch_up(&mut self) -> Result<()> {
        let (first, end) = self.consumer.fetch_watermarks(&self.storage.topic, self.storage.partition, TIMEOUT)?;
        self.read_to(if first < end { end } else { 0 })
    }

    fn read_to(&mut self, end: i64) -> Result<()> {
        let mut heard = Instant::now();
        while self.next < end {
            ensure!(!self.stop.is_cancelled(), "it was stopped");
            if self.read(TIMEOUT / 200) {
                heard = Instant::now();
            }
            ensure!(heard.elapsed() < TIMEOUT, self.storage.unreadable(self.consumer.context()));
        }
        Ok(())
    }

    /// Reads some of what other instances have declared. Returns whether anything came.
    pub fn read(&mut self, wait: Duration) -> bool {
        let before = self.next;
        for wait in std::iter::once(wait).chain([Duration::ZERO; 2000]) {
            let Some(Ok(message)) = self.consumer.poll(wait) else { break };
            self.next = message.offset() + 1;
            if let Ok(Key::Home { series, partition }) = serde_json::from_slice(message.key().unwrap_or_default()) {
                let partitions = self.partitions.entry(series).or_default();
                if message.payload().is_none() {
                    partitions.retain(|other| *other != partition);
                } else if !partitions.contains(&partition) {
                    partitions.push(partition);
                }
            }
        }
        self.next > before
    }
}
