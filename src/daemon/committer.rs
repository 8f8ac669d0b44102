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

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{logging, shared::Shared};
use crate::{
    engine::Event,
    publish::event_line,
    store::{Answer, Folder, Snapshot, Syncer},
};

const WAITING_COMMITS: usize = 1024;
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

pub struct Committer {
    commits: SyncSender<Commit>,
    snapshots: Arc<Mutex<Snapshots>>,
    thread: JoinHandle<()>,
}

impl Committer {
    /// `stored` is the state directory and the size of its latest snapshot.
    pub fn start(shared: Arc<Shared>, stored: Option<(Arc<Folder>, u64)>) -> io::Result<Self> {
        let (folder, last_bytes) = stored.unzip();
        let snapshots = Arc::new(Mutex::new(Snapshots { last_bytes: last_bytes.unwrap_or(0), ..Snapshots::default() }));
        let (commits, receiver) = mpsc::sync_channel(WAITING_COMMITS);
        let publisher = Publisher { shared, folder, snapshots: snapshots.clone(), writer: None };
        Ok(Self {
            commits,
            snapshots,
            thread: thread::Builder::new().name("commit".into()).spawn(move || publisher.run(&receiver))?,
        })
    }

    pub fn send(&self, commit: Commit) {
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
    shared: Arc<Shared>,
    folder: Option<Arc<Folder>>,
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
        let written = {
            let mut journal = self.shared.journal.lock();
            lines.iter().for_each(|line| journal.push(line));
            if snapshot.is_some() { journal.sync() } else { journal.write() }
        };
        if let (false, Err(error)) = (self.shared.health.journal_blocked.swap(written.is_err(), Relaxed), &written) {
            tracing::error!("the journal cannot be written, so input is refused or held until it can: {error}");
        }
        for (event, line) in events.iter().zip(lines) {
            logging::event(event, &line);
            metrics::counter!("tailwatch_events_total", "event" => event.detail.name()).increment(1);
            received
                .into_iter()
                .for_each(|received| metrics::histogram!("tailwatch_event_delay_seconds").record(received.elapsed()));
        }
        if let Some((sender, answer)) = reply {
            _ = sender.send(answer);
        }
        if let Some((snapshot, folder)) = snapshot.zip(self.folder.clone()) {
            self.await_writer();
            let snapshots = self.snapshots.clone();
            self.writer = Some(thread::spawn(move || {
                super::give_way();
                let outcome = written.and_then(|()| snapshot.write(&folder));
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
