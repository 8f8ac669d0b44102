//! One member of a consumer group, which owns the series of the partitions that Kafka gives it.
//!
//! One thread keeps the membership alive, reads records and writes checkpoints. A partition's state is restored on
//! another thread, however long that takes, and its records are read from then on.

mod chain;
mod homes;
mod membership;
mod messages;
mod restores;
mod series;
mod state_topic;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use homes::Homes;
use membership::{Change, Membership};
use messages::StatePartition;
use parking_lot::Mutex;
use rdkafka::Message as _;
use restores::Restores;
use series::{Message, OwnedSeries};
use state_topic::{Restored, StateTopic};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::{Group, client::wait, fetcher::Fetcher, reader::Reader, sink::Sink, topics::ensure_kept_forever};
use crate::{
    record::Batch,
    sources::{Connection, Inlet, Payloads},
};

pub struct Member {
    pub reader: Reader,
    pub group: Group,
    pub sink: Option<Sink>,
}

impl Connection for Member {
    fn prepare(&self, inlet: &Inlet) {
        inlet.set_restoring(true);
        if self.sink.is_none() {
            // A reload may have removed the sink for which events were kept.
            inlet.queue.journal.lock().keep_from(u64::MAX);
        }
    }

    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        let outcome = block_in_place(|| self.take_part(inlet));
        inlet.set_restoring(true);
        outcome
    }
}

impl Member {
    fn take_part(&self, inlet: &Inlet) -> Result<()> {
        let (Reader { clients, topic, .. }, state_topic) = (&self.reader, &self.group.state_topic);
        let fetcher = Fetcher::connect(clients, topic, inlet)?;
        let needed = fetcher.topic().partitions;
        ensure!(
            fetcher.describe(state_topic)?.partitions >= needed,
            "the state topic needs {needed} partitions, as {topic:?} has"
        );
        ensure_kept_forever(clients, state_topic)?;
        let storage = StatePartition::new(clients, state_topic)?;
        let stop = CancellationToken::new();
        let _stops_the_restores = stop.clone().drop_guard();
        let homes = Arc::new(Mutex::new(Homes::follow(clients, storage.clone(), stop.clone())?));
        let restores = Restores::new(clients, storage, homes.clone(), stop);
        let (partitions, series) = (BTreeMap::new(), OwnedSeries::default());
        let mut owner = Owner { member: self, inlet, fetcher, homes, restores, partitions, series };

        let mut membership = Membership::join(clients, topic)?;
        let outcome = owner.consume(&mut membership);
        let numbers: Vec<i32> = owner.partitions.keys().copied().collect();
        // After a failure, the positions may be ahead of what the engine was given.
        let handed_over = owner.hand_over(&numbers, outcome.is_ok());
        outcome.and(handed_over)
    }
}

/// What a member holds while it is in the group.
struct Owner<'a> {
    member: &'a Member,
    inlet: &'a Inlet,
    fetcher: Fetcher<'a>,
    homes: Arc<Mutex<Homes>>,
    restores: Restores,
    partitions: BTreeMap<i32, Partition>,
    series: OwnedSeries,
}

struct Partition {
    state: StateTopic,
    checkpointed: Instant,
}

