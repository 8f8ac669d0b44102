//! Follows the committed events, and sends each to a topic at least once, keyed by its id.

use std::{pin::pin, sync::Arc};

use anyhow::{Context, Result};
use rdkafka::producer::{FutureRecord, Producer as _};
use tokio::{sync::Mutex, task::block_in_place};
use tokio_stream::StreamExt;

use super::{
    EVENTS,
    client::{Clients, PROBE_EVERY, Producer},
    topics::look_up,
};
use crate::{
    record::Batch,
    sources::{Connection, Gap, Inlet, ticks},
    store::Cursor,
};

/// Its clones share their progress, so that a member of a group can deliver its last events after the sink has stopped.
#[derive(Clone)]
pub struct Sink {
    topic: String,
    clients: Clients,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    /// A producer that has failed is dropped, because some errors end it for good.
    producer: Option<Producer>,
    /// How many of the journal's events have been delivered, once that is known.
    delivered: Option<u64>,
}

impl Connection for Sink {
    fn prepare(&self, inlet: &Inlet) {
        inlet.queue.journal.lock().keep_from(0);
    }

    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        self.probe().await?;
        let mut commits = pin!(inlet.queue.journal.counts().timeout_repeating(ticks(PROBE_EVERY)));
        loop {
            match commits.next().await {
                Some(Ok(_)) => self.flush(inlet).await?,
                _ => self.probe().await?,
            }
            inlet.set_up(true);
        }
    }
}

impl Sink {
    pub fn new(topic: &str, clients: &Clients) -> Self {
        Self { topic: topic.to_owned(), clients: clients.clone(), progress: Arc::default() }
    }

    /// Returns once every event in the journal is in the topic.
    pub async fn flush(&self, inlet: &Inlet) -> Result<()> {
        let (mut progress, journal) = (self.progress.lock().await, &inlet.queue.journal);
        let mut delivered = match progress.delivered {
            Some(delivered) => delivered,
            None => inlet.cursor_named(EVENTS.into()).await?.unwrap_or_default().offset.min(journal.count()),
        };
        let (producer, end) = (self.take_producer(&mut progress)?, journal.count());
        while delivered < end {
            let page = journal.page_from(delivered).await?;
            let records = page
                .events()
                .map(|(id, line)| FutureRecord::to(&self.topic).key(id.as_bytes()).payload(line.as_bytes()));
            let records: Vec<_> = records.collect();
            producer
                .send_all(records)
                .await
                .with_context(|| format!("the topic {:?} cannot be written", self.topic))?;
            if page.missed > 0 {
                inlet
                    .report_gap(Gap::Expired, format!("{} events left the journal before they were sent", page.missed));
            }
            delivered = *progress.delivered.insert(page.cursor);
            journal.lock().keep_from(delivered);
            inlet
                .send_named(Batch::default(), Some((EVENTS.into(), Cursor { offset: delivered, ..Cursor::default() })))
                .await;
        }
        *progress = Progress { producer: Some(producer), delivered: Some(delivered) };
        Ok(())
    }

    /// With no event to send, only asking shows whether a broker can be reached.
    async fn probe(&self) -> Result<()> {
        let mut progress = self.progress.lock().await;
        let producer = self.take_producer(&mut progress)?;
        block_in_place(|| look_up(producer.inner.client(), &self.topic))
            .map_err(|error| producer.errors.explain(error))?;
        progress.producer = Some(producer);
        Ok(())
    }

    fn take_producer(&self, progress: &mut Progress) -> Result<Producer> {
        progress.producer.take().map_or_else(|| self.clients.events_producer(), Ok)
    }
}
