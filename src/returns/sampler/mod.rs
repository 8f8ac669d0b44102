//! The path of one series' records: checked, held if suspect, put into bars, and differenced.

mod losses;

use serde::{Deserialize, Serialize};

use super::{
    Jump, ReturnKind, Sampling, Session,
    bars::{OpenBars, Point, bar_end},
    guard::{self, Finding, Held, Tick},
    pace::Pace,
};
use crate::{
    record::{Kind, Reason, Record, Rejection},
    time::{Span, Time},
};

/// Records older than this on arrival are history, not a delayed feed.
const HISTORY_AGE: Span = Span::HOUR;
/// History's last bar closes after this much silence.
const HISTORY_PATIENCE: Span = Span::SECOND.times(5);

/// What a record, or the passing of time, led to.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// A record was taken for good. For a held record this comes later.
    Accepted,
    Loss(Loss),
    Gap(Gap),
    Jump(Jump),
    /// An earlier record, which was held, turned out to be wrong.
    Discarded(Rejection),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Loss {
    pub time: Time,
    pub loss: f64,
    /// The series' usual spacing.
    pub horizon: Option<Span>,
    /// Whether it was reported as a [`Jump`] already.
    pub announced: bool,
    /// For prices, the later over the earlier.
    pub price_ratio: Option<f64>,
}

/// A loss that spans too long to stand beside the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gap {
    pub loss: Loss,
    pub since: Time,
    /// A running total went back to about zero on a new day, though no reset is set.
    pub looks_like_reset: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[repr(C)]
pub struct Sampler {
    kind: Kind,
    /// The records have no times, and neither does the input, so they are numbered in minutes.
    untimed: bool,
    newest: Option<Tick>,
    previous: Option<Point>,
    held: Option<Box<Held>>,
    pace: Pace,
    bars: OpenBars,
    #[serde(skip)]
    session: Option<Session>,
}

impl Sampler {
    pub fn new(kind: Kind) -> Self {
        let (pace, bars) = (Pace::default(), OpenBars::new());
        Self { kind, untimed: false, newest: None, previous: None, held: None, pace, bars, session: None }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub fn horizon(&self) -> Option<Span> {
        self.pace.usual().filter(|_| !self.untimed)
    }

    /// The time and value of the latest record.
    #[inline(always)]
    pub fn newest(&self) -> Option<(Time, f64)> {
        self.newest.map(|tick| (tick.time, tick.value))
    }

    /// Asks for the memory that the next record will need.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.pace.prefetch();
        self.bars.prefetch();
    }

    /// Call after the settings change.
    pub fn forget_session(&mut self) {
        self.session = None;
    }

    /// Does what [`Self::push`] would if the record plainly passes every check, and otherwise returns `false`.
    ///
    /// Nearly every record does: it follows the last one at no odd distance, in time or in price.
    #[inline(always)]
    pub fn push_routine(&mut self, record: Record<'_>, sampling: &Sampling, mut emit: impl FnMut(Step)) -> bool {
        let (Some(time), Some(last), Some(previous)) = (record.time, self.newest, self.previous) else { return false };
        let tick = Tick { time, value: record.value };
        let is_routine = record.kind == self.kind
            && self.held.is_none()
            && (last.time < time || last.time == time && sampling.bar_length(self.kind).is_some())
            && (previous.slot..=sampling.to).contains(&time)
            && self.pace.expects(time - last.time, sampling.gap_multiple)
            && (sampling.hours.is_none() || self.session.is_some_and(|session| session.holds(time)))
            && !(self.needs_positive(sampling) && guard::is_jump(last, tick, sampling));
        if is_routine {
            self.take(tick, false, sampling, &mut emit);
        }
        is_routine
    }

