//! Which columns hold the time.

use anyhow::{Result, bail};

use super::{
    Content, Planner, names,
    time_notation::{is_calendar, is_future},
};
use crate::{
    record::{
        excerpt, parse_time,
        table::Layout,
        times::{Count, LEAST_EPOCH, TimeNotation},
    },
    time::Span,
};

impl Planner<'_> {
    pub(super) fn time_columns(&self) -> Result<Vec<usize>> {
        if let Some(given) = &self.options.time_column {
            return self.find_parts(given);
        }
        let holding = |content| self.all().filter(move |&index| self.columns[index].content == content);
        let written =
            holding(Content::Times).find(|&index| self.distinct(index) > 1).or(holding(Content::Times).next());
        let date = self.first(names::DATES, |_| true);
        let moment = self.first(names::MOMENTS, |index| {
            self.columns[index].key != "ts" || written.is_none_or(|other| other == index)
        });
        let is_clock = |index: usize| self.columns[index].content == Content::TimesOfDay;
        if self.is_records
            && let Some(time) = moment.filter(|&index| !is_clock(index))
            && date.is_none()
        {
            return Ok(vec![time]);
        }
        if let Some(day) = date.or(written.filter(|_| moment.is_none_or(is_clock))) {
            let is_bare = self.sample.cells(day).all(|(_, cell)| !cell.contains(':') || cell.contains("00:00:00"));
            let unnamed = holding(Content::TimesOfDay).next().or(self.hour_column()).filter(|_| is_bare);
            let clock = self.first(names::CLOCKS, |index| index != day).or(unnamed);
            return Ok([day].into_iter().chain(clock).collect());
        }
        let part = |key: &str| holding(Content::WholeNumbers).find(|&index| self.columns[index].key == key);
        let parts: Vec<usize> = ["year", "month", "day"].into_iter().map_while(part).collect();
        match moment.or_else(|| self.formatted_column()) {
            Some(time) => Ok(vec![time]),
            None if !parts.is_empty() => Ok(parts),
            None => self.counted_column(),
        }
    }

    /// HE and HR are symbols too, so the cells must bear the name out.
    pub(super) fn hour_column(&self) -> Option<usize> {
        let is_hour = |(_, cell): (u64, &str)| cell.parse::<u8>().is_ok_and(|hour| hour <= 24);
        self.first(names::HOURS, |index| self.sample.cells(index).all(is_hour))
    }

    fn formatted_column(&self) -> Option<usize> {
        let notation = TimeNotation { format: Some(self.options.time_format.clone()?), ..TimeNotation::default() };
        self.all().find(|&index| self.sample.cells(index).take(5).any(|(_, cell)| notation.parse(cell, None).is_some()))
    }

    /// A column of numbers that are times by their size. An identifier may be of that size too.
    fn counted_column(&self) -> Result<Vec<usize>> {
        let candidates: Vec<usize> =
            self.all().filter(|&index| self.columns.len() > 1 && self.could_count_time(index)).collect();
        let named: Vec<usize> = candidates.iter().copied().filter(|&index| self.has_time_word(index)).collect();
        let uneven = || candidates.iter().copied().filter(|&index| !self.counts_rows(index)).collect();
        let best: Vec<usize> = if named.is_empty() { uneven() } else { named };
        let start = |index: usize| self.sample.cells(index).find_map(|(_, cell)| parse_time(cell)).unwrap_or_default();
        // A bar's opening and closing times are as good as each other.
        let agree = |first: usize| {
            best.iter().all(|&other| (start(other) - start(first)).0.saturating_abs() <= Span::DAY.times(31).0)
        };
        match (best.first(), candidates.first()) {
            (Some(&first), _) if agree(first) => Ok(vec![first]),
            (None, None) => Ok(Vec::new()),
            (Some(&first), _) | (_, Some(&first)) => bail!(
                "{} could hold times or identifiers: give the column of times, as in --time-column {}, or \
                 --time-column none to take the rows in their order",
                self.listed(candidates.iter().copied()),
                self.argument(&[first])
            ),
        }
    }

    pub(super) fn could_count_time(&self, index: usize) -> bool {
        let is_time = |cell: &str| {
            let is_epoch = Count::parse(cell.as_bytes()).is_some_and(|count| count.whole >= LEAST_EPOCH)
                && parse_time(cell).is_some_and(|time| !is_future(time));
            is_epoch || is_calendar(cell) && (index == 0 || cell.len() > 6 || self.has_time_word(index))
        };
        let cells: Vec<&str> = self.sample.cells(index).take(25).map(|(_, cell)| cell).collect();
        let is_whole = self.columns[index].content == Content::WholeNumbers;
        // Of one row, only a number too long to be anything else is believed.
        let is_likely = || index == 0 || self.is_monotone(index) || cells.len() < 3 && cells[0].len() >= 13;
        2 * cells.iter().filter(|cell| is_time(cell)).count() > cells.len()
            && !self.is_explained(index)
            && (self.has_time_word(index) || is_whole && is_likely())
    }

    fn has_time_word(&self, index: usize) -> bool {
        let name = &self.columns[index].name;
        names::TIME_WORDS.has_any(&names::words(name, self.columns[index].content == Content::Numbers))
    }

    /// Whether its name says that it holds something else than times.
    fn is_explained(&self, index: usize) -> bool {
        let words = names::words(&self.columns[index].name, false);
        self.meaning(index).is_some() && !self.has_time_word(index)
            || [names::SERIAL_NUMBERS, names::IDENTIFIERS, names::SERIES].iter().any(|list| list.has_any(&words))
    }

    /// From each whole number of a column to the next.
    fn steps(&self, index: usize) -> Vec<i128> {
        let counts = self.sample.cells(index).take(100).filter_map(|(_, cell)| Count::parse(cell.as_bytes()));
        counts
            .map(|count| i128::from(count.whole))
            .collect::<Vec<_>>()
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect()
    }

    fn is_monotone(&self, index: usize) -> bool {
        let steps = self.steps(index);
        let [up, down] = [1, -1].map(|sign| steps.iter().filter(|step| step.signum() == sign).count());
        up + down > 1 && 10 * up.min(down) <= up + down
    }

    /// Whether it rises by one from row to row, which dates written as numbers do only within a month.
    fn counts_rows(&self, index: usize) -> bool {
        let steps = self.steps(index);
        self.columns[index].content == Content::WholeNumbers
            && steps.len() > 1
            && steps.iter().all(|step| step.abs() == 1)
            && self.sample.cells(index).take(1).all(|(_, cell)| cell.len() != 8 || !is_calendar(cell))
            && self.is_monotone(index)
    }

    /// Whether it is an index of the rows, from 0 or 1.
    pub(super) fn numbers_rows(&self, index: usize) -> bool {
        let begins_low = self.sample.cells(index).next().is_some_and(|(_, cell)| matches!(cell, "0" | "1"));
        begins_low && self.columns.len() > 1 && self.counts_rows(index)
    }

    /// Rows take their arrival time, or are numbered, only if no column could be a time.
    pub(super) fn refuse_unused_times(&self, layout: &Layout) -> Result<()> {
        if !layout.time.is_empty() || self.options.time_column.is_some() {
            return Ok(());
        }
        let could_be_time = |&(index, cell): &(usize, &str)| match self.columns[index].content {
            _ if self.is_explained(index) || self.numbers_rows(index) => false,
            _ if self.has_time_word(index) => self.meaning(index).is_none(),
            Content::WholeNumbers => cell.len() > 3 && self.is_monotone(index) && self.columns.len() > 1,
            Content::Text if self.origin.is_history && layout.series.is_empty() => true,
            Content::Text => cell.starts_with(|first: char| first.is_ascii_digit()) && (6..32).contains(&cell.len()),
            content => content == Content::TimesOfDay,
        };
        let mut firsts = self.all().filter_map(|index| Some((index, self.sample.cells(index).next()?.1)));
        let Some((index, cell)) = firsts.find(could_be_time) else { return Ok(()) };
        bail!(
            "no column is known to hold times, but {}, with {}, may: give --time-column {}, with --time-format if need \
             be, or --time-column none to take the rows in their order",
            self.label(index),
            excerpt(cell),
            self.argument(&[index])
        )
    }
}
