//! What the name of a column says about its content. Every list is in order of preference.

use super::{Kind, parse_number, parse_time};

pub(crate) const MOMENTS: &[&str] = &[
    "time",
    "timestamp",
    "datetime",
    "ts",
    "opentime",
    "timeutc",
    "timestamputc",
    "datetimeutc",
    "timestampms",
    "gmttime",
    "localtime",
    "tradetime",
    "eventtime",
    "transacttime",
    "tsevent",
    "epoch",
    "unix",
    "unixtime",
    "unixtimestamp",
    "zeit",
    "uhrzeit",
    "closetime",
];
pub(crate) const DATES: &[&str] = &[
    "date",
    "observationdate",
    "tradedate",
    "businessdate",
    "asofdate",
    "asof",
    "dates",
    "datum",
    "fecha",
    "yyyymmdd",
    "dtyyyymmdd",
    "yyyymm",
    "caldt",
];
pub(crate) const SERIES: &[&str] =
    &["series", "symbol", "ticker", "instrument", "seriesid", "instrumentid", "productid", "sym", "isin", "permno"];
pub(crate) const CLOSES: &[&str] = &[
    "adjclose",
    "adjustedclose",
    "closeadj",
    "adjusted",
    "close",
    "closelast",
    "price",
    "closeprice",
    "closingprice",
    "lastprice",
    "pxlast",
    "last",
    "settle",
    "nav",
    "schlusskurs",
    "schluss",
    "zuletzt",
    "kurs",
    "dernier",
    "clôture",
    "cierre",
    "último",
    "zamkniecie",
    "prices",
    "mid",
    "midprice",
];
const RETURNS: &[&str] = &["return", "returns", "ret", "logreturn", "logreturns", "logret", "rendite"];
const PROFITS: &[&str] = &["pnl", "pl", "profit", "profitloss"];
const RUNNING_TOTALS: &[&str] = &["cumulativepnl", "cumpnl", "cumulativepl"];
/// Parts of a bar or quote. Some are also symbols, so one alone among many columns proves nothing.
pub(crate) const BAR_PARTS: &[&str] = &[
    "open", "high", "low", "bid", "ask", "vol", "size", "qty", "vwap", "count", "erster", "hoch", "tief", "o", "h", "l",
];
/// Never a series unless asked for.
pub(crate) const NOT_SERIES: &[&str] =
    &["", "volume", "volumen", "tickvol", "openint", "openinterest", "unnamed0", "id"];

/// A name without case, punctuation or a unit in brackets: `<Adj. Close (USD)>` is `adjclose`.
pub(crate) fn key(name: &str) -> String {
    let before_unit = name.split(['(', '[']).next().filter(|start| !start.is_empty()).unwrap_or(name);
    before_unit.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The keys of a name's words: `AAPL.Close` is `aapl` and `close`.
pub(crate) fn words(name: &str) -> Vec<String> {
    name.split([' ', '_', '.', '-', ':', '(', ')']).map(key).filter(|word| !word.is_empty()).collect()
}

/// The kind that a whole name stands for.
pub(crate) fn kind_of_key(key: &str) -> Option<Kind> {
    let lists =
        [(CLOSES, Kind::Price), (RETURNS, Kind::Return), (PROFITS, Kind::Pnl), (RUNNING_TOTALS, Kind::CumulativePnl)];
    lists.into_iter().find(|(list, _)| list.contains(&key)).map(|(_, kind)| kind)
}

/// The kind that a name, or a word in it, stands for: `daily_return` holds returns.
pub(crate) fn kind_of(name: &str) -> Option<Kind> {
    let words = words(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let running = has(&["cumulative", "cum", "total", "ytd", "mtd", "running", "index"]);
    match kind_of_key(&key(name)) {
        Some(kind) => Some(kind),
        None if running => None,
        None if has(RETURNS) => Some(Kind::Return),
        None if has(PROFITS) => Some(Kind::Pnl),
        None if has(&["change", "chg", "diff"]) => None,
        None => (has(CLOSES) || has(&["open", "high", "low", "bid", "ask"])).then_some(Kind::Price),
    }
}

pub(crate) fn says_percent(name: &str) -> bool {
    name.contains('%') || words(name).iter().any(|word| word == "pct" || word == "percent") && !name.contains("change")
}

/// Whether cells are a header by their names alone: one is known, and none is a date or a measurement.
pub(crate) fn is_header(cells: &[String]) -> bool {
    let is_known =
        |key: String| [MOMENTS, DATES, SERIES].iter().any(|list| list.contains(&&*key)) || kind_of_key(&key).is_some();
    // Symbols may be whole numbers, as in Tokyo.
    let is_data = |cell: &String| {
        cell.contains(['{', '"'])
            || parse_number(cell).map_or_else(|| parse_time(cell).is_some(), |_| cell.contains('.') || cell.len() > 6)
    };
    !cells.iter().any(is_data) && cells.iter().any(|cell| is_known(key(cell)))
}
