//! Times as programs, vendors and spreadsheets write them.

use jiff::{
    civil::Date,
    fmt::strtime::BrokenDownTime,
    tz::{AmbiguousOffset, TimeZone},
};
use serde::{Deserialize, Serialize};

use super::{
    ReadOptions,
    calendar::{self, DateOrder, Written},
};
use crate::time::{Span, Time};

/// RFC 3339, a date, or an epoch in s, ms, µs or ns (told apart by size; a fraction is kept exactly).
/// A time without an offset is UTC.
pub fn parse_time(text: &str) -> Option<Time> {
    let text = text.trim_ascii();
    TimeNotation { digits: Digits::of(text), ..TimeNotation::default() }.parse(text, None)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    S,
    Ms,
    Us,
    Ns,
    /// A spreadsheet's serial date.
    Days,
    /// .NET's tenths of a microsecond since the year 1.
    Ticks,
}

impl TimeUnit {
    /// The unit that puts an epoch of this size after February 1973.
    pub(crate) fn of_epoch(size: u64) -> Self {
        match size {
            ..100_000_000_000 => Self::S,
            100_000_000_000..100_000_000_000_000 => Self::Ms,
            100_000_000_000_000..100_000_000_000_000_000 => Self::Us,
            _ => Self::Ns,
        }
    }

    fn nanoseconds(self) -> i64 {
        match self {
            Self::S => Span::SECOND.0,
            Self::Ms => Span::MILLISECOND.0,
            Self::Us => 1_000,
            Self::Ns => 1,
            Self::Ticks => 100,
            Self::Days => Span::DAY.0,
        }
    }
}

/// As an epoch, a smaller number falls before March 1973.
pub(crate) const LEAST_EPOCH: u64 = 100_000_000;

/// The first day of 1970 as a spreadsheet's serial date.
pub(crate) const SERIAL_1970: u64 = 25_569;

/// What a time that is only a number means.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Digits {
    /// An epoch whose size gives its unit.
    #[default]
    Epoch,
    /// Among written times, where a small number such as `2023` is a label.
    LargeEpoch,
    /// An epoch in this unit, or a spreadsheet's serial date.
    Counted(TimeUnit),
    SinceMidnight(Date, TimeUnit),
    /// `yyyymmdd`, which may stop after the year or month, or go on to the minute or second.
    Calendar,
}

