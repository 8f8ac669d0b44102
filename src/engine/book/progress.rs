//! How far each of a book's inputs has come, which says when periods can close and when it is worth looking.

use super::{
    Book,
    calendar::Period,
    members::{Grid, Members, length_for},
};
use crate::{
    engine::{Arrival, Series},
    time::{Span, Time},
};

/// A period stops waiting for a member when this many later ones have begun.
const MOST_PENDING: usize = 3;
/// A member that has missed the previous period is still waited for if its latest record is within this many periods.
const HOLIDAY: i64 = 5;
const LEAST_PATIENCE: Span = Span::SECOND.times(5);
/// An input's weight is measured again whenever its history has doubled, until it is this long.
const SETTLED_HISTORY: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reach {
    /// The period of its latest record, and the first instant after that.
    pub period: Time,
    pub end: Time,
    /// It has no more to add to that period.
    pub is_done: bool,
}

#[derive(Debug, Clone, Copy)]
struct InputProgress {
    reach: Option<Reach>,
    /// How often its reach has changed since the last update.
    steps: u8,
    is_awaited: bool,
    /// Its count of losses and its horizon when it was weighed.
    weighed: (u64, Option<Span>),
}

#[derive(Debug, Clone)]
pub struct Readiness {
    inputs: Vec<InputProgress>,
    /// The latest period in the book's history.
    pub closed: Time,
    /// The earliest closed period that a member has changed since.
    pub changed_from: Time,
    /// An input has had a new mark in the latest closed period.
    pub is_closed_marked: bool,
    /// The share of the risk whose reach has changed since the last update.
    moved: f64,
    total_risk: f64,
    awaited: usize,
    /// The clock at which the oldest pending period stops waiting.
    pub deadline: Time,
    deadline_for: Time,
}

impl Default for Readiness {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Reach {
    pub fn of(member: &Series, grid: Grid<'_>, known: Option<Self>) -> Option<Self> {
        let time = member.sampler.newest()?.time;
        let is_known = |known: &Self| time < known.end && known.end - time <= grid.length.min(Span::HOUR.times(23));
        let (period, end) = known.filter(is_known).map_or_else(|| grid.locate(member, time), |it| (it.period, it.end));
        let is_done = member.sampler.records().open.is_empty() && !grid.is_finer(member);
        Some(Self { period, end, is_done })
    }

    pub fn is_done_with(self, period: Time) -> bool {
        self.period > period || self.period == period && self.is_done
    }
}

impl Readiness {
    pub fn new(inputs: usize) -> Self {
        let input = InputProgress { reach: None, steps: 0, is_awaited: false, weighed: (0, None) };
        let (closed, changed_from, deadline) = (Time::MIN, Time::MAX, Time::MAX);
        let inputs = vec![input; inputs];
        let (moved, total_risk, awaited, is_closed_marked) = Default::default();
        Self {
            inputs,
            closed,
            changed_from,
            is_closed_marked,
            moved,
            total_risk,
            awaited,
            deadline,
            deadline_for: closed,
        }
    }

    pub fn note_change_in(&mut self, period: Time) {
        if period <= self.closed {
            self.changed_from = self.changed_from.min(period);
        }
    }

    pub fn has_moved(&self) -> bool {
        self.moved > 0.0
    }

    pub fn reach(&self, input: usize) -> Option<Reach> {
        self.inputs[input].reach
    }

    /// Begins to count the inputs' steps again. Once they have been weighed, it also takes their reach afresh.
    pub fn survey(&mut self, members: &[Option<&Series>], grid: Grid<'_>, was_weighed: bool) {
        for (input, member) in self.inputs.iter_mut().zip(members) {
            input.steps = 0;
            if was_weighed {
                input.reach = member.and_then(|member| Reach::of(member, grid, None));
                input.weighed = member.map_or((0, None), |member| (member.risk.count(), length_for(member)));
            }
        }
        self.moved = 0.0;
    }
}

impl Book {
    /// Takes note that an input has changed from `changed_from` on, and says whether an update is due at once.
    pub(super) fn note_progress(&mut self, index: usize, member: &Series, changed_from: Time, grid: Grid<'_>) -> bool {
        let Readiness { inputs, closed, moved, total_risk, awaited, deadline_for, .. } = &mut self.progress;
        let (input, risk) = (&mut inputs[index], self.weights.get(index).map_or(0.0, |weight| weight.risk));
        let (reach, count) = (Reach::of(member, grid, input.reach), member.risk.count());
        let has_doubled = input.weighed.0 < SETTLED_HISTORY && count > 2 * input.weighed.0;
        let has_new_horizon = member.sampler.records().horizon.is_some_and(|horizon| Some(horizon) != input.weighed.1);
        if has_doubled || has_new_horizon || changed_from == Time::MIN {
            self.reweigh_at = 0;
        }
        let is_newest = member.sampler.newest().is_some_and(|newest| newest.time == changed_from);
        let changed =
            reach.filter(|_| is_newest).map_or_else(|| grid.period_of_change(member, changed_from), |it| it.period);
        let has_stepped = std::mem::replace(&mut input.reach, reach) != reach;
        let mut is_due = false;
        if let Some(reach) = reach.filter(|reach| has_stepped && reach.period > *closed) {
            *moved += if input.steps == 0 { risk } else { 0.0 };
            input.steps = input.steps.saturating_add(1);
            if input.is_awaited && reach.is_done_with(*deadline_for) {
                (input.is_awaited, *awaited) = (false, *awaited - 1);
                is_due = *awaited == 0;
            }
            is_due |= 2.0 * *moved >= *total_risk || usize::from(input.steps) > 2 * MOST_PENDING;
        }
        self.progress.is_closed_marked |= (is_newest || has_stepped) && changed == *closed;
        self.progress.note_change_in(changed);
        is_due
    }

