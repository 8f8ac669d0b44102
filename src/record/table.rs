//! Turns the rows of a table into records, once its layout and notation are known.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashSet;

use super::{
    Batch, DecimalMark, Kind, Reason, Record, Rejection, excerpt,
    rejection::Fault,
    times::{LastTime, TimeNotation},
    values::ValueNotation,
};
use crate::time::{Span, Time};

/// A line of CSV, a JSON object or a row of Parquet.
pub(crate) trait Row {
    /// Empty if the row has nothing there.
    fn text(&self, column: usize) -> Cow<'_, str>;

    /// A cell that is stored as a number, and so needs no notation.
    fn number(&self, _column: usize) -> Option<f64> {
        None
    }

    /// A cell that is stored as a time or a whole number, if it need not be read as text in that notation.
    fn time(&self, _column: usize, _notation: &TimeNotation) -> Option<Time> {
        None
    }
}

/// Which columns hold the time, the series and the values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    /// The parts of the time, such as a date and a time of day.
    pub time: Vec<usize>,
    /// The parts of the series' name. If there are any, each row fills exactly one of `values`.
    pub series: Vec<usize>,
    pub values: Vec<ValueColumn>,
    /// Columns that could name a series, and are passed over only while they hold the same text.
    pub constants: Vec<Constant>,
}

