//! One JSON object on a line.

mod plain;

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{
    Batch, Kind, MAX_JSON_DEPTH, Reason, Record, Rejection, excerpt,
    lines::Line,
    parse_number,
    times::{Digits, LastTime, TimeNotation},
};
use crate::time::Time;

/// Fields stay as written, so that a wrong type is reported as that field's fault, and a fractional epoch stays exact.
#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow, default, deserialize_with = "as_written")]
    series: Option<&'a str>,
    #[serde(borrow, default, deserialize_with = "as_written")]
    time: Option<&'a str>,
    #[serde(borrow, default, deserialize_with = "as_written")]
    price: Option<&'a str>,
    #[serde(borrow, default, deserialize_with = "as_written")]
    r#return: Option<&'a str>,
    #[serde(borrow, default, deserialize_with = "as_written")]
    pnl: Option<&'a str>,
    #[serde(borrow, default, deserialize_with = "as_written")]
    cumulative_pnl: Option<&'a str>,
}

fn as_written<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'a str>, D::Error> {
    Ok(Option::<&RawValue>::deserialize(deserializer)?.map(RawValue::get))
}

#[derive(Debug, Clone, Default)]
pub(crate) struct JsonLines {
    times: TimeNotation,
    /// For records that name no series.
    series: Option<String>,
    last_time: LastTime,
}

impl JsonLines {
    pub fn new(times: TimeNotation, series: String) -> Self {
        Self { times, series: Some(series), last_time: LastTime::default() }
    }

    pub fn opens(text: &str) -> bool {
        text.trim_ascii_start().starts_with('{')
    }

    #[inline(always)]
    pub fn decode(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        if self.decode_plain(line, batch).is_some() { Ok(()) } else { self.decode_any(line, batch) }
    }

    fn decode_any(&self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        let fields = fields(line)?;
        let series = match (fields.series, &self.series) {
            (Some(raw), _) if raw.starts_with(|first: char| first == '"' || first.is_ascii_digit()) => text(raw),
            (None, Some(series)) => Some(series.into()),
            _ => None,
        };
        let series = series.ok_or_else(|| {
            Rejection::new(line.number, Reason::MissingField, "the record needs a \"series\" that is text")
        })?;
        let (kind, raw) = match (fields.price, fields.r#return, fields.pnl, fields.cumulative_pnl) {
            (Some(raw), None, None, None) => (Kind::Price, raw),
            (None, Some(raw), None, None) => (Kind::Return, raw),
            (None, None, Some(raw), None) => (Kind::Pnl, raw),
            (None, None, None, Some(raw)) => (Kind::CumulativePnl, raw),
            (None, None, None, None) => return Err(Rejection::no_value(line.number).of(&series)),
            _ => return Err(Rejection::several_values(line.number).of(&series)),
        };
        let value = text(raw).and_then(|text| parse_number(text.trim_ascii()));
        let value = value.ok_or_else(|| Rejection::bad_value(line.number, kind, bare(raw)).of(&series))?;
        let time = fields.time.map(|raw| self.time(raw).ok_or_else(|| Rejection::bad_time(line.number, bare(raw))));
        let time = time.transpose().map_err(|rejection| rejection.of(&series))?;
        batch.push(Record { series: &series, time, kind, value, line: line.number });
        Ok(())
    }

    fn time(&self, raw: &str) -> Option<Time> {
        let text = text(raw)?;
        let text = text.trim_ascii();
        // A JSON number is always an epoch, but the string "20200316" is a date.
        if self.times.digits == Digits::Epoch && raw.starts_with('"') && Digits::of(text) == Digits::Calendar {
            return TimeNotation { digits: Digits::Calendar, ..self.times.clone() }.parse(text, None);
        }
        self.times.parse(text, None)
    }
}

fn fields(line: Line<'_>) -> Result<Fields<'_>, Rejection> {
    let malformed = |detail| Rejection::new(line.number, Reason::Malformed, detail);
    if !JsonLines::opens(line.text) {
        return Err(malformed(format!("{} is not a JSON object", excerpt(line.text))));
    }
    if is_too_deep(line.text.as_bytes()) {
        return Err(malformed(format!("the JSON is nested more than {MAX_JSON_DEPTH} deep")));
    }
    serde_json::from_str(line.text).map_err(|error| {
        // Python and JavaScript write these where JSON has no way to.
        let rest = line.text.get(error.column().saturating_sub(1)..).unwrap_or_default();
        if let Some(word) = ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
            return Rejection::new(line.number, Reason::BadValue, format!("{word} is not a finite number"));
        }
        malformed(format!("not valid JSON: {}", error.to_string().replace(" at line 1 column", " at column")))
    })
}

pub(crate) fn is_too_deep(line: &[u8]) -> bool {
    if line.len() <= 2 * MAX_JSON_DEPTH || memchr::memchr2_iter(b'{', b'[', line).nth(MAX_JSON_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    line.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_JSON_DEPTH
    })
}

/// A string's content, or any other value as written. `None` for an escape that names no character.
#[inline(always)]
fn text(raw: &str) -> Option<Cow<'_, str>> {
    let bare = bare(raw);
    if bare.len() < raw.len() && bare.as_bytes().contains(&b'\\') {
        serde_json::from_str(raw).ok().map(Cow::Owned)
    } else {
        Some(bare.into())
    }
}

#[inline(always)]
fn bare(raw: &str) -> &str {
    raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(raw)
}
