//! Which periods a book has, and its loss in each.
//!
//! A book's calendar is that of most of its risk. A time at which only a lesser part of it has records, such as a
//! weekend of bitcoin among equities, is no period: those moves belong to the next one. Nor is a time at which one side
//! of a hedge is missing, because the other side alone would show a loss that nobody had.

use super::{
    layout::Leg,
    members::{Column, Members},
};
use crate::{
    engine::Move,
    record::MAX_MAGNITUDE,
    time::{Span, Time},
};

/// The past is cut into this many stretches, to see how the inputs move together.
const STRETCHES: usize = 32;
/// What is present lacks a hedge if its variance is this many times the whole book's.
const UNHEDGED: f64 = 2.0;
/// An input is no longer waited for after this long and this many other times without it.
pub const GIVEN_UP_AFTER: Span = Span::DAY.times(5);
const GIVEN_UP_ROWS: usize = 5;

/// An input's loss to the book in each stretch of the past.
#[derive(Debug, Clone, Copy, Default)]
pub struct Profile([f64; STRETCHES]);

#[derive(Debug, Clone, Copy, Default)]
pub struct Weight {
    /// The root mean square of its loss to the book in a period.
    pub risk: f64,
    pub profile: Profile,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Period {
    pub name: Time,
    /// Most of the risk came to it across a pause.
    pub is_gap: bool,
}

#[derive(Debug, Default)]
pub struct BookPeriods {
    pub periods: Vec<Period>,
    /// Most of the risk has moved since the last period, and a hedge has not.
    pub lacks_hedge: bool,
}

impl Profile {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, loss)| *sum += loss);
    }

    pub fn sum<'a>(weights: impl Iterator<Item = &'a Weight>) -> Self {
        let mut sum = Self::default();
        weights.for_each(|weight| sum.add(&weight.profile));
        sum
    }

    /// Whether this book, without its part `missing`, is far riskier than it is whole.
    pub fn is_unhedged_without(&self, missing: &Self) -> bool {
        let variance =
            |share: f64| self.0.iter().zip(missing.0).map(|(all, gone)| (all - share * gone).powi(2)).sum::<f64>();
        variance(1.0) > UNHEDGED * variance(0.0)
    }
}

/// Every period in which any input has a move, ascending.
fn rows(columns: &[Column]) -> Vec<Time> {
    let mut rows: Vec<Time> = Vec::new();
    for column in columns {
        let (known, mut at) = (rows.len(), 0);
        for change in &column.changes {
            while at < known && rows[at] < change.period {
                at += 1;
            }
            if (at == known || rows[at] != change.period) && rows[known..].last() != Some(&change.period) {
                rows.push(change.period);
            }
        }
        if rows.len() > known {
            rows.sort();
            rows.dedup();
        }
    }
    rows
}

/// The linear part of each input's loss to the book, for each unit of its change.
pub fn exposures(members: &Members<'_>, legs: &[Leg], values: &[f64]) -> Vec<f64> {
    let mut exposures = vec![0.0; members.series.len()];
    for (leg, value) in legs.iter().zip(values) {
        let pricing = members.pricing(leg);
        exposures[leg.member] += pricing.sign * value;
        leg.fx.filter(|_| pricing.is_relative).into_iter().for_each(|fx| exposures[fx] += pricing.sign * value);
    }
    exposures
}

pub fn weigh(columns: &[Column], exposures: &[f64]) -> Vec<Weight> {
    let rows = rows(columns);
    let weigh = |(column, &exposure): (&Column, &f64)| {
        let (mut weight, mut squares, mut row, mut first_row) = (Weight::default(), 0.0, 0, None);
        for changes in column.changes.chunk_by(|left, right| left.period == right.period) {
            while row + 1 < rows.len() && rows[row] < changes[0].period {
                row += 1;
            }
            first_row.get_or_insert(row);
            let loss = exposure * changes.iter().filter(|it| !it.is_gap).map(|it| it.change).sum::<f64>();
            weight.profile.0[row * STRETCHES / rows.len()] += loss;
            squares += loss * loss;
        }
        Weight { risk: (squares / (row + 1 - first_row.unwrap_or(0)) as f64).sqrt(), ..weight }
    };
    let mut weights: Vec<Weight> = columns.iter().zip(exposures).map(weigh).collect();
    // Where nothing has moved yet, each input that has records counts alike.
    if weights.iter().all(|weight| weight.risk == 0.0) {
        weights.iter_mut().zip(columns).for_each(|(weight, it)| weight.risk = f64::from(!it.changes.is_empty()));
    }
    weights
}

