//! Reads partitions of the topic of records from given positions, and notices what the topic has lost.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Error, Result, anyhow, bail};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::BorrowedMessage,
};

use super::{
    client::{Clients, Errors, PROBE_EVERY},
    topics::{Topic, describe},
};
use crate::sources::{Gap, Inlet};

const POLL: Duration = Duration::from_millis(100);
const BATCH_MESSAGES: usize = 2048;
/// librdkafka carries on at the old offsets in a topic that was deleted and made again. That takes it at least this
/// long, so messages are trusted if the topic's id was seen within this time.
const ID_TRUSTED_FOR: Duration = Duration::from_millis(400);
const OFFSET_BITS: u32 = 48;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    /// 0 if it is not known.
    pub topic_id: u64,
    /// How often the partition's offsets have gone back.
    pub generation: i64,
    /// Of the first message that has not been read.
    pub offset: i64,
}

impl Position {
    /// The generation and the offset as one number, which only ever grows.
    pub fn place(self) -> i64 {
        self.generation << OFFSET_BITS | self.offset
    }

    pub fn at(place: i64, topic_id: u64) -> Self {
        Self { topic_id, generation: place >> OFFSET_BITS, offset: place & ((1 << OFFSET_BITS) - 1) }
    }
}

pub struct Fetcher<'a> {
    clients: &'a Clients,
    name: &'a str,
    inlet: &'a Inlet,
    consumer: BaseConsumer<Errors>,
    topic: Topic,
    positions: BTreeMap<i32, Position>,
    /// The partitions from which neither a message nor the end has come yet.
    unheard: BTreeSet<i32>,
    probed: Instant,
    probe_failure: Option<String>,
    has_backlog: bool,
}

impl<'a> Fetcher<'a> {
    pub fn connect(clients: &'a Clients, name: &'a str, inlet: &'a Inlet) -> Result<Self> {
        let consumer = clients.consumer()?;
        let topic = describe(consumer.client(), name).map_err(|error| {
            // The client reports its errors only when it is polled.
            while consumer.poll(POLL).is_some() {}
            consumer.context().explain(error)
        })?;
        let (positions, unheard, probed) = (BTreeMap::new(), BTreeSet::new(), Instant::now());
        Ok(Self {
            clients,
            name,
            inlet,
            consumer,
            topic,
            positions,
            unheard,
            probed,
            probe_failure: None,
            has_backlog: false,
        })
    }

    pub fn topic(&self) -> Topic {
        self.topic
    }

    pub fn describe(&self, other_topic: &str) -> Result<Topic> {
        describe(self.consumer.client(), other_topic)
    }

    pub fn positions(&self) -> &BTreeMap<i32, Position> {
        &self.positions
    }

    /// Starts reading at `stored`, or as near to it as the topic allows.
    pub fn start(&mut self, partition: i32, stored: Option<Position>) -> Result<()> {
        let (first, end) = self.consumer.fetch_watermarks(self.name, partition, PROBE_EVERY)?;
        let stored = stored.unwrap_or(Position { topic_id: self.topic.id, generation: 0, offset: first });
        let (place, read) = (format!("partition {partition} of {:?}", self.name), stored.offset);
        let ids = [stored.topic_id, self.topic.id];
        let (is_same_topic, is_id_known) = (ids[0] == ids[1], !ids.contains(&0));
        let (generation, offset) = if is_id_known && is_same_topic && read > end {
            let detail = format!("{place} was cut back from offset {read} to {end} or less, and is read on from {end}");
            self.inlet.report_gap(Gap::Replaced, detail);
            (stored.generation + 1, end)
        } else if is_id_known && !is_same_topic || read > end {
            let detail = format!(
                "{place} was replaced, and is read from its start. What the old one had from offset {read} on is lost"
            );
            self.inlet.report_gap(Gap::Replaced, detail);
            (stored.generation + 1, first)
        } else {
            if read < first {
                let detail =
                    format!("{place} discarded {} unread messages, from {read} to {}", first - read, first - 1);
                self.inlet.report_gap(Gap::Expired, detail);
            }
            (stored.generation, read.max(first))
        };
        self.consumer.incremental_assign(&one_partition(self.name, partition, Offset::Offset(offset))?)?;
        self.positions.insert(partition, Position { topic_id: self.topic.id, generation, offset });
        self.unheard.insert(partition);
        Ok(())
    }

