//! A book's members as the book sees them: their moves by its periods, and what each leg is worth.

use smol_str::SmolStr;

use super::{
    calendar::Period,
    layout::{Leg, Size},
    pricing::Pricing,
};
use crate::{
    engine::{Move, Series, SeriesTable, Settings, SharedSeries, facts::Tick},
    record::{Kind, MAX_MAGNITUDE},
    returns::{Calendar, is_daily, standard_length},
    time::{Span, Time},
};

/// Irregular ticks that come at least this often, in bars, are taken to have the bar as their horizon.
const THIN_TRADING: i64 = 15;

/// A member's move, with the book's period that holds it.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    /// `is_gap` says that the move came across a pause.
    pub period: Period,
    /// In a form that adds up over time.
    pub change: f64,
}

/// The periods after the first of these, up to the second.
pub type Stretch = (Time, Time);

/// How a book cuts time.
#[derive(Debug, Clone, Copy)]
pub struct Grid<'a> {
    pub length: Span,
    /// The book's own.
    pub settings: &'a Settings,
}

/// The series behind a book's inputs, where they exist.
pub struct Members<'a> {
    pub series: Vec<Option<&'a Series>>,
    pub grid: Grid<'a>,
}

pub fn look_up<'a>(names: &[SmolStr], table: &'a SeriesTable) -> Vec<Option<&'a Series>> {
    names.iter().map(|name| table.get(name).map(|series: &SharedSeries| &**series)).collect()
}

/// The length of the periods that a member would need.
pub fn length_for(member: &Series) -> Option<Span> {
    let records = member.sampler.records();
    if records.untimed {
        return Some(Span::MINUTE);
    }
    let bar = member.sampling().bar_length(member.risk.kind());
    let irregular = || {
        let spacing =
            member.sampler.horizon().filter(|&spacing| bar.is_none_or(|bar| spacing > bar.times(THIN_TRADING)));
        spacing.map(standard_length).or(bar)
    };
    records.horizon.or_else(irregular)
}

pub fn has_forgotten(member: &Series) -> bool {
    member.risk.count() > member.risk.history().losses.len() as u64
}

