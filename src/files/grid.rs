//! Finds the table in the first lines of a file: its delimiter, its header and where its rows begin.

use anyhow::{Result, bail};

use crate::record::{
    DateOrder, DecimalMark,
    cells::{self, Cells, DELIMITERS},
    layout::Column,
    lines::Line,
    names, number,
    times::{Digits, TimeNotation},
};

/// About this many cells are looked at.
const SAMPLED_CELLS: usize = 300_000;

#[derive(Debug)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
}

#[derive(Debug)]
pub struct Grid {
    pub delimiter: u8,
    /// `None` if there is no header.
    pub columns: Option<Vec<Column>>,
    /// The header's own line, which a file made by joining several repeats.
    pub header: Vec<String>,
    /// The first line after the header.
    pub first_line: u64,
    /// The first rows that hold data.
    pub rows: Vec<Row>,
    pub width: usize,
}

pub fn is_number(cell: &str) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some()
}

/// Whether a cell is a date or time that is not just a number.
pub fn is_written_time(cell: &str) -> bool {
    let reads =
        |order| TimeNotation { order: Some(order), digits: Digits::Epoch, zone: None }.parse(cell, None).is_some();
    number::parse_number(cell).is_none() && (reads(DateOrder::Dmy) || reads(DateOrder::Mdy))
}

fn is_data(cells: &[String]) -> bool {
    // The first test settles nearly every row, at a fraction of the cost of the others.
    cells.iter().rev().any(|cell| cell.contains('.') && number::parse_number(cell).is_some())
        || !names::is_header(cells) && cells.iter().rev().any(|cell| is_number(cell) || is_written_time(cell))
}

/// Whether a line could head a table of about that width.
pub fn is_heading(cells: &[String], width: usize) -> bool {
    !is_data(cells) && cells.len() >= width.min(2) && cells.iter().any(|cell| !number::is_missing(cell))
}

