//! A replay on several cores: whole engines side by side, to which the series are dealt out as they come.
//!
//! Input is taken in rounds of many batches. Each shard runs its part of a round, and what all have to say is then
//! told in the order of the records, so neither the number of shards nor the size of a round shows.

mod shard;

use rayon::prelude::*;
use shard::{Note, Round};

use super::{Arrival, Context, Engine, Observer, RiskState, Rules, breadth::Moment};
use crate::{
    cores::planned_cores,
    groups::Groups,
    record::{Batch, Guess, SeriesMap},
    time::Span,
};

/// There are more shards than cores, so that a core that is done early can take another.
const SHARDS_PER_CORE: usize = 2;
/// A round usually has this many records for each core.
const RECORDS_PER_CORE: usize = 1 << 16;
/// Rounds grow up to this many times as large, to hold several of the long series that come one after another.
const MOST_GROWTH: usize = 8;
const NEW_SERIES: u32 = u32::MAX;

/// Sees the losses of one shard in one round, series by series.
pub trait LossObserver: Send {
    /// A series has taken a loss, at the record with that index in the round.
    fn observed(&mut self, record: usize, risk: &RiskState);
}

impl LossObserver for () {
    fn observed(&mut self, _: usize, _: &RiskState) {}
}

/// For series that do not bear on each other, so without books.
#[derive(Debug)]
pub struct Shards {
    shards: Vec<Engine>,
    /// It counts the lines that gave no record, and judges the fleets. It gets the series at the end.
    whole: Engine,
    is_one_timeline: bool,
    /// The names that records have borne. A name's place gives its shard.
    names: SeriesMap<()>,
    /// The shard and position of each series, in the order in which they were founded.
    founded: Vec<(usize, usize)>,
    growth: usize,
}

impl Shards {
    /// `None` if the rules have books. Unless all records come in order of time, as `is_one_timeline` says,
    /// market-wide findings wait for the end.
    pub fn new(rules: &Rules, is_one_timeline: bool) -> Option<Self> {
        if !rules.books.is_empty() {
            return None;
        }
        let mut whole = Engine::new(rules.clone());
        let mut shards: Vec<_> =
            (0..SHARDS_PER_CORE * rayon::current_num_threads()).map(|_| Engine::new(rules.clone())).collect();
        if is_one_timeline {
            shards.iter_mut().for_each(|shard| shard.fleets.pass_on());
        } else {
            shards.iter_mut().chain([&mut whole]).for_each(Engine::defer_fleets);
        }
        Some(Self { shards, whole, is_one_timeline, names: SeriesMap::default(), founded: Vec::new(), growth: 1 })
    }

    /// How many records the next round should have, to keep every core busy.
    pub fn wanted_records(&self) -> usize {
        RECORDS_PER_CORE * planned_cores() * self.growth
    }

    /// As [`Engine::lacks_counts`].
    pub(crate) fn lack_counts(&self) -> bool {
        self.whole.fleets.may_matter() && self.shards.iter().any(|shard| shard.fleets.has_left_out)
    }

    pub(crate) fn count_every_period(&mut self) {
        self.shards.iter_mut().chain([&mut self.whole]).for_each(Engine::count_every_period);
    }

    /// As [`Engine::ingest`] of each batch, with the records' indices counted on through all. `observer` hears the same
    /// in the same order, but for losses. Those go to what `observe_losses` makes for a shard with so many records.
    ///
    /// Takes nothing and returns `None` if from here on the series may bear on each other. Merge the shards then.
    pub fn ingest<L: LossObserver>(
        &mut self,
        batches: &[Batch],
        observer: &mut impl Observer,
        observe_losses: impl Fn(usize) -> L + Sync,
    ) -> Option<Vec<L>> {
        let round = self.group(batches)?;
        let (names, count, series_count) = (&self.names, self.shards.len(), self.names.len().max(self.founded.len()));
        let own = |shard: usize| (shard..names.len()).step_by(count);
        let load = |shard: usize| own(shard).map(|series| round.records_of(series).len()).sum::<usize>();
        let run = |(shard, engine): (usize, &mut Engine)| {
            engine.fleets.note_series_count(series_count);
            let own = own(shard).map(|series| (series, names.name(series)));
            round.run(shard, engine, own, observe_losses(load(shard)))
        };
        let notes: Vec<_> = self.shards.par_iter_mut().with_max_len(1).enumerate().map(run).collect();

        let records = round.by_series.items.len();
        let is_uneven = (0..count).any(|shard| 2 * load(shard) * rayon::current_num_threads() > 3 * records);
        if is_uneven && !self.is_one_timeline && (0..names.len()).any(|series| round.records_of(series).is_empty()) {
            self.growth = MOST_GROWTH.min(2 * self.growth);
        }

        let in_order = Groups::of(records, notes.iter().flat_map(|notes| &notes.all).map(|entry| (entry.0, entry)));
        let context = &mut Context { arrival: Arrival::default(), observer };
        for (batch, starts) in batches.iter().zip(round.starts.windows(2)) {
            self.whole.count_rejections(batch, context);
            in_order.with(starts[0]..starts[1]).iter().for_each(|(record, note)| self.tell(*record, note, context));
        }
        Some(notes.into_iter().map(|notes| notes.losses).collect())
    }

