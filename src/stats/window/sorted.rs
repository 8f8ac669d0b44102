//! Numbers kept in order, in runs that are short enough to shift.

use smallvec::SmallVec;

/// A run is halved at this length. A usual window's candidates are one run.
const LONGEST: usize = 128;

/// A multiset that finds a rank quickly if it is near the last one asked for.
#[derive(Debug, Default)]
pub struct Sorted {
    /// Ascending, and none is empty.
    runs: SmallVec<[Vec<f64>; 1]>,
    /// The run that held the last rank, and how many numbers lie in the runs after it.
    cursor: usize,
    beyond: usize,
}

impl Sorted {
    /// `room` is how many numbers to expect at most.
    pub fn of(ascending: &[f64], room: usize) -> Self {
        let run = |values: &[f64]| {
            let mut run = Vec::with_capacity(room.min(LONGEST));
            run.extend_from_slice(values);
            run
        };
        let runs: SmallVec<_> = ascending.chunks(LONGEST * 3 / 4).map(run).collect();
        Self { cursor: runs.len().saturating_sub(1), runs, beyond: 0 }
    }

    pub fn least(&self) -> f64 {
        self.runs[0][0]
    }

    /// The largest `count`, ascending.
    pub fn largest(&self, count: usize) -> Vec<f64> {
        let mut all = self.runs.concat();
        all.drain(..all.len().saturating_sub(count));
        all
    }

    #[inline]
    pub fn insert(&mut self, value: f64) {
        if self.runs.is_empty() {
            self.runs.push(Vec::new());
        }
        let (index, end) = self.end_of(value);
        let run = &mut self.runs[index];
        run.insert(end, value);
        self.beyond += usize::from(index > self.cursor);
        if run.len() == LONGEST {
            self.halve(index);
        }
    }

    /// `value` must be there.
    #[inline]
    pub fn remove(&mut self, value: f64) {
        let (index, end) = self.end_of(value);
        let run = &mut self.runs[index];
        run.remove(end - 1);
        self.beyond -= usize::from(index > self.cursor);
        if run.is_empty() {
            self.drop_empty(index);
        }
    }

    /// The number that has `count` others ranked above it.
    #[inline]
    pub fn with_above(&mut self, count: usize) -> f64 {
        let runs = &self.runs[..];
        while count < self.beyond {
            self.cursor += 1;
            self.beyond -= runs[self.cursor].len();
        }
        while count >= self.beyond + runs[self.cursor].len() {
            self.beyond += runs[self.cursor].len();
            self.cursor -= 1;
        }
        runs[self.cursor][self.beyond + runs[self.cursor].len() - 1 - count]
    }

    /// The run, and the place in it, just after the last number that is at most `value`.
    #[inline]
    fn end_of(&self, value: f64) -> (usize, usize) {
        let runs = &self.runs[..];
        // On a trend everything happens at the very top.
        let index = match runs {
            [_] => 0,
            [lower @ .., top] if top[0] <= value => lower.len(),
            _ => runs[1..].partition_point(|run| run[0] <= value),
        };
        let run = &runs[index];
        let is_last = run.last().is_none_or(|&last| last <= value);
        (index, if is_last { run.len() } else { run.partition_point(|&other| other <= value) })
    }

    #[cold]
    fn halve(&mut self, index: usize) {
        let mut upper = Vec::with_capacity(LONGEST);
        upper.extend(self.runs[index].drain(LONGEST / 2..));
        self.runs.insert(index + 1, upper);
        self.cursor += usize::from(index <= self.cursor);
    }

    #[cold]
    fn drop_empty(&mut self, index: usize) {
        self.runs.remove(index);
        if index <= self.cursor && self.cursor > 0 {
            self.cursor -= 1;
        } else if index == self.cursor {
            self.beyond -= self.runs.first().map_or(0, Vec::len);
        }
    }
}
