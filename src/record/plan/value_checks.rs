//! Values that would give a wrong figure if taken for what the header, or the lack of one, makes them.

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::Planner;
use crate::{
    record::{
        DecimalMark, Kind, excerpt,
        number::{Number, with_any_mark},
        table::{Table, ValueColumn, joined},
        values::{SENTINELS, sentinel_advice},
    },
    stats::estimate::persistence,
};

/// Fewer values than this say nothing about their kind.
const ENOUGH: usize = 10;
/// A level such as a price is far more persistent than this, and returns or P&L far less.
const PERSISTENT: f64 = 0.5;
/// So many values of P&L without one loss have lost their signs, or are a running total.
const TOO_MANY_GAINS: usize = 30;

/// The sampled values of one column.
struct Values<'a> {
    name: String,
    cells: Vec<(u64, &'a str, Number)>,
    /// Those of one series, in their order.
    series: Vec<f64>,
}

impl Values<'_> {
    fn is_level(&self) -> bool {
        persistence(&self.series) > PERSISTENT
    }

    /// Whether they scatter around one, as one plus a return does.
    fn are_gross_returns(&self) -> bool {
        let mean = self.series.iter().sum::<f64>() / self.series.len() as f64;
        self.series.len() >= ENOUGH
            && (mean - 1.0).abs() < 0.03
            && self.series.iter().all(|&value| value > 0.3)
            && varies(&self.series)
            && !self.is_level()
    }
}

fn varies(values: &[f64]) -> bool {
    values.windows(2).filter(|pair| pair[0] != pair[1]).count() > values.len() / 2
}

/// The value that this share of them does not exceed.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let rank = (values.len() as f64 * share) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

