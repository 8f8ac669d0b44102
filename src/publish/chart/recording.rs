//! The charts of a replay, gathered in bounded memory.
//!
//! A history that is too long is cut into runs of equal length, and each keeps the whole rows of its worst loss and
//! its best gain. Nothing is averaged, so no spike is lost or given another day's date.

use foldhash::HashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Columns, Figures, RunningBand};
use crate::{
    engine::{RiskState, TimedLoss},
    publish::words::Unit,
    stats::Risk,
};

/// When all series together hold this many rows, each is allowed half as many.
const MOST_ROWS: usize = 1 << 20;
/// The rows that a series is allowed at first, and at least.
const FIRST_ALLOWANCE: usize = 1 << 16;
const LEAST_ALLOWANCE: usize = 8;
/// A series that has had a break is allowed this many times as many, because it is the more likely to be charted.
const BREAK_FAVOUR: usize = 8;

#[derive(Debug, Clone)]
struct Row {
    /// Its place in the whole history.
    number: u64,
    entry: TimedLoss,
    levels: SmallVec<[Figures; 1]>,
}

/// One series' rows.
#[derive(Debug, Clone, Default)]
pub struct Recorder {
    rows: Vec<Row>,
    /// A run is 2 to the power of this many periods.
    doublings: u32,
    has_broken: bool,
    /// At each level, the band and the forecast for the next loss.
    levels: SmallVec<[(RunningBand, Option<Risk>); 1]>,
}

impl Recorder {
    fn observe(&mut self, state: &RiskState, entry: TimedLoss) {
        let number = self.periods();
        self.levels.resize_with(state.monitors().len(), Default::default);
        let monitors = state.monitors().iter().zip(&mut self.levels).enumerate();
        let levels = monitors.map(|(index, (monitor, (band, forecast)))| {
            let (rolling, window) = (monitor.risk(), state.settings().window);
            Figures {
                rolling,
                band: rolling.and_then(|risk| band.next(risk.es, window, || Some(state.bands(monitor)?.es))),
                forecast: std::mem::replace(forecast, state.forecast(index)),
                cusum_ratio: rolling.and(monitor.cusum_trail(1).next()),
            }
        });
        self.rows.push(Row { number, entry, levels: levels.collect() });
        self.has_broken |= state.monitors()[0].breaks()[0] > 0;
    }

    /// Thins it to at most that many rows, or to four. The first and the last always stay.
    pub fn thin_to(&mut self, most: usize) {
        while self.rows.len() > most.max(4) {
            let (before, last) = (self.rows.len(), self.rows[self.rows.len() - 1].number);
            let by_loss = |left: &&Row, right: &&Row| left.entry.loss.total_cmp(&right.entry.loss);
            let runs =
                self.rows.chunk_by(|left, right| left.number >> self.doublings == right.number >> self.doublings);
            let kept = runs.flat_map(|run| {
                let ends = [run.iter().max_by(by_loss), run.iter().min_by(by_loss)].map(|row| row.map(|it| it.number));
                run.iter().filter(move |row| ends.contains(&Some(row.number)) || [0, last].contains(&row.number))
            });
            self.rows = kept.cloned().collect();
            self.doublings += u32::from(self.rows.len() == before);
        }
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// How many periods it has seen.
    pub fn periods(&self) -> u64 {
        self.rows.last().map_or(0, |last| last.number + 1)
    }

    /// How many periods each run has, if some rows have been dropped.
    pub fn run_length(&self) -> Option<u64> {
        (self.periods() > self.rows.len() as u64).then(|| 1 << self.doublings)
    }

    pub fn losses(&self) -> impl DoubleEndedIterator<Item = TimedLoss> {
        self.rows.iter().map(|row| row.entry)
    }

    pub fn columns(&self, state: &RiskState, level_index: usize) -> Columns {
        let figures = |row: &Row| (row.entry, row.levels.get(level_index).copied().unwrap_or_default());
        let rows: Vec<_> = self.rows.iter().map(figures).collect();
        Columns::new(state.monitors()[level_index].level(), Unit::of(state.kind(), state.settings()), &rows)
    }
}

/// Every series' rows.
#[derive(Debug, Default)]
pub struct Recording {
    series: HashMap<SmolStr, Recorder>,
    rows: usize,
    halvings: u32,
}

impl Recording {
    /// Call after each loss of each series.
    pub fn observe(&mut self, state: &RiskState) {
        let Some(entry) = state.last_loss() else { return };
        let allowance = (FIRST_ALLOWANCE >> self.halvings).max(LEAST_ALLOWANCE);
        let recorder = self.series.entry(state.name().clone()).or_default();
        self.rows -= recorder.rows();
        recorder.observe(state, entry);
        keep_within(recorder, allowance);
        self.rows += recorder.rows();
        if self.rows > MOST_ROWS && allowance > LEAST_ALLOWANCE {
            self.halvings += 1;
            self.series.values_mut().for_each(|recorder| keep_within(recorder, allowance / 2));
            self.rows = self.series.values().map(Recorder::rows).sum();
        }
    }

    pub fn get(&self, name: &str) -> Option<&Recorder> {
        self.series.get(name)
    }
}

/// It thins well below the allowance, so that it need not thin again at the next row.
fn keep_within(recorder: &mut Recorder, usual: usize) {
    let allowance = if recorder.has_broken { FIRST_ALLOWANCE.min(BREAK_FAVOUR * usual) } else { usual };
    if recorder.rows() > allowance {
        recorder.thin_to(allowance * 3 / 4);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time::Time;

    proptest! {
        #[test]
        fn thinning_keeps_only_real_rows_and_the_extremes_of_every_run(
            losses in prop::collection::vec(-1.0..1.0f64, 1..600),
            most in 0usize..80,
        ) {
            let mut recorder = Recorder::default();
            for (number, &loss) in (0..).zip(&losses) {
                let entry = TimedLoss { time: Time(number as i64), loss };
                recorder.rows.push(Row { number, entry, levels: SmallVec::new() });
                keep_within(&mut recorder, 100);
            }
            recorder.thin_to(most);

            let kept: Vec<TimedLoss> = recorder.losses().collect();
            prop_assert!(kept.len() <= most.max(4));
            prop_assert!(kept.iter().all(|entry| losses[entry.time.0 as usize] == entry.loss));
            prop_assert_eq!((kept[0].time.0, kept[kept.len() - 1].time.0), (0, losses.len() as i64 - 1));
            for run in losses.chunks(recorder.run_length().unwrap_or(1) as usize) {
                for extreme in [run.iter().copied().fold(-1.0, f64::max), run.iter().copied().fold(1.0, f64::min)] {
                    prop_assert!(kept.iter().any(|entry| entry.loss == extreme));
                }
            }
        }
    }
}
