//! Follows the journal, and sends each event to a topic at least once, keyed by its id.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde::Deserialize;
use tokio::{sync::Mutex, task::block_in_place, time::sleep};

use super::client::{Clients, send_all};
use crate::{
    daemon::shared::Shared,
    record::Batch,
    sources::{Inlet, Secrets, keep_connected},
    store::{Cursor, Filter},
};

const POLL: Duration = Duration::from_millis(20);
const PAGE: usize = 2000;

pub struct Sink {
    topic: String,
    producer: FutureProducer,
    shared: Arc<Shared>,
    inlet: Inlet,
    secrets: Secrets,
    /// How many of the journal's events have been delivered, once that is known.
    delivered: Mutex<Option<u64>>,
}

impl Sink {
    pub fn new(topic: &str, clients: &Clients, shared: Arc<Shared>) -> Result<Self> {
        shared.journal.lock().keep_from(0);
        let (inlet, secrets) = (shared.inlet("kafka-events"), clients.secrets.clone());
        Ok(Self {
            topic: topic.to_owned(),
            producer: clients.producer()?,
            shared,
            inlet,
            secrets,
            delivered: Mutex::new(None),
        })
    }

    pub async fn run(&self) {
        keep_connected(&self.inlet, &self.secrets, || async {
            loop {
                self.flush().await?;
                self.inlet.set_up(true);
                sleep(POLL).await;
            }
        })
        .await;
    }

    /// Returns once every event in the journal is in the topic.
    pub async fn flush(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Keyed<'a> {
            id: &'a str,
        }
        let mut delivered = self.delivered.lock().await;
        let mut offset = match *delivered {
            Some(offset) => offset,
            None => *delivered.insert(self.inlet.cursor().await?.unwrap_or_default().offset),
        };
        let end = self.shared.journal.lock().count();
        while offset < end {
            let page = block_in_place(|| {
                self.shared.events(Filter { cursor: Some(offset), limit: PAGE, ..Filter::default() })
            })?;
            let record = |line| {
                Some(
                    FutureRecord::to(&self.topic)
                        .key(serde_json::from_slice::<Keyed<'_>>(line).ok()?.id.as_bytes())
                        .payload(line),
                )
            };
            let records: Vec<_> = page.lines.split(|&byte| byte == b'\n').filter_map(record).collect();
            send_all(&self.producer, records.into_iter()).await?;
            offset = *delivered.insert(page.cursor);
            self.shared.journal.lock().keep_from(offset);
            self.inlet.send(Batch::default(), Some(Cursor { offset, ..Cursor::default() })).await;
        }
        Ok(())
    }
}
