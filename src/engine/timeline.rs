//! The times of a series' newest observations, in a few bytes each or, if they are regular, in none.

use std::collections::VecDeque;

use crate::time::{Span, Time};

/// Runs of equal steps. The newest run is held open, and the others are packed as variable-length integers.
#[derive(Debug, Clone, Default)]
pub struct Timeline {
    newest: Time,
    step: Span,
    repeats: u64,
    /// Newest first, so that the recent times are read without the others.
    packed: VecDeque<u8>,
}

const UNITS: [Span; 6] = [Span::DAY, Span::MINUTE, Span::SECOND, Span::MILLISECOND, Span(1000), Span(1)];
const LONGEST_RUN_BYTES: usize = 20;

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

    pub fn newest(&self) -> Time {
        self.newest
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Time> {
        let mut bytes = self.packed.iter().copied();
        let (mut time, mut run) = (self.newest, (self.step, self.repeats));
        std::iter::from_fn(move || {
            if run.1 == 0 {
                run = read_run(&mut bytes)?;
            }
            run.1 -= 1;
            let earlier = Time(time.0.wrapping_sub(run.0.0));
            Some(std::mem::replace(&mut time, earlier))
        })
    }

    /// Whether both have the same times, as far back as both reach. It may say no although they do.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let (shorter, longer) = if self.packed.len() <= other.packed.len() { (self, other) } else { (other, self) };
        (self.newest, self.step, self.repeats) == (other.newest, other.step, other.repeats)
            && (shorter.packed == longer.packed || shorter.packed.iter().zip(&longer.packed).all(|(a, b)| a == b))
    }

    /// The time that many before the newest, found run by run.
    pub fn before(&self, mut age: u64) -> Time {
        let mut bytes = self.packed.iter().copied();
        let (mut time, mut run) = (self.newest.0, Some((self.step, self.repeats)));
        while let Some((step, repeats)) = run.filter(|_| age > 0) {
            time = time.wrapping_sub(step.0.wrapping_mul(repeats.min(age) as i64));
            (age, run) = (age.saturating_sub(repeats), read_run(&mut bytes));
        }
        Time(time)
    }

    fn close_run(&mut self, keep: u64) {
        if self.repeats == 0 {
            return;
        }
        if self.packed.capacity() - self.packed.len() < LONGEST_RUN_BYTES {
            self.forget(keep);
            self.packed.reserve_exact(LONGEST_RUN_BYTES + 64 + self.packed.len() / 4);
        }
        let whole_units =
            |(unit, length): (usize, Span)| (self.step.0 % length.0 == 0).then(|| (unit, self.step.0 / length.0));
        let (unit, units) = UNITS.into_iter().enumerate().find_map(whole_units).unwrap_or_default();
        let repeats = std::mem::take(&mut self.repeats);
        if repeats > 1 {
            self.prepend(repeats.into());
        }
        self.prepend(u128::from(units as u64) << 4 | (unit as u128) << 1 | u128::from(repeats > 1));
    }

    fn forget(&mut self, keep: u64) {
        let (mut bytes, mut kept) = (self.packed.iter().copied(), 0);
        while kept < keep
            && let Some((_, repeats)) = read_run(&mut bytes)
        {
            kept += repeats;
        }
        self.packed.truncate(self.packed.len() - bytes.len());
    }

    /// Seven bits to a byte, the highest first. The top bit says that another byte follows.
    fn prepend(&mut self, mut number: u128) {
        self.packed.push_front(number as u8 & 127);
        while number > 127 {
            number >>= 7;
            self.packed.push_front(number as u8 | 128);
        }
    }
}

#[inline]
fn read_run(bytes: &mut impl Iterator<Item = u8>) -> Option<(Span, u64)> {
    let head = read(bytes)?;
    let step = ((head >> 4) as i64).wrapping_mul(UNITS.get((head >> 1) as usize & 7)?.0);
    Some((Span(step), if head & 1 == 1 { read(bytes)? as u64 } else { 1 }))
}

#[inline]
fn read(bytes: &mut impl Iterator<Item = u8>) -> Option<u128> {
    let mut number = 0;
    loop {
        let byte = bytes.next()?;
        number = number << 7 | u128::from(byte & 127);
        if byte < 128 {
            return Some(number);
        }
    }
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
            assert!(timeline.newest_first().take(100).eq(times.iter().rev().take(100).copied()));
            let age = random.random_range(0..times.len().min(100));
            assert_eq!(timeline.before(age as u64), times[times.len() - 1 - age]);
        }
        assert!(timeline.packed.capacity() < 400);
    }
}
