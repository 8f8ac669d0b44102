//! Kafka: records in, events out, and scale-out by consumer group.

#[cfg(feature = "kafka")]
mod client;
mod config;
#[cfg(feature = "kafka")]
mod fetcher;
#[cfg(feature = "kafka")]
mod group;
#[cfg(feature = "kafka")]
mod reader;
#[cfg(feature = "kafka")]
mod sink;
#[cfg(feature = "kafka")]
mod topics;

use anyhow::Result;
#[cfg(feature = "kafka")]
use config::Group;
pub use config::Kafka;

use super::{Source, SourceConfig};

/// The `source` labels of the topic of records, and of the topic of events.
#[cfg(feature = "kafka")]
pub const RECORDS: &str = "kafka";
#[cfg(feature = "kafka")]
pub const EVENTS: &str = "kafka-events";

impl SourceConfig for Kafka {
    fn table(&self) -> &'static str {
        "kafka"
    }

    fn name(&self) -> Option<&str> {
        None
    }

    #[cfg(not(feature = "kafka"))]
    fn build(&self) -> Result<Vec<Source>> {
        anyhow::bail!("this tailwatch was built without Kafka: build it with --features kafka")
    }

    #[cfg(feature = "kafka")]
    fn build(&self) -> Result<Vec<Source>> {
        use super::Connection;

        self.check_topics()?;
        let clients = client::Clients::new(self)?;
        let secrets = clients.secrets.clone();
        let sink = self.events_topic.as_ref().map(|topic| sink::Sink::new(topic, &clients));
        let mut sources = Vec::from_iter(sink.clone().map(|sink| sink.into_source(EVENTS, secrets.clone())));
        if let Some(topic) = self.topic.clone() {
            let reader = reader::Reader { clients, topic, fields: self.fields.clone() };
            sources.push(match self.group.clone() {
                Some(group) => group::Member { reader, group, sink }.into_source(RECORDS, secrets),
                None => reader.into_source(RECORDS, secrets),
            });
        }
        Ok(sources)
    }
}
