//! Matches the events that replaying the log gives with those that the journal has already.
//!
//! The two differ after a crash that came before the journal was written, and after an upgrade that changed what the
//! engine finds. So they are matched by id, and never by count.

use foldhash::HashMap;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::engine::Event;

#[derive(Default)]
pub struct Reconciler {
    /// How often each id is in the journal and has yet to be replayed. Hashes keep the map small.
    journalled: HashMap<u128, u32>,
    /// How many of the first replayed events were published and have since aged out of the journal.
    pub aged_out: u64,
    unpublished: Vec<Event>,
}

impl Reconciler {
    /// Takes a line that the journal has had since the snapshot.
    pub fn journalled(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        struct Heading<'a> {
            id: &'a str,
        }
        if let Ok(Heading { id }) = serde_json::from_slice(line) {
            *self.journalled.entry(xxh3_128(id.as_bytes())).or_default() += 1;
        }
    }

    pub fn replayed(&mut self, event: Event) {
        if self.aged_out > 0 {
            self.aged_out -= 1;
            return;
        }
        match self.journalled.get_mut(&xxh3_128(event.id.to_string().as_bytes())) {
            Some(count @ 1..) => *count -= 1,
            _ => self.unpublished.push(event),
        }
    }

    /// The events that nobody has been told of.
    pub fn finish(self) -> Vec<Event> {
        self.unpublished
    }
}
