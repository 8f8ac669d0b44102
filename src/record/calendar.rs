//! The grammar of written dates and times of day.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::time::Span;

/// Which comes first in a date such as 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
}

/// A time as written, before any time zone is applied.
#[derive(Debug, Clone, Copy)]
pub(super) struct Written {
    /// Since 1970-01-01.
    pub day: i64,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Written {
    pub fn at(date: Date, clock: i64) -> Self {
        Self { clock: Some(clock), ..Self::day(date) }
    }

    #[inline]
    fn day(date: Date) -> Self {
        let day = date.duration_since(Date::constant(1970, 1, 1)).as_secs() / 86_400;
        Self { day, clock: None, offset: None }
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date, and perhaps a time of day and an offset.
#[inline]
pub(super) fn parse(text: &[u8], order: Option<DateOrder>) -> Option<Written> {
    let (date, rest) = iso_date(text).or_else(|| other_date(text, order))?;
    match rest {
        [] => Some(Written::day(date)),
        [b'T' | b't' | b' ' | b'_', clock @ ..] | [b',', b' ', clock @ ..] => on(date, clock.trim_ascii_start()),
        _ => None,
    }
}

/// `yyyy`, `yyyymm`, `yyyymmdd`, `yyyymmddhhmm` or `yyyymmddhhmmss`. A year or month stands for its first day.
pub(super) fn compact(text: &[u8]) -> Option<Written> {
    let (number, []) = digits(text)? else { return None };
    match text.len() {
        4 => date(number, 1, 1).map(Written::day),
        6 => date(number / 100, number % 100, 1).map(Written::day),
        8 => compact_date(number).map(Written::day),
        12 | 14 => on(compact_date(digits(&text[..8])?.0)?, &text[8..]),
        _ => None,
    }
}

/// A time of day such as `09:30`, `9:30:00.25 PM`, `093000` or `09:30:00-05:00`, on the given date.
#[inline]
pub(super) fn on(date: Date, text: &[u8]) -> Option<Written> {
    let (first, rest) = digits(text)?;
    let (mut hour, minute, second, mut rest) = match (text.len() - rest.len(), rest) {
        (1 | 2, [b':', rest @ ..]) => match two_digits(rest)? {
            (minute, [b':', rest @ ..]) => two_digits(rest).map(|(second, rest)| (first, minute, second, rest))?,
            (minute, rest) => (first, minute, 0, rest),
        },
        (3 | 4, _) => (first / 100, first % 100, 0, rest),
        (5 | 6, _) => (first / 10_000, first / 100 % 100, first % 100, rest),
        _ => return None,
    };
    let mut nanoseconds = 0;
    if let [b'.' | b',', fraction @ ..] = rest {
        let len = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let kept = len.min(9);
        nanoseconds = digits(&fraction[..kept])?.0 * 10u64.pow(9 - kept as u32);
        rest = &fraction[len..];
    }
    if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..] = rest.trim_ascii_start() {
        hour = (hour <= 12).then_some(hour % 12)? + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        rest = after;
    }
    if hour > 23 || minute > 59 || second > 60 {
        return None;
    }
    // A leap second is held at the second before it, as Unix time does.
    let seconds = (hour * 60 + minute) * 60 + second.min(59);
    let offset = if rest.is_empty() { None } else { Some(offset(rest.trim_ascii_start())?) };
    Some(Written { offset, ..Written::at(date, seconds as i64 * Span::SECOND.0 + nanoseconds as i64) })
}

#[inline]
fn offset(text: &[u8]) -> Option<i32> {
    let (sign, rest) = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" => return Some(0),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let (hours, rest) = two_digits(rest)?;
    let (minutes, rest) =
        if rest.is_empty() { (0, rest) } else { two_digits(rest.strip_prefix(b":").unwrap_or(rest))? };
    // An offset may be followed by the name of its zone, as in `-05:00[America/New_York]`.
    let ends = matches!(rest, [] | [b'[', .., b']']);
    (ends && hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
}

#[inline]
fn iso_date(text: &[u8]) -> Option<(Date, &[u8])> {
    let (century, rest) = two_digits(text)?;
    let (year, [b'-', rest @ ..]) = two_digits(rest)? else { return None };
    let (month, [b'-', rest @ ..]) = two_digits(rest)? else { return None };
    let (day, rest) = two_digits(rest)?;
    Some((date(century * 100 + year, month, day)?, rest))
}

#[derive(Clone, Copy)]
enum Part {
    Year(u64),
    Month(u64),
    /// One or two digits.
    Short(u64),
}

fn other_date(text: &[u8], order: Option<DateOrder>) -> Option<(Date, &[u8])> {
    use Part::{Month, Short, Year};
    if let Some((number, rest)) = digits(text).filter(|(_, rest)| text.len() - rest.len() == 8) {
        return Some((compact_date(number)?, rest));
    }
    let (first, rest) = part(text)?;
    let (second, rest) = part(after_separator(rest)?)?;
    if rest.is_empty() {
        return match (first, second) {
            (Year(year), Short(month) | Month(month)) | (Short(month) | Month(month), Year(year)) => {
                Some((date(year, month, 1)?, rest))
            }
            _ => None,
        };
    }
    let (third, rest) = part(after_separator(rest)?)?;
    let last_as_year = match third {
        Year(year) => year,
        // As POSIX has it: 69 to 99 are in the 1900s.
        Short(year) => year + if year < 69 { 2000 } else { 1900 },
        Month(_) => return None,
    };
    let date = match (first, second, third, order) {
        (Year(year), Short(month) | Month(month), Short(day), _) => date(year, month, day),
        (Short(day), Month(month), ..)
        | (Month(month), Short(day), ..)
        | (Short(day), Short(month), _, Some(DateOrder::Dmy))
        | (Short(month), Short(day), _, Some(DateOrder::Mdy)) => date(last_as_year, month, day),
        _ => None,
    };
    Some((date?, rest))
}

fn part(text: &[u8]) -> Option<(Part, &[u8])> {
    if let Some((number, rest)) = digits(text) {
        return match text.len() - rest.len() {
            1 | 2 => Some((Part::Short(number), rest)),
            4 => Some((Part::Year(number), rest)),
            _ => None,
        };
    }
    let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let begins =
        |month: &&str| month.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    MONTHS.iter().position(begins).filter(|_| word.len() >= 3).map(|index| (Part::Month(index as u64 + 1), rest))
}

fn after_separator(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b',' | b'.', b' ', rest @ ..] | [b'-' | b'/' | b'.' | b' ', rest @ ..] => Some(rest),
        _ => None,
    }
}

fn compact_date(number: u64) -> Option<Date> {
    date(number / 10_000, number / 100 % 100, number % 100)
}

#[inline]
fn date(year: u64, month: u64, day: u64) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

#[inline]
fn two_digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] = text else { return None };
    Some((u64::from((tens - b'0') * 10 + (ones - b'0')), rest))
}

/// The one to nineteen digits that begin the text, and what follows them.
#[inline]
pub(super) fn digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut rest) = (0u64, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
    }
    (1..=19).contains(&(text.len() - rest.len())).then_some((number, rest))
}