impl Layout {
    /// Every column that is read.
    pub fn columns(&self) -> HashSet<usize> {
        let values = self.values.iter().flat_map(|value| [Some(value.index), value.ask, value.time]).flatten();
        let constants = self.constants.iter().map(|constant| constant.index);
        values.chain(constants).chain(self.time.iter().chain(&self.series).copied()).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ValueColumn {
    pub index: usize,
    /// The column of asks, if `index` is that of bids.
    pub ask: Option<usize>,
    /// Its own column of times, where tables stand side by side.
    pub time: Option<usize>,
    /// Unused beside a series column.
    pub series: String,
    pub kind: Kind,
    /// Neither the header nor the user gave the kind, so the values must bear out that they are prices.
    pub is_assumed: bool,
    /// 100 for percentages, and so on.
    pub per_one: f64,
}

#[derive(Debug, Clone)]
pub(crate) struct Constant {
    pub index: usize,
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub layout: Arc<Layout>,
    pub times: TimeNotation,
    pub values: ValueNotation,
    /// A row without a time is skipped, and does not take its arrival time.
    pub needs_time: bool,
    /// A row without a value is reported, and not just counted.
    pub needs_value: bool,
    /// It has the documented form of records, and is taken at its word.
    pub is_records: bool,
    /// What is assumed of the values that too few rows were seen to bear out, and the option that settles it.
    pub unproven: Option<String>,
    /// How many cells without a value were passed over.
    pub empty_cells: u64,
    pub last_time: LastTime,
}

/// What a table has learned from its rows so far, and needs for the next.
#[derive(PartialEq)]
pub(crate) struct Carried {
    pub decimal: Option<DecimalMark>,
    pub last_time: LastTime,
}

impl Table {
    pub fn carried(&self) -> Carried {
        // Every field is named, so that whoever adds one must decide whether rows change it.
        let Self {
            values,
            last_time,
            layout: _,
            times: _,
            needs_time: _,
            needs_value: _,
            is_records: _,
            unproven: _,
            empty_cells: _,
        } = self;
        Carried { decimal: values.decimal, last_time: last_time.clone() }
    }

    /// A row that fails as a whole is returned, since it may be a header. One bad cell of many goes to the batch.
    pub fn decode(&mut self, row: &impl Row, line: u64, batch: &mut Batch) -> Result<(), Fault> {
        let time = self.time(row, line);
        let Self { layout, values: notation, .. } = self;
        let record =
            |series, time, column: &ValueColumn, value| Record { series, time, kind: column.kind, value, line };
        if !layout.series.is_empty() {
            let series = joined(row, &layout.series, "/");
            let time = time.map_err(|rejection| rejection.of(&series))?;
            let mut found = None;
            for column in &layout.values {
                if let Some(value) = notation.read(row, column, &series, line)?
                    && found.replace(record(&series, time, column, value)).is_some()
                {
                    return Err(Rejection::several_values(line).of(&series).into());
                }
            }
            match found {
                Some(record) => batch.push(record),
                None if self.needs_value => return Err(absent(row, &layout.values[0], line).of(&series).into()),
                None => self.empty_cells += 1,
            }
            return Ok(());
        }
        if time.is_ok() {
            layout.constants.iter().try_for_each(|constant| constant.check(row, line))?;
        }
        let own_time =
            |index| self.times.parse(&row.text(index), None).ok_or_else(|| Rejection::bad_time(line, &row.text(index)));
        let is_alone = layout.values.len() == 1;
        // Where tables stand side by side, the first may end before the others.
        if let Err(rejection) = &time
            && !layout.values.iter().filter_map(|column| column.time).any(|index| own_time(index).is_ok())
        {
            return Err(rejection.clone().into());
        }
        for column in &layout.values {
            match notation.read(row, column, &column.series, line) {
                Ok(Some(value)) => match column.time.map_or_else(|| time.clone(), |index| own_time(index).map(Some)) {
                    Ok(time) => batch.push(record(&column.series, time, column, value)),
                    Err(rejection) => batch.reject(rejection.of(&column.series)),
                },
                Ok(None) if self.needs_value && is_alone => {
                    return Err(absent(row, column, line).of(&column.series).into());
                }
                Ok(None) => self.empty_cells += 1,
                Err(Fault::Skip(rejection)) if !is_alone => batch.reject(rejection),
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    pub fn note_on_empty_cells(&self) -> Option<String> {
        (self.empty_cells > 0).then(|| format!("{} cells without a value passed over", self.empty_cells))
    }

    #[inline]
    fn time(&mut self, row: &impl Row, line: u64) -> Result<Option<Time>, Rejection> {
        let (columns, times) = (&self.layout.time[..], &self.times);
        match columns {
            [] => return Ok(None),
            [only] if let Some(time) = row.time(*only, times) => return Ok(Some(time)),
            _ => {}
        }
        let text = joined(row, columns, " ");
        if text.is_empty() {
            let absent = || Rejection::new(line, Reason::MissingField, "the row has no time");
            return if self.needs_time { Err(absent()) } else { Ok(None) };
        }
        // One series' hourly rows name the same hour twice when clocks go back.
        let may_recur =
            |time: &Time| times.zone.is_some() && self.layout.series.is_empty() && time.floor(Span::HOUR) == *time;
        if let Some(time) = self.last_time.written_as(text.as_bytes()).filter(|time| !may_recur(time)) {
            return Ok(Some(time));
        }
        let previous = self.last_time.time;
        let pair = match columns {
            [date, clock] if times.format.is_none() => times.parse_pair(&row.text(*date), &row.text(*clock), previous),
            _ => None,
        };
        let time = pair.or_else(|| times.parse(&text, previous)).ok_or_else(|| Rejection::bad_time(line, &text))?;
        Ok(Some(self.last_time.remember(&text, time)))
    }
}

/// The text of some columns, as one.
#[inline]
pub(crate) fn joined<'a>(row: &'a impl Row, columns: &[usize], separator: &str) -> Cow<'a, str> {
    match columns {
        [only] => row.text(*only),
        _ => {
            let parts = columns.iter().map(|&column| row.text(column)).filter(|part| !part.is_empty());
            parts.collect::<Vec<_>>().join(separator).into()
        }
    }
}

#[cold]
fn absent(row: &impl Row, column: &ValueColumn, line: u64) -> Rejection {
    match &*row.text(column.index) {
        cell if cell.is_empty() || column.ask.is_some() => Rejection::no_value(line),
        cell => Rejection::bad_value(line, column.kind, cell),
    }
}

impl Constant {
    fn check(&self, row: &impl Row, line: u64) -> Result<(), Fault> {
        let (name, text) = (excerpt(&self.name), row.text(self.index));
        if text == self.text || text.is_empty() {
            return Ok(());
        }
        let detail = format!(
            "column {name} holds both {} and {}, which may be different series: give --series-column {name}, or \
             --series-column none if all rows are of one",
            excerpt(&self.text),
            excerpt(&text)
        );
        Err(Fault::stop(line, Reason::MissingField, detail))
    }
}
