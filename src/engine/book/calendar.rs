//! Which periods a book has, and its loss in each.
//!
//! A book's calendar is that of most of its risk. A time at which only a lesser part of it has records, such as a
//! weekend of bitcoin among equities, is no period: those moves belong to the next one. Nor is a time at which one side
//! of a hedge is missing, because the other side alone would show a loss that nobody had.

use super::{columns::Columns, layout::Leg, members::Members};
use crate::{
    engine::Move,
    record::MAX_MAGNITUDE,
    stats::arithmetic::dot,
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

impl Period {
    /// Those of a book's own past.
    pub fn of_moves(moves: &[Move]) -> Vec<Self> {
        let period = |moves: &[Move]| Self { name: moves[0].time, is_gap: moves.iter().all(|it| it.is_gap) };
        Move::by_period(moves).map(period).collect()
    }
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

pub fn weigh(columns: &Columns, exposures: &[f64]) -> Vec<Weight> {
    let rows: Vec<Period> = columns.rows().into_iter().map(|name| Period { name, is_gap: false }).collect();
    let by_period = columns.by_period(&rows);
    let row_of = |period: Option<&Period>| period.map_or(0, |it| rows.partition_point(|row| row.name < it.name));
    let spans: Vec<usize> =
        columns.dates.iter().map(|it| row_of(it.moves.last()) + 1 - row_of(it.moves.first())).collect();
    let weigh = |(input, (dates, exposure)): (usize, (usize, &f64))| {
        let changes = &by_period.changes(input)[..rows.len()];
        let start = |stretch: usize| (stretch * rows.len()).div_ceil(STRETCHES);
        let loss_in = |stretch: usize| exposure * changes[start(stretch)..start(stretch + 1)].iter().sum::<f64>();
        let risk = exposure.abs() * (dot(changes, changes) / spans[dates] as f64).sqrt();
        Weight { risk, profile: Profile(std::array::from_fn(loss_in)) }
    };
    let mut weights: Vec<Weight> = columns.dates_of_inputs().zip(exposures).enumerate().map(weigh).collect();
    // Where nothing has moved yet, each input that has records counts alike.
    if weights.iter().all(|weight| weight.risk == 0.0) {
        (0..).zip(&mut weights).for_each(|(input, it)| it.risk = f64::from(!columns.changes(input).is_empty()));
    }
    weights
}

/// The periods after `after`, which is where `columns` begin.
pub fn calendar(columns: &Columns, weights: &[Weight], after: Time, length: Span) -> BookPeriods {
    #[derive(Default, Clone)]
    struct Row {
        present: f64,
        across_gaps: f64,
        missing: f64,
        missing_profile: Option<Box<Profile>>,
    }
    let mut by_dates = vec![Weight::default(); columns.dates.len()];
    for (dates, weight) in columns.dates_of_inputs().zip(weights) {
        by_dates[dates].risk += weight.risk;
        by_dates[dates].profile.add(&weight.profile);
    }
    let names = columns.rows();
    let mut rows = vec![Row::default(); names.len()];
    let patience = GIVEN_UP_AFTER.max(length.times(2));
    for (dates, weight) in columns.dates.iter().zip(&by_dates) {
        let mut moves = dates.moves.iter().peekable();
        // Its latest period, and how many rows have passed without it.
        let mut last = dates.earlier.map(|period| (period, if period < after { GIVEN_UP_ROWS } else { 0 }));
        for (row, &name) in rows.iter_mut().zip(&names) {
            let (mut is_present, mut is_gap) = (false, false);
            while let Some(own) = moves.next_if(|own| own.name <= name) {
                (is_present, is_gap) = (true, is_gap || own.is_gap);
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
    let (whole, mut calendar) = (Profile::sum(by_dates.iter()), BookPeriods::default());
    for (row, name) in rows.into_iter().zip(names) {
        let lacks_hedge = row.missing_profile.is_some_and(|missing| whole.is_unhedged_without(&missing));
        let is_period = (row.present > row.missing || row.missing == 0.0) && !lacks_hedge;
        calendar.periods.extend(is_period.then_some(Period { name, is_gap: 2.0 * row.across_gaps > row.present }));
        calendar.lacks_hedge = !is_period && (calendar.lacks_hedge || lacks_hedge);
    }
    calendar
}

/// The book's moves in `periods`. A member's night that ends in an ordinary period is a gap of its own beside it.
pub fn book_moves(
    members: &Members<'_>,
    columns: &Columns,
    legs: &[Leg],
    values: &[f64],
    periods: &[Period],
) -> Vec<Move> {
    let by_period = columns.by_period(periods);
    let mut losses = vec![0.0; 2 * periods.len()];
    for (leg, &value) in legs.iter().zip(values) {
        let (own, fx) = (by_period.changes(leg.member), leg.fx.map(|fx| by_period.changes(fx)));
        let unit = members.pricing(leg).unit_losses(&own, fx.as_deref());
        losses.iter_mut().zip(unit).for_each(|(loss, unit)| *loss += value * unit);
    }
    let (mut moves, (within, across)) = (Vec::with_capacity(periods.len()), losses.split_at(periods.len()));
    for ((period, &loss), &gap) in periods.iter().zip(within).zip(across) {
        let [loss, gap] = [loss, gap].map(|loss| loss.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0);
        moves.extend((period.is_gap || gap != 0.0).then_some(Move { time: period.name, loss: gap, is_gap: true }));
        moves.extend((!period.is_gap).then_some(Move { time: period.name, loss, is_gap: false }));
    }
    moves
}
