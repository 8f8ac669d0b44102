//! What a book held until lately and holds no longer, so that each move is charged to the positions of its time.
//!
//! A sale is the difference between the positions before a trade and after it, so a purchase is a negative one. What the
//! book really lost in a period is the loss of its present positions, and that of each sale up to the moment it was made.
//!
//! Trades come without a price, so each is taken at its instrument's latest. If that is a tick that nothing has
//! confirmed, the next tick decides whether it was real. If it is a close, it follows that close's corrections.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    layout::{Layout, Leg, Size},
    members::{Grid, Members, Stretch},
    pricing::Pricing,
};
use crate::{
    engine::{Series, SeriesTable, facts::Tick},
    record::Kind,
    time::{Span, Time},
};

/// A feed that is at most this many periods behind the clock is live, so the clock says when a trade was made.
const LIVE_WITHIN: i64 = 5;
/// A tick is wild if it is this many usual moves off the ones before it.
const WILD: f64 = 15.0;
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
    /// The price that the period then began from, which a correction may yet move. `None` if it had no record in it.
    from: Option<Tick>,
    price: Price,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Price {
    Latest(Latest),
    /// The size times what a unit of money had lost in the period by then, so that sales add up.
    Settled(Size),
}

/// The record at `time`, which no other of its period has followed. The changes are since the period began.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Latest {
    time: Time,
    is_close: bool,
    confirmed: f64,
    unconfirmed: f64,
    fx: f64,
}

impl Latest {
    /// The change that the instrument's `present` one bears out.
    fn nearest_to(&self, present: f64) -> f64 {
        if (self.unconfirmed - present).abs() <= (self.confirmed - present).abs() {
            self.unconfirmed
        } else {
            self.confirmed
        }
    }
}

/// What sales are valued by.
#[derive(Clone, Copy)]
pub struct Market<'a> {
    pub table: &'a SeriesTable,
    pub grid: Grid<'a>,
    pub held_since: Option<Time>,
}

