//! Records: what every source and file is turned into before it reaches the engine.

mod batch;
mod calendar;
mod cells;
pub(crate) mod decoder;
mod head;
mod json;
mod lines;
pub(crate) mod mapping;
mod number;
pub(crate) mod options;
pub(crate) mod plan;
mod price_checks;
mod rejection;
mod series_map;
mod shortcuts;
pub(crate) mod table;
mod text_table;
mod times;
mod values;

pub use batch::Batch;
pub(crate) use batch::Room;
pub(crate) use calendar::DateOrder;
pub(crate) use cells::{Cells, delimiter_of};
pub(crate) use decoder::{DecodedAhead, Decoder, Format};
pub(crate) use head::HEAD_BYTES;
pub(crate) use mapping::{Mapped, Mapping};
pub(crate) use number::{DecimalMark, parse_number};
pub(crate) use number::{is_missing, is_number};
pub(crate) use options::{Origin, ReadOptions, Unit, UnitJumps};
pub(crate) use price_checks::PriceChecks;
pub(crate) use rejection::{Fault, excerpt};
pub use rejection::{Reason, Rejection};
use serde::{Deserialize, Serialize};
pub(crate) use series_map::{Guess, SeriesMap};
pub(crate) use times::TimeNotation;
pub(crate) use times::{TimeUnit, parse_time};

use crate::time::Time;

/// The longest line, in bytes. A wide table of 50,000 columns fits.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How deeply a JSON record may nest its unknown fields.
pub const MAX_JSON_DEPTH: usize = 64;
/// The longest series name, in bytes.
pub const MAX_NAME_BYTES: usize = 256;
/// The largest magnitude of a value. It keeps sums of squares, and single-precision copies, finite.
pub const MAX_MAGNITUDE: f64 = 1e30;

/// What a record's value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Price,
    Return,
    /// Money made over one interval.
    Pnl,
    /// A running total of money made.
    CumulativePnl,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Price, Self::Return, Self::Pnl, Self::CumulativePnl];

    /// Whether a loss is the change between two values, and not one value itself.
    pub fn is_level(self) -> bool {
        matches!(self, Self::Price | Self::CumulativePnl)
    }

    /// The name of the field that carries this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Price => "price",
            Self::Return => "return",
            Self::Pnl => "pnl",
            Self::CumulativePnl => "cumulative_pnl",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Record<'a> {
    pub series: &'a str,
    /// `None` takes the arrival time.
    pub time: Option<Time>,
    pub kind: Kind,
    pub value: f64,
    /// The 1-based line, or message, of the input that held the record.
    pub line: u64,
}

impl Record<'_> {
    /// Whether any series could take it.
    fn is_sound(&self) -> bool {
        (1..=MAX_NAME_BYTES).contains(&self.series.len()) && self.value.abs() <= MAX_MAGNITUDE
    }
}
