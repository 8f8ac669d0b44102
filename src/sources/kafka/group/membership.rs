//! This instance's place in the consumer group, which decides who owns which partition. No record is read through it.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Error, Result, bail};
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    types::RDKafkaRespErr,
};

use crate::sources::kafka::{
    client::{Clients, Errors},
    fetcher::one_partition,
};

pub enum Change {
    Assigned(Vec<i32>),
    /// Their next owner waits until this one has answered.
    Revoked(Vec<i32>),
    /// They may have another owner already.
    Lost(Vec<i32>),
}

pub struct Membership {
    consumer: BaseConsumer<Callbacks>,
    topic: String,
    has_joined: bool,
}

struct Callbacks {
    errors: Errors,
    unanswered: Mutex<Option<(RDKafkaRespErr, TopicPartitionList)>>,
    is_leaving: AtomicBool,
}

impl Membership {
    pub fn join(clients: &Clients, topic: &str) -> Result<Self> {
        let callbacks = |errors| Callbacks { errors, unanswered: Mutex::default(), is_leaving: AtomicBool::new(false) };
        let consumer = clients.member(callbacks)?;
        consumer.subscribe(&[topic])?;
        Ok(Self { consumer, topic: topic.to_owned(), has_joined: false })
    }

    /// Must be called more often than `max.poll.interval.ms`. A change is confirmed to the group once `apply` returns.
    pub fn poll(&mut self, apply: impl FnOnce(Change) -> Result<()>) -> Result<()> {
        let callbacks = self.consumer.context().clone();
        while callbacks.unanswered.lock().is_none()
            && let Some(polled) = self.consumer.poll(Duration::ZERO)
        {
            if let Err(KafkaError::MessageConsumptionFatal(code))
            | Err(KafkaError::MessageConsumption(code @ Code::GroupAuthorizationFailed)) = polled
            {
                bail!(callbacks.errors.explain(code).context("the group cannot be joined"));
            }
        }
        let Some((kind, partitions)) = callbacks.unanswered.lock().take() else { return Ok(()) };
        let numbers = partitions.elements().iter().map(|element| element.partition()).collect();
        let change = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Change::Assigned(numbers),
            _ if self.consumer.assignment_lost() => Change::Lost(numbers),
            _ => Change::Revoked(numbers),
        };
        self.has_joined = !matches!(change, Change::Lost(_));
        let applied = apply(change);
        answer(&self.consumer, kind, partitions)?;
        applied
    }

    pub fn has_joined(&self) -> bool {
        self.has_joined
    }

    pub fn failure(&self) -> Option<Error> {
        self.consumer.context().errors.current()
    }

    /// Only so that the usual tools can show the group's lag: positions come from the state topic.
    pub fn commit(&self, partition: i32, offset: i64) -> Result<()> {
        _ = self.consumer.commit(&one_partition(&self.topic, partition, Offset::Offset(offset))?, CommitMode::Async);
        Ok(())
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.consumer.context().is_leaving.store(true, Relaxed);
    }
}

fn answer(
    consumer: &BaseConsumer<Callbacks>,
    kind: RDKafkaRespErr,
    mut partitions: TopicPartitionList,
) -> KafkaResult<()> {
    let is_incremental = matches!(consumer.rebalance_protocol(), RebalanceProtocol::Cooperative);
    if kind != RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
        return if is_incremental { consumer.incremental_unassign(&partitions) } else { consumer.unassign() };
    }
    partitions.set_all_offsets(Offset::End)?;
    if is_incremental { consumer.incremental_assign(&partitions) } else { consumer.assign(&partitions) }?;
    consumer.pause(&partitions)
}

impl ClientContext for Callbacks {
    fn error(&self, error: KafkaError, reason: &str) {
        self.errors.error(error, reason);
    }
}

impl ConsumerContext for Callbacks {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        if self.is_leaving.load(Relaxed) {
            // Closing waits for this answer, and nothing is owned by then.
            _ = answer(consumer, kind, partitions.clone());
        } else {
            *self.unanswered.lock() = Some((kind, partitions.clone()));
        }
    }
}
