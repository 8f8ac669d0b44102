//! What one series runs under, and the partial settings from which that is put together.

use serde::{Deserialize, Serialize};

use super::Measure;
use crate::{
    returns::{Bar, DailyTime, Hours, ReturnKind, Sampling, Side, Split},
    stats::{
        Level,
        bands::{BandMethod, Confidence},
        detector::DetectorSettings,
    },
    time::{Span, Time},
};

const USUAL_WARM_UP: usize = 250;
/// A series is warm once it expects this many losses beyond VaR.
const WARM_TAIL_POINTS: f64 = 2.5;
const DAILY_REFERENCE: usize = 1000;
const INTRADAY_REFERENCE: usize = 10_000;
const MOST_LEVELS: usize = 8;
const MOST_COMPANIONS: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub sampling: Sampling,
    /// Limits apply to the first.
    pub levels: Vec<Level>,
    pub window: usize,
    pub band: BandMethod,
    pub confidence: Confidence,
    pub budget: f64,
    pub fall_budget: f64,
    /// `None` goes by the data's frequency.
    pub reference: Option<usize>,
    pub clear_after: u64,
    pub shock_multiple: f64,
    pub daily_shape: bool,
    /// `None` goes by the series' own pace.
    pub stale_after: Option<Span>,
    pub pegged: bool,
    pub expire_after: Span,
    pub critical: bool,
    pub var_limit: Option<f64>,
    pub es_limit: Option<f64>,
    pub forecast_var_limit: Option<f64>,
    pub forecast_es_limit: Option<f64>,
    pub loss_limit: Option<f64>,
    pub limit_warning: f64,
    /// Further horizons from the same records. `None` adds one minute to a daily series of prices that gets ticks.
    pub also_watch: Option<Vec<Span>>,
    /// The losses from each first time to each second one are kept for good.
    pub stress_windows: Vec<(Time, Time)>,
}

impl Default for Settings {
    fn default() -> Self {
        let detector = DetectorSettings::default();
        Self {
            sampling: Sampling::default(),
            levels: vec![Level::DEFAULT],
            window: 1000,
            band: BandMethod::default(),
            confidence: Confidence::default(),
            budget: detector.budget,
            fall_budget: detector.fall_budget,
            reference: None,
            clear_after: 100,
            shock_multiple: 2.5,
            daily_shape: true,
            stale_after: None,
            pegged: false,
            expire_after: Span::DAY.times(90),
            critical: false,
            var_limit: None,
            es_limit: None,
            forecast_var_limit: None,
            forecast_es_limit: None,
            loss_limit: None,
            limit_warning: 0.8,
            also_watch: None,
            stress_windows: Vec::new(),
        }
    }
}

impl Settings {
    /// How many losses a level needs before it is published and monitored.
    pub fn warm_up(&self, level: Level) -> usize {
        USUAL_WARM_UP.max(level.sample_for(WARM_TAIL_POINTS)).min(self.window)
    }

    /// How many losses the series needs before any of its levels is warm.
    pub fn least_warm_up(&self) -> usize {
        self.levels.iter().map(|&level| self.warm_up(level)).min().unwrap_or_default()
    }

    pub fn reference(&self, intraday: bool) -> usize {
        self.reference.unwrap_or(if intraday { INTRADAY_REFERENCE } else { DAILY_REFERENCE })
    }

    pub fn detector(&self, level: Level, intraday: bool) -> DetectorSettings {
        let (budget, fall_budget) = (self.budget, self.fall_budget);
        DetectorSettings {
            level,
            budget,
            fall_budget,
            reference: self.reference(intraday),
            warm_up: self.warm_up(level),
        }
    }

    pub fn has_limits(&self) -> bool {
        Measure::ALL.iter().any(|measure| measure.limit(self).is_some())
    }

    pub(super) fn remove_limits(&mut self) {
        (self.var_limit, self.es_limit, self.loss_limit) = Default::default();
        (self.forecast_var_limit, self.forecast_es_limit) = Default::default();
    }

    /// What is wrong with settings that are each in range.
    pub fn conflicts(&self) -> impl Iterator<Item = String> {
        self.levels.iter().filter(|level| level.sample_for(1.0) > self.window).map(|level| {
            let (window, least) = (self.window, level.sample_for(1.0));
            format!("a window of {window} has no loss beyond VaR at level {level}: it needs at least {least}")
        })
    }

