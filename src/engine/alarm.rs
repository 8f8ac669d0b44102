//! The evidence for a break, and the alarm that an upward one raises.

use serde::{Deserialize, Serialize};

use super::{BreakEvidence, EventId, History, TimedLoss};
use crate::{
    stats::{
        Level, Risk,
        detector::{Break, Direction},
    },
    time::{Span, Time},
};

/// An alarm shows as active for at least this long, so that no scrape misses it.
pub const SHOWN_FOR: Span = Span::MINUTE.times(5);
/// With this many losses beyond VaR since a change, ES is estimated from them alone.
const ENOUGH_TAIL_POINTS: f64 = 5.0;
const WORST_LOSSES: usize = 5;

/// It is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub id: EventId,
    pub time: Time,
    pub evidence: BreakEvidence,
    /// The series' count of losses when it was raised.
    pub observation: u64,
    pub before: Regime,
    pub shown_until: Time,
    /// ES since the change, as it stood when the alarm ended.
    pub final_es: Option<f64>,
    #[serde(default)]
    pub acknowledged: bool,
    /// It was found in a warm start, so no event told of it.
    #[serde(default)]
    pub is_unreported: bool,
    /// Another detector raised it, and the present one has yet to find the change.
    #[serde(default)]
    pub awaits_detector: bool,
}

/// The losses before a change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Regime {
    pub es: f64,
    pub mean_size: f64,
}

impl Regime {
    /// ES of the losses since the change: this regime's, scaled, until they have a tail of their own.
    fn es_after(self, mut losses: Vec<f64>, level: Level, direction: Direction) -> f64 {
        let Some(direct) = Risk::of(&mut losses, level) else { return self.es };
        let mut scaled = self.es * mean_size(&losses) / self.mean_size;
        if direction == Direction::Up {
            // A few huge losses say little about how much worse the next could be.
            scaled = scaled.min(1.25 * losses.iter().copied().fold(0.0, f64::max)).max(self.es);
        }
        let trust = losses.len() as f64 * level.tail() / ENOUGH_TAIL_POINTS;
        if trust < 1.0 && self.es > 0.0 { trust * direct.es + (1.0 - trust) * scaled } else { direct.es }
    }
}

fn mean_size(losses: &[f64]) -> f64 {
    losses.iter().map(|loss| loss.abs()).sum::<f64>() / losses.len().max(1) as f64
}

/// `past` ends with the loss that gave the break. `previous` is the regime before the previous change, and how many losses have come since that.
pub fn evidence(
    found: Break,
    level: Level,
    window: usize,
    past: &[TimedLoss],
    previous: Option<(Regime, Direction, usize)>,
) -> (BreakEvidence, Regime) {
    let run_length = found.run_length.min(past.len() - 1).max(1);
    let mut earlier: Vec<f64> =
        past[past.len().saturating_sub(run_length + window)..].iter().map(|it| it.loss).collect();
    let after = earlier.split_off(earlier.len() - run_length);
    // The window may still hold an older regime, which is not the one that has now ended.
    let es = match previous.filter(|&(.., since)| since > run_length && since < run_length + earlier.len()) {
        Some((regime, direction, since)) => {
            earlier.drain(..earlier.len() + run_length - since);
            regime.es_after(earlier.clone(), level, direction)
        }
        None => Risk::of(&mut earlier, level).map_or(0.0, |risk| risk.es),
    };
    let before = Regime { es, mean_size: mean_size(&earlier) };

    let mut worst_losses = past[past.len() - run_length..].to_vec();
    let change_time = worst_losses[0].time;
    worst_losses.sort_by(|left, right| right.loss.total_cmp(&left.loss));
    worst_losses.truncate(WORST_LOSSES);
    worst_losses.shrink_to_fit();
    let Break { direction, statistic, threshold, .. } = found;
    let es_after = before.es_after(after, level, direction);
    let evidence = BreakEvidence {
        level,
        direction,
        change_time,
        statistic,
        threshold,
        es_before: es,
        es_after,
        es_after_count: run_length,
        worst_losses,
    };
    (evidence, before)
}

impl Alarm {
    /// ES since the change, when the series has had `count` losses.
    pub(super) fn es_since(&self, history: &History, count: u64) -> f64 {
        self.final_es.unwrap_or_else(|| {
            let since = self.evidence.es_after_count + count.saturating_sub(self.observation) as usize;
            self.before.es_after(history.newest(since), self.evidence.level, Direction::Up)
        })
    }

    /// Whether risk is nearer where it was before the change than where the alarm put it.
    pub(super) fn has_fallen_back(&self, history: &History, count: u64) -> bool {
        let recent = history.newest((count.saturating_sub(self.observation) as usize).div_ceil(2));
        let es = self.before.es_after(recent, self.evidence.level, Direction::Down);
        let before = self.before.es;
        es - before < ((self.evidence.es_after - before) / 2.0).min(before.abs() / 4.0)
    }

    /// Finds its place again in a past that has changed, and with `resize` its figures too.
    pub(super) fn restate(&mut self, past: &[TimedLoss], count: u64, window: usize, resize: bool) {
        let end = past.partition_point(|entry| entry.time <= self.time);
        self.observation = count.saturating_sub((past.len() - end) as u64);
        if resize && end > 1 {
            let BreakEvidence { level, direction, statistic, threshold, change_time, .. } = self.evidence;
            let run_length = end.saturating_sub(past.partition_point(|entry| entry.time < change_time));
            let found = Break { direction, statistic, threshold, run_length };
            (self.evidence, self.before) = evidence(found, level, window, &past[..end], None);
        }
    }

    pub fn is_open(&self) -> bool {
        self.final_es.is_none()
    }
}
