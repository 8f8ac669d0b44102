//! How a table writes its times and numbers, judged from its first rows. What they leave open is refused.

use anyhow::{Result, bail};

use super::{
    FileOptions,
    grid::{Grid, is_number, is_written_time},
};
use crate::record::{
    DateOrder, DecimalMark, TimeUnit, excerpt,
    layout::Content,
    names, number,
    times::{Count, Digits, TimeNotation},
};

impl Grid {
    /// The cells of a column that hold something, with their lines.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = (u64, &str)> + Clone {
        let cells = self.rows.iter().filter_map(move |row| Some((row.line, row.cells.get(column)?.as_str())));
        cells.filter(|(_, cell)| !number::is_missing(cell))
    }

    pub fn content(&self, column: usize) -> Content {
        let cells: Vec<&str> = self.cells(column).take(50).map(|(_, cell)| cell).collect();
        let mostly = |test: fn(&str) -> bool| 2 * cells.iter().filter(|cell| test(cell)).count() > cells.len();
        let is_counted_time = |cell: &str| {
            let whole = cell.strip_suffix(".0").unwrap_or(cell);
            whole.bytes().all(|byte| byte.is_ascii_digit())
                && (matches!(whole.len(), 9 | 10 | 13 | 16 | 19) || is_calendar(whole))
        };
        if cells.is_empty() {
            Content::Unknown
        } else if mostly(is_written_time) || column == 0 && mostly(is_counted_time) && self.width > 1 {
            Content::Times
        } else if mostly(is_number) {
            Content::Numbers
        } else {
            Content::Text
        }
    }
}

fn is_calendar(cell: &str) -> bool {
    let notation = TimeNotation { digits: Digits::Calendar, ..TimeNotation::default() };
    cell.len() >= 6
        && ["18", "19", "20"].iter().any(|century| cell.starts_with(century))
        && notation.parse(cell, None).is_some()
}

pub fn times(
    grid: &Grid,
    column: usize,
    name: &str,
    options: &FileOptions,
    notes: &mut Vec<String>,
) -> Result<TimeNotation> {
    let cells = grid.cells(column);
    let key = names::key(name);
    let is_date = key.is_empty() || key == "year" || names::DATES.contains(&&*key);
    let counts: Vec<(&str, Count)> =
        cells.clone().filter_map(|(_, cell)| Some((cell, Count::parse(cell.as_bytes())?))).collect();
    let nearly_all = |test: &dyn Fn(&(&str, Count)) -> bool| {
        !counts.is_empty() && 20 * counts.iter().filter(|it| test(it)).count() >= 19 * counts.len()
    };
    let digits = match (options.date, options.time_unit) {
        (Some(date), Some(unit)) => Digits::SinceMidnight(date, unit),
        (Some(_), None) if !counts.is_empty() => bail!("the times are plain numbers: give their unit with --time-unit"),
        (Some(date), None) => Digits::SinceMidnight(date, TimeUnit::S),
        (None, Some(unit)) => Digits::Counted(unit),
        _ if nearly_all(&|(cell, _)| is_calendar(cell) && (is_date || cell.len() > 6)) => Digits::Calendar,
        _ if is_date && nearly_all(&|(_, count)| (1700..2200).contains(&count.whole)) => Digits::Calendar,
        _ if is_date && nearly_all(&|(_, count)| (10_000..80_000).contains(&count.whole)) => {
            notes.push("dates are a spreadsheet's serial numbers".to_owned());
            Digits::Counted(TimeUnit::Days)
        }
        _ if nearly_all(&|(_, count)| (20_000..80_000).contains(&count.whole)) => bail!(
            "times such as {} could be a spreadsheet's dates or seconds: give --time-unit days or --time-unit s",
            counts[0].0
        ),
        _ => Digits::Epoch,
    };
    let mut notation = TimeNotation { digits, order: options.date_order, zone: options.zone.clone() };
    let unread = |order| {
        let notation = TimeNotation { order, ..notation.clone() };
        cells.clone().filter(move |(_, cell)| notation.parse(cell, None).is_none())
    };
    let needs_order = unread(None).find(|(_, cell)| is_written_time(cell));
    if let (Some((line, cell)), None) = (needs_order, options.date_order) {
        let [day_first, month_first] = [DateOrder::Dmy, DateOrder::Mdy]
            .map(|order| unread(Some(order)).filter(|it| is_written_time(it.1)).count());
        notation.order = Some(match (day_first, month_first) {
            (0, 1..) => DateOrder::Dmy,
            (1.., 0) => DateOrder::Mdy,
            _ => bail!(
                "line {line}: {} could have the day or the month first, and the rows do not settle it: \
                 give --date-order dmy or --date-order mdy",
                excerpt(cell)
            ),
        });
        notes.push(format!("{} comes first in dates", if day_first == 0 { "the day" } else { "the month" }));
    }
    if let Some((line, cell)) =
        cells.clone().next().filter(|_| cells.clone().all(|(_, cell)| notation.parse(cell, None).is_none()))
    {
        let advice = if cell.contains(':') && cell.len() < 19 {
            "if it is a time of day, give --date"
        } else {
            "name the right column with --time-column"
        };
        bail!("line {line}: {} is not a time, nor is any other cell of that column: {advice}", excerpt(cell));
    }
    Ok(notation)
}

/// `values` are the columns to be read. All other numbers in the table are evidence too.
pub fn decimal_mark(grid: &Grid, values: &[usize], time: Option<usize>) -> Result<DecimalMark> {
    let read =
        |cell: &str| [DecimalMark::Point, DecimalMark::Comma].map(|mark| mark.parse(cell).map(|number| number.value));
    let others: Vec<usize> = (0..grid.width).filter(|&column| Some(column) != time).collect();
    let mut doubtful = None;
    for columns in [values, &others] {
        let (mut points, mut commas) = (0, 0);
        for (line, cell) in columns.iter().flat_map(|&column| grid.cells(column)).take(20_000) {
            match read(cell) {
                [Some(_), None] => points += 1,
                [None, Some(_)] => commas += 1,
                [point, comma] if point != comma => _ = doubtful.get_or_insert((line, cell)),
                _ => {}
            }
        }
        match doubtful {
            _ if commas > points => return Ok(DecimalMark::Comma),
            Some(_) if points == 0 => {}
            _ => return Ok(DecimalMark::Point),
        }
    }
    match doubtful {
        Some((line, cell)) if cell.contains(',') || grid.delimiter == b';' && grid.width > 1 => bail!(
            "line {line}: the mark in {} could be a decimal mark or group thousands: give --decimal point or --decimal comma",
            excerpt(cell)
        ),
        _ => Ok(DecimalMark::Point),
    }
}
