//! `tailwatch replay`, mostly on real market data.

use std::fs::File;

use serde_json::Value;
use tailwatch::stats::{Level, Risk};

use crate::support::*;

fn events(args: &[&str]) -> Vec<Value> {
    json_lines(&succeeds(&[&["replay", "--format", "json"], args].concat()))
}

fn times(events: &[Value], wanted: impl Fn(&Value) -> bool) -> Vec<&str> {
    events.iter().filter(|event| wanted(event)).map(|event| event["time"].as_str().unwrap()).collect()
}

fn is_rise(event: &Value) -> bool {
    event["event"] == "es_break" && event["direction"] == "up"
}

fn figures(rows: &[Vec<String>], date: &str) -> Vec<f64> {
    rows.iter().rfind(|row| row[0].starts_with(date)).unwrap()[3..].iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn spy_gives_the_reference_estimates() {
    let Some(spy) = shared_data("daily/spy.csv") else { return };
    for (date, window, level, var, es) in [
        ("2008-12-31", "1000", "0.975", 0.0278027048, 0.0515433294),
        ("2008-12-31", "250", "0.99", 0.0816023410, 0.0948750782),
        ("2016-12-30", "100", "0.9", 0.0060368051, 0.0109244898),
    ] {
        let found = figures(
            &Scratch::new().estimates(&[&spy, "--column", "Close", "--window", window, "--level", level]),
            date,
        );
        assert!((found[0] - var).abs() < 1e-9 && (found[1] - es).abs() < 1e-9, "{found:?}");
    }
}

#[test]
fn the_sp500_breaks_in_its_crashes_and_not_in_its_calm_years() {
    let Some(sp500) = shared_data("daily/sp500.csv") else { return };
    for start in ["1900-01-01", "1950-01-01", "1975-06-01"] {
        let events = events(&[&sp500, "--from", start]);
        let rises = times(&events, is_rise);
        for (from, to) in
            [("1987-10-14", "1988"), ("2007-07-24", "2008"), ("2008-09-15", "2008-09-30"), ("2020-02-24", "2020-03-06")]
        {
            assert!(rises.iter().any(|time| (from..to).contains(time)), "from {start}, none after {from}: {rises:?}");
        }
        assert!(rises.iter().filter(|&&time| time > "1950").count() <= 25);
        assert!(!rises.iter().any(|time| ["1993", "2004", "2005", "2017"].contains(&&time[..4])), "{rises:?}");
        let shocks = times(&events, |event| event["event"] == "tail_shock");
        assert!(shocks.contains(&"1987-10-19T00:00:00Z") && shocks.len() < 72, "{shocks:?}");
    }
}

#[test]
fn bands_stay_sensible_in_a_crisis() {
    let Some(sp500) = shared_data("daily/sp500.csv") else { return };
    let rows = Scratch::new().estimates(&[&sp500, "--from", "2000-01-01"]);
    for date in ["2008-10-15", "2020-03-16"] {
        let [_, es, lower, upper, ..] = figures(&rows, date)[..] else { panic!() };
        assert!(0.4 * es < lower && upper < 3.0 * es && upper - es > es - lower, "{date}: {lower} {es} {upper}");
    }
    for row in &rows {
        let [var, es, lower, upper, var_lower, var_upper, ..] = figures(std::slice::from_ref(row), "")[..] else {
            panic!()
        };
        assert!(
            [0.0, var_lower, lower, es, upper].is_sorted() && [var_lower, var, var_upper, upper].is_sorted(),
            "{row:?}"
        );
    }
}

#[test]
fn a_month_of_crypto_minutes_gives_a_handful_of_breaks_and_one_in_its_crash() {
    let Some(filecoin) = shared_data("intraday/FILUSDT-1m-2023-08.csv") else { return };
    let events = events(&[&filecoin]);
    let rises = times(&events, is_rise);
    assert!(rises.len() <= 6 && rises.iter().any(|time| ("2023-08-17T20".."2023-08-18").contains(time)), "{rises:?}");
}

#[test]
fn tied_trades_give_the_one_minute_figures_of_a_direct_calculation() {
    let Some(trades) = shared_data("intraday/bac_trades_2013-10-07.csv") else { return };
    let mut closes = std::collections::BTreeMap::<u64, f64>::new();
    for line in std::fs::read_to_string(&trades).unwrap().lines() {
        let cells: Vec<u64> = line.split(',').take(2).map(|cell| cell.parse().unwrap()).collect();
        if (34_200_000..=57_600_000).contains(&cells[0]) {
            closes.insert(cells[0] / 60_000, cells[1] as f64);
        }
    }
    let closes: Vec<f64> = closes.into_values().collect();
    let direct =
        Risk::of(&mut closes.windows(2).map(|pair| (pair[0] / pair[1]).ln()).collect::<Vec<_>>(), Level::DEFAULT)
            .unwrap();

    let scratch = Scratch::new();
    let config =
        scratch.write("hours.toml", "[defaults.hours]\nzone = 'America/New_York'\nopen = '09:30'\nclose = '16:00'");
    let reading = [
        "--header",
        "time,price",
        "--date",
        "2013-10-07",
        "--time-unit",
        "ms",
        "--zone",
        "America/New_York",
        "--divide-by",
        "10000",
    ];
    let found = figures(&scratch.estimates(&[&[&trades, "--config", &config][..], &reading].concat()), "2013-10-07");
    assert!((found[1] - direct.es).abs() < 1e-12 && (5e-4..3e-3).contains(&found[1]), "{found:?} against {direct:?}");
}

#[test]
fn the_negative_oil_price_is_named_with_the_setting_that_takes_it() {
    let Some(wti) = shared_data("daily/wti.csv") else { return };
    assert_holds(&succeeds(&["replay", &wti]), &["line 8645", "-36.98", "2020-04-20", "--returns difference"]);
    let events = events(&[&wti, "--returns", "difference"]);
    assert!(
        times(&events, |event| event["event"] == "tail_shock" && event["loss"].as_f64() > Some(55.0))
            == ["2020-04-20T00:00:00Z"]
    );
}

#[test]
fn a_book_of_stocks_equals_a_direct_calculation() {
    let Some(stocks) = shared_data("daily/stocks_wide.csv") else { return };
    let text = std::fs::read_to_string(&stocks).unwrap();
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let positions = [("AAPL", 2e6), ("XOM", -1e6), ("JPM", 5e5), ("FB", 7e5)];
    let price = |row: &[&str], name: &str| {
        row[rows[0].iter().position(|&column| column == name).unwrap()].parse::<f64>().unwrap()
    };
    let loss = |pair: &[Vec<&str>]| {
        positions.iter().map(|&(name, amount)| amount * (1.0 - price(&pair[1], name) / price(&pair[0], name))).sum()
    };
    let direct =
        Risk::of(&mut rows[rows.len() - 1001..].windows(2).map(loss).collect::<Vec<f64>>(), Level::DEFAULT).unwrap();

    let scratch = Scratch::new();
    let config = scratch
        .write("book.toml", "[[book]]\nname = 'BOOK'\npositions = { AAPL = 2e6, XOM = -1e6, JPM = 5e5, FB = 7e5 }");
    let mut estimates = scratch.estimates(&[&stocks, "--config", &config, "--every", "100000"]);
    estimates.retain(|row| row[1] == "BOOK");
    let found = figures(&estimates, "2018-04-11");
    assert!(
        (found[0] / direct.var - 1.0).abs() < 1e-9 && (found[1] / direct.es - 1.0).abs() < 1e-9,
        "{found:?} against {direct:?}"
    );
    assert_holds(
        &succeeds(&["replay", &stocks, "--config", &config]),
        &["Unpriced: 0.0%", "Contributions to ES", "Backtest, last 250"],
    );
}

#[test]
fn rows_in_any_order_and_in_any_files_give_the_same_events_as_a_pipe() {
    let (history, scratch) = (History::with_breaks(7, 9000), Scratch::new());
    let expected = history.replayed_events();
    let backwards: String = history.0.iter().rev().cloned().collect();
    let sorted = |mut events: Vec<Value>| {
        events.sort_by_key(|event| event["id"].to_string());
        events
    };
    assert_eq!(sorted(events(&[&scratch.write("backwards.jsonl", backwards)])), sorted(expected.clone()));
    let parts = [0, 1].map(|part| {
        scratch.write(&format!("{part}.jsonl"), history.0.iter().skip(part).step_by(2).cloned().collect::<String>())
    });
    assert_eq!(sorted(events(&[&parts[0], &parts[1]])), sorted(expected.clone()));
    let of_series = |series: usize| history.0.iter().skip(series).step_by(7).cloned();
    let series_by_series = scratch.write("by-series.jsonl", (0..7).flat_map(of_series).collect::<String>());
    assert_eq!(events(&[&series_by_series]), expected);
    assert!(!succeeds(&["replay", &series_by_series]).contains("sorted"), "it was held in memory");
    let own_file = |series: usize| {
        let text: String = if series == 3 { of_series(series).rev().collect() } else { of_series(series).collect() };
        scratch.write(&format!("S{series}.jsonl"), text)
    };
    let own_files: Vec<String> = (0..7).map(own_file).collect();
    assert_eq!(events(&own_files.iter().map(String::as_str).collect::<Vec<_>>()), expected);
    let piped = tailwatch(&["replay", "-", "--format", "json"])
        .stdin(File::open(scratch.write("all", history.text())).unwrap())
        .output()
        .unwrap();
    assert_eq!(json_lines(&String::from_utf8(piped.stdout).unwrap()), expected);
}

#[test]
fn any_number_of_threads_gives_the_bytes_that_one_engine_gives_from_a_pipe() {
    let (mut history, scratch) = (History::with_breaks(12, 6000), Scratch::new());
    // Some rows come twice, and some are no rows.
    history.0.iter_mut().step_by(7001).for_each(|line| *line = format!("{line}{line}nothing\n"));
    let (input, csv, parquet) =
        (scratch.write("in", history.text()), scratch.path("out.csv"), scratch.path("out.parquet"));
    let run = |threads: &str, file: &str, more: &[&str]| {
        let mut command = tailwatch(&[&["replay", file, "--format", "json", "--window", "100"], more].concat());
        let output = command.env("RAYON_NUM_THREADS", threads).stdin(File::open(&input).unwrap()).output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap().replace(file, "-");
        assert!(output.status.success(), "{notes}");
        (String::from_utf8(output.stdout).unwrap(), notes, scratch.read("out.csv"))
    };
    let expected = run("1", "-", &["--estimates", &csv]);
    assert!(expected.0.contains("breadth") && expected.1.contains("Skipped") && expected.2.lines().count() > 70_000);
    for threads in ["1", "5"] {
        assert!(run(threads, &input, &["--estimates", &csv]) == expected, "{threads} threads");
    }

    // The estimates themselves make a Parquet file of several chunks.
    run("5", &input, &["--estimates", &parquet, "--no-bands"]);
    let read_back = |file: &str| run("5", file, &["--column", "forecast_es", "--kind", "price"]).0;
    assert!(!read_back(&csv).is_empty() && read_back(&parquet) == read_back(&csv));
}

#[test]
fn a_report_does_not_change_the_order_of_events() {
    let (history, scratch) = (History::new(24, 1300, |_, day| if day < 1200 { 1.0 } else { 8.0 }), Scratch::new());
    // A bar closes on the next record, so its events come later than the period that they are of.
    let mut prices = [100.0; 24];
    let row = |(index, record): (usize, &Value)| {
        prices[index % 24] *= 1.0 + record["return"].as_f64().unwrap() / 10.0;
        format!("{},S{},{}\n", 1_600_000_020 + index / 24 * 60, index % 24, prices[index % 24])
    };
    let rows: String = json_lines(&history.text()).iter().enumerate().map(row).collect();
    let input = scratch.write("in.csv", format!("time,series,price\n{rows}"));
    let alone = events(&[&input, "--window", "300"]);
    assert!(alone.iter().any(|event| event["event"] == "breadth"));
    assert!(events(&[&input, "--window", "300", "--report", &scratch.path("report.html")]) == alone);
}

#[test]
fn a_market_wide_crash_is_found_late_in_long_series_that_come_one_after_another() {
    let (history, scratch) = (History::new(10, 21_000, |_, day| if day < 20_900 { 1.0 } else { 8.0 }), Scratch::new());
    let by_series: String = (0..10).flat_map(|series| history.0.iter().skip(series).step_by(10).cloned()).collect();
    let mut command = tailwatch(&["replay", &scratch.write("in", by_series), "--format", "json"]);
    let output = command.env("RAYON_NUM_THREADS", "1").output().unwrap();
    let events = json_lines(&String::from_utf8(output.stdout).unwrap());
    assert!(times(&events, |event| event["event"] == "breadth").last() >= Some(&"2058-11"), "{:?}", events.last());
}

#[test]
fn the_range_is_inclusive_and_every_keeps_the_last_row() {
    let scratch = Scratch::new();
    let rows: String = (1..=30).map(|day| format!("2020-01-{day:02}T21:00:00Z,{}\n", 100 + day * day % 7)).collect();
    let file = scratch.write("=A1.csv", format!("date,close\n{rows}"));
    let args =
        [&file, "--window", "10", "--level", "0.9", "--from", "2020-01-05", "--to", "2020-01-25", "--every", "5"];
    let found: Vec<String> =
        scratch.estimates(&args).iter().map(|row| format!("{} {}", &row[0][8..10], row[1])).collect();
    assert_eq!(found, ["18 '=A1", "23 '=A1", "25 '=A1"]);
}

#[test]
fn a_period_is_reported_with_the_figures_and_events_of_the_whole_history() {
    let scratch = Scratch::new();
    let file = scratch.write("a.jsonl", History::with_breaks(2, 900).text());
    let (all_events, all_rows) = (events(&[&file]), scratch.estimates(&[&file]));
    let since = all_events.last().unwrap()["time"].as_str().unwrap();
    let later: Vec<_> = all_events.iter().filter(|event| event["time"].as_str() >= Some(since)).cloned().collect();
    assert!(later.len() < all_events.len());
    assert_eq!(events(&[&file, "--since", since]), later);
    let rows = scratch.estimates(&[&file, "--since", since]);
    assert!(!rows.is_empty() && rows.iter().eq(all_rows.iter().filter(|row| row[0].as_str() >= since)));
    assert_holds(&succeeds(&["replay", &file, "--from", since]), &["give --since"]);
    assert_holds(&fails(&["replay", &file, "--since", "2200-01-01"]), &["no return is from 2200-01-01"]);
}

#[test]
fn mistakes_in_the_options_are_refused_before_anything_is_overwritten() {
    let scratch = Scratch::new();
    let file = scratch.write("a.jsonl", History::with_breaks(1, 30).text());
    assert_holds(&fails(&["replay", &file, "--estimates", &file]), &["is an input"]);
    assert_holds(
        &fails(&["replay", &file, "--estimates", &scratch.path("out"), "--report", &scratch.path("./out")]),
        &["two outputs"],
    );
    assert_holds(&fails(&["replay", &file, "--level", "97.5"]), &["such as 0.975"]);
    assert_holds(&fails(&["replay", &file, "--window", "20"]), &["at least 40"]);
    assert_holds(&succeeds(&["replay", &file]), &["30 returns", "Still warming"]);
}
