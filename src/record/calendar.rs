//! The grammar of written dates and times of day.

use std::sync::LazyLock;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::time::Span;

/// The order of the parts of a date such as 01/02/03.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
    /// Day and month have changed places wherever both are 12 or less, as a spreadsheet of another locale leaves them.
    Swapped,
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
    pub fn day(date: Date) -> Self {
        let day = date.duration_since(Date::constant(1970, 1, 1)).as_secs() / 86_400;
        Self { day, clock: None, offset: None }
    }
}

/// Each month in English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// No history reaches past this year.
pub(super) static NEXT_YEAR: LazyLock<u64> =
    LazyLock::new(|| TimeZone::UTC.to_datetime(Timestamp::now()).year() as u64 + 1);

/// The latest year that ends in these two digits and that history could have.
pub(super) fn full_year(digits: u64) -> u64 {
    *NEXT_YEAR - (*NEXT_YEAR - digits) % 100
}

/// A date, and perhaps a time of day and an offset.
#[inline]
pub(super) fn parse(text: &[u8], order: Option<DateOrder>) -> Option<Written> {
    let (date, rest) = match iso_date(text) {
        Some((date, rest)) if order == Some(DateOrder::Swapped) => {
            (Date::new(date.year(), date.day(), date.month()).unwrap_or(date), rest)
        }
        Some(found) => found,
        None => other_date(without_weekday(text), order)?,
    };
    match rest {
        [] => Some(Written::day(date)),
        [b'T' | b't' | b'D' | b' ' | b'_' | b'-' | b':', clock @ ..] | [b',', b' ', clock @ ..] if !is_offset(rest) => {
            on(date, clock.trim_ascii_start())
        }
        _ => None,
    }
}

pub(super) fn is_time_of_day(text: &str) -> bool {
    text.contains(':') && on(Date::ZERO, text.as_bytes()).is_some()
}

/// After a bare date, `-05:00` is no time of day.
fn is_offset(rest: &[u8]) -> bool {
    rest[0] == b'-' && rest.len() <= 6
}

/// The first day of a month or quarter that is written without one, as in `Jan 2023`, `2023-01` or `2023Q1`.
pub(super) fn month(text: &[u8]) -> Option<Written> {
    let (first, rest) = part(text)?;
    let (second, rest) = part(after_separator(rest)?)?;
    if !rest.is_empty() && rest != "月".as_bytes() {
        return None;
    }
    match (first, second) {
        (Part::Year(year), Part::Short(month) | Part::Month(month))
        | (Part::Short(month) | Part::Month(month), Part::Year(year)) => date(year, month, 1).map(Written::day),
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

/// A time of day such as `09:30`, `9:30:00.25 PM`, `093000`, `093000250` or `09:30:00-05:00`, on the given date.
#[inline]
pub(super) fn on(date: Date, text: &[u8]) -> Option<Written> {
    let (first, rest) = digits(text)?;
    let mut nanoseconds = 0;
    let (mut hour, minute, second, mut rest) = match (text.len() - rest.len(), rest) {
        (1 | 2, [b':', rest @ ..]) => match two_digits(rest)? {
            (minute, [b':', rest @ ..]) => two_digits(rest).map(|(second, rest)| (first, minute, second, rest))?,
            (minute, rest) => (first, minute, 0, rest),
        },
        (3 | 4, _) => (first / 100, first % 100, 0, rest),
        (5 | 6, _) => (first / 10_000, first / 100 % 100, first % 100, rest),
        (9, _) => {
            nanoseconds = first % 1000 * 1_000_000;
            (first / 10_000_000, first / 100_000 % 100, first / 1000 % 100, rest)
        }
        _ => return None,
    };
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
    let (sign, rest) = match text.strip_prefix(b"GMT").or(text.strip_prefix(b"UTC")).unwrap_or(text) {
        b"Z" | b"z" | b"" if !text.is_empty() => return Some(0),
        // Most abbreviations name several zones. These name one.
        b"EST" => return Some(-5 * 3600),
        b"EDT" => return Some(-4 * 3600),
        b"CET" => return Some(3600),
        b"CEST" => return Some(2 * 3600),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let (hours, rest) = two_digits(rest).or_else(|| digits(rest))?;
    let (minutes, rest) =
        if rest.is_empty() { (0, rest) } else { two_digits(rest.strip_prefix(b":").unwrap_or(rest))? };
    // An offset may be followed by the name of its zone, as in `-05:00[America/New_York]`.
    let ends = matches!(rest, [] | [b'[', .., b']'] | [b' ', b'(', .., b')']);
    (ends && hours < 24 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60) as i32)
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
    let (third, rest) = part(after_separator(rest)?)?;
    let rest = ["日", "일"].iter().find_map(|day| rest.strip_prefix(day.as_bytes())).unwrap_or(rest);
    let last_as_year = match third {
        Year(year) => year,
        Short(year) => full_year(year),
        Month(_) => return None,
    };
    let date = match (first, second, third, order) {
        (Year(year), Short(month) | Month(month), Short(day), _) => date(year, month, day),
        (Short(year), Short(month) | Month(month), Short(day), Some(DateOrder::Ymd)) => {
            date(full_year(year), month, day)
        }
        (Short(day), Month(month), ..)
        | (Month(month), Short(day), ..)
        | (Short(day), Short(month), _, Some(DateOrder::Dmy))
        | (Short(month), Short(day), _, Some(DateOrder::Mdy)) => date(last_as_year, month, day),
        (Short(first), Short(second), _, Some(DateOrder::Swapped)) => {
            date(last_as_year, first, second).or(date(last_as_year, second, first))
        }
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
    if let [b'Q', quarter @ b'1'..=b'4', rest @ ..] = text {
        return Some((Part::Month(3 * u64::from(quarter - b'1') + 1), rest));
    }
    let (word, rest) = word(text)?;
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| names.split(' ').any(|name| name.starts_with(&word)));
    let month = months.next()?.0;
    months.next().is_none().then_some((Part::Month(month), rest))
}

/// The three or more letters that begin the text, in lower case, and what follows them.
fn word(text: &[u8]) -> Option<(String, &[u8])> {
    let (word, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count());
    Some((str::from_utf8(word).ok().filter(|word| word.len() >= 3)?.to_lowercase(), rest))
}

fn without_weekday(text: &[u8]) -> &[u8] {
    let weekday = word(text).filter(|(word, _)| WEEKDAYS.iter().any(|day| day.starts_with(word)));
    weekday.and_then(|(_, rest)| after_separator(rest)).unwrap_or(text)
}

fn after_separator(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b',' | b'.', b' ', rest @ ..] | [b'-' | b'/' | b'.' | b' ', rest @ ..] => Some(rest),
        // Letters and digits need nothing between them, as in `02JAN2023`.
        [first, ..] if first.is_ascii_alphanumeric() => Some(text),
        _ => ["年", "月", "년", "월"]
            .iter()
            .find_map(|mark| text.strip_prefix(mark.as_bytes()))
            .map(<[u8]>::trim_ascii_start),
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
