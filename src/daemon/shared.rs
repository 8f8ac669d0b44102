//! What the daemon's tasks have in common.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use metrics_exporter_prometheus::PrometheusHandle;
use parking_lot::Mutex;
use rayon::prelude::*;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{access::CurrentAccess, positions};
use crate::{
    engine::{Exposure, SharedSeries},
    sources::{Inlet, Queue, Status},
    store::{Ledger, SharedJournal},
};

/// Readers hold this many series at a time. The engine copies a series that it changes while a reader holds it.
const READ_CHUNK: usize = 256;

pub struct Shared {
    /// Only the worker changes it.
    pub ledger: Mutex<Ledger>,
    pub journal: SharedJournal,
    pub queue: Queue,
    /// It is one of a Kafka group.
    pub is_sharded: bool,
    pub access: CurrentAccess,
    pub sources: Mutex<BTreeMap<Arc<str>, Arc<Mutex<Status>>>>,
    pub webhooks: Mutex<BTreeMap<String, Arc<Mutex<WebhookStatus>>>>,
    pub health: Health,
    pub recorder: PrometheusHandle,
    pub stop: CancellationToken,
    pub tasks: TaskTracker,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct WebhookStatus {
    /// Its latest attempt failed.
    pub is_failing: bool,
    pub messages: u64,
    pub failures: u64,
    pub missed_events: u64,
}

pub struct Health {
    pub log_blocked: AtomicBool,
    pub journal_blocked: AtomicBool,
    pub config_refused: AtomicBool,
    pub positions_files: Mutex<positions::Faults>,
    /// When the job that the worker last finished was received.
    pub worked_up_to: Mutex<Instant>,
}

impl Default for Health {
    fn default() -> Self {
        let no = || AtomicBool::new(false);
        Self {
            log_blocked: no(),
            journal_blocked: no(),
            config_refused: no(),
            positions_files: Mutex::default(),
            worked_up_to: Instant::now().into(),
        }
    }
}

impl Health {
    pub fn can_write(&self) -> bool {
        !self.log_blocked.load(Relaxed) && !self.journal_blocked.load(Relaxed)
    }

    /// The clock's ticks pass through the queue, so this grows whenever the worker is slow or stuck.
    pub fn lag_seconds(&self) -> f64 {
        self.worked_up_to.lock().elapsed().as_secs_f64()
    }
}

impl Shared {
    pub fn inlet(&self, name: &str) -> Inlet {
        let inlet = Inlet::new(name, self.queue.clone(), self.stop.child_token());
        self.sources.lock().insert(inlet.name.clone(), inlet.status.clone());
        inlet
    }

    /// The sources that have ever had anything to say.
    pub fn source_statuses(&self) -> Vec<(Arc<str>, Status)> {
        let sources = self.sources.lock();
        sources
            .iter()
            .map(|(name, status)| (name.clone(), status.lock().clone()))
            .filter(|it| it.1.connected.is_some())
            .collect()
    }

    pub fn series(&self, name: &str) -> Option<SharedSeries> {
        self.ledger.lock().engine.roster().get(name).cloned()
    }

    pub fn exposures(&self) -> Vec<Exposure> {
        let names: Vec<String> = self.ledger.lock().engine.books().iter().map(|book| book.name().to_owned()).collect();
        names.iter().filter_map(|name| self.ledger.lock().engine.exposure(name)).collect()
    }

    /// Gives `read` every series exactly once, in chunks, without holding up the engine.
    pub fn read_series<T: Send>(&self, read: impl Fn(Vec<SharedSeries>) -> T + Sync + Send) -> Vec<T> {
        let census = || {
            let ledger = self.ledger.lock();
            (ledger.engine.roster().all().len(), ledger.engine.roster().removals())
        };
        let (len, removals) = census();
        let chunk = |index: usize| {
            let range = index * READ_CHUNK..len.min((index + 1) * READ_CHUNK);
            let series = self.ledger.lock().engine.roster().all().get(range).unwrap_or_default().to_vec();
            read(series)
        };
        let parts = (0..len.div_ceil(READ_CHUNK)).into_par_iter().map(chunk).collect();
        if census().1 == removals {
            return parts;
        }
        // A removal moves series, so this time they are all taken at once.
        let all = self.ledger.lock().engine.roster().all().to_vec();
        vec![read(all)]
    }
}
