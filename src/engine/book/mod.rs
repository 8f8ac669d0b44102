//! Books: linear positions over other series.
//!
//! A book is itself a series, whose loss in each period is its positions times its members' returns in that period.
//! A member without a return in a period adds nothing to it: its next return covers the pause.

mod exposure;
mod rows;

pub use exposure::{Exposure, Holding, Valuation};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use std::collections::{BTreeMap, VecDeque};

use super::{Positions, Track, track::is_intraday};
use crate::time::{Span, Time};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Book {
    pub(super) name: SmolStr,
    pub(super) members: Vec<Member>,
    /// Periods that still wait for some member.
    pending: BTreeMap<Time, Row>,
    /// The latest periods that went into the series, oldest first.
    closed: VecDeque<Time>,
    /// How many members the oldest pending period waits for.
    awaited: usize,
    /// A member's past has changed or come late, so the book's must be worked out again.
    pub(super) outdated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Member {
    pub name: SmolStr,
    amount: f64,
    /// The latest period in which it had a return.
    reported: Time,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Row {
    loss: f64,
    horizon: Option<Span>,
    /// The clock at which it stops waiting.
    deadline: Time,
}

impl Book {
    pub(super) fn new(name: &str, positions: &Positions) -> Self {
        let member = |(name, &amount): (&String, _)| Member { name: name.into(), amount, reported: Time::MIN };
        let members = positions.iter().map(member).collect();
        Self {
            name: name.into(),
            members,
            pending: BTreeMap::new(),
            closed: VecDeque::new(),
            awaited: 0,
            outdated: true,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The period in which a member's loss falls. Daily closes are aligned by date, whatever their time of day.
fn period(member: &Track, time: Time) -> Time {
    let bar = member.settings().sampling.bar_length(member.kind());
    let daily = member.horizon().is_some_and(|horizon| horizon >= Span::HOUR.times(20));
    bar.max(daily.then_some(Span::DAY)).map_or(time, |length| time.floor(length))
}

/// The book's loss from holding `amount` of a member that lost `loss`.
fn position_loss(member: &Track, amount: f64, loss: f64) -> f64 {
    use crate::record::MAX_MAGNITUDE;
    0.0 - (amount * member.settings().sampling.unit_gain(member.kind(), loss).min(MAX_MAGNITUDE))
        .clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
}

/// Whether some of these series are daily and others intraday, so that no period fits them all.
fn mixes_frequencies<'a>(members: impl Iterator<Item = &'a Track>) -> bool {
    let mut frequencies = members.filter_map(Track::horizon).map(|horizon| is_intraday(Some(horizon)));
    frequencies.next().is_some_and(|first| frequencies.any(|other| other != first))
}
