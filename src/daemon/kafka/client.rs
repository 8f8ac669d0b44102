//! librdkafka's clients, and what both ways of reading share.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
    message::BorrowedMessage,
    producer::{FutureProducer, FutureRecord},
};

use crate::{
    config::Kafka,
    sources::{Inlet, Secrets},
};

pub const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);
const PROBE_EVERY: Duration = Duration::from_secs(5);
pub const BATCH_MESSAGES: usize = 2048;

pub struct Clients {
    properties: Vec<(String, String)>,
    pub secrets: Secrets,
}

impl Clients {
    pub fn new(config: &Kafka) -> Result<Self> {
        let mut secrets = Secrets::default();
        Ok(Self { properties: config.properties(&mut secrets)?, secrets })
    }

    /// The user's properties override the `defaults`.
    fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let defaults = defaults.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        defaults.chain(self.properties.iter().cloned()).collect()
    }

    pub fn producer(&self) -> Result<FutureProducer> {
        let defaults =
            [("enable.idempotence", "true"), ("message.timeout.ms", "20000"), ("partitioner", "murmur2_random")];
        Ok(self.config(&defaults).create()?)
    }

    /// Positions come from stored state, so the group's own offsets are never used to start from.
    pub fn consumer<C: ConsumerContext>(&self, group: &str, context: C) -> Result<BaseConsumer<C>> {
        let defaults = [
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "20"),
        ];
        let mut config = self.config(&defaults);
        config.set("group.id", group).set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
        Ok(config.create_with_context(context)?)
    }
}

pub fn partition_count<C: ConsumerContext>(consumer: &BaseConsumer<C>, topic: &str) -> Result<usize> {
    let metadata = consumer.fetch_metadata(Some(topic), PROBE_EVERY)?;
    let found = metadata.topics().first().filter(|found| found.error().is_none() && !found.partitions().is_empty());
    Ok(found.with_context(|| format!("there is no topic {topic:?}, or it may not be read"))?.partitions().len())
}

/// Returns the offset of the last record, once all are acknowledged.
pub async fn send_all<'a>(
    producer: &FutureProducer,
    records: impl Iterator<Item = FutureRecord<'a, [u8], [u8]>>,
) -> Result<i64> {
    let deliveries =
        try_join_all(records.map(|record| producer.send(record, PATIENCE))).await.map_err(|failure| failure.0)?;
    Ok(deliveries.last().map_or(0, |delivery| delivery.offset))
}

/// Polls, and keeps the source's health: a quiet topic and a lost broker look alike until the broker is asked.
pub struct Poller<'a> {
    pub topic: &'a str,
    pub inlet: &'a Inlet,
    pub probed: Instant,
}

impl Poller<'_> {
    /// Visits what has come, and returns the topic's count of partitions whenever it has been asked for.
    pub fn poll<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        mut visit: impl FnMut(&BorrowedMessage<'_>),
    ) -> Result<Option<usize>> {
        let mut taken = 0;
        while taken < BATCH_MESSAGES
            && let Some(polled) = consumer.poll(if taken == 0 { POLL } else { Duration::ZERO })
        {
            match polled {
                Ok(message) => visit(&message),
                Err(error @ KafkaError::MessageConsumptionFatal(_)) => bail!(error),
                Err(KafkaError::MessageConsumption(
                    code @ (RDKafkaErrorCode::TopicAuthorizationFailed | RDKafkaErrorCode::GroupAuthorizationFailed),
                )) => bail!(code),
                // librdkafka recovers from all else by itself.
                Err(_) => break,
            }
            taken += 1;
        }
        self.inlet.set_behind(taken == BATCH_MESSAGES);
        if self.probed.elapsed() < PROBE_EVERY {
            return Ok(None);
        }
        self.probed = Instant::now();
        let count = partition_count(consumer, self.topic);
        if let (Err(error), Some(true)) = (&count, self.inlet.status.lock().up) {
            tracing::warn!(source = &*self.inlet.name, "the source is down: {error:#}");
        }
        self.inlet.set_up(count.is_ok());
        Ok(count.ok())
    }
}
