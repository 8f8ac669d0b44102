//! What a book held until lately and holds no longer, so that each move is charged to the positions of its time.
//!
//! A sale is the difference between the positions before a trade and after it, so a purchase is a negative one. What the
//! book really lost in a period is the loss of its present positions, and that of each sale up to the moment it was made.
//!
//! Trades come without a price, so each is taken at its instrument's latest. If that is a tick that nothing has
//! confirmed, the next tick decides whether it was real. If it is a close, it follows that close's corrections.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    layout::{Layout, Leg, Size},
    members::{Grid, Members, Stretch},
    pricing::Pricing,
};
use crate::{
    engine::{Series, SeriesTable, facts::Tick},
    time::{Span, Time},
};

/// A feed that is at most this many periods behind the clock is live, so the clock says when a trade was made.
const LIVE_WITHIN: i64 = 5;
/// The instrument of a sale, and its exchange rate, as inputs of their own.
const LEG: [Leg; 2] = [Leg { member: 0, fx: None, size: Size::ZERO }, Leg { member: 0, fx: Some(1), size: Size::ZERO }];

/// By instrument, oldest first. It is stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sales(BTreeMap<SmolStr, Vec<Sale>>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Sale {
    fx: Option<SmolStr>,
    /// The instrument's period in which it was made.
    period: Time,
    size: Size,
    price: Price,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Price {
    /// That of the record at `time`, which no other of its period has followed. The changes are since the period began.
    Latest { time: Time, confirmed: f64, unconfirmed: f64, fx: f64 },
    /// `lost` is the size times what a unit of money had lost in the period by then, so that sales add up. `from` is
    /// the price that this was measured from, which a correction may yet move.
    Settled { lost: Size, from: Option<Tick> },
}

impl Sales {
    pub fn names(&self) -> impl Iterator<Item = &SmolStr> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a trade from `old` to `new` at the clock `now`, when the book's latest closed period was `closed`.
    pub fn record(&mut self, [old, new]: [&Layout; 2], closed: Time, now: Time, table: &SeriesTable, grid: Grid<'_>) {
        let mut sold = BTreeMap::<_, Size>::new();
        for (layout, sign) in [(old, 1.0), (new, -1.0)] {
            for leg in layout.active_legs() {
                let size = sold.entry((&layout.inputs[leg.member], leg.fx.map(|fx| &layout.inputs[fx]))).or_default();
                *size = size.plus(sign, leg.size);
            }
        }
        for ((name, fx), size) in sold.into_iter().filter(|(_, size)| *size != Size::ZERO) {
            // Without a record there is no price to trade at, and its history will count for the new position.
            let Some((member, time)) = table.get(name).and_then(|it| Some((it, it.last_time()?))) else { continue };
            let [newest, by_clock] = [time, now].map(|time| grid.locate(member, time).0);
            let is_live = by_clock - newest <= grid.length.times(LIVE_WITHIN);
            let period = if newest < closed { closed + Span(1) } else { newest };
            let period = if is_live { period.max(by_clock) } else { period };
            let change = |series: &Series, is_confirmed| grid.change(series, (period - Span(1), period), is_confirmed);
            let (confirmed, unconfirmed) = (change(member, true), change(member, false));
            let fx_change = fx.and_then(|fx| table.get(fx)).map_or(0.0, |rate| change(rate, true));
            let price = match newest == period {
                true => Price::Latest { time, confirmed, unconfirmed, fx: fx_change },
                false => Price::Settled { lost: Size::ZERO, from: None },
            };
            add(self.0.entry(name.clone()).or_default(), Sale { fx: fx.cloned(), period, size, price });
        }
    }

