//! Cuts a stream of bytes into numbered lines of text, in bounded memory. A quoted cell may span several.

use encoding_rs::Encoding;

use super::{MAX_LINE_BYTES, Reason, Rejection, cells::DELIMITERS};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a> {
    pub number: u64,
    /// Never blank, and without its line end or a byte-order mark.
    pub text: &'a str,
}

/// Takes the lines of a stream.
pub(crate) trait LineReader {
    fn take(&mut self, line: Result<Line<'_>, Rejection>);

    /// May take any number of whole lines from the start of `text`, to the same effect but faster.
    fn take_run(&mut self, _text: &str, _first_line: u64) -> Run {
        Run::default()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Run {
    pub bytes: usize,
    pub lines: u64,
}

/// After a run of no lines, this many are taken one by one.
const LINES_BETWEEN_TRIES: usize = 16;
/// A quote that is still open after this many lines was never meant to span them.
const MOST_QUOTED_LINES: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Lines {
    pub terminator: u8,
    /// Of text that is not UTF-8. It must write line ends as ASCII does.
    pub encoding: Option<&'static Encoding>,
    /// The unfinished line, unless it is already too long to keep.
    partial: Vec<u8>,
    partial_len: usize,
    /// The lines since a quoted cell opened, and how many bytes of input they were.
    quoted: Vec<String>,
    quoted_len: usize,
    count: u64,
}

impl Default for Lines {
    fn default() -> Self {
        let (partial, quoted) = Default::default();
        Self { terminator: b'\n', encoding: None, partial, partial_len: 0, quoted, quoted_len: 0, count: 0 }
    }
}

impl Lines {
    /// How many of the bytes fed belong to a row that is not complete yet.
    pub fn pending_bytes(&self) -> usize {
        self.partial_len + self.quoted_len
    }

    /// How many lines came before those bytes, blank ones included.
    pub fn count(&self) -> u64 {
        self.count - self.quoted.len() as u64
    }

    /// Carries on as if `count` lines had been fed, and drops the pending bytes.
    pub fn skip_to(&mut self, count: u64) {
        *self = Self { terminator: self.terminator, encoding: self.encoding, count, ..Self::default() };
    }

    /// Carries on as if that many more lines had been ended.
    pub fn pass_over(&mut self, lines: u64) {
        self.skip_to(self.count + lines);
    }

    pub fn feed(&mut self, mut bytes: &[u8], reader: &mut impl LineReader) {
        let Some(last_end) = memchr::memrchr(self.terminator, bytes) else { return self.keep(bytes) };
        let unfinished;
        (bytes, unfinished) = bytes.split_at(last_end + 1);
        if self.partial_len > 0 {
            let first_end = memchr::memchr(self.terminator, bytes).unwrap_or(last_end);
            self.keep(&bytes[..first_end]);
            self.end_partial(reader);
            bytes = &bytes[first_end + 1..];
        }
        // Checking the whole chunk at once is several times faster than checking each line.
        let checked = str::from_utf8(bytes).ok().filter(|_| self.encoding.is_none());
        let mut start = 0;
        while start < bytes.len() {
            let rest = checked.filter(|_| self.terminator == b'\n' && self.quoted.is_empty());
            let run = rest.map(|text| reader.take_run(&text[start..], self.count + 1)).unwrap_or_default();
            (start, self.count) = (start + run.bytes, self.count + run.lines);
            let (from, singles) = (start, if run.lines == 0 { LINES_BETWEEN_TRIES } else { 1 });
            for end in memchr::memchr_iter(self.terminator, &bytes[from..]).take(singles).map(|end| from + end) {
                match checked {
                    Some(text) => self.end_line(Some(&text[start..end]), end - start, reader),
                    None => self.end_unchecked(&bytes[start..end], end - start, reader),
                }
                start = end + 1;
            }
        }
        self.keep(unfinished);
    }

    /// Ends the unfinished line, if there is one.
    pub fn finish(&mut self, reader: &mut impl LineReader) {
        if self.partial_len > 0 {
            self.end_partial(reader);
        }
        self.release_quoted(self.count, reader);
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.partial_len += bytes.len();
        if self.partial_len <= MAX_LINE_BYTES {
            self.partial.extend_from_slice(bytes);
        } else {
            self.partial = Vec::new();
        }
    }

    fn end_partial(&mut self, reader: &mut impl LineReader) {
        let (partial, len) = (std::mem::take(&mut self.partial), std::mem::take(&mut self.partial_len));
        self.end_unchecked(&partial, len, reader);
    }

    fn end_unchecked(&mut self, bytes: &[u8], len: usize, reader: &mut impl LineReader) {
        let encoding = self.encoding.unwrap_or(encoding_rs::UTF_8);
        self.end_line(encoding.decode_without_bom_handling_and_without_replacement(bytes).as_deref(), len, reader);
    }

    /// `text` is `None` if the line's `len` bytes are not text.
    #[inline]
    fn end_line(&mut self, text: Option<&str>, len: usize, reader: &mut impl LineReader) {
        self.count += 1;
        let Some(text) = text.filter(|_| len <= MAX_LINE_BYTES) else {
            self.release_quoted(self.count - 1, reader);
            return reader.take(Err(unreadable(self.count, len)));
        };
        let text = text.strip_suffix('\r').unwrap_or(text);
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if !self.quoted.is_empty() && self.continue_quoted(text, len, reader) {
            return;
        }
        if opens_quoted_cell(text) {
            (self.quoted, self.quoted_len) = (vec![text.to_owned()], len + 1);
        } else {
            pass_on(self.count, text, reader);
        }
    }

    /// Takes the line if it belongs to the open cell. A quote left open by mistake must cost no other row.
    fn continue_quoted(&mut self, text: &str, len: usize, reader: &mut impl LineReader) -> bool {
        let delimiters = |text: &str| text.bytes().filter(|byte| DELIMITERS.contains(byte)).count();
        let has_odd_quotes = text.bytes().filter(|&byte| byte == b'"').count() % 2 == 1;
        let closes = has_odd_quotes && !ends_in_quotes(text, true) && !is_broken_row(text);
        let is_row = text.contains(|symbol: char| symbol.is_ascii_digit())
            && delimiters(text) >= delimiters(&self.quoted[0]).max(1);
        if !closes && is_row || self.quoted.len() >= MOST_QUOTED_LINES || self.quoted_len + len > MAX_LINE_BYTES {
            self.release_quoted(self.count - 1, reader);
            return false;
        }
        self.quoted.push(text.to_owned());
        self.quoted_len += len + 1;
        if closes {
            let lines = std::mem::take(&mut self.quoted);
            self.quoted_len = 0;
            pass_on(self.count + 1 - lines.len() as u64, &lines.join("\n"), reader);
        }
        true
    }

    /// Passes the waiting lines on one by one. The last of them is line `last`.
    fn release_quoted(&mut self, last: u64, reader: &mut impl LineReader) {
        let first = last + 1 - self.quoted.len() as u64;
        (first..).zip(self.quoted.drain(..)).for_each(|(number, text)| pass_on(number, &text, reader));
        self.quoted_len = 0;
    }
}

#[inline]
fn pass_on(number: u64, text: &str, reader: &mut impl LineReader) {
    if !text.trim_ascii_start().is_empty() {
        reader.take(Ok(Line { number, text }));
    }
}

/// Whether a line's first quote opens a cell of its own, and so cannot close one.
fn is_broken_row(text: &str) -> bool {
    let after = text.split_once('"').and_then(|(_, after)| after.trim_ascii_start().bytes().next());
    after.is_some_and(|byte| byte != b'"' && !DELIMITERS.contains(&byte))
}

#[inline]
fn opens_quoted_cell(text: &str) -> bool {
    !text.starts_with('{') && text.as_bytes().contains(&b'"') && ends_in_quotes(text, false)
}

/// Whether a line ends within a quoted cell, if it began `in_quotes`. Only a quote that starts a cell opens one.
fn ends_in_quotes(text: &str, mut in_quotes: bool) -> bool {
    let mut may_open = !in_quotes;
    for byte in text.bytes().filter(|&byte| byte != b' ') {
        // The second of a doubled quote opens the cell again.
        let is_mark = byte == b'"' && (in_quotes || may_open);
        in_quotes ^= is_mark;
        may_open = is_mark || DELIMITERS.contains(&byte);
    }
    in_quotes
}

#[cold]
fn unreadable(number: u64, len: usize) -> Rejection {
    if len > MAX_LINE_BYTES {
        Rejection::new(number, Reason::TooLong, format!("the line is longer than {MAX_LINE_BYTES} bytes"))
    } else {
        Rejection::new(number, Reason::Malformed, "the line is not UTF-8 text, and no other `encoding` is given")
    }
}
