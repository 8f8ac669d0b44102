//! The metrics of series and books.

use super::{
    exposition::{Exposition, families, label},
    view,
};
use crate::{
    engine::{Exposure, Monitor, SHOWN_FOR, Series, State, Track},
    time::Time,
};

families! {
    enum Metric {
        Var = "value_at_risk" gauge "Rolling Value-at-Risk. A loss is positive.",
        VarLower = "value_at_risk_lower" gauge "Lower end of the confidence band of Value-at-Risk.",
        VarUpper = "value_at_risk_upper" gauge "Upper end of the confidence band of Value-at-Risk.",
        Es = "expected_shortfall" gauge "Rolling Expected Shortfall. A loss is positive.",
        EsLower = "expected_shortfall_lower" gauge "Lower end of the confidence band of Expected Shortfall.",
        EsUpper = "expected_shortfall_upper" gauge "Upper end of the confidence band of Expected Shortfall.",
        EsSinceBreak = "expected_shortfall_since_break" gauge "Expected Shortfall since the change, while a break is active.",
        BreakGrowth = "break_growth_ratio" gauge "Expected Shortfall after the change over that before it, while a break is active.",
        CusumRatio = "cusum_ratio" gauge "The statistic for a rise in Expected Shortfall, over its threshold.",
        BreakActive = "break_active" gauge "1 while an upward break is active.",
        Breaks = "breaks_total" counter "Breaks in Expected Shortfall.",
        Observations = "observations_total" counter "Returns that have entered the window.",
        Horizon = "horizon_seconds" gauge "The usual time that one return spans.",
        LastObservation = "last_observation_timestamp_seconds" gauge "The data's time at the latest return.",
        State = "series_state" gauge "1, under the state that the series is in.",
        Critical = "series_critical" gauge "1 for books and for series marked critical.",
        Shocks = "shocks_total" counter "Single losses far beyond Expected Shortfall.",
        LastShock = "last_shock_timestamp_seconds" gauge "The clock at the latest shock.",
        Limit = "limit" gauge "The limit on a measure.",
        LimitUtilization = "limit_utilization_ratio" gauge "A measure over its limit.",
        LimitState = "limit_state" gauge "0 within the limit, 1 at the warning level, 2 in breach.",
        Exceptions = "backtest_exceptions" gauge "Losses above their Value-at-Risk forecast, among the last 250.",
        Zone = "backtest_zone" gauge "The traffic light of the last 250 forecasts: 0 green, 1 amber, 2 red.",
        Kupiec = "backtest_kupiec_p_value" gauge "Kupiec's test of the rate of exceptions.",
        Christoffersen = "backtest_christoffersen_p_value" gauge "Christoffersen's test of the independence of exceptions.",
        EsZ2 = "backtest_es_z2" gauge "Acerbi and Szekely's Z2, negative when Expected Shortfall was too low.",
        Contribution = "book_es_contribution" gauge "A position's part of its book's Expected Shortfall.",
        Unpriced = "book_unpriced_ratio" gauge "The share of a book's gross amount that its figures leave out.",
        Population = "series" gauge "How many series are in each state.",
        ChanceAlarms = "breaks_active_by_chance" gauge "How many alarms the false-alarm budgets allow to be active at once, on average.",
    }
}

/// The metrics of some of the series. Parts can be filled side by side, and are then [joined](Self::join).
#[derive(Debug)]
pub struct SeriesMetrics {
    samples: Exposition,
    population: [u64; 4],
    chance_alarms: f64,
}

impl Default for SeriesMetrics {
    fn default() -> Self {
        Self { samples: Exposition::new(Metric::ALL), population: [0; 4], chance_alarms: 0.0 }
    }
}

