//! How a table writes its times.

use anyhow::{Result, bail};

use super::{Planner, names, sample::is_written_time};
use crate::{
    record::{
        DateOrder, Kind, TimeUnit, calendar, excerpt, parse_time,
        table::Layout,
        times::{Count, Digits, LEAST_EPOCH, SERIAL_1970, TimeNotation},
    },
    time::Time,
};

/// Ways to write a date as one number that are too like an epoch, or each other, to be assumed.
const NUMERIC_FORMATS: [&str; 8] = ["%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y", "%Y%j", "%Y%m%d%H", "%y%m%d%H%M"];

/// The years 1971 to 2060 in .NET's ticks, which as nanoseconds are some months of 1989 and 1990.
const DOTNET_TICKS: std::ops::Range<u64> = 621_700_000_000_000_000..650_000_000_000_000_000;
const ADVICE_ON_DAYS: &str = "--time-unit days --date 1970-01-01 for days since that date (SAS and Stata count from 1960-01-01), \
     or --time-unit days alone for a spreadsheet's dates";

type TimeCells<'a> = [(u64, &'a str)];

/// Whether a number reads as a year and a month, and perhaps more.
pub(super) fn is_calendar(cell: &str) -> bool {
    let notation = TimeNotation { digits: Digits::Calendar, ..TimeNotation::default() };
    cell.len() >= 6
        && ["18", "19", "20"].iter().any(|century| cell.starts_with(century))
        && notation.parse(cell, None).is_some()
}

/// Whether a time lies beyond any history.
pub(super) fn is_future(time: Time) -> bool {
    jiff::tz::TimeZone::UTC.to_datetime(time.timestamp()).year() > *calendar::NEXT_YEAR as i16
}

impl Planner<'_> {
    pub(super) fn time_notation(&self, layout: &Layout, notes: &mut Vec<String>) -> Result<TimeNotation> {
        let mut notation = TimeNotation::given(self.options);
        let Some(&column) = layout.time.first() else { return Ok(notation) };
        notation.clock_is_hour = layout.time.get(1).is_some_and(|&clock| Some(clock) == self.hour_column());
        let cells: Vec<(u64, &str)> = self.sample.cells(column).collect();
        let is_in_parts = layout.time.len() > 1 && (notation.format.is_some() || self.columns[column].key == "year");
        let Some(&(line, first)) = cells.first().filter(|_| !is_in_parts) else { return Ok(notation) };
        if notation.format.is_none() {
            notation.digits = self.digits(&cells, layout, notes)?.unwrap_or(notation.digits);
            let months = cells.iter().filter(|(_, cell)| calendar::month(cell.as_bytes()).is_some()).count();
            notation.needs_day = 2 * months < cells.len();
            if notation.order.is_none() {
                notation.order = date_order(&cells, &notation, notes)?;
                refuse_other_orders(&cells, &notation)?;
            }
        }
        if !self.is_trusted() && cells.iter().all(|(_, cell)| notation.parse(cell, None).is_none()) {
            let advice = match &notation.format {
                Some(format) => {
                    format!("it does not fit --time-format {format:?}, or is not in the years 1678 to 2261")
                }
                None if calendar::is_time_of_day(first) => "if it is a time of day, give --date".to_owned(),
                None => {
                    "say how it is written with --time-format, such as --time-format '%d%b%Y %H:%M', or name the right \
                         column with --time-column"
                        .to_owned()
                }
            };
            bail!("line {line}: {} is not a time, nor is any other cell of that column: {advice}", excerpt(first));
        }
        Ok(notation)
    }

    /// What times that are only numbers mean, unless they are epochs or the user has said.
    fn digits(&self, cells: &TimeCells<'_>, layout: &Layout, notes: &mut Vec<String>) -> Result<Option<Digits>> {
        let counts: Vec<(&str, u64)> =
            cells.iter().filter_map(|&(_, cell)| Some((cell, Count::parse(cell.as_bytes())?.whole))).collect();
        let Some(&(example, _)) = counts.first().filter(|_| self.options.time_unit.is_none()) else { return Ok(None) };
        if self.options.date.is_some() {
            bail!("the times are plain numbers: give their unit with --time-unit");
        }
        if self.is_trusted() {
            return Ok(Some(Digits::of(example)));
        }
        let nearly_all = |test: &dyn Fn(&str, u64) -> bool| {
            let mut misses = counts.iter().filter(|&&(cell, whole)| !test(cell, whole));
            misses.nth(counts.len() / 20).is_none()
        };
        let key = &self.columns[layout.time[0]].key;
        let (is_moment, is_stray) = (names::MOMENTS.has(key), 2 * counts.len() < cells.len());
        let is_coarse_date = |cell: &str, whole| is_calendar(cell) || (1700..2200).contains(&whole);
        if nearly_all(&|cell, whole| {
            is_calendar(cell) && cell.len() > 6 || !is_moment && !is_stray && is_coarse_date(cell, whole)
        }) {
            return Ok(Some(Digits::Calendar));
        }
        let serial_dates = 10_000..(*calendar::NEXT_YEAR - 1898) * 365;
        if (key.is_empty() || names::DATES.has(key)) && nearly_all(&|_, whole| serial_dates.contains(&whole)) {
            if nearly_all(&|_, whole| whole < SERIAL_1970) {
                bail!("dates such as {example} could count from any day: give {ADVICE_ON_DAYS}");
            }
            notes.push("dates are a spreadsheet's serial numbers".to_owned());
            return Ok(Some(Digits::Counted(TimeUnit::Days)));
        }
        if is_stray {
            return Ok(Some(Digits::LargeEpoch));
        }
        if nearly_all(&|_, whole| DOTNET_TICKS.contains(&whole)) {
            bail!("times such as {example} could be .NET's ticks: give --time-unit ticks, or --time-unit ns");
        }
        let is_small = nearly_all(&|_, whole| whole < LEAST_EPOCH);
        if !is_small && !nearly_all(&|cell, _| parse_time(cell).is_none_or(is_future)) {
            return Ok(None);
        }
        let fits = |format: &&str| {
            let notation = TimeNotation { format: Some((*format).to_owned()), ..TimeNotation::default() };
            counts.len() > 4
                && nearly_all(&|cell, _| {
                    cell.len() >= 5 && notation.parse(cell, None).is_some_and(|time| !is_future(time))
                })
        };
        let formats: Vec<String> =
            NUMERIC_FORMATS.into_iter().filter(fits).map(|format| format!("--time-format {format}")).collect();
        if !formats.is_empty() {
            bail!(
                "times such as {example} could be dates: give {}, or --time-unit if they count seconds or days",
                formats.join(" or ")
            );
        }
        if nearly_all(&|_, whole| (20_000..80_000).contains(&whole)) {
            bail!("times such as {example} could be days or seconds: give --time-unit s, {ADVICE_ON_DAYS}");
        }
        // Prices that were a second apart would be sampled to one a minute.
        let is_harmless = layout.values[0].kind != Kind::Price || nearly_all(&|_, whole| whole % 60 == 0);
        if is_small && !(is_moment && is_harmless && layout.time.len() == 1) {
            bail!(
                "times such as {example} are too small for epochs: give --time-column none to take the rows in their \
                 order, their unit as in --time-unit s, --time-format, {ADVICE_ON_DAYS}"
            );
        }
        Ok(None)
    }
}

