//! Input that is easy to misread gives the right figures, or a stop whose advice does: in a file, a request or a
//! followed file alike.

use jiff::{ToSpan, civil::DateTime};
use tailwatch::{
    sim::Model,
    stats::{Level, Risk},
};

use crate::support::*;

const ROWS: usize = 60;
const SETTINGS: [&str; 4] = ["--window", "59", "--level", "0.9"];

/// One row's worth of two instruments and a desk.
pub struct Day {
    pub index: usize,
    pub time: DateTime,
    pub price: f64,
    pub other: f64,
    /// The log return into `price`.
    pub change: f64,
    pub pnl: f64,
}

impl Day {
    pub fn date(&self, format: &str) -> String {
        self.time.strftime(format).to_string()
    }

    pub fn iso(&self) -> String {
        self.date("%F")
    }

    /// The same row, had rows come that many minutes apart from `start`.
    fn minute(&self, start: &str, minutes: i64, format: &str) -> String {
        (start.parse::<DateTime>().unwrap() + (self.index as i64 * minutes).minutes()).strftime(format).to_string()
    }

    fn total(&self) -> f64 {
        5e6 + days()[..=self.index].iter().map(|day| day.pnl).sum::<f64>()
    }

    fn millis(&self) -> i64 {
        self.time.in_tz("UTC").unwrap().timestamp().as_millisecond()
    }
}

pub fn days() -> Vec<Day> {
    let (mut price, mut other) = (80.0, 230.0);
    let times = jiff::civil::date(2023, 1, 2).at(0, 0, 0, 0).series(1.day());
    let day = |(((index, time), first), second): (((usize, DateTime), f64), f64)| {
        // Prices in 32nds are exact in every notation.
        let step = |price: f64, noise: f64| (32.0 * price * (1.0 + 0.02 * noise)).round() / 32.0;
        let before = price;
        (price, other) = (step(price, first), step(other, second));
        Day { index, time, price, other, change: (price / before).ln(), pnl: (20_000.0 * first).round() }
    };
    (0..ROWS).zip(times).zip(Model::normal().start(1)).zip(Model::normal().start(2)).map(day).collect()
}

/// Which of a day's values the series should rest on.
#[derive(Debug, Clone, Copy)]
pub enum Right {
    Price,
    BothPrices,
    Pnl,
    /// The changes in the price, to one who is short.
    Rises,
}

impl Right {
    /// The ES of each series, in rising order, from a direct calculation.
    pub fn shortfalls(self) -> Vec<f64> {
        let es = |loss: fn(&Day, &Day) -> f64| {
            let mut losses: Vec<f64> = days().windows(2).map(|pair| loss(&pair[0], &pair[1])).collect();
            Risk::of(&mut losses, Level::new(0.9).unwrap()).unwrap().es
        };
        let price = es(|_, day| -day.change);
        let mut all = match self {
            Self::Price => vec![price],
            Self::BothPrices => vec![price, es(|before, day| (before.other / day.other).ln())],
            Self::Pnl => vec![es(|_, day| -day.pnl)],
            Self::Rises => vec![es(|before, day| day.price - before.price)],
        };
        all.sort_by(f64::total_cmp);
        all
    }

    #[track_caller]
    fn assert_is(self, mut found: Vec<f64>, case: &str) {
        found.sort_by(f64::total_cmp);
        let expected = self.shortfalls();
        let is_close =
            found.len() == expected.len() && found.iter().zip(&expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-4);
        assert!(is_close, "{found:?} against {expected:?} for {case:.300}");
    }

    #[track_caller]
    pub fn assert_replayed(self, args: &[&str], case: &str) {
        let rows = Scratch::new().estimates(&[args, &SETTINGS].concat());
        let last: std::collections::HashMap<_, f64> =
            rows.iter().map(|row| (&row[1], row[4].parse().unwrap())).collect();
        self.assert_is(last.into_values().collect(), case);
    }
}

pub fn table(header: &str, row: impl FnMut(&Day) -> String) -> String {
    format!("{header}\n{}\n", days().iter().map(row).collect::<Vec<_>>().join("\n")).trim_start().to_owned()
}

fn newest_first(text: String, header_lines: usize) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines[header_lines..].reverse();
    lines.concat()
}

