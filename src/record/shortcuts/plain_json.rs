//! The usual record, which has only known keys, plain strings and numbers, read in a fraction of a parser's time.

use crate::{
    record::{Batch, Kind, Record, json::JsonLines, lines::Line, parse_number},
    time::Time,
};

/// `None` leaves the line to the parser.
#[inline]
pub fn decode(json: &mut JsonLines, line: Line<'_>, batch: &mut Batch) -> Option<()> {
    let (mut series, mut time, mut value) = (None, None, None);
    let mut rest = line.text.as_bytes().strip_prefix(b"{")?.strip_suffix(b"}")?;
    loop {
        let is_repeated = if let Some(after) = rest.strip_prefix(b"\"series\":") {
            let start = line.text.len() - 1 - after.trim_ascii_start().len();
            let raw = take_value(after, &mut rest).filter(|raw| raw.starts_with(b"\""))?;
            series.replace(line.text.get(start + 1..start + raw.len() - 1)?).is_some()
        } else if let Some(after) = rest.strip_prefix(b"\"time\":") {
            time.replace(plain_time(json, take_value(after, &mut rest)?)?).is_some()
        } else {
            let (kind, after) = kind_of(rest)?;
            value.replace((kind, plain_number(take_value(after, &mut rest)?)?)).is_some()
        };
        match rest {
            _ if is_repeated => return None,
            [] => break,
            [b',', b' ', next @ ..] | [b',', next @ ..] => rest = next,
            _ => return None,
        }
    }
    let (series, (kind, value)) = (series?, value.filter(|_| time.is_some() || !json.needs_time)?);
    batch.push(Record { series, time, kind, value, line: line.number });
    Some(())
}

#[inline]
fn plain_time(json: &mut JsonLines, raw: &[u8]) -> Option<Time> {
    json.last_time.written_as(raw).or_else(|| new_time(json, raw))
}

fn new_time(json: &mut JsonLines, raw: &[u8]) -> Option<Time> {
    let raw = str::from_utf8(raw).ok().filter(|_| raw.starts_with(b"\"") || is_plain_number(raw))?;
    let time = json.time(raw)?;
    Some(json.last_time.remember(raw, time))
}

#[inline]
fn kind_of(field: &[u8]) -> Option<(Kind, &[u8])> {
    let after = |kind, key: &[u8]| Some((kind, field.strip_prefix(key)?));
    after(Kind::Price, b"\"price\":")
        .or_else(|| after(Kind::Return, b"\"return\":"))
        .or_else(|| after(Kind::Pnl, b"\"pnl\":"))
}

/// A string without escapes, in its quotes, or else all up to the next comma. What follows goes to `rest`.
#[inline]
fn take_value<'a>(text: &'a [u8], rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let text = text.trim_ascii_start();
    let len = if text.starts_with(b"\"") {
        let end = 1 + text[1..].iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        (text[end] == b'"').then_some(end + 1)?
    } else {
        text.iter().position(|&byte| byte == b',').unwrap_or(text.len())
    };
    *rest = &text[len..];
    Some(&text[..len])
}

#[inline]
fn plain_number(raw: &[u8]) -> Option<f64> {
    // The number parser also takes `1.e3`, which JSON does not.
    let has_digit_after_point = || !raw.windows(2).any(|pair| pair[0] == b'.' && !pair[1].is_ascii_digit());
    parse_number(raw).filter(|_| is_framed_as_json(raw) && has_digit_after_point())
}

/// JSON has no plus sign, no needless zero in front, and no point without a digit on each side.
#[inline]
fn is_framed_as_json(number: &[u8]) -> bool {
    match &number[usize::from(number.first() == Some(&b'-'))..] {
        [b'0', b'0'..=b'9', ..] => false,
        digits => digits.first().is_some_and(u8::is_ascii_digit) && digits.last().is_some_and(u8::is_ascii_digit),
    }
}

fn is_plain_number(raw: &[u8]) -> bool {
    let unsigned = raw.strip_prefix(b"-").unwrap_or(raw);
    let others = unsigned.iter().filter(|byte| !byte.is_ascii_digit()).count();
    is_framed_as_json(raw) && (others == 0 || others == 1 && unsigned.contains(&b'.'))
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn the_quick_reader_agrees_with_the_parser_on_all_that_it_takes() {
        let numbers = ["1", "-0.5", "0.0125", "1600000000", "20200316", "1.23456789012345678", "1e3", "1.e3"];
        let near_numbers =
            ["01", "-0123.5", "1.", "1234.", ".1234", "+1234", "-", " 2", "3 ", "2020-03-16", "1.2.3", ""];
        let strings = [
            "\"a\"",
            "\"\"",
            "\"é,}\"",
            "\"2020-03-16\"",
            "\"20200316\"",
            "\"a\\\"\"",
            "\"longer than\ta word\"",
            "\"a",
        ];
        let values = [&numbers[..], &numbers, &near_numbers, &strings, &["null", "[1]"]].concat();
        let (mut random, mut reader, mut taken) = (crate::sim::generator(1), JsonLines::default(), 0);
        for _ in 0..100_000 {
            let mut pick = |options: &[&'static str]| *options.choose(&mut random).unwrap();
            let text = [
                pick(&["{\"series\":", "{\"series\": ", "{\"time\":"]),
                pick(&strings),
                pick(&[",", ", ", ",", ""]),
                pick(&["\"time\":", "\"time\":", "\"series\":", "\"pnl\":", "\"other\":"]),
                pick(&values),
                pick(&[",\"price\":", ", \"pnl\": ", ",\"return\":", ",return:"]),
                pick(&values),
                pick(&["}", "}", "}", ",}", "}x"]),
            ]
            .concat();
            let (line, mut quick, mut parsed) = (Line { number: 1, text: &text }, Batch::default(), Batch::default());
            if decode(&mut reader, line, &mut quick).is_some() {
                assert_eq!(reader.decode_any(line, &Default::default(), &mut parsed), Ok(()), "{text}");
                taken += 1;
            }
            assert_eq!(quick, parsed, "{text}");
        }
        assert!(taken > 500, "{taken}");
    }
}
