//! Scenarios, applied to a book's positions as they are today.

use serde::Serialize;
use smol_str::SmolStr;
use wildmatch::WildMatch;

use super::{
    Book,
    calendar::{Period, book_moves, calendar},
    columns::Columns,
    members::Members,
};
use crate::{
    engine::{Move, Scenario, Series, TimedLoss},
    stats::Risk,
    time::Time,
};

/// A member that has moves in fewer than this share of a window's periods does not cover it.
const COVERING_SHARE: f64 = 0.8;

#[derive(Debug, Clone, Serialize)]
pub struct StressResult {
    pub scenario: String,
    /// From the start of the window to its end, or from the set of moves. `None` if no member has data for it.
    pub loss: Option<f64>,
    /// Of one period within the window, at the book's first level.
    pub var: Option<f64>,
    pub es: Option<f64>,
    pub worst_period: Option<TimedLoss>,
    pub periods: usize,
    /// The members that the scenario does not move, or whose history does not cover its window.
    pub without_data: Vec<SmolStr>,
}

pub fn apply(scenario: &Scenario, book: &Book, members: &Members<'_>, values: &[f64]) -> StressResult {
    let (names, legs) = (book.layout.active_inputs(), book.layout.active_legs());
    let (mut losses, mut periods) = (Vec::new(), 0);
    let (changes, is_covered): (Vec<Option<f64>>, Vec<bool>) = match scenario.window() {
        Some((from, to)) => {
            let columns = Columns::stressed(&members.series[..names.len()], members.grid, from, to);
            let found = calendar(&columns, &book.weights, Time::MIN, members.grid.length).periods;
            // Nights count here, since the window's loss must add up.
            let whole: Vec<Period> = found.iter().map(|period| Period { is_gap: true, ..*period }).collect();
            (losses, periods) = (book_moves(members, &columns, legs, values, &whole), found.len());
            let total = |changes: &[f64]| changes.iter().copied().reduce(|sum, change| sum + change);
            let covers = |changes: &[f64]| changes.len() as f64 >= (COVERING_SHARE * periods as f64).max(1.0);
            (0..names.len()).map(|input| columns.changes(input)).map(|it| (total(it), covers(it))).unzip()
        }
        None => {
            let change = |(name, &member): (&SmolStr, _)| stated_change(scenario, name, member);
            names.iter().zip(&members.series).map(change).map(|change| (change, change.is_some())).unzip()
        }
    };
    let change = |input: usize| changes[input].unwrap_or(0.0);
    let leg_loss = |(leg, value): (_, &f64)| {
        value * members.pricing(leg).unit_loss(change(leg.member), leg.fx.map_or(0.0, change))
    };
    let has_data = legs.is_empty() || changes.iter().any(Option::is_some);
    let risk = Risk::of(&mut losses.iter().map(|it| it.loss).collect::<Vec<_>>(), members.grid.settings.levels[0]);
    let worst = losses.iter().max_by(|left, right| left.loss.total_cmp(&right.loss));
    StressResult {
        scenario: scenario.name.clone(),
        loss: has_data.then(|| legs.iter().zip(values).map(leg_loss).sum::<f64>() + 0.0),
        var: risk.map(|risk| risk.var),
        es: risk.map(|risk| risk.es),
        worst_period: worst.map(|&Move { time, loss, .. }| TimedLoss { time, loss }),
        periods,
        without_data: names.iter().zip(is_covered).filter(|it| !it.1).map(|it| it.0.clone()).collect(),
    }
}

/// The move for that exact name, or else for the longest pattern that matches it.
fn stated_change(scenario: &Scenario, name: &str, member: Option<&Series>) -> Option<f64> {
    let matching = || scenario.moves.iter().filter(|(pattern, _)| WildMatch::new(pattern).matches(name));
    let stated = *scenario.moves.get(name).or_else(|| Some(matching().max_by_key(|it| it.0.len())?.1))?;
    let member = member?;
    Some(if member.sampling().is_relative(member.risk.kind()) { stated.max(-1.0).ln_1p() } else { stated })
}