    pub fn stop(&mut self, partition: i32) -> Result<()> {
        self.unheard.remove(&partition);
        if self.positions.remove(&partition).is_some() {
            self.consumer.incremental_unassign(&one_partition(self.name, partition, Offset::Invalid)?)?;
        }
        Ok(())
    }

    /// Waits briefly for messages, and gives each to `take` with its own position. After an error, none was given.
    pub fn poll(&mut self, mut take: impl FnMut(Position, &BorrowedMessage<'_>)) -> Result<()> {
        let (mut messages, mut is_out_of_range) = (Vec::new(), false);
        while messages.len() < BATCH_MESSAGES
            && let Some(polled) = self.consumer.poll(if messages.is_empty() { POLL } else { Duration::ZERO })
        {
            match polled {
                Ok(message) => messages.push(message),
                Err(KafkaError::PartitionEOF(partition)) => _ = self.unheard.remove(&partition),
                Err(KafkaError::MessageConsumption(Code::AutoOffsetReset)) => is_out_of_range = true,
                // librdkafka reports these only once.
                Err(KafkaError::MessageConsumptionFatal(code))
                | Err(KafkaError::MessageConsumption(code @ Code::TopicAuthorizationFailed)) => {
                    bail!(self.consumer.context().explain(code).context(format!("the topic {:?}", self.name)))
                }
                Err(_) => break,
            }
        }
        self.has_backlog = messages.len() == BATCH_MESSAGES;
        let is_probe_due = self.probed.elapsed() >= if messages.is_empty() { PROBE_EVERY } else { ID_TRUSTED_FOR };
        let known = self.topic;
        if is_probe_due {
            let described = describe(self.consumer.client(), self.name).map(|topic| self.topic = topic);
            self.probe_failure = described.err().map(|error| format!("{:#}", self.consumer.context().explain(error)));
            self.probed = Instant::now();
        }
        if is_out_of_range || self.topic.id != known.id {
            drop(messages);
            return self.start_again();
        }
        for message in messages {
            self.unheard.remove(&message.partition());
            if let Some(position) = self.positions.get_mut(&message.partition()) {
                take(Position { offset: message.offset(), ..*position }, &message);
                position.offset = message.offset() + 1;
            }
        }
        if is_probe_due && self.probe_failure.is_none() {
            self.pass_transaction_markers();
        }
        Ok(())
    }

    /// A marker takes an offset and is not delivered. Left unread, it would count as lost when it expires.
    fn pass_transaction_markers(&mut self) {
        for read in self.consumer.position().iter().flat_map(TopicPartitionList::elements) {
            if let (Some(position), Offset::Offset(offset)) = (self.positions.get_mut(&read.partition()), read.offset())
                && !self.unheard.contains(&read.partition())
            {
                position.offset = position.offset.max(offset);
            }
        }
    }

    /// A new consumer has fetched nothing ahead, and remembers no old topic.
    fn start_again(&mut self) -> Result<()> {
        let mut new = Self::connect(self.clients, self.name, self.inlet)?;
        for (&partition, &position) in &self.positions {
            new.start(partition, Some(position))?;
        }
        *self = new;
        Ok(())
    }

    /// Sets the source's health. It is up if `may_be_up`, every partition has been heard from and nothing has failed.
    pub fn report_health(&self, may_be_up: bool, other_failure: Option<Error>) {
        let probe_failure = self.probe_failure.clone().map(|failure| anyhow!(failure));
        let is_starting = !may_be_up || !self.unheard.is_empty();
        let failure = probe_failure.or(other_failure).or_else(|| self.consumer.context().current());
        match &failure {
            Some(failure) => self.inlet.set_down(self.clients.secrets.redact(&format!("{failure:#}"))),
            None if !is_starting => self.inlet.set_up(true),
            None => {}
        }
        // Records pile up for a partition that is not being read yet, and may belong to open bars.
        self.inlet.set_behind(self.has_backlog || is_starting && failure.is_none());
    }

    pub fn is_reachable(&self) -> bool {
        self.probe_failure.is_none()
    }
}

pub fn one_partition(topic: &str, partition: i32, offset: Offset) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, partition, offset)?;
    Ok(list)
}
