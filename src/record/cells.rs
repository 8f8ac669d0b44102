//! Cuts one line of a table into cells.

use std::{borrow::Cow, ops::Range};

use super::table::Row;

/// In order of preference: a comma may also be a decimal mark, so it comes last.
pub(crate) const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];

/// Where the cells of the latest line lie, without their quotes and surrounding spaces.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cells(Vec<Range<usize>>);

#[derive(Debug)]
pub(crate) struct BrokenQuote;

impl Cells {
    /// A delimiter of space stands for any run of spaces.
    pub fn split(&mut self, line: &str, delimiter: u8) -> Result<(), BrokenQuote> {
        let bytes = line.as_bytes();
        self.0.clear();
        let mut start = 0;
        loop {
            while bytes.get(start) == Some(&b' ') {
                start += 1;
            }
            let end;
            if bytes.get(start) == Some(&b'"') {
                let close = closing_quote(bytes, start + 1).ok_or(BrokenQuote)?;
                end = find(bytes, close + 1, delimiter);
                if !bytes[close + 1..end].trim_ascii().is_empty() {
                    return Err(BrokenQuote);
                }
                self.0.push(trimmed(bytes, start + 1..close));
            } else {
                end = find(bytes, start, delimiter);
                self.0.push(trimmed(bytes, start..end));
            }
            if end == bytes.len() {
                return Ok(());
            }
            start = end + 1;
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Empty past the end of a short row. Doubled quotes stay doubled.
    pub fn get<'a>(&self, line: &'a str, index: usize) -> &'a str {
        self.0.get(index).map_or("", |range| &line[range.clone()])
    }

    /// The cell as its writer meant it: doubled quotes inside quotes are single again.
    #[inline]
    pub fn text<'a>(&self, line: &'a str, index: usize) -> Cow<'a, str> {
        let Some(range) = self.0.get(index) else { return Cow::Borrowed("") };
        let cell = &line[range.clone()];
        let quoted = line.as_bytes()[range.end..].trim_ascii_start().first() == Some(&b'"');
        if quoted && cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() }
    }

    /// Every cell up to the last that is not empty.
    pub fn of(line: &str, delimiter: u8) -> Result<Vec<String>, BrokenQuote> {
        let mut cells = Self::default();
        cells.split(line, delimiter)?;
        let filled = cells.0.iter().rposition(|range| !range.is_empty()).map_or(0, |last| last + 1);
        Ok((0..filled).map(|index| cells.text(line, index).into_owned()).collect())
    }
}

/// A line, and where its cells lie.
pub(crate) struct SplitLine<'a>(pub &'a str, pub &'a Cells);

impl Row for SplitLine<'_> {
    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.1.text(self.0, column)
    }
}

/// The delimiter that cuts a header into the most cells.
pub(crate) fn delimiter_of(header: &str) -> u8 {
    let count = |delimiter: &u8| Cells::of(header, *delimiter).map_or(0, |cells| cells.len());
    DELIMITERS.into_iter().max_by_key(count).unwrap_or(b',')
}

/// The position of the next `wanted` byte, or the end. Cells are too short for `memchr` to pay.
#[inline]
fn find(bytes: &[u8], from: usize, wanted: u8) -> usize {
    bytes[from..].iter().position(|&byte| byte == wanted).map_or(bytes.len(), |offset| from + offset)
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = find(bytes, at, b'"');
        bytes.get(at)?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Without spaces, tabs and the NULs that pad fixed-width exports.
fn trimmed(bytes: &[u8], Range { mut start, mut end }: Range<usize>) -> Range<usize> {
    while start < end && bytes[end - 1] <= b' ' {
        end -= 1;
    }
    while start < end && bytes[start] <= b' ' {
        start += 1;
    }
    start..end
}