impl Digits {
    /// The likelier reading of one time: as an epoch, `20200316` would fall in 1970.
    pub fn of(text: &str) -> Self {
        let dated = matches!(text.len(), 8 | 14) && calendar::compact(text.as_bytes()).is_some();
        if dated && matches!(&text.as_bytes()[..2], b"18" | b"19" | b"20") { Self::Calendar } else { Self::Epoch }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TimeNotation {
    pub digits: Digits,
    /// Without it, a date such as 01/02/2024 is no date.
    pub order: Option<DateOrder>,
    /// Of times of day that have no offset. `None` is UTC.
    pub zone: Option<TimeZone>,
    /// In strptime's notation. It takes the place of all other ways to write a time.
    pub format: Option<String>,
    /// The times are days, so a month alone, such as `Jan 2023`, is the label of a subtotal.
    pub needs_day: bool,
    /// A time of day in a cell of its own is a count of hours.
    pub clock_is_hour: bool,
}

impl TimeNotation {
    /// As far as the user has said.
    pub fn given(options: &ReadOptions) -> Self {
        let digits = match (options.date, options.time_unit) {
            (Some(date), unit) => Digits::SinceMidnight(date, unit.unwrap_or(TimeUnit::S)),
            (None, unit) => unit.map_or(Digits::Epoch, Digits::Counted),
        };
        // `%Q` is jiff's name for a zone that can be parsed.
        let format = options.time_format.as_ref().map(|format| format.replace("%Z", "%Q"));
        Self { digits, order: options.date_order, zone: options.zone.clone(), format, ..Self::default() }
    }

    /// `previous`, the time of the row before, tells apart the two passes through the hour when clocks go back.
    #[inline]
    pub fn parse(&self, text: &str, previous: Option<Time>) -> Option<Time> {
        self.parse_in(text, self.zone.as_ref(), previous).or_else(|| self.parse_with_zone_name(text, previous))
    }

    #[inline]
    fn parse_in(&self, text: &str, zone: Option<&TimeZone>, previous: Option<Time>) -> Option<Time> {
        if let Some(format) = &self.format {
            return self.parse_formatted(format, text, previous);
        }
        let bytes = text.as_bytes();
        let written = match (self.digits, Count::parse(bytes)) {
            (Digits::LargeEpoch, Some(count)) if count.whole < LEAST_EPOCH => return None,
            (Digits::Epoch | Digits::LargeEpoch, Some(count)) => {
                return count.nanoseconds(TimeUnit::of_epoch(count.whole)).map(Time);
            }
            (Digits::Counted(TimeUnit::Days), Some(count)) => count.serial_date()?,
            (Digits::Counted(TimeUnit::Ticks), Some(count)) => count.dotnet_time()?,
            (Digits::Counted(unit), Some(count)) => return count.nanoseconds(unit).map(Time),
            (Digits::SinceMidnight(date, unit), Some(count)) => Written::at(date, count.nanoseconds(unit)?),
            (Digits::SinceMidnight(date, _), None) => calendar::on(date, bytes)?,
            (Digits::Calendar, Some(_)) => calendar::compact(bytes.strip_suffix(b".0").unwrap_or(bytes))?,
            (_, None) if self.needs_day => calendar::parse(bytes, self.order)?,
            (_, None) => calendar::parse(bytes, self.order).or_else(|| calendar::month(bytes))?,
        };
        written.in_zone(zone, previous)
    }

    /// Whether a time that is stored as one, and not as text, stays as it is.
    #[inline]
    pub fn keeps_stored_times(&self) -> bool {
        self.zone.is_none() && self.order.is_none()
    }

    /// `None` unless numbers are epochs whose size gives their unit.
    #[inline]
    pub fn epoch(&self, count: i64) -> Option<Time> {
        let unit = TimeUnit::of_epoch(count.unsigned_abs());
        count
            .checked_mul(unit.nanoseconds())
            .filter(|_| self.digits == Digits::Epoch && self.format.is_none())
            .map(Time)
    }

    /// A time that ends in the name of its zone, such as `US/Eastern`.
    fn parse_with_zone_name(&self, text: &str, previous: Option<Time>) -> Option<Time> {
        let (time, name) = text.rsplit_once(' ').filter(|(_, name)| name.starts_with(char::is_uppercase))?;
        let name = if name == "ET" { "America/New_York" } else { name };
        self.parse_in(time, Some(&TimeZone::get(name).ok()?), previous)
    }

    fn parse_formatted(&self, format: &str, text: &str, previous: Option<Time>) -> Option<Time> {
        // A date or time of day that was kept as a number has lost its leading zero.
        let is_short =
            text.len() % 2 == 1 && text.bytes().all(|byte| byte.is_ascii_digit()) && !format.contains(['j', 'f', 's']);
        let mut parts =
            BrokenDownTime::parse(format, if is_short { format!("0{text}") } else { text.to_owned() }).ok()?;
        if let Some(timestamp) = parts.timestamp() {
            return Time::from_timestamp(timestamp);
        }
        if format.contains("%y") || format.contains("%D") {
            parts.set_year(Some(calendar::full_year(parts.year()?.rem_euclid(100) as u64) as i16)).ok()?;
        }
        let date = match self.digits {
            Digits::SinceMidnight(date, _) if parts.year().is_none() => date,
            _ if parts.day().is_none() && parts.month().is_some() => {
                Date::new(parts.year()?, parts.month()?, 1).ok()?
            }
            _ => parts.to_date().ok()?,
        };
        let clock = parts.hour().map(|_| parts.to_time()).transpose().ok()?;
        let written = Written {
            clock: clock.map(|clock| clock.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64),
            offset: parts.offset().map(|offset| offset.seconds()),
            ..Written::day(date)
        };
        let named = parts.iana_time_zone().map(TimeZone::get).transpose().ok()?;
        written.in_zone(named.as_ref().or(self.zone.as_ref()), previous)
    }

    /// A date and a time of day from separate cells. The second may instead hold a whole time.
    pub fn parse_pair(&self, date: &str, clock: &str, previous: Option<Time>) -> Option<Time> {
        if clock.is_empty() {
            return self.parse(date, previous);
        }
        let day = TimeZone::UTC.to_datetime(self.parse_in(date, None, None)?.timestamp()).date();
        let written = match clock.parse::<u8>() {
            Ok(hour @ ..=24) if self.clock_is_hour => Some(Written::at(day, Span::HOUR.times(hour.into()).0)),
            _ => calendar::on(day, clock.as_bytes()),
        };
        match written {
            Some(written) => written.in_zone(self.zone.as_ref(), previous),
            None if clock.len() > 8 => Self { digits: Digits::Epoch, ..self.clone() }.parse(clock, previous),
            None => None,
        }
    }
}

impl Written {
    #[inline]
    fn in_zone(self, zone: Option<&TimeZone>, previous: Option<Time>) -> Option<Time> {
        let wall = self.day.checked_mul(Span::DAY.0)?.checked_add(self.clock.unwrap_or(0))?;
        let at = |offset: i32| wall.checked_sub(i64::from(offset) * Span::SECOND.0).map(Time);
        match (self.offset, zone) {
            (Some(offset), _) => at(offset),
            // A bare date is a label, the same in every zone.
            (None, Some(zone)) if self.clock.is_some() => {
                match zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(Time(wall).timestamp())).offset() {
                    AmbiguousOffset::Unambiguous { offset } => at(offset.seconds()),
                    AmbiguousOffset::Gap { .. } => None,
                    AmbiguousOffset::Fold { before, after } => {
                        at(before.seconds()).filter(|&first| Some(first) > previous).or(at(after.seconds()))
                    }
                }
            }
            _ => Some(Time(wall)),
        }
    }
}

/// Records of many series repeat one time, so its text is parsed once.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct LastTime {
    text: String,
    pub time: Option<Time>,
}

