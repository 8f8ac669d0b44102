//! One series from end to end: records in, losses judged, liveness watched.

mod backfill;
mod corrections;
mod reversals;
mod steps;
mod stored;

use std::sync::Arc;

use serde::Serialize;
use smol_str::SmolStr;
pub(super) use steps::Output;

use super::{
    Context, Detail, Move, RiskState, Settings, StaleCause, State,
    facts::{Records, Role},
    liveness::Liveness,
};
use crate::{
    record::{Kind, Reason, Record, Rejection},
    returns::{Sampler, Sampling, is_daily},
    time::{Span, Time},
};

/// A book's figures are in doubt when they leave out this share of its risk.
pub(super) const MATERIAL_SHARE: f64 = 0.05;
/// Ticks have stopped after this many of their spacings.
const SILENT_TICKS: i64 = 10;
/// A split that nobody has confirmed is a doubt for this long.
const SPLIT_DOUBTED_FOR: Span = Span::DAY.times(5);

#[derive(Debug, Clone)]
pub struct Series {
    role: Role,
    pub(super) liveness: Liveness,
    pub(super) sampler: Sampler,
    pub(super) risk: RiskState,
    /// The series that watch its records in bars of other lengths.
    pub(super) companions: Vec<(Span, SmolStr)>,
    corrected: Vec<Time>,
    /// What the history files say of the time that it has had already. It lasts for one warm start.
    backfill: Option<Box<Series>>,
    pub(super) book: Option<Box<BookStatus>>,
}

/// What a book's members say about it just now.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct BookStatus {
    pub open_loss: f64,
    /// The time of the newest mark in its open period.
    pub marked_at: Option<Time>,
    pub lacks_hedge: bool,
    pub has_silent_ticks: bool,
    pub has_split_quantity: bool,
    /// The settings of the member whose trading hours it keeps.
    pub schedule: Option<Arc<Settings>>,
}

/// Why a series' figures may be wrong or incomplete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// Its records have become coarser than its horizon, and no longer enter the window.
    CoarseRecords,
    /// A move that looks like a split was kept out, and nobody has confirmed that.
    SuspectedSplit,
    /// A book leaves out a material part of its risk.
    Unpriced,
    /// A book has one side of a hedge, and waits for the other.
    MissingHedge,
    /// The ticks of its open day have stopped, so its open loss stands still.
    SilentTicks,
    /// A book holds a quantity of shares that have split since its positions were set.
    SplitQuantity,
    /// Its latest price is so wild that it waits for the next record, and is in none of its figures yet.
    UnconfirmedPrice,
    /// Its window came from version 0.1 with both daily returns and finer ones.
    MixedHorizons,
}

impl Doubt {
    pub fn name(self) -> &'static str {
        [
            "coarse_records",
            "suspected_split",
            "unpriced",
            "missing_hedge",
            "silent_ticks",
            "split_quantity",
            "unconfirmed_price",
            "mixed_horizons",
        ][self as usize]
    }
}

impl Series {
    pub(super) fn new(name: &str, kind: Kind, role: Role, settings: Arc<Settings>) -> Self {
        let horizon = if let Role::Companion(_, bar) = role { Some(bar) } else { None };
        let sampler = Sampler::new(kind, Records { horizon, ..Records::default() });
        Self::assemble(role.clone(), sampler, RiskState::new(name.into(), kind, role == Role::Book, settings))
    }

    fn assemble(role: Role, sampler: Sampler, risk: RiskState) -> Self {
        let book = (role == Role::Book).then(Box::default);
        let (liveness, companions, corrected, backfill) = Default::default();
        Self { role, liveness, sampler, risk, companions, corrected, backfill, book }
    }

    /// Returns the earliest time at which the record changed anything.
    #[inline]
    pub(super) fn take(&mut self, record: Record<'_>, output: &mut Output<'_>) -> Result<Time, Rejection> {
        if self.is_book() {
            return Err(Rejection::new(record.line, Reason::WrongKind, "a book takes its losses from its members"));
        }
        let (arrival, newest) = (output.context.arrival, self.sampler.newest());
        let had_records_before = arrival.warm_start && self.liveness.heard != arrival.clock.unwrap_or_default();
        if (had_records_before || self.backfill.is_some()) && self.take_as_backfill(record, output) {
            return Ok(Time::MAX);
        }
        let clock = arrival.clock.filter(|_| !arrival.warm_start);
        let outcome = self.sampler.push(record, clock, &self.risk.settings().sampling, output.steps);
        let changed_from = self.follow_steps(output);
        match (&outcome, arrival.clock) {
            (Ok(()), Some(now)) => {
                self.liveness.delay = clock.map(|now| now - record.time.unwrap_or(now));
                if self.liveness.hear(now, newest.is_some_and(|newest| newest.value != record.value)) {
                    let detail = Detail::SeriesResumed { last_time: newest.map_or(now, |newest| newest.time) };
                    output.context.observer.event(self.risk.event(record.time.unwrap_or(now), detail));
                }
            }
            (Err(rejection), Some(now)) if !arrival.warm_start => {
                // Records that are sent twice are late too, and do no harm.
                let is_stuck = newest.is_some_and(|newest| newest.time > now) && rejection.reason == Reason::Late;
                let is_unusable =
                    [Reason::WrongKind, Reason::NonPositivePrice, Reason::Future].contains(&rejection.reason);
                self.liveness.refusals = self.liveness.refusals.saturating_add((is_stuck || is_unusable).into());
            }
            _ => {}
        }
        outcome.map(|()| changed_from)
    }

