//! One series' losses, and everything that is judged from them.

mod alarms;
mod restate;
mod sanity;
mod shocks;

pub use sanity::is_intraday;

use std::{mem::offset_of, sync::Arc};

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{
    Detail, Event, EventSettings, LimitReading, LimitState, Measure, Monitor, Observer, Settings, TimedLoss,
    history::History,
};
use crate::{
    record::Kind,
    returns::Loss,
    stats::{
        bands::Bands,
        cache::{Depth, prefetch, prefetch_bytes},
        shape::DailyShape,
    },
    time::{Span, Time},
};

/// The circumstances in which input comes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Arrival {
    /// The clock, which a replay does not have.
    pub clock: Option<Time>,
    /// History that only warms a series up: it raises nothing, and what the series has had already is passed over.
    pub warm_start: bool,
}

impl Arrival {
    pub fn at(now: Time) -> Self {
        Self { clock: Some(now), warm_start: false }
    }
}

/// The fields that every loss touches come first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[repr(C)]
pub struct Track {
    #[serde(skip)]
    settings: Arc<Settings>,
    count: u64,
    /// The spacing that the series is known to have.
    horizon: Option<Span>,
    shape: Option<Box<DailyShape>>,
    history: History,
    monitors: SmallVec<[Monitor; 1]>,
    name: SmolStr,
    kind: Kind,
    intraday: bool,
    limits: [LimitState; 2],
    shocks: u64,
    last_shock: Option<Time>,
}

impl Track {
    pub(super) fn new(name: SmolStr, kind: Kind, settings: Arc<Settings>) -> Self {
        let mut track = Self {
            settings,
            count: 0,
            horizon: None,
            shape: None,
            history: History::of(0, []),
            monitors: SmallVec::new(),
            name,
            kind,
            intraday: false,
            limits: Default::default(),
            shocks: 0,
            last_shock: None,
        };
        track.conform(false);
        track
    }

    /// Asks for the part of it that every loss touches, which its fields are ordered to keep small.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        prefetch_bytes(self, offset_of!(Self, monitors) + Monitor::BUSY_BYTES);
        // The count of monitors lies past the end of the first.
        prefetch(std::ptr::from_ref(&self.monitors).wrapping_add(1).wrapping_byte_sub(1));
    }

    /// Asks for the memory that any loss is written to, and says whether `loss` will change a window's tail too.
    #[inline(always)]
    pub(super) fn prefetch_for(&self, loss: f64) -> bool {
        self.history.prefetch();
        self.monitors.iter().fold(false, |changes, monitor| changes | monitor.prefetch_for(loss))
    }

    pub(super) fn prefetch_tails(&self, loss: f64, depth: Depth) {
        self.monitors.iter().for_each(|monitor| monitor.prefetch_tail(loss, depth));
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, simd: impl Simd, step: &Loss, arrival: &Arrival, observer: &mut impl Observer) {
        let Loss { time, loss, .. } = *step;
        let factor = self.shape.as_mut().map(|shape| shape.observe(time.whole_seconds(), loss));
        self.count += 1;
        if self.monitors[0].may_be_shocked_by(loss) && !step.announced && !arrival.warm_start {
            self.check_shock(*step, factor.unwrap_or(1.0), *arrival, observer);
        }
        self.history.push(TimedLoss { time, loss });
        let adjusted = factor.map_or(loss, |factor| loss / factor);
        self.show_monitor(simd, 0, (loss, adjusted), arrival, observer);
        if self.monitors.len() > 1 {
            self.show_further_monitors(simd, (loss, adjusted), arrival, observer);
        }
        if self.count <= sanity::LAST_CHECK || step.horizon != self.horizon {
            self.check_sanity(*step, observer);
        }
        if (self.settings.es_limit.is_some() || self.settings.var_limit.is_some()) && !arrival.warm_start {
            self.check_limits(time, observer);
        }
        observer.observed(self);
    }

    #[inline(always)]
    fn show_monitor(
        &mut self,
        simd: impl Simd,
        index: usize,
        (loss, adjusted): (f64, f64),
        arrival: &Arrival,
        observer: &mut impl Observer,
    ) {
        let monitor = &mut self.monitors[index];
        let found = monitor.observe(simd, loss, adjusted, &self.history.losses);
        if found.is_some() || monitor.clears_at.is_some_and(|end| self.count >= end.get()) {
            self.update_alarm(index, found, *arrival, observer);
        }
    }

    /// Apart, because a loop would slow the usual series, which has one level.
    #[inline(never)]
    fn show_further_monitors(
        &mut self,
        simd: impl Simd,
        losses: (f64, f64),
        arrival: &Arrival,
        observer: &mut impl Observer,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                for index in 1..self.monitors.len() {
                    self.show_monitor(simd, index, losses, arrival, observer);
                }
            },
        );
    }

    pub(super) fn check_limits(&mut self, time: Time, observer: &mut impl Observer) {
        let Some(risk) = self.monitors[0].risk() else { return };
        for measure in Measure::ALL {
            let (level, limit) = (self.monitors[0].level(), measure.limit(&self.settings));
            let reading = LimitReading { level, measure, value: measure.of(risk), limit };
            if let Some(detail) = self.limits[measure as usize].update(reading, self.settings.limit_warning) {
                observer.event(self.event(time, detail));
            }
        }
    }

    pub(super) fn event(&self, time: Time, detail: Detail) -> Event {
        let Settings { window, budget, fall_budget, clear_after, shock_multiple, ref sampling, .. } = *self.settings;
        let settings = EventSettings {
            kind: self.kind,
            window,
            reference: self.settings.reference(self.intraday),
            budget,
            fall_budget,
            clear_after,
            shock_multiple,
            bar: sampling.bar_length(self.kind).map(crate::returns::Bar::Every),
            returns: sampling.returns,
            side: sampling.side,
        };
        let id = detail.id(&self.name, time);
        Event { id, series: self.name.clone(), time, observation: self.count, detail, settings }
    }

    pub fn name(&self) -> &SmolStr {
        &self.name
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// How many losses it has had.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn horizon(&self) -> Option<Span> {
        self.horizon
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// One for each level.
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    pub fn is_warm(&self) -> bool {
        self.monitors.iter().any(|monitor| monitor.risk().is_some())
    }

    /// Computed on the first call after a loss.
    pub fn bands(&self, monitor: &Monitor) -> Option<Bands> {
        monitor.bands(&self.settings, &self.history, self.count)
    }

    pub fn limit_state(&self, measure: Measure) -> LimitState {
        self.limits[measure as usize]
    }

    /// How many shocks it has had, and the clock at the latest.
    pub fn shocks(&self) -> (u64, Option<Time>) {
        (self.shocks, self.last_shock)
    }
}
