//! The usual record, which has only known keys, plain strings and numbers, read in a fraction of a parser's time.

use super::JsonLines;
use crate::{
    record::{
        Batch, Kind, Record,
        eight::{find, first_of},
        lines::Line,
        parse_number, short_number,
    },
    time::Time,
};

impl JsonLines {
    /// `None` leaves the line to the parser.
    #[inline(always)]
    pub(super) fn decode_plain(&mut self, line: Line<'_>, batch: &mut Batch) -> Option<()> {
        let (mut series, mut time, mut value) = (None, None, None);
        let mut rest = line.text.as_bytes().strip_prefix(b"{")?.strip_suffix(b"}")?;
        loop {
            let is_repeated = if let Some(after) = rest.strip_prefix(b"\"series\":") {
                let start = line.text.len() - 1 - after.trim_ascii_start().len();
                let raw = take_value(after, &mut rest).filter(|raw| raw.starts_with(b"\""))?;
                series.replace(line.text.get(start + 1..start + raw.len() - 1)?).is_some()
            } else if let Some(after) = rest.strip_prefix(b"\"time\":") {
                time.replace(self.plain_time(take_value(after, &mut rest)?)?).is_some()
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
        let (series, (kind, value)) = (series?, value?);
        batch.push(Record { series, time, kind, value, line: line.number });
        Some(())
    }

    #[inline(always)]
    fn plain_time(&mut self, raw: &[u8]) -> Option<Time> {
        self.last_time.written_as(raw).or_else(|| self.new_time(raw))
    }

    fn new_time(&mut self, raw: &[u8]) -> Option<Time> {
        let raw = str::from_utf8(raw).ok().filter(|_| raw.starts_with(b"\"") || is_plain_number(raw))?;
        let time = self.time(raw)?;
        Some(self.last_time.remember(raw, time))
    }
}

#[inline(always)]
fn kind_of(field: &[u8]) -> Option<(Kind, &[u8])> {
    let after = |kind, key: &[u8]| Some((kind, field.strip_prefix(key)?));
    after(Kind::Price, b"\"price\":")
        .or_else(|| after(Kind::Return, b"\"return\":"))
        .or_else(|| after(Kind::Pnl, b"\"pnl\":"))
}

/// A string without escapes, in its quotes, or else all up to the next comma. What follows goes to `rest`.
#[inline(always)]
fn take_value<'a>(text: &'a [u8], rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let text = text.trim_ascii_start();
    let len = if text.starts_with(b"\"") {
        let end = first_of(text, 1, [b'"', b'\\'], b' ');
        (text.get(end) == Some(&b'"')).then_some(end + 1)?
    } else {
        find(text, 0, b',')
    };
    *rest = &text[len..];
    Some(&text[..len])
}

#[inline(always)]
fn plain_number(raw: &[u8]) -> Option<f64> {
    let number = match short_number::parse(raw) {
        None if is_plain_number(raw) => parse_number(raw),
        short => short,
    };
    number.filter(|_| is_framed_as_json(raw))
}

/// JSON has no plus sign, no needless zero in front, and no point without a digit on each side.
#[inline(always)]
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
            if reader.decode_plain(line, &mut quick).is_some() {
                assert_eq!(reader.decode_any(line, &mut parsed), Ok(()), "{text}");
                taken += 1;
            }
            assert_eq!(quick, parsed, "{text}");
        }
        assert!(taken > 500, "{taken}");
    }
}
