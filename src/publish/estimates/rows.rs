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

/// The columns after `time` and `series`, and where those of the bands lie among them.
const FIGURES: [&str; 10] = [
    "level",
    "var",
    "es",
    "es_lower",
    "es_upper",
    "var_lower",
    "var_upper",
    "cusum_ratio",
    "forecast_var",
    "forecast_es",
];
const BANDS: Range<usize> = 3..7;

/// Which rows and columns are written.
#[derive(Clone, Copy)]
pub struct Selection {
    pub since: Time,
    /// One of every so many losses gets its rows.
    pub every: u64,
    pub has_bands: bool,
}

impl Selection {
    pub(super) fn columns(self) -> Vec<&'static str> {
        if self.has_bands { FIGURES.to_vec() } else { [&FIGURES[..BANDS.start], &FIGURES[BANDS.end..]].concat() }
    }

    pub(super) fn is_due(self, risk: &RiskState) -> bool {
        self.every == 1
            || (risk.count() + 1).saturating_sub(risk.settings().least_warm_up() as u64).is_multiple_of(self.every)
    }
}

/// What a row's bands are worked out from.
struct Window {
    settings: Arc<Settings>,
    level: Level,
    risk: Risk,
    losses: Range<usize>,
}

/// Kept small, because all are gone through again in another order.
pub struct Rows {
    pub(super) selection: Selection,
    /// For each row, the index in its round of the record that led to it.
    pub(super) records: Vec<u32>,
    /// Each row's time, and the index of its series' name.
    labels: Vec<(Time, usize)>,
    names: Vec<SmolStr>,
    /// Row after row, with `width` to each.
    figures: Vec<f64>,
    width: usize,
    /// One for each of the latest rows, which lack their bands.
    windows: Vec<Window>,
    losses: Vec<f64>,
    /// The revision and count of losses of the latest series, when its window was put at the end of `losses`.
    latest: Option<(u64, u64)>,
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
        let (room, width) = (losses / selection.every as usize, selection.columns().len());
        let (records, labels) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let (figures, (names, windows, losses)) = (Vec::with_capacity(room * width), Default::default());
        Self { selection, records, labels, names, figures, width, windows, losses, latest: None }
    }

    /// Adds a row for each warm level.
    pub(super) fn add(&mut self, record: usize, state: &RiskState) {
        let Some(time) = state.history().newest_time().filter(|&time| time >= self.selection.since) else { return };
        for (index, monitor) in state.monitors().iter().enumerate() {
            let Some((risk, forecast)) = monitor.risk().zip(state.forecast_at_close(index)) else { continue };
            if self.names.last() != Some(state.name()) {
                self.names.push(state.name().clone());
                self.latest = None;
            }
            self.records.push(record as u32);
            self.labels.push((time, self.names.len() - 1));
            self.figures.extend([monitor.level().get(), risk.var, risk.es]);
            if self.selection.has_bands {
                self.figures.extend([f64::NAN; BANDS.end - BANDS.start]);
                let losses = self.keep_window(state);
                self.windows.push(Window { settings: state.settings().clone(), level: monitor.level(), risk, losses });
            }
            self.figures.extend([monitor.cusum_ratio(), forecast.var, forecast.es]);
        }
        if self.losses.len() >= MOST_LOSSES {
            self.work_out_bands();
        }
    }

    /// A series' windows overlap, so one that follows another adds only its new losses.
    fn keep_window(&mut self, state: &RiskState) -> Range<usize> {
        let (losses, count) = (&state.history().losses, state.count());
        let len = state.settings().window.min(losses.len());
        let earlier = self.latest.replace((state.revision(), count)).filter(|earlier| earlier.0 == state.revision());
        let new = earlier.map_or(len, |(_, earlier)| len.min((count - earlier) as usize));
        losses.newest_slices(new).into_iter().for_each(|part| self.losses.extend_from_slice(part));
        self.losses.len() - len..self.losses.len()
    }

    pub(super) fn work_out_bands(&mut self) {
        let first = self.records.len() - self.windows.len();
        let rows = self.figures[first * self.width..].par_chunks_mut(self.width);
        rows.zip(&self.windows).for_each(|(row, Window { settings, level, risk, losses })| {
            let Bands { var, es } =
                bands(&self.losses[losses.clone()], *risk, *level, settings.band, settings.confidence);
            row[BANDS].copy_from_slice(&[es.lower, es.upper, var.lower, var.upper]);
        });
        self.windows.clear();
        self.losses.clear();
        self.latest = None;
    }
}

/// Rows of several shards, in the order in which they are written.
///
/// They lie scattered. Reading a piece of them column by column keeps each loop short, so its waits for memory overlap.
#[derive(Clone, Copy)]
pub struct Ordered<'a> {
    pub shards: &'a [Rows],
    /// Each row's shard, and its index there.
    pub places: &'a [(u32, u32)],
}

impl<'a> Ordered<'a> {
    /// So many rows stay in a core's cache from their first column to their last.
    pub const PIECE_ROWS: usize = 1 << 10;

    pub fn times(self) -> impl Iterator<Item = Time> {
        self.rows().map(|(rows, row)| rows.labels[row].0)
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.rows().map(|(rows, row)| rows.names[rows.labels[row].1].as_str())
    }

    /// Those in that one of [`Selection::columns`].
    pub fn figures(self, column: usize) -> impl Iterator<Item = f64> {
        self.rows().map(move |(rows, row)| rows.figures[row * rows.width + column])
    }

    fn rows(self) -> impl Iterator<Item = (&'a Rows, usize)> {
        self.places.iter().map(|&(shard, row)| (&self.shards[shard as usize], row as usize))
    }
}
