//! The rows of a series' chart. Each is one real period, so whatever a chart reads out can be found in the input.

mod kept;
mod recording;

pub use kept::kept_history;
pub use recording::{Recorder, Recording};
use serde::Serialize;

use super::words::Unit;
use crate::{
    engine::TimedLoss,
    stats::{Level, Risk, bands::Band},
    time::Time,
};

/// A band is worked out again once ES has moved by this share, which spares a scan of the window at most rows.
const BAND_TOLERANCE: f64 = 0.01;
/// However ES moves, a band is worked out at most this many times in the length of a window.
const BANDS_PER_WINDOW: usize = 500;

/// The figures that go with one loss, at one level.
#[derive(Debug, Clone, Copy, Default)]
struct Figures {
    /// Of the window that ends with the loss.
    rolling: Option<Risk>,
    band: Option<Band>,
    /// It was made before the loss.
    forecast: Option<Risk>,
    cusum_ratio: Option<f32>,
}

/// A history at one level, as columns of equal length, oldest first.
#[derive(Debug, Serialize)]
pub struct Columns {
    pub level: Level,
    unit: Unit,
    /// How many kept periods come before these rows, and after them.
    earlier: usize,
    later: usize,
    time: Vec<Time>,
    loss: Vec<f64>,
    var: Vec<Option<f64>>,
    es: Vec<Option<f64>>,
    es_lower: Vec<Option<f64>>,
    es_upper: Vec<Option<f64>>,
    forecast_var: Vec<Option<f64>>,
    forecast_es: Vec<Option<f64>>,
    cusum_ratio: Vec<Option<f32>>,
}

impl Columns {
    fn new(level: Level, unit: Unit, rows: &[(TimedLoss, Figures)]) -> Self {
        let column = |pick: fn(&Figures) -> Option<f64>| rows.iter().map(|row| pick(&row.1).map(shorten)).collect();
        Self {
            level,
            unit,
            earlier: 0,
            later: 0,
            time: rows.iter().map(|row| row.0.time).collect(),
            loss: rows.iter().map(|row| row.0.loss).collect(),
            var: column(|it| Some(it.rolling?.var)),
            es: column(|it| Some(it.rolling?.es)),
            es_lower: column(|it| Some(it.band?.lower)),
            es_upper: column(|it| Some(it.band?.upper)),
            forecast_var: column(|it| Some(it.forecast?.var)),
            forecast_es: column(|it| Some(it.forecast?.es)),
            cusum_ratio: rows.iter().map(|row| row.1.cusum_ratio).collect(),
        }
    }

    /// Leaves only the losses.
    pub fn without_estimates(mut self) -> Self {
        let Self { var, es, es_lower, es_upper, forecast_var, forecast_es, .. } = &mut self;
        [var, es, es_lower, es_upper, forecast_var, forecast_es].into_iter().for_each(|column| column.fill(None));
        self.cusum_ratio.fill(None);
        self
    }
}

/// Keeps six digits, or all whole ones, which is more than is shown and halves the size of a report.
fn shorten(value: f64) -> f64 {
    if value.abs() >= 1e5 { value.round() } else { format!("{value:.5e}").parse().unwrap_or(value) }
}

/// The band of ES along a history.
#[derive(Debug, Clone, Default)]
struct RunningBand {
    /// The band, and the ES that it was worked out for.
    latest: Option<(Band, f64)>,
    rows_since: usize,
}

impl RunningBand {
    fn next(&mut self, es: f64, window: usize, work_out: impl FnOnce() -> Option<Band>) -> Option<Band> {
        self.rows_since += 1;
        let has_moved = |(_, then): (Band, f64)| (es - then).abs() > BAND_TOLERANCE * then.abs();
        if self.latest.is_none_or(|latest| has_moved(latest) && self.rows_since >= window / BANDS_PER_WINDOW) {
            (self.latest, self.rows_since) = (work_out().map(|band| (band, es)), 0);
        }
        self.latest.map(|latest| latest.0)
    }
}
