//! Shares a batch of history among threads, by series.

use rayon::prelude::*;

use super::{
    Arrival, Engine, Event, Observer, SharedSeries, Tally,
    batches::sample,
    relay::{Origin, Relay},
};
use crate::record::{Batch, Rejection};

/// A thread is worth waking for this many records.
pub const RECORDS_PER_TASK: usize = 1024;
/// A group of neighbouring series, at most this many, takes all its records of a batch while it is in the cache.
const GROUP: usize = 32;

impl Engine {
    /// Each thread takes the records of its share of the series. What they have to say is then put back in order.
    pub(super) fn take_side_by_side(
        &mut self,
        batch: &Batch,
        origins: &[Origin],
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        let len = self.roster.all().len();
        let group = (len / 64).clamp(1, GROUP).next_power_of_two();
        let (mut known, mut unknown) = grouped(origins, group, len);
        let whole = Share { all: self.roster.as_mut(), first: 0, origins: &mut known };
        let shares = rayon::iter::split(whole, |share| share.halve(group));
        let outcomes: Vec<_> = shares.map(|share| share.work(batch, arrival)).collect();
        let mut newcomers = Diary::default();
        self.take_in_turn(batch, &mut unknown, arrival, &mut newcomers);
        let mut entries = newcomers.entries;
        for (diary, tally) in outcomes {
            entries.extend(diary.entries);
            self.tally.accepted += tally.accepted;
            tally.rejected.into_iter().for_each(|(reason, records)| self.tally.count(reason, records, arrival));
        }
        entries.sort_by_key(|entry| entry.0);
        for (_, entry) in entries {
            match entry {
                Entry::Event(event) => observer.event(*event),
                Entry::Rejected(rejection) => observer.rejected(rejection),
                Entry::Discarded(rejection) => observer.discarded(rejection),
            }
        }
    }
}

/// The known origins by their `group` of positions, and the unknown ones. Both keep their order otherwise.
fn grouped(origins: &[Origin], group: usize, series: usize) -> (Vec<Origin>, Vec<Origin>) {
    let groups = series.div_ceil(group);
    let group_of = |origin: &Origin| groups.min(origin.position as usize >> group.ilog2());
    let mut next = vec![0u32; groups + 1];
    origins.iter().for_each(|origin| next[group_of(origin)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let known = next[groups] as usize;
    let mut sorted = vec![Origin::default(); origins.len()];
    for origin in origins {
        let place = &mut next[group_of(origin)];
        sorted[*place as usize] = *origin;
        *place += 1;
    }
    let unknown = sorted.split_off(known);
    (sorted, unknown)
}

/// The series from position `first` on, and all their records.
struct Share<'a> {
    all: &'a mut [SharedSeries],
    first: u32,
    origins: &'a mut [Origin],
}

impl Share<'_> {
    fn halve(self, group: usize) -> (Self, Option<Self>) {
        if self.origins.len() < 2 * RECORDS_PER_TASK {
            return (self, None);
        }
        let group_of = |origin: &Origin| origin.position / group as u32;
        let middle = group_of(&self.origins[self.origins.len() / 2]).max(group_of(&self.origins[0]) + 1);
        let cut = self.origins.partition_point(|origin| group_of(origin) < middle);
        if cut == self.origins.len() {
            return (self, None);
        }
        let (Self { all, first, origins }, second) = (self, middle * group as u32);
        let ((all, upper), (origins, later)) = (all.split_at_mut((second - first) as usize), origins.split_at_mut(cut));
        (Self { all, first, origins }, Some(Self { all: upper, first: second, origins: later }))
    }

    fn work(self, batch: &Batch, arrival: Arrival) -> (Diary, Tally) {
        self.origins.iter_mut().for_each(|origin| origin.position -= self.first);
        let (mut relay, mut diary, mut tally) = (Relay::default(), Diary::default(), Tally::default());
        let mut origins = &self.origins[..];
        while !origins.is_empty() {
            origins = &origins[sample(self.all, batch, origins, arrival, &mut relay)..];
            relay.deliver(self.all, arrival, &mut tally, &mut diary, |_, _, _, _| {});
        }
        (diary, tally)
    }
}

/// What one thread had to say, with the index of the record that led to each entry.
#[derive(Default)]
struct Diary {
    record: usize,
    entries: Vec<(usize, Entry)>,
}

enum Entry {
    Event(Box<Event>),
    Rejected(Rejection),
    Discarded(Rejection),
}

impl Observer for Diary {
    #[inline]
    fn at_record(&mut self, index: usize) {
        self.record = index;
    }

    fn event(&mut self, event: Event) {
        self.entries.push((self.record, Entry::Event(event.into())));
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.entries.push((self.record, Entry::Rejected(rejection)));
    }

    fn discarded(&mut self, rejection: Rejection) {
        self.entries.push((self.record, Entry::Discarded(rejection)));
    }
}
