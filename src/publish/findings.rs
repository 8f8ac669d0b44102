//! What the retrospective tests found, with dates.

use serde::Serialize;
use smol_str::SmolStr;

use super::words::{self, Unit, count, moment};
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
    pub unit: Unit,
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

    pub fn has_change(&self) -> bool {
        self.single.verdict.reject || self.multiple.verdict.reject
    }

    /// What was tested, such as "97.5% ES".
    pub fn subject(&self) -> String {
        let measure = match self.options.measure {
            Measure::Es => "ES".to_owned(),
            Measure::Var => "VaR".to_owned(),
            Measure::Moment => format!("tail moment of power {}", self.options.power),
        };
        let side = if self.options.tail == Tail::Gain { " of gains" } else { "" };
        format!("{} {measure}{side}", words::level(self.level))
    }

    /// What the two tests say together, in one sentence.
    pub fn conclusion(&self) -> String {
        let (subject, first) = (self.subject(), self.unit.show(self.regimes[0].value));
        let step = |pair: &[Regime]| {
            let way = if pair[1].value > pair[0].value { "up" } else { "down" };
            format!("{way} to {} on {}", self.unit.show(pair[1].value), moment(pair[1].from))
        };
        let steps = self.regimes.windows(2).map(step).collect::<Vec<_>>().join(", then ");
        match (self.has_change(), steps.is_empty()) {
            (false, _) => format!("No change was found in the {subject}, which is {first} over the whole range."),
            (true, true) => format!("The {subject} changed, but the change cannot be dated."),
            (true, false) => format!("The {subject} changed: from {first} it went {steps}."),
        }
    }

    /// Each test's figures, and why the two may differ.
    pub fn test_lines(&self) -> Vec<String> {
        let (single, multiple) = (self.single.verdict, self.multiple.verdict);
        let mut lines = vec![
            format!("The test for one change {}.", describe("G", single)),
            format!("The test for any number of changes {}.", describe("H", multiple)),
        ];
        match (single.reject, multiple.reject) {
            (false, true) => lines.push("The test for one change is weak where risk rises and then falls back.".into()),
            (true, false) => {
                lines.push("The test for any number of changes is the weaker where there is only one.".into())
            }
            _ => {}
        }
        lines
    }

    pub fn lines(&self) -> Vec<String> {
        let regime = |regime: &Regime| {
            let [value, lower, upper] = [regime.value, regime.lower, regime.upper].map(|figure| self.unit.show(figure));
            let (from, to, n) = (regime.from.brief(), regime.to.brief(), count(regime.n as u64));
            format!("{from} to {to}: {value} (band {lower} to {upper}), {n} returns")
        };
        [vec![self.conclusion()], self.regimes.iter().map(regime).collect(), self.test_lines()].concat()
    }
}

fn describe(symbol: &str, verdict: Verdict) -> String {
    let outcome = if verdict.reject { "is significant" } else { "is not significant" };
    let relation = if verdict.p_value <= LEAST_P_VALUE { '<' } else { '=' };
    format!(
        "{outcome} ({symbol} = {:.2} against {:.2}, p {relation} {:.4})",
        verdict.statistic, verdict.critical_value, verdict.p_value
    )
}
