//! A firm of books over instruments that tick, through the real daemon.

use std::{fmt::Write, process::Stdio};

use tailwatch::sim::Model;

use crate::{best_time, daemon::Daemon, live::parsing_time, report};

const DAYS: i64 = 1100;
const FIRST_DAY: i64 = 1_500_000_000 / 86_400;
const POSITIONS_IN_A_STRATEGY: usize = 25;
const STRATEGIES_IN_A_DESK: usize = 20;

/// Prices that wander, as JSON lines.
struct Market(Vec<f64>, Box<dyn Iterator<Item = f64>>);

impl Market {
    fn rows(&mut self, times: impl Iterator<Item = i64>, scale: f64) -> String {
        let mut text = String::new();
        for time in times {
            for (index, (price, noise)) in self.0.iter_mut().zip(&mut self.1).enumerate() {
                *price *= (scale * noise).exp();
                writeln!(text, r#"{{"series":"I{index}","time":{time},"price":{price:.4}}}"#).unwrap();
            }
        }
        text
    }
}

/// Strategies, the desks that hold them and the firm that holds those, so that each instrument is in three books.
fn config(strategies: usize) -> String {
    let book = |name: String, prefix: &str, members: std::ops::Range<usize>, amount: usize| {
        let positions: Vec<String> = members.map(|member| format!("{prefix}{member} = {amount}")).collect();
        format!("[[book]]\nname = '{name}'\npositions = {{ {} }}\n", positions.join(", "))
    };
    let part = |index: usize, size: usize| index * size..(index + 1) * size;
    let desks = strategies / STRATEGIES_IN_A_DESK;
    let strategies = (0..strategies).map(|it| book(format!("S{it}"), "I", part(it, POSITIONS_IN_A_STRATEGY), 100_000));
    let above = (0..desks).map(|it| book(format!("D{it}"), "S", part(it, STRATEGIES_IN_A_DESK), 1));
    let alone = book("ALONE".into(), "I", 0..500, 100_000);
    strategies.chain(above).chain([book("FIRM".into(), "D", 0..desks, 1), alone]).collect()
}

/// The daemon's CPU time for one second of ticks, and the time of a trade and of a what-if on 500 positions.
pub fn firm() {
    for strategies in [20, 200] {
        let home = tempfile::tempdir().unwrap();
        let daemon = Daemon::start(home.path(), &config(strategies), Stdio::null());
        let noise = Box::new(Model::t4().start(rand::random()));
        let mut market = Market(vec![100.0; strategies * POSITIONS_IN_A_STRATEGY], noise);
        let began = daemon.cpu_seconds();
        for days in (FIRST_DAY..FIRST_DAY + DAYS).collect::<Vec<_>>().chunks(20) {
            daemon.post(&market.rows(days.iter().map(|day| 86_400 * day), 0.01));
        }
        report(format_args!("history/{strategies}"), daemon.cpu_seconds() - began);

        let (open, seconds) = (86_400 * (FIRST_DAY + DAYS) + 50_000, 600);
        let first_ticks = market.rows(open - 5..open, 5e-5);
        daemon.post(&first_ticks);
        report(format_args!("parse/{strategies}"), parsing_time(&first_ticks));
        let began = daemon.cpu_seconds();
        (open..open + seconds).for_each(|second| daemon.post(&market.rows([second].into_iter(), 5e-5)));
        report(format_args!("marks/{strategies}"), (daemon.cpu_seconds() - began) / seconds as f64);

        let what_if = || daemon.post_to("/api/v1/books/ALONE/what-if", r#"{"trades": {"I7": 50000}}"#);
        report(format_args!("what-if/{strategies}"), best_time(what_if));
        let mut trades =
            (1..).map(|amount: usize| (0..500).map(move |it| format!("\"I{it}\": {}", 100_000 + it * amount)));
        let mut next_positions = || format!("{{{}}}", trades.next().unwrap().collect::<Vec<_>>().join(","));
        let trade = || daemon.put("/api/v1/books/ALONE/positions", &next_positions());
        report(format_args!("trade/{strategies}"), best_time(trade));
    }
}
