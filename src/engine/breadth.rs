//! Counts tail losses across the series of each horizon, to find when they turn market-wide.

use std::collections::VecDeque;

use super::{
    BreadthEvidence, Context, Detail, EventId, RiskState, SHOWN_FOR, TailLoss, every_series,
    facts::{Cache, FleetFacts, TailCount},
    risk::Standing,
};
use crate::{
    stats::breadth::{self, Breadth, Turn},
    time::{Span, Time},
};

/// A market-wide finding can begin only in a period with this many series, since it pages.
const LEAST_FLEET: u32 = 10;
/// A shock is a crash if it is this many times ES, or this much of a price.
const CRASH_TIMES_ES: f64 = 5.0;
const CRASH_LOSS: f64 = 0.15;
/// Series are in step while none is more than this many periods behind.
const IN_STEP: usize = 8;
/// With this many periods open, the fleet has shrunk, and the oldest is judged with the series that it has.
const MOST_THIN_PERIODS: usize = 64;
/// Crashes add up over this many periods, because a sell-off reaches some series before others.
const CRASH_PERIODS: usize = 10;
/// After this many days without a market, or periods if those are longer, the fleet has gone and its finding ends.
const GONE_AFTER: i64 = 10;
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
    /// Whether it counts beyond [`MOST_IDLE_PERIODS`], and whether it has left a loss out for that limit.
    pub(super) counts_every_period: bool,
    pub(super) has_left_out: bool,
    is_ignored: bool,
    is_deferred: bool,
    /// The losses that wait to be passed on, if they are counted elsewhere.
    passed_on: Option<Vec<FleetLoss>>,
    /// A period may have become complete.
    pub(super) has_news: bool,
}

#[derive(Debug, Clone)]
pub struct Fleet {
    facts: FleetFacts,
    breadth: Breadth,
    /// How many losses it has counted, and the same with the clock when that last changed.
    counted: u64,
    quiet_since: (u64, Time),
    /// The place of the period that was counted last.
    last_place: usize,
}

/// What a fleet needs to know of one series' loss.
#[derive(Debug, Clone)]
pub struct FleetLoss {
    horizon: Span,
    period: Time,
    /// The chance that it had of being beyond VaR.
    tail: f64,
    is_news: bool,
    is_crash: bool,
    beyond: Option<Box<TailLoss>>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Moment {
    /// A record has just been taken.
    Record,
    Clock(Time),
    /// The input has ended.
    End,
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
            Fleet { facts, breadth, counted: 1, quiet_since: (0, Time::MIN), last_place: 0 }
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
        self.may_matter |= count >= LEAST_FLEET as usize;
    }

    pub(super) fn may_matter(&self) -> bool {
        self.may_matter
    }

    /// Leaves all judging to the end, because it sees only some of the series.
    pub(super) fn defer(&mut self) {
        self.is_deferred = true;
    }

    /// Leaves counting too to the observer, which hears the losses of all the series.
    pub(super) fn pass_on(&mut self) {
        self.passed_on = Some(Vec::new());
    }

    fn fleet(&mut self, horizon: Span) -> usize {
        self.all.iter().position(|fleet| fleet.facts.horizon == horizon).unwrap_or_else(|| {
            self.all.push(Fleet::new(horizon));
            self.all.len() - 1
        })
    }

