//! Finds the table in the first lines of some text: its delimiter, its header, and rows enough to judge it by.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};

use super::{header, names};
use crate::record::{
    DateOrder, DecimalMark,
    cells::{Cells, DELIMITERS, delimiter_of},
    lines::Line,
    number::{self, is_number},
    table::Row,
    times::TimeNotation,
};

/// About this many cells are looked at, at most.
const MOST_CELLS: usize = 300_000;
/// After its first rows, a sample has this many short runs of rows, spread over the rest.
const RUNS: usize = 16;

#[derive(Debug, Clone)]
pub(crate) struct SampleRow {
    pub line: u64,
    pub cells: Vec<String>,
}

impl SampleRow {
    pub fn of(row: &impl Row, line: u64, width: usize) -> Self {
        Self { line, cells: (0..width).map(|column| row.text(column).into_owned()).collect() }
    }
}

impl Row for SampleRow {
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.cells.get(column).map_or("", String::as_str).into()
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Sample {
    /// Zero for rows that were never one line of text.
    pub delimiter: u8,
    /// Empty if there is no header.
    pub names: Vec<String>,
    /// The series that each column belongs to, if the header has a row for that.
    pub symbols: Vec<String>,
    /// The header's own line, which a file made by joining several repeats.
    pub header: Vec<String>,
    /// The lines above the header.
    pub titles: Vec<String>,
    /// The rows between the header and the data, such as one of units.
    pub subheadings: Vec<SampleRow>,
    /// How many lines the names and symbols take.
    pub header_lines: usize,
    /// The first line after the header.
    pub first_line: u64,
    pub rows: Vec<SampleRow>,
    /// Where a second table with the same header begins.
    pub next_table: Option<u64>,
}

/// Whether a cell is a date or time that is not just a number.
pub(crate) fn is_written_time(cell: &str) -> bool {
    let reads = |order| TimeNotation { order: Some(order), ..TimeNotation::default() }.parse(cell, None).is_some();
    cell.contains(|symbol: char| symbol.is_ascii_digit())
        && number::parse_number(cell).is_none()
        && [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter().any(reads)
}

fn is_value(cell: &str) -> bool {
    is_number(cell) || is_written_time(cell) || DecimalMark::ThirtySeconds.parse(cell).is_some()
}

fn is_data(cells: &[String]) -> bool {
    // The first test settles nearly every row, at a fraction of the cost of the others.
    cells.iter().rev().any(|cell| cell.contains('.') && number::parse_number(cell).is_some())
        || cells.iter().rev().any(|cell| is_value(cell)) && !names::is_header(cells)
}

/// Whether a line could head a table of about that width.
pub(crate) fn is_heading(cells: &[String], width: usize) -> bool {
    !is_data(cells) && cells.len() >= width.min(2) && cells.iter().any(|cell| !number::is_missing(cell))
}

pub(crate) fn stacked_tables(line: u64) -> anyhow::Error {
    anyhow!("line {line}: another table begins here: choose one with --table 1, --table 2 and so on")
}

impl Sample {
    /// Of rows that come with the names of their columns.
    pub fn of(names: Vec<String>, rows: Vec<SampleRow>) -> Self {
        Self { names, rows, ..Self::default() }
    }

    /// The `table`th table of the lines, counting from 1, with about `rows` of its rows. `None` if no line holds data.
    pub fn find(lines: &[Line<'_>], table: usize, rows: usize) -> Result<Option<Self>> {
        let lines: Vec<_> = lines.iter().copied().filter(|line| !line.text.starts_with("# ")).collect();
        let delimiter = delimiter(&lines);
        let split = |line: &Line<'_>| SampleRow {
            line: line.number,
            cells: Cells::of(line.text, delimiter).unwrap_or_default(),
        };
        let lines = &lines[table_start(&lines, table, split)?..];

        let mut cells = 0;
        let has_room = |row: &SampleRow| {
            cells += row.cells.len().min(MOST_CELLS / 200);
            cells < MOST_CELLS / 2
        };
        let mut top: Vec<_> = lines.iter().take(rows / 2).map(split).take_while(has_room).collect();
        let run = (top.len() / RUNS).max(1);
        top.retain(|row| !row.cells.is_empty());
        let mut widths: Vec<usize> =
            top.iter().filter(|row| is_data(&row.cells)).map(|row| row.cells.len()).take(50).collect();
        widths.sort_unstable();
        let Some(&width) = widths.get(widths.len() / 2) else { return Ok(None) };
        let mut rows = top.split_off(data_start(&top, width));
        let Some(first_row) = rows.first().map(|row| row.line) else { return Ok(None) };

        let body = &lines[lines.partition_point(|line| line.number < first_row)..];
        let is_end = |line: &Line<'_>| {
            !has_digits_like_data(line.text)
                && matches!(split(line).cells, cells if cells.len() >= width && is_heading(&cells, width))
        };
        let (body, after) = body.split_at(body.iter().position(is_end).unwrap_or(body.len()));
        rows.retain(|row| after.first().is_none_or(|end| row.line < end.number));
        let seen = rows.last().map_or(0, |row| row.line);
        let rest = &body[body.partition_point(|line| line.number <= seen)..];
        let spread =
            rest.chunks(rest.len().div_ceil(RUNS).max(run)).flat_map(|part| &part[part.len().saturating_sub(run)..]);
        rows.extend(spread.map(split));
        rows.retain(|row| is_data(&row.cells));

        let mut sample = Self { delimiter, first_line: first_row, rows, ..Self::default() };
        header::read(&top, width, &mut sample);
        let is_titled =
            body.last().is_some_and(|line| matches!(split(line).cells, cells if cells.len() == 1 && !is_data(&cells)));
        sample.next_table =
            after.first().filter(|line| is_titled && split(line).cells == sample.header).map(|line| line.number);
        Ok(Some(sample))
    }

    /// The cells of a column that hold something, with their lines.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = (u64, &str)> + Clone {
        let cells = self.rows.iter().filter_map(move |row| Some((row.line, row.cells.get(column)?.as_str())));
        cells.filter(|(_, cell)| !number::is_missing(cell))
    }
}

