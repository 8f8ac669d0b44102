//! Records that are not taken on trust.
//!
//! A wild price, or a time far ahead, is held until the next record confirms or refutes it. A smaller leap in time is
//! taken at once, because it may be a real close after a holiday, and is undone if the records after it outvote it.

use super::{
    Fault, Sampler,
    placement::{Place, out_of_order},
};
use crate::{
    record::{Reason, Rejection},
    returns::{
        Jump, Notice, Ratio, Sampling, Split, Step,
        facts::{Held, KnownSplit, Leap, Tick},
        guard::{self, JUMP_FACTOR, LONG_PAUSE, SPLIT_FACTOR},
        is_daily,
    },
    time::{Span, Time},
};

/// A pause of more than this many spacings is a leap. A long weekend is not.
const LEAP_SPACINGS: i64 = 4;
/// A leap stands for good once this many records have followed it.
const SETTLED_AFTER: usize = 8;
/// A time within this of the clock is right, however long the pause before it.
const PLAINLY_NOW: Span = Span::MINUTE;
/// No share splits this often, and every record is restated through all of them.
const MOST_SPLITS: usize = 32;
/// A trading day moves about as much as this many minutes of it do.
const MINUTES_IN_A_DAY: f64 = 390.0;

impl Sampler {
    /// Takes a record whose value is sound, unless its time or price is suspect.
    #[inline]
    pub(super) fn admit(
        &mut self,
        tick: Tick,
        line: u64,
        arrival: Option<Time>,
        has_own_time: bool,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) -> Result<(), Fault> {
        if has_own_time && guard::is_far_future(tick.time, arrival) {
            return Err((Reason::Future, format!("the time {} is far in the future", tick.time)));
        }
        let Some(mut place) = self.place(tick, sampling) else {
            let fault = self.misplaced(tick);
            let is_right = fault.0 == Reason::Late && self.outvote(tick, arrival, sampling, steps);
            return if is_right { self.admit(tick, line, arrival, has_own_time, sampling, steps) } else { Err(fault) };
        };
        if self.records.held.is_some() {
            self.resolve_held(tick, arrival, sampling, steps)?;
            place = self.place(tick, sampling).ok_or_else(|| self.misplaced(tick))?;
        }
        if let Some(last) = self.records.newest {
            let odd_time = has_own_time && self.is_odd_time(last.time, tick.time, arrival, sampling);
            let jump = self.jump(last, tick, sampling);
            if odd_time || jump.is_some() {
                // One wild mark of a day is most likely a bad tick, and the next one comes soon.
                let is_mark = self.has_marks() && self.horizon().is_some_and(is_daily);
                let jump_to_announce = jump.filter(|jump| !odd_time && (!is_mark || jump.split_ratio.is_some()));
                let (odd_price, announced) = (jump.is_some(), jump_to_announce.is_some());
                return self.hold(
                    Held { tick, line, odd_time, odd_price, announced },
                    jump_to_announce,
                    sampling,
                    steps,
                );
            }
        }
        if has_own_time {
            self.watch_for_leap(tick.time, arrival);
        }
        self.take(tick, place, false, sampling, steps);
        Ok(())
    }

    /// Whether a time is so far on that taking it would make the records after it late.
    #[inline]
    fn is_odd_time(&self, last: Time, time: Time, arrival: Option<Time>, sampling: &Sampling) -> bool {
        let pause = time - last;
        let is_ahead = |is_date| guard::is_ahead_of_clock(time, arrival, is_date);
        let cuts_day_short = || {
            let is_past_its_end = self.records.open.last().is_some_and(|open| time >= open.end);
            is_past_its_end
                && self.has_marks()
                && self.horizon().is_some_and(is_daily)
                && !self.is_dated_close(time, sampling)
        };
        (pause > LONG_PAUSE || is_ahead(false))
            && (self.is_long_pause(pause, sampling)
                || self.records.pace.usual().is_none()
                || is_ahead(true)
                || cuts_day_short())
    }

