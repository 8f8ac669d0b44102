//! One series from end to end: records in, losses tracked, liveness judged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Arrival, Detail, Observer, Settings, StaleCause, State, Track,
    liveness::Liveness,
    relay::{Rare, Relay},
};
use crate::{
    record::{Batch, Kind, Reason, Rejection},
    returns::Sampler,
    stats::cache::prefetch_bytes,
    time::Time,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[repr(C)]
pub struct Series {
    pub(super) liveness: Liveness,
    /// A book's losses come from its members, and it takes no records.
    is_book: bool,
    sampler: Sampler,
    pub(super) track: Track,
}

impl Series {
    pub(super) fn new(name: &str, kind: Kind, settings: Arc<Settings>) -> Self {
        let track = Track::new(name.into(), kind, settings);
        Self { liveness: Liveness::default(), is_book: false, sampler: Sampler::new(kind), track }
    }

    pub(super) fn book(name: &str, settings: Arc<Settings>) -> Self {
        Self { is_book: true, ..Self::new(name, Kind::Pnl, settings) }
    }

    pub fn is_book(&self) -> bool {
        self.is_book
    }

    /// Checks the record at `index`, and tells `relay` what comes of it. The track is left as it is.
    #[inline(always)]
    pub(super) fn sample(&mut self, batch: &Batch, index: usize, arrival: Arrival, relay: &mut Relay) {
        let (record, newest) = (batch.nameless(index), self.sampler.newest());
        let sampling = &self.track.settings().sampling;
        if !self.sampler.push_routine(
            record,
            sampling,
            #[inline(always)]
            |step| relay.step(step),
        ) && !self.sample_with_care(batch, index, arrival, relay)
        {
            return;
        }
        if let Some(now) = arrival.clock
            && self.liveness.hear(now, newest.is_some_and(|newest| newest.1 != record.value))
        {
            relay.rare(Rare::Resumed {
                time: record.time.unwrap_or(now),
                last_time: newest.map_or(now, |newest| newest.0),
            });
        }
    }

    /// Returns whether the sampler took the record. It reads the record again, so that the usual path need not keep it.
    #[cold]
    #[inline(never)]
    fn sample_with_care(&mut self, batch: &Batch, index: usize, arrival: Arrival, relay: &mut Relay) -> bool {
        let record = batch.nameless(index);
        let is_repeated = arrival.warm_start
            && self.liveness.heard != arrival.clock.unwrap_or_default()
            && record.time <= self.sampler.newest().map(|newest| newest.0);
        let outcome = if self.is_book {
            Err(Rejection::new(record.line, Reason::WrongKind, "a book takes its losses from its members"))
        } else if is_repeated {
            return false;
        } else {
            let clock = arrival.clock.filter(|_| !arrival.warm_start);
            self.sampler.push(record, clock, &self.track.settings().sampling, |step| relay.step(step))
        };
        outcome.map_err(|rejection| relay.rare(Rare::Rejected(rejection.of(self.track.name())))).is_ok()
    }

    /// Asks for all that [`Self::sample`] reads: from the count of its holders, just before it, to the track's settings.
    #[inline(always)]
    pub(super) fn prefetch_sampler(&self) {
        prefetch_bytes(std::ptr::from_ref(self).wrapping_byte_sub(8), std::mem::offset_of!(Self, track) + 16);
    }

    /// Asks for what the sampler points to.
    #[inline(always)]
    pub(super) fn prefetch_for_record(&self) {
        self.sampler.prefetch();
    }

    pub(super) fn has_bar_due(&self, now: Time) -> bool {
        self.sampler.bar_deadline(self.liveness.heard, &self.track.settings().sampling).is_some_and(|due| due <= now)
    }

    pub(super) fn close_due_bars(&mut self, now: Time, relay: &mut Relay) {
        self.sampler.advance(now, self.liveness.heard, &self.track.settings().sampling, &mut |step| relay.step(step));
    }

    pub(super) fn flush(&mut self, relay: &mut Relay) {
        self.sampler.flush(&self.track.settings().sampling, &mut |step| relay.step(step));
    }

    pub(super) fn goes_stale(&self, now: Time) -> Option<StaleCause> {
        let settings = self.track.settings();
        let horizon = self.sampler.horizon().or(self.track.horizon());
        self.liveness.goes_stale(now, horizon, settings).filter(|_| self.last_time().is_some())
    }

    pub(super) fn mark_stale(&mut self, cause: StaleCause, observer: &mut impl Observer) {
        self.liveness.stale = Some(cause);
        let last_time = self.last_time().unwrap_or_default();
        observer.event(self.track.event(last_time, Detail::SeriesStale { last_time, cause }));
    }

    pub(super) fn reconfigure(&mut self, settings: Arc<Settings>, now: Time, observer: &mut impl Observer) {
        let kind = self.sampler.kind();
        let (old, new) = (&self.track.settings().sampling, &settings.sampling);
        if (old.bar_length(kind), old.returns) != (new.bar_length(kind), new.returns) {
            self.sampler = Sampler::new(kind);
        }
        self.sampler.forget_session();
        self.track.reconfigure(settings, now, observer);
    }

    /// Counts silence from `now`, for a series whose feed went to another engine until then.
    pub fn heard_at(mut self, now: Time) -> Self {
        self.liveness.forgive_silence(now);
        self
    }

    pub fn track(&self) -> &Track {
        &self.track
    }

    /// The time of the latest record, or for a book of the latest loss.
    pub fn last_time(&self) -> Option<Time> {
        self.sampler.newest().map(|newest| newest.0).or(self.track.history().newest_time())
    }

    pub fn stale_cause(&self) -> Option<StaleCause> {
        self.liveness.stale
    }

    /// A series that went stale stays so through the close: only data ends that.
    pub fn state(&self, now: Time) -> State {
        let hours = self.track.settings().sampling.hours.as_ref();
        if self.liveness.stale.is_some() {
            State::Stale
        } else if !self.track.is_warm() {
            State::Warming
        } else if hours.is_some_and(|hours| hours.session_at(now).is_none()) {
            State::Closed
        } else {
            State::Live
        }
    }
}
