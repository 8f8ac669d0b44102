//! The engine's state as a value, for storage and for handing series from one engine to another.

use serde::{Deserialize, Serialize};

use super::{Book, Engine, Relay, Resolver, Roster, Rules, Series, SharedSeries, Tally, books::Books};

/// All of an engine but its series, which are many and are stored one by one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Frame {
    rules: Rules,
    books: Vec<Book>,
    tally: Tally,
}

impl Engine {
    pub fn frame(&self) -> Frame {
        Frame { rules: self.rules().clone(), books: self.books.all().to_vec(), tally: self.tally.clone() }
    }

    /// An engine that waits to [adopt](Self::adopt) its series.
    pub fn from_frame(Frame { rules, books, tally }: Frame) -> Self {
        Self {
            resolver: Resolver::new(rules),
            roster: Roster::default(),
            books: Books::new(books),
            tally,
            relay: Relay::default(),
        }
    }

    /// Takes in a stored series, under the settings that this engine gives its name.
    pub fn adopt(&mut self, mut series: Series) {
        series.track.revive(self.resolver.settings(series.track.name()));
        self.roster.insert(series.into());
    }

    /// Lets a series go without a word, because it lives on elsewhere.
    pub fn release(&mut self, name: &str) -> Option<SharedSeries> {
        self.roster.remove(name)
    }
}
