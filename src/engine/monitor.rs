//! One series at one level: its rolling estimates, detector, backtest and alarm.

use fearless_simd::{Simd, dispatch};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Alarm, Settings, alarm::Regime, history::History};
use crate::{
    stats::{
        Level, Risk,
        backtest::Backtest,
        bands::{Bands, bands},
        cache::Depth,
        detector::{Break, Detector, DetectorSettings, Direction},
        ring::Ring,
        window::RollingRisk,
    },
    time::Time,
};

/// How many observations back a series can be charted.
pub const CHARTED: usize = 256;
/// The trail holds the CUSUM's ratio in steps of one over this.
const TRAIL_STEPS: f32 = 200.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[repr(C)]
pub struct Monitor {
    /// The count of losses at which the open alarm ends.
    pub(super) clears_at: Option<std::num::NonZeroU64>,
    warm_up: usize,
    trail: Ring<u8>,
    #[serde(skip)]
    rolling: RollingRisk,
    pub backtest: Backtest,
    detector: Detector,
    /// The latest alarm, open or not.
    pub(super) alarm: Option<Box<Alarm>>,
    /// The regime before the latest change, the way it changed, and the count of losses then.
    pub(super) last_change: Option<Box<(Regime, Direction, u64)>>,
    /// Upward, then downward.
    pub breaks: [u64; 2],
    #[serde(skip)]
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
    /// How much of it every loss touches.
    pub(super) const BUSY_BYTES: usize = std::mem::offset_of!(Self, detector) + Detector::BUSY_BYTES;

    pub(super) fn new(settings: DetectorSettings) -> Self {
        Self {
            clears_at: None,
            warm_up: settings.warm_up,
            trail: Ring::new(CHARTED),
            rolling: RollingRisk::default(),
            detector: Detector::new(settings),
            backtest: Backtest::default(),
            alarm: None,
            last_change: None,
            breaks: [0; 2],
            bands: BandCache::default(),
        }
    }

    /// Asks for the memory that any loss is written to, and says whether `loss` will change the window's tail too.
    #[inline(always)]
    pub(super) fn prefetch_for(&self, loss: f64) -> bool {
        self.trail.prefetch();
        self.detector.prefetch();
        self.rolling.is_changed_by(loss)
    }

    /// Asks for the memory that such a change needs.
    #[inline]
    pub(super) fn prefetch_tail(&self, loss: f64, depth: Depth) {
        self.rolling.prefetch(depth);
        if loss > self.rolling.risk().var {
            self.backtest.prefetch(depth);
        }
    }

    /// Takes a loss that `losses` has just taken. The detector sees it `adjusted` for the time of day.
    #[inline(always)]
    pub(super) fn observe(&mut self, simd: impl Simd, loss: f64, adjusted: f64, losses: &Ring<f64>) -> Option<Break> {
        // A full window is warm, and a loss that leaves it as it is lies below VaR.
        if self.rolling.passes_over(loss) {
            self.backtest.count_calm();
        } else {
            self.estimate(loss, losses);
        }
        self.detect(simd, adjusted)
    }

    #[inline(never)]
    fn estimate(&mut self, loss: f64, losses: &Ring<f64>) {
        if let Some(forecast) = self.risk() {
            self.backtest.observe(loss, forecast);
        }
        self.rolling.update(loss, losses);
    }

    /// Whether `loss` is above ES, or there is no ES yet.
    #[inline(always)]
    pub(super) fn may_be_shocked_by(&self, loss: f64) -> bool {
        self.rolling.is_stirred_by(loss) && self.risk().is_none_or(|risk| loss > risk.es)
    }

    #[inline(always)]
    fn detect(&mut self, simd: impl Simd, adjusted: f64) -> Option<Break> {
        let found = self.detector.observe_with(simd, adjusted);
        self.trail.push((self.detector.rough_ratio() * TRAIL_STEPS) as u8);
        found
    }

    /// Call when the window, or a loss in it, has changed.
    pub(super) fn reestimate(&mut self, window: usize, losses: &Ring<f64>) {
        self.rolling = RollingRisk::new(self.level(), window, losses);
        self.bands = BandCache::default();
    }

    /// Starts the detector again and runs it over past losses, whose breaks are no news.
    pub(super) fn retrain(&mut self, settings: DetectorSettings, adjusted: &[f64]) {
        (self.detector, self.warm_up) = (Detector::new(settings), settings.warm_up);
        (self.trail, self.last_change) = (Ring::new(CHARTED), None);
        dispatch!(fearless_simd::Level::new(), simd => for &loss in adjusted {
            self.detect(simd, loss);
        });
    }

    pub fn detector_settings(&self) -> DetectorSettings {
        self.detector.settings()
    }

    pub fn level(&self) -> Level {
        self.detector.settings().level
    }

    /// `None` while warming.
    #[inline]
    pub fn risk(&self) -> Option<Risk> {
        (self.rolling.filled() >= self.warm_up).then(|| self.rolling.risk())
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
        self.alarm.as_deref().filter(|alarm| alarm.is_open() || now < alarm.shown_until)
    }
}
