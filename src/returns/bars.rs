//! Bars in event time, aligned to the epoch.

use serde::{Deserialize, Serialize};

use crate::{
    stats::cache::prefetch,
    time::{Span, Time},
};

/// One value at one time: a record, or the bar that several made.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    /// The time of the latest record in it.
    pub time: Time,
    /// Where it lies on the grid that spacings are measured on: the end of its bar, or else its time.
    pub slot: Time,
    pub value: f64,
    /// Whether a price in it has raised its own shock already.
    pub announced: bool,
}

/// The end of the bar that holds `time`.
#[inline]
pub fn bar_end(time: Time, length: Span) -> Time {
    time.floor(length) + length
}

/// The bars that can still take records, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenBars {
    open: Vec<Point>,
    /// How many records have each come a whole number of bars after the one before. `None` once one has not.
    steps_on_grid: Option<u8>,
}

impl OpenBars {
    pub fn new() -> Self {
        Self { open: Vec::new(), steps_on_grid: Some(0) }
    }

    /// In a bar the latest value wins, unless values are `summed`.
    #[inline(always)]
    pub fn add(&mut self, point: Point, summed: bool) {
        let len = self.open.len();
        let after = self.open.iter().rposition(|bar| bar.slot <= point.slot).map_or(0, |index| index + 1);
        match self.open[..after].last_mut().filter(|bar| bar.slot == point.slot) {
            Some(bar) => {
                if summed {
                    bar.value += point.value;
                } else if point.time >= bar.time {
                    bar.value = point.value;
                }
                bar.time = bar.time.max(point.time);
                bar.announced |= point.announced;
            }
            None if after == len => self.open.push(point),
            None => self.open.insert(after, point),
        }
    }

    /// Takes out the oldest bar if it ends at or before `time`.
    #[inline]
    pub fn close_by(&mut self, time: Time) -> Option<Point> {
        match self.open[..] {
            [only] if only.slot <= time => self.open.pop(),
            [oldest, ..] if oldest.slot <= time => Some(self.open.remove(0)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        self.open.last().into_iter().for_each(|bar| prefetch(bar));
    }

    pub fn oldest_end(&self) -> Option<Time> {
        self.open.first().map(|bar| bar.slot)
    }

    #[inline]
    pub fn note_step(&mut self, on_grid: bool) {
        self.steps_on_grid = self.steps_on_grid.filter(|_| on_grid).map(|steps| steps.saturating_add(1));
    }

    /// Whether the records are themselves bars, such as daily closes, so that no second one will come for a bar.
    pub fn records_are_bars(&self) -> bool {
        self.steps_on_grid >= Some(2)
    }
}