fn dated(format: &str) -> String {
    table("Date;Close", |day| format!("{};{}", day.date(format), day.price))
}

fn timed(format: &str) -> String {
    table("time;close", |day| format!("{};{}", day.minute("2024-03-14T14:30", 1, format), day.price))
}

fn long(label: &str) -> String {
    table(&format!("{label},date,price"), |day| format!("A,{0},{1}\nB,{0},{2}", day.iso(), day.price, day.other))
}

/// Tables in order of time that need no option, and what they hold.
fn plain_cases() -> Vec<(String, Right)> {
    use Right::*;
    let prices = |header: &str| table(header, |day| format!("{},{},{}", day.iso(), day.price, day.other));
    let german = |day: &Day| day.date("%-d. %b %Y").replace("Mar", "Mär");
    let subtotal = |day: &Day| if day.time.day() == 31 { day.date("\n%b %Y,999999") } else { String::new() };
    vec![
        (
            table("Date,Symbol,Series,Close", |day| {
                format!("{0},A,EQ,{1}\n{0},B,EQ,{2}", day.iso(), day.price, day.other)
            }),
            BothPrices,
        ),
        (
            table("Date,Hour,Price", |day| {
                format!("2023-01-0{},{},{}", 2 + day.index / 24, 1 + day.index % 24, day.price)
            }),
            Price,
        ),
        (table("Year,Month,Day,Close", |day| format!("{},{}", day.date("%Y,%-m,%-d"), day.price)), Price),
        (
            table("DATE,TIME_M,SYM_ROOT,PRICE", |day| {
                format!("{},A,{}", day.minute("2024-03-05T14:30", 1, "%Y%m%d,%T.5"), day.price)
            }),
            Price,
        ),
        (table("close,window_start", |day| format!("{},{}000000", day.price, day.millis())), Price),
        (table("date,price", |day| format!("{},{}", 44_928 + day.index, day.price)), Price),
        (table("", |day| format!(r#"{{"date": "{}", "open": 1.5, "close": {}}}"#, day.iso(), day.price)), Price),
        (
            table("", |day| {
                format!(
                    r#"{{"series":" A","time":{},"bid":{},"ask":{}}}"#,
                    day.millis(),
                    day.price - 0.5,
                    day.price + 0.5
                )
            }),
            Price,
        ),
        (
            table("Date,Ask,Bid,AskVolume", |day| format!("{},{},{},3", day.iso(), day.price + 1.0, day.price - 1.0)),
            Price,
        ),
        (
            table("Date,Close Price,Adjusted Close Price", |day| format!("{},{},{}", day.iso(), day.other, day.price)),
            Price,
        ),
        (
            table("日期,股票代码,开盘,收盘", |day| {
                format!("{},600000,{},{}", day.date("%Y年%-m月%-d日"), day.other, day.price)
            }),
            Price,
        ),
        (table("Date,Return (bps)", |day| format!("{},{:.3}", day.iso(), 1e4 * day.change)), Price),
        (table("Date,Note,Close", |day| format!("{},\"two\n\n\"\"lines\"\", or 3\",{}", day.iso(), day.price)), Price),
        (table("Date,PnL", |day| format!("{},{}k{}", day.iso(), day.pnl / 1000.0, subtotal(day))), Pnl),
        (table("date;pnl", |day| format!("{};{},00", day.date("%d.%m.%Y"), day.pnl)), Pnl),
        (table("Date;Close", |day| format!("{};{}", german(day), day.price)), Price),
        (
            table("A Equity,,,B Equity,\nDate,PX_LAST,,Date,PX_LAST", |day| {
                format!("{},{},,{},{}", day.iso(), day.price, day.date("2022-%m-%d"), day.other)
            }),
            BothPrices,
        ),
        (prices(",A US Equity,B LN Equity\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST"), BothPrices),
        (prices("Date,A.L,B.O"), BothPrices),
        (table("", |day| format!(r#"{{"series":"A","time":{},"price":{}}}"#, day.date("%Y%m%d"), day.price)), Price),
        (prices("Date,LOW.N,ABC.PL"), BothPrices),
        (prices("Date,ABC,NAV"), BothPrices),
        (prices("Date,PNL.L,C"), BothPrices),
        (prices("Date,A.Adjusted,A.Close"), Price),
        (prices("Date,Close (adjusted),Close"), Price),
        (prices("Datum,Bereinigter Schluss,Schluss"), Price),
        (prices(",Close\n,A,B\nDate"), BothPrices),
        (table("99% VaR (ET) on a net basis\nDate,Return", |day| format!("{},{}", day.iso(), day.change)), Price),
        (
            table("Date,Symbol,Currency,Side,Price", |day| {
                let side = ["buy", "sell"][day.index % 2];
                format!("{0},A,USD,{side},${1}\n{0},B,EUR,{side},€{2}", day.iso(), day.price, day.other)
            }),
            BothPrices,
        ),
        (table("Date,P&L (since inception)", |day| format!("{},{}", day.iso(), day.total())), Pnl),
        (dated("%d%b%Y"), Price),
        (dated("%F").replace("2023-02-01", "2023;5\nQ1 2023;5\n2023-02-01"), Price),
        (dated("%F").replace('\n', "\r"), Price),
        (dated("%a, %d %b %Y"), Price),
        (dated("%m/%d/67"), Price),
        (timed("%d.%m.%Y %T.000 GMT+0100"), Price),
        (timed("%Y%m%d %T US/Eastern"), Price),
        (timed("%Y%m%d %H%M%S065"), Price),
        (timed("%Y.%m.%dD%T.000000000"), Price),
    ]
}

/// Tables in order of time that must be stopped, the advice that the stop must hold, and what following it gives.
fn doubtful_cases() -> Vec<(String, &'static str, Right)> {
    use Right::*;
    let one = |name: &str, value: fn(&Day) -> String| {
        table(&format!("Date;{name}"), |day| format!("{};{}", day.iso(), value(day)))
    };
    let ticks = |day: &Day| {
        format!("{0}:10,A,{1}\n{0}:30,B,{2}", day.minute("2024-03-05T14:30", 1, "%F %R"), day.price, day.other)
    };
    let grouped =
        |day: &Day| if day.pnl.abs() < 1000.0 { day.pnl.to_string() } else { format!("{:.3}", day.pnl / 1000.0) };
    let bar =
        |day: &Day| format!("{},{},{},{},{}", day.iso(), day.price - 0.1, day.price + 0.5, day.price - 0.5, day.price);
    let percent = |header| table(header, |day| format!("{},{}", day.iso(), 100.0 * day.change));
    let labelled = |header, labels: [&str; 2]| {
        table(header, |day| format!("{},{},{}", day.iso(), labels[day.index % 2], day.price))
    };
    vec![
        (long("asset"), "--series-column \"asset\"", BothPrices),
        (
            long("pair").replace('\n', ",spot\n").replacen("spot", "instrument", 1),
            "--series-column \"pair\"",
            BothPrices,
        ),
        (
            table("what,date,price", |day| format!("A,{},{}", day.date("2022-%m-%d"), day.price))
                + &table("", |day| format!("B,{},{}", day.iso(), day.other)),
            "--series-column \"what\"",
            BothPrices,
        ),
        (dated("%d%m%Y").replace("\n0", "\n"), "--time-format %d%m%Y", Price),
        (long("what"), "--series-column \"what\"", BothPrices),
        (table("time,what,price", ticks), "--series-column \"what\"", BothPrices),
        (
            table("Date,Slot,Price", |day| format!("2023-01-0{},{},{}", 2 + day.index / 12, day.index % 12, day.price)),
            "--time-column none",
            Price,
        ),
        (table("when,close", |day| format!("{},{}", day.date("d%j of %Y"), day.price)), "--time-column none", Price),
        (
            table("Date,Close", |day| {
                format!("{},{}", day.date(if day.time.day() > 12 { "%F" } else { "%Y-%d-%m" }), day.price)
            }),
            "--date-order swapped",
            Price,
        ),
        (dated("%y/%m/%d"), "--date-order ymd", Price),
        (dated("%y%m%d"), "--time-format %y%m%d", Price),
        (dated("%d%m%Y"), "--time-format %d%m%Y", Price),
        (one("YTD P&L", |day| day.total().to_string()), "--kind cumulative_pnl", Pnl),
        (one("P&L", |day| day.total().to_string()), "--kind cumulative_pnl", Pnl),
        (one("Verlust", |day| (-day.pnl).to_string()), "--divide-by=-1", Pnl),
        (percent("Returns in percent\nDate,return"), "--unit percent", Price),
        (labelled("Date,Side,Price", ["Bid", "Ask"]), "--ignore \"Side\"", Price),
        (labelled("Date,Ccy,Price", ["USD", "USDC"]), "--ignore \"Ccy\"", Price),
        (
            table("Date,Currency,Close", |day| format!("{0},USD,{1}\n{0},JPY,{2}", day.iso(), day.price, day.other)),
            "--series-column \"Currency\"",
            BothPrices,
        ),
        (table("Date,Price,PnL", |day| format!("{},{},{}", day.iso(), day.price, day.pnl)), "--column \"PnL\"", Pnl),
        (table("Date,Alku,Ylin,Alin,Loppu", bar), "--column", Price),
        (one("Loss", |day| (-day.pnl).to_string()), "--divide-by=-1", Pnl),
        (one("Desk", |day| day.pnl.to_string()), "--kind pnl", Pnl),
        (one("pnl", grouped), "--decimal comma", Pnl),
        (one("A", |day| format!("{:.8}", 1.0 + day.change)), "--kind return --add=-1", Price),
        (one("Close", |day| day.change.to_string()), "--kind return", Price),
        (one("Return", |day| format!("{:.2}", 1e4 * day.change)), "--unit bps", Price),
        (
            one("Price", |day| format!("{}-{:02}", day.price.floor(), 32.0 * day.price.fract())),
            "--decimal 32nds",
            Price,
        ),
    ]
}

/// The options that follow the advice. One that names no column is completed with the last.
fn arguments(advice: &str) -> Vec<String> {
    let advice = if advice == "--column" { "--column Loppu" } else { advice };
    advice.replace('"', "").split([' ', '=']).map(str::to_owned).collect()
}

#[track_caller]
fn assert_advice_works(text: &str, advice: &str, right: Right) {
    let scratch = Scratch::new();
    let (file, arguments) = (scratch.write("case.csv", text), arguments(advice));
    assert_holds(&fails(&["replay", &file]), &["case.csv", advice]);
    right.assert_replayed(&[&file].into_iter().chain(&arguments).map(String::as_str).collect::<Vec<_>>(), text);
}

#[test]
fn layouts_that_people_keep_are_read_unaided() {
    let scratch = Scratch::new();
    let unordered = [
        newest_first(table("o,c,t", |day| format!("{},{},{}", day.other, day.price, day.millis())), 1),
        newest_first(table("", |day| format!(r#"{{"series":"A","date":"{}","price":{}}}"#, day.iso(), day.price)), 0),
    ];
    for (text, right) in plain_cases().into_iter().chain(unordered.map(|text| (text, Right::Price))) {
        let file = scratch.write("case.csv", &text);
        right.assert_replayed(&[&file], &text);
        assert_holds(&succeeds(&["replay", &file]), &["No rows were skipped"]);
    }
}

#[test]
fn each_stop_names_an_option_that_gives_the_right_figures() {
    let pence = |day: &Day| if (20..23).contains(&day.index) { day.price } else { 100.0 * day.price };
    let clocks_back = |day: &Day| {
        let time = "2023-11-05T03:00Z".parse::<jiff::Timestamp>().unwrap() + (5 * day.index as i64).minutes();
        format!("{},{}", time.in_tz("America/New_York").unwrap().strftime("%F %T"), day.price)
    };
    let unknown_unit = |day: &Day| {
        format!("{},{}{}", day.iso(), day.pnl, if day.index.is_multiple_of(5) { "\n2022-01-01,1 lakh" } else { "" })
    };
    let files_only = [
        (table("time,close", clocks_back), "--zone America/New_York", Right::Price),
        (
            table("Date,10Y Yield", |day| format!("{},{}", day.iso(), day.price)),
            "--returns difference --side short",
            Right::Rises,
        ),
        (
            table("Date,US 10Y", |day| format!("{},{}", day.iso(), day.price)),
            "--returns difference --side short",
            Right::Rises,
        ),
        (
            table("Date,Bund", |day| format!("{},{}%", day.iso(), 100.0 * day.price)),
            "--returns difference --side short",
            Right::Rises,
        ),
        (table("Date,Close", |day| format!("{},{}", day.iso(), pence(day))), "--unit-jumps undo", Right::Price),
        (table("Date,PnL", |day| format!("{0},7\n{0},{1}", day.iso(), day.pnl - 7.0)), "--bar 1d", Right::Pnl),
        (
            table("Date,Close", |day| format!("{0},{1}\n{0},{2}", day.iso(), day.price + 1.0, day.price)),
            "--allow-repeats",
            Right::Price,
        ),
        (
            table("Date,PnL", |day| format!("{},{}", day.iso(), day.pnl)) + "2023-03-03,-999999\n",
            "--missing=-999999",
            Right::Pnl,
        ),
        (
            table("Date,return\n,%", |day| format!("{},{}", day.iso(), 100.0 * day.change)),
            "--unit percent",
            Right::Price,
        ),
        (table("Date,PnL", unknown_unit), "--allow-skips", Right::Pnl),
    ];
    for (text, advice, right) in doubtful_cases().into_iter().chain(files_only) {
        assert_advice_works(&text, advice, right);
    }
}

#[test]
fn amounts_that_are_not_of_one_sort_stop_a_file() {
    let scratch = Scratch::new();
    let refused = |header, cells: fn(&Day) -> String, cause| {
        let text = table(header, |day| format!("{},{}", day.iso(), cells(day)));
        assert_holds(&fails(&["replay", &scratch.write("case.csv", text)]), &[cause]);
    };
    refused("Date,Profit,Loss", |day| format!("{},{}", day.pnl.max(0.0), (-day.pnl).max(0.0)), "losses or signs");
    refused("Date,PnL,Dr/Cr", |day| format!("{},{}", day.pnl.abs(), if day.pnl < 0.0 { 'D' } else { 'C' }), "signs");
    refused("Date,PnL,Won", |day| format!("{},{}", day.pnl.abs(), day.pnl > 0.0), "holds no loss");
    refused("Date,PnL", |day| format!("{}{}", ["$", "¥"][day.index % 2], day.pnl), "one currency");
    refused("Date,PnL,Note", |day| format!("{},{}", day.pnl, if day.index == 40 { "Total" } else { "" }), "line 42");
}

#[test]
fn a_stated_zone_or_an_unusual_count_stops_a_file_until_its_times_are_right() {
    let scratch = Scratch::new();
    let zoned = |header, zone| {
        table(header, |day| format!("{},{}{zone}", day.minute("2024-03-05T14:30", 1, "%F %T"), day.price))
    };
    let counted = |count: fn(&Day) -> i64| table("Date,Close", |day| format!("{},{}", count(day), day.price));
    for (text, advice, last) in [
        (zoned("Time (ET),Close", ""), "--zone America/New_York", "2024-03-05T20:29"),
        (zoned("All times are EST\nTime,Close", ""), "--zone America/New_York", "2024-03-05T20:29"),
        (zoned("Time,Close,Timezone", ",Asia/Tokyo"), "--time-column \"Time,Timezone\"", "2024-03-05T06:29"),
        (counted(|day| day.millis() / 86_400_000), "--time-unit days --date 1970-01-01", "2023-03-02"),
        (counted(|day| 10_000 * (day.millis() + 62_135_596_800_000)), "--time-unit ticks", "2023-03-02"),
    ] {
        assert_advice_works(&text, advice, Right::Price);
        let (file, options) = (scratch.write("case.csv", &text), arguments(advice));
        let args: Vec<&str> = [&file].into_iter().chain(&options).map(String::as_str).chain(SETTINGS).collect();
        assert_holds(&scratch.estimates(&args).last().unwrap()[0], &[last]);
    }
}

#[test]
fn an_identifier_is_not_taken_for_an_epoch() {
    let scratch = Scratch::new();
    let trades = table("", |day| format!("{},{},{}", 1_700_000_000 + day.index, day.price, day.millis()));
    Right::Price.assert_replayed(&[&scratch.write("a.csv", &trades), "--column", "2"], &trades);
    assert_advice_works(
        &table("", |day| format!("{},{}", 1_700_000_000 + day.index, day.price)),
        "--time-column none",
        Right::Price,
    );
}

#[test]
fn a_constant_column_does_not_merge_files_and_json_takes_options() {
    let scratch = Scratch::new();
    let file = |name, price: fn(&Day) -> f64| {
        scratch.write(name, table("Date,series,close", |day| format!("{},EQ,{}", day.iso(), price(day))))
    };
    Right::BothPrices
        .assert_replayed(&[&file("a.csv", |day| day.price), &file("b.csv", |day| day.other)], "share classes");
    let json = table("", |day| {
        format!(r#"{{"at":"{}","series":"A","price":{},"mine":{}}}"#, day.date("%j/%Y"), day.other, day.price)
    });
    let args = [
        &scratch.write("a.jsonl", &json),
        "--column",
        "mine",
        "--time-column",
        "at",
        "--time-format",
        "%j/%Y",
        "--name",
        "B",
    ];
    Right::Price.assert_replayed(&args, &json);
    assert_holds(&succeeds(&[&["replay"], &args[..]].concat()), &["B: 59 returns of 1d, to 2023-03-02"]);
}

const LIVE_SETTINGS: &str = "[defaults]\nwindow = 59\nlevels = [0.9]\n";

/// The ES of every series that has all its returns.
fn live_shortfalls(daemon: &Daemon) -> Vec<f64> {
    let all = daemon.json("/api/v1/series");
    let complete = all.as_array().unwrap().iter().filter(|series| series["observations"].as_u64() >= Some(59));
    complete.map(|series| series["levels"][0]["es"].as_f64().unwrap()).collect()
}

fn remove_all_series(daemon: &Daemon) {
    for series in daemon.json("/api/v1/series").as_array().unwrap() {
        let name = series["series"].as_str().unwrap().replace(' ', "%20");
        assert!(daemon.call("DELETE", &format!("/api/v1/series/{name}"), &[], "").0 < 300);
    }
}

#[test]
fn a_request_is_read_or_refused_as_a_file_is() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, LIVE_SETTINGS);
    let post = |query: &str, text: &str| daemon.call("POST", &format!("/api/v1/ticks?series=X{query}"), &[], text);
    let assert_read = |query: &str, text: &str, right: Right| {
        assert_holds(&post(query, text).1, &["\"rejected\":0"]);
        right.assert_is(live_shortfalls(&daemon), text);
        remove_all_series(&daemon);
    };
    plain_cases().into_iter().for_each(|(text, right)| assert_read("", &text, right));
    for (text, advice, right) in doubtful_cases() {
        let (status, answer) = post("", &text);
        assert_eq!((status, daemon.get("/api/v1/series").trim()), (422, "[]"), "{answer} for {text:.200}");
        assert_holds(&answer.replace("\\\"", "\""), &[advice]);
        let parameter =
            |pair: &[String]| format!("&{}={}", pair[0][2..].replace('-', "_"), pair[1].replace('%', "%25"));
        // Live rows without times take their arrival time, so they cannot stand for a history.
        if advice != "--time-column none" {
            assert_read(&arguments(advice).chunks(2).map(parameter).collect::<String>(), &text, right);
        }
    }
    let odd_values = "Date,A,B\n2023-01-02,1,2\n2023-01-03,1,2\n2023-01-04,0,2\n2023-01-05,1,-999\n2023-01-06,1,2\n";
    let odd_values = (10..15).fold(odd_values.to_owned(), |text, day| text + &format!("2023-01-{day},1,2\n"));
    assert_holds(&post("", &odd_values).1, &["\"accepted\":18", "\"rejected\":2", "--missing=-999"]);
    assert_eq!(post("&colum=Close", &dated("%F")).0, 400);
}

#[test]
fn live_rows_are_not_taken_before_they_are_enough_to_be_checked() {
    let home = Scratch::new();
    let rows = |text: &str, count: usize| text.split_inclusive('\n').take(1 + count).collect::<String>();
    let percent = table("Date,Daily Return", |day| format!("{},{}", day.iso(), 100.0 * day.change));
    let prices = table("Date,Fund", |day| format!("{},{}", day.iso(), day.price));
    let path = home.write("feed.csv", rows(&prices, 3));
    let daemon = Daemon::start(&home, &format!("{LIVE_SETTINGS}[[follow]]\nname = 'F'\npath = 'feed.csv'\n"));
    let post = |query: &str, text: &str| daemon.call("POST", &format!("/api/v1/ticks?series=X{query}"), &[], text);
    daemon.await_log("whether");
    for (text, advice) in [(&percent, "--unit percent"), (&prices, "--kind price")] {
        let (status, answer) = post("", &rows(text, 1));
        assert_eq!((status, daemon.get("/api/v1/series").trim()), (422, "[]"));
        assert_holds(&answer, &[advice]);
    }
    assert_holds(&post("", "Date,Yield\n2023-01-02,3.9\n").1, &["in the config", "--kind price"]);
    assert_holds(&post("&unit=percent", &rows(&percent, 1)).1, &["\"accepted\":1"]);

    // The followed file loses none of the rows that waited, and its successor need not prove itself again.
    std::fs::write(&path, &prices).unwrap();
    daemon.await_metric("records_total", 1 + ROWS);
    std::fs::rename(&path, home.path("feed.1")).unwrap();
    home.write("feed.csv", format!("Date,Fund\n2023-03-03,{}\n", days()[ROWS - 1].price));
    daemon.await_metric("records_total", 2 + ROWS);
}

#[test]
fn a_followed_file_stops_where_it_turns_doubtful_and_loses_nothing() {
    let (home, text) = (Scratch::new(), long("asset"));
    let config = format!("{LIVE_SETTINGS}[[follow]]\nname = 'X'\npath = 'feed.csv'\n");
    let path = home.write("feed.csv", text.split_inclusive('\n').take(2).collect::<String>());
    let daemon = Daemon::start(&home, &config);
    daemon.await_metric("records_total", 1);
    let mut file = std::fs::File::options().append(true).open(path).unwrap();
    std::io::Write::write_all(&mut file, text.split_inclusive('\n').skip(2).collect::<String>().as_bytes()).unwrap();
    daemon.await_log("--series-column");
    daemon.await_metric("source_up{source=\"X\"}", 0);
    assert_eq!(daemon.metric("records_total"), Some(1.0));
    drop(daemon);
    Daemon::start(&home, &(config + "read = { series_column = 'asset' }")).await_metric("records_total", 2 * ROWS);
}

#[test]
fn followed_files_are_read_as_replay_reads_them() {
    let (home, mut config) = (Scratch::new(), LIVE_SETTINGS.to_owned());
    let profits = table("date;Gewinn in €;pnl", |day| format!("{};1;{},00", day.date("%d.%m.%Y"), day.pnl));
    let cases = [
        (encoding_rs::WINDOWS_1252.encode(&profits).0.into_owned(), "encoding = 'latin1'"),
        (profits.replace('\n', "\r").into_bytes(), ""),
    ];
    for (index, (bytes, read)) in cases.into_iter().enumerate() {
        home.write(&format!("{index}.csv"), bytes);
        config += &format!("[[follow]]\nname = 'F{index}'\npath = '{index}.csv'\nread = {{ {read} }}\n");
    }
    let daemon = Daemon::start(&home, &config);
    daemon.await_metric("records_total", 2 * ROWS);
    let found = eventually("both series", || Some(live_shortfalls(&daemon)).filter(|found| found.len() == 2));
    found.into_iter().for_each(|es| Right::Pnl.assert_is(vec![es], &profits));
}

#[test]
fn a_stream_takes_its_time_from_any_key_or_column_that_holds_it() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, LIVE_SETTINGS);
    daemon.send_over_tcp(&table("", |day| format!(r#"{{"symbol":"A","date":"{}","pnl":{}}}"#, day.iso(), day.pnl)));
    daemon.send_over_tcp(&table("ticker,pnl,window_start", |day| format!("B,{},{}", day.pnl, day.millis())));
    daemon.await_metric("records_total", 2 * ROWS);
    for name in ["A", "B"] {
        assert_eq!(daemon.json(&format!("/api/v1/series/{name}"))["last_time"], "2023-03-02T00:00:00Z");
    }
    daemon.send_over_tcp("{\"series\":\"C\",\"day\":\"the 2nd\",\"pnl\":1}\n");
    daemon.await_metric("records_rejected_total{reason=\"missing_field\"}", 1);
}
