//! The `[kafka]` table.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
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
    pub fn check_topics(&self) -> Result<()> {
        let state_topic = self.group.iter().map(|group| &group.state_topic);
        let topics: Vec<_> = self.topic.iter().chain(&self.events_topic).chain(state_topic).collect();
        ensure!(!topics.is_empty(), "[kafka] needs a topic, an events_topic or both");
        let distinct = BTreeSet::from_iter(&topics);
        ensure!(distinct.len() == topics.len(), "records, events and state each need a topic of their own");
        ensure!(self.group.is_none() || self.topic.is_some(), "a group needs a topic to share");
        Ok(())
    }

    /// With their secrets put in.
    pub fn properties(&self, secrets: &mut Secrets) -> Result<Vec<(String, String)>> {
        let all = [("bootstrap.servers", &self.brokers)]
            .into_iter()
            .chain(self.properties.iter().map(|(name, value)| (name.as_str(), value)));
        let expand = |(name, value): (&str, &String)| {
            let is_secret = ["password", "secret", "key.pem"].iter().any(|word| name.contains(word));
            Ok((name.to_owned(), if is_secret { secrets.expand_secret(value) } else { secrets.expand(value) }?))
        };
        all.map(expand).collect()
    }
}
