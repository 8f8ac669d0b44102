//! What the retrospective tests found, with dates.

use serde::Serialize;
use smol_str::SmolStr;

use super::words::{self, Unit, count};
use crate::{
    engine::{RiskState, TimedLoss},
    stats::{
        Level,
        retro::{self, LEAST_P_VALUE, Measure, Options, Refusal, Tail, Verdict},
    },
    time::Time,
};

#[derive(Debug, Clone, Serialize)]
pub struct Findings {
    pub series: SmolStr,
    pub n: usize,
    pub level: Level,
    single: Single,
    multiple: Multiple,
    pub regimes: Vec<Regime>,
    #[serde(flatten)]
    pub options: Options,
    #[serde(skip)]
    unit: Unit,
}

#[derive(Debug, Clone, Serialize)]
struct Single {
    #[serde(flatten)]
    verdict: Verdict,
    change_time: Time,
}

#[derive(Debug, Clone, Serialize)]
struct Multiple {
    #[serde(flatten)]
    verdict: Verdict,
    change_times: Vec<Time>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Regime {
    pub from: Time,
    pub to: Time,
    pub n: usize,
    /// The tested measure and its band.
    pub value: f64,
    pub lower: f64,
    pub upper: f64,
    pub es: f64,
    pub es_lower: f64,
    pub es_upper: f64,
}

impl Findings {
    /// Tests `past`, which are losses of `track`. `progress` hears the fraction done.
    pub fn of(
        track: &RiskState,
        past: &[TimedLoss],
        level: Level,
        options: Options,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Refusal> {
        let (settings, losses) = (track.settings(), past.iter().map(|entry| entry.loss).collect::<Vec<_>>());
        let found = retro::analyse(&losses, level, options, (settings.band, settings.confidence), progress)?;
        let regime = |retro::Regime { range, value, band, es, es_band }| {
            let (from, to, n) = (past[range.start].time, past[range.end - 1].time, range.len());
            Regime {
                from,
                to,
                n,
                value,
                lower: band.lower,
                upper: band.upper,
                es,
                es_lower: es_band.lower,
                es_upper: es_band.upper,
            }
        };
        Ok(Self {
            series: track.name().clone(),
            n: past.len(),
            level,
            single: Single { verdict: found.single, change_time: past[found.change].time },
            multiple: Multiple {
                verdict: found.multiple,
                change_times: found.changes.iter().map(|&index| past[index].time).collect(),
            },
            regimes: found.regimes.into_iter().map(regime).collect(),
            options,
            unit: if options.measure == Measure::Moment { Unit::Amount } else { Unit::of(track.kind(), settings) },
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let measure = match self.options.measure {
            Measure::Es => "ES".to_owned(),
            Measure::Var => "VaR".to_owned(),
            Measure::Moment => format!("tail moment of power {}", self.options.power),
        };
        let side = if self.options.tail == Tail::Gain { " of gains" } else { "" };
        let mut lines = vec![
            format!("{} {measure}{side}, over {} returns", words::level(self.level), count(self.n as u64)),
            format!("Test for one change: {}", conclusion("G", self.single.verdict, &[self.single.change_time])),
            format!(
                "Test for any number of changes: {}",
                conclusion("H", self.multiple.verdict, &self.multiple.change_times)
            ),
        ];
        lines.extend(self.regimes.iter().map(|regime| {
            let [value, lower, upper] = [regime.value, regime.lower, regime.upper].map(|figure| self.unit.show(figure));
            let (from, to, n) = (regime.from.brief(), regime.to.brief(), count(regime.n as u64));
            format!("{from} to {to}: {measure} {value} (band {lower} to {upper}), {n} returns")
        }));
        lines
    }
}

fn conclusion(symbol: &str, verdict: Verdict, times: &[Time]) -> String {
    let dates = times.iter().map(|time| time.brief()).collect::<Vec<_>>().join(", ");
    let outcome = if verdict.reject { format!("CHANGE at {dates}") } else { "no change found".to_owned() };
    let relation = if verdict.p_value <= LEAST_P_VALUE { '<' } else { '=' };
    format!(
        "{outcome} ({symbol} = {:.2} against {:.2}, p {relation} {:.4})",
        verdict.statistic, verdict.critical_value, verdict.p_value
    )
}