/// A quick test that no header passes, so that most lines need not be split.
fn has_digits_like_data(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes[0].is_ascii_digit()
        || bytes.windows(3).any(|part| matches!(part, [b'0'..=b'9', b'.' | b'-' | b'/', b'0'..=b'9']))
}

/// The index of the line that heads the `table`th table.
fn table_start(lines: &[Line<'_>], table: usize, split: impl Fn(&Line<'_>) -> SampleRow) -> Result<usize> {
    let mut start = 0;
    for found in 1..table {
        let mut in_data = false;
        let is_next_heading = |line: &Line<'_>| {
            let cells = split(line).cells;
            in_data |= is_data(&cells) && cells.len() > 1;
            in_data && is_heading(&cells, 2)
        };
        let Some(next) = lines[start..].iter().position(is_next_heading) else {
            bail!("there is no table {table}: the file has {found}")
        };
        start += next;
    }
    Ok(start)
}

/// The first delimiter, in order of preference, that cuts about as many lines into cells with a value as any does.
fn delimiter(lines: &[Line<'_>]) -> u8 {
    let sample = &lines[..lines.len().min(100)];
    let split = |line: &Line<'_>, delimiter| Cells::of(line.text, delimiter).unwrap_or_default();
    let score = |delimiter: u8| {
        let lines = sample.iter().filter(|line| line.text.as_bytes().contains(&delimiter));
        lines
            .map(|line| split(line, delimiter))
            .filter(|cells| cells.len() > 1 && cells.iter().rev().any(|cell| is_value(cell)))
            .count()
    };
    // One column, whose commas or spaces are within its numbers.
    let is_lone = |line: &Line<'_>| DELIMITERS.iter().all(|&delimiter| split(line, delimiter).len() == 1);
    if sample.first().is_some_and(is_lone) && sample[1..].iter().take(20).all(|line| is_number(line.text.trim())) {
        return b';';
    }
    let scores = DELIMITERS.map(score);
    let best = scores.into_iter().max().unwrap_or_default();
    if 4 * best < sample.len() && 4 * best < score(b' ') {
        return b' ';
    }
    if let (0, Some(first)) = (best, sample.first()) {
        return delimiter_of(first.text);
    }
    DELIMITERS.into_iter().zip(scores).find(|&(_, score)| 10 * score >= 8 * best).map_or(b',', |found| found.0)
}

/// Where the data begins. A title may hold a date or a number, but a header follows it.
fn data_start(rows: &[SampleRow], width: usize) -> usize {
    let is_full_header = |row: &SampleRow| is_heading(&row.cells, width) && row.cells.len() >= width;
    let mut start = 0;
    loop {
        start += rows[start..].iter().position(|row| is_data(&row.cells)).unwrap_or(rows.len() - start);
        let has_header =
            rows[..start].iter().any(|row| is_full_header(row) && (width > 2 || header::has_known_end(row)));
        match rows[start..].iter().take(8).position(is_full_header).filter(|_| !has_header) {
            Some(header) => start += header,
            None => return start,
        }
    }
}
