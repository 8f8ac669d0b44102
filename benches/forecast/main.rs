//! Prints the figures of docs/forecast-validation.md, from the market data beside the checkout.
//!
//! Arguments choose parts: `cargo bench --bench forecast -- daily marks`. The part `search` runs only when named.
//! `TAILWATCH_MARKETS` gives `daily` another folder of price tables, with a `peer.txt` of its own.

#[path = "../../tests/it/forecast/fleets.rs"]
mod fleets;
#[path = "../../tests/it/forecast/markets.rs"]
mod markets;
#[path = "../../tests/it/forecast/scoring.rs"]
mod scoring;
mod search;

use std::{hint::black_box, path::PathBuf, time::Instant};

use fleets::{Fleet, Tails};
use markets::Series;
use scoring::{Figures, WINDOW, against_peer, filtered_by_ewma, forecasts, gain_from_marks, mean, rolling, scaled};
use tailwatch::{
    sim::{Model, Noise},
    stats::{
        Level, Risk,
        forecast::{Constants, Forecaster},
    },
};

const TUNED: &Constants = &Constants::TUNED;
const HOURLY: [&str; 2] = ["intraday/us_stocks_1h.csv.gz", "intraday/fx_1h.csv.gz"];

type Method = fn(&[f64], Level) -> Vec<Risk>;
const METHODS: [(&str, Method); 3] = [
    ("rolling", rolling),
    ("EWMA filter", filtered_by_ewma),
    ("forecast", |it, level| forecasts(TUNED, it, &[], level)),
];

fn data(relative: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../shared/data", relative].iter().collect()
}

/// The first, third and so on, which the search sees, and the others.
fn halves<T: Clone>(all: &[T]) -> [Vec<T>; 2] {
    [0, 1].map(|first| all.iter().skip(first).step_by(2).cloned().collect())
}

fn print_row(name: &str, each: &[Figures]) {
    let Figures { fz0, exceptions, red } = Figures::mean(each);
    println!("{name}: FZ0 {fz0:.4}, exceptions {:.2}%, red {:.3}%", 100.0 * exceptions, 100.0 * red);
}

/// Each method on each series, whose losses come with the factors of their times of day.
fn compare_methods(name: &str, all: &[(&[f64], Vec<f64>)]) {
    for level in [Level::DEFAULT, Level::new(0.99).unwrap()] {
        for (method, run) in METHODS {
            let figures = |(losses, factors): &(&[f64], Vec<f64>)| {
                Figures::of(losses, &scaled(losses, factors, |it| run(it, level)), level)
            };
            print_row(&format!("{name}, {level}, {method}"), &all.iter().map(figures).collect::<Vec<_>>());
        }
    }
}

fn daily() {
    let folder = std::env::var_os("TAILWATCH_MARKETS").map_or_else(|| data("markets"), PathBuf::from);
    let markets = markets::with_peer(&folder);
    let [tuning, held_out] = halves(&markets);
    for (name, part) in [("tuning", &tuning), ("held out", &held_out), ("all", &markets)] {
        let mut each = against_peer(TUNED, part);
        print_row(&format!("{name}, less the peer"), &each);
        let behind = part.iter().zip(&each).filter(|(_, it)| it.fz0 >= 0.0);
        let behind: Vec<String> = behind.map(|((series, _), it)| format!("{} {:.3}", series.name, it.fz0)).collect();
        let red = part.iter().zip(&each).filter(|(_, it)| it.red > 0.0);
        println!("  ever red: {:.3?}", red.map(|((series, _), it)| (&series.name, it.red)).collect::<Vec<_>>());
        each.sort_by(|a, b| a.fz0.total_cmp(&b.fz0));
        println!("  median {:.4}, of {} series behind on {behind:?}", each[each.len() / 2].fz0, each.len());
    }
    let long: Vec<Series> = markets.into_iter().map(|(series, _)| series).collect();
    for (side, all) in [("long", &long), ("short", &long.iter().map(Series::short).collect())] {
        compare_methods(side, &all.iter().map(|it| (&it.losses[..], vec![1.0; it.losses.len()])).collect::<Vec<_>>());
    }
}

