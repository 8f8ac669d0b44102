//! The partitions that this instance owns, and their series.

use std::{collections::BTreeMap, time::Instant};

use anyhow::Result;
use foldhash::HashMap;
use smol_str::SmolStr;

use super::{
    Reading,
    state_topic::{Restored, StateTopic},
    wait,
};
use crate::{
    record::{Batch, Reason, Rejection},
    sources::now,
};

struct Partition {
    state: StateTopic,
    /// The offset of the first record not yet read.
    next: Option<i64>,
    checkpointed: Instant,
}

struct Owned {
    partition: i32,
    /// Its restored state reflects the records before this offset.
    counted_before: i64,
    is_dirty: bool,
}

#[derive(Default)]
pub struct Partitions {
    partitions: BTreeMap<i32, Partition>,
    series: HashMap<SmolStr, Owned>,
    /// Read, and not yet sent to the engine.
    batch: Batch,
}

impl Partitions {
    pub fn numbers(&self) -> Vec<i32> {
        self.partitions.keys().copied().collect()
    }

    /// The partition whose checkpoint is oldest, and when that was.
    pub fn most_overdue(&self) -> Option<(i32, Instant)> {
        self.partitions.iter().map(|(&number, partition)| (number, partition.checkpointed)).min_by_key(|entry| entry.1)
    }

    pub fn adopt(
        &mut self,
        job: &Reading,
        partition: i32,
        state: StateTopic,
        Restored { mark, series }: Restored,
    ) -> Result<()> {
        tracing::info!(partition = partition as u64, series = series.len(), "took a partition over");
        self.partitions.insert(partition, Partition { state, next: mark, checkpointed: Instant::now() });
        for (series, offset) in &series {
            self.series
                .insert(series.track().name().clone(), Owned { partition, counted_before: *offset, is_dirty: false });
        }
        let now = now();
        Ok(wait(job.inlet.queue.visit(move |ledger| {
            series.into_iter().for_each(|(series, _)| ledger.engine.adopt(series.heard_at(now)))
        }))?)
    }

    /// Takes the records of one message, but for those that a restored state has counted already.
    pub fn take(&mut self, partition: i32, offset: i64, message: &Batch) {
        let Some(owned) =
            self.partitions.get_mut(&partition).filter(|owned| owned.next.is_none_or(|next| offset >= next))
        else {
            return;
        };
        owned.next = Some(offset + 1);
        message.rejections().iter().for_each(|rejection| self.batch.reject(rejection.clone()));
        for record in message.records() {
            let series = self.series.entry(record.series.into()).or_insert(Owned {
                partition,
                counted_before: 0,
                is_dirty: false,
            });
            if series.partition != partition {
                let detail =
                    format!("it came on partition {partition} after {}: key the messages by series", series.partition);
                self.batch.reject(Rejection::new(record.line, Reason::Conflict, detail).of(record.series));
            } else if offset >= series.counted_before {
                series.is_dirty = true;
                self.batch.push(record);
            }
        }
    }

    pub fn send(&mut self, job: &Reading) {
        wait(job.inlet.send(std::mem::take(&mut self.batch), None));
    }

    /// Returns the offset that the state topic now reflects.
    pub fn checkpoint(&mut self, job: &Reading, number: i32) -> Result<Option<i64>> {
        self.send(job);
        let Some(partition) = self.partitions.get_mut(&number) else { return Ok(None) };
        partition.checkpointed = Instant::now();
        let Some(next) = partition.next else { return Ok(None) };
        let own = self.series.iter().filter(|(_, series)| series.partition == number);
        let own: Vec<_> =
            own.map(|(name, series)| (name.clone(), series.is_dirty, series.counted_before.max(next))).collect();
        let changed: Vec<_> = wait(job.inlet.queue.visit(move |ledger| {
            let states = own
                .into_iter()
                .map(|(name, is_dirty, offset)| (ledger.engine.roster().get(&name).cloned(), name, is_dirty, offset));
            states
                .filter(|(series, _, is_dirty, _)| *is_dirty || series.is_none())
                .map(|(series, name, _, offset)| (name, series, offset))
                .collect()
        }))?;
        // Once the state has moved on, nobody would ever give these events again.
        job.sink.iter().try_for_each(|sink| wait(sink.flush()))?;
        let gone: Vec<_> = changed.iter().filter(|entry| entry.1.is_none()).map(|entry| entry.0.clone()).collect();
        partition.state.checkpoint(changed, next)?;
        gone.iter().for_each(|name| _ = self.series.remove(name));
        self.series.values_mut().for_each(|series| series.is_dirty &= series.partition != number);
        Ok(Some(next))
    }

    /// Stops exporting the partition's series.
    pub fn release(&mut self, job: &Reading, number: i32) {
        self.send(job);
        if self.partitions.remove(&number).is_some() {
            let names: Vec<_> =
                self.series.extract_if(|_, series| series.partition == number).map(|entry| entry.0).collect();
            tracing::info!(partition = number as u64, series = names.len(), "gave a partition up");
            _ = wait(
                job.inlet.queue.visit(move |ledger| names.iter().for_each(|name| _ = ledger.engine.release(name))),
            );
        }
    }
}