    #[inline]
    fn jump(&self, last: Tick, tick: Tick, sampling: &Sampling) -> Option<Jump> {
        if !sampling.is_relative(self.kind()) {
            return None;
        }
        let before = self.carried(last, tick.time, sampling);
        if !guard::differs_by(SPLIT_FACTOR, before, tick.value) {
            return None;
        }
        let split_ratio = self.split_between(last, tick, sampling).map(Ratio::get);
        let jump = Jump { time: tick.time, loss: self.loss_between(last, tick, sampling), split_ratio };
        (split_ratio.is_some() || guard::differs_by(JUMP_FACTOR, before, tick.value)).then_some(jump)
    }

    /// The usual size of a day's move in the log price, or zero if that is not known yet.
    pub fn usual_day(&self) -> f64 {
        let periods = self.horizon().map_or(1.0, |horizon| MINUTES_IN_A_DAY * 60.0 / horizon.seconds());
        self.records.usual_move.get() * periods.max(1.0).sqrt()
    }

    /// Splits happen overnight. A switch between pounds and pence looks like one, and can happen at any time.
    #[cold]
    fn split_between(&self, last: Tick, tick: Tick, sampling: &Sampling) -> Option<Ratio> {
        let change = (tick.value / self.carried(last, tick.time, sampling)).ln();
        let is_overnight = tick.time - last.time >= Span::HOUR.times(6);
        Ratio::resembling(change, self.usual_day()).filter(|_| is_overnight || change.abs() > 4.5)
    }

    #[cold]
    fn hold(
        &mut self,
        held: Held,
        jump: Option<Jump>,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) -> Result<(), Fault> {
        if self.records.held.is_some() {
            return Err(bad_print(&format!("{} is older than another such price", held.tick.value)));
        }
        if let Some(jump) = jump {
            self.close_ended_by(jump.time - sampling.lateness, sampling, steps);
            if jump.time >= sampling.from {
                steps.push(Step::Jump(jump));
            }
        }
        self.records.held = Some(Box::new(held));
        Ok(())
    }

    #[cold]
    fn resolve_held(
        &mut self,
        next: Tick,
        arrival: Option<Time>,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) -> Result<(), Fault> {
        let (Some(held), Some(last)) = (self.records.held.as_deref().cloned(), self.records.newest) else {
            return Ok(());
        };
        let Tick { time, value } = held.tick;
        if next == held.tick {
            return Err(out_of_order(next, held.tick));
        }
        let distance = |from: Tick| (next.value / self.carried(from, next.time, sampling)).ln().abs();
        let refutation = if held.odd_time && next.time - last.time < time - next.time {
            Some((Reason::Future, format!("the time {time} is far ahead of the records before and after it")))
        } else if held.odd_price && next.time < time {
            // An older record says nothing about it.
            return Ok(());
        } else if held.odd_price && distance(last) < distance(held.tick) {
            Some(bad_print(&format!("{value} lies between {} and {}", last.value, next.value)))
        } else {
            None
        };
        // After a real crash the price goes on moving wildly, and after a split it does not.
        let is_calm = distance(held.tick) < (6.0 * self.usual_day()).max(0.05);
        self.records.held = None;
        if let Some((reason, detail)) = refutation {
            steps.extend(held.announced.then_some(Step::Refuted(time)));
            steps.push(Step::Discarded(Rejection::new(held.line, reason, detail).into()));
            return Ok(());
        }
        if held.odd_price
            && is_calm
            && let Some(ratio) = self.split_between(last, held.tick, sampling)
        {
            let splits = &mut self.records.splits;
            if let Some(oldest) =
                splits.iter().position(|known| known.is_suspected).filter(|_| splits.len() >= MOST_SPLITS)
            {
                splits.remove(oldest);
            }
            splits.push(KnownSplit { split: Split { date: time, ratio }, is_suspected: true });
            steps.push(Step::Notice(Notice::SuspectedSplit { time, ratio: ratio.get() }));
        }
        self.watch_for_leap(time, arrival);
        self.take_held(&held, sampling, steps);
        Ok(())
    }

