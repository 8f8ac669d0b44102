//! Turns the rows of a table into records, once its layout and notation are known.

mod plain;

use super::{
    Batch, DecimalMark, Reason, Record, Rejection,
    cells::Cells,
    layout::{Layout, ValueColumn},
    lines::Line,
    number::{self, Number},
    times::{LastTime, TimeNotation},
};
use crate::time::Time;

#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub delimiter: u8,
    pub layout: Layout,
    pub times: TimeNotation,
    pub decimal: DecimalMark,
    /// Every value is divided by this.
    pub divisor: f64,
    /// Numbers that stand for no value, such as -99.99.
    pub missing_numbers: Vec<f64>,
    pub missing_words: Vec<String>,
    /// History rather than live input: a row needs its time, and a series may skip a day.
    pub history: bool,
    /// How many cells without a value were passed over.
    pub empty_cells: u64,
    cells: Cells,
    last_time: LastTime,
}

impl Table {
    pub fn new(delimiter: u8, layout: Layout) -> Self {
        Self {
            delimiter,
            layout,
            times: TimeNotation::default(),
            decimal: DecimalMark::Point,
            divisor: 1.0,
            missing_numbers: Vec::new(),
            missing_words: Vec::new(),
            history: false,
            empty_cells: 0,
            cells: Cells::default(),
            last_time: LastTime::default(),
        }
    }

    /// A row that fails as a whole is returned, since it may be a header. One bad cell of many goes to the batch.
    #[inline(always)]
    pub fn decode(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        let malformed = |detail: String| Rejection::new(line.number, Reason::Malformed, detail);
        if self.cells.split(line.text, self.delimiter).is_err() {
            return Err(malformed("a quoted cell is not closed, or has text after its closing quote".to_owned()));
        }
        let width = self.layout.width;
        if self.cells.len() > width && !self.is_empty_from(line, width) {
            return Err(malformed(format!("the row has {} cells, but the header has {width}", self.cells.len())));
        }
        match self.decode_cells(line, batch) {
            Err(_) if self.is_empty_from(line, 0) => Ok(()),
            outcome => outcome,
        }
    }

    fn is_empty_from(&self, line: Line<'_>, first: usize) -> bool {
        (first..self.cells.len()).all(|index| self.cells.get(line.text, index).is_empty())
    }

    #[inline(always)]
    fn decode_cells(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        let time = self.time(line);
        let record = |series, column: &ValueColumn, value| Record {
            series,
            time: None,
            kind: column.kind,
            value,
            line: line.number,
        };
        if let Some(index) = self.layout.series {
            let series = self.cells.text(line.text, index);
            let time = time.map_err(|rejection| rejection.of(&series))?;
            let (column, value) = self.only_value(line).map_err(|rejection| rejection.of(&series))?;
            batch.push(Record { series: &series, time, ..record("", column, value) });
            return Ok(());
        }
        let time = time?;
        let alone = self.layout.values.len() == 1;
        for column in &self.layout.values {
            match self.value(line, column) {
                Ok(Some(value)) => batch.push(Record { time, ..record(&column.series, column, value) }),
                Ok(None) if self.history || !alone => self.empty_cells += 1,
                Ok(None) => return Err(self.absent(line, column).of(&column.series)),
                Err(rejection) if alone => return Err(rejection.of(&column.series)),
                Err(rejection) => batch.reject(rejection.of(&column.series)),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn time(&mut self, line: Line<'_>) -> Result<Option<Time>, Rejection> {
        let Some(index) = self.layout.time else { return Ok(None) };
        let text = self.cells.get(line.text, index);
        if text.is_empty() {
            let absent = || Rejection::new(line.number, Reason::MissingField, "the row has no time");
            return if self.history { Err(absent()) } else { Ok(None) };
        }
        if let Some(clock) = self.layout.clock.map(|index| self.cells.get(line.text, index)) {
            let time = self.times.parse_pair(text, clock, self.last_time.time);
            self.last_time.time =
                Some(time.ok_or_else(|| Rejection::bad_time(line.number, &format!("{text} {clock}")))?);
        } else if self.last_time.written_as(text.as_bytes()).is_none() {
            self.last_time.read(text, &self.times).ok_or_else(|| Rejection::bad_time(line.number, text))?;
        }
        Ok(self.last_time.time)
    }

    #[inline(always)]
    fn only_value(&self, line: Line<'_>) -> Result<(&ValueColumn, f64), Rejection> {
        let mut found = None;
        for column in &self.layout.values {
            if let Some(value) = self.value(line, column)?
                && found.replace((column, value)).is_some()
            {
                return Err(Rejection::several_values(line.number));
            }
        }
        found.ok_or_else(|| self.absent(line, &self.layout.values[0]))
    }

    #[inline(always)]
    fn value(&self, line: Line<'_>, column: &ValueColumn) -> Result<Option<f64>, Rejection> {
        let cell = self.cells.get(line.text, column.index);
        match self.decimal.parse(cell) {
            Some(Number { value, .. }) if !self.missing_numbers.is_empty() && self.missing_numbers.contains(&value) => {
                Ok(None)
            }
            Some(Number { value, percent }) if column.percent && !percent => Ok(Some(value / 100.0 / self.divisor)),
            Some(Number { value, .. }) => Ok(Some(value / self.divisor)),
            None if number::is_missing(cell) || self.missing_words.iter().any(|word| word == cell) => Ok(None),
            None => Err(Rejection::bad_value(line.number, column.kind, cell)),
        }
    }

    #[cold]
    fn absent(&self, line: Line<'_>, column: &ValueColumn) -> Rejection {
        match self.cells.get(line.text, column.index) {
            "" => Rejection::no_value(line.number),
            cell => Rejection::bad_value(line.number, column.kind, cell),
        }
    }
}
