//! Takes a batch of records to their series, on one thread or on several.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Arrival, Engine, Event, Observer, Outlet, Series, SharedSeries, Tally, roster::edit};
use crate::record::{Batch, Reason, Record, Rejection};

/// This many series fit in the fastest cache.
const CACHED_SERIES: usize = 16;
/// A thread is worth waking for this many records.
const RECORDS_PER_THREAD: usize = 1024;

/// Each record's position in the roster, if its series existed when the batch began.
type Positions = [Option<u32>];

impl Engine {
    pub(super) fn take(&mut self, batch: &Batch, arrival: Arrival, settle: bool, observer: &mut impl Observer) {
        for rejection in batch.rejections() {
            self.reject(rejection.clone(), arrival, observer);
        }
        batch.unlisted().iter().for_each(|(&reason, &records)| self.tally.count(reason, records, arrival));
        // Looking all names up first lets their cache misses overlap.
        let position = |record: Record<'_>| self.roster.position(record.series).map(|position| position as u32);
        let positions: Vec<_> = batch.records().map(position).collect();

        // A daemon leaves its other cores to its sources and scrapes, and books need their members in order.
        let is_independent = arrival.clock.is_none() && self.books.all().is_empty() && !observer.watches_losses();
        let threads = (positions.len() / RECORDS_PER_THREAD).min(self.roster.all().len());
        if is_independent && threads > 1 && positions.iter().all(Option::is_some) {
            return self.take_side_by_side(batch, &positions, threads.min(rayon::current_num_threads()), observer);
        }
        self.take_in_turn(batch, &positions, arrival, observer);
        if let Some(now) = arrival.clock.filter(|_| settle) {
            for (record, position) in batch.records().zip(positions) {
                let position =
                    position.map(|position| position as usize).or_else(|| self.roster.position(record.series));
                position.into_iter().for_each(|position| self.close_due_bars(position, now, observer));
            }
        }
        self.books.refresh(None, &mut self.roster, arrival, observer);
    }

    fn take_in_turn(&mut self, batch: &Batch, positions: &Positions, arrival: Arrival, observer: &mut impl Observer) {
        let mut settings = Arc::default();
        for (index, (record, known)) in batch.records().zip(positions).enumerate() {
            prefetch(self.roster.all(), |distance| Some((*positions.get(index + distance)?)? as usize));
            let position = known.map(|position| position as usize);
            let Some(position) = position.or_else(|| self.admit(record, arrival, observer)) else { continue };
            self.with_series(
                position,
                arrival,
                observer,
                #[inline(always)]
                |series, outlet| series.push(record, &mut settings, outlet),
            );
            // A series is not founded on a record that it refused.
            if known.is_none() && self.roster.all()[position].last_time().is_none() {
                self.roster.remove_newest();
            }
        }
    }

    /// Each thread takes the records of its share of the series. What they have to say is then put back in order.
    fn take_side_by_side(
        &mut self,
        batch: &Batch,
        positions: &Positions,
        threads: usize,
        observer: &mut impl Observer,
    ) {
        let share_len = self.roster.all().len().div_ceil(threads);
        let work = |(share, all): (usize, &mut [SharedSeries])| {
            let (mut diary, mut tally, mut settings, len) =
                (Diary::default(), Tally::default(), Arc::default(), all.len());
            let own = |index: usize| {
                ((*positions.get(index)?)? as usize).checked_sub(share * share_len).filter(|&position| position < len)
            };
            for (index, record) in batch.records().enumerate() {
                let Some(position) = own(index) else { continue };
                prefetch(all, |distance| own(index + distance));
                diary.record = index;
                let mut outlet =
                    Outlet { arrival: Arrival::default(), observer: &mut diary, tally: &mut tally, losses: None };
                edit(&mut all[position]).push(record, &mut settings, &mut outlet);
            }
            (diary, tally)
        };
        let shares: Vec<_> = self.roster.all_mut().par_chunks_mut(share_len).enumerate().map(work).collect();
        let mut entries = Vec::new();
        for (diary, tally) in shares {
            entries.extend(diary.entries);
            self.tally.accepted += tally.accepted;
            tally
                .rejected
                .into_iter()
                .for_each(|(reason, records)| self.tally.count(reason, records, Arrival::default()));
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

    /// Finds or creates the series of a record whose name was unknown when its batch began.
    #[cold]
    fn admit(&mut self, record: Record<'_>, arrival: Arrival, observer: &mut impl Observer) -> Option<usize> {
        let (position, most) = (self.roster.position(record.series), self.rules().max_series);
        if position.is_some() {
            return position;
        }
        if self.roster.all().len() >= most + self.books.all().len() {
            let detail = format!("there are {most} series already: raise max_series, or remove some");
            self.reject(Rejection::new(record.line, Reason::SeriesLimit, detail).of(record.series), arrival, observer);
            return None;
        }
        Some(self.roster.insert(Series::new(record.series, record.kind, self.resolver.settings(record.series)).into()))
    }

    fn reject(&mut self, rejection: Rejection, arrival: Arrival, observer: &mut impl Observer) {
        Outlet { arrival, observer, tally: &mut self.tally, losses: None }.reject(rejection);
    }
}

/// With many series, waiting for memory would be most of the work. First a series is fetched, then what it points to.
#[inline(always)]
fn prefetch(all: &[SharedSeries], position_ahead: impl Fn(usize) -> Option<usize>) {
    if all.len() > CACHED_SERIES {
        position_ahead(12).into_iter().for_each(|position| all[position].prefetch());
        position_ahead(5).into_iter().for_each(|position| all[position].track().prefetch());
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