    /// Call after each of an instrument's records.
    pub fn settle_prices(&mut self, member: &Series, grid: Grid<'_>) {
        let Some((sales, newest)) = self.0.get_mut(member.name()).zip(member.last_time()) else { return };
        let is_followed = |sale: &mut Sale| {
            matches!(sale.price, Price::Latest { time, .. } if time < newest)
                && grid.locate(member, newest).0 == sale.period
        };
        for mut sale in sales.extract_if(.., is_followed).collect::<Vec<_>>() {
            if let Price::Latest { confirmed, unconfirmed, fx, .. } = sale.price {
                let next = grid.change(member, (sale.period - Span(1), sale.period), false);
                let change =
                    if (unconfirmed - next).abs() <= (confirmed - next).abs() { unconfirmed } else { confirmed };
                let unit_loss = Pricing::of(Some(member)).unit_loss(change, fx);
                let from = grid.price(member, sale.period - Span(1)).map(|value| Tick { time: newest, value });
                sale.price = Price::Settled { lost: Size::ZERO.plus(unit_loss, sale.size), from };
            }
            add(sales, sale);
        }
    }

    /// Whether any of that instrument was sold after that period.
    pub fn has_any_after(&self, name: &str, period: Time) -> bool {
        self.0.get(name).is_some_and(|sales| sales.iter().any(|sale| sale.period > period))
    }

    pub fn forget_through(&mut self, period: Time) {
        self.0.values_mut().for_each(|sales| sales.retain(|sale| sale.period > period));
        self.0.retain(|_, sales| !sales.is_empty());
    }

    /// What was lost in those closed periods on all that has been sold.
    pub fn loss(&self, stretch: Stretch, table: &SeriesTable, grid: Grid<'_>) -> f64 {
        self.names().map(|name| self.loss_on(name, stretch, false, table, grid)).sum()
    }

    /// The same for one instrument. In periods that are open, only confirmed marks count.
    pub fn loss_on(&self, name: &str, stretch: Stretch, is_open: bool, table: &SeriesTable, grid: Grid<'_>) -> f64 {
        let (after, until) = stretch;
        let loss = |sale: &Sale| {
            let series = |name: &str| table.get(name).map(|series| &**series);
            let (member, rate) = (series(name)?, sale.fx.as_deref().and_then(series));
            let (members, leg) =
                (Members { series: vec![Some(member), rate], grid }, &LEG[usize::from(sale.fx.is_some())]);
            let (pricing, before) = (members.pricing(leg), (after, until.min(sale.period - Span(1))));
            let [mut change, fx_change] =
                [Some(member), rate].map(|it| it.map_or(0.0, |it| grid.change(it, before, is_open)));
            let last_part = match sale.price {
                _ if sale.period > until => Size::ZERO,
                Price::Settled { lost, from } => {
                    let then = from
                        .zip(member.last_time())
                        .map(|(from, now)| member.sampler.carried(from, now, member.sampling()));
                    change += then.zip(grid.price(member, before.1)).map_or(0.0, |(then, now)| (then / now).ln());
                    lost
                }
                Price::Latest { fx, .. } => {
                    let change = grid.change(member, (sale.period - Span(1), sale.period), is_open);
                    Size::ZERO.plus(pricing.unit_loss(change, fx), sale.size)
                }
            };
            let growth = (if pricing.is_relative { change + fx_change } else { 0.0 }).exp();
            let lost = Size::ZERO.plus(pricing.unit_loss(change, fx_change), sale.size).plus(growth, last_part);
            members.value(leg, lost, after)
        };
        self.0.get(name).into_iter().flatten().filter(|sale| sale.period > after).filter_map(loss).sum::<f64>() + 0.0
    }
}

/// Sales of one period are kept as one where their prices allow, so that trading all day takes no more room.
fn add(sales: &mut Vec<Sale>, new: Sale) {
    let is_same = |one: Option<Tick>, other: Option<Tick>| {
        one.zip(other).map_or(one == other, |(one, other)| (one.value / other.value - 1.0).abs() < 1e-9)
    };
    for sale in sales.iter_mut().rev().filter(|sale| (sale.period, &sale.fx) == (new.period, &new.fx)) {
        match (&mut sale.price, new.price) {
            (Price::Settled { lost, from }, Price::Settled { lost: more, from: other }) if is_same(*from, other) => {
                *lost = lost.plus(1.0, more)
            }
            (Price::Latest { time, .. }, Price::Latest { time: new_time, .. }) if *time == new_time => {}
            _ => continue,
        }
        sale.size = sale.size.plus(1.0, new.size);
        return;
    }
    sales.push(new);
}
