//! What a user can say about input to settle what it leaves open: on the command line, in a config or in a request.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use encoding_rs::Encoding;
use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{DateOrder, DecimalMark, Kind, TimeUnit};

#[derive(Debug, Clone, Default, PartialEq, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Reading files")]
pub struct ReadOptions {
    /// The value column, by name or position. Repeat it for several
    #[arg(long, value_name = "NAME")]
    pub column: Vec<String>,
    /// The column of bids, for a price that is the mid of bid and ask
    #[arg(long, value_name = "NAME")]
    pub bid: Option<String>,
    /// The column of asks
    #[arg(long, value_name = "NAME")]
    pub ask: Option<String>,
    /// What the values are: price, return, pnl or cumulative_pnl
    #[arg(long, value_parser = by_name::<Kind>)]
    pub kind: Option<Kind>,
    /// The name of a file's only series [default: the file's name]
    #[arg(long)]
    pub name: Option<String>,
    /// The column of times, by name or position; several, such as Date,Hour; or `none`
    #[arg(long, value_name = "NAME")]
    pub time_column: Option<String>,
    /// The column of series names, by name or position; several, such as Desk,Symbol; or `none`
    #[arg(long, value_name = "NAME")]
    pub series_column: Option<String>,
    /// Columns that seem to give a currency, sign, side or zone, and have no bearing on the values
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Column names, for a file that has none: time,open,high,low,close
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub header: Vec<String>,
    /// Which of several stacked tables to read, from 1
    #[arg(long, value_name = "N")]
    pub table: Option<NonZeroUsize>,
    /// Which sheet of a workbook, or file of a zip archive, to read
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// How times are written, in strptime's notation, such as '%d%m%Y %H%M'
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<String>,
    /// The order of the parts of a date such as 01/02/03: dmy, mdy, ymd or swapped
    #[arg(long, value_parser = by_name::<DateOrder>)]
    pub date_order: Option<DateOrder>,
    /// What comes before a number's fraction: point, comma, or 32nds for bond prices such as 99-16
    #[arg(long, value_parser = by_name::<DecimalMark>)]
    pub decimal: Option<DecimalMark>,
    /// Whether a return of one percent is written 0.01, 1 or 100: fraction, percent or bps
    #[arg(long, value_parser = by_name::<Unit>)]
    pub unit: Option<Unit>,
    /// Divide every value by this, as for prices in ten-thousandths, or by -1 for losses
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    pub divide_by: Option<f64>,
    /// Then add this to every value, as -1 for gross returns
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    pub add: Option<f64>,
    /// What stands for no value, such as -99.99, or `none`
    #[arg(long, value_name = "MARKS", value_delimiter = ',', allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The IANA zone of times that have no offset [default: UTC]
    #[arg(long, value_parser = TimeZone::get)]
    #[serde(with = "jiff::fmt::serde::tz::optional")]
    pub zone: Option<TimeZone>,
    /// The unit of times that are plain numbers: s, ms, us, ns, ticks for .NET's, or days for a spreadsheet's dates
    #[arg(long, value_parser = by_name::<TimeUnit>)]
    pub time_unit: Option<TimeUnit>,
    /// The day from whose start the times count
    #[arg(long)]
    pub date: Option<Date>,
    /// The text encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long)]
    pub encoding: Option<String>,
    /// Where a series has several prices for one time, take the last
    #[arg(long)]
    pub allow_repeats: bool,
    /// What to do where prices switch between units, such as pounds and pence: undo or keep
    #[arg(long, value_name = "WHAT", value_parser = by_name::<UnitJumps>)]
    pub unit_jumps: Option<UnitJumps>,
    /// The user has said how prices make returns, so values that may be yields or negative are meant as prices.
    #[arg(skip)]
    #[serde(skip)]
    pub returns_are_set: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Fraction,
    Percent,
    Bps,
}

impl Unit {
    /// How many of this unit make one.
    pub(super) fn per_one(self) -> f64 {
        match self {
            Self::Fraction => 1.0,
            Self::Percent => 100.0,
            Self::Bps => 10_000.0,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnitJumps {
    Undo,
    Keep,
}

/// A choice has the same names on the command line as in a config.
fn by_name<T: DeserializeOwned>(name: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(name.into())
}

impl ReadOptions {
    /// From the parameters of a request, which are all text. Lists are written as on the command line.
    pub fn from_parameters(parameters: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let (mut options, mut columns) = (Map::new(), Vec::new());
        for (key, text) in parameters {
            let value = match key.as_str() {
                "column" => {
                    columns.push(text);
                    columns.clone().into()
                }
                "header" | "missing" | "ignore" => text.split(',').collect(),
                "table" | "divide_by" | "add" | "allow_repeats" => text.parse().unwrap_or(Value::String(text)),
                _ => text.into(),
            };
            options.insert(key, value);
        }
        Ok(serde_json::from_value(options.into())?)
    }

    pub fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        let named =
            |label: &String| Encoding::for_label(label.as_bytes()).with_context(|| format!("{label:?} is no encoding"));
        self.encoding.as_ref().map(named).transpose()
    }

    /// Whether any option bears on which fields of a record are read, or on its value.
    pub(super) fn changes_fields(&self) -> bool {
        [&self.bid, &self.ask, &self.name, &self.time_column, &self.series_column].iter().any(|name| name.is_some())
            || self.divide_by.or(self.add).is_some()
            || self.unit.is_some()
            || self.decimal.is_some()
            || !(self.column.is_empty() && self.missing.is_empty())
    }
}

/// All that is known of some input before it is read.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub options: ReadOptions,
    /// The series of rows that name none.
    pub series: Option<String>,
    /// A file of history rather than live input: a row needs its time, and a series may skip a day.
    pub is_history: bool,
}

impl Origin {
    /// Live input whose rows are of this series, unless they name their own.
    pub fn named(series: &str) -> Self {
        Self { series: Some(series.to_owned()), ..Self::default() }
    }
}
