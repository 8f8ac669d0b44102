//! The metrics of series and books.

use std::collections::BTreeMap;

use super::{
    exposition::{Exposition, families, label},
    view,
};
use crate::{
    engine::{Engine, Exposure, Monitor, RiskState, SHOWN_FOR, Series, State},
    time::Time,
};

families! {
    enum Metric {
        ForecastVar = "forecast_value_at_risk" gauge "Value-at-Risk of the next return, at current volatility. A loss is positive.",
        ForecastEs = "forecast_expected_shortfall" gauge "Expected Shortfall of the next return, at current volatility. A loss is positive.",
        OpenLoss = "open_loss" gauge "The loss since the latest close, by the latest record.",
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
        BreakAcknowledged = "break_acknowledged" gauge "1 while the active break has been acknowledged.",
        Breaks = "breaks_total" counter "Breaks in Expected Shortfall.",
        Observations = "observations_total" counter "Returns that have entered the window.",
        Horizon = "horizon_seconds" gauge "The usual time that one return spans.",
        LastObservation = "last_observation_timestamp_seconds" gauge "The data's time at the latest return.",
        State = "series_state" gauge "1, under the state that the series is in.",
        Critical = "series_critical" gauge "1 for books and for series marked critical.",
        Doubt = "series_doubt" gauge "1, under each cause for which the figures may be wrong or incomplete.",
        Missing = "series_missing" gauge "1 for a critical series that the config names and that has never arrived.",
        RecordDelay = "record_delay_seconds" gauge "How old the latest record of a critical series was on arrival.",
        Shocks = "shocks_total" counter "Single losses far beyond Expected Shortfall.",
        LastShock = "last_shock_timestamp_seconds" gauge "The clock at the latest shock.",
        Limit = "limit" gauge "The limit on a measure.",
        LimitUtilization = "limit_utilization_ratio" gauge "A measure over its limit.",
        LimitState = "limit_state" gauge "0 within the limit, 1 at the warning level, 2 in breach.",
        LimitAcknowledged = "limit_acknowledged" gauge "1 while the breach in force has been acknowledged.",
        LastBreach = "last_limit_breach_timestamp_seconds" gauge "The clock at the latest breach of a limit.",
        ForecastExceptions = "forecast_backtest_exceptions" gauge "Losses above the forecast Value-at-Risk, among the last 250.",
        ForecastZone = "forecast_backtest_zone" gauge "The forecast's traffic light over the last 250: 0 green, 1 amber, 2 red.",
        Exceptions = "backtest_exceptions" gauge "Losses above their Value-at-Risk forecast, among the last 250.",
        Zone = "backtest_zone" gauge "The traffic light of the last 250 forecasts: 0 green, 1 amber, 2 red.",
        Kupiec = "backtest_kupiec_p_value" gauge "Kupiec's test of the rate of exceptions.",
        Christoffersen = "backtest_christoffersen_p_value" gauge "Christoffersen's test of the independence of exceptions.",
        EsZ2 = "backtest_es_z2" gauge "Acerbi and Szekely's Z2, negative when Expected Shortfall was too low.",
        Contribution = "book_es_contribution" gauge "A position's part of its book's Expected Shortfall.",
        ForecastContribution = "book_forecast_es_contribution" gauge "A position's part of its book's forecast Expected Shortfall.",
        Diversification = "book_diversification" gauge "By how much a book's Expected Shortfall is less than the sum of its positions' own.",
        Unpriced = "book_unpriced_ratio" gauge "The share of a book's risk that its figures leave out.",
        Parent = "book_parent" gauge "1, under each book that holds this one.",
        StressLoss = "stress_loss" gauge "The loss of a book's positions in a scenario.",
        StressEs = "stress_expected_shortfall" gauge "Expected Shortfall of one period within a scenario's window.",
        StressUncovered = "stress_uncovered_members" gauge "How many of a book's members have no data for a scenario.",
        Breadth = "breadth_active" gauge "1 while tail losses are market-wide.",
        BreadthAcknowledged = "breadth_acknowledged" gauge "1 while the market-wide finding has been acknowledged.",
        BreadthSeries = "breadth_series" gauge "How many series were beyond their Value-at-Risk when tail losses turned market-wide.",
        BreadthWorst = "breadth_worst" gauge "The loss over Expected Shortfall of the worst series then.",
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
        add(Metric::OpenLoss, track.is_warm().then(|| series.open_loss()));
        add(Metric::RecordDelay, series.record_delay().filter(|_| track.settings().critical).map(|it| it.seconds()));
        series.doubts().for_each(|doubt| self.samples.add(Metric::Doubt, &[&name, &label("cause", doubt.name())], 1.0));
        self.samples.add(Metric::State, &[&name, &label("state", state.name())], 1.0);
        for limit in view::limits(track) {
            let labels = [&*name, &label("measure", limit.measure.name())];
            self.samples.add(Metric::Limit, &labels, limit.limit);
            self.samples.add(Metric::LimitUtilization, &labels, limit.utilization);
            self.samples.add(Metric::LimitState, &labels, f64::from(limit.state as u8));
            limit.acknowledged.then(|| self.samples.add(Metric::LimitAcknowledged, &labels, 1.0));
            let last_breach = track.limit_status(limit.measure).and_then(|status| status.last_breach);
            last_breach.into_iter().for_each(|time| self.samples.add(Metric::LastBreach, &labels, time.seconds()));
        }
        (0..track.monitors().len()).for_each(|index| self.add_level(track, index, &name, now));
    }

    fn add_level(&mut self, track: &RiskState, index: usize, name: &str, now: Time) {
        let monitor = &track.monitors()[index];
        let level = level_label(monitor);
        for (direction, breaks) in ["direction=\"up\"", "direction=\"down\""].into_iter().zip(monitor.breaks()) {
            self.samples.add(Metric::Breaks, &[name, &level, direction], breaks as f64);
        }
        let labels = [name, &level].join(",");
        let mut add = |metric, value| self.samples.add(metric, &[&labels], value);
        let (alarm, estimates) = (monitor.alarm(now), monitor.risk().zip(track.bands(monitor)));
        if estimates.is_some() || alarm.is_some() {
            add(Metric::BreakActive, f64::from(alarm.is_some()));
        }
        alarm.filter(|alarm| alarm.acknowledged).into_iter().for_each(|_| add(Metric::BreakAcknowledged, 1.0));
        let Some(((risk, bands), forecast)) = estimates.zip(track.forecast(index)) else { return };
        add(Metric::ForecastVar, forecast.var);
        add(Metric::ForecastEs, forecast.es);
        if let Some(verdict) = monitor.forecast_backtest().recent(monitor.level()) {
            add(Metric::ForecastExceptions, verdict.exceptions as f64);
            add(Metric::ForecastZone, f64::from(verdict.zone as u8));
        }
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
        if let Some(verdict) = monitor.backtest().recent(monitor.level()) {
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
        let mut add = |metric, labels: &[&str], value: Option<f64>| {
            value.into_iter().for_each(|value| self.samples.add(metric, labels, value));
        };
        add(Metric::Unpriced, &[&name], Some(track.unpriced_share()));
        add(Metric::Diversification, &[&name], valuation.diversification);
        exposure.parents.iter().for_each(|parent| add(Metric::Parent, &[&name, &label("parent", parent)], Some(1.0)));
        let levels: Vec<String> = track.monitors().iter().map(level_label).collect();
        for holding in &valuation.holdings {
            let member = label("member", &holding.series);
            for (index, level) in levels.iter().enumerate() {
                add(Metric::Contribution, &[&name, level, &member], holding.es_contributions[index]);
                add(Metric::ForecastContribution, &[&name, level, &member], holding.forecast_es_contributions[index]);
            }
        }
        for stress in &valuation.stress {
            let labels = [&*name, &label("scenario", &stress.scenario)];
            add(Metric::StressLoss, &labels, stress.loss);
            add(Metric::StressEs, &labels, stress.es);
            add(Metric::StressUncovered, &labels, Some(stress.without_data.len() as f64));
        }
    }

    /// Adds what is about no one series that exists.
    pub fn add_engine(&mut self, engine: &Engine, now: Time) {
        engine.missing_series().for_each(|name| self.samples.add(Metric::Missing, &[&label("series", name)], 1.0));
        let findings: Vec<_> = engine.fleets().iter().filter_map(|fleet| Some((fleet, fleet.finding(now)?))).collect();
        self.samples.add(Metric::Breadth, &[], f64::from(!findings.is_empty()));
        self.samples.add(
            Metric::BreadthSeries,
            &[],
            findings.iter().map(|it| f64::from(it.1.beyond)).sum::<f64>() + 0.0,
        );
        if !findings.is_empty() && findings.iter().all(|(fleet, _)| fleet.report().is_some_and(|report| report.1)) {
            self.samples.add(Metric::BreadthAcknowledged, &[], 1.0);
        }
        let worst: BTreeMap<_, _> =
            findings.iter().flat_map(|it| &it.1.worst).map(|it| (&it.series, it.times_es)).collect();
        worst
            .into_iter()
            .for_each(|(name, size)| self.samples.add(Metric::BreadthWorst, &[&label("series", name)], size));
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