    /// Whether anything waits for the end of the input.
    pub(in crate::engine) fn is_outdated(&self) -> bool {
        self.needs_update() || self.is_status_outdated
    }

    pub(super) fn needs_update(&self) -> bool {
        self.reweigh_at == 0 || self.values.is_none() || self.progress.changed_from < Time::MAX
    }

    pub(in crate::engine) fn is_due(&self, now: Time) -> bool {
        self.is_outdated() || self.progress.deadline <= now || self.open.judge_at <= now
    }

    /// The inputs that have a say in when periods close, with their risk.
    fn voters<'a>(&'a self, members: &'a [Option<&Series>]) -> impl Iterator<Item = (usize, Reach, f64)> {
        let voter = |(index, input): (usize, &InputProgress)| {
            members[index].filter(|member| member.stale_cause().is_none())?;
            Some((index, input.reach?, self.weights.get(index)?.risk))
        };
        self.progress.inputs.iter().enumerate().filter_map(voter)
    }

    /// Whether an input is still getting marks in that period.
    pub(super) fn is_being_marked(&self, period: Time, members: &Members<'_>) -> bool {
        self.voters(&members.series).any(|(index, reach, _)| {
            reach.period == period
                && !reach.is_done
                && members.series[index].is_some_and(|it| members.grid.is_marking(it))
        })
    }

    /// How many of `periods` can close. `previous` is the one before them. `has_ended` says that no more input will come.
    pub(super) fn closable(
        &self,
        periods: &[Period],
        previous: Time,
        members: &[Option<&Series>],
        arrival: Arrival,
        has_ended: bool,
    ) -> usize {
        let closed = periods.partition_point(|period| period.name <= self.progress.closed);
        let mut count = periods.len().saturating_sub(MOST_PENDING).max(closed);
        while let Some(&Period { name, .. }) = periods.get(count) {
            let previous = count.checked_sub(1).map_or(previous, |index| periods[index].name);
            let has_later = count + 1 < periods.len();
            let (mut done, mut undone, mut is_complete, mut lacks_awaited) = (0.0, 0.0, true, false);
            for (_, reach, risk) in self.voters(members) {
                let is_done = reach.is_done_with(name) || has_later && reach.period == name;
                *(if is_done { &mut done } else { &mut undone }) += if reach.period >= name { risk } else { 0.0 };
                is_complete &= is_done;
                lacks_awaited |= !is_done && self.is_awaited(reach, name, previous);
            }
            let is_mostly_done = done > undone || undone == 0.0;
            let has_waited = self.progress.deadline_for == name && arrival.clock >= Some(self.progress.deadline);
            // Live, a period that waits behind a later one would go unjudged. A replay loses nothing by waiting.
            let is_overtaken = has_later && arrival.clock.is_some() && !arrival.warm_start;
            let may_close = is_overtaken || !lacks_awaited && (has_later || arrival.clock.is_some());
            let is_final = has_ended && (is_mostly_done || arrival.clock.is_none());
            if !(is_complete || has_waited || is_final || is_mostly_done && may_close) {
                break;
            }
            count += 1;
        }
        count
    }

    fn is_awaited(&self, reach: Reach, period: Time, previous: Time) -> bool {
        reach.period >= previous || period - reach.period <= self.length.unwrap_or_default().times(HOLIDAY)
    }

    /// Notes which inputs the oldest `pending` period waits for, and until when.
    pub(super) fn await_members(&mut self, pending: Option<Time>, members: &[Option<&Series>], clock: Option<Time>) {
        let (mut awaited, mut remaining, mut unfinished) = (Vec::new(), Span::ZERO, 0.0);
        let mut ends = Time::MIN;
        for (index, reach, risk) in self.voters(members) {
            let Some(name) = pending else { break };
            if reach.is_done_with(name) {
                unfinished -= risk;
            } else if self.is_awaited(reach, name, self.progress.closed) {
                awaited.push(index);
                if let Some(newest) = members[index].and_then(Series::last_time).filter(|_| reach.period == name) {
                    (remaining, unfinished) = (remaining.max(reach.end - newest), unfinished + risk);
                    ends = ends.max(reach.end);
                }
            }
        }
        // While most of the risk is still in the period, the data's time has to run out before the wait begins.
        let remaining = if unfinished > 0.0 { remaining } else { Span::ZERO };
        let progress = &mut self.progress;
        progress.inputs.iter_mut().for_each(|input| input.is_awaited = false);
        awaited.iter().for_each(|&index| progress.inputs[index].is_awaited = true);
        (progress.awaited, progress.total_risk) = (awaited.len(), self.weights.iter().map(|weight| weight.risk).sum());
        let patience = Span(self.length.unwrap_or_default().0 / 2).max(LEAST_PATIENCE);
        let deadline = clock.filter(|_| pending.is_some()).map_or(Time::MAX, |now| now + remaining + patience);
        let is_same_wait = pending == Some(progress.deadline_for) && remaining == Span::ZERO;
        progress.deadline = if is_same_wait { progress.deadline.min(deadline) } else { deadline };
        // However small a member is, its period is not cut short while it lasts.
        progress.deadline = progress.deadline.max(ends.min(deadline + self.length.unwrap_or_default()));
        progress.deadline_for = pending.unwrap_or(Time::MIN);
    }
}