/// What it costs to have seen only the last 1,250 losses, over the 250 that follow.
fn rebuilt() {
    let cost = |(Series { losses, .. }, _): &(Series, f64)| {
        let whole = forecasts(TUNED, losses, &[], Level::DEFAULT);
        let mut pieced = whole.clone();
        for from in (1250..losses.len()).step_by(250) {
            let to = losses.len().min(from + 250);
            pieced[from..to].copy_from_slice(&forecasts(TUNED, &losses[from - 1250..to], &[], Level::DEFAULT)[1250..]);
        }
        Figures::of(losses, &pieced, Level::DEFAULT).fz0 - Figures::of(losses, &whole, Level::DEFAULT).fz0
    };
    println!("rebuilt from 1,250 losses: {:+.4}", mean(markets::with_peer(&data("markets")).iter().map(cost)));
}

fn hourly() {
    for file in HOURLY {
        let all = markets::read(&data(file));
        compare_methods(file, &all.iter().map(|series| (&series.losses[..], series.factors())).collect::<Vec<_>>());
    }
}

fn marks() {
    for file in HOURLY {
        let long: Vec<Series> = markets::read(&data(file)).iter().map(Series::by_day).collect();
        for (side, all) in [("long", &long), ("short", &long.iter().map(Series::short).collect())] {
            let gains: Vec<(&str, f64)> = all.iter().map(|it| (&it.name[..], gain_from_marks(TUNED, it))).collect();
            println!("{file}, {side}: marks gain {:.4}, {gains:.4?}", mean(gains.iter().map(|gain| gain.1)));
        }
    }
}

/// How far the forecast's FZ0 is above the rolling figure's on independent losses, for each seed.
fn behind_rolling(constants: &Constants, model: Model, seed: u64) -> f64 {
    let (losses, level): (Vec<f64>, _) = (model.start(seed).take(WINDOW + 3000).collect(), Level::DEFAULT);
    Figures::of(&losses, &forecasts(constants, &losses, &[], level), level).fz0
        - Figures::of(&losses, &rolling(&losses, level), level).fz0
}

fn independent() {
    let skewed = Model::Independent(Noise::Skewed);
    for (name, model) in [("normal", Model::normal()), ("t4", Model::t4()), ("t3", Model::t3()), ("skewed", skewed)] {
        let behind = mean((1000..1200u32).map(|seed| behind_rolling(TUNED, model, seed.into())));
        println!("independent {name}, less the rolling figure: {behind:+.4}");
    }
}

fn speed() {
    let losses: Vec<f64> = Model::garch().start(1).take(1_000_000).collect();
    for series in [1, 1000] {
        let mut forecasters = vec![Forecaster::new(&[Level::DEFAULT]); series];
        // The least of many short rounds, which other work on the machine disturbs less than one long one.
        let round = |losses: &[f64]| {
            let began = Instant::now();
            for period in losses.chunks(series) {
                for (forecaster, &loss) in forecasters.iter_mut().zip(period) {
                    forecaster.observe(loss, None);
                    black_box(forecaster.risk(0));
                }
            }
            began.elapsed().as_nanos() as f64 / losses.len() as f64
        };
        let least = losses.repeat(4).chunks_exact(32_000).map(round).fold(f64::INFINITY, f64::min);
        println!("{series} series in turn: {least:.1} ns a loss, {} bytes each", size_of::<Forecaster>());
    }
}

fn breadth() {
    println!("{:?}", scoring::breadth_turns(&markets::read(&data("markets/us_stocks.csv.gz"))));
    println!("Findings in 100,000 quiet periods for 10, 100 and 10,000 series, by the average alone and with shocks:");
    for tails in [Tails::Normal, Tails::StudentFactor, Tails::JointStudent] {
        for (correlation, seed) in [0.0, 0.15, 0.3, 0.5, 0.8].into_iter().zip(1000..) {
            let fleet = Fleet::new(tails, correlation, 4_000_000, seed);
            let rates = |with_shocks| [10, 100, 10_000].map(|size| fleet.findings(size, with_shocks) as f64 / 40.0);
            println!("{tails:?} {correlation}: {:.2?} {:.2?}", rates(false), rates(true));
        }
    }
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 8] = [
        ("daily", daily),
        ("rebuilt", rebuilt),
        ("hourly", hourly),
        ("marks", marks),
        ("independent", independent),
        ("speed", speed),
        ("breadth", breadth),
        ("search", search::run),
    ];
    for (name, run) in parts {
        if wanted.iter().any(|wanted| wanted == name) || wanted.is_empty() && name != "search" {
            run();
        }
    }
}
