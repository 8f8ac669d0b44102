//! How much of a book's risk has no price, and whether it is stale or closed.

use super::{
    Book,
    calendar::GIVEN_UP_AFTER,
    members::{Grid, Members, look_up},
};
use crate::{
    engine::{Context, Detail, Doubt, Series, SeriesTable, StaleCause, series::MATERIAL_SHARE},
    time::{Span, Time},
};

/// A member that is behind by no more than this many periods is merely late, or on holiday.
const LATE_PERIODS: usize = 5;
const LARGEST_WEIGHT: f64 = 100.0;

impl Book {
    /// A book is stale when most of its risk is.
    pub(super) fn update_status(&mut self, table: &mut SeriesTable, context: &mut Context<'_>) {
        let Some(own) = table.position(&self.name) else { return };
        self.is_status_outdated = false;
        self.measure_coverage(own, table);
        let members = look_up(self.layout.active_inputs(), table);
        let risk_of = |is_stale: bool| {
            let holds = |member: &Option<&Series>| member.is_some_and(|it| it.stale_cause().is_some() == is_stale);
            members.iter().zip(self.weights.iter()).filter(|it| holds(it.0)).map(|it| it.1.risk).sum::<f64>()
        };
        let is_stale = risk_of(true) > risk_of(false);
        let newest = members.iter().flatten().filter_map(|member| member.last_time()).max();
        if is_stale == table.all()[own].stale_cause().is_some() {
            return;
        }
        let series = table.edit(own);
        if is_stale {
            series.mark_stale(StaleCause::Silent, context);
        } else {
            series.liveness.stale = None;
            let last_time = series.last_time().unwrap_or_default();
            context.observer.event(series.risk.event(newest.unwrap_or(last_time), Detail::SeriesResumed { last_time }));
        }
    }

    pub(super) fn measure_coverage(&mut self, own: usize, table: &mut SeriesTable) {
        let (book, series) = (&table.all()[own].risk, look_up(&self.layout.inputs, table));
        let members =
            Members { series, grid: Grid { length: self.length.unwrap_or(Span::DAY), settings: book.settings() } };
        let window: Vec<Time> = book.history().timed(book.settings().window).into_iter().map(|it| it.time).collect();
        let unpriced: Vec<f64> = members.series.iter().map(|&member| unpriced(member, members.grid, &window)).collect();
        let share = self.unpriced_share(&members, &unpriced);
        let biggest =
            members.series.iter().zip(self.weights.iter()).max_by(|left, right| left.1.risk.total_cmp(&right.1.risk));
        let schedule = biggest.and_then(|(member, _)| Some((*member)?.risk.settings().clone()));
        let risk_of = |holds: fn(&Series) -> bool| -> f64 {
            members
                .series
                .iter()
                .zip(self.weights.iter())
                .filter(|it| it.0.is_some_and(holds))
                .map(|it| it.1.risk)
                .sum()
        };
        let has_silent_ticks = risk_of(Series::has_silent_ticks) > MATERIAL_SHARE * risk_of(|_| true);
        // A replay has no clock, and its quantities are those of its last day.
        let traded_at = self.traded_at.filter(|&time| time > Time::default()).unwrap_or(Time::MAX);
        let quantities = self.layout.active_legs().iter().filter(|leg| leg.size.units != 0.0);
        let has_split_quantity =
            quantities.filter_map(|leg| members.series[leg.member]?.latest_split()).any(|date| date > traded_at);
        if unpriced != self.unpriced {
            self.unpriced = unpriced;
            self.forget_valuation();
        }
        let series = table.edit(own);
        series.risk.unpriced_share = share;
        if let Some(status) = &mut series.book {
            (status.schedule, status.has_silent_ticks, status.has_split_quantity) =
                (schedule, has_silent_ticks, has_split_quantity);
        }
    }

    /// Members with a past count by their risk. One without is taken to be as risky as the others for its amount, and
    /// if it is a quantity or the book holds no like amounts, it could be all of the risk.
    fn unpriced_share(&self, members: &Members<'_>, unpriced: &[f64]) -> f64 {
        let (mut unknown, mut known) = (0.0, 0.0);
        for leg in self.layout.active_legs() {
            let has_past = |input: usize| members.series[input].is_some_and(|member| member.risk.count() > 0);
            let value = members.value(leg, leg.size, Time::MAX).filter(|_| leg.fx.is_none_or(has_past));
            match value {
                Some(value) if has_past(leg.member) => {
                    known += if self.layout.is_sensitivity[leg.member] { 0.0 } else { value.abs() }
                }
                Some(value) if !self.layout.is_sensitivity[leg.member] => unknown += value.abs(),
                _ => return 1.0,
            }
        }
        let weighted = |share: &dyn Fn(usize) -> f64| -> f64 {
            self.weights.iter().enumerate().map(|(input, weight)| weight.risk * share(input)).sum()
        };
        let by_risk = weighted(&|input| unpriced[input]) / weighted(&|_| 1.0).max(f64::MIN_POSITIVE);
        // Beside amounts of money, so small a number is a weight, as of a child book whose name was mistyped.
        if unknown > 0.0 && unknown <= LARGEST_WEIGHT && known >= 1000.0 * unknown {
            return 1.0;
        }
        let by_amount = unknown / (unknown + known).max(f64::MIN_POSITIVE);
        by_amount + (1.0 - by_amount) * by_risk
    }
}

/// 1 if the member is missing, stale or in doubt, and otherwise the share of `window` that its past does not reach.
fn unpriced(member: Option<&Series>, grid: Grid<'_>, window: &[Time]) -> f64 {
    let is_sound =
        |member: &&Series| member.stale_cause().is_none() && member.doubts().all(|doubt| doubt == Doubt::SilentTicks);
    let Some(member) = member.filter(is_sound) else { return 1.0 };
    let (Some(first), Some(last)) = (member.risk.history().oldest_time(), member.last_time()) else { return 1.0 };
    let (first, last) = (grid.locate(member, first).0, grid.locate(member, last).0);
    let before = window.partition_point(|&period| period < first);
    let after = window.len() - window.partition_point(|&period| period <= last);
    let is_given_up =
        after > 0 && window.last().is_some_and(|&newest| newest - last > GIVEN_UP_AFTER.max(grid.length.times(2)));
    if after > LATE_PERIODS || is_given_up { 1.0 } else { before as f64 / window.len().max(1) as f64 }
}
