//! One source's way into the queue, and its health.

use std::{fmt::Display, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Gap, GapCount, Queue, Unanswered, Work, now, secret};
use crate::{
    engine::{Arrival, DaemonFault, Input},
    record::Batch,
    store::{Cursor, Entry},
    time::Span,
};

/// Beyond this many in one batch, bad lines are only counted.
pub const LISTED_REJECTIONS: usize = 100;
/// A source whose last so many lines gave no record is down, although it is connected.
const UNREADABLE_LINES: u64 = 100;
const GAP_LOG_INTERVAL: Span = Span::MILLISECOND.times(10_000);
/// A source that keeps losing records for one reason pages only this often.
const GAP_PAGE_INTERVAL: Span = Span::MILLISECOND.times(300_000);

#[derive(Debug, Clone, Default)]
pub struct Status {
    /// `None` for a source that has never had anything to say, as standard input usually has not.
    pub connected: Option<bool>,
    pub reconnects: u64,
    /// Records and rejected lines together.
    pub lines: u64,
    pub(super) records: u64,
    rejected_since_record: u64,
    /// One client's bad lines say nothing of the others, and so do not bring it down.
    pub has_many_senders: bool,
    /// How old its latest record was on arrival.
    pub lag_seconds: Option<f64>,
    /// It has a backlog, which may hold records of open bars.
    pub behind: bool,
    /// Its series are not all loaded yet, so the daemon is not ready.
    pub restoring: bool,
    /// In the order of [`Gap::ALL`].
    pub gaps: [GapCount; Gap::ALL.len()],
}

impl Status {
    pub fn is_up(&self) -> bool {
        self.connected == Some(true) && (self.has_many_senders || self.rejected_since_record < UNREADABLE_LINES)
    }
}

#[derive(Debug, Clone)]
pub struct Inlet {
    pub name: Arc<str>,
    pub queue: Queue,
    pub status: Arc<Mutex<Status>>,
    /// Cancelled when the source is to finish.
    pub stop: CancellationToken,
}

impl Inlet {
    pub fn new(name: &str, queue: Queue, stop: CancellationToken) -> Self {
        Self { name: name.into(), queue, status: Arc::default(), stop }
    }

    pub fn set_up(&self, up: bool) {
        let mut status = self.status.lock();
        status.behind &= up;
        if status.connected.replace(up) != Some(true) && status.is_up() {
            tracing::info!(source = &*self.name, "the source is up");
        }
    }

    /// For a source that is down although its connection goes on.
    pub fn set_down(&self, cause: impl Display) {
        if self.status.lock().connected == Some(true) {
            tracing::warn!(source = &*self.name, "the source is down: {cause}");
        }
        self.set_up(false);
    }

    pub fn set_restoring(&self, restoring: bool) {
        self.status.lock().restoring = restoring;
    }

    pub fn set_behind(&self, behind: bool) {
        self.status.lock().behind = behind;
    }

    /// Logs, counts and journals that records are, or may be, missing.
    pub fn report_gap(&self, gap: Gap, detail: impl Display) {
        let now = now();
        let gaps = &mut self.status.lock().gaps[gap as usize];
        (gaps.count, gaps.latest) = (gaps.count + 1, Some(now));
        if gaps.count <= 10 || gaps.logged.is_none_or(|logged| now - logged >= GAP_LOG_INTERVAL) {
            gaps.logged = Some(now);
            tracing::warn!(source = &*self.name, reason = gap.name(), "the source has a gap: {detail}");
        }
        // A broken connection is routine, and pages in the Prometheus rules no more than it does here.
        if gap != Gap::Disconnected && gaps.paged.is_none_or(|paged| now - paged >= GAP_PAGE_INTERVAL) {
            gaps.paged = Some(now);
            self.queue.announce_fault(DaemonFault::RecordsLost, &self.name, detail.to_string());
        }
    }

    /// Stamps a batch with its arrival.
    pub fn entry(&self, mut batch: Batch, settle: bool) -> Entry {
        let now = now();
        batch.condense(LISTED_REJECTIONS);
        batch.rejections_mut().iter_mut().for_each(secret::conceal_login);
        let mut status = self.status.lock();
        status.lines += batch.len() as u64;
        if let Some(time) = batch.times().next_back() {
            status.lag_seconds = Some((now - time.unwrap_or(now)).seconds());
        }
        Input::Records { batch, arrival: Arrival::at(now), settle }.into()
    }

    /// `cursor` is the source's position after the batch, and is stored together with it.
    pub async fn send(&self, batch: Batch, cursor: Option<Cursor>) {
        self.send_named(batch, cursor.map(|cursor| (self.name.to_string(), cursor))).await;
    }

    /// For a source that has several positions.
    pub async fn send_named(&self, batch: Batch, cursor: Option<(String, Cursor)>) {
        if !batch.is_empty() || cursor.is_some() {
            self.count_records(&batch);
            let entry = Entry { cursor, ..self.entry(batch, false) };
            self.queue.send(Work::Apply { entry, source: self.name.clone() }).await;
        }
    }

    fn count_records(&self, batch: &Batch) {
        let (mut status, records) = (self.status.lock(), batch.records().len() as u64);
        let was_up = status.is_up();
        status.records += records;
        status.rejected_since_record = if records > 0 { 0 } else { status.rejected_since_record + batch.len() as u64 };
        match (was_up, status.is_up()) {
            (true, false) => tracing::warn!(source = &*self.name, "the source is down: none of its lines can be read"),
            (false, true) => tracing::info!(source = &*self.name, "the source is up"),
            _ => {}
        }
    }

    /// The position after all that this source has sent, in this run or an earlier one.
    pub async fn cursor(&self) -> Result<Option<Cursor>, Unanswered> {
        self.cursor_named(self.name.to_string()).await
    }

    pub async fn cursor_named(&self, name: String) -> Result<Option<Cursor>, Unanswered> {
        self.queue.read(move |ledger| ledger.cursor(&name)).await
    }
}