    /// By default a daily series of prices gets a companion once it has ticks.
    pub(super) fn wants_companions(&self) -> bool {
        let has_ticks = || {
            self.sampler.has_ticks() && self.risk.kind() == Kind::Price && self.sampler.horizon().is_some_and(is_daily)
        };
        self.risk
            .settings()
            .also_watch
            .as_ref()
            .map_or_else(|| !self.companions.is_empty() || has_ticks(), |bars| !bars.is_empty())
    }

    /// How far apart records like the one just taken come, if they are closes and not marks.
    pub(super) fn spacing_at(&self, time: Option<Time>) -> Option<Span> {
        let sampler = &self.backfill.as_deref().unwrap_or(self).sampler;
        let is_date = time.is_some_and(|time| sampler.is_dated_close(time, self.sampling()));
        sampler.horizon().filter(|_| !sampler.has_marks()).max(is_date.then_some(Span::DAY))
    }

    pub(super) fn has_period_due(&self, now: Time) -> bool {
        self.sampler.deadline(self.liveness.heard, self.sampling()).is_some_and(|deadline| deadline <= now)
    }

    pub(super) fn close_due_periods(&mut self, now: Time, output: &mut Output<'_>) -> Time {
        self.sampler.advance(now, self.liveness.heard, &self.risk.settings().sampling, output.steps);
        self.follow_steps(output)
    }

    /// Whether the input that is ending has given it anything.
    pub(super) fn was_fed(&self, clock: Option<Time>) -> bool {
        !self.is_book() && clock.is_none_or(|now| self.liveness.heard == now || self.backfill.is_some())
    }

    /// The input has ended.
    pub(super) fn flush(&mut self, output: &mut Output<'_>) -> Time {
        let mut changed_from = Time::MAX;
        if output.context.arrival.clock.is_none_or(|now| self.liveness.heard == now) {
            self.sampler.flush(&self.risk.settings().sampling, output.steps);
            changed_from = self.follow_steps(output);
        }
        changed_from = changed_from.min(self.merge_backfill(output));
        if let Some(time) = self.last_time().filter(|_| output.context.arrival.warm_start) {
            self.risk.end_warm_start(&mut output.context);
            self.risk.check_limits(time, &mut output.context);
        }
        changed_from
    }

    /// A book is stale when its members are, which it finds out for itself.
    pub(super) fn goes_stale(&self, now: Time) -> Option<StaleCause> {
        // Only trading hours can tell ticks that have failed from the end of the day.
        let ticks = self.tick_spacing().filter(|_| self.sampling().hours.is_some());
        let horizon = ticks.or(self.sampler.horizon()).or(self.risk.horizon());
        self.liveness.goes_stale(now, horizon, self.risk.settings()).filter(|_| self.sampler.newest().is_some())
    }

    /// The spacing of the ticks that mark its open day, and at least a minute.
    fn tick_spacing(&self) -> Option<Span> {
        let open = self.sampler.records().open.last().filter(|_| self.sampler.has_ticks())?;
        self.sampler.horizon().is_some_and(is_daily).then(|| open.step.max(Span::MINUTE))
    }

    /// Whether its open day's ticks have stopped by now, and had not before.
    pub(super) fn ticks_fall_silent(&self, now: Time) -> bool {
        let is_silent = |spacing: Span| now - self.liveness.heard > spacing.times(SILENT_TICKS);
        !self.liveness.are_ticks_silent && self.sampling().hours.is_none() && self.tick_spacing().is_some_and(is_silent)
    }

    /// Whether its figures lack its latest moves, which its books need to know.
    pub(super) fn is_behind(&self) -> bool {
        self.liveness.stale.is_some() || self.liveness.are_ticks_silent || self.has_unconfirmed_price()
    }

    fn has_unconfirmed_price(&self) -> bool {
        self.sampler.records().held.as_ref().is_some_and(|held| held.announced)
    }

    pub(super) fn has_silent_ticks(&self) -> bool {
        self.liveness.are_ticks_silent && self.sampler.has_ticks()
            || self.book.as_ref().is_some_and(|it| it.has_silent_ticks)
    }

    /// The date of its latest split up to its latest record.
    pub(super) fn latest_split(&self) -> Option<Time> {
        let splits = self.sampling().splits.iter().chain(self.sampler.records().splits.iter().map(|it| &it.split));
        splits.filter(|it| it.ratio.get() != 1.0 && Some(it.date) <= self.last_time()).map(|it| it.date).max()
    }

