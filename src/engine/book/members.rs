//! A book's members as the book sees them: their moves by its periods, and what each leg is worth.

use smol_str::SmolStr;

use super::layout::{Leg, Size};
use crate::{
    engine::{Move, Series, SeriesTable, Settings, SharedSeries},
    record::{Kind, MAX_MAGNITUDE},
    returns::{Calendar, is_daily, standard_length},
    time::{Span, Time},
};

/// Irregular ticks that come at least this often, in bars, are taken to have the bar as their horizon.
const THIN_TRADING: i64 = 15;

/// A member's move, under the name of the book's period that holds it.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub period: Time,
    /// In a form that adds up over time.
    pub change: f64,
    pub is_gap: bool,
}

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

fn has_forgotten(member: &Series) -> bool {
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

    /// The name of the period that holds a member's `time`, and the first instant after it.
    pub fn locate(&self, member: &Series, time: Time) -> (Time, Time) {
        let calendar = self.calendar(member);
        (calendar.period_of(time, self.length), calendar.period_end(time, self.length))
    }

    /// `moves` by period. Overnight gaps are a part of a day's loss.
    pub fn changes<'a>(
        &'a self,
        member: &'a Series,
        moves: impl Iterator<Item = Move>,
    ) -> impl Iterator<Item = Change> {
        let (calendar, sampling, kind) = (self.calendar(member), member.sampling(), member.risk.kind());
        moves.map(move |Move { time, loss, is_gap }| Change {
            period: calendar.period_of(time, self.length),
            change: sampling.additive_change(kind, loss),
            is_gap: is_gap && !is_daily(self.length),
        })
    }

    /// A member's moves, those of its open periods included, newest first.
    pub fn newest_first<'a>(&'a self, member: &'a Series) -> impl Iterator<Item = Change> {
        let open =
            member.sampler.open_losses(member.sampling()).map(|(time, loss, is_gap)| Move { time, loss, is_gap });
        let open: smallvec::SmallVec<[Move; 2]> = open.collect();
        self.changes(member, open.into_iter().rev().chain(member.risk.history().moves_newest_first()))
    }
}

/// One input's moves after some period.
#[derive(Debug, Clone, Default)]
pub struct Column {
    pub changes: Vec<Change>,
    /// The period of the move before these, if there is one.
    pub earlier: Option<Time>,
    /// It has had earlier moves than it keeps.
    pub has_forgotten: bool,
}

impl Members<'_> {
    pub fn columns(&self, after: Time) -> Vec<Column> {
        let column = |member: &Series| {
            let history = member.risk.history();
            let mut column = Column::default();
            column.changes.reserve(if after == Time::MIN { history.losses.len() + 2 } else { 2 });
            for change in self.grid.newest_first(member) {
                if change.period <= after {
                    column.earlier = Some(change.period);
                    break;
                }
                column.changes.push(change);
            }
            column.changes.reverse();
            column.has_forgotten = column.earlier.is_none() && has_forgotten(member);
            column
        };
        self.series.iter().map(|member| member.map_or_else(Column::default, column)).collect()
    }

    pub fn have_forgotten(&self) -> bool {
        self.series.iter().flatten().any(|member| has_forgotten(member))
    }

    /// An input's price at the end of that period.
    fn price(&self, input: usize, period: Time) -> Option<f64> {
        let member = self.series[input].filter(|member| member.sampling().is_relative(member.risk.kind()))?;
        let since = self.grid.newest_first(member).take_while(|change| change.period > period);
        Some(member.sampler.newest()?.value / since.map(|change| change.change).sum::<f64>().exp())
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
            kind if member.sampling().is_relative(kind) => self.price(leg.member, period)?,
            _ => 1.0,
        };
        let rate = leg.fx.map_or(Some(1.0), |fx| self.price(fx, period))?;
        Some((size.amount + size.units * price * rate).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE))
    }

    pub fn pricing(&self, leg: &Leg) -> Pricing {
        Pricing::of(self.series[leg.member])
    }
}

/// How a member's change becomes a loss of money.
#[derive(Debug, Clone, Copy)]
pub struct Pricing {
    pub is_relative: bool,
    /// The loss for each unit of change: −1 for a long series. A positive position is on the series' own `side`.
    pub sign: f64,
}

impl Pricing {
    pub fn of(member: Option<&Series>) -> Self {
        let is_relative = member.is_some_and(|member| member.sampling().is_relative(member.risk.kind()));
        Self { is_relative, sign: member.map_or(0.0, |member| member.sampling().side.loss(1.0)) }
    }

    /// The loss for each unit of money, when the member and its exchange rate change by that much.
    pub fn unit_loss(self, change: f64, fx_change: f64) -> f64 {
        let gain = match self.is_relative {
            _ if change == 0.0 && fx_change == 0.0 => 0.0,
            true => (change + fx_change).exp_m1(),
            false if fx_change == 0.0 => change,
            false => change * fx_change.exp(),
        };
        self.sign * gain.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    }
}
