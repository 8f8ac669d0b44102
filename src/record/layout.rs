//! Which columns of a table hold the time, the series and the values.

use super::{Kind, excerpt, names};

/// What a column was seen to hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Content {
    /// No rows were seen, as with live input, or only empty cells.
    #[default]
    Unknown,
    Times,
    Numbers,
    Text,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Column {
    pub name: String,
    /// The series that the column belongs to, from a second row of the header.
    pub symbol: Option<String>,
    pub content: Content,
}

/// What the user has said about a table.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Wishes<'a> {
    pub columns: &'a [String],
    pub time_column: Option<&'a str>,
    pub series_column: Option<&'a str>,
    pub kind: Option<Kind>,
    /// The series of a table that names none.
    pub series: Option<&'a str>,
}

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub width: usize,
    pub time: Option<usize>,
    /// The time of day, when `time` is only the date.
    pub clock: Option<usize>,
    /// With a series column, each row fills exactly one of `values`.
    pub series: Option<usize>,
    pub values: Vec<ValueColumn>,
}

#[derive(Debug, Clone)]
pub(crate) struct ValueColumn {
    pub index: usize,
    /// Unused beside a series column.
    pub series: String,
    pub kind: Kind,
    /// Neither the header nor the user gave the kind, so the values must bear out that they are prices.
    pub assumed: bool,
    pub percent: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LayoutError {
    #[error("there is no column {0}")]
    NoSuchColumn(String),
    #[error("no column is named price, return, pnl or close")]
    NoValues,
    #[error("two columns are named {0}")]
    Twice(String),
    #[error("there is no series column")]
    NoSeries,
}

impl Layout {
    pub fn choose(columns: &[Column], wishes: Wishes<'_>) -> Result<Self, LayoutError> {
        let header = Header { columns, keys: columns.iter().map(|column| names::key(&column.name)).collect() };
        let (time, clock) = match wishes.time_column {
            Some(name) => (Some(header.find(name)?[0]), None),
            None => header.time_columns(),
        };
        let series = match wishes.series_column {
            Some(name) => Some(header.find(name)?[0]),
            None => header.first(names::SERIES, |index| Some(index) != time),
        };
        let free: Vec<usize> =
            (0..columns.len()).filter(|&index| ![time, clock, series].contains(&Some(index))).collect();
        let (chosen, wide) = if wishes.columns.is_empty() {
            header.value_columns(&free, wishes.kind, time.is_some(), series.is_some())?
        } else {
            let found: Result<Vec<_>, _> = wishes.columns.iter().map(|name| header.find(name)).collect();
            let mut found = found?.concat();
            found.sort_unstable();
            found.dedup();
            // A column picked from a table of symbols keeps its symbol.
            let usual = header.value_columns(&free, None, time.is_some(), series.is_some());
            let wide = found.len() > 1 || usual.is_ok_and(|(_, wide)| wide);
            (found, wide)
        };
        let mut seen = foldhash::HashSet::default();
        let value = |index: usize| {
            let Column { name, symbol, .. } = &columns[index];
            let own = if wide { Some(symbol.as_ref().unwrap_or(name).as_str()) } else { wishes.series };
            let own = own.or(series.map(|_| "")).ok_or(LayoutError::NoSeries)?;
            if !seen.insert((name, symbol)) {
                return Err(LayoutError::Twice(excerpt(name)));
            }
            // In a row of symbols, PL and RET are companies.
            let stated = names::kind_of(name).filter(|_| !wide || symbol.is_some() || names::words(name).len() > 1);
            let kind = wishes.kind.or(stated);
            let percent = names::says_percent(name);
            Ok(ValueColumn {
                index,
                series: own.to_owned(),
                kind: kind.unwrap_or(Kind::Price),
                assumed: kind.is_none(),
                percent,
            })
        };
        let values = chosen.into_iter().map(value).collect::<Result<_, _>>()?;
        Ok(Self { width: columns.len(), time, clock, series, values })
    }
}

struct Header<'a> {
    columns: &'a [Column],
    keys: Vec<String>,
}

