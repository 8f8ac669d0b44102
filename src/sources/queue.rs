//! The bounded queue between the sources and the engine.

use std::{
    sync::{Arc, mpsc},
    time::Instant,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::now;
use crate::{
    engine::{Act, Command, DaemonFault, Detail, Input},
    store::{Answer, Entry, Ledger, SharedJournal},
};

/// How many records may wait. A larger batch has the queue to itself.
const CAPACITY: usize = 1 << 16;
/// The room that even the smallest job takes.
const LEAST_ROOM: usize = 16;

#[expect(clippy::large_enum_variant, reason = "nearly every job is the large one")]
pub enum Work {
    Apply {
        entry: Entry,
        source: Arc<str>,
    },
    /// Looks at the state in its turn.
    Read(Box<dyn FnOnce(&Ledger) + Send>),
    Stop,
}

pub struct Job {
    pub work: Work,
    /// Answered once the work is done and durable. It is dropped if the work cannot be stored.
    pub reply: Option<oneshot::Sender<Answer>>,
    pub received: Instant,
    _room: Option<OwnedSemaphorePermit>,
}

#[derive(Debug, thiserror::Error)]
#[error("the state cannot be written just now, so nothing was applied: try again")]
pub struct Unanswered;

#[derive(Debug, Clone)]
pub struct Queue {
    jobs: mpsc::Sender<Job>,
    room: Arc<Semaphore>,
    /// The events that have come of the work so far.
    pub journal: SharedJournal,
}

impl Queue {
    pub fn new(journal: SharedJournal) -> (Self, mpsc::Receiver<Job>) {
        let (jobs, receiver) = mpsc::channel();
        (Self { jobs, room: Arc::new(Semaphore::new(CAPACITY)), journal }, receiver)
    }

    /// Returns once the work is in the queue.
    pub async fn send(&self, work: Work) {
        self.enqueue(work, None).await;
    }

    /// Returns once the work is done and durable.
    pub async fn ask(&self, work: Work) -> Result<Answer, Unanswered> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(work, Some(reply)).await;
        answer.await.map_err(|_| Unanswered)
    }

    /// Reads the state after all that is queued, and returns once the events of all that have been published.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Ledger) -> T + Send + 'static,
    ) -> Result<T, Unanswered> {
        let (sender, result) = oneshot::channel();
        _ = self.ask(Work::Read(Box::new(|ledger| _ = sender.send(read(ledger))))).await?;
        result.await.map_err(|_| Unanswered)
    }

    /// Journals something that the daemon has found or done. It takes no room, so the caller must keep it rare.
    pub fn announce(&self, detail: Detail) {
        let entry = Input::Command(Command::Announce(detail.into()), Act::at(now())).into();
        self.push(Work::Apply { entry, source: "daemon".into() });
    }

    pub fn announce_fault(&self, cause: DaemonFault, subject: &str, detail: String) {
        self.announce(Detail::DaemonFault { cause, subject: subject.to_owned(), detail });
    }

    /// Ends the engine's thread after all that is queued.
    pub fn stop(&self) {
        self.push(Work::Stop);
    }

    fn push(&self, work: Work) {
        _ = self.jobs.send(Job { work, reply: None, received: Instant::now(), _room: None });
    }

    /// The share of its capacity that is taken.
    pub fn fullness(&self) -> f64 {
        1.0 - self.room.available_permits() as f64 / CAPACITY as f64
    }

    async fn enqueue(&self, work: Work, reply: Option<oneshot::Sender<Answer>>) {
        let received = Instant::now();
        let records = match &work {
            Work::Apply { entry: Entry { input: Input::Records { batch, .. }, .. }, .. } => batch.len(),
            _ => 0,
        };
        let room = self.room.clone().acquire_many_owned(records.clamp(LEAST_ROOM, CAPACITY) as u32).await.ok();
        // The receiver goes only when the daemon is past its drain.
        _ = self.jobs.send(Job { work, reply, received, _room: room });
    }
}
