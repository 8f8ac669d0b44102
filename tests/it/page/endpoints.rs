//! The listing and the kept history, as a program would read them.

use serde_json::Value;

use super::*;
use crate::support::*;

fn names(views: &Value) -> Vec<String> {
    views.as_array().unwrap().iter().map(|view| view["series"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_pages_of_any_order_hold_each_series_once_and_agree_with_its_figures() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[defaults]\nes_limit = 0.05\n");
    for seed in 0..23 {
        let past =
            if seed % 5 == 0 { crash(seed) } else { returns(seed, if seed % 7 == 1 { 5 } else { 300 }, |_| 1.0) };
        daemon.post(&records(&format!("T{seed}"), &past, 1));
    }
    daemon.post(&(records("T", &[0.01], 1) + &records("AT", &returns(40, 300, |_| 1.0), 900)));
    let list = |query: &str| daemon.json(&format!("/api/v1/series?{query}"));

    for sort in ["worst", "status", "name", "forecast_es", "es", "var", "cusum_ratio", "limit", "loss"] {
        for order in ["usual", "reversed"] {
            let (query, all) = (format!("sort={sort}&order={order}"), list(&format!("sort={sort}&order={order}")));
            let pages = (0..4).flat_map(|page| names(&list(&format!("{query}&limit=7&offset={}", 7 * page))));
            assert_eq!((pages.collect::<Vec<_>>(), names(&all).len()), (names(&all), 25), "{query}");
            let figures = all.as_array().unwrap().iter().map(|view| view["levels"][0][sort].as_f64());
            let sign = if order == "usual" { -1.0 } else { 1.0 };
            assert!(figures.map(|figure| figure.map_or(f64::MAX, |it| sign * it)).is_sorted(), "{query}");
        }
    }
    let overview = daemon.json("/api/v1/overview?limit=3");
    for (status, count) in overview["counts"].as_object().unwrap() {
        let found = list(&format!("status={status}"));
        assert_eq!(names(&found).len(), *count, "{status}");
        assert!(
            found.as_array().unwrap().iter().all(|view| view["status"].as_array().unwrap().contains(&json!(status)))
        );
    }
    assert_eq!((&overview["counts"]["alarm"], &overview["matching"]), (&json!(5), &json!(25)));
    assert_eq!(names(&list("status=old")), ["AT"]);
    assert_eq!(names(&list("search=t&limit=1")), ["T"], "the exact name comes first");
    assert_eq!(names(&list("names=%5B%22T3%22,%22none%22,%22AT%22%5D&sort=name")), ["AT", "T3"]);
    let answer = request("GET", &format!("{}/api/v1/series?search=t1&limit=2", daemon.url), &[], b"").unwrap();
    assert_eq!(answer.headers()["total-count"], "11");
    for query in ["sort=size", "status=fine", "names=T3", "offset=-1"] {
        assert_eq!(daemon.call("GET", &format!("/api/v1/series?{query}"), &[], "").0, 400, "{query}");
    }
}

#[test]
fn a_kept_history_pages_back_and_gives_no_estimate_that_was_never_published() {
    let (home, scratch) = (Scratch::new(), Scratch::new());
    let daemon = Daemon::start(&home, "[defaults]\nlevels = [0.975, 0.99]\n");
    let text = records("A", &returns(3, 2500, |_| 1.0), 1);
    daemon.post(&text);
    let published = scratch.estimates(&[&scratch.write("a.jsonl", text), "--level", "0.99"]);

    let whole = daemon.json("/api/v1/series/A/history?level=0.99");
    let column = |history: &Value, name: &str| history[name].as_array().unwrap().clone();
    let (es, kept) = (column(&whole, "es"), column(&whole, "time").len());
    assert!(kept < 2500 && es[0].is_null() && es[kept - 250..].iter().all(Value::is_number));
    for (shown, row) in es.iter().rev().map_while(Value::as_f64).zip(published.iter().rev()) {
        assert!((shown / row[4].parse::<f64>().unwrap() - 1.0).abs() < 1e-5, "{shown} for {row:?}");
    }

    let part = daemon.json(&format!("/api/v1/series/A/history?level=0.99&limit=30&to={}", days_ago(101)));
    assert_eq!((&part["earlier"], &part["later"]), (&json!(kept - 130), &json!(100)));
    for name in ["time", "loss", "var", "es", "forecast_es", "cusum_ratio"] {
        assert_eq!(column(&part, name), column(&whole, name)[kept - 130..kept - 100], "{name}");
    }
    for (path, status) in [("A/history?level=0.9", 400), ("B/history", 404), ("A/history?to=1990-01-01", 200)] {
        assert_eq!(daemon.call("GET", &format!("/api/v1/series/{path}"), &[], "").0, status, "{path}");
    }
}

#[test]
fn a_kept_history_s_forecasts_are_the_published_ones_at_any_horizon() {
    let (home, scratch) = (Scratch::new(), Scratch::new());
    let daemon = Daemon::start(&home, "");
    // Only the first has a daily shape.
    for hours in [2, 6, 12, 24] {
        let (name, step) = (format!("H{hours}"), 3600 * hours);
        let start = (jiff::Timestamp::now().as_second() - 601 * step) / DAY * DAY;
        let line = |(index, value): (i64, f64)| {
            let time = jiff::Timestamp::from_second(start + index * step).unwrap().to_string();
            json!({ "series": name, "time": time, "return": value }).to_string() + "\n"
        };
        let mornings_are_wild = |index| if index as i64 * hours % 24 < 12 { 2.0 } else { 1.0 };
        let text: String = (0..).zip(returns(5, 600, mornings_are_wild)).map(line).collect();
        daemon.post(&text);
        let published = scratch.estimates(&[&scratch.write("in.jsonl", text)]);

        let history = daemon.json(&format!("/api/v1/series/{name}/history?limit=200"));
        let shown = history["forecast_es"].as_array().unwrap();
        assert_eq!(shown.len(), 200);
        // A row of estimates has the forecast of the next loss, and a row of the chart that of its own.
        for (shown, row) in shown.iter().rev().zip(published.iter().rev().skip(1)) {
            let ratio = shown.as_f64().unwrap() / row[11].parse::<f64>().unwrap();
            assert!((ratio - 1.0).abs() < 1e-5, "{shown} for {row:?}");
        }
    }
}