    /// `arrival` is the clock when the record came, which history does not have.
    pub fn push(
        &mut self,
        record: Record<'_>,
        arrival: Option<Time>,
        sampling: &Sampling,
        mut emit: impl FnMut(Step),
    ) -> Result<(), Rejection> {
        let emit = &mut emit;
        let tick = Tick { time: record.time.unwrap_or_else(|| self.stamp(arrival)), value: record.value };
        if tick.time > sampling.to {
            return Ok(());
        }
        let reject = |(reason, detail)| Rejection::new(record.line, reason, detail);
        self.check(record.kind, tick, sampling).map_err(reject)?;
        if self.held.is_some() {
            self.resolve_held(tick, sampling, emit).map_err(reject)?;
        }

        let last = self.newest;
        let odd_time = last.is_none_or(|last| guard::is_odd_time(tick.time, last.time, arrival, &self.pace, sampling));
        if odd_time && guard::is_far_future(tick.time, arrival) {
            return Err(reject((Reason::Future, format!("the time {} is far in the future", tick.time))));
        }
        let odd_time = odd_time && last.is_some() && record.time.is_some();
        let jump = last.filter(|_| self.needs_positive(sampling)).and_then(|last| guard::jump(last, tick, sampling));
        if odd_time || jump.is_some() {
            let held = Held { tick, line: record.line, odd_time, odd_price: jump.is_some() };
            return self.hold(held, jump, sampling, emit);
        }
        self.take(tick, false, sampling, emit);
        Ok(())
    }

    /// Times only rise, so that records without one are never duplicates.
    fn stamp(&mut self, arrival: Option<Time>) -> Time {
        let latest = self.held.iter().map(|held| held.tick.time).chain(self.newest.map(|tick| tick.time)).max();
        self.untimed = arrival.is_none();
        match arrival {
            Some(now) => latest.map_or(now, |latest| now.max(latest + Span(1))),
            None => latest.unwrap_or_default() + Span::MINUTE,
        }
    }

    #[inline(always)]
    fn needs_positive(&self, sampling: &Sampling) -> bool {
        self.kind == Kind::Price && sampling.returns != ReturnKind::Difference
    }

    #[inline(always)]
    fn check(&mut self, kind: Kind, tick: Tick, sampling: &Sampling) -> Result<(), (Reason, String)> {
        if kind != self.kind {
            return Err((Reason::WrongKind, format!("a {} for a series of {}", kind.name(), self.kind.name())));
        }
        if tick.value <= 0.0 && self.needs_positive(sampling) {
            let detail = format!(
                "the price {} at {} is not above zero; if it is real, set returns = \"difference\" \
                 (--returns difference)",
                tick.value,
                tick.time.brief()
            );
            return Err((Reason::NonPositivePrice, detail));
        }
        if let Some(hours) = &sampling.hours
            && !self.session.is_some_and(|session| session.holds(tick.time))
        {
            let outside = || (Reason::OutsideHours, format!("{} is outside the trading hours", tick.time));
            self.session = Some(hours.session_at(tick.time).ok_or_else(outside)?);
        }
        self.check_order(tick, sampling)
    }

    #[inline(always)]
    fn check_order(&self, tick: Tick, sampling: &Sampling) -> Result<(), (Reason, String)> {
        let Some(newest) = self.newest else { return Ok(()) };
        let closed = self.previous.map_or(Time::MIN, |previous| previous.slot);
        let in_time = match sampling.bar_length(self.kind) {
            None => tick.time > newest.time,
            Some(length) => {
                tick.time >= closed
                    && (tick.time >= newest.time || bar_end(tick.time, length) + sampling.lateness > newest.time)
            }
        };
        if in_time { Ok(()) } else { Err(out_of_order(tick, newest)) }
    }

    #[cold]
    fn resolve_held(
        &mut self,
        next: Tick,
        sampling: &Sampling,
        emit: &mut impl FnMut(Step),
    ) -> Result<(), (Reason, String)> {
        let (Some(held), Some(last)) = (&self.held, self.newest) else { return Ok(()) };
        let (tick, announced) = (held.tick, held.odd_price && !held.odd_time);
        if next.time == tick.time && next.value == tick.value {
            return Err(out_of_order(next, tick));
        }
        match held.judge(last, next, sampling) {
            Finding::Undecided => return Ok(()),
            Finding::Refuted(rejection) => emit(Step::Discarded(rejection)),
            Finding::Confirmed => self.take(tick, announced, sampling, emit),
        }
        self.held = None;
        self.check_order(next, sampling)
    }

