//! Collects members' losses into the book's, period by period.

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch};

use super::{Book, Row, period, position_loss};
use crate::{
    engine::{Arrival, Detail, Observer, Roster, Series, TimedLoss, Track},
    returns::Loss,
    time::{Span, Time},
};

/// A period stops waiting for a member when this many later ones have begun.
const MOST_PENDING: usize = 3;
/// A loss that comes late is added in place if its period is among this many of the latest.
const AMENDABLE: usize = 8;
const LEAST_PATIENCE: Span = Span::SECOND.times(5);

/// A member's loss, as it bears on one book.
pub struct Share {
    slot: usize,
    period: Time,
    row: Row,
}

impl Book {
    pub(in crate::engine) fn share(&self, slot: usize, member: &Track, loss: Loss, arrival: Arrival) -> Share {
        let patience = Span(loss.horizon.unwrap_or_default().0 / 2).max(LEAST_PATIENCE);
        let deadline = arrival.clock.map_or(Time::MAX, |now| now + patience);
        let row =
            Row { loss: position_loss(member, self.members[slot].amount, loss.loss), horizon: loss.horizon, deadline };
        Share { slot, period: period(member, loss.time), row }
    }

    pub(in crate::engine) fn add(
        &mut self,
        share: Share,
        series: &mut Series,
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        let Share { slot, period, row } = share;
        let was_awaited = self.awaits(self.members[slot].reported);
        self.members[slot].reported = period;
        if self.closed.back().is_some_and(|&latest| period <= latest) {
            match self.closed.iter().rev().position(|&closed| closed == period) {
                Some(age) if age < series.track.history().losses.len() => series.track.amend(age, row.loss),
                _ => self.outdated = true,
            }
            return self.count_awaited();
        }
        let oldest = self.pending.keys().next().copied();
        self.pending.entry(period).and_modify(|sum| sum.loss += row.loss).or_insert(row);
        if oldest.is_none_or(|oldest| period < oldest) {
            self.count_awaited();
        } else if was_awaited {
            self.awaited -= 1;
        }
        self.close_rows(Time::MIN, series, arrival, observer);
    }

    /// The oldest pending period waits for the members that had a return in the last closed one.
    fn awaits(&self, reported: Time) -> bool {
        let latest = self.closed.back().copied().unwrap_or(Time::MIN);
        self.pending.keys().next().is_some_and(|&oldest| (latest..oldest).contains(&reported))
    }

    fn count_awaited(&mut self) {
        self.awaited = self.members.iter().filter(|member| self.awaits(member.reported)).count();
    }

    pub(in crate::engine) fn has_row_due(&self, now: Time) -> bool {
        let is_due = |row: &Row| self.awaited == 0 || self.pending.len() > MOST_PENDING || row.deadline <= now;
        self.pending.values().next().is_some_and(is_due)
    }

    pub(in crate::engine) fn close_rows(
        &mut self,
        now: Time,
        series: &mut Series,
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        while self.has_row_due(now)
            && let Some((time, Row { loss, horizon, .. })) = self.pending.pop_first()
        {
            if self.closed.len() == AMENDABLE {
                self.closed.pop_front();
            }
            self.closed.push_back(time);
            self.count_awaited();
            let last_time = series.last_time().unwrap_or(time);
            // Until it is worked out again, an outdated book has only part of its risk and must raise nothing.
            let arrival = Arrival { warm_start: arrival.warm_start || self.outdated, ..arrival };
            let loss = Loss { time, loss, horizon, announced: false, price_ratio: None };
            dispatch!(Level::new(), simd => series.track.observe(simd, &loss, &arrival, observer));
            if arrival.clock.is_some_and(|now| series.liveness.hear(now, false)) {
                observer.event(series.track.event(time, Detail::SeriesResumed { last_time }));
            }
        }
    }

    /// Applies today's positions to the members' past, and returns the book's past and spacing.
    pub(in crate::engine) fn work_out(&mut self, roster: &Roster) -> (Vec<TimedLoss>, Option<Span>) {
        let mut rows = BTreeMap::<Time, f64>::new();
        let (mut complete_from, mut horizon) = (Time::MIN, None);
        for member in &mut self.members {
            let Some(track) = roster.get(&member.name).map(|series| series.track()) else { continue };
            let past = track.history().all();
            if past.len() == track.history().losses.capacity() {
                complete_from = complete_from.max(period(track, past[0].time));
            }
            for entry in past {
                member.reported = period(track, entry.time);
                *rows.entry(member.reported).or_default() += position_loss(track, member.amount, entry.loss);
            }
            horizon = horizon.or(track.horizon());
        }
        let mut rows = rows.split_off(&complete_from);
        // The newest periods may still lack a member that is on its way.
        let recent = rows.keys().rev().nth(MOST_PENDING).copied().unwrap_or(Time::MAX);
        let reached = self.members.iter().map(|member| member.reported).filter(|&reported| reported >= recent).min();
        let open = reached.map(|reached| rows.split_off(&(reached + Span(1)))).unwrap_or_default();
        let deadline = |period| self.pending.get(&period).map_or(Time::MIN + Span(1), |row| row.deadline);
        self.pending = open
            .into_iter()
            .map(|(period, loss)| (period, Row { loss, horizon, deadline: deadline(period) }))
            .collect();
        self.closed = rows.keys().copied().skip(rows.len().saturating_sub(AMENDABLE)).collect();
        self.count_awaited();
        self.outdated = false;
        (rows.into_iter().map(|(time, loss)| TimedLoss { time, loss }).collect(), horizon)
    }
}
