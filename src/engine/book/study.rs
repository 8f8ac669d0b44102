//! Works out a [`Valuation`] from the matrix of a book's members' losses.

use smol_str::SmolStr;

use super::{
    Book,
    calendar::Period,
    layout::{Leg, Size},
    members::{Grid, Members},
    stress,
    valuation::{EsChange, Holding, LevelRisk, PartOfLoss, Valuation, WorstPeriod},
};
use crate::{
    engine::{Monitor, Position, Rules, SharedSeries},
    stats::{Level, Risk, arithmetic::dot},
    time::{Span, Time},
};

const WORST_PERIODS: usize = 10;
/// A worst period names this many positions, those with the largest parts.
const PARTS_NAMED: usize = 20;
const LONG_HORIZON: usize = 10;
/// The weight that a period keeps from one to the next, in sharing out the forecast.
const FORECAST_MEMORY: f64 = 0.97;

/// The losses of some money in each period of the window, and over each run of ten.
struct Losses {
    single: Vec<f64>,
    long: Vec<f64>,
}

impl Losses {
    fn sum(unit: &[Self], values: impl Iterator<Item = (usize, f64)>, periods: usize) -> Self {
        let mut sum = Self { single: vec![0.0; periods], long: vec![0.0; periods.saturating_sub(LONG_HORIZON - 1)] };
        for (leg, value) in values {
            sum.single.iter_mut().zip(&unit[leg].single).for_each(|(sum, loss)| *sum += value * loss);
            sum.long.iter_mut().zip(&unit[leg].long).for_each(|(sum, loss)| *sum += value * loss);
        }
        sum
    }
}

pub struct Study<'a> {
    book: &'a Book,
    series: &'a SharedSeries,
    members: Members<'a>,
    times: Vec<Time>,
    /// For each leg, of one unit of money.
    unit: Vec<Losses>,
    values: Vec<f64>,
    total: Losses,
    /// For each level, the periods of the tail and their weights in ES.
    tails: Vec<Option<Vec<(usize, f64)>>>,
    long_tail: Option<Vec<(usize, f64)>>,
    /// For each period, its weight in the forecast's contributions.
    recent: Vec<f64>,
}

impl<'a> Study<'a> {
    pub fn new(book: &'a Book, series: &'a SharedSeries, members: &'a [Option<SharedSeries>]) -> Self {
        let (risk, layout) = (&series.risk, &book.layout);
        let grid = Grid { length: book.length.unwrap_or(Span::DAY), settings: risk.settings() };
        let members = Members { series: members.iter().map(Option::as_deref).collect(), grid };
        let window = risk.history().timed(risk.settings().window);
        let (first, moves) = (window.first().map_or(Time::MAX, |first| first.time), risk.history().moves());
        let (earlier, within) = moves.split_at(moves.partition_point(|entry| entry.time < first));
        let periods = Period::of_moves(within);
        let is_whole = risk.count() == risk.history().losses.len() as u64 && !members.have_forgotten();
        let start = earlier.last().map_or(if is_whole { Time::MIN } else { first - Span(1) }, |last| last.time);
        let columns = members.columns(start);
        let by_period = columns.by_period(&periods);
        let has_gaps = periods.len() > window.len();
        let in_window = |input: usize| match by_period.changes(input) {
            changes if changes.len() == window.len() && !has_gaps => changes,
            changes => changes.iter().zip(&periods).filter(|it| !it.1.is_gap).map(|it| *it.0).collect(),
        };
        let unit_losses = |leg: &Leg| {
            let (pricing, own, fx) = (members.pricing(leg), in_window(leg.member), leg.fx.map(in_window));
            Losses {
                single: pricing.unit_losses(&own, fx.as_deref()),
                long: pricing.unit_losses(&long_sums(&own), fx.as_deref().map(long_sums).as_deref()),
            }
        };
        let unit: Vec<Losses> = layout.legs.iter().map(unit_losses).collect();
        let mut values = book.values.clone().unwrap_or_default();
        values.resize(layout.legs.len(), 0.0);
        let long = Losses::sum(&unit, values.iter().copied().enumerate(), window.len()).long;
        let total = Losses { single: window.iter().map(|entry| entry.loss).collect(), long };
        let tail = |monitor: &Monitor| monitor.risk().and_then(|_| tail_weights(&total.single, monitor.level()));
        let tails: Vec<_> = risk.monitors().iter().map(tail).collect();
        let long_tail = tails[0].as_ref().and_then(|_| tail_weights(&total.long, risk.monitors()[0].level()));
        let recent = recent_weights(&total.single);
        let times = window.into_iter().map(|entry| entry.time).collect();
        Self { book, series, members, times, unit, values, total, tails, long_tail, recent }
    }

