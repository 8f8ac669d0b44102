//! One series at one level: its rolling estimates, its detector, and the record of what they have found.

use parking_lot::Mutex;

use super::{Alarm, History, Settings, facts::LevelRecord};
use crate::{
    stats::{
        Level, Risk,
        backtest::Backtest,
        bands::{Bands, bands},
        detector::{Break, Detector, DetectorSettings},
        ring::Ring,
        window::RollingRisk,
    },
    time::Time,
};

/// How many observations back a series' detector can be charted.
pub const CHARTED: usize = 256;
/// The trail holds the CUSUM's ratio in steps of one over this.
const TRAIL_STEPS: f32 = 200.0;

#[derive(Debug, Clone)]
pub struct Monitor {
    warm_up: usize,
    rolling: RollingRisk,
    pub(super) detector: Detector,
    pub(super) trail: Ring<u8>,
    pub(super) record: LevelRecord,
    bands: BandCache,
}

/// Bands, and the count of losses that they are for. Readers fill it, so the engine never pays for a band.
#[derive(Debug, Default)]
struct BandCache(Mutex<Option<(u64, Bands)>>);

impl Clone for BandCache {
    fn clone(&self) -> Self {
        Self(Mutex::new(*self.0.lock()))
    }
}

impl Monitor {
    /// Its estimates start from what `losses` holds already, and its detector from nothing.
    pub(super) fn new(settings: DetectorSettings, window: usize, losses: &Ring<f64>) -> Self {
        Self {
            warm_up: settings.warm_up,
            rolling: RollingRisk::new(settings.level, window, losses),
            detector: Detector::new(settings),
            trail: Ring::new(CHARTED),
            record: LevelRecord::new(settings.level),
            bands: BandCache::default(),
        }
    }

    /// Takes a loss that `losses` has just taken, and the forecast that was made for it.
    ///
    /// The detector sees it `adjusted` for the time of day.
    #[inline]
    pub(super) fn observe(&mut self, loss: f64, adjusted: f64, forecast: Risk, losses: &Ring<f64>) -> Option<Break> {
        if let Some(risk) = self.risk() {
            self.record.backtest.observe(loss, risk);
            self.record.forecast_backtest.observe(loss, forecast);
        }
        self.rolling.update(loss, losses);
        let found = self.detector.observe(adjusted);
        self.trail.push((self.detector.rough_ratio() * TRAIL_STEPS) as u8);
        found
    }

    pub fn level(&self) -> Level {
        self.record.level
    }

    /// The rolling VaR and ES. `None` while warming.
    pub fn risk(&self) -> Option<Risk> {
        (self.rolling.filled() >= self.warm_up).then(|| self.rolling.risk())
    }

    /// Of the rolling figures.
    pub fn backtest(&self) -> &Backtest {
        &self.record.backtest
    }

    pub fn forecast_backtest(&self) -> &Backtest {
        &self.record.forecast_backtest
    }

    /// How many breaks it has reported: upward, then downward.
    pub fn breaks(&self) -> [u64; 2] {
        self.record.breaks
    }

    pub(super) fn bands(&self, settings: &Settings, history: &History, count: u64) -> Option<Bands> {
        let risk = self.risk()?;
        let cached = self.bands.0.lock().filter(|cached| cached.0 == count);
        Some(cached.map_or_else(
            || {
                let losses = history.newest(settings.window);
                let bands = bands(&losses, risk, self.level(), settings.band, settings.confidence);
                *self.bands.0.lock() = Some((count, bands));
                bands
            },
            |cached| cached.1,
        ))
    }

    /// The upward statistic over its threshold.
    pub fn cusum_ratio(&self) -> f64 {
        self.detector.ratio()
    }

    /// The ratio at each of the newest `count` losses, roughly, oldest first.
    pub fn cusum_trail(&self, count: usize) -> impl DoubleEndedIterator<Item = f32> {
        self.trail.newest(count).map(|step| f32::from(step) / TRAIL_STEPS)
    }

    /// The alarm that is open, or that was raised too recently for a scrape to be sure of seeing it.
    pub fn alarm(&self, now: Time) -> Option<&Alarm> {
        self.record.alarm.as_deref().filter(|alarm| alarm.is_open() || now < alarm.shown_until)
    }

    pub(super) fn open_alarm(&mut self) -> Option<&mut Alarm> {
        self.record.alarm.as_deref_mut().filter(|alarm| alarm.is_open())
    }
}
