//! Which columns name the series, and whether one that is not used would tell several apart.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};

use super::{Content, Planner, names, names::Meaning, sample::SampleRow};
use crate::record::{
    Batch, Kind, Record,
    table::{Constant, Layout, Row, Table},
};

/// A record of the sample, beside the row that gave it.
type Seen<'a> = (Record<'a>, &'a SampleRow);

impl Planner<'_> {
    pub(super) fn choose_series(&self, layout: &mut Layout) -> Result<()> {
        if let Some(given) = &self.options.series_column {
            layout.series = self.find_parts(given)?;
            return Ok(());
        }
        let is_label = |index: usize| {
            let is_share_class = !self.is_records
                && self.columns[index].key == "series"
                && self.sample.cells(index).all(|(_, cell)| names::SHARE_CLASSES.has(&cell.to_lowercase()));
            !layout.time.contains(&index)
                && (self.is_records || self.columns[index].content != Content::Numbers)
                && !is_share_class
        };
        let varying =
            self.first(names::SERIES, |index| is_label(index) && !self.is_records && self.distinct(index) > 1);
        match varying.or(self.first(names::SERIES, is_label)) {
            Some(index) if self.options.name.is_some() && self.distinct(index) == 1 => {
                layout.constants.extend(self.constant(index))
            }
            found => layout.series.extend(found),
        }
        Ok(())
    }

    /// Whether a column's name is one for labels such as a desk or a stock, and its cells could be those.
    pub(super) fn is_identifier(&self, index: usize) -> bool {
        let has_values = || self.columns.iter().any(|column| names::kind_of_key(&column.key).is_some());
        // A column called `id` is more often each row's own.
        let is_shared_id = self.columns[index].key == "id" && 4 * self.distinct(index) <= self.sample.rows.len();
        (self.has_identifier_name(index) || is_shared_id)
            && match self.columns[index].content {
                Content::WholeNumbers if self.sample.rows.len() < 4 => has_values(),
                Content::WholeNumbers => 2 * self.distinct(index) <= self.sample.rows.len(),
                content => content == Content::Text,
            }
    }

    fn has_identifier_name(&self, index: usize) -> bool {
        let words = names::words(&self.columns[index].name, false);
        let is_known = |word: &String| names::IDENTIFIERS.has(word) || names::SERIES.has(word) && word != "series";
        is_known(&self.columns[index].key)
            || words.iter().any(is_known) && words.iter().all(|word| is_known(word) || word == "id")
    }

    /// A table is one series only for as long as its identifiers do not change.
    pub(super) fn watch_identifiers(&self, layout: &mut Layout) {
        if layout.series.is_empty() && self.options.series_column.is_none() {
            let identifiers = self.unused(layout).into_iter().filter(|&index| self.is_identifier(index));
            layout.constants.extend(identifiers.filter_map(|index| self.constant(index)));
        }
    }

    fn constant(&self, index: usize) -> Option<Constant> {
        let (_, text) = self.sample.cells(index).next()?;
        Some(Constant { index, name: self.columns[index].name.clone(), text: text.to_owned() })
    }

    /// Whatever a column is called, it bears on the result if it explains why times repeat or prices leap.
    pub(super) fn refuse_mixed_series(&self, table: &Table) -> Result<()> {
        let layout = &table.layout;
        let mut labels = self.unused(layout);
        labels.extend(layout.constants.iter().map(|constant| constant.index));
        labels.retain(|&index| {
            !matches!(self.columns[index].content, Content::Numbers | Content::Nothing)
                && self.meaning(index) != Some(Meaning::Amount)
                && self.distinct(index) > 1
        });
        if labels.is_empty() || self.options.series_column.is_some() {
            return Ok(());
        }
        labels.sort_by_cached_key(|&index| (!self.has_identifier_name(index), self.distinct(index)));
        let (mut trial, mut batch) = (table.clone(), Batch::default());
        let narrowed = std::sync::Arc::make_mut(&mut trial.layout);
        narrowed.constants.clear();
        narrowed.values.truncate(1);
        (0..).zip(&self.sample.rows).for_each(|(place, row)| _ = trial.decode(row, place, &mut batch));
        let mut seen: Vec<Seen<'_>> =
            batch.records().map(|record| (record, &self.sample.rows[record.line as usize])).collect();
        seen.sort_by_key(|(record, _)| record.time);

        let do_repeat =
            !layout.time.is_empty() && !self.options.allow_repeats && 3 * moments(&seen, None) <= 2 * seen.len();
        let leaps = (layout.values[0].kind == Kind::Price && seen.len() >= 10).then(|| Steps::of(&seen, None));
        let names_one = matches!(layout.series[..], [only] if self.distinct(only) == 1);
        for index in labels {
            let is_time = matches!(self.columns[index].content, Content::Times | Content::TimesOfDay);
            let has_few = 2 * self.distinct(index) <= seen.len() || self.has_identifier_name(index);
            let kept = if names_one { &[][..] } else { &layout.series };
            let (name, as_series) = (self.label(index), self.argument(&[kept, &[index]].concat()));
            if do_repeat && (has_few || is_time) && moments(&seen, Some(index)) == seen.len() {
                bail!("times repeat, once for each {name}: give {}", self.advice_on_repeats(layout, index, &as_series));
            }
            let is_explained = |leaps: &Steps| leaps.vanish_in(&Steps::of(&seen, Some(index)));
            let cause = match () {
                () if names_one && self.is_identifier(index) => {
                    "the series column never changes, but there is more than one"
                }
                () if 4 * self.distinct(index) <= seen.len() && leaps.as_ref().is_some_and(is_explained) => {
                    "prices leap from row to row, but not within each"
                }
                () => continue,
            };
            bail!(
                "{cause} {name}: give --series-column {as_series}, or --series-column none if all rows are of one series"
            );
        }
        Ok(())
    }

    fn advice_on_repeats(&self, layout: &Layout, index: usize, as_series: &str) -> String {
        let with_time = self.argument(&[&layout.time[..], &[index]].concat());
        match self.columns[index].content {
            Content::Times => format!(
                "--time-column {} if it holds the times, or --series-column {as_series}",
                self.argument(&[index])
            ),
            Content::TimesOfDay => format!("--time-column {with_time}"),
            Content::WholeNumbers if !self.is_identifier(index) => format!(
                "--time-column none if the rows are periods in their order, --time-column {with_time} with --time-format \
                 if it is part of the time, or --series-column {as_series}"
            ),
            _ => format!("--series-column {as_series}, or --allow-repeats if the rows are of one series"),
        }
    }
}