impl Planner<'_> {
    pub(super) fn check_values(&self, table: &Table) -> Result<()> {
        for column in &table.layout.values {
            let values = self.values(table, column);
            if values.cells.is_empty() && table.layout.values.len() == 1 {
                self.refuse_unread(column)?;
            }
            if matches!(column.kind, Kind::Pnl | Kind::CumulativePnl) && self.options.missing.is_empty() {
                refuse_sentinels(&values)?;
            }
            match column.kind {
                _ if values.cells.len() < ENOUGH && !column.is_assumed || self.options.add.is_some() => {}
                Kind::Price if self.options.kind.is_none() => self.check_prices(&values, column)?,
                Kind::Return => self.check_returns(&values, table, column)?,
                Kind::Pnl => self.check_profits(&values)?,
                _ => {}
            }
        }
        self.refuse_bars(table)
    }

    /// What the checks of values would have had to show, if the rows are too few for them.
    pub(super) fn unproven(&self, table: &Table) -> Option<String> {
        let (layout, rows) = (&table.layout, &self.sample.rows);
        // Prices show in how one series moves, so many series at one time do not help.
        let times: HashSet<_> = rows.iter().map(|row| joined(row, &layout.time, " ")).collect();
        let moments = if layout.time.is_empty() { rows.len() } else { times.len() };
        let doubt = |column: &ValueColumn| {
            let question = match column.kind {
                _ if column.is_assumed && moments < ENOUGH => {
                    "holds prices: give --kind price, --kind pnl, or --kind return with --unit"
                }
                Kind::Return
                    if rows.len() < ENOUGH
                        && self.options.kind.is_none()
                        && self.columns[column.index].name != "return"
                        && !self.has_unit(column) =>
                {
                    "is in percent: give --unit fraction, --unit percent or --unit bps"
                }
                _ => return None,
            };
            Some(format!("it takes rows of {ENOUGH} times to tell whether {} {question}", self.label(column.index)))
        };
        layout.values.iter().find_map(doubt)
    }

    /// Whether the user, the name or the cells give the unit of a column of returns.
    pub(super) fn has_unit(&self, column: &ValueColumn) -> bool {
        let shows_unit = |(_, cell): (u64, &str)| with_any_mark(cell).is_some_and(|it| it.has_unit);
        self.options.unit.is_some()
            || self.options.divide_by.is_some()
            || column.per_one != 1.0
            || self.sample.cells(column.index).any(shows_unit)
    }

    fn values(&self, table: &Table, column: &ValueColumn) -> Values<'_> {
        let mark = table.values.decimal.unwrap_or(DecimalMark::Point);
        let (mut cells, mut series, mut first) = (Vec::new(), Vec::new(), None);
        for row in &self.sample.rows {
            let Some(cell) = row.cells.get(column.index) else { continue };
            let Some(number) = mark.parse(cell).filter(|it| !table.values.missing_numbers.contains(&it.value)) else {
                continue;
            };
            cells.push((row.line, cell.as_str(), number));
            let name = joined(row, &table.layout.series, "/");
            if *first.get_or_insert(name.clone()) == name && !SENTINELS.contains(&number.value) {
                series.push(number.value);
            }
        }
        Values { name: self.label(column.index), cells, series }
    }

    fn refuse_unread(&self, column: &ValueColumn) -> Result<()> {
        let mut cells =
            self.sample.cells(column.index).filter(|(_, cell)| !self.options.missing.iter().any(|word| word == cell));
        match cells.next() {
            Some((line, cell)) if cell.contains(['-', '\'']) && DecimalMark::ThirtySeconds.parse(cell).is_some() => {
                bail!("line {line}: {} looks like a bond price in 32nds: give --decimal 32nds", excerpt(cell))
            }
            Some((line, cell)) if cells.count() >= 2 && crate::record::parse_number(cell).is_none() => bail!(
                "line {line}: {} is not a number, nor is any other cell of {}: write them as plain numbers, or choose another with --column",
                excerpt(cell),
                self.label(column.index)
            ),
            _ => Ok(()),
        }
    }

    fn check_prices(&self, values: &Values<'_>, column: &ValueColumn) -> Result<()> {
        let (name, series) = (&values.name, &values.series);
        let not_positive =
            values.cells.iter().filter(|it| it.2.value <= 0.0 && !SENTINELS.contains(&it.2.value)).count();
        if 5 * not_positive > values.cells.len() && !values.is_level() && !self.options.returns_are_set {
            bail!(
                "many values of {name} are not above zero, so they may not be prices: give --kind return, --kind pnl or --kind price"
            );
        }
        if column.is_assumed && !self.options.returns_are_set && values.cells.iter().any(|it| it.2.has_unit) {
            bail!("{name} holds percentages: give --kind return if they are returns. {}", self.advice_on_yields());
        }
        if !column.is_assumed || series.len() < ENOUGH || values.is_level() {
            return Ok(());
        }
        if values.are_gross_returns() {
            bail!(
                "the values of {name} scatter around 1, as gross returns do: give --kind return --add=-1, or --kind price"
            );
        }
        if quantile(series.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs()), 0.5) > 0.15 {
            bail!(
                "the values of {name} jump about too much for prices: give --kind pnl, return or price, or choose with --column"
            );
        }
        Ok(())
    }

    fn check_returns(&self, values: &Values<'_>, table: &Table, column: &ValueColumn) -> Result<()> {
        let (options, name, heading) = (self.options, &values.name, &self.columns[column.index].name);
        if self.has_unit(column) {
            return Ok(());
        }
        if values.are_gross_returns() {
            bail!("the values of {name} scatter around 1, as gross returns do: give --add=-1");
        }
        if heading == "return" {
            return Ok(());
        }
        let (line, cell, _) = values.cells[0];
        if values.cells.iter().all(|it| it.2.value > 0.5) && (!table.layout.series.is_empty() || values.is_level()) {
            bail!(
                "line {line}: {name} looks like prices, such as {}, not returns: give --unit if they are returns. {}",
                excerpt(cell),
                self.advice_on_yields()
            );
        }
        let size = quantile(values.cells.iter().map(|it| it.2.value.abs()), 0.75);
        // People round percentages. Values at full precision that the user calls returns are used as given.
        if size > 0.25 && (options.kind.is_none() || values.cells.iter().all(|it| it.1.len() <= 8)) {
            let units = if size > 15.0 {
                "basis points: give --unit bps, --unit percent"
            } else {
                "percentages: give --unit percent, --unit bps"
            };
            bail!("the returns of {name} look like {units} or --unit fraction");
        }
        Ok(())
    }

    fn check_profits(&self, values: &Values<'_>) -> Result<()> {
        let is_settled = self.is_records || self.options.kind.is_some() || self.options.divide_by.is_some();
        let gains = values.cells.iter().filter(|it| it.2.value > 0.0).count();
        if !is_settled && gains >= TOO_MANY_GAINS && values.cells.iter().all(|it| it.2.value >= 0.0) {
            bail!(
                "{} holds no loss: write losses as negative numbers in that column, or give --kind cumulative_pnl if it \
                 is a running total, or --kind pnl if nothing was lost",
                values.name
            );
        }
        Ok(())
    }

    /// Columns in an unknown language may be the open, high, low and close of one series, and not four series.
    fn refuse_bars(&self, table: &Table) -> Result<()> {
        let columns = &table.layout.values;
        if !(4..=12).contains(&columns.len())
            || !columns.iter().all(|column| column.is_assumed)
            || !self.options.column.is_empty()
        {
            return Ok(());
        }
        let all: Vec<Vec<f64>> = columns.iter().map(|column| self.values(table, column).series).collect();
        let encloses = |low: &Vec<f64>, high: &Vec<f64>| {
            let is_within = |other: &&Vec<f64>| {
                other.len() == low.len()
                    && low.iter().zip(high).zip(*other).all(|((low, high), value)| (low..=high).contains(&value))
            };
            low.len() >= ENOUGH
                && low.len() == high.len()
                && all.iter().filter(is_within).count() >= 4
                && quantile(low.iter().zip(high).map(|(low, high)| high / low), 0.5) < 1.1
        };
        if all.iter().any(|low| all.iter().any(|high| encloses(low, high))) {
            bail!(
                "the columns look like the open, high, low and close of one series: choose the close with --column, or give \
                 --kind price if each is a series. They are {}",
                self.listed(columns.iter().map(|column| column.index))
            );
        }
        Ok(())
    }
}

/// Among amounts of money, any one number can come up by chance, but neither often nor far beyond all others.
fn refuse_sentinels(values: &Values<'_>) -> Result<()> {
    let (sentinels, others): (Vec<_>, Vec<_>) =
        values.cells.iter().map(|it| (it.0, it.2.value)).partition(|(_, value)| SENTINELS.contains(value));
    let is_frequent = sentinels.len() > 1 + values.cells.len() / 200;
    let is_far = |value: f64| others.len() >= ENOUGH && others.iter().all(|other| 2.0 * other.1.abs() < value.abs());
    if let Some(&(line, value)) = sentinels.iter().find(|it| is_frequent || is_far(it.1)) {
        bail!("line {line}: {}", sentinel_advice(value));
    }
    Ok(())
}
