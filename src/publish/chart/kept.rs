//! The chart of a live series. Only losses are kept, so the estimates at each are worked out again.

use super::{Columns, Figures, RunningBand};
use crate::{
    engine::{CHARTED, FREQUENCY_CHECK, RiskState, TimedLoss},
    publish::words::Unit,
    returns::is_intraday,
    stats::{Risk, bands::bands, forecast::Forecaster, ring::Ring, shape::DailyShape, window::RollingRisk},
    time::Time,
};

/// The forecast is trained on up to this many losses before the first row. It remembers no more.
const FORECAST_LEAD: usize = 10_000;

/// The last `limit` kept periods up to `to`, at the level with that index.
pub fn kept_history(state: &RiskState, level_index: usize, to: Option<Time>, limit: usize) -> Columns {
    let (settings, monitor) = (state.settings(), &state.monitors()[level_index]);
    let (level, window, kept) = (monitor.level(), settings.window, state.history().losses.len());
    let mut past = state.history().timed(if to.is_some() { kept } else { limit + window.max(FORECAST_LEAD) });
    let later = past.len() - past.partition_point(|entry| to.is_none_or(|to| entry.time <= to));
    past.truncate(past.len() - later);
    let first = past.len().saturating_sub(limit);
    // Where older losses have been dropped, an estimate from fewer than a window is not the one that was published.
    let least_filled = if (past.len() + later) as u64 >= state.count() { settings.warm_up(level) } else { window };

    let mut losses = Ring::of(window, past[..first].iter().map(|entry| entry.loss).collect());
    let mut rolling = RollingRisk::new(level, window, &losses);
    let mut running_band = RunningBand::default();
    let forecasts = past_forecasts(state, level_index, &past[first.saturating_sub(FORECAST_LEAD)..]);
    let trail: Vec<f32> = monitor.cusum_trail(CHARTED).rev().collect();
    let row = |index: usize| {
        let (entry, age) = (past[index], past.len() - 1 - index);
        losses.push(entry.loss);
        rolling.update(entry.loss, &losses);
        let risk = (rolling.filled() >= least_filled).then(|| rolling.risk());
        let band =
            |risk| bands(&losses.newest_slices(window).concat(), risk, level, settings.band, settings.confidence).es;
        let figures = Figures {
            rolling: risk,
            band: risk.and_then(|risk| running_band.next(risk.es, window, || Some(band(risk)))),
            forecast: forecasts[forecasts.len() - 1 - age],
            cusum_ratio: risk.and(trail.get(later + age).copied()),
        };
        (entry, figures)
    };
    let rows: Vec<_> = (first..past.len()).map(row).collect();
    let earlier = kept - later - rows.len();
    Columns { earlier, later, ..Columns::new(level, Unit::of(state.kind(), settings), &rows) }
}

/// The forecast that stood before each loss, by a forecaster that has seen only these.
fn past_forecasts(state: &RiskState, level_index: usize, past: &[TimedLoss]) -> Vec<Option<Risk>> {
    let (settings, level) = (state.settings(), state.monitors()[level_index].level());
    let has_shape = settings.daily_shape && is_intraday(state.horizon());
    // The engine begins the shape once it knows the frequency, and the shape's days are counted from there.
    let unshaped = FREQUENCY_CHECK as usize;
    let mut shape = past.get(unshaped - 1).filter(|_| has_shape).map(|last| DailyShape::new(last.time.whole_seconds()));
    let mut forecaster = Forecaster::new(&[level]);
    let forecast = |(seen, &TimedLoss { time, loss }): (usize, &TimedLoss)| {
        let factor =
            shape.as_mut().filter(|_| seen >= unshaped).map_or(1.0, |shape| shape.observe(time.whole_seconds(), loss));
        let Risk { var, es } = forecaster.risk(0);
        forecaster.observe(loss / factor, state.history().marks_at(time));
        (seen >= settings.warm_up(level)).then_some(Risk { var: var * factor, es: es * factor })
    };
    past.iter().enumerate().map(forecast).collect()
}