impl Grid<'_> {
    /// A daily member's day is its own, so that the closes of one date line up around the world.
    fn calendar<'a>(&'a self, member: &'a Series) -> Calendar<'a> {
        match self.settings.sampling.calendar(Kind::Pnl) {
            own if !matches!(own, Calendar::Utc) && self.is_finer(member) => own,
            _ => member.sampling().calendar(member.risk.kind()),
        }
    }

    /// Whether one of the book's periods holds several of the member's.
    pub fn is_finer(&self, member: &Series) -> bool {
        length_for(member).is_some_and(|length| length < self.length)
    }

    /// Whether a member's latest record marks one of the book's periods, and is not simply its close.
    pub fn is_marking(&self, member: &Series) -> bool {
        member.sampler.is_confirmed(member.sampling()) || self.is_finer(member)
    }

    /// The name of the period that holds a member's `time`, and the first instant after it.
    pub fn locate(&self, member: &Series, time: Time) -> (Time, Time) {
        let calendar = self.calendar(member);
        (calendar.period_of(time, self.length), calendar.period_end(time, self.length))
    }

    /// The period from which a member has changed, if that is from the time `changed_from` on.
    pub fn period_of_change(&self, member: &Series, changed_from: Time) -> Time {
        match changed_from {
            Time::MAX => Time::MAX,
            _ if changed_from <= Time::MIN + Span(1) => Time::MIN,
            _ => self.calendar(member).period_of(changed_from, self.length),
        }
    }

    /// `moves` by period. Overnight gaps are a part of a day's loss.
    pub fn changes<'a>(
        &'a self,
        member: &'a Series,
        moves: impl Iterator<Item = Move>,
    ) -> impl Iterator<Item = Change> {
        let (calendar, sampling, kind) = (self.calendar(member), member.sampling(), member.risk.kind());
        moves.map(move |Move { time, loss, is_gap }| Change {
            period: Period { name: calendar.period_of(time, self.length), is_gap: is_gap && !is_daily(self.length) },
            change: sampling.additive_change(kind, loss),
        })
    }

    /// A member's moves, those of its open periods included, newest first.
    pub fn newest_first<'a>(&'a self, member: &'a Series) -> impl Iterator<Item = Change> {
        self.changes(member, member.open_moves_newest_first().chain(member.risk.history().moves_newest_first()))
    }

    /// A member's change over some periods. With `is_confirmed`, one wrong mark cannot make it.
    pub fn change(&self, member: &Series, (after, until): Stretch, is_confirmed: bool) -> f64 {
        let sampling = member.sampling();
        let open = member.sampler.open_loss(sampling).filter(|_| is_confirmed);
        let confirmed = open.map(|open| sampling.additive_change(member.risk.kind(), open.confirmed.unwrap_or(0.0)));
        let changes = self.newest_first(member).take_while(|it| it.period.name > after).enumerate();
        let within = changes.filter(|(_, it)| it.period.name <= until);
        within.map(|(age, it)| confirmed.filter(|_| age == 0).unwrap_or(it.change)).sum()
    }

    /// The same within one of the member's periods.
    pub fn change_in(&self, member: &Series, period: Time, is_confirmed: bool) -> f64 {
        self.change(member, (period - Span(1), period), is_confirmed)
    }

    /// A member's price at the end of that period, if it is one that moves by returns.
    pub fn price(&self, member: &Series, period: Time) -> Option<f64> {
        let newest = member.sampler.newest().filter(|_| member.sampling().is_relative(member.risk.kind()))?;
        Some(newest.value / self.change(member, (period, Time::MAX), false).exp())
    }

    /// Whether the closed moves of both fall in the same periods. It may say no although they do.
    pub fn dates_alike(&self, one: &Series, other: &Series) -> bool {
        one.risk.history().has_times_of(other.risk.history())
            && has_forgotten(one) == has_forgotten(other)
            && self.calendar(one) == self.calendar(other)
    }
}

impl Members<'_> {
    pub fn have_forgotten(&self) -> bool {
        self.series.iter().flatten().any(|member| has_forgotten(member))
    }

    /// The money that `size` of a leg stands for at the end of that period. `None` if a price for that is missing.
    ///
    /// For a series of differences or of P&L, it is the money for each unit of change.
    pub fn value(&self, leg: &Leg, size: Size, period: Time) -> Option<f64> {
        if size.units == 0.0 {
            return Some(size.amount);
        }
        let member = self.series[leg.member]?;
        let price = match member.risk.kind() {
            Kind::Return => return None,
            kind if member.sampling().is_relative(kind) => self.grid.price(member, period)?,
            _ => 1.0,
        };
        let rate = leg.fx.map_or(Some(1.0), |fx| self.grid.price(self.series[fx]?, period))?;
        Some((size.amount + size.units * price * rate).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE))
    }

    /// As [`Self::value`] when those periods began, for a quantity of the shares of that time, before any later split.
    ///
    /// A quantity that was first given at `held_since` is of the shares of then. A replay's is of its last day.
    pub fn value_as_held(
        &self,
        leg: &Leg,
        size: Size,
        (after, until): Stretch,
        held_since: Option<Time>,
    ) -> Option<f64> {
        let shares_now = |(member, since): (&Series, Time)| {
            let then = Tick { time: (self.grid.locate(member, until).1 - Span(1)).max(since), value: 1.0 };
            let now = member.last_time().filter(|&now| now > then.time && member.risk.kind() == Kind::Price)?;
            Some(member.sampler.carried(then, now, member.sampling()).recip())
        };
        let has_split = |member: &&Series| until < Time::MAX && member.latest_split().is_some();
        let factor = self.series[leg.member].filter(has_split).zip(held_since).and_then(shares_now).unwrap_or(1.0);
        self.value(leg, Size { units: factor * size.units, ..size }, after)
    }

    pub fn pricing(&self, leg: &Leg) -> Pricing {
        Pricing::of(self.series[leg.member])
    }
}
