//! One webhook's loop: gather a message, post it until it is taken, and store the cursor.

use std::{io, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    task::block_in_place,
    time::{Instant, sleep, sleep_until},
};
use tokio_stream::StreamExt;
use tokio_util::sync::CancellationToken;

use super::{client::Client, cursor_name, message::Message};
use crate::{
    config::Webhook,
    daemon::shared::{Shared, WebhookStatus},
    engine::{Detail, Event},
    record::Batch,
    sources::Inlet,
    store::{Cursor, Page},
};

/// A message goes out after this long without a further event, which folds a crash into one message.
const QUIET: Duration = Duration::from_secs(2);
const LONGEST_GATHERING: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// With more than this share of the series stale, any stale series pages, as in the Prometheus rules.
const BLIND_SHARE: f64 = 0.25;

pub struct Delivery {
    config: Webhook,
    client: Client,
    shared: Arc<Shared>,
    status: Arc<Mutex<WebhookStatus>>,
    stop: CancellationToken,
    /// The events before this one are delivered, or are in the message that is under way.
    cursor: u64,
}

impl Delivery {
    /// A webhook that the state does not know begins with the next event.
    pub async fn new(
        config: Webhook,
        client: Client,
        shared: Arc<Shared>,
        status: Arc<Mutex<WebhookStatus>>,
        stop: CancellationToken,
    ) -> Self {
        let name = cursor_name(&config.name);
        // A reload waits for the cursor that the webhook has just stored, unless a full disk holds that back.
        _ = shared.queue.read(|_| ()).await;
        let (stored, count) = (shared.ledger.lock().cursor(&name), shared.journal.count());
        let cursor = stored.map_or(count, |stored| stored.offset.min(count));
        let delivery = Self { config, client, shared, status, stop, cursor };
        if stored.is_none() {
            delivery.store_cursor().await;
        }
        delivery
    }

    /// When it is stopped, it tries once more to post what is waiting.
    pub async fn run(mut self) {
        let mut last_cursor = None;
        while last_cursor.is_none_or(|last| self.cursor < last) {
            let (began_at, mut message) = (self.cursor, Message::new(self.client.format()));
            if let Err(error) = self.gather(&mut message).await {
                self.fail(&format!("the journal cannot be read: {error}"), LONGEST_RETRY);
                if self.stop.run_until_cancelled(sleep(LONGEST_RETRY)).await.is_none() {
                    return;
                }
            }
            if !message.is_empty() && !self.deliver(message).await {
                return;
            }
            if self.cursor > began_at {
                self.store_cursor().await;
            }
            last_cursor = last_cursor.or(self.stop.is_cancelled().then(|| self.shared.journal.count()));
        }
    }

    async fn gather(&mut self, message: &mut Message) -> io::Result<()> {
        let mut pages = pin!(self.shared.journal.follow(self.cursor));
        let (mut began, mut latest) = (None::<Instant>, Instant::now());
        while !message.is_full() && began.is_none_or(|began| began.elapsed() < LONGEST_GATHERING) {
            let is_caught_up = self.cursor >= self.shared.journal.count();
            let page = tokio::select! {
                Some(page) = pages.next() => page?,
                () = sleep_until(latest + QUIET), if is_caught_up && began.is_some() => break,
                () = self.stop.cancelled(), if is_caught_up => break,
            };
            if block_in_place(|| self.add_wanted(&page, message)) || began.is_none() {
                latest = Instant::now();
            }
            began.get_or_insert(latest);
            self.cursor = page.cursor;
        }
        Ok(())
    }

    /// Says whether the page had anything for the message.
    fn add_wanted(&self, page: &Page, message: &mut Message) -> bool {
        let is_blind = std::cell::LazyCell::new(|| self.is_blind());
        let is_wanted = |event: &Event| match &self.config.kinds {
            Some(kinds) => kinds.iter().any(|kind| kind == event.detail.name()),
            None => match event.detail {
                Detail::DaemonFaultCleared { .. } => true,
                Detail::SeriesStale { .. } => event.pages() || *is_blind,
                _ => event.pages(),
            },
        };
        let (mut missed, mut has_wanted) = (page.missed, false);
        for (_, line) in page.events() {
            match serde_json::from_str(line) {
                Ok(event) if is_wanted(&event) => {
                    message.add(&event, line);
                    has_wanted = true;
                }
                Ok(_) => {}
                Err(_) => missed += 1,
            }
        }
        if missed > 0 {
            tracing::error!(
                webhook = self.config.name,
                missed,
                "the journal no longer has events that were not posted"
            );
            self.status.lock().missed_events += missed;
            message.missed += missed;
        }
        has_wanted
    }

    fn is_blind(&self) -> bool {
        let ledger = self.shared.ledger.lock();
        let all = ledger.engine.roster().all();
        all.iter().filter(|series| series.stale_cause().is_some()).count() as f64 > BLIND_SHARE * all.len() as f64
    }

    /// Says whether all of the message was taken before the stop.
    async fn deliver(&self, message: Message) -> bool {
        let (mut waiting, mut wait) = (vec![message], FIRST_RETRY);
        while let Some(mut message) = waiting.pop() {
            let Err(failure) = self.client.post(message.body()).await else {
                let mut status = self.status.lock();
                status.messages += 1;
                if std::mem::take(&mut status.is_failing) {
                    tracing::info!(webhook = self.config.name, "the webhook delivers again");
                }
                continue;
            };
            if let Some(later_half) = failure.is_too_large.then(|| message.split()).flatten() {
                waiting.extend([later_half, message]);
                continue;
            }
            let pause = failure.retry_after.unwrap_or_default().clamp(wait, LONGEST_RETRY_AFTER);
            self.fail(&failure.cause, pause);
            if self.stop.run_until_cancelled(sleep(pause)).await.is_none() {
                return false;
            }
            wait = (2 * wait).min(LONGEST_RETRY);
            waiting.push(message);
        }
        true
    }

    fn fail(&self, cause: &str, pause: Duration) {
        tracing::warn!(
            webhook = self.config.name,
            retry_seconds = pause.as_secs(),
            "a message was not delivered: {cause}"
        );
        let mut status = self.status.lock();
        (status.is_failing, status.failures) = (true, status.failures + 1);
    }

    async fn store_cursor(&self) {
        let inlet = Inlet::new(&cursor_name(&self.config.name), self.shared.queue.clone(), self.stop.clone());
        inlet.send(Batch::default(), Some(Cursor { offset: self.cursor, ..Cursor::default() })).await;
    }
}
