//! A series' newest losses with their times, and the gaps between them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{TimedLoss, timeline::Timeline};
use crate::{
    stats::{forecast::Marks, ring::Ring},
    time::Time,
};

/// The marks of this many periods are kept, which is more than the forecast remembers of them.
const MARKED_PERIODS: usize = 128;

/// A loss or a gap. A series' moves lead from each of its closes to the next.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub time: Time,
    pub loss: f64,
    pub is_gap: bool,
}

#[derive(Debug, Clone)]
pub struct History {
    pub losses: Ring<f64>,
    timeline: Timeline,
    gaps: VecDeque<TimedLoss>,
    pub(super) marks: VecDeque<(Time, Marks)>,
    /// A move before this time may be missing, so that the closes before it cannot be worked out.
    pub(super) unbroken_from: Time,
}

impl History {
    pub(super) fn new(capacity: usize) -> Self {
        let (gaps, marks) = Default::default();
        Self { losses: Ring::new(capacity), timeline: Timeline::default(), gaps, marks, unbroken_from: Time::MIN }
    }

    /// The same history in another capacity.
    pub(super) fn resized(&self, capacity: usize) -> Self {
        Self { losses: Ring::of(capacity, self.newest(usize::MAX)), ..self.clone() }
    }

    #[inline]
    pub(super) fn push(&mut self, TimedLoss { time, loss }: TimedLoss, marks: Option<Marks>) {
        self.losses.push(loss);
        self.timeline.push(time, self.losses.capacity());
        if let Some(marks) = marks {
            self.marks.drain(..(self.marks.len() + 1).saturating_sub(MARKED_PERIODS));
            self.marks.push_back((time, marks));
        }
    }

    pub(super) fn push_gap(&mut self, gap: TimedLoss) {
        if self.gaps.len() == self.gaps.capacity() && self.is_full() {
            let oldest = self.oldest_time().unwrap_or(Time::MIN);
            self.gaps.retain(|gap| gap.time > oldest);
        }
        if self.gaps.len() >= self.losses.capacity()
            && let Some(forgotten) = self.gaps.pop_front()
        {
            self.unbroken_from = self.unbroken_from.max(forgotten.time);
        }
        self.gaps.push_back(gap);
    }

    /// Whether it has begun to forget, or will with the next loss.
    pub fn is_full(&self) -> bool {
        self.losses.len() == self.losses.capacity()
    }

    pub fn last(&self) -> Option<TimedLoss> {
        Some(TimedLoss { time: self.timeline.newest(), loss: self.losses.newest_one()? })
    }

    pub fn newest_time(&self) -> Option<Time> {
        (!self.losses.is_empty()).then(|| self.timeline.newest())
    }

    pub fn oldest_time(&self) -> Option<Time> {
        self.time_before(self.losses.len().checked_sub(1)?)
    }

    /// The same with the gaps before it, which are dropped with the first loss that is forgotten.
    pub(super) fn oldest_move_time(&self) -> Option<Time> {
        let gap = self.gaps.front().filter(|_| !self.is_full()).map(|gap| gap.time);
        self.oldest_time().into_iter().chain(gap).min()
    }

    /// The time of the loss that many before the newest, if it is kept.
    pub(super) fn time_before(&self, age: usize) -> Option<Time> {
        (age < self.losses.len()).then(|| self.timeline.before(age as u64))
    }

    /// The newest `count` losses, or all if there are fewer, oldest first.
    pub fn newest(&self, count: usize) -> Vec<f64> {
        self.losses.newest_slices(count).concat()
    }

    /// As [`Self::newest`], with times.
    pub fn timed(&self, count: usize) -> Vec<TimedLoss> {
        let mut entries: Vec<_> =
            self.newest(count).into_iter().map(|loss| TimedLoss { time: Time::MIN, loss }).collect();
        entries.iter_mut().rev().zip(self.timeline.newest_first()).for_each(|(entry, time)| entry.time = time);
        entries
    }

    pub fn all(&self) -> Vec<TimedLoss> {
        self.timed(usize::MAX)
    }

    fn newest_first(&self) -> impl Iterator<Item = TimedLoss> {
        let losses = self.losses.newest(usize::MAX).rev();
        losses.zip(self.timeline.newest_first()).map(|(loss, time)| TimedLoss { time, loss })
    }

    /// A gap with the time of a loss comes before that loss in time, and so after it here.
    pub fn moves_newest_first(&self) -> impl Iterator<Item = Move> {
        let (mut losses, mut gaps) = (self.newest_first().peekable(), self.gaps.iter().rev().peekable());
        let is_full = self.is_full();
        std::iter::from_fn(move || {
            let next_loss = losses.peek().map(|entry| entry.time);
            let gap = gaps.next_if(|gap| next_loss.map_or(!is_full, |time| gap.time > time));
            let entry = gap.copied().or_else(|| losses.next())?;
            Some(Move { time: entry.time, loss: entry.loss, is_gap: gap.is_some() })
        })
    }

    /// The moves after `time`, oldest first.
    pub fn moves_after(&self, time: Time) -> Vec<Move> {
        let losses = self.newest_first().take_while(|entry| entry.time > time);
        let mut moves = Vec::with_capacity(if time == Time::MIN { self.most_moves() } else { 0 });
        match self.gaps.is_empty() {
            true => losses.for_each(|TimedLoss { time, loss }| moves.push(Move { time, loss, is_gap: false })),
            false => moves.extend(self.moves_newest_first().take_while(|entry| entry.time > time)),
        }
        moves.reverse();
        moves
    }

    pub fn moves(&self) -> Vec<Move> {
        self.moves_after(Time::MIN)
    }

    /// At least as many as its moves.
    pub(super) fn most_moves(&self) -> usize {
        self.losses.len() + self.gaps.len()
    }

    /// Whether both have their moves at the same times. It may say no although they do.
    pub(super) fn has_times_of(&self, other: &Self) -> bool {
        (self.losses.len(), self.is_full()) == (other.losses.len(), other.is_full())
            && self.timeline.agrees_with(&other.timeline)
            && self.gaps.iter().map(|gap| gap.time).eq(other.gaps.iter().map(|gap| gap.time))
    }

    /// Adds the losses of the newest `count` moves, oldest first.
    pub(super) fn append_moves(&self, count: usize, losses: &mut Vec<f64>) {
        if self.gaps.is_empty() {
            return self.losses.newest_slices(count).into_iter().for_each(|run| losses.extend_from_slice(run));
        }
        let start = losses.len();
        losses.extend(self.moves_newest_first().take(count).map(|entry| entry.loss));
        losses[start..].reverse();
    }

    pub fn marks_at(&self, time: Time) -> Option<Marks> {
        self.marks.binary_search_by_key(&time, |entry| entry.0).ok().map(|index| self.marks[index].1)
    }
}

impl Move {
    /// The moves of each period: a gap, a loss, or both.
    pub(super) fn by_period(moves: &[Self]) -> impl Iterator<Item = &[Self]> {
        moves.chunk_by(|left, right| left.time == right.time)
    }

    /// Whether both are the same but for rounding, which is judged against `scale` too.
    pub fn matches(&self, other: &Self, scale: f64) -> bool {
        (self.time, self.is_gap) == (other.time, other.is_gap)
            && (self.loss - other.loss).abs() <= 1e-9 * (self.loss.abs() + scale)
    }
}
