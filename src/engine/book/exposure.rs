//! What each position adds to a book's ES, and how much of the book has no price.

use serde::Serialize;
use smol_str::SmolStr;

use super::{Book, mixes_frequencies, period, position_loss};
use crate::{
    engine::{Roster, SharedSeries, TimedLoss},
    stats::Level,
    time::Time,
};

/// A book and its members at one moment, which can be studied away from the engine.
#[derive(Debug, Clone)]
pub struct Exposure {
    pub series: SharedSeries,
    members: Vec<(SmolStr, f64, Option<SharedSeries>)>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Valuation {
    /// The share of the gross amount held whose risk the book's figures leave out.
    pub unpriced_share: f64,
    pub holdings: Vec<Holding>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Holding {
    pub series: SmolStr,
    pub amount: f64,
    /// 1 if the member is missing or stale, and otherwise the share of the book's window that its history misses.
    pub unpriced: f64,
    /// At each of the book's levels, its mean loss over the book's tail. They sum to the book's ES.
    pub es_contributions: Vec<Option<f64>>,
}

impl Book {
    pub fn exposure(&self, roster: &Roster) -> Option<Exposure> {
        let members = self.members.iter().map(|it| (it.name.clone(), it.amount, roster.get(&it.name).cloned()));
        Some(Exposure { series: roster.get(&self.name)?.clone(), members: members.collect() })
    }
}

impl Exposure {
    pub fn valuation(&self) -> Valuation {
        let book = self.series.track();
        let rows = book.history().timed(book.settings().window);
        let tail = |monitor: &crate::engine::Monitor| Some(tail_weights(&rows, monitor.risk()?.var, monitor.level()));
        let tails: Vec<_> = book.monitors().iter().map(tail).collect();
        let mixed = mixes_frequencies(self.members.iter().filter_map(|member| Some(member.2.as_ref()?.track())));

        let holding = |(name, amount, series): &(SmolStr, f64, Option<SharedSeries>)| {
            let mut holding = Holding {
                series: name.clone(),
                amount: *amount,
                unpriced: 1.0,
                es_contributions: vec![None; tails.len()],
            };
            let Some(series) = series.as_ref().filter(|series| series.track().count() > 0) else { return holding };
            let (track, past) = (series.track(), series.track().history().all());
            let before = |limit: Time| past.partition_point(|entry| period(track, entry.time) < limit);
            let loss_in = |row: Time| -> f64 {
                let entries = past[before(row)..].iter().take_while(|entry| period(track, entry.time) == row);
                entries.map(|entry| position_loss(track, *amount, entry.loss)).sum()
            };
            let contribution =
                |tail: &Vec<(Time, f64)>| tail.iter().map(|&(row, weight)| weight * loss_in(row)).sum::<f64>() + 0.0;
            holding.es_contributions = tails.iter().map(|tail| tail.as_ref().map(contribution)).collect();
            if let (Some(first), Some(last), None, false) = (past.first(), past.last(), series.stale_cause(), mixed) {
                let covered = period(track, first.time)..=period(track, last.time);
                let missed = rows.iter().filter(|row| !covered.contains(&row.time)).count();
                holding.unpriced = missed as f64 / rows.len().max(1) as f64;
            }
            holding
        };
        let holdings: Vec<Holding> = self.members.iter().map(holding).collect();
        let gross = |share: fn(&Holding) -> f64| holdings.iter().map(|it| it.amount.abs() * share(it)).sum::<f64>();
        Valuation { unpriced_share: gross(|it| it.unpriced) / gross(|_| 1.0).max(f64::MIN_POSITIVE), holdings }
    }
}

/// The weight of each period in ES: equal beyond VaR, with the remainder shared by the periods at VaR.
fn tail_weights(rows: &[TimedLoss], var: f64, level: Level) -> Vec<(Time, f64)> {
    let each = 1.0 / (rows.len() as f64 * level.tail());
    let count = |test: fn(&f64, &f64) -> bool| rows.iter().filter(|row| test(&row.loss, &var)).count() as f64;
    let at_var = (1.0 - each * count(f64::gt)) / count(f64::eq);
    let tail = rows.iter().filter(|row| row.loss >= var);
    tail.map(|row| (row.time, if row.loss > var { each } else { at_var })).collect()
}
