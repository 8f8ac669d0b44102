//! The thread that syncs the log, and only then lets events and answers out. One sync serves all that is waiting.

use std::{
    io,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{self, Receiver, SyncSender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{logging, shared::Shared};
use crate::{
    engine::Event,
    publish::event_line,
    store::{Answer, Snapshot, StateDir, Syncer},
};

const WAITING_COMMITS: usize = 1024;
/// The worker waits while more events than this are unpublished, which bounds their memory.
const WAITING_EVENTS: usize = 50_000;
const SNAPSHOT_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Commit {
    pub syncer: Option<Syncer>,
    pub events: Vec<Event>,
    pub reply: Option<(oneshot::Sender<Answer>, Answer)>,
    pub received: Option<Instant>,
    pub snapshot: Option<Snapshot>,
}

#[derive(Default)]
struct Snapshots {
    last_bytes: u64,
    is_writing: bool,
    failed: Option<Instant>,
}

impl Snapshots {
    fn fail(&mut self, error: &io::Error) {
        tracing::error!("a snapshot could not be written, so the log goes on growing: {error}");
        metrics::counter!("tailwatch_snapshot_failures_total").increment(1);
        self.failed = Some(Instant::now());
    }
}

/// How many events have been sent to the thread and are not yet published.
#[derive(Default)]
struct Backlog {
    events: Mutex<usize>,
    shrunk: Condvar,
}

pub struct Committer {
    backlog: Arc<Backlog>,
    commits: SyncSender<Commit>,
    snapshots: Arc<Mutex<Snapshots>>,
    thread: JoinHandle<()>,
}

impl Committer {
    /// `stored` is the state directory and the size of its latest snapshot.
    pub fn start(shared: Arc<Shared>, stored: Option<(Arc<StateDir>, u64)>) -> io::Result<Self> {
        let (dir, last_bytes) = stored.unzip();
        let snapshots = Arc::new(Mutex::new(Snapshots { last_bytes: last_bytes.unwrap_or(0), ..Snapshots::default() }));
        let (commits, receiver) = mpsc::sync_channel(WAITING_COMMITS);
        let backlog = Arc::<Backlog>::default();
        let publisher = Publisher { shared, dir, backlog: backlog.clone(), snapshots: snapshots.clone(), writer: None };
        Ok(Self {
            backlog,
            commits,
            snapshots,
            thread: thread::Builder::new().name("commit".into()).spawn(move || publisher.run(&receiver))?,
        })
    }

    pub fn send(&self, commit: Commit) {
        let mut waiting = self.backlog.events.lock();
        self.backlog.shrunk.wait_while(&mut waiting, |events| *events > WAITING_EVENTS);
        *waiting += commit.events.len();
        drop(waiting);
        self.commits.send(commit).expect("the committer outlives the worker");
    }

    /// `None` while no other snapshot may begin.
    pub fn last_snapshot_bytes(&self) -> Option<u64> {
        let snapshots = self.snapshots.lock();
        let is_free = !snapshots.is_writing && snapshots.failed.is_none_or(|failed| failed.elapsed() > SNAPSHOT_RETRY);
        is_free.then_some(snapshots.last_bytes)
    }

    pub fn snapshot(&self, snapshot: Snapshot) {
        self.snapshots.lock().is_writing = true;
        self.send(Commit { snapshot: Some(snapshot), ..Commit::default() });
    }

    pub fn postpone_snapshots(&self, error: &io::Error) {
        self.snapshots.lock().fail(error);
    }

    pub fn finish(self) {
        drop(self.commits);
        _ = self.thread.join();
    }
}

struct Publisher {
    backlog: Arc<Backlog>,
    shared: Arc<Shared>,
    dir: Option<Arc<StateDir>>,
    snapshots: Arc<Mutex<Snapshots>>,
    writer: Option<JoinHandle<()>>,
}

impl Publisher {
    fn run(mut self, commits: &Receiver<Commit>) {
        while let Ok(first) = commits.recv() {
            let group: Vec<Commit> = std::iter::once(first).chain(commits.try_iter().take(WAITING_COMMITS)).collect();
            let began = Instant::now();
            match group.iter().rev().find_map(|commit| commit.syncer.as_ref()).map(Syncer::sync) {
                // After a failed sync nobody knows what the file holds. Recovery finds out.
                Some(Err(error)) => logging::die(&format!("the log cannot be synced: {error}")),
                Some(Ok(true)) => metrics::histogram!("tailwatch_sync_duration_seconds").record(began.elapsed()),
                _ => {}
            }
            group.into_iter().for_each(|commit| self.publish(commit));
        }
        self.await_writer();
    }

    fn publish(&mut self, Commit { events, reply, received, snapshot, .. }: Commit) {
        let lines: Vec<String> = events.iter().map(event_line).collect();
        self.shared.journal.publish(&lines);
        let written = self.shared.journal.lock().write();
        if let (false, Err(error)) = (self.shared.health.journal_blocked.swap(written.is_err(), Relaxed), &written) {
            tracing::error!("the journal cannot be written, so input is refused or held until it can: {error}");
        }
        for (event, line) in events.iter().zip(lines) {
            announce(event, &line);
            received
                .into_iter()
                .for_each(|received| metrics::histogram!("tailwatch_event_delay_seconds").record(received.elapsed()));
        }
        *self.backlog.events.lock() -= events.len();
        self.backlog.shrunk.notify_one();
        if let Some((sender, answer)) = reply {
            _ = sender.send(answer);
        }
        if let Some((snapshot, dir)) = snapshot.zip(self.dir.clone()) {
            self.await_writer();
            let (snapshots, journal_end) = (self.snapshots.clone(), self.shared.journal.lock().sync());
            self.writer = Some(thread::spawn(move || {
                super::lower_priority();
                let outcome = journal_end.and_then(|end| snapshot.write(&dir, end));
                let mut snapshots = snapshots.lock();
                snapshots.is_writing = false;
                match outcome {
                    Ok(bytes) => snapshots.last_bytes = bytes,
                    Err(error) => snapshots.fail(&error),
                }
            }));
        }
    }

    fn await_writer(&mut self) {
        _ = self.writer.take().map(JoinHandle::join);
    }
}

/// Logs and counts an event that has reached the journal.
pub fn announce(event: &Event, line: &str) {
    logging::event(event, line);
    metrics::counter!("tailwatch_events_total", "event" => event.detail.name()).increment(1);
}