/// How many different times the series have, if `label` also tells series apart.
fn moments(seen: &[Seen<'_>], label: Option<usize>) -> usize {
    let keys = seen.iter().map(|(record, row)| (record.series, record.time, label.map(|index| row.text(index))));
    keys.collect::<HashSet<_>>().len()
}

/// The relative changes from one value of a series to its next.
struct Steps {
    mean: f64,
    largest: f64,
}

impl Steps {
    /// With a `label`, that also tells series apart.
    fn of(seen: &[Seen<'_>], label: Option<usize>) -> Self {
        let mut last = HashMap::default();
        let step = |(record, row): &Seen<'_>| {
            let series = (record.series.to_owned(), label.map(|index| row.text(index).into_owned()));
            let (before, line) = last.insert(series, (record.value, row.line))?;
            // A step over rows that the sample leaves out is no leap.
            let counts = label.is_some() || row.line.abs_diff(line) == 1;
            Some(((record.value - before).abs() / before.abs().max(record.value.abs()).max(f64::MIN_POSITIVE), counts))
        };
        let steps: Vec<(f64, bool)> = seen.iter().filter_map(step).collect();
        let largest = steps.iter().filter(|step| step.1).map(|step| step.0).fold(0.0, f64::max);
        Self { mean: steps.iter().map(|step| step.0).sum::<f64>() / steps.len() as f64, largest }
    }

    /// Series that take turns raise the mean, by more than a bounce between bid and ask. One after another, they
    /// make one large step.
    fn vanish_in(&self, apart: &Self) -> bool {
        self.mean > 0.005 && self.mean > 4.0 * apart.mean || self.largest > 0.25 && self.largest > 3.0 * apart.largest
    }
}
