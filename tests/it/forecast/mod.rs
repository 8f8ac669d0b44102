//! The forecast and breadth on real markets and quiet fleets. `cargo bench --bench forecast` prints the full figures.

mod fleets;
mod markets;
mod scoring;

use std::path::Path;

use fleets::{Fleet, Tails};
use markets::Series;
use scoring::{Figures, against_peer, filtered_by_ewma, forecasts, gain_from_marks, mean, scaled};
use tailwatch::stats::{Level, breadth::Turn, forecast::Constants};

use crate::support::shared_data;

const TUNED: &Constants = &Constants::TUNED;

fn series_in(relative: &str) -> Option<Vec<Series>> {
    shared_data(relative).map(|file| markets::read(Path::new(&file)))
}

#[test]
fn on_daily_markets_the_forecast_beats_fitted_garch_and_keeps_its_level() {
    let Some(folder) = shared_data("markets") else { return };
    let markets = markets::with_peer(Path::new(&folder));
    let each = against_peer(TUNED, &markets);
    let all = Figures::mean(&each);
    assert!(all.fz0 < -0.02 && (0.023..0.027).contains(&all.exceptions) && all.red < 0.001, "{all:?}");
    assert!(mean(each.iter().map(|it| f64::from(it.fz0 < 0.0))) > 0.8);

    let level = Level::new(0.99).unwrap();
    let at_99 =
        |(Series { losses, .. }, _): &(Series, f64)| Figures::of(losses, &forecasts(TUNED, losses, &[], level), level);
    let all = Figures::mean(&markets.iter().map(at_99).collect::<Vec<_>>());
    assert!((0.009..0.0115).contains(&all.exceptions) && all.red < 0.001, "{all:?}");
}

#[test]
fn on_hourly_series_the_forecast_beats_an_ewma_filter() {
    for file in ["intraday/us_stocks_1h.csv.gz", "intraday/fx_1h.csv.gz"] {
        for series in series_in(file).unwrap_or_default() {
            let (losses, factors, level) = (&series.losses, series.factors(), Level::DEFAULT);
            let ours = Figures::of(losses, &scaled(losses, &factors, |it| forecasts(TUNED, it, &[], level)), level);
            let ewma = Figures::of(losses, &scaled(losses, &factors, |it| filtered_by_ewma(it, level)), level);
            assert!(ours.fz0 < ewma.fz0 && (0.022..0.028).contains(&ours.exceptions), "{}: {ours:?}", series.name);
        }
    }
}

#[test]
fn hourly_marks_improve_the_daily_forecast_of_long_and_short_positions() {
    for (file, least) in [("intraday/us_stocks_1h.csv.gz", 0.025), ("intraday/fx_1h.csv.gz", 0.0)] {
        let Some(hourly) = series_in(file) else { return };
        let days: Vec<Series> = hourly.iter().map(Series::by_day).collect();
        let long = mean(days.iter().map(|series| gain_from_marks(TUNED, series)));
        let short = mean(days.iter().map(|series| gain_from_marks(TUNED, &series.short())));
        assert!(long > least && short > 0.005, "{file}: {long} long and {short} short");
    }
}

#[test]
fn breadth_finds_the_sell_offs_of_us_stocks_and_little_else() {
    let Some(stocks) = series_in("markets/us_stocks.csv.gz") else { return };
    let turns = scoring::breadth_turns(&stocks);
    let began: Vec<&str> = turns.iter().filter(|(_, turn)| *turn == Turn::Began).map(|(date, _)| &date[..]).collect();
    let any_in = |from, to| began.iter().any(|date| (from..=to).contains(date));
    assert!(any_in("2008-09-01", "2008-09-22") && any_in("2020-02-20", "2020-02-28"), "{began:?}");
    assert!(any_in("2015-08-01", "2015-08-31") && any_in("2018-02-01", "2018-02-28"), "{began:?}");
    assert!(any_in("2025-04-01", "2025-04-30") && !any_in("2004", "2007") && began.len() <= 13, "{began:?}");
    assert_eq!(turns.len(), 2 * began.len(), "each finding ends");
}

#[test]
fn quiet_fleets_have_a_finding_at_most_once_in_100_000_periods() {
    for tails in [Tails::Normal, Tails::StudentFactor, Tails::JointStudent] {
        let fleets = [0.3, 0.5, 0.8].map(|correlation| Fleet::new(tails, correlation, 100_000, 1));
        // With Student's tails, most of a quiet fleet does now and then have a shock at once, which is a finding.
        let findings = |fleet: &Fleet| [10, 10_000].map(|size| fleet.findings(size, tails == Tails::Normal));
        let counts = fleets.each_ref().map(findings);
        assert!(counts.as_flattened().iter().sum::<usize>() <= 6, "{tails:?}: {counts:?}");
    }
}
