//! What a user can say about a file, on the command line or in a config, to settle what the file leaves open.

use jiff::{civil::Date, tz::TimeZone};
use serde::Deserialize;

use crate::record::{DateOrder, DecimalMark, Kind, TimeUnit};

#[derive(Debug, Clone, Default, PartialEq, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Reading files")]
pub struct FileOptions {
    /// The value column, by name or position. Repeat it for several
    #[arg(long, value_name = "NAME")]
    pub column: Vec<String>,
    /// What the values are, where the header does not say
    #[arg(long)]
    pub kind: Option<Kind>,
    /// The name of a file's only series [default: the file's name]
    #[arg(long)]
    pub name: Option<String>,
    /// The column of times, by name or position
    #[arg(long, value_name = "NAME")]
    pub time_column: Option<String>,
    /// The column of series names, by name or position
    #[arg(long, value_name = "NAME")]
    pub series_column: Option<String>,
    /// Column names, for a file that has none: time,open,high,low,close
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub header: Vec<String>,
    /// Which of several stacked tables to read, from 1
    #[arg(long, value_name = "N")]
    pub table: Option<std::num::NonZeroUsize>,
    /// Which comes first in a date such as 01/02/2024
    #[arg(long)]
    pub date_order: Option<DateOrder>,
    /// The decimal mark
    #[arg(long)]
    pub decimal: Option<DecimalMark>,
    /// Whether a return of one percent is written 1 or 0.01
    #[arg(long)]
    pub unit: Option<Unit>,
    /// Divide every value by this, as for prices in ten-thousandths
    #[arg(long, value_name = "NUMBER")]
    pub divide_by: Option<f64>,
    /// What stands for no value, such as -99.99, or `none`
    #[arg(long, value_name = "MARKS", value_delimiter = ',', allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The IANA zone of times that have no offset [default: UTC]
    #[arg(long, value_parser = TimeZone::get)]
    #[serde(with = "jiff::fmt::serde::tz::optional")]
    pub zone: Option<TimeZone>,
    /// The unit of times that are plain numbers
    #[arg(long)]
    pub time_unit: Option<TimeUnit>,
    /// The day of a file whose times count from midnight
    #[arg(long)]
    pub date: Option<Date>,
    /// The text encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long)]
    pub encoding: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Fraction,
    Percent,
}