impl LastTime {
    /// The last time, if it was written as `text`.
    #[inline]
    pub fn written_as(&self, text: &[u8]) -> Option<Time> {
        self.time.filter(|_| self.text.as_bytes() == text)
    }

    pub fn remember(&mut self, text: &str, time: Time) -> Time {
        text.clone_into(&mut self.text);
        *self.time.insert(time)
    }
}

/// A decimal number, kept exact.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Count {
    pub negative: bool,
    pub whole: u64,
    /// In units of 10⁻¹⁸.
    fraction: u64,
}

impl Count {
    const FRACTION_DIGITS: u32 = 18;

    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let negative = unsigned.len() < text.len();
        let (whole, rest) = calendar::digits(unsigned)?;
        match rest {
            [] => Some(Self { negative, whole, fraction: 0 }),
            [b'.' | b'e' | b'E', ..] => Self::parse_real(negative, str::from_utf8(unsigned).ok()?),
            _ => None,
        }
    }

    fn parse_real(negative: bool, text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut place = exponent.parse::<i8>().ok()? as i64 + whole.len() as i64 + i64::from(Self::FRACTION_DIGITS);
        let mut scaled = 0u128;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = u128::from(digit.to_digit(10)?);
            place -= 1;
            if let Ok(place) = u32::try_from(place) {
                scaled = scaled.checked_add(digit.checked_mul(10u128.checked_pow(place)?)?)?;
            }
        }
        let one = 10u128.pow(Self::FRACTION_DIGITS);
        Some(Self { negative, whole: u64::try_from(scaled / one).ok()?, fraction: (scaled % one) as u64 })
    }

    #[inline]
    fn nanoseconds(self, unit: TimeUnit) -> Option<i64> {
        let mut size = i64::try_from(self.whole).ok()?.checked_mul(unit.nanoseconds())?;
        if self.fraction > 0 {
            let part = i128::from(self.fraction) * i128::from(unit.nanoseconds()) / 10i128.pow(Self::FRACTION_DIGITS);
            size = size.checked_add(part as i64)?;
        }
        Some(if self.negative { -size } else { size })
    }

    fn dotnet_time(self) -> Option<Written> {
        const TICKS_BEFORE_1970: i64 = 621_355_968_000_000_000;
        let ticks = i64::try_from(self.whole).ok().filter(|_| !self.negative)? - TICKS_BEFORE_1970;
        Some(Written { day: 0, clock: Some(ticks.checked_mul(TimeUnit::Ticks.nanoseconds())?), offset: None })
    }

    /// Spreadsheets count days from 1899-12-30, and write too few digits for more than whole seconds.
    fn serial_date(self) -> Option<Written> {
        let day = i64::try_from(self.whole).ok().filter(|_| !self.negative)? - SERIAL_1970 as i64;
        let seconds = (self.fraction as f64 / 1e18 * Span::DAY.seconds()).round() as i64;
        Some(Written { day, clock: (seconds > 0).then_some(seconds * Span::SECOND.0), offset: None })
    }
}