    fn group<'a>(&mut self, batches: &'a [Batch]) -> Option<Round<'a>> {
        let known_series = |batch: &Batch| {
            let (mut series, mut guess) = (Vec::with_capacity(batch.len()), Guess::default());
            for (name, run) in batch.runs() {
                series.resize(run.end, self.names.find(name, &mut guess).map_or(NEW_SERIES, |place| place as u32));
            }
            series
        };
        let (mut series, known): (Vec<Vec<u32>>, _) =
            (batches.par_iter().map(known_series).collect(), self.names.len());
        let mut starts = vec![0];
        for (batch, series) in batches.iter().zip(&mut series) {
            starts.push(starts[starts.len() - 1] + series.len());
            if series.contains(&NEW_SERIES) {
                for (name, run) in batch.runs() {
                    if series[run.start] == NEW_SERIES {
                        series[run].fill(self.names.entry(name, || ()).0 as u32);
                    }
                }
            }
        }
        if self.may_reach_limit() || (known..self.names.len()).any(|new| may_be_companion(self.names.name(new))) {
            return None;
        }
        let keyed = series.iter().zip(0..).flat_map(|(series, batch)| {
            series.iter().enumerate().map(move |(index, &series)| (series as usize, (batch, index as u32)))
        });
        Some(Round { batches, starts, by_series: Groups::of(self.names.len(), keyed) })
    }

    /// Only one engine can tell which series is the first too many.
    fn may_reach_limit(&self) -> bool {
        let Rules { overrides, max_series, .. } = self.whole.rules();
        let companions = overrides.iter().flat_map(|overrides| &overrides.also_watch).map(Vec::len).fold(1, usize::max);
        self.names.len() * (1 + companions) > *max_series
    }

    fn tell(&mut self, record: usize, note: &Note, context: &mut Context<'_>) {
        let fleets = &mut self.whole.fleets;
        context.observer.at_record(record);
        match note {
            Note::Event(event) => context.observer.event((**event).clone()),
            Note::Rejected(rejection) => context.observer.rejected((**rejection).clone()),
            Note::Discarded(rejection) => context.observer.discarded((**rejection).clone()),
            &Note::Founded { shard, position } => {
                self.founded.push((shard, position));
                fleets.note_series_count(self.founded.len());
            }
            Note::Counted { loss, is_last } => {
                fleets.add(loss);
                if *is_last && fleets.has_news {
                    fleets.judge(Moment::Record, context);
                }
            }
        }
    }

    /// One engine with every series, in the order in which they came.
    pub fn merge(self) -> Engine {
        let Self { shards, mut whole, founded, .. } = self;
        founded.into_iter().for_each(|(shard, at)| _ = whole.table.insert(shards[shard].table.all()[at].clone()));
        for Engine { tally, fleets, .. } in shards {
            whole.tally.accepted += tally.accepted;
            tally.rejected.into_iter().for_each(|(reason, count)| whole.tally.count(reason, count, Arrival::default()));
            if !self.is_one_timeline {
                whole.fleets.absorb(fleets);
            }
        }
        whole
    }
}

/// Whether another series' companion could want that name.
fn may_be_companion(name: &str) -> bool {
    name.rsplit_once('@').is_some_and(|(_, bar)| bar.parse::<Span>().is_ok())
}