    #[inline]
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
        let tail = series.monitors()[0].level().tail();
        let mut counted = FleetLoss { horizon, period, tail, is_news, is_crash: false, beyond: None };
        if standing.is_beyond_var || standing.is_shock {
            let times_es = if standing.es > 0.0 { (loss / standing.es).min(1000.0) } else { 1000.0 };
            // Heavy tails put a whole quiet fleet past the bar of a shock now and then, so only a crash counts at once.
            let is_large = series.settings().sampling.is_relative(series.kind()) && loss >= CRASH_LOSS;
            counted.is_crash = standing.is_shock && (is_large || times_es >= CRASH_TIMES_ES);
            counted.beyond = Some(TailLoss { series: series.name().clone(), loss, times_es }.into());
        }
        match &mut self.passed_on {
            Some(waiting) => {
                waiting.push(counted);
                self.has_news = true;
            }
            None => self.add(&counted),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, loss: &FleetLoss) {
        let (index, period) = (self.fleet(loss.horizon), loss.period);
        let fleet = &mut self.all[index];
        let FleetFacts { judged, size, latest_size, open, .. } = &mut fleet.facts;
        if period == *judged {
            *latest_size += 1;
            *size = (*size).max(*latest_size);
        }
        let is_left_out = !self.may_matter && open.len() >= MOST_IDLE_PERIODS && !self.counts_every_period;
        if period <= *judged || is_left_out {
            self.has_left_out |= is_left_out;
            return;
        }
        let size = *size;
        let count = fleet.count_of(period);
        count.add(loss);
        let is_milestone = [1, size.max(LEAST_FLEET) / 2 + 1, size].contains(&count.watched);
        self.has_news |= is_milestone && self.may_matter && !self.is_deferred && !fleet.facts.is_out_of_step;
    }

    /// Adds the counts of other series.
    pub(super) fn absorb(&mut self, other: Self) {
        self.has_left_out |= other.has_left_out;
        for theirs in other.all {
            let index = self.fleet(theirs.facts.horizon);
            for (period, more) in theirs.facts.open {
                let count = self.all[index].count_of(period);
                (count.watched, count.beyond) = (count.watched + more.watched, count.beyond + more.beyond);
                (count.shocked, count.expected) = (count.shocked + more.shocked, count.expected + more.expected);
                count.is_news |= more.is_news;
                more.worst.into_iter().for_each(|loss| count.name(loss));
            }
        }
        self.all.sort_by_key(|fleet| fleet.facts.horizon);
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        let is_due = |fleet: &Fleet| fleet.is_stirring() || fleet.complete_through(Some(now)).is_some();
        self.all.iter().any(is_due)
    }