    /// Settles a held record that no other will follow.
    pub(super) fn settle_held(&mut self, sampling: &Sampling, steps: &mut Vec<Step>) {
        match self.records.held.take() {
            Some(held) if held.odd_price => {
                let (reason, detail) = bad_print(&format!("no record follows {} to confirm it", held.tick.value));
                steps.push(Step::Discarded(Rejection::new(held.line, reason, detail).into()));
            }
            Some(held) => self.take_held(&held, sampling, steps),
            None => {}
        }
    }

    /// The clock may have closed its period meanwhile. It then opens the next one.
    fn take_held(&mut self, held: &Held, sampling: &Sampling, steps: &mut Vec<Step>) {
        let next_period = || {
            let closed = self.records.last_close.map_or(held.tick.time, |close| close.end);
            let length = self.inferred_period(sampling).or(sampling.bar_length(self.kind()));
            length.map_or(Place::Whole, |length| Place::Period(self.period_end(closed, length, sampling)))
        };
        let place = self.place(held.tick, sampling).unwrap_or_else(next_period);
        self.take(held.tick, place, held.announced, sampling, steps);
    }

    /// Call before a record with this time is taken.
    #[inline]
    fn watch_for_leap(&mut self, time: Time, arrival: Option<Time>) {
        if let Some(leap) = &mut self.records.leap {
            leap.taken += 1;
            leap.dissenters.clear();
            self.records.leap.take_if(|leap| leap.taken > SETTLED_AFTER);
        }
        let is_leap = self.records.newest.is_none_or(|newest| {
            let pause = time - newest.time;
            pause > Span::MINUTE && {
                let spacing = self.horizon().map(|it| if self.has_marks() { it.min(Span::MINUTE) } else { it });
                spacing.is_some_and(|spacing| pause > spacing.times(LEAP_SPACINGS))
            }
        });
        if is_leap && arrival.is_none_or(|now| now.0.abs_diff(time.0) > PLAINLY_NOW.0 as u64) {
            self.remember_before_leap(time);
        }
    }

    #[cold]
    fn remember_before_leap(&mut self, to: Time) {
        let mut before = self.records.clone();
        before.leap.iter_mut().for_each(|earlier| earlier.before.leap = None);
        self.records.leap = Some(Box::new(Leap { to, before, taken: 1, dissenters: Vec::new() }));
    }

    /// Counts a late record against a recent leap. If that outvotes it, undoes the leap and returns `true`.
    #[cold]
    fn outvote(&mut self, tick: Tick, arrival: Option<Time>, sampling: &Sampling, steps: &mut Vec<Step>) -> bool {
        let Some(leap) = &mut self.records.leap else { return false };
        let follows = leap.dissenters.last().or(leap.before.newest.as_ref());
        let fits_before = match leap.before.newest {
            Some(before) => tick.time - before.time < leap.to - tick.time,
            None => leap.to - tick.time > Span::HOUR,
        };
        if !fits_before || follows.is_some_and(|earlier| tick.time <= earlier.time) {
            return false;
        }
        // What came before the leap is a vote too, as is the clock. A series' first record has neither against it.
        let is_contradicted = leap.before.newest.is_some() || guard::is_ahead_of_clock(leap.to, arrival, true);
        if leap.dissenters.len() + usize::from(is_contradicted) < leap.taken {
            leap.dissenters.push(tick);
            return false;
        }
        let Some(leap) = self.records.leap.take() else { return false };
        let Leap { to, before, taken, dissenters } = *leap;
        self.records = before;
        steps.push(Step::Retracted(self.records.last_close.map_or(Time::MIN, |close| close.tick.time)));
        steps.push(Step::Notice(Notice::WrongTime { time: tick.time, wrong: to, dropped: taken }));
        // They were counted when they were refused.
        let mut replayed = Vec::new();
        dissenters.into_iter().for_each(|tick| _ = self.admit(tick, 0, arrival, true, sampling, &mut replayed));
        steps.extend(replayed.into_iter().filter(|step| !matches!(step, Step::Accepted(_))));
        true
    }
}

fn bad_print(finding: &str) -> Fault {
    (Reason::BadPrint, format!("the price is several times the last one, or a small part of it: {finding}"))
}
