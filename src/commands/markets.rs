//! Price files as the study needs them: each series' losses, its episodes, and the alarms that a replay raises.

use anyhow::{Result, ensure};

use super::history::{Losses, Replayed};
use crate::{
    engine::{Detail, Event},
    stats::detector::Direction,
    study::markets::{Episodes, SHORTEST},
};

pub struct Market {
    pub losses: Vec<f64>,
    pub episodes: Episodes,
    /// The index of each loss that raised an upward break at the series' first level.
    pub rises: Vec<usize>,
}

impl Market {
    /// Every series that is long enough to score. It tells the user what is left out.
    pub fn all_in(replayed: &Replayed<'_, Losses>) -> Result<Vec<Self>> {
        let (all, events) = (replayed.engine.roster().all(), replayed.events_by_series());
        let markets = all.iter().map(|series| series.track()).filter_map(|track| {
            let timed = replayed.seen.watcher.of(track.name());
            let rise = |event: &&Event| {
                let Detail::EsBreak(found) = &event.detail else { return None };
                (found.direction == Direction::Up && found.level == track.settings().levels[0])
                    .then(|| timed.partition_point(|loss| loss.time < event.time))
            };
            let rises = events.get(track.name().as_str()).into_iter().flatten().filter_map(rise).collect();
            let losses: Vec<f64> = timed.iter().map(|timed| timed.loss).collect();
            Some(Self { episodes: Episodes::find(&losses)?, losses, rises })
        });
        let markets: Vec<_> = markets.collect();
        ensure!(!markets.is_empty(), "no series has more than {SHORTEST} returns, which the alarm needs to be scored");
        if markets.len() < all.len() {
            eprintln!("Left out {} series of {SHORTEST} returns or fewer.", all.len() - markets.len());
        }
        Ok(markets)
    }
}
