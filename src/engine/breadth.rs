//! Counts tail losses across the series of each horizon, to find when they turn market-wide.

use std::collections::BTreeMap;

use super::{
    BreadthEvidence, Context, Detail, EventId, RiskState, SHOWN_FOR, TailLoss,
    facts::{Cache, FleetFacts, TailCount},
    risk::Standing,
};
use crate::{
    stats::breadth::{self, Breadth, Turn},
    time::{Span, Time},
};

/// Fewer series than this are no market.
const LEAST_FLEET: u32 = 10;
/// A shock is a crash if it is this many times ES, or this much of a price.
const CRASH_TIMES_ES: f64 = 5.0;
const CRASH_LOSS: f64 = 0.15;
const WORST_NAMED: usize = 10;
/// A fleet that is too small to be judged counts at most this many periods, in case more series follow.
const MOST_IDLE_PERIODS: usize = 20_000;
/// A period that most series have reported waits this long for the rest.
const PATIENCE: Span = Span::SECOND.times(5);

#[derive(Debug, Clone, Default)]
pub struct Fleets {
    all: Vec<Fleet>,
    /// Whether the engine has enough series for any fleet to matter.
    may_matter: bool,
    is_ignored: bool,
}

#[derive(Debug, Clone)]
pub struct Fleet {
    facts: FleetFacts,
    breadth: Breadth,
    /// How many losses it has counted, and the same with the clock when that last changed.
    counted: u64,
    quiet_since: (u64, Time),
}

fn fingerprint() -> String {
    format!("breadth {}", breadth::VERSION)
}

impl Fleets {
    /// One that counts nothing.
    pub(super) fn ignored() -> Self {
        Self { is_ignored: true, ..Self::default() }
    }

    pub(super) fn restore(stored: Vec<FleetFacts>) -> Self {
        let restore = |mut facts: FleetFacts| {
            let breadth = facts.cache.take().and_then(|cache| cache.open(&fingerprint())).unwrap_or_default();
            Fleet { facts, breadth, counted: 1, quiet_since: (0, Time::MIN) }
        };
        Self { all: stored.into_iter().map(restore).collect(), ..Self::default() }
    }

    pub(super) fn facts(&self) -> Vec<FleetFacts> {
        let facts =
            |fleet: &Fleet| FleetFacts { cache: Cache::of(fingerprint(), &fleet.breadth), ..fleet.facts.clone() };
        self.all.iter().map(facts).collect()
    }

    pub fn all(&self) -> &[Fleet] {
        &self.all
    }

    pub(super) fn note_series_count(&mut self, count: usize) {
        self.may_matter = count >= LEAST_FLEET as usize;
    }

    pub(super) fn count(
        &mut self,
        horizon: Span,
        period: Time,
        series: &RiskState,
        loss: f64,
        standing: Standing,
        is_news: bool,
    ) {
        if self.is_ignored {
            return;
        }
        let index = self.all.iter().position(|fleet| fleet.facts.horizon == horizon).unwrap_or_else(|| {
            self.all.push(Fleet::new(horizon));
            self.all.len() - 1
        });
        let Fleet { facts, counted, .. } = &mut self.all[index];
        if period <= facts.judged || !self.may_matter && facts.open.len() >= MOST_IDLE_PERIODS {
            return;
        }
        *counted += 1;
        let count = match facts.open.last_entry().filter(|last| *last.key() == period) {
            Some(last) => last.into_mut(),
            None => facts.open.entry(period).or_default(),
        };
        count.watched += 1;
        count.is_news |= is_news;
        count.expected += series.monitors()[0].level().tail();
        // Heavy tails put a whole quiet fleet past the bar of a shock now and then, so only a crash counts at once.
        let is_large = series.settings().sampling.is_relative(series.kind()) && loss >= CRASH_LOSS;
        count.shocked += u32::from(standing.is_shock && (is_large || loss >= CRASH_TIMES_ES * standing.es));
        if standing.is_beyond_var || standing.is_shock {
            count.beyond += 1;
            let times_es = if standing.es > 0.0 { (loss / standing.es).min(1000.0) } else { 1000.0 };
            let is_worse =
                |it: &TailLoss| it.times_es > times_es || it.times_es == times_es && it.series < *series.name();
            let rank = count.worst.partition_point(is_worse);
            if rank < WORST_NAMED {
                count.worst.insert(rank, TailLoss { series: series.name().clone(), loss, times_es });
                count.worst.truncate(WORST_NAMED);
            }
        }
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        let is_due = |fleet: &Fleet| fleet.is_stirring() || fleet.complete_through(now).is_some();
        self.all.iter().any(is_due)
    }

