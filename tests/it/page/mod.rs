//! The live page and the reports in a real browser, and the endpoints that the page reads.

mod browser;
mod charts;
mod endpoints;
mod live;
mod reports;
mod sign_in;

use serde_json::json;
use tailwatch::sim::Model;

const DAY: i64 = 86_400;

/// The date that many days ago.
fn days_ago(days: usize) -> String {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - DAY * days as i64)
        .unwrap()
        .strftime("%F")
        .to_string()
}

/// Seeded returns of about 1%, none beyond 3%, times `scale` of the day's number.
fn returns(seed: u64, days: usize, scale: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut noise = Model::t4().start(seed);
    (0..days).map(|day| 0.01 * scale(day) * noise.draw().clamp(-3.0, 3.0)).collect()
}

/// JSON lines of daily returns, the last of them dated `age` days ago.
fn records(series: &str, returns: &[f64], age: usize) -> String {
    let line = |(day, value)| {
        json!({ "series": series, "time": days_ago(age + returns.len() - 1 - day), "return": value }).to_string() + "\n"
    };
    returns.iter().enumerate().map(line).collect()
}

/// 400 days, in the last 40 of which risk is six times what it was.
fn crash(seed: u64) -> Vec<f64> {
    returns(seed, 400, |day| if day < 360 { 1.0 } else { 6.0 })
}

/// A figure as the page shows it, such as `9.47%` or `1,234`, and the most that rounding can have moved it.
fn parse_figure(text: &str) -> (f64, f64) {
    let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 0.01));
    let decimals = digits.split_once('.').map_or(0, |parts| parts.1.len());
    let value: f64 = digits.replace(',', "").parse().unwrap_or_else(|_| panic!("{text:?} is no figure"));
    (value * scale, 0.51 * scale / 10f64.powi(decimals as i32))
}

#[track_caller]
fn assert_shows(text: &str, value: f64) {
    let (shown, rounding) = parse_figure(text);
    assert!((shown - value).abs() <= rounding, "{text} is shown for {value}");
}