impl SeriesMetrics {
    pub fn add_series(&mut self, series: &Series, now: Time) {
        let (track, state) = (series.track(), series.state(now));
        self.population[state as usize] += 1;
        let name = label("series", track.name());
        let mut add =
            |metric, value: Option<f64>| value.into_iter().for_each(|value| self.samples.add(metric, &[&name], value));
        add(Metric::Observations, Some(track.count() as f64));
        add(Metric::Horizon, track.horizon().map(|horizon| horizon.seconds()));
        add(Metric::LastObservation, track.history().newest_time().map(Time::seconds));
        add(Metric::Critical, (series.is_book() || track.settings().critical).then_some(1.0));
        add(Metric::Shocks, Some(track.shocks().0 as f64));
        add(Metric::LastShock, track.shocks().1.map(Time::seconds));
        self.samples.add(Metric::State, &[&name, &label("state", state.name())], 1.0);
        for limit in view::limits(track) {
            let labels = [&*name, &label("measure", limit.measure.name())];
            self.samples.add(Metric::Limit, &labels, limit.limit);
            self.samples.add(Metric::LimitUtilization, &labels, limit.utilization);
            self.samples.add(Metric::LimitState, &labels, f64::from(limit.state as u8));
        }
        track.monitors().iter().for_each(|monitor| self.add_level(track, monitor, &name, now));
    }

    fn add_level(&mut self, track: &Track, monitor: &Monitor, name: &str, now: Time) {
        let level = level_label(monitor);
        for (direction, breaks) in ["direction=\"up\"", "direction=\"down\""].into_iter().zip(monitor.breaks) {
            self.samples.add(Metric::Breaks, &[name, &level, direction], breaks as f64);
        }
        let labels = [name, &level].join(",");
        let mut add = |metric, value| self.samples.add(metric, &[&labels], value);
        let (alarm, estimates) = (monitor.alarm(now), monitor.risk().zip(track.bands(monitor)));
        if estimates.is_some() || alarm.is_some() {
            add(Metric::BreakActive, f64::from(alarm.is_some()));
        }
        let Some((risk, bands)) = estimates else { return };
        add(Metric::Var, risk.var);
        add(Metric::VarLower, bands.var.lower);
        add(Metric::VarUpper, bands.var.upper);
        add(Metric::Es, risk.es);
        add(Metric::EsLower, bands.es.lower);
        add(Metric::EsUpper, bands.es.upper);
        add(Metric::CusumRatio, monitor.cusum_ratio());
        if let Some(alarm) = alarm {
            add(Metric::EsSinceBreak, track.es_since_break(alarm));
            add(Metric::BreakGrowth, alarm.evidence.growth());
        }
        if let Some(verdict) = monitor.backtest.recent(monitor.level()) {
            add(Metric::Exceptions, verdict.exceptions as f64);
            add(Metric::Zone, f64::from(verdict.zone as u8));
            add(Metric::Kupiec, verdict.kupiec_p_value);
            add(Metric::Christoffersen, verdict.christoffersen_p_value);
            verdict.es_z2.into_iter().for_each(|z2| add(Metric::EsZ2, z2));
        }
        let settings = track.settings();
        let shown = track.horizon().map_or(0.0, |horizon| SHOWN_FOR.seconds() / horizon.seconds());
        self.chance_alarms += (shown.max(settings.clear_after as f64) / settings.budget).min(1.0);
    }

    pub fn add_book(&mut self, exposure: &Exposure) {
        let (track, valuation) = (exposure.series.track(), exposure.valuation());
        let name = label("series", track.name());
        self.samples.add(Metric::Unpriced, &[&name], valuation.unpriced_share);
        for holding in &valuation.holdings {
            let member = label("member", &holding.series);
            for (monitor, contribution) in track.monitors().iter().zip(&holding.es_contributions) {
                if let Some(contribution) = *contribution {
                    self.samples.add(Metric::Contribution, &[&name, &level_label(monitor), &member], contribution);
                }
            }
        }
    }

    /// The text of all the parts, in pieces.
    pub fn join(parts: Vec<Self>) -> Vec<String> {
        let mut totals = Exposition::new(Metric::ALL);
        for state in State::ALL {
            let count: u64 = parts.iter().map(|part| part.population[state as usize]).sum();
            totals.add(Metric::Population, &[&label("state", state.name())], count as f64);
        }
        totals.add(Metric::ChanceAlarms, &[], parts.iter().map(|part| part.chance_alarms).sum());
        Exposition::pieces(parts.into_iter().map(|part| part.samples).chain([totals]).collect())
    }
}

fn level_label(monitor: &Monitor) -> String {
    label("level", zmij::Buffer::new().format(monitor.level().get()))
}
