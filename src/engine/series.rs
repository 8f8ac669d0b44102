//! One series from end to end: records in, losses tracked, liveness judged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arrival, Detail, Observer, Settings, StaleCause, State, Tally, Track, liveness::Liveness};
use crate::{
    record::{Kind, Reason, Record, Rejection},
    returns::{Loss, Sampler, Step},
    stats::ring::prefetch,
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

/// Where a series' steps lead, besides its own track.
pub(super) struct Outlet<'a, O> {
    pub arrival: Arrival,
    pub observer: &'a mut O,
    pub tally: &'a mut Tally,
    /// Collects the losses, if books need them.
    pub losses: Option<&'a mut Vec<Loss>>,
}

impl<O: Observer> Outlet<'_, O> {
    #[inline(always)]
    fn take(&mut self, step: Step, track: &mut Track) {
        match step {
            Step::Accepted => self.tally.accepted += u64::from(!self.arrival.warm_start),
            Step::Loss(loss) => {
                track.observe(loss, self.arrival, self.observer);
                if let Some(losses) = &mut self.losses {
                    losses.push(loss);
                }
            }
            rare => self.take_rare(rare, track),
        }
    }

    #[cold]
    fn take_rare(&mut self, step: Step, track: &mut Track) {
        match step {
            Step::Accepted | Step::Loss(_) => self.take(step, track),
            Step::Gap(gap) => track.observe_gap(gap, self.arrival, self.observer),
            Step::Jump(jump) => track.observe_jump(jump, self.arrival, self.observer),
            Step::Discarded(rejection) => {
                let rejection = rejection.of(track.name());
                self.tally.count(rejection.reason, 1, self.arrival);
                self.observer.discarded(rejection);
            }
        }
    }

    #[cold]
    pub fn reject(&mut self, rejection: Rejection) {
        self.tally.count(rejection.reason, 1, self.arrival);
        self.observer.rejected(rejection);
    }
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

    /// `settings` are lent by the caller, and become this series' own, so that the track stays free to change.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        record: Record<'_>,
        settings: &mut Arc<Settings>,
        outlet: &mut Outlet<'_, impl Observer>,
    ) {
        if !Arc::ptr_eq(self.track.settings(), settings) {
            settings.clone_from(self.track.settings());
        }
        let (newest, arrival) = (self.sampler.newest(), outlet.arrival);
        if arrival.warm_start
            && self.liveness.heard != arrival.clock.unwrap_or_default()
            && record.time <= newest.map(|newest| newest.0)
        {
            return;
        }
        if self.is_book {
            let rejection = Rejection::new(record.line, Reason::WrongKind, "a book takes its losses from its members");
            return outlet.reject(rejection.of(record.series));
        }
        let clock = arrival.clock.filter(|_| !arrival.warm_start);
        match self.sampler.push(
            record,
            clock,
            &settings.sampling,
            #[inline(always)]
            |step| outlet.take(step, &mut self.track),
        ) {
            Ok(()) => {
                if let Some(now) = arrival.clock
                    && self.liveness.hear(now, newest.is_some_and(|newest| newest.1 != record.value))
                {
                    let last_time = newest.map_or(now, |newest| newest.0);
                    outlet
                        .observer
                        .event(self.track.event(record.time.unwrap_or(now), Detail::SeriesResumed { last_time }));
                }
            }
            Err(rejection) => outlet.reject(rejection.of(record.series)),
        }
    }

    /// Asks for the part of it that every record touches, which its fields are ordered to keep small.
    #[inline]
    pub(super) fn prefetch(&self) {
        const BUSY_BYTES: usize = 768;
        (0..BUSY_BYTES).step_by(64).for_each(|offset| prefetch(std::ptr::from_ref(self).wrapping_byte_add(offset)));
        self.track.prefetch_monitor_count();
    }

    pub(super) fn has_bar_due(&self, now: Time) -> bool {
        self.sampler.bar_deadline(self.liveness.heard, &self.track.settings().sampling).is_some_and(|due| due <= now)
    }

    pub(super) fn close_due_bars(&mut self, now: Time, outlet: &mut Outlet<'_, impl Observer>) {
        let settings = self.track.settings().clone();
        self.sampler
            .advance(now, self.liveness.heard, &settings.sampling, &mut |step| outlet.take(step, &mut self.track));
    }

    pub(super) fn flush(&mut self, outlet: &mut Outlet<'_, impl Observer>) {
        let settings = self.track.settings().clone();
        self.sampler.flush(&settings.sampling, &mut |step| outlet.take(step, &mut self.track));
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