impl Header<'_> {
    /// The columns of that name, written exactly or else loosely, or the one at that position.
    fn find(&self, name: &str) -> Result<Vec<usize>, LayoutError> {
        let all = 0..self.columns.len();
        let key = names::key(name);
        let position = name.parse::<usize>().ok();
        let tests: [&dyn Fn(&usize) -> bool; 3] = [
            &|&index| self.columns[index].name == name,
            &|&index| !key.is_empty() && self.keys[index] == key,
            &|&index| Some(index + 1) == position,
        ];
        let mut matches = tests.into_iter().map(|test| all.clone().filter(test).collect::<Vec<_>>());
        matches.find(|found| !found.is_empty()).ok_or_else(|| LayoutError::NoSuchColumn(excerpt(name)))
    }

    fn first(&self, list: &[&str], allowed: impl Fn(usize) -> bool) -> Option<usize> {
        list.iter().find_map(|key| (0..self.keys.len()).find(|&index| self.keys[index] == *key && allowed(index)))
    }

    fn time_columns(&self) -> (Option<usize>, Option<usize>) {
        let date = self.first(names::DATES, |_| true);
        // Beside a date, only a column called just that is a time of day: TS is a symbol.
        let clock = self.first(&["time", "timestamp", "datetime", "zeit", "uhrzeit"], |_| true);
        if date.is_some() {
            return (date, clock);
        }
        let by_content = self.columns.iter().position(|column| column.content == Content::Times);
        let named = self
            .first(names::MOMENTS, |index| self.keys[index] != "ts" || by_content.is_none_or(|other| other == index));
        let unnamed = self.columns.first().filter(|first| first.name.is_empty() && first.content == Content::Unknown);
        match (by_content, named) {
            (Some(date), Some(clock)) if self.columns[clock].content == Content::Text => (Some(date), Some(clock)),
            _ => (named.or(by_content).or(unnamed.map(|_| 0)), None),
        }
    }

    /// The value columns, and whether each is a series of its own.
    fn value_columns(
        &self,
        free: &[usize],
        kind: Option<Kind>,
        timed: bool,
        long: bool,
    ) -> Result<(Vec<usize>, bool), LayoutError> {
        let among = |columns: &[usize], test: &dyn Fn(usize) -> bool| -> Vec<usize> {
            columns.iter().copied().filter(|&index| test(index)).collect()
        };
        let key = |index: usize| self.keys[index].as_str();
        let numeric = among(free, &|index| {
            matches!(self.columns[index].content, Content::Numbers | Content::Unknown)
                && !names::NOT_SERIES.contains(&key(index))
        });
        // Among many symbols, NAV or LAST is one more.
        let mostly_symbols = |index: usize| {
            numeric.len() > 2
                && key(index).len() <= 4
                && key(index) != "pnl"
                && !long
                && numeric.iter().all(|&other| !self.columns[other].name.contains(char::is_lowercase))
                && among(&numeric, &|other| names::BAR_PARTS.contains(&key(other))).len() * 3 < numeric.len()
        };
        let known = among(free, &|index| names::kind_of_key(key(index)).is_some() && !mostly_symbols(index));
        let of_kind = among(&known, &|index| kind.is_none() || names::kind_of_key(key(index)) == kind);
        let known = if of_kind.is_empty() { known } else { of_kind };
        let canonical = among(&known, &|index| Kind::ALL.iter().any(|kind| names::key(kind.name()) == key(index)));
        if long && canonical.len() > 1 {
            return Ok((canonical, false));
        }
        let best = self.first(names::CLOSES, |index| known.contains(&index));
        if let Some(best) = best.or(canonical.first().copied()).or(known.first().copied()) {
            let same = among(&known, &|index| key(index) == key(best));
            let wide = same.len() > 1;
            return Ok((same, wide));
        }
        // Names such as `AAPL.Close` and `Close AAPL`.
        let words: Vec<_> = self.columns.iter().map(|column| names::words(&column.name)).collect();
        let with_word =
            |list: &[&str]| among(&numeric, &|index| words[index].iter().any(|word| list.contains(&&**word)));
        let parts = with_word(names::BAR_PARTS).len() + with_word(&["volume"]).len();
        if parts * 3 >= numeric.len()
            && (parts > 1 || numeric.iter().all(|&index| key(index).len() > 1) && numeric.len() == 1)
        {
            let closes = [&["adj", "adjusted"][..], &["close", "price", "last"]].map(with_word);
            let closes = closes.into_iter().find(|found| !found.is_empty()).ok_or(LayoutError::NoValues)?;
            let wide = closes.len() > 1;
            return Ok((closes, wide));
        }
        match numeric.len() {
            1 if timed || long || self.columns[numeric[0]].content == Content::Numbers => Ok((numeric, false)),
            2.. if !long && (timed || kind.is_some()) => Ok((numeric, true)),
            _ => Err(LayoutError::NoValues),
        }
    }
}