impl Sales {
    /// Of the instruments and their exchange rates.
    pub fn names(&self) -> BTreeSet<&SmolStr> {
        self.0.keys().chain(self.0.values().flatten().filter_map(|sale| sale.fx.as_ref())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a trade from `old` to `new` at the clock `now`, when the book's latest closed period was `closed`.
    pub fn record(&mut self, [old, new]: [&Layout; 2], closed: Time, now: Time, table: &SeriesTable, grid: Grid<'_>) {
        let still_held: BTreeSet<&SmolStr> = new.active_inputs().iter().collect();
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
            let [confirmed, unconfirmed] =
                [true, false].map(|is_confirmed| grid.change_in(member, period, is_confirmed));
            // What is no longer held may get no further tick, so only a wild one has to wait for that.
            let is_plain = (unconfirmed - confirmed).abs() < WILD * member.sampler.records().usual_move.get();
            let confirmed = if is_plain && !still_held.contains(name) { unconfirmed } else { confirmed };
            let is_close = !member.sampler.has_marks() && !grid.is_finer(member);
            let fx_change = fx.and_then(|fx| table.get(fx)).map_or(0.0, |rate| grid.change_in(rate, period, true));
            let latest = Price::Latest(Latest { time, is_close, confirmed, unconfirmed, fx: fx_change });
            let (from, price) = match newest == period {
                true => (level(member, period - Span(1), grid), latest),
                false => (None, Price::Settled(Size::ZERO)),
            };
            add(self.0.entry(name.clone()).or_default(), Sale { fx: fx.cloned(), period, size, from, price });
        }
    }

    /// Whether the instrument's latest record decides the price of a sale.
    pub fn awaits(&self, member: &Series, grid: Grid<'_>) -> bool {
        self.0.get(member.name()).is_some_and(|sales| sales.iter().any(|sale| sale.is_followed(member, grid)))
    }

    pub fn settle_prices(&mut self, member: &Series, grid: Grid<'_>) {
        let Some(sales) = self.0.get_mut(member.name()) else { return };
        let is_followed = |sale: &mut Sale| sale.is_followed(member, grid);
        for mut sale in sales.extract_if(.., is_followed).collect::<Vec<_>>() {
            if let Price::Latest(latest) = sale.price {
                let next = grid.change_in(member, sale.period, false) - sale.shift(member, grid);
                let unit_loss = Pricing::of(Some(member)).unit_loss(latest.nearest_to(next), latest.fx);
                sale.price = Price::Settled(Size::ZERO.plus(unit_loss, sale.size));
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
    pub fn loss(&self, stretch: Stretch, market: Market<'_>) -> f64 {
        self.0.keys().map(|name| self.loss_on(name, stretch, false, market)).sum()
    }

    /// The same for one instrument. In periods that are open, only confirmed marks count.
    pub fn loss_on(&self, name: &str, stretch: Stretch, is_open: bool, market: Market<'_>) -> f64 {
        let Some((sales, member)) = self.0.get(name).zip(market.table.get(name)) else { return 0.0 };
        let later = sales.iter().filter(|sale| sale.period > stretch.0);
        later.filter_map(|sale| sale.loss(member, stretch, is_open, market)).sum::<f64>() + 0.0
    }

    /// The instruments that were sold after that period.
    pub fn sold_after(&self, period: Time) -> impl Iterator<Item = &SmolStr> {
        self.0.keys().filter(move |name| self.has_any_after(name, period))
    }
}

impl Sale {
    fn is_followed(&self, member: &Series, grid: Grid<'_>) -> bool {
        let (Price::Latest(Latest { time, .. }), Some(newest)) = (self.price, member.last_time()) else { return false };
        time < newest && grid.locate(member, newest).0 == self.period
    }

    /// The change from where its period now begins to where it began at the time of the sale.
    fn shift(&self, member: &Series, grid: Grid<'_>) -> f64 {
        let Some((from, start)) = self.from.zip(level(member, self.period - Span(1), grid)) else { return 0.0 };
        let from = member.sampler.carried(from, start.time, member.sampling());
        if Pricing::of(Some(member)).is_relative { (from / start.value).ln() } else { from - start.value }
    }

    fn loss(&self, member: &Series, stretch: Stretch, is_open: bool, market: Market<'_>) -> Option<f64> {
        let (Market { table, grid, held_since }, (after, until)) = (market, stretch);
        let rate = self.fx.as_ref().and_then(|fx| table.get(fx)).map(|rate| &**rate);
        let (members, leg) = (Members { series: vec![Some(member), rate], grid }, &LEG[usize::from(self.fx.is_some())]);
        // First come the periods that it was held all through, and then the part of its own.
        let (pricing, whole) = (members.pricing(leg), (after, until.min(self.period - Span(1))));
        let [mut change, fx_change] =
            [Some(member), rate].map(|it| it.map_or(0.0, |it| grid.change(it, whole, is_open)));
        let present = || grid.change_in(member, self.period, is_open);
        let part_at = |change: f64, fx: f64| Size::ZERO.plus(pricing.unit_loss(change, fx), self.size);
        let (shift, part) = match self.price {
            _ if self.period > until => (0.0, Size::ZERO),
            Price::Settled(lost) => (self.shift(member, grid), lost),
            Price::Latest(close) if close.is_close => (0.0, part_at(present(), close.fx)),
            Price::Latest(mark) => {
                let shift = self.shift(member, grid);
                (shift, part_at(mark.nearest_to(present() - shift), mark.fx))
            }
        };
        change += shift;
        let growth = (if pricing.is_relative { change + fx_change } else { 0.0 }).exp();
        let lost = Size::ZERO.plus(pricing.unit_loss(change, fx_change), self.size).plus(growth, part);
        members.value_as_held(leg, lost, stretch, held_since)
    }
}

/// What a series of prices stood at when that period ended, in the shares of its latest record.
fn level(member: &Series, period: Time, grid: Grid<'_>) -> Option<Tick> {
    let newest = member.sampler.newest().filter(|_| member.risk.kind() == Kind::Price)?;
    let by_differences = || newest.value - grid.change(member, (period, Time::MAX), false);
    Some(Tick { value: grid.price(member, period).unwrap_or_else(by_differences), ..newest })
}

/// Sales of one period are kept as one where their prices allow, so that trading all day takes no more room.
fn add(sales: &mut Vec<Sale>, new: Sale) {
    let is_like = |sale: &&mut Sale| {
        let is_near = |(one, other): (Tick, Tick)| (one.value - other.value).abs() <= 1e-9 * (1.0 + one.value.abs());
        (sale.period, &sale.fx) == (new.period, &new.fx)
            && sale.from.zip(new.from).map_or(sale.from == new.from, is_near)
    };
    for sale in sales.iter_mut().rev().filter(is_like) {
        match (&mut sale.price, new.price) {
            (Price::Settled(lost), Price::Settled(more)) => *lost = lost.plus(1.0, more),
            (Price::Latest(one), Price::Latest(other))
                if (one.time, one.confirmed) == (other.time, other.confirmed) => {}
            _ => continue,
        }
        sale.size = sale.size.plus(1.0, new.size);
        return;
    }
    sales.push(new);
}
