//! The times of a series' newest observations, in a few bytes each or, if they are regular, in none.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{
    stats::cache::prefetch,
    time::{Span, Time},
};

/// Runs of equal steps. The newest run is held open, and the others are packed as variable-length integers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[repr(C)]
pub struct Timeline {
    newest: Time,
    step: Span,
    repeats: u64,
    packed: VecDeque<u8>,
    packed_len: u64,
}

impl Timeline {
    /// At least the newest `keep` times stay.
    #[inline]
    pub fn push(&mut self, time: Time, keep: usize) {
        let step = Span(time.0.wrapping_sub(self.newest.0));
        if step != self.step {
            self.close_run(keep as u64);
            self.step = step;
        }
        self.repeats += 1;
        self.newest = time;
    }

    /// A series whose step has changed lately may well change it again.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.repeats < 8 {
            self.packed.back().into_iter().for_each(|byte| prefetch(byte));
        }
    }

    pub fn newest(&self) -> Time {
        self.newest
    }

    /// The newest `count` times, oldest first.
    pub fn times(&self, count: usize) -> Vec<Time> {
        let mut bytes = self.packed.iter().copied();
        let runs: Vec<_> = std::iter::from_fn(|| read_run(&mut bytes)).chain([(self.step, self.repeats)]).collect();
        let steps = runs.into_iter().rev().flat_map(|(step, repeats)| std::iter::repeat_n(step, repeats as usize));
        let mut time = self.newest;
        let mut times: Vec<Time> = steps
            .take(count)
            .map(|step| {
                let earlier = Time(time.0.wrapping_sub(step.0));
                std::mem::replace(&mut time, earlier)
            })
            .collect();
        times.reverse();
        times
    }

    #[inline(never)]
    fn close_run(&mut self, keep: u64) {
        if self.repeats == 0 {
            return;
        }
        if self.packed.capacity() - self.packed.len() < 24 {
            self.forget(keep);
            self.packed.reserve_exact(24 + self.packed.len() / 8);
        }
        let whole_units =
            |(unit, length): (usize, Span)| (self.step.0 % length.0 == 0).then(|| (unit, self.step.0 / length.0));
        let (unit, units) = UNITS.into_iter().enumerate().find_map(whole_units).unwrap_or_default();
        self.write(u128::from(units as u64) << 4 | (unit as u128) << 1 | u128::from(self.repeats > 1));
        if self.repeats > 1 {
            self.write(self.repeats.into());
        }
        self.packed_len += std::mem::take(&mut self.repeats);
    }

    fn forget(&mut self, keep: u64) {
        let mut bytes = self.packed.iter().copied();
        let mut kept_bytes = bytes.len();
        while let Some((_, repeats)) = read_run(&mut bytes).filter(|run| self.packed_len - run.1 >= keep) {
            self.packed_len -= repeats;
            kept_bytes = bytes.len();
        }
        self.packed.drain(..self.packed.len() - kept_bytes);
    }

    fn write(&mut self, mut number: u128) {
        while number >= 128 {
            self.packed.push_back(number as u8 | 128);
            number >>= 7;
        }
        self.packed.push_back(number as u8);
    }
}

const UNITS: [Span; 6] = [Span::DAY, Span::MINUTE, Span::SECOND, Span::MILLISECOND, Span(1000), Span(1)];

fn read_run(bytes: &mut impl Iterator<Item = u8>) -> Option<(Span, u64)> {
    let head = read(bytes)?;
    let step = ((head >> 4) as i64).wrapping_mul(UNITS.get((head >> 1) as usize & 7)?.0);
    Some((Span(step), if head & 1 == 1 { read(bytes)? as u64 } else { 1 }))
}

fn read(bytes: &mut impl Iterator<Item = u8>) -> Option<u128> {
    let mut number = 0;
    for (byte, shift) in bytes.zip((0..128).step_by(7)) {
        number |= u128::from(byte & 127) << shift;
        if byte < 128 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_newest_times_come_back_exactly_in_bounded_memory() {
        let mut random = crate::sim::generator(4);
        let (mut timeline, mut times) = (Timeline::default(), vec![]);
        let mut time = Time(-Span::DAY.0 * 15_000);
        for _ in 0..3000 {
            let step = UNITS[random.random_range(0..6)].times(random.random_range(0..9));
            for _ in 0..random.random_range(1..4) {
                time = time + step;
                timeline.push(time, 100);
                times.push(time);
            }
            assert_eq!(timeline.times(100), times[times.len().saturating_sub(100)..]);
        }
        assert!(timeline.packed.capacity() < 400);
    }
}