/// The periods after `after`, which is where `columns` begin.
pub fn calendar(columns: &[Column], weights: &[Weight], after: Time, length: Span) -> BookPeriods {
    #[derive(Default, Clone)]
    struct Row {
        present: f64,
        across_gaps: f64,
        missing: f64,
        missing_profile: Option<Box<Profile>>,
    }
    let names = rows(columns);
    let mut rows = vec![Row::default(); names.len()];
    let patience = GIVEN_UP_AFTER.max(length.times(2));
    for (column, weight) in columns.iter().zip(weights) {
        let mut changes = column.changes.iter().peekable();
        // Its latest period, and how many rows have passed without it.
        let mut last = column.earlier.map(|period| (period, if period < after { GIVEN_UP_ROWS } else { 0 }));
        for (row, &name) in rows.iter_mut().zip(&names) {
            let (mut is_present, mut is_gap) = (false, false);
            while let Some(change) = changes.next_if(|change| change.period <= name) {
                (is_present, is_gap) = (true, is_gap || change.is_gap);
            }
            if is_present {
                row.present += weight.risk;
                row.across_gaps += if is_gap { weight.risk } else { 0.0 };
                last = Some((name, 0));
            } else if let Some((period, passed)) = &mut last {
                *passed += 1;
                if name - *period <= patience || *passed <= GIVEN_UP_ROWS {
                    row.missing += weight.risk;
                    row.missing_profile.get_or_insert_default().add(&weight.profile);
                }
            }
        }
    }
    let (whole, mut calendar) = (Profile::sum(weights.iter()), BookPeriods::default());
    for (row, name) in rows.into_iter().zip(names) {
        let lacks_hedge = row.missing_profile.is_some_and(|missing| whole.is_unhedged_without(&missing));
        let is_period = (row.present > row.missing || row.missing == 0.0) && !lacks_hedge;
        calendar.periods.extend(is_period.then_some(Period { name, is_gap: 2.0 * row.across_gaps > row.present }));
        calendar.lacks_hedge = !is_period && (calendar.lacks_hedge || lacks_hedge);
    }
    calendar
}

/// An input's change in each period: within the trading, and across pauses. A period that is a gap has only the latter.
pub fn changes_by_period(column: &Column, periods: &[Period]) -> Vec<[f64; 2]> {
    let (mut sums, mut index) = (vec![[0.0; 2]; periods.len()], 0);
    for change in &column.changes {
        while periods.get(index).is_some_and(|period| period.name < change.period) {
            index += 1;
        }
        let Some(period) = periods.get(index) else { break };
        sums[index][usize::from(change.is_gap || period.is_gap)] += change.change;
    }
    sums
}

/// The book's moves in `periods`. A member's night that ends in an ordinary period is a gap of its own beside it.
pub fn book_moves(
    members: &Members<'_>,
    columns: &[Column],
    legs: &[Leg],
    values: &[f64],
    periods: &[Period],
) -> Vec<Move> {
    let mut losses = vec![[0.0; 2]; periods.len()];
    for (leg, &value) in legs.iter().zip(values) {
        let (pricing, own) = (members.pricing(leg), changes_by_period(&columns[leg.member], periods));
        let fx = leg.fx.map(|fx| changes_by_period(&columns[fx], periods));
        for (index, (loss, own)) in losses.iter_mut().zip(own).enumerate() {
            let fx = fx.as_ref().map_or([0.0; 2], |fx| fx[index]);
            loss[0] += value * pricing.unit_loss(own[0], fx[0]);
            loss[1] += value * pricing.unit_loss(own[1], fx[1]);
        }
    }
    let mut moves = Vec::with_capacity(periods.len());
    for (period, losses) in periods.iter().zip(losses) {
        let [loss, gap] = losses.map(|loss| loss.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0);
        moves.extend((period.is_gap || gap != 0.0).then_some(Move { time: period.name, loss: gap, is_gap: true }));
        moves.extend((!period.is_gap).then_some(Move { time: period.name, loss, is_gap: false }));
    }
    moves
}
