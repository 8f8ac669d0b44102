//! Tells a feed that should be delivering from one whose market is shut. Both connect, and give no record.

use super::now;
use crate::{
    engine::{Engine, State},
    returns::Hours,
    time::Time,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    /// Nothing says yet that records should have come.
    TooSoon,
    MarketShut,
    Overdue,
}

/// What is known of a feed since its last record, or since it was started.
#[derive(Debug, Clone)]
pub struct Silence {
    since: Time,
    last_series: Option<String>,
    /// The trading hours within which a whole connection has given no record.
    missed: Vec<Hours>,
    pub verdict: Verdict,
}

impl Silence {
    pub fn after(last_series: Option<&str>) -> Self {
        Self {
            since: now(),
            last_series: last_series.map(str::to_owned),
            missed: Vec::new(),
            verdict: Verdict::TooSoon,
        }
    }

    /// Takes the end of a connection that was opened at `began`.
    pub fn judge(mut self, engine: &Engine, began: Time) -> Self {
        let now = now();
        let is_shut = |hours: &Hours| hours.session_at(now).is_none();
        let (is_overdue, is_shut) = match self.last_series.as_ref().and_then(|name| engine.roster().get(name)) {
            Some(series) => {
                (series.state(now) == State::Stale, series.track().settings().sampling.hours.iter().any(is_shut))
            }
            // The feed could be for any market in the config, so each must have had its turn.
            None => {
                let overrides = &engine.rules().overrides;
                let mut markets = overrides.iter().flat_map(|it| &it.hours);
                for hours in markets.clone().filter(|hours| hours.open_since(now).is_some_and(|open| open <= began)) {
                    self.missed.extend((!self.missed.contains(hours)).then(|| hours.clone()));
                }
                let patience = overrides.iter().rev().filter(|it| it.pattern.is_none()).find_map(|it| it.stale_after);
                let has_waited = self.since <= began && patience.is_none_or(|patience| now - self.since > patience);
                (has_waited && markets.clone().all(|hours| self.missed.contains(hours)), markets.any(is_shut))
            }
        };
        self.verdict = match (is_overdue, is_shut) {
            (true, _) => Verdict::Overdue,
            (false, true) => Verdict::MarketShut,
            (false, false) => Verdict::TooSoon,
        };
        self
    }
}
