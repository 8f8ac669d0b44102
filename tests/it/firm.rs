//! A firm with a foreign stock, a bond and a coin: its figures on real markets, and what its people do to them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    access::USERS,
    support::{Daemon, Scratch, assert_holds, eventually, own_file, own_text, shared_data, succeeds, until},
};

const WINDOW: usize = 250;
const CONFIG: &str = "
[defaults]
window = 250
levels = [0.98]
[[series]]
match = 'BOND'
returns = 'difference'
[[book]]
name = 'FIRM'
positions_file = 'positions.csv'
[[scenario]]
name = 'March 2020'
from = 2020-02-20
to = 2020-03-23
[[scenario]]
name = 'supposed'
moves = { STOCK = -0.2, EURUSD = -0.1, BOND = -3 }
";
const POSITIONS: &str = "book,series,quantity,amount,multiplier,fx
EQUITIES,STOCK,30000,,10,EURUSD
MACRO,BOND,,40000,,
MACRO,COIN,20,,,
";

/// Closes by date.
type Closes = BTreeMap<String, f64>;

/// Each series keeps its own calendar. The stock is a fund's price, which stands in for one in euros.
struct Markets([(&'static str, Closes); 4]);

impl Markets {
    fn load() -> Option<Self> {
        let closes = |file: &str, column: &str| {
            let file = std::fs::File::open(shared_data(&format!("markets/{file}.csv.gz"))?).unwrap();
            let mut reader = csv::Reader::from_reader(flate2::read::GzDecoder::new(file));
            let at = reader.headers().unwrap().iter().position(|name| name == column).unwrap();
            let rows =
                reader.records().map(Result::unwrap).filter(|row| ("2020-01-02".."2021-06-12").contains(&&row[0]));
            Some(rows.filter_map(|row| Some((row[0].to_owned(), row[at].parse().ok()?))).collect::<Closes>())
        };
        Some(Self([
            ("STOCK", closes("equity_etfs", "EWI")?),
            ("EURUSD", closes("fx", "USD")?),
            ("BOND", closes("bond_etfs", "IEF")?),
            ("COIN", closes("crypto", "BTCUSD")?),
        ]))
    }

    fn csv(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let rows =
            self.0.iter().flat_map(|(name, closes)| closes.iter().map(move |(day, it)| format!("{day},{name},{it}\n")));
        let mut rows: Vec<String> = rows.filter(|row| is_wanted(&row[..10])).collect();
        rows.sort();
        "date,series,price\n".to_owned() + &rows.concat()
    }

    /// The latest closes on that day.
    fn on(&self, day: &str) -> [f64; 4] {
        self.0.each_ref().map(|(_, closes)| *closes.range(..=day.to_owned()).next_back().unwrap().1)
    }

    /// What today's stock, bond and coin would have lost from one day to another.
    fn losses(&self, shares: f64, from: &str, to: &str) -> [f64; 3] {
        let (today, from, to) = (self.on("9999"), self.on(from), self.on(to));
        [
            shares * today[0] * today[1] * (1.0 - to[0] * to[1] / (from[0] * from[1])),
            40_000.0 * (from[2] - to[2]),
            20.0 * today[3] * (1.0 - to[3] / from[3]),
        ]
    }

    /// The losses on each of the stock's trading days, with its date.
    fn days(&self, shares: f64) -> Vec<(&str, [f64; 3])> {
        let days: Vec<&String> = self.0[0].1.keys().skip(5).collect();
        days.windows(2).map(|pair| (&**pair[1], self.losses(shares, pair[0], pair[1]))).collect()
    }

    /// The worst 2% of the window by `loss`, worst first.
    fn tail(&self, shares: f64, loss: fn(&[f64; 3]) -> f64) -> Vec<(&str, [f64; 3])> {
        let mut days: Vec<_> = self.days(shares).into_iter().rev().take(WINDOW).collect();
        days.sort_by(|left, right| loss(&right.1).total_cmp(&loss(&left.1)));
        days[..WINDOW / 50].to_vec()
    }
}

fn total(parts: &[f64; 3]) -> f64 {
    parts.iter().sum()
}

fn mean(tail: &[(&str, [f64; 3])], loss: fn(&[f64; 3]) -> f64) -> f64 {
    tail.iter().map(|day| loss(&day.1)).sum::<f64>() / tail.len() as f64
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!(
        found.as_f64().is_some_and(|it| (it - expected).abs() <= 1e-6 * expected.abs()),
        "{found} is not {expected}"
    );
}

#[track_caller]
fn assert_firm_is_naive(firm: &Value, markets: &Markets, shares: f64) {
    let (tail, stock) = (markets.tail(shares, total), |parts: &[f64; 3]| parts[0]);
    assert_close(&firm["levels"][0]["es"], mean(&tail, total));
    assert_close(&firm["holdings"][0]["es_contributions"][0], mean(&tail, stock));
    assert_close(&firm["holdings"][0]["standalone_es"], mean(&markets.tail(shares, stock), stock));
    assert_close(&firm["instruments"][0]["marginal_es"], mean(&tail, |parts| parts[1]) / 40_000.0);
    assert_close(&firm["worst_periods"][0]["loss"], total(&tail[0].1));
    assert_holds(firm["worst_periods"][0]["time"].as_str().unwrap(), &[tail[0].0]);

    let (crash, supposed, today) = (&firm["stress"][0], &firm["stress"][1], markets.on("9999"));
    let within = markets.days(shares).into_iter().filter(|day| ("2020-02-20"..="2020-03-23").contains(&day.0));
    assert_close(&crash["loss"], total(&markets.losses(shares, "2020-02-19", "2020-03-23")));
    assert_close(&crash["es"], within.map(|day| total(&day.1)).fold(0.0, f64::max));
    assert_close(&supposed["loss"], shares * today[0] * today[1] * 0.28 + 120_000.0);
    assert_eq!([&crash["without_data"], &supposed["without_data"]], [&json!([]), &json!(["COIN"])]);
}

/// What `replay --summary` writes.
fn replay(home: &Scratch, prices: &str, config: &str) -> Value {
    succeeds(&["replay", prices, "--config", config, "--summary", &home.path("summary.json")]);
    serde_json::from_str(&home.read("summary.json")).unwrap()
}

#[test]
fn on_real_markets_a_live_firm_and_its_replay_equal_a_naive_calculation() {
    let Some(markets) = Markets::load() else { return };
    let home = Scratch::new();
    home.write("positions.csv", POSITIONS);
    home.write("history.csv", markets.csv(|day| day < "2021-05-17"));
    let config = format!("{CONFIG}[[history]]\nfiles = ['history.csv']");
    let mut daemon = Daemon::start(&home, &config);
    let summary = replay(&home, &home.write("all.csv", markets.csv(|_| true)), &home.path("config.toml"));
    assert_firm_is_naive(&summary["books"][1], &markets, 300_000.0);

    for day in markets.0[3].1.keys().filter(|day| day.as_str() >= "2021-05-17") {
        daemon.post(&markets.csv(|other| other == day));
    }
    for _ in 0..2 {
        for replayed in summary["books"].as_array().unwrap() {
            let book = || daemon.json(&format!("/api/v1/books/{}", replayed["series"].as_str().unwrap()));
            let live =
                eventually("the last day", || Some(book()).filter(|it| it["last_time"] == replayed["last_time"]));
            for figure in ["/levels/0/var", "/levels/0/es", "/ten_periods/0/es", "/stress/0/loss"] {
                assert_close(live.pointer(figure).unwrap(), replayed.pointer(figure).unwrap().as_f64().unwrap());
            }
        }
        let trade = json!({ "trades": { "STOCK": { "quantity": 15_000 } } }).to_string();
        let answer: Value =
            serde_json::from_str(&daemon.call("POST", "/api/v1/books/EQUITIES/what-if", &[], &trade).1).unwrap();
        assert_firm_is_naive(&answer["above"][0]["after"], &markets, 450_000.0);
        assert_firm_is_naive(&daemon.json("/api/v1/books/FIRM"), &markets, 300_000.0);
        // The second round has only the stored state.
        assert!(daemon.stop().success());
        daemon = Daemon::start(&home, CONFIG);
    }
}

/// The example's config, with its files in `home`.
fn example(home: &Scratch) -> String {
    ["history.csv", "positions.csv"]
        .iter()
        .for_each(|name| _ = home.write(name, own_text(&format!("config/firm/{name}"))));
    own_text("config/firm/firm.toml")
}

fn es(daemon: &Daemon) -> Value {
    daemon.json("/api/v1/books/FIRM")["levels"][0]["es"].clone()
}

/// The firm's ES in a new daemon that has only ever had that history.
fn fresh_es(config: &str, history: &str) -> f64 {
    let home = Scratch::new();
    example(&home);
    home.write("history.csv", history);
    es(&Daemon::start(&home, config)).as_f64().unwrap()
}

/// The history with the prices of US.ACME multiplied by `factor` on the days that `is_changed`.
fn scaled(history: &str, factor: f64, is_changed: impl Fn(&str) -> bool) -> String {
    let change = |line: &str| {
        let mut cells: Vec<String> = line.split(',').map(str::to_owned).collect();
        if let Some(price) = cells[2].parse::<f64>().ok().filter(|_| is_changed(&cells[0])) {
            cells[2] = (price * factor).to_string();
        }
        cells.join(",") + "\n"
    };
    history.lines().map(change).collect()
}

#[test]
fn the_example_runs_as_it_stands_with_every_book_priced_and_within_its_limits() {
    let (home, config) = (Scratch::new(), own_file("config/firm/firm.toml").display().to_string());
    let run = ["run", "--config", &config, "--state-dir", &home.path("state"), "--listen", "127.0.0.1:0"];
    let daemon = Daemon::spawn(&mut crate::support::tailwatch(&run));
    for book in ["FIRM", "EQUITIES", "US-STOCKS", "EU-STOCKS", "MACRO"] {
        let live = daemon.json(&format!("/api/v1/books/{book}"));
        assert!(live["levels"][0]["es"].as_f64() > Some(0.0));
        assert_eq!([&live["unpriced_share"], &live["stress"][0]["without_data"]], [&json!(0.0), &json!([])]);
        assert!(live["limits"].as_array().unwrap().iter().all(|limit| limit["state"] == "within"), "{live}");
    }
}

#[test]
fn a_reload_reads_history_that_was_edited_or_that_a_new_scenario_needs() {
    let home = Scratch::new();
    let config = example(&home).replace("window = 500", "window = 250\nreference = 100");
    let daemon = Daemon::start(&home, &config);
    let reload = |count| {
        daemon.signal("HUP");
        until("the reload", || daemon.log().matches("the config was reloaded").count() == count);
        daemon.log().matches("history was read").count()
    };
    assert_eq!(reload(1), 1);

    let (before, edited) = (es(&daemon), scaled(&home.read("history.csv"), 0.85, |day| day == "2026-10-14"));
    home.write("history.csv", &edited);
    assert_eq!(reload(2), 2);
    assert_ne!(es(&daemon), before);
    assert_close(&es(&daemon), fresh_es(&config, &edited));

    home.write("config.toml", config + "[[scenario]]\nname = 'forgotten'\nfrom = 2024-06-03\nto = 2024-06-28\n");
    assert_eq!(reload(3), 3);
    let stress = &daemon.json("/api/v1/books/FIRM")["stress"][2];
    assert_eq!([&stress["periods"], &stress["without_data"]], [&json!(20), &json!([])]);
}

#[test]
fn what_an_operator_does_is_journalled_under_their_name_and_outlives_a_crash() {
    let home = Scratch::new();
    let config =
        example(&home).replace("forecast_es_limit = 300_000", "forecast_es_limit = 1000").replace("800_000", "1000")
            + USERS;
    let right = home.read("history.csv");
    let price: f64 =
        right.lines().find(|row| row.starts_with("2026-06-10")).unwrap().split(',').nth(2).unwrap().parse().unwrap();
    home.write("history.csv", scaled(&scaled(&right, 2.0, |day| day < "2026-09-01"), 0.85, |day| day == "2026-06-10"));
    let mut daemon = Daemon::start(&home, &config);
    let expected = fresh_es(&config, &right);
    assert!(es(&daemon).as_f64() > Some(1.2 * expected));

    let limit = |daemon: &Daemon, book: &str| daemon.json(&format!("/api/v1/books/{book}"))["limits"][0].clone();
    let breach = limit(&daemon, "MACRO")["breach_id"].as_str().unwrap().to_owned();
    let acts = [
        ("series/US.ACME/amend".into(), json!({ "time": "2026-06-10", "price": 2.0 * price, "reason": "bad close" })),
        ("series/US.ACME/split".into(), json!({ "date": "2026-09-01", "ratio": 2, "reason": "announced" })),
        (format!("events/{breach}/acknowledge"), json!({ "note": "known" })),
        (
            "series/FIRM/limit".into(),
            json!({ "measure": "forecast_es", "limit": 5e6, "until": "2200-01-01", "reason": "approved" }),
        ),
    ];
    for (path, body) in acts {
        let post =
            |token| daemon.call("POST", &format!("/api/v1/{path}"), &[("authorization", token)], &body.to_string());
        assert_eq!(post("Bearer token-to-read").0, 403);
        assert_eq!(post("Bearer token-to-operate"), (204, String::new()));
    }
    // The second round reads the uncorrected history again.
    for _ in 0..2 {
        assert_close(&es(&daemon), expected);
        let (raised, known) = (limit(&daemon, "FIRM"), limit(&daemon, "MACRO"));
        assert_eq!([&raised["limit"], &raised["state"]], [&json!(5e6), &json!("within")]);
        assert_eq!([&known["acknowledged"], &known["state"]], [&json!(true), &json!("breached")]);
        let events = daemon.events();
        let is_act = |event: &&Value| {
            ["record_corrected", "acknowledged", "limit_raised"].iter().any(|it| event["event"] == *it)
        };
        let acts: Vec<Value> = events.iter().filter(is_act).map(|it| json!([it["actor"], it["reason"]])).collect();
        assert_eq!(
            json!(acts),
            json!([["desk", "bad close"], ["desk", "announced"], ["desk", null], ["desk", "approved"]])
        );
        drop(daemon);
        daemon = Daemon::start(&home, &config);
    }
}

#[test]
fn a_replay_tells_of_market_wide_losses_in_its_text_and_its_summary() {
    let Some(stocks) = shared_data("markets/us_stocks.csv.gz") else { return };
    let home = Scratch::new();
    let text =
        succeeds(&["replay", &stocks, "--from", "2017-01-01", "--to", "2020-03-16", "--summary", &home.path("s.json")]);
    assert_holds(text.split_once("\nAcross all series\n").unwrap().1, &["  2020-0", "Tail losses are market-wide"]);
    let summary: Value = serde_json::from_str(&home.read("s.json")).unwrap();
    assert_eq!([&summary["time"], &summary["breadth"][0]["watched"]], [&json!("2020-03-16T00:00:00Z"), &json!(60)]);
}
