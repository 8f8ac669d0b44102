//! Heavy reading, off the threads that take input. Each kind waits in its own lane, so none can hold up another.

use tokio::sync::Semaphore;

use super::Failure;

pub struct Lane {
    turns: Semaphore,
    /// For those that run and those that wait.
    places: Semaphore,
    what: &'static str,
}

impl Lane {
    /// `what` names the requests, in the plural, for the refusal.
    pub const fn new(at_once: usize, waiting: usize, what: &'static str) -> Self {
        Self { turns: Semaphore::const_new(at_once), places: Semaphore::const_new(at_once + waiting), what }
    }

    /// Refuses at once if the lane is full.
    pub async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let _place = self.places.try_acquire().map_err(|_| Failure::busy(self.what))?;
        Ok(in_turn(&self.turns, work).await)
    }
}

/// For reading one series or book, which is quick enough to wait for.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURNS: Semaphore = Semaphore::const_new(8);
    in_turn(&TURNS, work).await
}

/// The work keeps its turn to the end, even if its client has gone.
pub async fn in_turn<T: Send + 'static>(turns: &'static Semaphore, work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = turns.acquire().await;
    let task = tokio::task::spawn_blocking(move || (work(), turn).0);
    task.await.expect("a panic ends the process, and the runtime outlives its requests")
}
