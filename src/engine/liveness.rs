//! Whether a series' feed is alive, judged by the clock.

use serde::{Deserialize, Serialize};

use super::{Settings, StaleCause};
use crate::{
    returns::is_intraday,
    time::{Span, Time},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Warming,
    Live,
    Stale,
    /// Outside its trading hours.
    Closed,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Warming, Self::Live, Self::Stale, Self::Closed];

    pub fn name(self) -> &'static str {
        ["warming", "live", "stale", "closed"][self as usize]
    }
}

/// By default a value may stand still this many times as long as a feed may be silent.
const FROZEN_PATIENCE: i64 = 3;

/// A series whose records have been refused this many times in a row is not being watched.
const TELLING_REFUSALS: u32 = 3;

/// It is stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Liveness {
    /// The clock at the latest record.
    pub heard: Time,
    /// The clock at the latest change of value. A series that has never moved is a peg, not a frozen feed.
    pub moved: Option<Time>,
    pub stale: Option<StaleCause>,
    /// How many records in a row were refused for a fault that will not pass by itself.
    pub refusals: u32,
    /// How old the latest live record was when it came. History does not count, since it is old by nature.
    pub delay: Option<Span>,
    /// The ticks of an open day have stopped.
    pub are_ticks_silent: bool,
}

impl Liveness {
    /// Notes a record, and says whether it ends a stale spell.
    pub(super) fn hear(&mut self, now: Time, moved: bool) -> bool {
        (self.heard, self.refusals, self.are_ticks_silent) = (now, 0, false);
        if moved {
            self.moved = Some(now);
        }
        let resumed = self.stale.is_some_and(|cause| moved || cause != StaleCause::Frozen);
        if resumed {
            self.stale = None;
            self.forgive_silence(now);
        }
        resumed
    }

    pub fn forgive_silence(&mut self, now: Time) {
        if self.stale.is_none() {
            (self.heard, self.moved) = (now, self.moved.and(Some(now)));
        }
    }

    /// Why the series is stale by now, if it was not before.
    pub fn goes_stale(&self, now: Time, horizon: Option<Span>, settings: &Settings) -> Option<StaleCause> {
        if self.stale.is_none() && self.refusals >= TELLING_REFUSALS {
            return Some(StaleCause::Refused);
        }
        let silence = settings.stale_after.unwrap_or_else(|| usual_silence(horizon));
        let stillness = silence.times(if settings.stale_after.is_some() { 1 } else { FROZEN_PATIENCE });
        let moved = self.moved.filter(|_| !settings.pegged).unwrap_or(Time::MAX);
        let (cause, patience) = match self.stale {
            None if now - self.heard > silence => (StaleCause::Silent, silence),
            None if now - moved > stillness => (StaleCause::Frozen, stillness),
            _ => return None,
        };
        match &settings.sampling.hours {
            Some(hours) if silence < Span::DAY => {
                hours.open_since(now).filter(|&open| now - open > patience).and(Some(cause))
            }
            _ => Some(cause),
        }
    }

    pub fn has_expired(&self, now: Time, settings: &Settings) -> bool {
        self.stale.is_some() && now - self.heard > settings.expire_after
    }
}

/// Five days outlast a long weekend.
fn usual_silence(horizon: Option<Span>) -> Span {
    match horizon {
        Some(spacing) if is_intraday(horizon) => spacing.times(10).max(Span::SECOND.times(30)),
        _ => horizon.unwrap_or_default().times(2).max(Span::DAY.times(5)),
    }
}
