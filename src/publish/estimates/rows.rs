//! The rows of estimates, as they are taken from a series at each loss.

use std::{ops::Range, sync::Arc};

use rayon::prelude::*;
use smol_str::SmolStr;

use crate::{
    engine::{LossObserver, RiskState, Settings},
    stats::{
        Level, Risk,
        bands::{Bands, bands},
    },
    time::Time,
};

/// Bands are worked out early once the windows that wait hold this many losses.
const MOST_LOSSES: usize = 1 << 19;

pub type Column = (&'static str, fn(&Estimate) -> f64);

/// The columns after `time` and `series`.
const FIGURES: [Column; 10] = [
    ("level", |row| row.level.get()),
    ("var", |row| row.risk.var),
    ("es", |row| row.risk.es),
    ("es_lower", |row| row.bands.map_or(f64::NAN, |bands| bands.es.lower)),
    ("es_upper", |row| row.bands.map_or(f64::NAN, |bands| bands.es.upper)),
    ("var_lower", |row| row.bands.map_or(f64::NAN, |bands| bands.var.lower)),
    ("var_upper", |row| row.bands.map_or(f64::NAN, |bands| bands.var.upper)),
    ("cusum_ratio", |row| row.cusum_ratio),
    ("forecast_var", |row| row.forecast.var),
    ("forecast_es", |row| row.forecast.es),
];

/// Which rows and columns are written.
#[derive(Clone, Copy)]
pub struct Selection {
    pub since: Time,
    /// One of every so many losses gets its rows.
    pub every: u64,
    pub has_bands: bool,
}

impl Selection {
    pub(super) fn columns(self) -> Vec<Column> {
        let is_bound = |name: &str| name.ends_with("_lower") || name.ends_with("_upper");
        FIGURES.into_iter().filter(|(name, _)| self.has_bands || !is_bound(name)).collect()
    }

    pub(super) fn is_due(self, risk: &RiskState) -> bool {
        self.every == 1
            || (risk.count() + 1).saturating_sub(risk.settings().least_warm_up() as u64).is_multiple_of(self.every)
    }
}

pub struct Estimate {
    pub time: Time,
    pub series: SmolStr,
    level: Level,
    risk: Risk,
    bands: Option<Bands>,
    forecast: Risk,
    cusum_ratio: f64,
}

/// What a row's bands are worked out from.
struct Window {
    settings: Arc<Settings>,
    losses: Range<usize>,
}

pub struct Rows {
    pub(super) selection: Selection,
    pub(super) all: Vec<Estimate>,
    /// For each row, the index in its round of the record that led to it.
    pub(super) records: Vec<usize>,
    /// One for each of the latest rows, which lack their bands.
    windows: Vec<Window>,
    losses: Vec<f64>,
    /// The series whose window ends `losses`, with its revision and its count of losses then.
    latest: Option<(SmolStr, u64, u64)>,
}

impl LossObserver for Rows {
    fn observed(&mut self, record: usize, risk: &RiskState) {
        if self.selection.is_due(risk) {
            self.add(record, risk);
        }
    }
}

impl Rows {
    /// With room for the rows of that many losses at one level.
    pub fn new(selection: Selection, losses: usize) -> Self {
        let room = losses / selection.every as usize;
        let (all, records) = (Vec::with_capacity(room), Vec::with_capacity(room));
        Self { selection, all, records, windows: Vec::new(), losses: Vec::new(), latest: None }
    }

    /// Adds a row for each warm level.
    pub(super) fn add(&mut self, record: usize, state: &RiskState) {
        let Some(time) = state.history().newest_time().filter(|&time| time >= self.selection.since) else { return };
        let before = self.all.len();
        for (index, monitor) in state.monitors().iter().enumerate() {
            if let Some((risk, forecast)) = monitor.risk().zip(state.forecast_at_close(index)) {
                let (series, level, cusum_ratio) = (state.name().clone(), monitor.level(), monitor.cusum_ratio());
                self.all.push(Estimate { time, series, level, risk, bands: None, forecast, cusum_ratio });
                self.records.push(record);
            }
        }
        if self.selection.has_bands && self.all.len() > before {
            let losses = self.keep_window(state);
            let window = |_| Window { settings: state.settings().clone(), losses: losses.clone() };
            self.windows.extend((before..self.all.len()).map(window));
            if self.losses.len() >= MOST_LOSSES {
                self.work_out_bands();
            }
        }
    }

    /// A series' windows overlap, so one that follows another adds only its new losses.
    fn keep_window(&mut self, state: &RiskState) -> Range<usize> {
        let (losses, count) = (&state.history().losses, state.count());
        let len = state.settings().window.min(losses.len());
        let earlier = self.latest.replace((state.name().clone(), state.revision(), count));
        let earlier = earlier.filter(|(name, revision, _)| name == state.name() && *revision == state.revision());
        let new = earlier.map_or(len, |(.., earlier)| len.min((count - earlier) as usize));
        losses.newest_slices(new).into_iter().for_each(|part| self.losses.extend_from_slice(part));
        self.losses.len() - len..self.losses.len()
    }

    pub(super) fn work_out_bands(&mut self) {
        let first = self.all.len() - self.windows.len();
        self.all[first..].par_iter_mut().zip(&self.windows).for_each(|(row, Window { settings, losses })| {
            let losses = &self.losses[losses.clone()];
            row.bands = Some(bands(losses, row.risk, row.level, settings.band, settings.confidence));
        });
        self.windows.clear();
        self.losses.clear();
        self.latest = None;
    }
}
