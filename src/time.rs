//! Instants and durations as plain values. Nothing here reads a clock.

use std::{fmt, ops, str::FromStr};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Nanoseconds since the Unix epoch, which reaches from 1678 to 2261.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A duration in nanoseconds, written like `500ms`, `1m` or `1d`. A day is 24 hours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub i64);

impl Time {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    /// `None` outside the years that a `Time` can hold.
    pub fn from_timestamp(timestamp: Timestamp) -> Option<Self> {
        i64::try_from(timestamp.as_nanosecond()).ok().map(Self)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_nanosecond(self.0.into()).expect("every Time is within the range of a Timestamp")
    }

    pub fn seconds(self) -> f64 {
        Span(self.0).seconds()
    }

    /// Since the epoch, rounded down.
    #[inline]
    pub fn whole_seconds(self) -> i64 {
        self.0.div_euclid(Span::SECOND.0)
    }

    /// The start of the interval of that length, counted from the epoch, which holds this time.
    #[inline]
    pub fn floor(self, length: Span) -> Self {
        self - Span(self.0.rem_euclid(length.0))
    }

    /// For people: just the date when the time is midnight UTC, as it is in daily data.
    pub fn brief(self) -> String {
        let full = self.to_string();
        full.strip_suffix("T00:00:00Z").unwrap_or(&full).to_owned()
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self(1_000_000);
    pub const SECOND: Self = Self(1_000_000_000);
    pub const MINUTE: Self = Self::SECOND.times(60);
    pub const HOUR: Self = Self::MINUTE.times(60);
    pub const DAY: Self = Self::HOUR.times(24);

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub fn seconds(self) -> f64 {
        (self.0 / Self::SECOND.0) as f64 + (self.0 % Self::SECOND.0) as f64 / 1e9
    }

    /// A negative span counts as zero.
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.max(0) as u64)
    }
}

impl ops::Sub for Time {
    type Output = Span;

    /// Saturates, by a branch that costs less than `saturating_sub`.
    #[inline]
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.checked_sub(earlier.0).unwrap_or_else(|| {
            std::hint::cold_path();
            if self < earlier { i64::MIN } else { i64::MAX }
        }))
    }
}

impl ops::Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl ops::Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 > 0 && self.0 % Self::DAY.0 == 0 {
            write!(f, "{}d", self.0 / Self::DAY.0)
        } else {
            write!(f, "{:#}", SignedDuration::from_nanos(self.0))
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration: write it like \"500ms\", \"30s\", \"5m\", \"1h\" or \"1d\"")]
pub struct InvalidSpan(String);

impl FromStr for Span {
    type Err = InvalidSpan;

    fn from_str(text: &str) -> Result<Self, InvalidSpan> {
        text.parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|duration| i64::try_from(duration.as_nanos()).ok())
            .filter(|&nanoseconds| nanoseconds >= 0)
            .map(Self)
            .ok_or_else(|| InvalidSpan(text.to_owned()))
    }
}

/// RFC 3339, or a date, which stands for its midnight in UTC.
impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let midnight = || format!("{text}T00:00:00Z").parse().ok();
        text.parse().ok().or_else(midnight).and_then(Self::from_timestamp).ok_or_else(|| {
            format!(
                "{text:?} is not a time in the years 1678 to 2261: write it like 2020-03-16 or 2020-03-16T20:00:00Z"
            )
        })
    }
}

/// The inclusive end of a range. A date stands for its last instant.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct End(pub Time);

impl FromStr for End {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time: Time = text.parse()?;
        Ok(Self(if text.contains(':') { time } else { time + Span::DAY - Span(1) }))
    }
}

impl TryFrom<String> for End {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

// Times and spans are text in JSON and TOML, and integers in stored state.

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_back_as_they_print() {
        for (text, span) in [("1d", Span::DAY), ("1m 30s", Span::SECOND.times(90)), ("1ms", Span::MILLISECOND)] {
            assert_eq!(text.parse::<Span>().unwrap(), span);
            assert_eq!(span.to_string(), text);
        }
    }

    #[test]
    fn spans_without_a_fixed_positive_length_are_refused() {
        for text in ["60", "-1m", "1 month", "400000d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
