//! What the name of a column says about its content. Every list holds [`key`]s, in order of preference.

use crate::record::{Kind, Unit, parse_number, parse_time};

/// Words separated by spaces.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Names(&'static str);

impl Names {
    pub fn iter(self) -> impl Iterator<Item = &'static str> {
        self.0.split(' ')
    }

    pub fn has(self, key: &str) -> bool {
        // Searching the whole text first passes over nearly every key at once.
        self.0.contains(key) && self.iter().any(|name| name == key)
    }

    pub fn has_any(self, words: &[String]) -> bool {
        words.iter().any(|word| self.has(word))
    }
}

pub(crate) const MOMENTS: Names = Names(
    "time timestamp datetime ts opentime timeutc timestamputc datetimeutc timestampms gmttime localtime tradetime \
     eventtime transacttime tsevent epoch unix unixtime unixtimestamp zeit uhrzeit closetime 日時 时间",
);
pub(crate) const DATES: Names = Names(
    "date observationdate tradedate businessdate asofdate asof dates datum fecha yyyymmdd dtyyyymmdd yyyymm caldt \
     日期 日付 날짜 дата",
);
/// Beside a date, only these are a time of day: TS is a symbol.
pub(crate) const CLOCKS: Names = Names("time timestamp datetime zeit uhrzeit");
pub(crate) const HOURS: Names = Names("hour hourending hourbeginning he hr stunde hora heure");
pub(crate) const TIME_WORDS: Names =
    Names("time timestamp date datetime day week month quarter year period stamp ts t dt at when start end data");
pub(crate) const SERIES: Names =
    Names("series symbol ticker instrument seriesid instrumentid productid sym isin permno symroot");
/// India's exchanges give a share's class in a column called `Series`.
pub(crate) const SHARE_CLASSES: Names = Names("eq be bz bl sm st");
/// Columns that often, but not always, tell series apart.
pub(crate) const IDENTIFIERS: Names = Names(
    "asset stock security securityid secid ric cusip sedol figi gvkey code tscode pair contract product coin \
     name company fund scheme desk book portfolio account strategy trader underlying 股票代码 代码 证券代码 コード",
);
pub(crate) const TOTALS: Names = Names("total totals subtotal sum summe");
pub(crate) const SERIAL_NUMBERS: Names = Names("id ids uuid seq sequence no nr num number");
pub(crate) const CLOSES: Names = Names(
    "adjclose adjustedclose adjcloseprice adjustedcloseprice adjustedclosingprice adjprice adjustedprice closeadj \
     adjusted close closelast price closeprice closingprice lastprice pxlast last settle nav schlusskurs schluss \
     zuletzt kurs dernier clôture cierre último fechamento chiusura slotkoers zamkniecie 收盘 收盘价 收盤價 終値 종가 \
     закрытие prices mid midprice pxmid",
);
pub(crate) const BIDS: Names = Names("bid");
pub(crate) const ASKS: Names = Names("ask offer ofr");
pub(crate) const CLOSE_WORDS: Names = Names("close closing price last");
const RETURNS: Names = Names("return returns ret logreturn logreturns logret rendite");
const PROFITS: Names = Names("pnl pl profit profitloss gain gainloss");
pub(crate) const LOSSES: Names = Names("loss losses verlust perte pérdida perdita verlies");
const RUNNING_TOTALS: Names = Names("cumulativepnl cumpnl cumulativepl");
/// Prices of a bar or quote other than its close. Some are also symbols.
pub(crate) const BAR_PARTS: Names = Names("open high low bid ask vwap erster hoch tief");
/// Amounts that come beside prices.
const AMOUNTS: Names = Names(
    "volume volumen vol tickvol size qty quantity count turnover trades shares units position notional weight aum \
     dividend dividends splits openint openinterest 成交量 成交额 出来高",
);
pub(crate) const CURRENCIES: Names = Names("currency ccy curr currencycode crncy währung devise moneda");
pub(crate) const ZONES: Names = Names("timezone tz zeitzone");
/// What a column is called, or holds, that gives the sign of the amount beside it.
pub(crate) const SIGNS: Names = Names("sign drcr crdr dc debitcredit dr cr debit credit soll haben");
/// Never a series unless asked for.
pub(crate) const NOT_SERIES: Names = Names("volume volumen tickvol openint openinterest unnamed0 indexlevel0 id");

/// What a column's name says that its values are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Meaning {
    Kind(Kind),
    /// Money whose sign may be either way round.
    Loss,
    /// A total of money that may run over some period, such as the year to date.
    Total,
    CumulativeReturn,
    Change,
    Yield,
    Amount,
}

impl Meaning {
    pub fn is_money(self) -> bool {
        matches!(self, Self::Kind(Kind::Pnl | Kind::CumulativePnl) | Self::Loss | Self::Total)
    }
}