    #[cold]
    fn hold(
        &mut self,
        held: Held,
        jump: Option<Jump>,
        sampling: &Sampling,
        emit: &mut impl FnMut(Step),
    ) -> Result<(), Rejection> {
        if self.held.is_some() {
            return Err(held.bad_print(&format!("{} is older than another such price", held.tick.value)));
        }
        if let Some(jump) = jump.filter(|_| !held.odd_time) {
            self.close_bars(jump.time - sampling.lateness, sampling, emit);
            if jump.time >= sampling.from {
                emit(Step::Jump(jump));
            }
        }
        self.held = Some(Box::new(held));
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, tick: Tick, announced: bool, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        emit(Step::Accepted);
        match sampling.bar_length(self.kind) {
            // The simplest case is compiled apart from the others, which would crowd it.
            None if !self.kind.is_level() => self.take_whole(tick, announced, sampling, emit),
            length => self.take_sampled(tick, announced, length, sampling, emit),
        }
    }

    #[inline(always)]
    fn take_whole(&mut self, tick: Tick, announced: bool, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        self.newest = Some(tick);
        self.finish(Point { time: tick.time, slot: tick.time, value: tick.value, announced }, sampling, emit);
    }

    #[inline(never)]
    fn take_sampled(
        &mut self,
        tick: Tick,
        announced: bool,
        bar: Option<Span>,
        sampling: &Sampling,
        emit: &mut impl FnMut(Step),
    ) {
        let Some(length) = bar else { return self.take_whole(tick, announced, sampling, emit) };
        let step = self.newest.map(|last| tick.time - last.time);
        if step.is_none_or(|step| step >= Span::ZERO) {
            self.newest = Some(tick);
        }
        if let Some(step) = step {
            self.bars.note_step(step == length || (step > length && step.0 % length.0 == 0));
        }
        self.close_bars(tick.time - sampling.lateness, sampling, emit);
        // A held record can find its bar closed by the clock. It then opens the next one.
        let closed = self.previous.map_or(Time::MIN, |previous| previous.slot);
        let slot = bar_end(tick.time.max(closed), length);
        self.bars.add(Point { time: tick.time, slot, value: tick.value, announced }, !self.kind.is_level());
    }

    #[inline(always)]
    fn close_bars(&mut self, ended_by: Time, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        while let Some(bar) = self.bars.close_by(ended_by) {
            self.finish(bar, sampling, emit);
        }
    }

    /// When the clock will close the oldest bar, if the latest record arrived at `heard` and no other comes.
    ///
    /// The data's time is taken to run on from that record, so a delayed feed keeps its whole bar.
    pub fn bar_deadline(&self, heard: Time, sampling: &Sampling) -> Option<Time> {
        let (due, newest) = (self.bars.oldest_end()? + sampling.lateness, self.newest?.time);
        let wait = if heard - newest > HISTORY_AGE { (due - newest).min(HISTORY_PATIENCE) } else { due - newest };
        Some(if self.bars.records_are_bars() { due.min(heard + wait) } else { heard + wait })
    }

    pub fn advance(&mut self, now: Time, heard: Time, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        while self.bar_deadline(heard, sampling).is_some_and(|deadline| deadline <= now)
            && let Some(bar) = self.bars.close_by(Time::MAX)
        {
            self.finish(bar, sampling, emit);
        }
    }

    /// The input has ended: closes every bar, and settles a held record without a next one.
    pub fn flush(&mut self, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        match self.held.take() {
            Some(held) if held.odd_price => {
                emit(Step::Discarded(held.bad_print(&format!("no record follows {} to confirm it", held.tick.value))));
            }
            Some(held) => self.take(held.tick, false, sampling, emit),
            None => {}
        }
        self.close_bars(Time::MAX, sampling, emit);
    }
}

#[cold]
fn out_of_order(tick: Tick, newest: Tick) -> (Reason, String) {
    let time = tick.time.brief();
    if tick.time == newest.time && tick.value == newest.value {
        (Reason::Duplicate, format!("the record for {time} is repeated"))
    } else if tick.time == newest.time {
        (Reason::Conflict, format!("{} for {time} differs from the {} that came first", tick.value, newest.value))
    } else if tick.time < newest.time {
        (Reason::Late, format!("{time} comes after {}", newest.time.brief()))
    } else {
        (Reason::Late, format!("the bar for {time} has closed; a longer `lateness` would wait for it"))
    }
}