    /// Judges the periods that are complete. `moment` says how much may be taken to have come.
    pub(super) fn judge(&mut self, moment: Moment, context: &mut Context<'_>) {
        self.has_news = false;
        if let Some(waiting) = &mut self.passed_on {
            let mut losses = waiting.drain(..);
            while let Some(loss) = losses.next() {
                context.observer.counted(loss, losses.len() == 0);
            }
        }
        for fleet in &mut self.all {
            let through = match moment {
                Moment::Record => fleet.complete_through(None),
                Moment::Clock(now) => {
                    if fleet.is_stirring() {
                        fleet.quiet_since = (fleet.counted, now);
                    }
                    fleet.complete_through(Some(now))
                }
                Moment::End => fleet.facts.open.back().map(|newest| newest.0),
            };
            let Some(through) = through else { continue };
            fleet.facts.is_out_of_step = false;
            while let Some((period, count)) = fleet.facts.open.pop_front_if(|oldest| oldest.0 <= through) {
                let is_news = count.is_news;
                if let Some(detail) = fleet.judge(period, count, context.arrival.clock.filter(|_| is_news)) {
                    let event = every_series().event(period, detail);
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

impl TailCount {
    #[inline]
    fn add(&mut self, loss: &FleetLoss) {
        self.watched += 1;
        self.is_news |= loss.is_news;
        self.expected += loss.tail;
        if let Some(beyond) = &loss.beyond {
            self.shocked += u32::from(loss.is_crash);
            self.beyond += 1;
            self.name((**beyond).clone());
        }
    }

    /// Keeps the loss if it is among the worst.
    fn name(&mut self, loss: TailLoss) {
        let rank = self.worst.partition_point(|it| (it.times_es, &loss.series) > (loss.times_es, &it.series));
        if rank < WORST_NAMED {
            self.worst.truncate(WORST_NAMED - 1);
            self.worst.insert(rank, loss);
        }
    }
}

impl Fleet {
    fn new(horizon: Span) -> Self {
        let (judged, shown_until, open) = (Time::MIN, Time::MIN, VecDeque::new());
        let facts = FleetFacts {
            horizon,
            judged,
            size: 0,
            latest_size: 0,
            crashes: VecDeque::new(),
            is_out_of_step: false,
            open,
            finding: None,
            shown_until,
            reported: None,
            cache: None,
        };
        Self { facts, breadth: Breadth::default(), counted: 0, quiet_since: (0, Time::MIN), last_place: 0 }
    }

    /// The next loss is mostly for the period of the last one, or for the one after.
    fn count_of(&mut self, period: Time) -> &mut TailCount {
        let open = &mut self.facts.open;
        let is_at = |place: &usize| open.get(*place).is_some_and(|entry| entry.0 == period);
        let place = [self.last_place, self.last_place + 1].into_iter().find(is_at).unwrap_or_else(|| {
            let place = if open.back().is_none_or(|newest| newest.0 < period) {
                open.len()
            } else {
                open.partition_point(|entry| entry.0 < period)
            };
            if open.get(place).is_none_or(|entry| entry.0 != period) {
                open.insert(place, (period, TailCount::default()));
            }
            place
        });
        self.facts.is_out_of_step |= open.len() - place > IN_STEP;
        (self.counted, self.last_place) = (self.counted + 1, place);
        &mut open[place].1
    }

    /// Whether losses have come since the clock last looked.
    fn is_stirring(&self) -> bool {
        self.counted != self.quiet_since.0
    }

    /// The latest period that all of the fleet has reported, or most of it and then a later one too or, by the clock
    /// `now`, nothing more.
    fn complete_through(&self, now: Option<Time>) -> Option<Time> {
        let FleetFacts { open, size, is_out_of_step, .. } = &self.facts;
        let is_quiet = !self.is_stirring() && now.is_some_and(|now| now - self.quiet_since.1 >= PATIENCE);
        if *is_out_of_step && !is_quiet {
            return None;
        }
        let newest_first = open.iter().rev().take(MOST_THIN_PERIODS);
        let mut reported = newest_first.filter(|(_, count)| 2 * count.watched > LEAST_FLEET.max(*size));
        let complete = match reported.next() {
            Some((period, count)) if is_quiet || *size > 0 && count.watched >= *size => Some(period),
            _ => reported.next().map(|(period, _)| period),
        };
        // A few series with bars of a second are never quiet.
        let is_overfull = now.is_some() && open.len() > MOST_IDLE_PERIODS;
        let has_shrunk = open.len() > MOST_THIN_PERIODS && (*size > 0 || is_quiet || is_overfull);
        complete
            .or_else(|| has_shrunk.then(|| open.iter().map(|(period, _)| period).nth_back(MOST_THIN_PERIODS))?)
            .copied()
    }

    fn judge(&mut self, period: Time, count: TailCount, clock: Option<Time>) -> Option<Detail> {
        let TailCount { watched, beyond, shocked, expected, worst, .. } = count;
        let facts = &mut self.facts;
        facts.size = facts.size - facts.size.div_ceil(8);
        let horizon_seconds = facts.horizon.seconds();
        if watched < if self.breadth.is_active() { breadth::FEWEST_SERIES } else { LEAST_FLEET } {
            let gone_after = facts.horizon.max(Span::DAY).times(GONE_AFTER);
            return (self.breadth.is_active() && period - facts.judged >= gone_after).then(|| {
                (self.breadth, facts.crashes) = Default::default();
                Detail::BreadthCleared { horizon_seconds }
            });
        }
        (facts.judged, facts.size, facts.latest_size) = (period, watched.max(facts.size), watched);
        let remembered = if self.breadth.is_active() { 0 } else { CRASH_PERIODS - 1 };
        facts.crashes.drain(..facts.crashes.len().saturating_sub(remembered));
        facts.crashes.push_back(shocked);
        let shocked = facts.crashes.iter().sum::<u32>().min(watched);
        let turn = self.breadth.observe(beyond, watched, shocked, expected / f64::from(watched));
        let evidence = BreadthEvidence { horizon_seconds, beyond: beyond.max(shocked), watched, worst };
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