/// A name without case, punctuation or a unit in brackets: `<Adj. Close (USD)>` is `adjclose`.
pub(crate) fn key(name: &str) -> String {
    let before_unit = name.split(['(', '[', '（']).next().filter(|start| !start.is_empty()).unwrap_or(name);
    before_unit.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The keys of a name's words: `AAPL.Close` and `aaplClose` are `aapl` and `close`.
///
/// `among_symbols`, a short word in capitals is a ticker or an exchange, as in `LOW.N` or `ABC.PL`, and is left out.
pub(crate) fn words(name: &str, among_symbols: bool) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.replace("PnL", "Pnl").chars() {
        spaced.extend((after_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(letter);
        after_lower = letter.is_lowercase();
    }
    let is_symbol = |word: &str| {
        among_symbols
            && !name.contains('_')
            && (word != "PNL" || name.contains('.'))
            && word.len() <= 4
            && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    let words = spaced.split([' ', '\n', '_', '.', '-', ':', '(', ')', '[', ']', '（']).filter(|word| !is_symbol(word));
    words.map(key).filter(|word| !word.is_empty()).collect()
}

/// The kind that a whole name stands for.
pub(crate) fn kind_of_key(key: &str) -> Option<Kind> {
    let lists =
        [(CLOSES, Kind::Price), (RETURNS, Kind::Return), (PROFITS, Kind::Pnl), (RUNNING_TOTALS, Kind::CumulativePnl)];
    lists.into_iter().find(|(list, _)| list.has(key)).map(|(_, kind)| kind)
}

/// What a name, or a word in it, stands for: `daily_return` holds returns.
pub(crate) fn meaning(name: &str, among_symbols: bool) -> Option<Meaning> {
    let words = words(name, among_symbols);
    let has = |list: &'static str| Names(list).has_any(&words);
    let is_running = has("cumulative cum cumul running itd ltd inception");
    let is_to_date = Names("ytd mtd qtd wtd").has_any(&self::words(name, false));
    Some(match () {
        () if PROFITS.has_any(&words) && is_running => Meaning::Kind(Kind::CumulativePnl),
        () if PROFITS.has_any(&words) && is_to_date => Meaning::Total,
        () if PROFITS.has_any(&words) && has("total") && !has("daily day dtd") => Meaning::Total,
        () if RETURNS.has_any(&words) && (is_running || is_to_date) => Meaning::CumulativeReturn,
        () if let Some(kind) = kind_of_key(&words.concat()) => Meaning::Kind(kind),
        // A total return may be a return or the level of an index.
        () if RETURNS.has_any(&words) && has("total index") => return None,
        () if RETURNS.has_any(&words) => Meaning::Kind(Kind::Return),
        () if PROFITS.has_any(&words) => Meaning::Kind(Kind::Pnl),
        () if LOSSES.has_any(&words) => Meaning::Loss,
        () if has("change chg diff") => Meaning::Change,
        () if has("yield yields yld ytm spread oas") && !has("high") => Meaning::Yield,
        () if has("rate rates") && (has("interest swap funds policy") || name.contains('%')) => Meaning::Yield,
        () if is_tenor(&key(name)) => Meaning::Yield,
        () if AMOUNTS.has_any(&words) => Meaning::Amount,
        () if CLOSES.has_any(&words) || BAR_PARTS.has_any(&words) => Meaning::Kind(Kind::Price),
        () => return None,
    })
}

/// Such as `10y`, or `us10y` with its issuer. `3m` is a company.
fn is_tenor(key: &str) -> bool {
    let key = &key[key.find(|symbol: char| symbol.is_ascii_digit()).filter(|&issuer| issuer <= 4).unwrap_or(0)..];
    let unit = key.trim_start_matches(|symbol: char| symbol.is_ascii_digit());
    (1..=2).contains(&(key.len() - unit.len())) && Names("y yr year mo month").has(unit)
}

/// Whether a name is that of a close that is adjusted for splits and dividends.
pub(crate) fn is_adjusted(name: &str) -> bool {
    let words = words(name, false);
    let is_marked =
        Names("adj adjusted adjclose closeadj bereinigt bereinigter ajusté ajustée ajustado").has_any(&words);
    let is_close = CLOSE_WORDS.has_any(&words) || meaning(name, false) == Some(Meaning::Kind(Kind::Price));
    is_marked && is_close && !BAR_PARTS.has_any(&words) && !AMOUNTS.has_any(&words) && !Names("factor").has_any(&words)
}

/// The unit that a name gives its values.
pub(crate) fn unit(name: &str, kind: Kind) -> Option<Unit> {
    let words = words(name, false);
    if name.contains('%')
        || Names("pct percent percentage percentages prozent").has_any(&words) && !name.contains("change")
    {
        return Some(Unit::Percent);
    }
    // BP is also a company.
    let is_bps = Names("bps basis").has_any(&words) || Names("bp").has_any(&words) && name.contains("bp");
    (kind == Kind::Return && is_bps).then_some(Unit::Bps)
}

/// Whether a key is that of the best quote on one side, which is [`BIDS`] or [`ASKS`].
pub(crate) fn is_quote(key: &str, side: Names) -> bool {
    let rest = side.iter().find_map(|word| key.split_once(word)).map(|(before, after)| [before, after].concat());
    rest.is_some_and(|rest| rest.is_empty() || Names("price px best bestprice close 1 price1 px00").has(&rest))
}

/// Whether cells are a header by their names alone: one is known, and none is a date or a measurement.
pub(crate) fn is_header(cells: &[String]) -> bool {
    let is_known =
        |key: String| [MOMENTS, DATES, SERIES].iter().any(|list| list.has(&key)) || kind_of_key(&key).is_some();
    // Symbols may be whole numbers, as in Tokyo.
    let is_data = |cell: &String| {
        cell.contains(['{', '"'])
            || parse_number(cell).map_or_else(|| parse_time(cell).is_some(), |_| cell.contains('.') || cell.len() > 6)
    };
    !cells.iter().any(is_data) && cells.iter().any(|cell| is_known(key(cell)))
}