    /// Judges the periods that are complete by the clock `now`, or without one all of them.
    pub(super) fn judge(&mut self, now: Option<Time>, template: impl Fn() -> RiskState, context: &mut Context<'_>) {
        for fleet in &mut self.all {
            if let Some(now) = now.filter(|_| fleet.is_stirring()) {
                fleet.quiet_since = (fleet.counted, now);
            }
            let through = now.map_or(fleet.facts.open.keys().next_back().copied(), |now| fleet.complete_through(now));
            let Some(through) = through else { continue };
            let later = fleet.facts.open.split_off(&(through + Span(1)));
            for (period, count) in std::mem::replace(&mut fleet.facts.open, later) {
                let is_news = count.is_news;
                if let Some(detail) = fleet.judge(period, count, now.filter(|_| is_news)) {
                    let event = template().event(period, detail);
                    if matches!(event.detail, Detail::Breadth(_)) {
                        fleet.facts.reported = Some((event.id.clone(), false));
                    }
                    is_news.then(|| context.observer.event(event));
                }
            }
        }
    }

    /// Says whether a finding that stands began with that event.
    pub(super) fn acknowledge(&mut self, id: &EventId) -> bool {
        let reported = self.all.iter_mut().filter_map(|fleet| fleet.facts.reported.as_mut()).find(|it| it.0 == *id);
        reported.map(|reported| reported.1 = true).is_some()
    }
}

impl Fleet {
    fn new(horizon: Span) -> Self {
        let (judged, shown_until, open) = (Time::MIN, Time::MIN, BTreeMap::new());
        let facts =
            FleetFacts { horizon, judged, size: 0, open, finding: None, shown_until, reported: None, cache: None };
        Self { facts, breadth: Breadth::default(), counted: 0, quiet_since: (0, Time::MIN) }
    }

    /// Whether losses have come since the clock last looked.
    fn is_stirring(&self) -> bool {
        self.counted != self.quiet_since.0
    }

    /// The latest period that all of the fleet has reported, or most of it and then nothing more or a later one too.
    fn complete_through(&self, now: Time) -> Option<Time> {
        let FleetFacts { open, size, .. } = &self.facts;
        let is_quiet = !self.is_stirring() && now - self.quiet_since.1 >= PATIENCE;
        if is_quiet && open.len() >= MOST_IDLE_PERIODS {
            return open.keys().next_back().copied();
        }
        let size = open.values().rev().take(8).map(|count| count.watched).fold(*size, u32::max);
        let mut reported = open.iter().rev().filter(|(_, count)| 2 * count.watched > size.max(LEAST_FLEET));
        let (&newest, count) = reported.next()?;
        // Series that come one after another each bring many periods, and more of them may follow.
        let is_in_step = self.facts.size > 0 && open.len() <= 8;
        match is_quiet || is_in_step && count.watched >= size {
            true => Some(newest),
            false => reported.next().filter(|_| is_in_step).map(|(&period, _)| period),
        }
    }

    fn judge(&mut self, period: Time, count: TailCount, clock: Option<Time>) -> Option<Detail> {
        let TailCount { watched, beyond, shocked, expected, worst, .. } = count;
        let facts = &mut self.facts;
        if watched < LEAST_FLEET {
            return None;
        }
        (facts.judged, facts.size) = (period, watched.max(facts.size - facts.size.div_ceil(8)));
        let turn = self.breadth.observe(beyond, watched, shocked, expected / f64::from(watched));
        let horizon_seconds = facts.horizon.seconds();
        let evidence = BreadthEvidence { horizon_seconds, beyond, watched, worst };
        match turn? {
            Turn::Began => {
                facts.shown_until = clock.map_or(Time::MIN, |now| now + SHOWN_FOR);
                Some(Detail::Breadth(facts.finding.insert(evidence).clone()))
            }
            Turn::Ended => Some(Detail::BreadthCleared { horizon_seconds }),
        }
    }

    /// The finding that stands, or that ended too recently for a scrape to be sure of seeing it.
    pub fn finding(&self, now: Time) -> Option<&BreadthEvidence> {
        self.facts.finding.as_ref().filter(|_| self.breadth.is_active() || now < self.facts.shown_until)
    }

    /// The id of the event that told of the finding, and whether someone has acknowledged it.
    pub fn report(&self) -> Option<&(EventId, bool)> {
        self.facts.reported.as_ref()
    }
}
