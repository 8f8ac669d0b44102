//! The lines of one table of text: its rows, and the titles, notes, subtotals and headers among them.

use std::sync::Arc;

use anyhow::Result;

use super::{
    Batch, Fault, Origin, Reason, Rejection, calendar,
    cells::{Cells, SplitLine},
    excerpt,
    lines::{Line, Run},
    plan::{
        Plan, names, plan,
        sample::{Sample, is_heading, is_written_time},
    },
    shortcuts,
    table::Table,
};

#[derive(Debug, Clone)]
pub(crate) struct TextTable {
    pub table: Table,
    delimiter: u8,
    width: usize,
    header: Arc<[String]>,
    /// The first line after the header.
    pub first_line: u64,
    cells: Cells,
    /// The last line that was no row, which is a title if a header follows it.
    pub stray_line: u64,
    pub subtotals: u64,
}

/// What a line that is no row turned out to be.
pub(crate) enum Other {
    Nothing,
    /// The header of another table.
    Header,
    Fault(Fault),
}

impl TextTable {
    /// Also returns notes on what it assumes.
    pub fn plan(sample: &Sample, origin: &Origin) -> Result<(Self, Vec<String>)> {
        let Plan { table, width, notes } = plan(sample, origin)?;
        let (delimiter, header, first_line) = (sample.delimiter, sample.header[..].into(), sample.first_line);
        let cells = Cells::default();
        Ok((Self { table, delimiter, width, header, first_line, cells, stray_line: u64::MAX - 1, subtotals: 0 }, notes))
    }

    pub fn has_header(&self) -> bool {
        !self.header.is_empty()
    }

    pub fn decode_run(&mut self, text: &str, first_line: u64, batch: &mut Batch) -> Run {
        if first_line < self.first_line {
            return Run::default();
        }
        shortcuts::plain_rows::decode(&mut self.table, self.delimiter, self.width, text, first_line, batch)
    }

    #[inline]
    pub fn decode(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Fault> {
        let malformed = |detail: String| Err(Rejection::new(line.number, Reason::Malformed, detail).into());
        if self.cells.split(line.text, self.delimiter).is_err() {
            return malformed("a quoted cell is not closed, or has text after its closing quote".to_owned());
        }
        let (cells, width) = (&self.cells, self.width);
        let is_empty_from = |first: usize| (first..cells.len()).all(|index| cells.get(line.text, index).is_empty());
        if !is_empty_from(width) {
            return malformed(format!("the row has {} cells, but the header has {width}", cells.len()));
        }
        self.table
            .decode(&SplitLine(line.text, cells), line.number, batch)
            .or_else(|fault| if is_empty_from(0) { Ok(()) } else { Err(fault) })
    }

    /// Says what a line is that failed as a row.
    #[cold]
    pub fn examine(&mut self, line: Line<'_>, fault: Fault, origin: &Origin) -> Other {
        let cells = Cells::of(line.text, self.delimiter).unwrap_or_default();
        // Where the user has chosen one of several tables, the same header begins the next.
        let is_chosen = origin.options.table.is_some();
        let is_repeated = self.has_header() && cells == *self.header;
        if is_repeated && !is_chosen && (self.stray_line + 1 != line.number || !origin.is_history) {
            return Other::Nothing;
        }
        let is_header = is_heading(&cells, 2) && (cells.len() >= self.header.len().max(3) || names::is_header(&cells));
        if (is_repeated || is_header) && line.number > self.first_line + 1 && (origin.is_history || is_chosen) {
            return Other::Header;
        }
        let label = self.table.layout.time.first().and_then(|&index| cells.get(index));
        let has_no_time = matches!(&fault, Fault::Skip(rejection) if rejection.reason == Reason::BadTime);
        if has_no_time && self.table.times.needs_day && label.is_some_and(|label| is_subtotal(label)) {
            self.subtotals += 1;
            return Other::Nothing;
        }
        if cells.len() != 1 || self.width == 1 || is_written_time(&cells[0]) {
            return if line.text.starts_with("# ") && origin.is_history { Other::Nothing } else { Other::Fault(fault) };
        }
        self.stray_line = line.number;
        if is_chosen || origin.is_history && line.text.starts_with('#') {
            return Other::Nothing;
        }
        let detail = format!("{} is no row of the table", excerpt(line.text));
        Other::Fault(Rejection::new(line.number, Reason::Malformed, detail).into())
    }
}

/// Whether what stands in place of a row's day is a month or a year, or says that the row is a total.
fn is_subtotal(label: &str) -> bool {
    calendar::month(label.as_bytes()).is_some()
        || label.parse().is_ok_and(|year: u16| (1700..2200).contains(&year))
        || names::TOTALS.has_any(&names::words(label, false))
}
