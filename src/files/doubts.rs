//! Values that would give a wrong figure if taken at their word.

use anyhow::{Result, bail};

use super::{FileOptions, grid::Grid};
use crate::{
    record::{Kind, excerpt, layout::ValueColumn, table::Table},
    stats::estimate::persistence,
};

const SENTINELS: [f64; 6] = [-99.99, -999.0, -999.99, -9999.0, -99999.0, -999_999.0];

pub fn check(grid: &Grid, table: &Table, column: &ValueColumn, name: &str, options: &FileOptions) -> Result<()> {
    if column.series.contains('\u{fffd}')
        || table.layout.series.is_some_and(|index| grid.cells(index).any(|it| it.1.contains('\u{fffd}')))
    {
        bail!("a series name is not UTF-8 text: give the file's encoding, such as --encoding windows-1252");
    }
    let numbers = grid.cells(column.index).filter_map(|(line, cell)| Some((line, cell, table.decimal.parse(cell)?)));
    let numbers: Vec<_> = numbers.filter(|it| !table.missing_numbers.contains(&it.2.value)).collect();

    let sentinels: Vec<_> = numbers.iter().filter(|it| SENTINELS.contains(&it.2.value)).collect();
    // Among amounts of money, any one number can come up by chance.
    let by_chance = if matches!(column.kind, Kind::Pnl | Kind::CumulativePnl) { 1 + numbers.len() / 200 } else { 0 };
    if sentinels.len() > by_chance && options.missing.is_empty() {
        let (line, _, number) = sentinels[0];
        bail!(
            "line {line}: {0} may stand for a missing value: give --missing={0}, or --missing none if it is real",
            number.value
        );
    }

    let is_settled = options.unit.is_some() || options.divide_by.is_some() || column.percent || name == "return";
    if column.kind != Kind::Return || is_settled || numbers.len() < 10 || numbers.iter().any(|it| it.2.percent) {
        return Ok(());
    }
    let mut values: Vec<f64> = numbers.iter().map(|it| it.2.value).collect();
    let (line, cell, _) = numbers[0];
    if values.iter().all(|&value| value > 0.5) && (table.layout.series.is_some() || persistence(&values) > 0.5) {
        bail!(
            "line {line}: column {} looks like prices, such as {}, not returns: give --kind price, or --unit if they are returns",
            excerpt(name),
            excerpt(cell)
        );
    }
    values.iter_mut().for_each(|value| *value = value.abs());
    let rank = values.len() * 3 / 4;
    let large = *values.select_nth_unstable_by(rank, f64::total_cmp).1 > 0.25;
    // People round percentages. Values at full precision come from a program, and are used as given.
    if large && numbers.iter().all(|it| it.1.len() <= 8) {
        bail!(
            "column {} has returns that look like percentages: give --unit percent or --unit fraction",
            excerpt(name)
        );
    }
    Ok(())
}
