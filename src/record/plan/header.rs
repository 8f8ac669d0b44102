//! Tells the header from the titles above it and the units below it, and finds a row of symbols if there is one.

use foldhash::HashSet;

use super::{
    names,
    sample::{Sample, SampleRow, is_heading, is_written_time},
};

/// Gives the sample its names, from the lines `above` its rows, which are about `width` cells wide.
pub(super) fn read(above: &[SampleRow], width: usize, sample: &mut Sample) {
    let Some(last) = last_line(above, width) else { return };
    sample.first_line = above[last].line + 1;
    sample.header = above[last].cells.clone();
    (sample.names, sample.header_lines) = (sample.header.clone(), 1);
    match &above[..=last] {
        // pandas writes two levels of column names as two rows, and the index's name as a third.
        [.., upper, lower, index] if index.cells.len() == 1 && (2..=lower.cells.len()).contains(&upper.cells.len()) => {
            sample.header = upper.cells.clone();
            pair(filled(&upper.cells, lower.cells.len()), lower.cells.clone(), sample);
            (sample.names[0], sample.header_lines) = (index.cells[0].clone(), 3);
        }
        [higher @ .., lower] if !are_distinct(lower.cells.iter().filter(|name| !name.is_empty())) => {
            let tells_apart =
                |upper: &Vec<String>| are_distinct(upper.iter().zip(&lower.cells).filter(|(_, name)| !name.is_empty()));
            if let Some(upper) = higher.iter().rev().map(|row| filled(&row.cells, lower.cells.len())).find(tells_apart)
            {
                pair(upper, lower.cells.clone(), sample);
            }
        }
        _ if has_row_names(&above[last], &sample.rows) => sample.names.insert(0, String::new()),
        _ => {}
    }
    sample.titles = above[..last + 1 - sample.header_lines].iter().map(|row| row.cells.join(" ")).collect();
    sample.subheadings = above[last + 1..].to_vec();
}

/// Of two rows of names, one gives each column's field and the other its symbol.
fn pair(upper: Vec<String>, lower: Vec<String>, sample: &mut Sample) {
    let is_field = |key: String| names::kind_of_key(&key).is_some() || names::is_quote(&key, names::BIDS);
    let has_fields = |row: &[String]| row[1..].iter().any(|name| is_field(names::key(name)));
    sample.header_lines = 2;
    (sample.names, sample.symbols) =
        if has_fields(&upper) && !has_fields(&lower) { (upper, lower) } else { (lower, upper) };
}

/// A name stands over the empty cells to its right too, as merged cells do.
fn filled(cells: &[String], width: usize) -> Vec<String> {
    let mut name = "";
    let fill = |index: usize| {
        name = cells.get(index).filter(|cell| !cell.is_empty()).map_or(name, String::as_str);
        name.to_owned()
    };
    (0..width).map(fill).collect()
}

fn are_distinct<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::default();
    items.all(|item| seen.insert(item))
}

/// R leaves its row names without a heading.
fn has_row_names(header: &SampleRow, rows: &[SampleRow]) -> bool {
    let is_shifted = |row: &SampleRow| {
        row.cells.len() == header.cells.len() + 1
            && is_known(&header.cells[0]) == is_written_time(&row.cells[1])
            && row.cells[..2].iter().any(|cell| is_written_time(cell))
    };
    !rows.is_empty() && rows.iter().all(is_shifted)
}

fn is_known(name: &str) -> bool {
    let key = names::key(name);
    names::DATES.has(&key) || names::MOMENTS.has(&key) || names::kind_of_key(&key).is_some()
}

/// Whether its first or last name is one that only a header has, and not a line such as `Symbol,SPY`.
pub(super) fn has_known_end(row: &SampleRow) -> bool {
    row.cells.first().into_iter().chain(row.cells.last()).any(|name| is_known(name))
}

/// The last line of the header, among the lines before the data.
fn last_line(rows: &[SampleRow], width: usize) -> Option<usize> {
    let is_index_name = |index: usize| index >= 2 && rows[index].cells.len() == 1 && has_known_end(&rows[index]);
    let known = |index: &usize| {
        names::is_header(&rows[*index].cells) && (rows[*index].cells.len() + 1 >= width || is_index_name(*index))
    };
    let plausible = |index: &usize| is_heading(&rows[*index].cells, width);
    let last = (0..rows.len()).rev().find(plausible);
    // A row of units under the header names nothing, while a full row after `Symbol,SPY` is the header itself.
    match (0..rows.len()).rev().find(known) {
        Some(index)
            if !are_distinct(rows[index].cells.iter().filter(|name| !name.is_empty()))
                && last > Some(index)
                && names_symbols(&rows[index + 1]) =>
        {
            Some(index + 1)
        }
        Some(index) if rows[index].cells.len() > 2 || has_known_end(&rows[index]) => Some(index),
        other => last.or(other),
    }
}

/// Whether a row under repeated names has a different word for each, as a row of units has not.
fn names_symbols(row: &SampleRow) -> bool {
    row.cells.len() > 2 && are_distinct(row.cells[1..3].iter())
}
