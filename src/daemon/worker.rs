//! The one thread that changes the engine: it logs each input, applies it, and hands the results on.

use std::{
    collections::VecDeque,
    path::Path,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{
    access::Access,
    committer::{Commit, Committer},
    logging::RejectionLog,
    scrape,
    shared::Shared,
};
use crate::{
    config::Server,
    engine::{Engine, Input, Rules},
    sources::{Job, Queue, Work},
    store::{self, Entry, Folder, Journal, Ledger, Log, Snapshot},
};

/// Input that nobody waits on is synced within about twice this.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);
/// A snapshot is due when the log is this many times the last one's size, which bounds both disk use and recovery.
const LOG_PER_SNAPSHOT: u64 = 4;
const LEAST_LOG_BYTES: u64 = 16 << 20;

pub struct Worker {
    shared: Arc<Shared>,
    log: Option<Log>,
    committer: Committer,
    /// Jobs that wait for the disk to have room.
    held: VecDeque<Job>,
    rejections: RejectionLog,
    tended: Instant,
}

impl Worker {
    /// Recovers the state, if there is a directory for it, and starts the threads.
    pub fn start(
        state_dir: Option<&Path>,
        server: &Server,
        is_sharded: bool,
    ) -> Result<(Arc<Shared>, JoinHandle<Result<()>>)> {
        let open = |path: &Path| {
            let folder = Arc::new(Folder::open(path)?);
            anyhow::Ok((store::recover(&folder, server.journal_megabytes)?, folder))
        };
        let stored =
            state_dir.map(|path| open(path).with_context(|| format!("the state directory {}", path.display())));
        let (ledger, journal, log, unjournalled, snapshots) = match stored.transpose()? {
            Some((it, folder)) => {
                (it.ledger, it.journal, Some(it.log), it.unjournalled, Some((folder, it.snapshot_bytes)))
            }
            None => (Ledger::new(Engine::new(Rules::default())), Journal::default(), None, Vec::new(), None),
        };
        if let series @ 1.. = ledger.engine.roster().all().len() {
            tracing::info!(series, "carrying on from the stored state");
        }
        let (queue, jobs) = Queue::new();
        let shared = Arc::new(Shared {
            ledger: ledger.into(),
            journal: journal.into(),
            queue,
            is_sharded,
            access: Arc::new(Access::new(server)?).into(),
            sources: Default::default(),
            health: Default::default(),
            recorder: scrape::install_recorder()?,
            stop: Default::default(),
            tasks: Default::default(),
        });
        let committer = Committer::start(shared.clone(), snapshots)?;
        committer.send(Commit { events: unjournalled, ..Commit::default() });
        let (held, rejections, tended) = (VecDeque::new(), RejectionLog::default(), Instant::now());
        let worker = Self { shared: shared.clone(), log, committer, held, rejections, tended };
        Ok((shared, thread::Builder::new().name("engine".into()).spawn(move || worker.run(&jobs))?))
    }

    fn run(mut self, jobs: &Receiver<Job>) -> Result<()> {
        loop {
            match jobs.recv_timeout(SYNC_INTERVAL) {
                Ok(Job { work: Work::Stop, .. }) | Err(RecvTimeoutError::Disconnected) => return self.finish(),
                Ok(job) => self.take(job),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.tended.elapsed() >= SYNC_INTERVAL {
                self.tend();
            }
        }
    }

    fn take(&mut self, job: Job) {
        let mut commit = Commit { received: Some(job.received), ..Commit::default() };
        let is_writable = self.held.is_empty() && self.shared.health.can_write();
        let answer = match job.work {
            Work::Apply { ref entry, ref source } if is_writable => self.apply(entry, source, &mut commit),
            Work::Visit(visit) if is_writable => {
                visit(&mut self.shared.ledger.lock());
                return self.conclude(commit, job.reply.zip(Some(Ok(Default::default()))));
            }
            _ => None,
        };
        match (answer, &job.work) {
            (Some(answer), _) => self.conclude(commit, job.reply.zip(Some(answer))),
            // A stream has nobody to refuse, so its records wait. They keep their room in the queue, which pushes back.
            (None, Work::Apply { entry: Entry { input: Input::Records { .. }, .. }, .. }) if job.reply.is_none() => {
                self.held.push_back(job)
            }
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

    fn conclude(
        &mut self,
        commit: Commit,
        reply: Option<(tokio::sync::oneshot::Sender<store::Answer>, store::Answer)>,
    ) {
        commit.received.into_iter().for_each(|received| *self.shared.health.worked_up_to.lock() = received);
        if reply.is_some() || !commit.events.is_empty() {
            self.committer.send(Commit { syncer: self.log.as_ref().map(Log::syncer), reply, ..commit });
        }
    }

    /// The work that time brings: a sync, a look for room on a full disk, and a snapshot.
    fn tend(&mut self) {
        self.tended = Instant::now();
        self.rejections.tend();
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
            std::mem::take(&mut self.held).into_iter().for_each(|job| self.take(job));
        }
    }

    fn snapshot(&mut self) {
        match self.log.as_mut().filter(|log| log.bytes() > 0).map(Log::rotate) {
            Some(Ok(number)) => {
                let snapshot = Snapshot::take(&self.shared.ledger.lock(), number);
                self.committer.snapshot(snapshot);
            }
            Some(Err(error)) => self.committer.postpone_snapshots(&error),
            None => {}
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
