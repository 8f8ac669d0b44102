//! One pass of the files' records through the engine, or through its shards.

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::{Replayed, UNWRITTEN_ESTIMATES, Watcher};
use crate::{
    engine::{EVERY_SERIES, Event, Shards},
    files::{self, Reading, Sink},
    publish::Rows,
    record::{Batch, ReadOptions},
    time::Time,
};

/// To keep memory flat, a few series count only so many periods towards market-wide findings. More series have followed.
#[derive(Debug, thiserror::Error)]
#[error("the first series must be counted again")]
struct CountAgain;

pub struct Pass<'a, W, F> {
    replayed: Replayed<'a, W>,
    begin: F,
    /// The time of the record behind each event, if series may come one after another.
    event_times: Option<Vec<Option<Time>>>,
    /// They stand in for the engine while nothing needs every loss in one place.
    shards: Option<Shards>,
    /// The batches that wait until there are enough for the shards, and their length in all.
    round: Vec<Batch>,
    round_len: usize,
    counts_every_period: bool,
}

impl<'a, W: Watcher, F: Fn() -> Result<Replayed<'a, W>>> Pass<'a, W, F> {
    /// `begin` is called again whenever the records must all come again.
    pub fn new(begin: F) -> Result<Self> {
        let mut replayed = begin()?;
        let Replayed { engine, seen, .. } = &mut replayed;
        let needs_one_timeline =
            !engine.books().is_empty() || seen.watcher.estimates().is_some() || seen.args.has_stream();
        let (event_times, round) = ((!needs_one_timeline).then(Vec::new), Vec::new());
        let mut pass =
            Self { replayed, begin, event_times, shards: None, round, round_len: 0, counts_every_period: false };
        pass.prepare();
        Ok(pass)
    }

    pub fn read(&mut self, options: &ReadOptions, progress: &ProgressBar) -> Result<Vec<Reading>> {
        let outcome = files::read(&self.replayed.seen.args.files, options, self, progress);
        match outcome.and_then(|readings| self.run_round().map(|()| readings)) {
            Err(error) if error.is::<CountAgain>() => {
                self.counts_every_period = true;
                self.restart()?;
                progress.reset();
                self.read(options, progress)
            }
            outcome => outcome,
        }
    }

    /// Sets up the engine, and shards if they can stand in for it.
    fn prepare(&mut self) {
        let Replayed { engine, seen, .. } = &mut self.replayed;
        if self.event_times.is_some() {
            engine.defer_fleets();
        }
        // A pipe's records do not wait for a round, since they may be slow to come.
        let is_independent =
            !seen.watcher.needs_losses_in_order() && seen.args.report.is_none() && !seen.args.has_stream();
        self.shards = is_independent.then(|| Shards::new(engine.rules(), self.event_times.is_none())).flatten();
    }

    fn merge_shards(&mut self) {
        self.shards.take().into_iter().for_each(|shards| self.replayed.engine = shards.merge());
    }

    fn run_round(&mut self) -> Result<()> {
        let round = std::mem::take(&mut self.round);
        self.round_len = 0;
        if self.run_on_shards(&round)? {
            return self.after_batches(&round);
        }
        self.merge_shards();
        round.chunks(1).try_for_each(|batch| {
            self.replayed.engine.ingest(&batch[0], &mut self.replayed.seen);
            self.after_batches(batch)
        })
    }

    /// Says whether there are shards, and they have taken the round.
    fn run_on_shards(&mut self, round: &[Batch]) -> Result<bool> {
        let (Some(shards), seen) = (&mut self.shards, &mut self.replayed.seen) else { return Ok(false) };
        let Some(selection) = seen.watcher.estimates().map(|estimates| estimates.selection()) else {
            return Ok(shards.ingest(round, seen, |_| ()).is_some());
        };
        let rows = shards.ingest(round, seen, |records| Rows::new(selection, records));
        let Some((rows, estimates)) = rows.zip(seen.watcher.estimates()) else { return Ok(false) };
        estimates.append(rows).context(UNWRITTEN_ESTIMATES).map(|()| true)
    }

    fn after_batches(&mut self, batches: &[Batch]) -> Result<()> {
        let Replayed { engine, seen, .. } = &mut self.replayed;
        if self.event_times.is_some() && self.shards.as_ref().map_or(engine.lacks_counts(), Shards::lack_counts) {
            return Err(CountAgain.into());
        }
        let (mut rest, mut first) = (batches, 0);
        let times = seen.causes.drain(..).map(|record| {
            while record >= first + rest[0].records().len() {
                (first, rest) = (first + rest[0].records().len(), &rest[1..]);
            }
            rest[0].nameless(record - first).time
        });
        match &mut self.event_times {
            Some(all) => all.extend(times),
            None => drop(times),
        }
        seen.watcher.after_batch(&mut seen.events)
    }

    /// Ends the input, and brings the events into order of time.
    pub fn finish(mut self) -> Replayed<'a, W> {
        self.merge_shards();
        let Replayed { engine, seen, .. } = &mut self.replayed;
        engine.finish(seen);
        if let Some(times) = self.event_times {
            let mut times = times.into_iter();
            // What the end of the input gave comes last, but for market-wide findings, which are dated.
            let mut key = |event: &Event| {
                let own = Some(if event.series == EVERY_SERIES { event.time } else { Time::MAX });
                times.next().unwrap_or(own)
            };
            let mut timed: Vec<_> = seen.events.drain(..).map(|event| (key(&event), event)).collect();
            timed.sort_by_key(|entry| entry.0);
            seen.events = timed.into_iter().map(|entry| entry.1).collect();
        }
        self.replayed
    }
}

impl<'a, W: Watcher, F: Fn() -> Result<Replayed<'a, W>>> Sink for Pass<'a, W, F> {
    fn accept(&mut self, batch: Batch) -> Result<()> {
        self.round_len += batch.len();
        self.round.push(batch);
        let wanted = self.shards.as_ref().map_or(0, Shards::wanted_records);
        if self.round_len >= wanted { self.run_round() } else { Ok(()) }
    }

    fn restart(&mut self) -> Result<()> {
        self.replayed.seen.watcher.abandon();
        (self.replayed, self.round, self.round_len) = ((self.begin)()?, Vec::new(), 0);
        self.event_times.iter_mut().for_each(Vec::clear);
        self.prepare();
        if self.counts_every_period {
            self.replayed.engine.count_every_period();
            self.shards.iter_mut().for_each(Shards::count_every_period);
        }
        Ok(())
    }

    fn needs_one_timeline(&self) -> bool {
        self.event_times.is_none()
    }
}
