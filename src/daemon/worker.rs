//! The one thread that changes the engine: it logs each input, applies it, and hands the results on.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::{
    access::{Access, CurrentAccess},
    committer::{Commit, Committer, announce},
    logging::RejectionLog,
    scrape,
    shared::Shared,
};
use crate::{
    engine::{Command, Input},
    publish::event_line,
    sources::{Job, Queue, Work},
    store::{self, Entry, Log, SharedJournal, Snapshot, Store},
};

/// Input that nobody waits on is synced within about twice this.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);
/// A snapshot is due when the log is this many times the last one's size, which bounds both disk use and recovery.
const LOG_PER_SNAPSHOT: u64 = 4;
const LEAST_LOG_BYTES: u64 = 16 << 20;
const SET_ASIDE: &str = "tailwatch_inputs_set_aside";

pub struct Worker {
    shared: Arc<Shared>,
    log: Option<Log>,
    committer: Committer,
    /// Jobs that wait for the disk to have room.
    held: VecDeque<Job>,
    rejections: RejectionLog,
    maintained: Instant,
}

impl Worker {
    /// Starts the threads. Without a store, the state is kept in memory only.
    pub fn start(
        store: Option<Store>,
        access: Access,
        is_sharded: bool,
    ) -> Result<(Arc<Shared>, JoinHandle<Result<()>>)> {
        let recorder = scrape::install_recorder()?;
        let set_aside = store.as_ref().map_or(0, |store| store.inputs_set_aside);
        metrics::describe_gauge!(SET_ASIDE, "Inputs that this start passed over, because they crash the engine.");
        metrics::gauge!(SET_ASIDE).set(set_aside as f64);
        let (ledger, journal, log, snapshots) = match store {
            Some(Store { dir, ledger, log, journal, recovered_events, snapshot_bytes, .. }) => {
                recovered_events.iter().for_each(|event| announce(event, &event_line(event)));
                (ledger, journal, Some(log), Some((dir, snapshot_bytes)))
            }
            None => Default::default(),
        };
        if let series @ 1.. = ledger.engine.roster().all().len() {
            tracing::info!(series, "carrying on from the stored state");
        }
        let journal = SharedJournal::from(journal);
        let (queue, jobs) = Queue::new(journal.clone());
        let shared = Arc::new(Shared {
            ledger: ledger.into(),
            journal,
            queue,
            is_sharded,
            access: CurrentAccess::new(access),
            sources: Default::default(),
            webhooks: Default::default(),
            health: Default::default(),
            recorder,
            stop: Default::default(),
            tasks: Default::default(),
        });
        let committer = Committer::start(shared.clone(), snapshots)?;
        let (held, rejections, maintained) = (VecDeque::new(), RejectionLog::default(), Instant::now());
        let worker = Self { shared: shared.clone(), log, committer, held, rejections, maintained };
        Ok((shared, thread::Builder::new().name("engine".into()).spawn(move || worker.run(&jobs))?))
    }

    fn run(mut self, jobs: &Receiver<Job>) -> Result<()> {
        loop {
            match jobs.recv_timeout(SYNC_INTERVAL) {
                Ok(Job { work: Work::Stop, .. }) | Err(RecvTimeoutError::Disconnected) => return self.finish(),
                Ok(job) => self.run_job(job),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.maintained.elapsed() >= SYNC_INTERVAL {
                self.run_maintenance();
            }
        }
    }

    fn run_job(&mut self, job: Job) {
        let mut commit = Commit { received: Some(job.received), ..Commit::default() };
        let is_writable = self.held.is_empty() && self.shared.health.can_write();
        let answer = match job.work {
            Work::Apply { ref entry, ref source } if is_writable => self.apply(entry, source, &mut commit),
            Work::Read(read) if is_writable => {
                read(&self.shared.ledger.lock());
                return self.hand_on(commit, job.reply.zip(Some(Ok(Default::default()))));
            }
            _ => None,
        };
        match (answer, &job.work) {
            (Some(answer), _) => self.hand_on(commit, job.reply.zip(Some(answer))),
            // A stream has nobody to refuse, so its records wait. They keep their room in the queue, which pushes back.
            (
                None,
                Work::Apply {
                    entry: Entry { input: Input::Records { .. } | Input::Command(Command::Announce(_), _), .. },
                    ..
                },
            ) if job.reply.is_none() => self.held.push_back(job),
            (None, _) => {}
        }
    }

    /// `None` if the entry could not be logged, and so was not applied.
    fn apply(&mut self, entry: &Entry, source: &str, commit: &mut Commit) -> Option<store::Answer> {
        let settled = match (&entry.input, entry.key) {
            (&Input::Clock { now, .. }, _) => {
                (!self.shared.ledger.lock().engine.is_due(now)).then(|| Ok(Default::default()))
            }
            (_, Some(key)) => self.shared.ledger.lock().earlier_answer(key),
            _ => None,
        };
        if settled.is_some() {
            return settled;
        }
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.append(entry)) {
            tracing::error!("the state cannot be written, so input is refused or held until it can: {error}");
            self.shared.health.log_blocked.store(true, Relaxed);
            return None;
        }
        let outcome = self.shared.ledger.lock().apply(entry);
        if !matches!(entry.input, Input::Records { arrival, .. } if arrival.warm_start) {
            outcome
                .receipt
                .errors
                .iter()
                .chain(&outcome.discarded)
                .for_each(|rejection| self.rejections.report(source, rejection));
        }
        commit.events = outcome.events;
        Some(outcome.refusal.map_or(Ok(outcome.receipt), Err))
    }

    fn hand_on(&mut self, commit: Commit, reply: Option<(tokio::sync::oneshot::Sender<store::Answer>, store::Answer)>) {
        commit.received.into_iter().for_each(|received| *self.shared.health.worked_up_to.lock() = received);
        if reply.is_some() || !commit.events.is_empty() {
            self.committer.send(Commit { syncer: self.log.as_ref().map(Log::syncer), reply, ..commit });
        }
    }

    /// The work that time brings: a sync, a look for room on a full disk, and a snapshot.
    fn run_maintenance(&mut self) {
        self.maintained = Instant::now();
        self.rejections.end_period();
        let Some(log) = &self.log else { return };
        self.committer.send(Commit { syncer: Some(log.syncer()), ..Commit::default() });
        if self.shared.health.log_blocked.load(Relaxed) && log.has_room() {
            tracing::info!("the state can be written again");
            self.shared.health.log_blocked.store(false, Relaxed);
        }
        if self
            .committer
            .last_snapshot_bytes()
            .is_some_and(|bytes| log.bytes() > (LOG_PER_SNAPSHOT * bytes).max(LEAST_LOG_BYTES))
        {
            self.snapshot();
        }
        if self.shared.health.can_write() {
            std::mem::take(&mut self.held).into_iter().for_each(|job| self.run_job(job));
        }
    }

    fn snapshot(&mut self) {
        let Some(log) = self.log.as_mut().filter(|log| log.has_entries()) else { return };
        match log.rotate() {
            Ok(()) => {
                let snapshot = Snapshot::take(&self.shared.ledger.lock(), log.number());
                self.committer.snapshot(snapshot);
            }
            Err(error) => self.committer.postpone_snapshots(&error),
        }
    }

    fn finish(mut self) -> Result<()> {
        self.committer.send(Commit { syncer: self.log.as_ref().map(Log::syncer), ..Commit::default() });
        self.snapshot();
        self.committer.finish();
        ensure!(
            self.held.is_empty(),
            "the disk is still full, so {} batches that were received are lost",
            self.held.len()
        );
        tracing::info!("stopped");
        Ok(())
    }
}
