//! Cuts a stream of bytes into numbered lines of text, in bounded memory.

use super::{Batch, MAX_LINE_BYTES, Reason, Rejection};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a> {
    pub number: u64,
    /// Never blank, and without its line end or a byte-order mark.
    pub text: &'a str,
}

/// Takes the lines of a stream.
pub(crate) trait LineReader {
    fn take(&mut self, line: Result<Line<'_>, Rejection>, batch: &mut Batch);

    /// May take any number of whole lines from the start of `text`, to the same effect but faster.
    fn take_run(&mut self, text: &str, first_line: u64, batch: &mut Batch) -> Run;
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Run {
    pub bytes: usize,
    pub lines: u64,
}

/// After a run of no lines, this many are taken one by one.
const LINES_BETWEEN_TRIES: usize = 16;

#[derive(Debug)]
pub(crate) struct Lines {
    terminator: u8,
    /// The unfinished line, unless it is already too long to keep.
    partial: Vec<u8>,
    pub partial_len: usize,
    pub count: u64,
}

impl Lines {
    pub fn new(terminator: u8) -> Self {
        Self { terminator, partial: Vec::new(), partial_len: 0, count: 0 }
    }

    pub fn feed(&mut self, mut bytes: &[u8], reader: &mut impl LineReader, batch: &mut Batch) {
        let Some(last_end) = memchr::memrchr(self.terminator, bytes) else { return self.keep(bytes) };
        let unfinished;
        (bytes, unfinished) = bytes.split_at(last_end + 1);
        if self.partial_len > 0 {
            let first_end = memchr::memchr(self.terminator, bytes).unwrap_or(last_end);
            self.keep(&bytes[..first_end]);
            self.finish(|line| reader.take(line, batch));
            bytes = &bytes[first_end + 1..];
        }
        // Checking the whole chunk at once is several times faster than checking each line.
        let checked = str::from_utf8(bytes).ok();
        let mut start = 0;
        while start < bytes.len() {
            let rest = checked.filter(|_| self.terminator == b'\n').map(|text| &text[start..]);
            let run = rest.map(|rest| reader.take_run(rest, self.count + 1, batch)).unwrap_or_default();
            (start, self.count) = (start + run.bytes, self.count + run.lines);
            let (from, singles) = (start, if run.lines == 0 { LINES_BETWEEN_TRIES } else { 1 });
            for end in memchr::memchr_iter(self.terminator, &bytes[from..]).take(singles).map(|end| from + end) {
                self.count += 1;
                let text = checked.map_or_else(|| str::from_utf8(&bytes[start..end]).ok(), |text| text.get(start..end));
                if let Some(line) = line(self.count, end - start, text) {
                    reader.take(line, batch);
                }
                start = end + 1;
            }
        }
        self.keep(unfinished);
    }

    /// Ends the unfinished line, if there is one.
    pub fn finish(&mut self, mut visit: impl FnMut(Result<Line<'_>, Rejection>)) {
        if self.partial_len > 0 {
            self.count += 1;
            if let Some(line) = line(self.count, self.partial_len, str::from_utf8(&self.partial).ok()) {
                visit(line);
            }
            self.partial.clear();
            self.partial_len = 0;
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.partial_len += bytes.len();
        if self.partial_len <= MAX_LINE_BYTES {
            self.partial.extend_from_slice(bytes);
        } else {
            self.partial = Vec::new();
        }
    }
}

#[inline(always)]
fn line(number: u64, len: usize, text: Option<&str>) -> Option<Result<Line<'_>, Rejection>> {
    match text {
        Some(text) if len <= MAX_LINE_BYTES => {
            let text = text.strip_suffix('\r').unwrap_or(text);
            let text = text.strip_prefix('\u{feff}').unwrap_or(text);
            (!text.trim_ascii_start().is_empty()).then_some(Ok(Line { number, text }))
        }
        _ => Some(Err(unreadable(number, len))),
    }
}

#[cold]
fn unreadable(number: u64, len: usize) -> Rejection {
    if len > MAX_LINE_BYTES {
        Rejection::new(number, Reason::TooLong, format!("the line is longer than {MAX_LINE_BYTES} bytes"))
    } else {
        Rejection::new(number, Reason::Malformed, "the line is not UTF-8 text")
    }
}
