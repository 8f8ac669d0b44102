//! Decides how to read a table, and says so in words.

use anyhow::{Result, anyhow, bail, ensure};

use super::{FileOptions, Unit, doubts, grid::Grid, notation};
use crate::record::{
    DecimalMark,
    layout::{Column, Content, Layout, LayoutError, Wishes},
    parse_number,
    table::Table,
};

/// The decoder for the grid's rows, and notes on what it assumes.
pub fn plan(grid: &Grid, series: &str, options: &FileOptions) -> Result<(Table, Vec<String>)> {
    let columns = columns(grid, options)?;
    let wishes = Wishes {
        columns: &options.column,
        time_column: options.time_column.as_deref(),
        series_column: options.series_column.as_deref(),
        kind: options.kind,
        series: Some(series),
    };
    let mut layout = Layout::choose(&columns, wishes).map_err(|error| {
        let advice =
            if let LayoutError::Twice(_) = error { "rename one, or give --header" } else { "choose one with --column" };
        anyhow!("{error}: {advice}. The columns are {}", listed(columns.iter().map(|column| column.name.as_str())))
    })?;
    if layout.series.is_none() && options.series_column.is_none() {
        find_series_column(grid, &columns, &layout)?;
    }
    if layout.time.is_none() && columns.iter().any(|column| column.content == Content::Text) && layout.series.is_none()
    {
        bail!(
            "no column holds times that can be read: name it with --time-column. The first row is {}",
            listed(grid.rows[0].cells.iter().map(String::as_str))
        );
    }
    layout
        .values
        .iter_mut()
        .for_each(|value| value.percent = options.unit.map_or(value.percent, |unit| unit == Unit::Percent));

    let mut notes = describe(&columns, &layout);
    let values: Vec<usize> = layout.values.iter().map(|value| value.index).collect();
    let mut table = Table::new(grid.delimiter, layout);
    table.history = true;
    if let Some(time) = table.layout.time {
        table.times = notation::times(grid, time, &columns[time].name, options, &mut notes)?;
    }
    table.decimal = options.decimal.map_or_else(|| notation::decimal_mark(grid, &values, table.layout.time), Ok)?;
    if table.decimal == DecimalMark::Comma {
        notes.push("the decimal mark is a comma".to_owned());
    }
    table.divisor = options.divide_by.unwrap_or(1.0);
    ensure!(table.divisor.is_normal(), "--divide-by must be a number other than zero");
    table.missing_numbers = options.missing.iter().filter_map(parse_number).collect();
    table.missing_words = options.missing.clone();
    for value in &table.layout.values {
        doubts::check(grid, &table, value, &columns[value.index].name, options)?;
    }
    Ok((table, notes))
}

fn columns(grid: &Grid, options: &FileOptions) -> Result<Vec<Column>> {
    let named = |name: &str| Column { name: name.to_owned(), ..Column::default() };
    let first = grid.content(0);
    let mut columns = match &grid.columns {
        _ if !options.header.is_empty() => (0..grid.width.max(options.header.len()))
            .map(|index| named(options.header.get(index).map_or("", |name| name)))
            .collect(),
        Some(columns) => columns.clone(),
        None if grid.width == 1 || first == Content::Times && (grid.width == 2 || !options.column.is_empty()) => {
            (1..=grid.width).map(|position| named(&format!("column {position}"))).collect()
        }
        None => bail!(
            "line {}: the file has no header, so its {} columns could be anything: name them with --header, such as \
             --header time,open,high,low,close",
            grid.first_line,
            grid.width
        ),
    };
    columns.iter_mut().enumerate().for_each(|(index, column)| column.content = grid.content(index));
    Ok(columns)
}

/// Refuses a table whose times repeat because it holds many series under a heading that is not known.
fn find_series_column(grid: &Grid, columns: &[Column], layout: &Layout) -> Result<()> {
    let distinct = |wanted: &[usize]| {
        let keys = grid.rows.iter().map(|row| wanted.iter().map(|&index| row.cells.get(index)).collect::<Vec<_>>());
        keys.collect::<foldhash::HashSet<_>>().len()
    };
    let time: Vec<usize> = layout.time.into_iter().chain(layout.clock).collect();
    let mut texts = (0..columns.len()).filter(|&index| columns[index].content == Content::Text).peekable();
    if time.is_empty() || texts.peek().is_none() || 3 * distinct(&time) > 2 * grid.rows.len() {
        return Ok(());
    }
    match texts.find(|&index| distinct(&[&time[..], &[index]].concat()) == grid.rows.len()) {
        Some(index) => bail!("times repeat, once for each {0:?}: give --series-column {0:?}", columns[index].name),
        None => Ok(()),
    }
}

fn describe(columns: &[Column], layout: &Layout) -> Vec<String> {
    let name = |index: usize| match columns[index].name.as_str() {
        "" => format!("column {}", index + 1),
        name => format!("{name:?}"),
    };
    let first = &layout.values[0];
    let assumed = if first.assumed { " (assumed, as all are positive; see --kind)" } else { "" };
    let percent = if first.percent { ", in percent" } else { "" };
    let from = if layout.values.len() == 1 { name(first.index) } else { format!("{} columns", layout.values.len()) };
    let mut notes = vec![format!("{} from {from}{percent}{assumed}", first.kind.name())];
    notes.push(match (layout.time, layout.clock) {
        (Some(date), Some(clock)) => format!("time from {} and {}", name(date), name(clock)),
        (Some(time), None) => format!("time from {}", name(time)),
        (None, _) => "no times, so rows are numbered in minutes from 1970".to_owned(),
    });
    notes.extend(layout.series.map(|index| format!("series from {}", name(index))));
    notes
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut shown: Vec<String> = names.take(13).map(crate::record::excerpt).collect();
    if let Some(last) = shown.get_mut(12) {
        *last = "…".to_owned();
    }
    shown.join(", ")
}
