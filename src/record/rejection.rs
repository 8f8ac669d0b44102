//! Why a line or record was skipped.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Kind, MAX_MAGNITUDE, MAX_NAME_BYTES};

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The `reason` label of `tailwatch_records_rejected_total`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

reasons! {
    /// Not JSON, not CSV, not UTF-8 or nested too deeply.
    Malformed = "malformed",
    MissingField = "missing_field",
    /// NaN, infinite or not a number at all.
    BadValue = "bad_value",
    BadTime = "bad_time",
    TooLong = "too_long",
    NonPositivePrice = "non_positive_price",
    /// An equal repeat of the series' last record.
    Duplicate = "duplicate",
    /// A different value for the time of the series' last record.
    Conflict = "conflict",
    Late = "late",
    Future = "future",
    /// A price far off its series, which the next record reversed.
    BadPrint = "bad_print",
    /// A return for a series of prices, or the like.
    WrongKind = "wrong_kind",
    OutsideHours = "outside_hours",
    SeriesLimit = "series_limit",
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub line: u64,
    pub reason: Reason,
    pub series: Option<String>,
    /// The cause in words, with the setting that handles it if there is one.
    pub detail: String,
}

impl Rejection {
    pub fn new(line: u64, reason: Reason, detail: impl Into<String>) -> Self {
        Self { line, reason, series: None, detail: detail.into() }
    }

    pub fn of(self, series: &str) -> Self {
        Self { series: (1..=MAX_NAME_BYTES).contains(&series.len()).then(|| series.to_owned()), ..self }
    }

    /// Of a record that no series could take.
    #[cold]
    pub(super) fn unsound(series: &str, kind: Kind, value: f64, line: u64) -> Self {
        let (reason, detail) = if series.is_empty() {
            (Reason::MissingField, "the series name is empty".to_owned())
        } else if series.len() > MAX_NAME_BYTES {
            (Reason::TooLong, format!("the series name is longer than {MAX_NAME_BYTES} bytes"))
        } else {
            (Reason::BadValue, format!("the {} is {value:e}, not a number within ±{MAX_MAGNITUDE:e}", kind.name()))
        };
        Self::new(line, reason, detail).of(series)
    }

    #[cold]
    pub(super) fn bad_time(line: u64, text: &str) -> Self {
        let detail = format!(
            "{} is not a time: write RFC 3339, a date or an epoch, in 1678 to 2261, or give --time-format",
            excerpt(text)
        );
        Self::new(line, Reason::BadTime, detail)
    }

    #[cold]
    pub(super) fn bad_value(line: u64, kind: Kind, text: &str) -> Self {
        Self::new(line, Reason::BadValue, format!("the {} {} is not a finite number", kind.name(), excerpt(text)))
    }

    #[cold]
    pub(super) fn no_value(line: u64) -> Self {
        Self::new(line, Reason::MissingField, "the record has no price, return, pnl or cumulative_pnl")
    }

    #[cold]
    pub(super) fn several_values(line: u64) -> Self {
        Self::new(line, Reason::Malformed, "the record has more than one of price, return, pnl and cumulative_pnl")
    }
}

/// Why a row gave no record.
#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    /// It concerns this row alone.
    Skip(Rejection),
    /// It casts doubt on how all rows are read.
    Stop(Rejection),
}

impl Fault {
    #[cold]
    pub fn stop(line: u64, reason: Reason, detail: String) -> Self {
        Self::Stop(Rejection::new(line, reason, detail))
    }
}

impl From<Rejection> for Fault {
    fn from(rejection: Rejection) -> Self {
        Self::Skip(rejection)
    }
}

/// The start of some input, quoted and escaped, for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: ", self.line)?;
        if let Some(series) = &self.series {
            write!(f, "{}: ", series.escape_debug())?;
        }
        f.write_str(&self.detail)
    }
}