    pub(super) fn mark_stale(&mut self, cause: StaleCause, context: &mut Context<'_>) {
        self.liveness.stale = Some(cause);
        let last_time = self.latest_time().unwrap_or_default();
        context.observer.event(self.risk.event(last_time, Detail::SeriesStale { last_time, cause }));
    }

    pub(super) fn sampling(&self) -> &Sampling {
        &self.risk.settings().sampling
    }

    pub fn name(&self) -> &SmolStr {
        self.risk.name()
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn is_book(&self) -> bool {
        self.book.is_some()
    }

    /// Its losses, and all that is judged from them.
    pub fn track(&self) -> &RiskState {
        &self.risk
    }

    /// The names of the series that watch its records in bars of other lengths.
    pub fn companions(&self) -> impl Iterator<Item = &SmolStr> {
        self.companions.iter().map(|(_, name)| name)
    }

    /// The time of the latest record, or for a book of the latest loss.
    pub fn last_time(&self) -> Option<Time> {
        self.sampler.newest().map(|newest| newest.time).or(self.risk.history().newest_time())
    }

    /// As [`Self::last_time`], or for a book that is being marked the time of its newest mark.
    pub fn latest_time(&self) -> Option<Time> {
        self.last_time().max(self.book.as_ref().and_then(|book| book.marked_at))
    }

    /// The loss since the latest close, by the latest record.
    pub fn open_loss(&self) -> f64 {
        match &self.book {
            Some(book) => book.open_loss,
            None => self.sampler.open_loss(self.sampling()).map_or(0.0, |open| open.latest),
        }
    }

    /// The moves so far in the periods that have not closed.
    pub(super) fn open_moves_newest_first(&self) -> impl Iterator<Item = Move> {
        self.sampler.open_losses(self.sampling()).map(|(time, loss, is_gap)| Move { time, loss, is_gap })
    }

    /// Whether [`Self::open_loss`] has the size of a shock, even if it rests on one tick.
    pub fn has_large_open_loss(&self) -> bool {
        let Some(book) = &self.book else {
            let open = self.sampler.open_loss(self.sampling());
            return open.is_some_and(|open| self.risk.is_large(open.latest, open.time, open.gap_since));
        };
        book.marked_at.is_some_and(|time| {
            let is_pause =
                |close: &Time| self.risk.horizon().is_some_and(|it| !is_daily(it) && time - *close > it.times(2));
            let last_close = self.risk.history().moves_newest_first().next().map(|newest| newest.time);
            self.risk.is_large(book.open_loss, time, last_close.filter(is_pause))
        })
    }

    /// How late its latest record came. A close that is stamped with its period's start is allowed that period, and a
    /// daily close may also come in the next working day's file.
    pub fn record_delay(&self) -> Option<Span> {
        let period = self.sampler.horizon().filter(|_| !self.sampler.has_marks()).unwrap_or_default();
        let long_weekend = if period >= Span::DAY { Span::DAY.times(4) } else { Span::ZERO };
        Some(Span(self.liveness.delay?.0.saturating_sub(period.0 + long_weekend.0).max(0)))
    }

    pub fn doubts(&self) -> impl Iterator<Item = Doubt> + use<> {
        let doubts = [
            (Doubt::CoarseRecords, self.sampler.is_coarse()),
            (Doubt::SuspectedSplit, self.has_suspected_split()),
            (Doubt::Unpriced, self.risk.unpriced_share() >= MATERIAL_SHARE),
            (Doubt::MissingHedge, self.book.as_ref().is_some_and(|book| book.lacks_hedge)),
            (Doubt::UnconfirmedPrice, self.has_unconfirmed_price()),
            (Doubt::MixedHorizons, self.has_mixed_horizons()),
            (Doubt::SilentTicks, self.has_silent_ticks()),
            (Doubt::SplitQuantity, self.book.as_ref().is_some_and(|book| book.has_split_quantity)),
        ];
        doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt))
    }

    fn has_mixed_horizons(&self) -> bool {
        self.sampler.records().daily_until.is_some_and(|until| self.risk.history().oldest_time() <= Some(until))
    }

    fn has_suspected_split(&self) -> bool {
        let since = self.last_time().unwrap_or_default() - SPLIT_DOUBTED_FOR;
        self.sampler.records().splits.iter().any(|known| known.is_suspected && known.split.date >= since)
    }

    pub fn stale_cause(&self) -> Option<StaleCause> {
        self.liveness.stale
    }

    /// A series that went stale stays so through the close: only data ends that.
    pub fn state(&self, now: Time) -> State {
        let borrowed = self.book.as_ref().and_then(|book| book.schedule.as_ref()?.sampling.hours.as_ref());
        if self.liveness.stale.is_some() {
            State::Stale
        } else if !self.risk.is_warm() {
            State::Warming
        } else if self.sampling().hours.as_ref().or(borrowed).is_some_and(|hours| hours.session_at(now).is_none()) {
            State::Closed
        } else {
            State::Live
        }
    }
}
