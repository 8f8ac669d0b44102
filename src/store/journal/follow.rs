//! The one broadcast of committed events.
//!
//! A commit only tells the followers how many events there are. Each then reads the journal from its own cursor, so a
//! slow follower loses nothing, holds up nobody, and costs one page of memory.

use std::{io, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::watch, task::spawn_blocking};
use tokio_stream::{Stream, StreamExt, wrappers::WatchStream};

use super::{Filter, Journal, Page};

const PAGE_BYTES: usize = 1 << 18;

/// A handle to the journal, for the thread that writes it and for all who read it.
#[derive(Debug, Clone)]
pub struct SharedJournal {
    journal: Arc<Mutex<Journal>>,
    count: watch::Sender<u64>,
}

impl From<Journal> for SharedJournal {
    fn from(journal: Journal) -> Self {
        Self { count: watch::Sender::new(journal.count()), journal: Arc::new(journal.into()) }
    }
}

impl SharedJournal {
    pub fn lock(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    /// Adds committed events, and wakes the followers.
    pub fn publish(&self, lines: &[String]) {
        if !lines.is_empty() {
            let mut journal = self.lock();
            lines.iter().for_each(|line| journal.push(line));
            self.count.send_replace(journal.count());
        }
    }

    /// How many events there have ever been, which is the cursor of the next one.
    pub fn count(&self) -> u64 {
        *self.count.borrow()
    }

    /// It may read files, but does not hold the journal meanwhile.
    pub fn search(&self, filter: Filter) -> io::Result<Page> {
        let query = self.lock().query(filter);
        query()
    }

    /// The next page from `cursor` on, which is empty if there is nothing new.
    pub async fn page_from(&self, cursor: u64) -> io::Result<Page> {
        let (journal, filter) =
            (self.clone(), Filter { cursor: Some(cursor), byte_limit: Some(PAGE_BYTES), ..Filter::default() });
        spawn_blocking(move || journal.search(filter)).await?
    }

    /// The count of events: at once, and after each commit.
    pub fn counts(&self) -> impl Stream<Item = u64> + Send + use<> {
        WatchStream::new(self.count.subscribe())
    }

    /// Every event from `cursor` on, as it is committed. The stream never ends.
    pub fn follow(&self, cursor: u64) -> impl Stream<Item = io::Result<Page>> + Send + use<> {
        futures_util::stream::unfold((self.clone(), cursor.min(self.count())), |(journal, cursor)| async move {
            journal.counts().filter(|&count| count > cursor).next().await?;
            let page = journal.page_from(cursor).await;
            let cursor = page.as_ref().map_or(cursor, |page| page.cursor);
            Some((page, (journal, cursor)))
        })
    }
}
