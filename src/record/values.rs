//! From a cell of a table to its value.

use super::{
    DecimalMark, Fault, Kind, Reason, Rejection, excerpt,
    number::{self, Number},
    table::{Row, ValueColumn},
};

/// Numbers that vendors write where they have no value.
pub(crate) const SENTINELS: [f64; 6] = [-99.99, -999.0, -999.99, -9999.0, -99999.0, -999_999.0];

/// How values are written.
#[derive(Debug, Clone)]
pub(crate) struct ValueNotation {
    /// `None` until a cell shows it. Plain numbers need none.
    pub decimal: Option<DecimalMark>,
    /// The table comes from where `34.559` may be thousands.
    pub point_may_group: bool,
    pub divisor: f64,
    pub addend: f64,
    /// Numbers that stand for no value, such as -99.99.
    pub missing_numbers: Vec<f64>,
    pub missing_words: Vec<String>,
    /// The user has not said whether the [`SENTINELS`] are real values.
    pub doubts_sentinels: bool,
    /// One odd value stops a file. In a feed it costs only itself, since a stop would silence every series.
    pub stops_at_odd_values: bool,
}

impl ValueNotation {
    /// `None` if the cell holds no value.
    #[inline]
    pub fn read(
        &mut self,
        row: &impl Row,
        column: &ValueColumn,
        series: &str,
        line: u64,
    ) -> Result<Option<f64>, Fault> {
        let mut side = |index| self.read_cell(row, index, column, series, line);
        let value = match (side(column.index)?, column.ask) {
            (Some(bid), Some(ask)) => side(ask)?.and_then(|ask| number::mid(bid, ask)),
            (value, _) => value,
        };
        match value.map(|value| self.rescaled(value)) {
            Some(value) if column.is_assumed && value <= 0.0 && self.stops_at_odd_values => {
                let detail = format!(
                    "{value} of {} is not above zero, so the values may not be prices: give --kind price, return or pnl",
                    excerpt(series)
                );
                Err(Fault::stop(line, Reason::NonPositivePrice, detail))
            }
            value => Ok(value),
        }
    }

    #[inline]
    pub fn rescaled(&self, value: f64) -> f64 {
        if self.addend == 0.0 { value / self.divisor } else { value / self.divisor + self.addend }
    }

    #[inline]
    fn read_cell(
        &mut self,
        row: &impl Row,
        index: usize,
        column: &ValueColumn,
        series: &str,
        line: u64,
    ) -> Result<Option<f64>, Fault> {
        let Number { value, has_unit } = match row.number(index) {
            Some(value) => Number { value, has_unit: false },
            None => {
                let cell = row.text(index);
                match self.mark_for(&cell, line)?.parse(&cell) {
                    Some(number) => number,
                    None if number::is_missing(&cell) || self.missing_words.iter().any(|word| *word == cell) => {
                        return Ok(None);
                    }
                    None => return Err(Rejection::bad_value(line, column.kind, &cell).of(series).into()),
                }
            }
        };
        if self.is_doubted(value, column.kind) {
            let rejection = Rejection::new(line, Reason::BadValue, sentinel_advice(value)).of(series);
            return Err(if self.stops_at_odd_values { Fault::Stop(rejection) } else { Fault::Skip(rejection) });
        }
        Ok((!self.missing_numbers.contains(&value)).then(|| if has_unit { value } else { value / column.per_one }))
    }

    /// Among amounts of money, any one number can come up by chance.
    #[inline]
    pub fn is_doubted(&self, value: f64, kind: Kind) -> bool {
        value <= SENTINELS[0]
            && self.doubts_sentinels
            && matches!(kind, Kind::Price | Kind::Return)
            && SENTINELS.contains(&value)
    }

    #[inline]
    fn mark_for(&mut self, cell: &str, line: u64) -> Result<DecimalMark, Fault> {
        if self.decimal.is_none() && (cell.contains(',') || self.point_may_group && cell.contains('.')) {
            // Where plain numbers with a point may have gone by, one stray comma must not change how all are read.
            self.decimal =
                DecimalMark::shown_by(cell).filter(|&mark| mark == DecimalMark::Point || self.point_may_group);
            if self.decimal.is_none() && number::is_number(cell) {
                let detail = format!("{} is unclear, as {}", excerpt(cell), DecimalMark::DOUBT);
                return Err(Fault::stop(line, Reason::BadValue, detail));
            }
        }
        Ok(self.decimal.unwrap_or(DecimalMark::Point))
    }
}

pub(crate) fn sentinel_advice(value: f64) -> String {
    format!("{value} may stand for a missing value: give --missing={value}, or --missing none if it is real")
}