impl Grid {
    /// The `table`th table of the lines, counting from 1.
    pub fn find(lines: &[Line<'_>], table: usize) -> Result<Self> {
        let lines: Vec<_> = lines.iter().filter(|line| !line.text.starts_with("# ")).collect();
        let delimiter = delimiter(&lines);
        let mut rows = lines
            .iter()
            .map(|line| Row { line: line.number, cells: Cells::of(line.text, delimiter).unwrap_or_default() });
        let mut sample: Vec<Row> = Vec::new();
        for found in 1..table {
            let mut in_data = false;
            let next_heading = |row: &Row| {
                in_data |= is_data(&row.cells) && row.cells.len() > 1;
                in_data && is_heading(&row.cells, 2)
            };
            let Some(heading) = rows.find(next_heading) else {
                bail!("there is no table {table}: the file has {found}")
            };
            sample = vec![heading];
        }
        let mut cells = 0;
        sample.extend(rows.filter(|row| !row.cells.is_empty()).take_while(|row| {
            cells += row.cells.len().min(SAMPLED_CELLS / 100);
            cells < SAMPLED_CELLS
        }));

        let mut widths: Vec<usize> =
            sample.iter().filter(|row| is_data(&row.cells)).map(|row| row.cells.len()).take(200).collect();
        widths.sort_unstable();
        let Some(&usual_width) = widths.get(widths.len() / 2) else { bail!("no line holds a number or a date") };
        let start = data_start(&sample, usual_width);
        let mut rows = sample.split_off(start);
        rows.truncate(
            rows.iter()
                .position(|row| is_heading(&row.cells, usual_width) && row.cells.len() >= usual_width)
                .unwrap_or(rows.len()),
        );
        rows.retain(|row| is_data(&row.cells));
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(usual_width);

        let Some(last) = header_index(&sample, usual_width) else {
            let first_line = rows.first().map_or(1, |row| row.line);
            return Ok(Self { delimiter, columns: None, header: Vec::new(), first_line, rows, width });
        };
        let (columns, header_rows) = columns(&sample[..=last], &rows);
        let (header, width) = (sample[last + 1 - header_rows].cells.clone(), columns.len());
        Ok(Self { delimiter, columns: Some(columns), header, first_line: sample[last].line + 1, rows, width })
    }
}

/// The first delimiter, in order of preference, that cuts about as many lines into cells with a number as any does.
fn delimiter(lines: &[&Line<'_>]) -> u8 {
    let sample = &lines[..lines.len().min(200)];
    let split = |line: &&Line<'_>, delimiter| Cells::of(line.text, delimiter).unwrap_or_default();
    let score = |delimiter: u8| {
        sample
            .iter()
            .map(|line| split(line, delimiter))
            .filter(|cells| cells.len() > 1 && cells.iter().any(|cell| is_number(cell)))
            .count()
    };
    // One column, whose commas or spaces are within its numbers.
    let is_lone = |line: &&Line<'_>| cells::DELIMITERS.iter().all(|&delimiter| split(line, delimiter).len() == 1);
    if sample.first().is_some_and(is_lone) && sample[1..].iter().take(20).all(|line| is_number(line.text.trim())) {
        return b';';
    }
    let scores = DELIMITERS.map(score);
    let best = scores.into_iter().max().unwrap_or_default();
    if 4 * best < score(b' ') {
        return b' ';
    }
    DELIMITERS.into_iter().zip(scores).find(|&(_, score)| 10 * score >= 8 * best).map_or(b',', |found| found.0)
}

/// Where the data begins. A title may hold a date or a number, but a header follows it.
fn data_start(rows: &[Row], width: usize) -> usize {
    let is_full_header = |row: &Row| is_heading(&row.cells, width) && row.cells.len() >= width;
    let mut start = 0;
    loop {
        start += rows[start..].iter().position(|row| is_data(&row.cells)).unwrap_or(rows.len() - start);
        let has_header = rows[..start].iter().any(|row| is_full_header(row) && (width > 2 || starts_like_header(row)));
        match rows[start..].iter().take(8).position(is_full_header).filter(|_| !has_header) {
            Some(header) => start += header,
            None => return start,
        }
    }
}

fn starts_like_header(row: &Row) -> bool {
    let key = names::key(&row.cells[0]);
    names::DATES.contains(&&*key) || names::MOMENTS.contains(&&*key) || names::kind_of_key(&key).is_some()
}

/// The last line of the header, among the lines before the data.
fn header_index(rows: &[Row], width: usize) -> Option<usize> {
    let is_index_name = |index: usize| index >= 2 && rows[index].cells.len() == 1 && starts_like_header(&rows[index]);
    let known = |index: &usize| {
        names::is_header(&rows[*index].cells) && (rows[*index].cells.len() + 1 >= width || is_index_name(*index))
    };
    let plausible = |index: &usize| is_heading(&rows[*index].cells, width);
    let last = (0..rows.len()).rev().find(plausible);
    // A row of units under the header names nothing, while a full row after `Symbol,SPY` is the header itself.
    match (0..rows.len()).rev().find(known) {
        Some(index) if rows[index].cells.len() > 2 || starts_like_header(&rows[index]) => Some(index),
        other => last.or(other),
    }
}

/// The columns, and how many of the last `header` rows describe them.
fn columns(header: &[Row], data: &[Row]) -> (Vec<Column>, usize) {
    let named = |name: &String| Column { name: name.clone(), ..Column::default() };
    // pandas writes two levels of column names as two rows, and the index's name as a third.
    if let [.., upper, lower, index] = header
        && index.cells.len() == 1
        && upper.cells.len() == lower.cells.len()
        && lower.cells.len() > 1
    {
        let upper_is_field = upper.cells[1..].iter().any(|name| names::key(name).contains("close"));
        let (fields, symbols) = if upper_is_field { (upper, lower) } else { (lower, upper) };
        let column = |(field, symbol): (&String, &String)| Column { symbol: Some(symbol.clone()), ..named(field) };
        let values = fields.cells.iter().zip(&symbols.cells).skip(1).map(column);
        return (std::iter::once(named(&index.cells[0])).chain(values).collect(), 3);
    }
    let last = &header[header.len() - 1];
    let mut columns: Vec<Column> = last.cells.iter().map(named).collect();
    // R leaves its row names without a heading.
    let shifted =
        |row: &Row| row.cells.len() == columns.len() + 1 && starts_like_header(last) == is_written_time(&row.cells[1]);
    if !data.is_empty()
        && data.iter().all(shifted)
        && data.iter().all(|row| row.cells[..2].iter().any(|cell| is_written_time(cell)))
    {
        columns.insert(0, Column::default());
    }
    (columns, 1)
}
