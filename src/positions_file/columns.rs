//! Which column of a positions file holds what, and the position that one row states.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    engine::{Position, Units},
    record::{Cells, DecimalMark, delimiter_of, excerpt, is_missing, plan::names},
};

#[derive(Debug)]
pub struct Columns {
    pub delimiter: u8,
    /// How many cells the header has, with any empty ones at its end.
    pub width: usize,
    pub book: Option<usize>,
    pub parent: Option<usize>,
    pub series: Option<usize>,
    pub currency: Option<usize>,
    pub as_of: Option<usize>,
    quantity: Option<usize>,
    amount: Option<usize>,
    multiplier: Option<usize>,
    fx: Option<usize>,
    side: Option<usize>,
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    /// `None` if there is no such column, or the cell is empty.
    pub fn get(&self, column: Option<usize>) -> Option<&str> {
        self.cells.get(column?).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// As [`Self::get`], for a column in which `n/a` and its like mean nothing too.
    pub fn stated(&self, column: Option<usize>) -> Option<&str> {
        self.get(column).filter(|cell| !is_missing(cell))
    }
}

impl Columns {
    /// `None` if the line is no header.
    pub fn of(line: &str) -> Option<Self> {
        let (delimiter, mut cells) = (delimiter_of(line), Cells::default());
        cells.split(line, delimiter).ok()?;
        let keys: Vec<String> = (0..cells.len()).map(|index| names::key(cells.get(line, index))).collect();
        let position = |name: &str| keys.iter().position(|key| key == name);
        let find = |names: &str| names.split(' ').find_map(position);
        let quantity = find("quantity qty netquantity netqty units shares contracts");
        let columns = Self {
            delimiter,
            width: keys.len(),
            book: find("book bookname portfolio strategy desk"),
            parent: find("parent parentbook"),
            series: names::SERIES.iter().find_map(position).or(find("security asset member")),
            currency: find("currency ccy"),
            as_of: find("asof asofdate businessdate cobdate positiondate"),
            quantity,
            // Beside a quantity, these are only the export's own valuation of it.
            amount: find("amount").or(find("notional marketvalue exposure weight").filter(|_| quantity.is_none())),
            multiplier: find("multiplier contractsize pointvalue"),
            fx: find("fx fxseries"),
            side: find("side longshort buysell direction"),
        };
        (columns.series.is_some() && columns.quantity.or(columns.amount).is_some()).then_some(columns)
    }

    pub fn numbers<'a>(&self, row: &'a Row) -> impl Iterator<Item = &'a str> {
        [self.quantity, self.amount, self.multiplier].into_iter().filter_map(|column| row.stated(column))
    }

    pub fn position(&self, row: &Row, mark: DecimalMark) -> Result<Position> {
        let number = |column, name: &str| {
            let parse = |cell| mark.parse(cell).with_context(|| format!("the {name} {} is no number", excerpt(cell)));
            row.stated(column).map(|cell| parse(cell).map(|number| number.value)).transpose()
        };
        let multiplier = number(self.multiplier, "multiplier")?.unwrap_or(1.0);
        let fx = match row.stated(self.fx).map(|cell| (cell, mark.parse(cell))) {
            Some((_, Some(rate))) if rate.value == 1.0 => None,
            Some((cell, Some(_))) => bail!("fx is {cell}, but must name the series of the rate, such as EURUSD"),
            stated => stated.map(|(name, _)| name.to_owned()),
        };
        match (number(self.quantity, "quantity")?, number(self.amount, "amount")?) {
            (Some(quantity), None | Some(0.0)) => {
                Ok(Position::Units(Units { quantity: self.signed(row, quantity)?, multiplier, fx }))
            }
            (None | Some(0.0), Some(amount)) => {
                ensure!(multiplier == 1.0 && fx.is_none(), "an amount takes no multiplier and no fx: give a quantity");
                Ok(Position::Amount(self.signed(row, amount)?))
            }
            (Some(_), Some(_)) => bail!("the row has both a quantity and an amount: leave one empty"),
            (None, None) => bail!("the row has neither a quantity nor an amount"),
        }
    }

    /// Exports mark a short position by its sign, by a side, or by both.
    fn signed(&self, row: &Row, size: f64) -> Result<f64> {
        let Some(side) = row.stated(self.side).filter(|_| size != 0.0) else { return Ok(size) };
        match &*side.to_lowercase() {
            "short" | "sell" | "s" => Ok(-size.abs()),
            "long" | "buy" | "l" | "b" if size > 0.0 => Ok(size),
            "long" | "buy" | "l" | "b" => bail!("the side is {side}, but the size is below zero"),
            _ => bail!("the side {} is none of long, short, buy and sell", excerpt(side)),
        }
    }
}