impl Owner<'_> {
    fn consume(&mut self, membership: &mut Membership) -> Result<()> {
        let mut payloads = Payloads::new(self.member.reader.fields.as_ref());
        while !self.inlet.stop.is_cancelled() {
            membership.poll(|change| self.apply(change))?;
            while let Some((number, outcome)) = self.restores.next_finished() {
                self.adopt(number, outcome?)?;
            }
            self.read(&mut payloads)?;
            let is_restored = membership.has_joined() && self.restores.is_empty();
            self.inlet.set_restoring(!is_restored);
            self.fetcher.report_health(is_restored, membership.failure());
            if let Some(number) = self.checkpoint_due().filter(|_| self.fetcher.is_reachable()) {
                self.checkpoint(number)?;
                membership.commit(number, self.fetcher.positions()[&number].offset)?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Assigned(numbers) => numbers.into_iter().for_each(|number| self.restores.start(number)),
            Change::Revoked(numbers) => self.hand_over(&numbers, true)?,
            Change::Lost(numbers) => self.hand_over(&numbers, false)?,
        }
        Ok(())
    }

    fn adopt(&mut self, number: i32, (state, Restored { mark, series }): (StateTopic, Restored)) -> Result<()> {
        self.fetcher.start(number, mark)?;
        tracing::info!(partition = number as u64, series = series.len(), "took a partition over");
        let partition = self.partitions.entry(number).or_insert(Partition { state, checkpointed: Instant::now() });
        self.series.adopt(number, series, self.inlet)?;
        partition.state.note_restored(&self.series.current(number, 0, self.inlet)?)?;
        // This stores where a new partition begins, and keeps the next owner from reporting the same gap.
        self.checkpoint(number)
    }

    fn read(&mut self, payloads: &mut Payloads) -> Result<()> {
        let (mut messages, needs_keys) = (Vec::new(), self.fetcher.topic().partitions > 1);
        self.fetcher.poll(|position, message| {
            let mut records = Batch::default();
            payloads.decode_relayed(message.payload().unwrap_or_default(), position.offset as u64 + 1, &mut records);
            let key = message.key().map(<[u8]>::to_vec).or((!needs_keys).then(Vec::new));
            messages.push(Message { partition: message.partition(), place: position.place(), key, records });
        })?;
        // A restore may hold the lock for long, but only while there is no partition to read.
        let homes = if messages.is_empty() { self.homes.try_lock() } else { Some(self.homes.lock()) };
        let Some(mut homes) = homes else { return Ok(()) };
        homes.read(Duration::ZERO);
        let batch = self.series.admit(&messages, &mut homes, self.inlet)?;
        drop(homes);
        wait(self.inlet.send(batch, None));
        Ok(())
    }

    fn checkpoint_due(&self) -> Option<i32> {
        let (&number, oldest) = self.partitions.iter().min_by_key(|(_, partition)| partition.checkpointed)?;
        (oldest.checkpointed.elapsed() >= self.member.group.checkpoint_every.duration()).then_some(number)
    }

    fn checkpoint(&mut self, number: i32) -> Result<()> {
        let Some(partition) = self.partitions.get_mut(&number) else { return Ok(()) };
        partition.checkpointed = Instant::now();
        let position = self.fetcher.positions()[&number];
        let current = self.series.current(number, position.place(), self.inlet)?;
        // Once the state has moved on, nobody would ever give these events again.
        if let Some(sink) = &self.member.sink {
            wait(sink.flush(self.inlet))?;
        }
        let deleted: Vec<_> = current.iter().filter(|it| it.family.is_empty()).map(|it| it.name.clone()).collect();
        partition.state.checkpoint(current, position)?;
        if deleted.is_empty() { Ok(()) } else { self.homes.lock().forget(&deleted) }
    }

    /// A last checkpoint only spares the next owner some reading, so a failed one loses nothing.
    fn hand_over(&mut self, numbers: &[i32], mut may_checkpoint: bool) -> Result<()> {
        for &number in numbers {
            self.restores.cancel(number);
            if may_checkpoint && let Err(error) = self.checkpoint(number) {
                let cause = self.member.reader.clients.secrets.redact(&format!("{error:#}"));
                tracing::warn!(partition = number as u64, "its next owner starts from an earlier checkpoint: {cause}");
                may_checkpoint = false;
            }
            if self.partitions.remove(&number).is_some() {
                let series = self.series.release(number, self.inlet)?;
                tracing::info!(partition = number as u64, series, "gave a partition up");
            }
            self.fetcher.stop(number)?;
        }
        Ok(())
    }
}
