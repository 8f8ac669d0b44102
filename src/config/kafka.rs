//! The `[kafka]` table.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use crate::{record::Mapping, sources::Secrets, time::Span};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    brokers: String,
    /// Where records come from.
    pub topic: Option<String>,
    /// Where events go.
    pub events_topic: Option<String>,
    /// Shares the partitions of `topic` with other instances. Without it, this one reads them all.
    pub group: Option<Group>,
    pub fields: Option<Mapping>,
    /// Passed on to librdkafka.
    #[serde(default)]
    properties: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub id: String,
    /// Compacted, with at least as many partitions as `topic`.
    pub state_topic: String,
    #[serde(default = "a_minute")]
    pub checkpoint_every: Span,
}

fn a_minute() -> Span {
    Span::MINUTE
}

impl Kafka {
    /// Whether the secrets are at hand, and librdkafka knows the properties.
    pub fn check(&self) -> Result<()> {
        let mut secrets = Secrets::default();
        let _properties = self.properties(&mut secrets)?;
        #[cfg(feature = "kafka")]
        if let Err(rdkafka::error::KafkaError::ClientConfig(_, cause, ..)) =
            rdkafka::ClientConfig::from_iter(_properties).create_native_config()
        {
            anyhow::bail!(secrets.redact(&cause));
        }
        Ok(())
    }

    /// With their secrets put in.
    pub fn properties(&self, secrets: &mut Secrets) -> Result<Vec<(String, String)>> {
        let all = [("bootstrap.servers", &self.brokers)]
            .into_iter()
            .chain(self.properties.iter().map(|(name, value)| (name.as_str(), value)));
        all.map(|(name, value)| Ok((name.to_owned(), secrets.expand(value)?))).collect()
    }
}
