//! The content of a message from a socket or a broker.

use anyhow::{Result, bail};

use crate::record::{Batch, Decoder, Format, Mapped, Mapping, Reason, Rejection};

/// Decodes whole messages: by a field mapping if there is one, and otherwise as lines of records.
pub struct Payloads {
    mapping: Option<Mapping>,
    /// It lasts from message to message, so that a CSV header need come only once.
    decoder: Decoder,
}

impl Payloads {
    pub fn new(mapping: Option<&Mapping>) -> Self {
        Self { mapping: mapping.cloned(), decoder: Decoder::new(Format::Auto) }
    }

    /// For a broker's messages, where a relayed failure is no reason to reconnect.
    pub fn decode_relayed(&mut self, message: &[u8], number: u64, batch: &mut Batch) {
        if self.decode(message, number, batch).is_err() {
            batch.reject(Rejection::new(number, Reason::Malformed, "the message reports a failure"));
        }
    }

    /// Fails if the message is the sender's report of a failure.
    pub fn decode(&mut self, message: &[u8], number: u64, batch: &mut Batch) -> Result<()> {
        let Some(mapping) = &self.mapping else {
            self.decoder.skip_to_line(number.saturating_sub(1));
            self.decoder.feed(message, batch);
            self.decoder.finish(batch);
            return Ok(());
        };
        if mapping.decode(message, number, batch) == Mapped::Failure {
            // A long message is left out whole, because cutting it could leave half a secret unredacted.
            bail!(
                "the server reports a failure: {}",
                str::from_utf8(message).ok().filter(|text| text.len() < 2000).unwrap_or("…")
            );
        }
        Ok(())
    }
}
