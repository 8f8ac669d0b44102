//! A series as the API, the page and a replay's summary show it.

use serde::Serialize;
use smol_str::SmolStr;

use super::{
    status::{Statuses, has_recent_shock},
    words::Unit,
};
use crate::{
    engine::{BreakEvidence, Doubt, EventId, LimitState, Measure, Monitor, RiskState, Series, StaleCause, State},
    record::Kind,
    returns::ReturnKind,
    stats::{Level, backtest::Verdict},
    time::{Span, Time},
};

#[derive(Debug, Clone, Serialize)]
pub struct SeriesView {
    pub series: SmolStr,
    pub kind: Kind,
    pub book: bool,
    pub critical: bool,
    pub state: State,
    pub status: Statuses,
    pub stale_cause: Option<StaleCause>,
    /// Why its figures may be wrong or incomplete.
    pub doubts: Vec<Doubt>,
    /// For a book, the share of its risk that its figures leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpriced_share: Option<f64>,
    /// The loss since the latest close, by the latest record.
    pub open_loss: f64,
    /// The loss of the latest period that has closed.
    pub last_loss: Option<f64>,
    /// For a book that has traded since, the same on the positions that it held at each moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_loss_as_traded: Option<f64>,
    /// The series that watch its records at other horizons.
    pub companions: Vec<SmolStr>,
    pub observations: u64,
    /// How many more observations it needs before it has estimates.
    pub observations_to_warm: usize,
    pub horizon_seconds: Option<f64>,
    pub last_time: Option<Time>,
    pub shocks: u64,
    pub recent_shock: bool,
    pub window: usize,
    pub confidence: f64,
    /// The levels that are warm.
    pub levels: Vec<LevelView>,
    pub warming_levels: Vec<WarmingLevel>,
    /// All of them, in the order that a book's contributions have. Limits are on the first.
    pub configured_levels: Vec<Level>,
    pub limits: Vec<LimitView>,
    pub unit: Unit,
    /// How two prices make a return, in a series of prices.
    pub returns: Option<ReturnKind>,
}