    pub fn apply(&mut self, overrides: &Overrides) {
        macro_rules! take {
            ($target:expr; $($field:ident),*; $($optional:ident),*) => {
                $(if let Some(value) = &overrides.$field { $target.$field.clone_from(value); })*
                $(if overrides.$optional.is_some() { $target.$optional.clone_from(&overrides.$optional); })*
            };
        }
        take!(self.sampling; lateness, returns, side, gap_multiple, splits; bar, hours, daily_reset, day_ends);
        take!(self; levels, window, band, confidence, budget, fall_budget, clear_after, shock_multiple; reference);
        take!(self; daily_shape, pegged, expire_after, critical, limit_warning; stale_after, also_watch);
        take!(self; ; var_limit, es_limit, forecast_var_limit, forecast_es_limit, loss_limit);
    }
}

/// The `[defaults]` table of a config, or one of its `[[series]]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overrides {
    /// A series name, in which `*` stands for any text and `?` for one character.
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub levels: Option<Vec<Level>>,
    pub window: Option<usize>,
    pub band: Option<BandMethod>,
    pub confidence: Option<Confidence>,
    pub budget: Option<f64>,
    pub fall_budget: Option<f64>,
    pub reference: Option<usize>,
    pub clear_after: Option<u64>,
    pub shock_multiple: Option<f64>,
    pub daily_shape: Option<bool>,
    pub bar: Option<Bar>,
    pub lateness: Option<Span>,
    pub returns: Option<ReturnKind>,
    pub side: Option<Side>,
    pub gap_multiple: Option<u32>,
    pub hours: Option<Hours>,
    pub splits: Option<Vec<Split>>,
    pub daily_reset: Option<DailyTime>,
    pub day_ends: Option<DailyTime>,
    pub also_watch: Option<Vec<Span>>,
    pub stale_after: Option<Span>,
    pub pegged: Option<bool>,
    pub expire_after: Option<Span>,
    pub critical: Option<bool>,
    pub var_limit: Option<f64>,
    pub es_limit: Option<f64>,
    pub forecast_var_limit: Option<f64>,
    pub forecast_es_limit: Option<f64>,
    pub loss_limit: Option<f64>,
    pub limit_warning: Option<f64>,
}

impl Overrides {
    /// Each setting that is out of range, with the reason.
    pub fn faults(&self) -> Vec<(&'static str, String)> {
        let seconds = |span: Option<Span>| span.map(Span::seconds);
        let ranges = [
            ("window", self.window.map(|window| window as f64), 10.0, 1e7, "observations"),
            ("budget", self.budget, 100.0, 1e9, "observations per false break"),
            ("fall_budget", self.fall_budget, 100.0, 1e9, "observations per false break"),
            ("reference", self.reference.map(|reference| reference as f64), 100.0, 1e6, "observations"),
            ("clear_after", self.clear_after.map(|count| count as f64), 1.0, 1e9, "observations"),
            ("shock_multiple", self.shock_multiple, 1.0, 1e6, "times ES"),
            ("gap_multiple", self.gap_multiple.map(f64::from), 2.0, 1e9, "usual spacings"),
            ("lateness", seconds(self.lateness), 0.0, 86_400.0, "seconds"),
            ("stale_after", seconds(self.stale_after), 1.0, 4e9, "seconds"),
            ("expire_after", seconds(self.expire_after), 1.0, 4e9, "seconds"),
            ("limit_warning", self.limit_warning, 0.01, 1.0, "as a share of the limit"),
        ];
        let mut faults = Vec::new();
        for (key, value, least, most, unit) in ranges {
            if let Some(value) = value.filter(|value| !(least..=most).contains(value)) {
                faults.push((key, format!("{key} is {value}, but must be from {least} to {most} {unit}")));
            }
        }
        let limits = [
            ("var_limit", self.var_limit),
            ("es_limit", self.es_limit),
            ("forecast_var_limit", self.forecast_var_limit),
            ("forecast_es_limit", self.forecast_es_limit),
            ("loss_limit", self.loss_limit),
        ];
        for (key, limit) in limits {
            if let Some(limit) = limit.filter(|limit| !(limit.is_finite() && *limit > 0.0)) {
                faults.push((key, format!("{key} is {limit}, but must be a loss above zero")));
            }
        }
        if let Some(levels) = &self.levels {
            let repeats = (1..levels.len().min(MOST_LEVELS)).any(|index| levels[..index].contains(&levels[index]));
            if repeats || !(1..=MOST_LEVELS).contains(&levels.len()) {
                faults.push(("levels", format!("levels must be from 1 to {MOST_LEVELS} different levels")));
            }
        }
        if self.also_watch.as_ref().is_some_and(|bars| bars.len() > MOST_COMPANIONS || bars.contains(&Span::ZERO)) {
            faults.push(("also_watch", format!("also_watch takes up to {MOST_COMPANIONS} lengths, each above zero")));
        }
        faults
    }
}
