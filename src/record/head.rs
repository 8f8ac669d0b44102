//! The start of some input, by which the whole is judged.

use std::ops::Range;

use anyhow::{Result, bail};

use super::{
    Format, MAX_LINE_BYTES, Origin, Rejection,
    lines::{Line, LineReader, Lines, Run},
    plan::{
        self,
        sample::{Sample, stacked_tables},
    },
};

/// Input is judged by this much of its start, which holds a header and a row of any length allowed.
pub const HEAD_BYTES: usize = 3 * MAX_LINE_BYTES;
/// How many rows a table is judged by, and how many if it has labels that may or may not be series.
const FEW_ROWS: usize = 256;
const MANY_ROWS: usize = 8192;

pub(super) fn refuse_other_formats(first: &Line<'_>, format: Format) -> Result<()> {
    let (line, start) = (first.number, first.text.trim_ascii_start());
    if first.text.trim_end_matches('\0').contains('\0') {
        bail!("this is not UTF-8 text: if it is UTF-16 without a byte-order mark, give --encoding utf-16le");
    }
    match start.strip_prefix('[').map(|rest| rest.trim_ascii().bytes().next()) {
        _ if format == Format::Csv => Ok(()),
        Some(Some(b'[')) => bail!(
            "line {line}: this is one JSON document of arrays: write it as CSV, as `jq -r '.[] | @csv'` does, and name \
             its columns with --header"
        ),
        inner if matches!(inner, Some(None | Some(b'{'))) || start.trim_ascii_end() == "{" => {
            bail!("line {line}: this is one JSON document: write one record on each line, as `jq -c '.[]'` does")
        }
        _ => Ok(()),
    }
}

pub(super) fn find_table(lines: &[Line<'_>], origin: &Origin) -> Result<Option<Sample>> {
    let find = |rows| Sample::find(lines, origin.options.table.map_or(1, usize::from), rows);
    match find(FEW_ROWS)? {
        // This comes before any doubt about the first table's values, since it may not be the table that is wanted.
        Some(Sample { next_table: Some(line), .. }) if origin.is_history && origin.options.table.is_none() => {
            Err(stacked_tables(line))
        }
        Some(sample) if lines.len() > FEW_ROWS && plan::has_unknown_labels(&sample, origin) => find(MANY_ROWS),
        found => Ok(found),
    }
}

/// The lines of an input's head.
pub(super) struct HeadText {
    text: String,
    /// Each line's number, and where it lies.
    places: Vec<(u64, Range<usize>)>,
}

impl HeadText {
    pub fn of(head: &[u8], is_whole: bool, like: &Lines) -> Self {
        let (mut text, mut lines) =
            (Self { text: String::with_capacity(head.len()), places: Vec::new() }, like.clone());
        lines.skip_to(0);
        lines.feed(head, &mut text);
        if is_whole {
            lines.finish(&mut text);
        }
        text
    }

    pub fn lines(&self) -> Vec<Line<'_>> {
        self.places.iter().map(|(number, place)| Line { number: *number, text: &self.text[place.clone()] }).collect()
    }
}

impl LineReader for HeadText {
    fn take(&mut self, line: Result<Line<'_>, Rejection>) {
        if let Ok(line) = line {
            self.places.push((line.number, self.text.len()..self.text.len() + line.text.len()));
            self.text.push_str(line.text);
        }
    }

    /// Takes lines that have no quote, and begin with a letter, a digit or a sign of ASCII.
    fn take_run(&mut self, text: &str, first_line: u64) -> Run {
        let (bytes, base, mut run) = (text.as_bytes(), self.text.len(), Run::default());
        for end in memchr::memchr2_iter(b'\n', b'"', bytes) {
            if bytes[end] == b'"' || !bytes[run.bytes].is_ascii_graphic() || end - run.bytes > MAX_LINE_BYTES {
                break;
            }
            let line_end = end - usize::from(bytes[end - 1] == b'\r');
            self.places.push((first_line + run.lines, base + run.bytes..base + line_end));
            run = Run { bytes: end + 1, lines: run.lines + 1 };
        }
        self.text.push_str(&text[..run.bytes]);
        run
    }
}