#[derive(Debug, Clone, Serialize)]
pub struct WarmingLevel {
    pub level: Level,
    pub observations_to_warm: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct LevelView {
    pub level: Level,
    /// Of the next return.
    pub forecast_var: f64,
    pub forecast_es: f64,
    pub var: f64,
    pub var_lower: f64,
    pub var_upper: f64,
    pub es: f64,
    pub es_lower: f64,
    pub es_upper: f64,
    pub cusum_ratio: f64,
    pub breaks_up: u64,
    pub breaks_down: u64,
    pub alarm: Option<AlarmView>,
    /// Over the last 250 forecasts.
    pub backtest: Option<Verdict>,
    pub backtest_overall: Option<Verdict>,
    pub forecast_backtest: Option<Verdict>,
    pub forecast_backtest_overall: Option<Verdict>,
    /// The mean FZ0 score over all the forecasts. Lower is better.
    pub fz0: Option<f64>,
    pub forecast_fz0: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct AlarmView {
    pub id: EventId,
    pub time: Time,
    /// One that has ended is shown until a scrape is sure to have seen it.
    pub open: bool,
    pub es_since_break: f64,
    pub acknowledged: bool,
    #[serde(flatten)]
    pub evidence: BreakEvidence,
}

#[derive(Debug, Clone, Serialize)]
pub struct LimitView {
    pub measure: Measure,
    pub limit: f64,
    pub utilization: f64,
    pub state: LimitState,
    /// The event that began the breach in force.
    pub breach_id: Option<EventId>,
    pub acknowledged: bool,
    /// When the configured limit comes back, if an operator has raised it.
    pub raised_until: Option<Time>,
}

impl SeriesView {
    /// `now` is the clock, which a replay does not have.
    pub fn of(series: &Series, now: Option<Time>) -> Self {
        let track = series.track();
        let settings = track.settings();
        let warming = |monitor: &Monitor| WarmingLevel {
            level: monitor.level(),
            observations_to_warm: settings.warm_up(monitor.level()).saturating_sub(track.history().losses.len()),
        };
        Self {
            series: track.name().clone(),
            kind: track.kind(),
            book: series.is_book(),
            critical: settings.critical,
            state: series.state(now.or(series.last_time()).unwrap_or_default()),
            status: Statuses::of(series, now),
            stale_cause: series.stale_cause(),
            doubts: series.doubts().collect(),
            unpriced_share: series.is_book().then(|| track.unpriced_share()),
            open_loss: series.open_loss(),
            last_loss: track.last_loss().map(|entry| entry.loss),
            open_loss_as_traded: (track.loss_offset() != 0.0).then(|| series.open_loss() + track.loss_offset()),
            companions: series.companions().cloned().collect(),
            observations: track.count(),
            observations_to_warm: settings.least_warm_up().saturating_sub(track.history().losses.len()),
            horizon_seconds: track.horizon().map(Span::seconds),
            last_time: series.latest_time(),
            shocks: track.shocks().0,
            recent_shock: has_recent_shock(series, now),
            window: settings.window,
            confidence: settings.confidence.get(),
            levels: (0..track.monitors().len()).filter_map(|index| LevelView::of(track, index, now)).collect(),
            warming_levels: track.monitors().iter().filter(|monitor| monitor.risk().is_none()).map(warming).collect(),
            configured_levels: settings.levels.clone(),
            limits: limits(track).collect(),
            unit: Unit::of(track.kind(), settings),
            returns: (track.kind() == Kind::Price).then_some(settings.sampling.returns),
        }
    }

    pub fn horizon(&self) -> Option<Span> {
        self.horizon_seconds.map(|seconds| Span((seconds * 1e9).round() as i64))
    }
}

impl LevelView {
    fn of(track: &RiskState, index: usize, now: Option<Time>) -> Option<Self> {
        let (monitor, forecast) = (&track.monitors()[index], track.forecast(index)?);
        let (level, risk, bands) = (monitor.level(), monitor.risk()?, track.bands(monitor)?);
        let alarm = monitor.alarm(now.unwrap_or(Time::MAX)).map(|alarm| AlarmView {
            id: alarm.id.clone(),
            time: alarm.time,
            open: alarm.is_open(),
            es_since_break: track.es_since_break(alarm),
            acknowledged: alarm.acknowledged,
            evidence: alarm.evidence.clone(),
        });
        Some(Self {
            level,
            forecast_var: forecast.var,
            forecast_es: forecast.es,
            var: risk.var,
            var_lower: bands.var.lower,
            var_upper: bands.var.upper,
            es: risk.es,
            es_lower: bands.es.lower,
            es_upper: bands.es.upper,
            cusum_ratio: monitor.cusum_ratio(),
            breaks_up: monitor.breaks()[0],
            breaks_down: monitor.breaks()[1],
            alarm,
            backtest: monitor.backtest().recent(level),
            backtest_overall: monitor.backtest().overall(level),
            forecast_backtest: monitor.forecast_backtest().recent(level),
            forecast_backtest_overall: monitor.forecast_backtest().overall(level),
            fz0: monitor.backtest().mean_fz0(level),
            forecast_fz0: monitor.forecast_backtest().mean_fz0(level),
        })
    }
}

/// The limits that are set, once there is a figure to hold against them.
pub fn limits(track: &RiskState) -> impl Iterator<Item = LimitView> {
    Measure::ALL.into_iter().filter_map(|measure| {
        let (limit, status) = (track.limit(measure)?, track.limit_status(measure).cloned().unwrap_or_default());
        // A breach stands though its book has lost its figures.
        let value =
            track.limited_value(measure).or((status.state != LimitState::Within).then_some(status.used * limit))?;
        Some(LimitView {
            measure,
            limit,
            utilization: value / limit,
            state: status.state,
            breach_id: status.breach_id,
            acknowledged: status.acknowledged_share.is_some(),
            raised_until: status.raised.map(|raised| raised.until),
        })
    })
}
