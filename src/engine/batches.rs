//! Takes a batch of records to their series, in order.

use std::iter::Peekable;

use super::{
    Arrival, Engine, Observer, Series, SharedSeries,
    relay::{CACHED_SERIES, Origin, Rare, Relay},
    roster::edit,
    side_by_side::RECORDS_PER_TASK,
};
use crate::record::{Batch, Reason, Rejection};

/// The position of a series that did not exist when its batch began.
const UNKNOWN: u32 = u32::MAX;

impl Engine {
    pub(super) fn take(&mut self, batch: &Batch, arrival: Arrival, settle: bool, observer: &mut impl Observer) {
        batch.rejections().iter().for_each(|rejection| self.relay.rare(Rare::Rejected(rejection.clone())));
        batch.unlisted().iter().for_each(|(&reason, &records)| self.tally.count(reason, records, arrival));
        let mut origins = vec![Origin::default(); batch.names().len()];
        // A daemon leaves its other cores to its sources and scrapes, and books need their members in order.
        let is_independent = arrival.clock.is_none() && self.books.all().is_empty() && !observer.watches_losses();
        if is_independent && origins.len() >= 2 * RECORDS_PER_TASK && self.roster.all().len() > 1 {
            self.deliver(arrival, observer);
            return self.take_side_by_side(batch, origins, arrival, observer);
        }
        self.look_up(batch.names(), 0, &mut origins);
        self.take_in_turn(batch, &mut origins, arrival, observer);
        if let Some(now) = arrival.clock.filter(|_| settle) {
            let known = origins.iter().filter(|origin| origin.position != UNKNOWN);
            self.close_due_bars(known.map(|origin| origin.position as usize), now, observer);
        }
        self.books.refresh(None, &mut self.roster, arrival, observer);
    }

    /// For the records from index `first` on. Looking many names up together lets their cache misses overlap.
    #[inline(never)]
    pub(super) fn look_up<'a>(&self, names: impl Iterator<Item = &'a str>, first: usize, origins: &mut [Origin]) {
        let mut position = 0;
        for ((name, origin), record) in names.zip(origins).zip(first as u32..) {
            position = self.roster.position_near(name, position).unwrap_or(UNKNOWN);
            *origin = Origin { position, record };
        }
    }

    /// Fills in the positions of the series that it founds.
    pub(super) fn take_in_turn(
        &mut self,
        batch: &Batch,
        origins: &mut [Origin],
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        let (mut names, mut done) = (batch.names().zip(0..).peekable(), 0);
        loop {
            done += sample(self.roster.as_mut(), batch, &origins[done..], arrival, &mut self.relay);
            match origins.get_mut(done) {
                Some(origin) if origin.position == UNKNOWN && !self.relay.is_full() => {
                    let name = name_of(&mut names, origin.record);
                    let mut last = self.admit(name, batch, origin.record, arrival).unwrap_or(UNKNOWN);
                    (origin.position, done) = (last, done + 1);
                    // The records up to the next newcomer's can now go the usual way.
                    for origin in origins[done..].iter_mut().filter(|origin| origin.position == UNKNOWN) {
                        let Some(position) = self.roster.position_near(name_of(&mut names, origin.record), last) else {
                            break;
                        };
                        (origin.position, last) = (position, position);
                    }
                }
                Some(_) => self.deliver(arrival, observer),
                None => return self.deliver(arrival, observer),
            }
        }
    }

    /// Founds a series on its first record, and returns its position.
    #[cold]
    fn admit(&mut self, name: &str, batch: &Batch, index: u32, arrival: Arrival) -> Option<u32> {
        let (record, most) = (batch.nameless(index as usize), self.rules().max_series);
        if self.roster.all().len() >= most + self.books.all().len() {
            let detail = format!("there are {most} series already: raise max_series, or remove some");
            self.relay.origin.record = index;
            self.relay.rare(Rare::Rejected(Rejection::new(record.line, Reason::SeriesLimit, detail).of(name)));
            return None;
        }
        let position = self.roster.insert(Series::new(name, record.kind, self.resolver.settings(name)).into());
        let origin = Origin { position: position as u32, record: index };
        sample(self.roster.as_mut(), batch, &[origin], arrival, &mut self.relay);
        // A series is not founded on a record that it refused.
        if self.roster.all()[position].last_time().is_none() {
            self.roster.remove_newest();
            return None;
        }
        Some(origin.position)
    }
}

/// `names` go with their records' indices, and move on to `record`.
fn name_of<'a>(names: &mut Peekable<impl Iterator<Item = (&'a str, u32)>>, record: u32) -> &'a str {
    while names.next_if(|name| name.1 < record).is_some() {}
    names.peek().expect("origins are in order").0
}

/// Gives records to their samplers until the relay is full or a series is unknown, and returns how many.
#[inline(never)]
pub(super) fn sample(
    all: &mut [SharedSeries],
    batch: &Batch,
    origins: &[Origin],
    arrival: Arrival,
    relay: &mut Relay,
) -> usize {
    let looks_ahead = all.len() > CACHED_SERIES;
    for (index, &origin) in origins.iter().enumerate() {
        if looks_ahead {
            let ahead = |distance: usize| all.get(origins.get(index + distance)?.position as usize);
            ahead(24).into_iter().for_each(|series| series.prefetch_sampler());
            origins.get(index + 24).into_iter().for_each(|origin| batch.prefetch(origin.record as usize));
            ahead(8).into_iter().for_each(|series| series.prefetch_for_record());
        }
        let Some(series) = all.get_mut(origin.position as usize).filter(|_| !relay.is_full()) else { return index };
        relay.origin = origin;
        edit(series).sample(batch, origin.record as usize, arrival, relay);
    }
    origins.len()
}