    pub fn valuation(&self, rules: &Rules) -> Valuation {
        let (layout, risk) = (&self.book.layout, &self.series.risk);
        let worst = self.worst_indices();
        let mut worst_parts = vec![Vec::new(); worst.len()];
        let mut holdings = Vec::new();
        for part in &layout.parts {
            let legs = part.legs.iter().map(|&(leg, size)| (leg, part.weight * self.value(leg, size)));
            let amount = if part.is_book { part.weight } else { legs.clone().map(|leg| leg.1).sum() };
            let per_unit =
                part.legs.iter().map(|&(leg, size)| (leg, if part.is_book { self.value(leg, size) } else { 1.0 }));
            let losses = Losses::sum(&self.unit, legs.clone(), self.times.len());
            for (parts, &index) in worst_parts.iter_mut().zip(&worst) {
                parts.push(PartOfLoss { series: part.name.clone(), loss: losses.single[index] + 0.0 });
            }
            let position = self.book.positions.get(&*part.name).filter(|it| matches!(it, Position::Units(_))).cloned();
            let holding = self.holding(&part.name, amount, &losses, legs.collect(), per_unit.collect());
            holdings.push(Holding { book: part.is_book, position, ..holding });
        }
        let standalone: Option<f64> =
            holdings.iter().map(|it| it.standalone_es.or(self.tails[0].as_ref().and(Some(0.0)))).sum();
        let es = risk.monitors()[0].risk().map(|risk| risk.es);
        let level_risk = |monitor: &Monitor| {
            let Risk { var, es } = monitor.risk().and(Risk::of_slice(&self.total.long, monitor.level()))?;
            Some(LevelRisk { level: monitor.level(), var, es })
        };
        let es_change = self.book.es_log.at_previous_day.zip(es).map(|(then, es)| EsChange {
            since: then.time,
            es_then: then.es,
            from_trades: then.moved_by_trades,
            from_markets: es - then.es - then.moved_by_trades,
        });
        Valuation {
            instruments: if layout.parts.iter().any(|part| part.is_book) { self.instruments() } else { Vec::new() },
            holdings,
            diversification: standalone.zip(es).map(|(sum, es)| sum - es),
            worst_periods: worst
                .into_iter()
                .zip(worst_parts)
                .map(|(index, parts)| self.worst_period(index, parts))
                .collect(),
            ten_periods: risk.monitors().iter().filter_map(level_risk).collect(),
            es_change,
            stress: rules
                .scenarios
                .iter()
                .map(|it| stress::apply(it, self.book, &self.members, &self.values))
                .collect(),
        }
    }

    /// The money in `size` of a leg, at the prices that the book's losses are for.
    fn value(&self, leg: usize, size: Size) -> f64 {
        let whole = &self.book.layout.legs[leg];
        if whole.size.units == 0.0 {
            return self.members.value(whole, size, self.times.last().copied().unwrap_or(Time::MAX)).unwrap_or(0.0);
        }
        size.amount + size.units / whole.size.units * (self.values[leg] - whole.size.amount)
    }

    fn instruments(&self) -> Vec<Holding> {
        let layout = &self.book.layout;
        let mut legs: Vec<usize> = (0..layout.legs.len()).collect();
        legs.sort_by_key(|&leg| &layout.inputs[layout.legs[leg].member]);
        let instrument = |legs: &[usize]| {
            let values: Vec<_> = legs.iter().map(|&leg| (leg, self.values[leg])).collect();
            let losses = Losses::sum(&self.unit, values.iter().copied(), self.times.len());
            let (name, amount) = (&layout.inputs[layout.legs[legs[0]].member], values.iter().map(|it| it.1).sum());
            self.holding(name, amount, &losses, values, vec![(legs[0], 1.0)])
        };
        legs.chunk_by(|&left, &right| layout.legs[left].member == layout.legs[right].member).map(instrument).collect()
    }

