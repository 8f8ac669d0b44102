//! Reads a JetStream stream from the position stored with the state, and notices what the stream has lost.
//!
//! Each connection makes a consumer of its own, which acknowledges nothing. The client's ordered consumer is not used,
//! because it recreates itself unseen and may then start from the wrong place.
//!
//! A stream's time of creation changes when it is edited, so it is no identity. The stream is instead the same as long
//! as the messages up to the stored sequence number are no newer than the stored time.

use std::{ops::Range, pin::pin, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use async_nats::{
    Client,
    jetstream::{
        self,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
        stream::{Info, Stream},
    },
};
use futures_util::StreamExt;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::BATCH_MESSAGES;
use crate::{
    record::Batch,
    sources::{Gap, Inlet, Payloads, ticks},
    store::Cursor,
};

/// The server is asked about the stream at most this often.
const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
struct Position {
    /// The last sequence number that has been dealt with. It is 0 for a stream that is read from its start.
    sequence: u64,
    /// When that message was published, in nanoseconds.
    published: u64,
}

pub struct StreamReader {
    name: String,
    subject: String,
    /// Sequence numbers that were not delivered, and are not yet known to be lost or to belong to other subjects.
    skipped: Vec<Range<u64>>,
}

impl StreamReader {
    pub fn new(name: &str, subject: &str) -> Self {
        Self { name: name.to_owned(), subject: subject.to_owned(), skipped: Vec::new() }
    }

    pub async fn read(&mut self, client: Client, mut payloads: Payloads, inlet: &Inlet) -> Result<()> {
        let stream = jetstream::new(client).get_stream(&self.name).await?;
        let mut position = self.resume(inlet.cursor().await?, stream.cached_info(), inlet);
        self.send(Batch::default(), position, inlet).await;
        let config = pull::Config {
            // The last message comes once more, to show that the stream still has the same one there.
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: position.sequence.max(1) },
            filter_subject: self.subject.clone(),
            ack_policy: AckPolicy::None,
            inactive_threshold: Duration::from_secs(30),
            num_replicas: 1,
            memory_storage: true,
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await?;
        let chunks = consumer.messages().await?.ready_chunks(BATCH_MESSAGES);
        let mut chunks = pin!(tokio_stream::StreamExt::timeout_repeating(chunks, ticks(CHECK_EVERY)));
        inlet.set_up(true);
        inlet.set_behind(consumer.cached_info().num_pending > 0);

        let (mut delivered, mut checked) = (0, Instant::now());
        while let Some(chunk) = chunks.next().await {
            let (mut batch, before) = (Batch::default(), position);
            match chunk {
                Ok(messages) => {
                    for message in messages {
                        let message = message?;
                        let info = message.info().map_err(|error| anyhow!(error))?;
                        delivered += 1;
                        ensure!(
                            info.consumer_sequence == delivered,
                            "a message was lost on the way, and is read again"
                        );
                        inlet.set_behind(info.pending > 0);
                        let published = info.published.unix_timestamp_nanos() as u64;
                        let next = Position { sequence: info.stream_sequence, published };
                        if next.sequence <= position.sequence && published > position.published {
                            self.send(batch, self.start_over(position, inlet), inlet).await;
                            bail!("the stream was replaced");
                        }
                        // A stream that was restored from a backup begins with messages that have been read.
                        let is_restored = position.sequence == 0 && published <= position.published;
                        if next.sequence > position.sequence && !is_restored {
                            self.skip(position, next.sequence);
                            position = next;
                            payloads.decode_relayed(&message.payload, next.sequence, &mut batch);
                        }
                    }
                }
                Err(_idle) => position = self.catch_up(position, &stream, &consumer, delivered, inlet).await?,
            }
            if position != before {
                self.send(batch, position, inlet).await;
            }
            if !self.skipped.is_empty() && checked.elapsed() >= CHECK_EVERY {
                self.report_losses(&stream.get_info().await?, inlet);
                checked = Instant::now();
            }
        }
        Ok(())
    }

    fn resume(&mut self, stored: Option<Cursor>, info: &Info, inlet: &Inlet) -> Position {
        let (state, created) = (&info.state, info.created.unix_timestamp_nanos() as u64);
        let first_published = state.first_timestamp.unix_timestamp_nanos() as u64;
        let position = match stored {
            Some(cursor) if cursor.identity == self.identity() => {
                Position { sequence: cursor.offset, published: cursor.check }
            }
            // Format 1 stored no message's time, and the stream's time of creation as the identity.
            Some(cursor) if cursor.check == 0 && cursor.offset > 0 => {
                let is_same = cursor.identity == created || first_published < created;
                Position { sequence: cursor.offset, published: if is_same { end(info).published } else { created } }
            }
            _ => Position { sequence: state.first_sequence.saturating_sub(1), published: 0 },
        };
        let begins_later =
            state.messages > 0 && state.first_sequence <= position.sequence && first_published > position.published;
        if begins_later || state.last_sequence < position.sequence {
            return self.start_over(position, inlet);
        }
        self.skip(position, state.first_sequence);
        self.report_losses(info, inlet);
        Position { sequence: position.sequence.max(state.first_sequence.saturating_sub(1)), ..position }
    }

    fn start_over(&self, position: Position, inlet: &Inlet) -> Position {
        let detail = format!(
            "the stream {} was replaced, and is read from its start. What the old one had after message {} is lost",
            self.name, position.sequence
        );
        inlet.report_gap(Gap::Replaced, detail);
        Position { sequence: 0, ..position }
    }

    /// Moves a reader that has nothing left to read to the stream's end, so that other subjects' messages do not count
    /// as lost when they expire. It fails if the consumer is gone.
    async fn catch_up(
        &mut self,
        position: Position,
        stream: &Stream,
        consumer: &PullConsumer,
        delivered: u64,
        inlet: &Inlet,
    ) -> Result<Position> {
        let end = end(&stream.get_info().await?);
        let progress = consumer.get_info().await?;
        if progress.num_pending > 0 || progress.delivered.consumer_sequence > delivered {
            return Ok(position);
        }
        inlet.set_behind(false);
        if end.sequence <= position.sequence {
            return Ok(position);
        }
        self.skip(position, end.sequence + 1);
        Ok(Position { published: end.published.max(position.published), ..end })
    }

    fn skip(&mut self, from: Position, to: u64) {
        // A stream that is read from its start has no earlier message to be measured from.
        let is_starting_over = from.sequence == 0 && from.published > 0;
        self.skipped.extend(Some(from.sequence + 1..to).filter(|range| !range.is_empty() && !is_starting_over));
    }

    /// In a stream that has other subjects too, only the numbers below its oldest message are taken as lost.
    fn report_losses(&mut self, info: &Info, inlet: &Inlet) {
        let subjects = &info.config.subjects;
        let is_all_ours = !subjects.is_empty() && subjects.iter().all(|subject| covers(&self.subject, subject));
        let below = if is_all_ours { u64::MAX } else { info.state.first_sequence };
        let lost = self.skipped.drain(..).map(|range| range.start..range.end.min(below));
        let lost: Vec<_> = lost.filter(|range| !range.is_empty()).collect();
        if let (Some(first), Some(last)) = (lost.first(), lost.last()) {
            let count: u64 = lost.iter().map(|range| range.end - range.start).sum();
            let doubt = if is_all_ours { "" } else { ". Some or all may have been for other subjects" };
            let (name, first, last) = (&self.name, first.start, last.end - 1);
            let detail = format!("the stream {name} discarded {count} unread messages, from {first} to {last}{doubt}");
            inlet.report_gap(Gap::Expired, detail);
        }
    }

    fn identity(&self) -> u64 {
        xxh3_64(self.name.as_bytes())
    }

    async fn send(&self, batch: Batch, position: Position, inlet: &Inlet) {
        let Position { sequence: offset, published: check } = position;
        inlet.send(batch, Some(Cursor { identity: self.identity(), offset, check, lines: 0 })).await;
    }
}

fn end(info: &Info) -> Position {
    // A stream that never had a message gives the year 1.
    let published = info.state.last_timestamp.unix_timestamp_nanos().max(0) as u64;
    Position { sequence: info.state.last_sequence, published }
}

/// Whether `filter` matches every subject that `pattern` does.
fn covers(filter: &str, pattern: &str) -> bool {
    let mut tokens = pattern.split('.');
    for wanted in filter.split('.') {
        match tokens.next() {
            Some(_) if wanted == ">" => return true,
            Some(token) if token == wanted || wanted == "*" && token != ">" => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_filter_covers_a_pattern_only_if_it_matches_all_its_subjects() {
        for (filter, pattern) in [(">", "a.*"), ("a.>", "a.>"), ("a.>", "a.b.*"), ("a.*", "a.b"), ("a.b", "a.b")] {
            assert!(covers(filter, pattern), "{filter} {pattern}");
        }
        for (filter, pattern) in [("a.*", "a.>"), ("a.b", "a.*"), ("a.>", "a"), ("a.*", "a.b.c"), ("a.>", "b.>")] {
            assert!(!covers(filter, pattern), "{filter} {pattern}");
        }
    }
}
