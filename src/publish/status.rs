//! What a reader must know about a series at a glance. A series is calm only if nothing else can be said of it.

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    engine::{LimitState, Measure, Series, State},
    time::{Span, Time},
};

/// A shock counts as news for this long.
const RECENT_SHOCK: Span = Span::MINUTE.times(5);
/// Figures are not current once the latest record is dated this many periods ago, plus one of the allowances below.
const OLD_AFTER_PERIODS: i64 = 3;
/// For a delayed feed.
const USUAL_ALLOWANCE: Span = Span::MINUTE.times(30);
/// For a long weekend, where the series is daily or its market is closed.
const WEEKEND_ALLOWANCE: Span = Span::DAY.times(4);

/// From the worst down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Breach,
    Alarm,
    Stale,
    /// Its latest record is dated long ago, though it may have only just come.
    Old,
    Doubt,
    /// It has just had a shock, or its loss so far has the size of one.
    Shock,
    NearLimit,
    Warming,
    Closed,
    Calm,
}

impl Status {
    pub const ALL: [Self; 10] = {
        use Status::*;
        [Breach, Alarm, Stale, Old, Doubt, Shock, NearLimit, Warming, Closed, Calm]
    };

    fn bit(self) -> u16 {
        1 << (Self::Calm as u16 - self as u16)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Statuses(u16);

impl Statuses {
    /// `now` is the clock, which a replay does not have.
    pub fn of(series: &Series, now: Option<Time>) -> Self {
        let (risk, state) = (series.track(), series.state(now.or(series.last_time()).unwrap_or_default()));
        let has_limit = |wanted| Measure::ALL.into_iter().any(|measure| risk.limit_state(measure) == wanted);
        let holds = |status: &Status| match status {
            Status::Breach => has_limit(LimitState::Breached),
            Status::Alarm => risk.monitors().iter().any(|monitor| monitor.alarm(now.unwrap_or(Time::MAX)).is_some()),
            Status::Stale => state == State::Stale,
            Status::Old => state != State::Stale && now.is_some_and(|now| is_old(series, state, now)),
            Status::Doubt => series.doubts().next().is_some(),
            Status::Shock => has_recent_shock(series, now) || series.has_large_open_loss(),
            Status::NearLimit => has_limit(LimitState::Warning),
            Status::Warming => !risk.is_warm(),
            Status::Closed => state == State::Closed,
            Status::Calm => false,
        };
        let bits = Status::ALL.into_iter().filter(holds).map(Status::bit).sum();
        Self(if bits == 0 { Status::Calm.bit() } else { bits })
    }

    pub fn has(self, status: Status) -> bool {
        self.0 & status.bit() != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Status> {
        Status::ALL.into_iter().filter(move |&status| self.has(status))
    }

    /// The larger, the worse. To be warming or closed is no trouble.
    pub fn severity(self) -> u16 {
        self.0 / Status::NearLimit.bit()
    }
}

impl Serialize for Statuses {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

pub fn has_recent_shock(series: &Series, now: Option<Time>) -> bool {
    now.zip(series.track().shocks().1).is_some_and(|(now, shock)| now - shock < RECENT_SHOCK)
}

fn is_old(series: &Series, state: State, now: Time) -> bool {
    let period = series.track().horizon().unwrap_or(Span::DAY);
    let allowance = if period >= Span::DAY || state == State::Closed { WEEKEND_ALLOWANCE } else { USUAL_ALLOWANCE };
    series.latest_time().is_some_and(|last| (now - allowance - last).0 / OLD_AFTER_PERIODS > period.0)
}
