//! The points of a series' chart.

use crate::{
    engine::{CHARTED, Monitor, RiskState, TimedLoss},
    stats::{
        Risk,
        bands::{Band, bands},
        ring::Ring,
        window::RollingRisk,
    },
    time::Time,
};

/// A longer history is charted in runs of observations.
const MOST_POINTS: usize = 1000;
/// About this many losses are scanned for the bands of one live chart.
const BAND_WORK: usize = 1 << 20;

/// One observation, or a run of them.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    /// Of the run's last observation, as are `risk` and `band`.
    pub time: Time,
    pub least_loss: f32,
    pub worst_loss: f32,
    pub risk: Option<Risk>,
    pub band: Option<Band>,
    pub cusum_ratio: f32,
}

impl Point {
    fn new(TimedLoss { time, loss }: TimedLoss, risk: Option<Risk>, cusum_ratio: f32) -> Self {
        Self { time, least_loss: loss as f32, worst_loss: loss as f32, risk, band: None, cusum_ratio }
    }

    fn followed_by(self, later: Self) -> Self {
        Self {
            least_loss: self.least_loss.min(later.least_loss),
            worst_loss: self.worst_loss.max(later.worst_loss),
            cusum_ratio: self.cusum_ratio.max(later.cusum_ratio),
            ..later
        }
    }
}

/// The newest observations of a live series, with the estimates that it had at each.
pub fn recent(track: &RiskState, monitor: &Monitor) -> Vec<Point> {
    let (settings, level) = (track.settings(), monitor.level());
    let past = track.history().timed(settings.window + CHARTED);
    let (earlier, shown) = past.split_at(past.len().saturating_sub(CHARTED));
    let mut losses = Ring::of(settings.window, earlier.iter().map(|entry| entry.loss).collect());
    let mut rolling = RollingRisk::new(level, settings.window, &losses);
    let band_step = (settings.window * CHARTED / BAND_WORK).max(1);
    let point = |(age, (&entry, ratio)): (usize, (&TimedLoss, f32))| {
        losses.push(entry.loss);
        rolling.update(entry.loss, &losses);
        let risk = (rolling.filled() >= settings.warm_up(level)).then(|| rolling.risk());
        let band = |risk| {
            bands(&losses.newest_slices(settings.window).concat(), risk, level, settings.band, settings.confidence).es
        };
        Point { band: risk.filter(|_| age % band_step == 0).map(band), ..Point::new(entry, risk, ratio) }
    };
    (0..shown.len()).rev().zip(shown.iter().zip(monitor.cusum_trail(shown.len()))).map(point).collect()
}

/// Gathers a whole history, at the series' first level, in bounded memory.
#[derive(Debug, Default)]
pub struct Recorder {
    points: Vec<Point>,
    /// Each point is a run of 2 to the power of this many observations.
    doublings: u32,
    /// How many observations the last point still lacks.
    lacking: u64,
}

impl Recorder {
    pub fn observe(&mut self, track: &RiskState) {
        let Some(entry) = track.history().last() else { return };
        let monitor = &track.monitors()[0];
        let mut point = Point::new(entry, monitor.risk(), monitor.cusum_trail(1).next().unwrap_or_default());
        if self.lacking == 0 {
            if self.points.len() == MOST_POINTS {
                self.points = self.points.chunks(2).map(|pair| pair[0].followed_by(pair[1])).collect();
                self.doublings += 1;
            }
            self.lacking = 1 << self.doublings;
        } else if let Some(open) = self.points.pop() {
            point = open.followed_by(point);
        }
        self.lacking -= 1;
        if self.lacking == 0 {
            point.band = track.bands(monitor).map(|bands| bands.es);
        }
        self.points.push(point);
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }
}

/// The charts of a replay's first 5,000 series.
#[derive(Debug, Default)]
pub struct Recording(foldhash::HashMap<smol_str::SmolStr, Recorder>);

impl Recording {
    pub fn observe(&mut self, track: &RiskState) {
        if self.0.len() < 5000 || self.0.contains_key(track.name()) {
            self.0.entry(track.name().clone()).or_default().observe(track);
        }
    }

    pub fn points(&self, name: &str) -> &[Point] {
        self.0.get(name).map_or(&[], Recorder::points)
    }
}
