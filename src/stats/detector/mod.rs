//! The online detector of breaks in Expected Shortfall: a self-normalized Page CUSUM of the ES score.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Level;

const STAKES: [f64; 3] = [1.0, 2.5, 7.0];
const LAG: usize = 100;
const REFRESH: usize = 50;
const SECTIONS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DetectorSettings {
    pub level: Level,
    /// Observations per false upward break.
    pub budget: f64,
    /// Observations per false downward break.
    pub fall_budget: f64,
    /// How many past losses describe the usual tail.
    pub reference: usize,
    /// Monitoring starts after this many losses.
    pub warm_up: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Break {
    pub direction: Direction,
    pub statistic: f64,
    pub threshold: f64,
    /// Losses since the estimated change, the latest included: from 1 to the reference length.
    pub run_length: usize,
    /// ES after the change over ES before it: finite and positive.
    pub scale: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Detector {
    settings: DetectorSettings,
    losses: VecDeque<f32>,
    lag: usize,
    until_refresh: usize,
    var: f64,
    mean_excess: f64,
    normalizer: f64,
    threshold: f64,
    sums: [(f64, usize); 3],
}

impl Detector {
    pub fn new(settings: DetectorSettings) -> Self {
        Self {
            settings,
            losses: VecDeque::new(),
            lag: 0,
            until_refresh: settings.warm_up.max(1),
            var: 0.0,
            mean_excess: 0.0,
            normalizer: 1.0,
            threshold: 1.0,
            sums: [(0.0, 0); 3],
        }
    }

    pub fn settings(&self) -> DetectorSettings {
        self.settings
    }

    /// The upward statistic over its threshold.
    pub fn ratio(&self) -> f64 {
        self.sums.iter().map(|sum| sum.0).fold(0.0, f64::max) / self.normalizer / self.threshold
    }

    pub fn observe(&mut self, loss: f64) -> Option<Break> {
        if self.losses.len() == self.settings.reference + LAG {
            self.losses.pop_front();
        }
        self.losses.push_back(loss as f32);
        if self.mean_excess > 0.0 {
            self.lag = (self.lag + 1).min(LAG);
            let score = (loss - self.var).max(0.0) / self.mean_excess;
            for ((sum, run), stake) in self.sums.iter_mut().zip(STAKES) {
                let stake = (stake * self.settings.level.tail()).min(0.7);
                *sum = (*sum + (1.0 - stake + stake * score).ln()).max(0.0);
                *run = if *sum > 0.0 { *run + 1 } else { 0 };
            }
        }
        let found = (self.ratio() > 1.0).then(|| self.rebaseline());
        self.until_refresh -= 1;
        if self.until_refresh == 0 || found.is_some() {
            self.refresh();
        }
        found
    }

    fn rebaseline(&mut self) -> Break {
        let (sum, run) = self.sums.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three sums");
        let run_length = run.min(self.settings.reference).min(self.losses.len() - 1);
        let split = self.losses.len() - run_length;
        let (before, after) = self.losses.make_contiguous().split_at_mut(split);
        let size = |losses: &[f32]| losses.iter().map(|loss| f64::from(loss.abs())).sum::<f64>() / losses.len() as f64;
        let scale = (size(after) / size(before)).clamp(1.0, 1e6);
        before.iter_mut().for_each(|loss| *loss *= scale as f32);
        self.sums = [(0.0, 0); 3];
        self.lag = 0;
        let statistic = sum / self.normalizer;
        Break { direction: Direction::Up, statistic, threshold: self.threshold, run_length, scale }
    }

    fn refresh(&mut self) {
        self.until_refresh = REFRESH;
        let n = self.losses.len() - self.lag;
        let losses: Vec<f64> = self.losses.iter().take(n).map(|&loss| loss.into()).collect();
        let quantile = |values: &[f64], p: f64| {
            let rank = ((n as f64 * p).ceil() as usize).clamp(1, n);
            *values.to_vec().select_nth_unstable_by(rank - 1, f64::total_cmp).1
        };
        self.var = quantile(&losses, self.settings.level.get());
        self.mean_excess = losses.iter().map(|loss| (loss - self.var).max(0.0)).sum::<f64>() / n as f64;
        let (median, low, high) = (quantile(&losses, 0.5), quantile(&losses, 0.8), quantile(&losses, 0.99));
        let sizes: Vec<f64> = losses.iter().map(|loss| (loss - median).abs()).collect();
        let cap = quantile(&sizes, 0.98);
        let of_sizes = dependence(sizes.iter().map(|size| size.min(cap)).collect());
        let of_tail = dependence(losses.iter().map(|loss| loss.clamp(low, high)).collect());
        self.normalizer = of_sizes.max(of_tail).max(1.0).powf(0.8).min(1.8);
        let shortfall = (1.0 - n as f64 / 1000.0).max(0.0);
        self.threshold = (8.9 + (self.settings.budget / 1e4).ln()) * (1.0 + 0.35 * shortfall);
    }
}

/// The variance of section sums over what independence would give.
fn dependence(values: Vec<f64>) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let sections = values.chunks((values.len() / SECTIONS).max(1));
    sections.map(|section| section.iter().map(|value| value - mean).sum::<f64>().powi(2)).sum::<f64>() / squares
}