/// `None` for each cell that is no time in that order.
fn read(cells: &TimeCells<'_>, notation: &TimeNotation, order: Option<DateOrder>) -> Vec<Option<Time>> {
    let notation = TimeNotation { order, ..notation.clone() };
    cells.iter().map(|(_, cell)| notation.parse(cell, None)).collect()
}

/// The only order in which all dates can be read, if any needs one.
fn date_order(cells: &TimeCells<'_>, notation: &TimeNotation, notes: &mut Vec<String>) -> Result<Option<DateOrder>> {
    let needs_order = |(_, cell): &(u64, &str)| {
        notation.parse(cell, None).is_none() && is_written_time(cell) && calendar::month(cell.as_bytes()).is_none()
    };
    let open: Vec<(u64, &str)> = cells.iter().copied().filter(needs_order).collect();
    let Some(&(line, cell)) = open.first() else { return Ok(None) };
    let reads_all = |order| !read(&open, notation, Some(order)).contains(&None);
    let (order, first) = match [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].map(reads_all) {
        [true, false, _] => (DateOrder::Dmy, "day"),
        [false, true, _] => (DateOrder::Mdy, "month"),
        [false, false, true] => (DateOrder::Ymd, "year"),
        [.., year_first] => bail!(
            "line {line}: {} could have the day or the month first, and the rows do not settle it: give --date-order dmy \
             or --date-order mdy{}",
            excerpt(cell),
            if year_first { ", or --date-order ymd if it is the year" } else { "" }
        ),
    };
    notes.push(format!("the {first} comes first in dates"));
    Ok(Some(order))
}

/// Dates that can be read may still be misread, which shows when another reading puts the rows in better order.
fn refuse_other_orders(cells: &TimeCells<'_>, notation: &TimeNotation) -> Result<()> {
    let steps = |order| {
        let times: Vec<Time> = read(cells, notation, order).into_iter().flatten().collect();
        times.windows(2).map(|pair| (pair[1] - pair[0]).seconds()).collect::<Vec<f64>>()
    };
    let distance = |steps: &[f64]| steps.iter().map(|step| step.abs()).sum::<f64>();
    let turns = |steps: &[f64]| {
        steps.iter().filter(|&&step| step > 0.0).count().min(steps.iter().filter(|&&step| step < 0.0).count())
    };
    let (own, year_first) = (steps(notation.order), steps(Some(DateOrder::Ymd)));
    let (example, as_read) = (excerpt(cells[0].1), if notation.order == Some(DateOrder::Mdy) { "mdy" } else { "dmy" });
    if year_first.len() >= own.len() && distance(&year_first) < distance(&own) {
        bail!(
            "dates such as {example} may have the year first: give --date-order ymd, or --date-order {as_read} if not"
        );
    }
    if turns(&own) > 0 && 4 * turns(&steps(Some(DateOrder::Swapped))) < turns(&own) {
        bail!(
            "the rows are in order only if day and month have changed places wherever both are 12 or less, as a \
             spreadsheet can leave them: give --date-order swapped, or --date-order {as_read} if the dates are right"
        );
    }
    Ok(())
}
