//! Events that came close together, folded into one message.

use std::{collections::BTreeMap, fmt::Write};

use serde::Serialize;
use serde_json::{json, value::RawValue};

use crate::{
    config::WebhookFormat,
    engine::{EVERY_SERIES, Event},
    publish::words::{self, count, printable},
};

/// A JSON message holds every event, so more than this many go into the next message.
const MOST_JSON_EVENTS: usize = 1000;
const MOST_JSON_BYTES: usize = 4 << 20;
/// The text spells out this many events, and counts the rest.
const LISTED: usize = 10;

pub struct Message {
    format: WebhookFormat,
    /// Every event for JSON. For Slack, those that the text may list.
    entries: Vec<Entry>,
    bytes: usize,
    /// The events that have no entry, by kind.
    unlisted: BTreeMap<&'static str, u64>,
    /// How many events aged out of the journal before they could be looked at.
    pub missed: u64,
}

struct Entry {
    kind: &'static str,
    /// The most urgent events sort first.
    rank: (bool, bool, bool),
    sentence: String,
    json: Box<RawValue>,
}

impl Message {
    pub fn new(format: WebhookFormat) -> Self {
        Self { format, entries: Vec::new(), bytes: 0, unlisted: BTreeMap::new(), missed: 0 }
    }

    /// `line` is the event as the journal has it.
    pub fn add(&mut self, event: &Event, line: &str) {
        let Ok(json) = RawValue::from_string(line.to_owned()) else { return };
        let is_market_wide = event.series == EVERY_SERIES;
        let name = if is_market_wide { "All series".to_owned() } else { printable(&event.series) };
        let sentence = format!("{name}, {}: {}", words::moment(event.time), words::describe(event));
        let rank = (!event.pages(), !is_market_wide, !event.detail.is_alarming());
        self.entries.push(Entry { kind: event.detail.name(), rank, sentence, json });
        self.bytes += line.len();
        if self.format == WebhookFormat::Slack && self.entries.len() > LISTED {
            self.entries.sort_by_key(|entry| entry.rank);
            self.entries.drain(LISTED..).for_each(|entry| *self.unlisted.entry(entry.kind).or_default() += 1);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.missed == 0
    }

    pub fn is_full(&self) -> bool {
        self.format == WebhookFormat::Json && (self.entries.len() >= MOST_JSON_EVENTS || self.bytes >= MOST_JSON_BYTES)
    }

    /// Moves the later half of the events to a message of their own, if there are several.
    pub fn split(&mut self) -> Option<Self> {
        let half = self.entries.len() / 2;
        (half > 0).then(|| Self { entries: self.entries.split_off(half), ..Self::new(self.format) })
    }

    pub fn body(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            text: String,
            missed: u64,
            events: Vec<&'a RawValue>,
        }
        match self.format {
            WebhookFormat::Json => {
                let events = self.entries.iter().map(|entry| &*entry.json).collect();
                serde_json::to_string(&Body { text: self.text(), missed: self.missed, events })
                    .expect("it is plain data")
            }
            WebhookFormat::Slack => {
                // Slack reads mentions and links between angle brackets, and a series' name must stay text.
                let text = self.text().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }).to_string()
            }
        }
    }

    fn text(&self) -> String {
        let (mut kinds, mut listed) = (self.unlisted.clone(), Vec::from_iter(&self.entries));
        listed.iter().for_each(|entry| *kinds.entry(entry.kind).or_default() += 1);
        listed.sort_by_key(|entry| entry.rank);
        listed.truncate(LISTED);
        let (total, mut text) = (kinds.values().sum::<u64>(), "tailwatch:".to_owned());
        if total > 1 {
            let kinds: Vec<_> = kinds.iter().map(|(kind, &events)| format!("{} {kind}", count(events))).collect();
            _ = write!(text, " {} events ({})", count(total), kinds.join(", "));
        }
        let separator = if total > 1 { "\n• " } else { " " };
        listed.iter().for_each(|entry| _ = write!(text, "{separator}{}", entry.sentence));
        if let more @ 1.. = total - listed.len() as u64 {
            _ = write!(text, "\n…and {} more, which the live page and the journal have.", count(more));
        }
        if self.missed > 0 {
            _ = write!(
                text,
                "\n{} events were not posted, because the journal no longer had them.",
                count(self.missed)
            );
        }
        text
    }
}
