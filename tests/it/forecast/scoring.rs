//! Forecasts of whole series, and their figures. `benches/forecast` shares this file.

use std::collections::BTreeMap;

use tailwatch::stats::{
    Level, Risk,
    backtest::{Backtest, RECENT},
    breadth::{Breadth, Turn},
    forecast::{Constants, Forecaster, Marks},
    ring::Ring,
    window::RollingRisk,
};

use super::markets::Series;

/// The rolling window. Scoring begins once it is full.
pub const WINDOW: usize = 1000;

/// The forecast made before each loss.
pub fn forecasts(constants: &Constants, losses: &[f64], marks: &[Marks], level: Level) -> Vec<Risk> {
    let mut forecaster = Forecaster::new(&[level]);
    let before = |(index, &loss): (usize, &f64)| {
        let risk = forecaster.risk(0);
        forecaster.observe_with(constants, loss, marks.get(index).copied());
        risk
    };
    losses.iter().enumerate().map(before).collect()
}

/// The rolling figures before each loss.
pub fn rolling(losses: &[f64], level: Level) -> Vec<Risk> {
    let mut ring = Ring::new(WINDOW);
    let mut rolling = RollingRisk::new(level, WINDOW, &ring);
    let before = |&loss: &f64| {
        let risk = rolling.risk();
        ring.push(loss);
        rolling.update(loss, &ring);
        risk
    };
    losses.iter().map(before).collect()
}

/// Filtered historical simulation: the rolling figures of each loss over its EWMA deviation, with a memory of 0.94.
pub fn filtered_by_ewma(losses: &[f64], level: Level) -> Vec<Risk> {
    let mut variance = losses[..100].iter().map(|loss| loss * loss).sum::<f64>() / 100.0;
    let before = |loss: &f64| {
        let deviation = variance.sqrt();
        variance += 0.06 * (loss * loss - variance);
        deviation
    };
    let deviations: Vec<f64> = losses.iter().map(before).collect();
    scaled(losses, &deviations, |standardized| rolling(standardized, level))
}

/// Divides each loss by its factor before `forecast` sees it, and multiplies each forecast by it.
pub fn scaled(losses: &[f64], factors: &[f64], forecast: impl Fn(&[f64]) -> Vec<Risk>) -> Vec<Risk> {
    let divided: Vec<f64> = losses.iter().zip(factors).map(|(loss, factor)| loss / factor).collect();
    let risks = forecast(&divided).into_iter().zip(factors);
    risks.map(|(risk, factor)| Risk { var: risk.var * factor, es: risk.es * factor }).collect()
}

#[derive(Debug, Clone, Copy)]
pub struct Figures {
    pub fz0: f64,
    /// The share of losses beyond VaR.
    pub exceptions: f64,
    /// The share of days on which the last 250 forecasts were in the red zone.
    pub red: f64,
}

impl Figures {
    /// For the levels 0.975 and 0.99.
    pub fn of(losses: &[f64], risks: &[Risk], level: Level) -> Self {
        let red_from = if level == Level::DEFAULT { 17 } else { 10 };
        let (mut backtest, mut totals) = (Backtest::default(), vec![0]);
        for (&loss, &risk) in losses.iter().zip(risks).skip(WINDOW) {
            backtest.observe(loss, risk);
            totals.push(totals[totals.len() - 1] + u32::from(loss > risk.var));
        }
        let spans = totals.windows(RECENT as usize + 1);
        Self {
            fz0: backtest.mean_fz0(level).unwrap(),
            exceptions: f64::from(totals[totals.len() - 1]) / (totals.len() - 1) as f64,
            red: mean(spans.map(|span| f64::from(span[RECENT as usize] - span[0] >= red_from))),
        }
    }

    pub fn mean(all: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| mean(all.iter().map(figure));
        Self { fz0: of(|it| it.fz0), exceptions: of(|it| it.exceptions), red: of(|it| it.red) }
    }
}

pub fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// The forecast's figures on each series, with the peer's FZ0 taken off its own.
pub fn against_peer(constants: &Constants, markets: &[(Series, f64)]) -> Vec<Figures> {
    let figures = |(Series { losses, .. }, peer): &(Series, f64)| {
        let ours = Figures::of(losses, &forecasts(constants, losses, &[], Level::DEFAULT), Level::DEFAULT);
        Figures { fz0: ours.fz0 - peer, ..ours }
    };
    markets.iter().map(figures).collect()
}

/// How much lower FZ0 is with a series' marks than without.
pub fn gain_from_marks(constants: &Constants, Series { losses, marks, .. }: &Series) -> f64 {
    let fz0 = |marks| Figures::of(losses, &forecasts(constants, losses, marks, Level::DEFAULT), Level::DEFAULT).fz0;
    fz0(&[]) - fz0(marks)
}

/// The dates on which a finding of breadth begins or ends.
pub fn breadth_turns(fleet: &[Series]) -> Vec<(String, Turn)> {
    let mut days: BTreeMap<&str, [u32; 3]> = BTreeMap::new();
    for Series { times, losses, .. } in fleet {
        for ((time, &loss), risk) in times.iter().zip(losses).zip(rolling(losses, Level::DEFAULT)).skip(250) {
            let [beyond, watched, shocked] = days.entry(time).or_default();
            *beyond += u32::from(loss > risk.var);
            *watched += 1;
            *shocked += u32::from(loss > 2.5 * risk.es);
        }
    }
    let mut breadth = Breadth::default();
    let turn = |(date, [beyond, watched, shocked]): (&str, [u32; 3])| {
        Some((date.to_owned(), breadth.observe(beyond, watched, shocked, Level::DEFAULT.tail())?))
    };
    days.into_iter().filter_map(turn).collect()
}
