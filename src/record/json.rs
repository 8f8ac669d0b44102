//! One JSON object on a line.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{
    Batch, Kind, MAX_JSON_DEPTH, Reason, Record, Rejection, excerpt,
    lines::Line,
    parse_number,
    times::{Digits, TimeNotation},
};
use crate::time::Time;

/// Fields stay as written, so that a wrong type is reported as that field's fault, and a fractional epoch stays exact.
#[derive(Default, Deserialize)]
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

impl<'a> Fields<'a> {
    /// Reads the usual record, which has only known keys, plain strings and numbers, in a third of a parser's time.
    #[inline(always)]
    fn of_plain(text: &'a str) -> Option<Self> {
        let (mut fields, mut rest) = (Self::default(), text.strip_prefix('{')?);
        loop {
            let slots = [
                ("\"series\":", &mut fields.series),
                ("\"time\":", &mut fields.time),
                ("\"price\":", &mut fields.price),
                ("\"return\":", &mut fields.r#return),
                ("\"pnl\":", &mut fields.pnl),
            ];
            let (after_key, slot) = slots.into_iter().find_map(|(key, slot)| Some((rest.strip_prefix(key)?, slot)))?;
            let value = after_key.trim_ascii_start();
            let len = match value.as_bytes() {
                [b'"', inner @ ..] => {
                    let end = inner.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
                    (inner[end] == b'"').then_some(end + 2)?
                }
                bytes => plain_number_len(bytes)?,
            };
            slot.replace(&value[..len]).is_none().then_some(())?;
            match value[len..].strip_prefix(',') {
                Some(next) => rest = next.trim_ascii_start(),
                None => return (&value[len..] == "}").then_some(fields),
            }
        }
    }
}

/// Of a JSON number without an exponent.
#[inline(always)]
fn plain_number_len(bytes: &[u8]) -> Option<usize> {
    let digits_end = |start: usize| {
        Some(start + bytes[start..].iter().position(|byte| !byte.is_ascii_digit()).filter(|&len| len > 0)?)
    };
    let start = usize::from(bytes.first() == Some(&b'-'));
    let whole_end = digits_end(start).filter(|&end| bytes[start] != b'0' || end == start + 1)?;
    if bytes[whole_end] == b'.' { digits_end(whole_end + 1) } else { Some(whole_end) }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct JsonLines {
    pub times: TimeNotation,
    /// For records that name no series.
    pub series: Option<String>,
}

impl JsonLines {
    pub fn opens(text: &str) -> bool {
        text.trim_ascii_start().starts_with('{')
    }

    pub fn decode(&self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        let fields = Fields::of_plain(line.text).map_or_else(|| fields(line), Ok)?;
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

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn the_quick_reader_agrees_with_the_parser_on_all_that_it_takes() {
        let values = [
            "1",
            "-0.5",
            "01",
            "1.",
            "-",
            "1e3",
            "\"a\"",
            "\"\"",
            "\"a\\\"\"",
            "\"\t\"",
            " 2",
            "3 ",
            "null",
            "\"é,}\"",
            "",
            "[1]",
        ];
        let keys = ["\"series\":", "\"time\":", "\"price\":", "\"pnl\": ", "\"return\":", "\"other\":", "series:"];
        let (mut random, mut taken) = (crate::sim::generator(1), 0);
        for _ in 0..20_000 {
            let mut pick = |options: &[&'static str]| *options.choose(&mut random).unwrap();
            let text = [
                "{",
                pick(&keys),
                pick(&values),
                pick(&[",", ", ", ",", ""]),
                pick(&keys),
                pick(&values),
                pick(&["}", "}", ",}", "}x"]),
            ]
            .concat();
            if let Some(quick) = Fields::of_plain(&text) {
                let parsed = fields(Line { number: 1, text: &text }).unwrap();
                let [quick, parsed] = [quick, parsed].map(|it| [it.series, it.time, it.price, it.r#return, it.pnl]);
                assert_eq!(quick, parsed, "{text}");
                taken += 1;
            }
        }
        assert!(taken > 300);
    }
}
