//! One member of a consumer group, which owns the series of the partitions that Kafka gives it.

use std::{sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol},
    producer::FutureProducer,
    types::RDKafkaRespErr,
};

use super::{
    Reading,
    client::{Poller, partition_count},
    partition::Partitions,
    state_topic::StateTopic,
};
use crate::{config::Group, record::Batch, sources::Payloads};

/// Most of a claim is waiting for the broker.
const CLAIMS_AT_ONCE: usize = 8;

/// Its callbacks run inside `poll`, on the same thread as all else here.
struct Member {
    job: Arc<Reading>,
    group: Group,
    producer: FutureProducer,
    partitions: Mutex<Partitions>,
    failure: Mutex<Option<anyhow::Error>>,
}

pub fn run(job: Arc<Reading>, group: Group) -> Result<()> {
    let (id, producer) = (group.id.clone(), job.clients.producer()?);
    let member = Member { job: job.clone(), group, producer, partitions: Mutex::default(), failure: Mutex::default() };
    let consumer = job.clients.consumer(&id, member)?;
    let member = consumer.context().clone();
    let outcome = member.consume(&consumer);
    let numbers = member.partitions.lock().numbers();
    member.hand_over(&consumer, &numbers, outcome.is_ok());
    outcome
}

impl Member {
    fn consume(&self, consumer: &BaseConsumer<Self>) -> Result<()> {
        let Reading { topic, config, inlet, .. } = &*self.job;
        let needed = partition_count(consumer, topic)?;
        ensure!(
            partition_count(consumer, &self.group.state_topic)? >= needed,
            "the state topic needs {needed} partitions, as {topic:?} has"
        );
        consumer.subscribe(&[topic])?;
        inlet.set_up(true);
        let (mut payloads, mut poller) =
            (Payloads::new(config.fields.as_ref()), Poller { topic, inlet, probed: Instant::now() });
        while !inlet.stop.is_cancelled() {
            poller.poll(consumer, |message| {
                let mut batch = Batch::default();
                payloads.decode_and_carry_on(
                    message.payload().unwrap_or_default(),
                    message.offset() as u64 + 1,
                    &mut batch,
                );
                self.partitions.lock().take(message.partition(), message.offset(), &batch);
            })?;
            self.failure.lock().take().map_or(Ok(()), Err)?;
            self.partitions.lock().send(&self.job);
            let oldest = self.partitions.lock().most_overdue();
            if let Some((number, _)) =
                oldest.filter(|(_, when)| when.elapsed() >= self.group.checkpoint_every.duration())
            {
                self.checkpoint(consumer, number)?;
            }
        }
        Ok(())
    }

    fn checkpoint(&self, consumer: &BaseConsumer<Self>, number: i32) -> Result<()> {
        if let Some(offset) = self.partitions.lock().checkpoint(&self.job, number)? {
            // Only so that the usual tools can show the group's lag.
            let mut offsets = TopicPartitionList::new();
            offsets.add_partition_offset(&self.job.topic, number, Offset::Offset(offset))?;
            _ = consumer.commit(&offsets, CommitMode::Async);
        }
        Ok(())
    }

    fn take_over(&self, assigned: &TopicPartitionList) -> Result<()> {
        let runtime = tokio::runtime::Handle::current();
        let claim = |number| {
            let _inside = runtime.enter();
            StateTopic::claim(&self.job.clients, &self.producer, &self.group.state_topic, number)
        };
        for elements in assigned.elements().chunks_mut(CLAIMS_AT_ONCE) {
            let claims: Vec<_> = std::thread::scope(|scope| {
                let threads: Vec<_> = elements
                    .iter()
                    .map(|element| element.partition())
                    .map(|number| scope.spawn(move || claim(number)))
                    .collect();
                threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
            });
            for (element, claim) in elements.iter_mut().zip(claims) {
                let (state, restored) = claim?;
                element.set_offset(restored.mark.map_or(Offset::Beginning, Offset::Offset))?;
                self.partitions.lock().adopt(&self.job, element.partition(), state, restored)?;
            }
        }
        Ok(())
    }

    /// A last checkpoint only spares the next owner some reading, so a failed one loses nothing.
    fn hand_over(&self, consumer: &BaseConsumer<Self>, numbers: &[i32], mut can_checkpoint: bool) {
        for &number in numbers {
            can_checkpoint = can_checkpoint && self.checkpoint(consumer, number).is_ok();
            self.partitions.lock().release(&self.job, number);
        }
    }
}

impl ClientContext for Member {}

impl ConsumerContext for Member {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        // Records pile up meanwhile, and may belong to open bars.
        self.job.inlet.set_behind(true);
        let is_incremental = matches!(consumer.rebalance_protocol(), RebalanceProtocol::Cooperative);
        let outcome = if change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let restored = if self.job.inlet.stop.is_cancelled() { Ok(()) } else { self.take_over(partitions) };
            let assigned =
                if is_incremental { consumer.incremental_assign(partitions) } else { consumer.assign(partitions) };
            restored.and(assigned.map_err(Into::into))
        } else {
            let numbers: Vec<i32> = partitions.elements().iter().map(|element| element.partition()).collect();
            self.hand_over(consumer, &numbers, !consumer.assignment_lost());
            if is_incremental { consumer.incremental_unassign(partitions) } else { consumer.unassign() }
                .map_err(Into::into)
        };
        if let Err(error) = outcome {
            *self.failure.lock() = Some(error);
        }
    }
}
