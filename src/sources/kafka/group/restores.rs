//! The partitions whose state is being read, each on a thread of its own.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    task::{JoinHandle, spawn_blocking},
};
use tokio_util::sync::CancellationToken;

use super::{
    chain::Restoration,
    homes::Homes,
    messages::StatePartition,
    state_topic::{Restored, StateTopic},
};
use crate::sources::kafka::client::{Clients, wait};

/// Most of a restore is waiting for the broker.
const RESTORES_AT_ONCE: usize = 8;

type Outcome = Result<(StateTopic, Restored)>;

pub struct Restores {
    clients: Clients,
    storage: StatePartition,
    homes: Arc<Mutex<Homes>>,
    stop: CancellationToken,
    turns: Arc<Semaphore>,
    running: BTreeMap<i32, (JoinHandle<Outcome>, CancellationToken)>,
}

impl Restores {
    pub fn new(clients: &Clients, storage: StatePartition, homes: Arc<Mutex<Homes>>, stop: CancellationToken) -> Self {
        let turns = Arc::new(Semaphore::new(RESTORES_AT_ONCE));
        Self { clients: clients.clone(), storage, homes, stop, turns, running: BTreeMap::new() }
    }

    pub fn start(&mut self, partition: i32) {
        tracing::info!(partition = partition as u64, "restoring a partition");
        let (clients, storage, homes) =
            (self.clients.clone(), self.storage.of_partition(partition), self.homes.clone());
        let (turns, cancelled) = (self.turns.clone(), self.stop.child_token());
        let stop = cancelled.clone();
        let restore = move || {
            let _turn = wait(stop.run_until_cancelled(turns.acquire())).context("it was stopped")?;
            let (mut state, mut restored) = StateTopic::claim(&clients, storage, &stop)?;
            let mut homes = homes.lock();
            homes.catch_up()?;
            homes.declare(restored.series.iter().map(|stored| (stored.name.as_str(), partition)))?;
            // Format 1 could hold a part of one series in each of several partitions. A part that stayed in the topic
            // would bring the series back once it had been deleted from its home.
            let is_stray = |stored: &mut Restoration| homes.of(&stored.name).first() != Some(&partition);
            let strays: Vec<_> = restored.series.extract_if(.., is_stray).map(|stored| stored.name).collect();
            drop(homes);
            for series in strays.iter().map(|name| name.as_str()) {
                tracing::warn!(
                    series,
                    partition,
                    "the series belongs to another partition, so its part here is deleted"
                );
            }
            state.delete(&strays)?;
            Ok((state, restored))
        };
        self.running.insert(partition, (spawn_blocking(restore), cancelled));
    }

    pub fn cancel(&mut self, partition: i32) {
        self.running.remove(&partition).inspect(|(_, cancelled)| cancelled.cancel());
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn next_finished(&mut self) -> Option<(i32, Outcome)> {
        let (partition, (task, _)) = self.running.extract_if(.., |_, (task, _)| task.is_finished()).next()?;
        let outcome = wait(task).unwrap_or_else(|error| Err(error.into()));
        Some((partition, outcome.with_context(|| format!("partition {partition} cannot be restored"))))
    }
}
