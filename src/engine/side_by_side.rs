//! Shares a batch of history among threads, by series.

use parking_lot::Mutex;

use super::{
    Arrival, Engine, Event, Observer, SharedSeries, Tally,
    batches::sample,
    relay::{Origin, Relay},
};
use crate::record::{Batch, Rejection};

/// A thread is worth waking for this many records.
pub const RECORDS_PER_TASK: usize = 1024;
/// A group of neighbouring series, at most this many, takes all its records of a batch while it is in the cache.
const GROUP: usize = 128;
const MOST_YIELDS: usize = 1000;

impl Engine {
    /// Each thread takes the records of its share of the series. What they have to say is then put back in order.
    pub(super) fn take_side_by_side(
        &mut self,
        batch: &Batch,
        mut origins: Vec<Origin>,
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        let tasks = origins.len() / RECORDS_PER_TASK;
        let chunks =
            Mutex::new(batch.name_chunks(RECORDS_PER_TASK).zip(origins.chunks_mut(RECORDS_PER_TASK)).enumerate());
        on_threads(tasks, |_, _| {
            for (chunk, (names, origins)) in std::iter::from_fn(|| chunks.lock().next()) {
                self.look_up(names, chunk * RECORDS_PER_TASK, origins);
            }
        });
        drop(chunks);

        let len = self.roster.all().len();
        let group = (len / 16).clamp(1, GROUP).next_power_of_two();
        let (mut known, mut unknown) = grouped(&origins, group, len);
        let mut rest = Share { all: self.roster.as_mut(), first: 0, origins: &mut known };
        let shares: Vec<_> = std::iter::from_fn(|| rest.cut_off(group)).map(|share| Mutex::new(Some(share))).collect();
        // Each thread begins at the same place in every batch, so that series mostly stay in one core's cache.
        let outcomes = on_threads(shares.len(), |thread, threads| {
            let (others, own) = shares.split_at(thread * shares.len() / threads);
            take_shares(own.iter().chain(others.iter().rev()).filter_map(|share| share.lock().take()), batch, arrival)
        });
        let mut newcomers = Diary::default();
        self.take_in_turn(batch, &mut unknown, arrival, &mut newcomers);
        let mut entries = newcomers.entries;
        for (diary, tally) in outcomes {
            entries.extend(diary.entries);
            self.tally.accepted += tally.accepted;
            tally.rejected.into_iter().for_each(|(reason, records)| self.tally.count(reason, records, arrival));
        }
        entries.sort_by_key(|entry| entry.0);
        for (record, entry) in entries {
            observer.at_record(record);
            match entry {
                Entry::Event(event) => observer.event(*event),
                Entry::Rejected(rejection) => observer.rejected(rejection),
                Entry::Discarded(rejection) => observer.discarded(rejection),
            }
        }
    }
}

/// Runs `work` on at most `tasks` threads, and gives it each one's number and how many there are.
///
/// The calling thread is the first, since putting it to sleep and waking another would take a tenth of the time.
fn on_threads<T: Send>(tasks: usize, work: impl Fn(usize, usize) -> T + Sync) -> Vec<T> {
    let (threads, outcomes) = (tasks.clamp(1, rayon::current_num_threads()), Mutex::new(Vec::new()));
    let work = &|thread| {
        let outcome = work(thread, threads);
        outcomes.lock().push(outcome);
    };
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|thread| scope.spawn(move |_| work(thread)));
        work(0);
        // The others are within one task of their end, which mostly comes sooner than a sleeping thread would wake.
        (0..MOST_YIELDS).take_while(|_| outcomes.lock().len() < threads).for_each(|_| std::thread::yield_now());
    });
    outcomes.into_inner()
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
    /// The first whole groups that have enough records for a task.
    fn cut_off(&mut self, group: usize) -> Option<Self> {
        let last = self.origins.get(RECORDS_PER_TASK - 1).or(self.origins.last())?.position;
        let end = (last + 1).next_multiple_of(group as u32).min(self.first + self.all.len() as u32);
        let records = self.origins.partition_point(|origin| origin.position < end);
        let first = std::mem::replace(&mut self.first, end);
        Some(Self {
            all: self.all.split_off_mut(..(end - first) as usize)?,
            first,
            origins: self.origins.split_off_mut(..records)?,
        })
    }
}

fn take_shares<'a>(shares: impl Iterator<Item = Share<'a>>, batch: &Batch, arrival: Arrival) -> (Diary, Tally) {
    let (mut relay, mut diary, mut tally) = (Relay::default(), Diary::default(), Tally::default());
    for Share { all, first, origins } in shares {
        origins.iter_mut().for_each(|origin| origin.position -= first);
        let mut origins = &origins[..];
        while !origins.is_empty() {
            origins = &origins[sample(all, batch, origins, arrival, &mut relay)..];
            relay.deliver(all, arrival, &mut tally, &mut diary, |_, _, _, _| {});
        }
    }
    (diary, tally)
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