    /// `values` is the money in each of its legs, and `per_unit` the same for one unit of its amount.
    fn holding(
        &self,
        name: &SmolStr,
        amount: f64,
        losses: &Losses,
        values: Vec<(usize, f64)>,
        per_unit: Vec<(usize, f64)>,
    ) -> Holding {
        let (legs, risk) = (&self.book.layout.legs, &self.series.risk);
        let unpriced_of = |leg: usize| {
            let inputs = std::iter::once(legs[leg].member).chain(legs[leg].fx);
            inputs
                .map(|input| {
                    self.book.unpriced.get(input).copied().unwrap_or(f64::from(self.members.series[input].is_none()))
                })
                .fold(0.0, f64::max)
        };
        let gross: f64 = values.iter().map(|leg| leg.1.abs()).sum();
        let unpriced = match gross > 0.0 {
            true => values.iter().map(|&(leg, value)| unpriced_of(leg) * value.abs() / gross).sum(),
            false => values.iter().map(|&(leg, _)| unpriced_of(leg)).fold(0.0, f64::max),
        };
        let has_past =
            |&(leg, _): &(usize, f64)| self.members.series[legs[leg].member].is_some_and(|it| it.risk.count() > 0);
        let is_priced = values.is_empty() || values.iter().any(has_past);
        let over = |tail: &Option<Vec<(usize, f64)>>, losses: &[f64]| {
            let tail = tail.as_ref().filter(|_| is_priced)?;
            Some(tail.iter().map(|&(index, weight)| weight * losses[index]).sum::<f64>() + 0.0)
        };
        let share = dot(&self.recent, &losses.single);
        let forecast = |index: usize| Some(risk.forecast_at_close(index).filter(|_| is_priced)?.es * share + 0.0);
        let es_of = |losses: &[f64]| {
            self.tails[0].as_ref().filter(|_| is_priced)?;
            Some(Risk::of_slice(losses, risk.monitors()[0].level())?.es)
        };
        let without: Vec<f64> = self.total.single.iter().zip(&losses.single).map(|(total, own)| total - own).collect();
        let marginal = per_unit.iter().map(|&(leg, value)| Some(value * over(&self.tails[0], &self.unit[leg].single)?));
        Holding {
            series: name.clone(),
            book: false,
            amount,
            position: None,
            unpriced,
            es_contributions: self.tails.iter().map(|tail| over(tail, &losses.single)).collect(),
            forecast_es_contributions: (0..self.tails.len()).map(forecast).collect(),
            standalone_es: es_of(&losses.single),
            marginal_es: marginal.sum(),
            incremental_es: es_of(&without).zip(risk.monitors()[0].risk()).map(|(without, with)| with.es - without),
            ten_period_es_contribution: over(&self.long_tail, &losses.long),
        }
    }

    fn worst_indices(&self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.times.len()).filter(|&index| self.total.single[index] > 0.0).collect();
        indices.sort_by(|&left, &right| self.total.single[right].total_cmp(&self.total.single[left]));
        indices.truncate(WORST_PERIODS);
        indices
    }

    fn worst_period(&self, index: usize, mut parts: Vec<PartOfLoss>) -> WorstPeriod {
        parts.sort_by(|left, right| right.loss.abs().total_cmp(&left.loss.abs()));
        let others = parts.drain(PARTS_NAMED.min(parts.len())..).map(|part| part.loss).sum::<f64>() + 0.0;
        WorstPeriod { time: self.times[index], loss: self.total.single[index], parts, others }
    }
}

/// The sum of each run of [`LONG_HORIZON`] changes.
fn long_sums(changes: &[f64]) -> Vec<f64> {
    changes.array_windows::<LONG_HORIZON>().map(|run| run.iter().sum()).collect()
}

/// The weight of each period in ES: equal beyond VaR, with the remainder shared by the periods at VaR.
fn tail_weights(losses: &[f64], level: Level) -> Option<Vec<(usize, f64)>> {
    let (var, each) = (Risk::of_slice(losses, level)?.var, 1.0 / (losses.len() as f64 * level.tail()));
    let count = |test: fn(&f64, &f64) -> bool| losses.iter().filter(|loss| test(loss, &var)).count() as f64;
    let at_var = (1.0 - each * count(f64::gt)) / count(f64::eq);
    let tail = losses.iter().enumerate().filter(|(_, loss)| **loss >= var);
    Some(tail.map(|(index, &loss)| (index, if loss > var { each } else { at_var })).collect())
}

/// Weights under which a position's losses give its share of the book's recent variance.
fn recent_weights(losses: &[f64]) -> Vec<f64> {
    let ages = std::iter::successors(Some(1.0), |weight| Some(weight * FORECAST_MEMORY));
    let mut weights: Vec<f64> = losses.iter().rev().zip(ages).map(|(loss, weight)| loss * weight).collect();
    weights.reverse();
    let variance: f64 = weights.iter().zip(losses).map(|(weight, loss)| weight * loss).sum();
    weights.into_iter().map(|weight| if variance > 0.0 { weight / variance } else { 0.0 }).collect()
}
