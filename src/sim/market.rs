//! The demo's market: a few assets on one common factor, years of daily closes, and a script of what goes wrong today.

use std::ops::{Range, RangeInclusive};

use super::{Model, Noise, Process};
use crate::time::{Span, Time};

/// The script begins again after this many steps.
const CYCLE: i64 = 1800;
const SHOCK_AT: i64 = 8;
const SELL_OFF: Range<i64> = 15..450;
const OUTAGE: Range<i64> = 10..600;
/// The shock's size, in daily deviations.
const SHOCK: f64 = 10.0;
/// The deviation of one step, as a share of a day's.
const STEP_SHARE: f64 = 1.0 / 60.0;
/// Each step undoes this share of the move since the last close, so that a demo left running keeps a day's proportions.
const REVERSION: f64 = 1.0 / 200.0;
/// The daily closes begin on 2020-01-01, and crash from 2020-02-20 to 2020-03-23. These are days since 1970.
const FIRST_DAY: i64 = 18_262;
const CRASH: RangeInclusive<i64> = 18_312..=18_344;

struct Asset {
    name: &'static str,
    last_close: f64,
    /// The deviation of one day's return.
    volatility: f64,
    /// Its correlation with the common factor.
    loading: f64,
    /// How many times more it moves in a sell-off.
    stress: f64,
    own: Process,
    /// The loss since the last close, in daily deviations.
    open_loss: f64,
}

impl Asset {
    /// A loss with a deviation of one on a calm day.
    fn draw(&mut self, common: f64, is_sell_off: bool) -> f64 {
        let loss = self.loading * common + (1.0 - self.loading.powi(2)).sqrt() * self.own.draw();
        if is_sell_off { self.stress * loss + 0.35 * (self.stress - 1.0) } else { loss }
    }

    fn price_after(&self, loss: f64) -> f64 {
        self.last_close * (-self.volatility * loss).exp()
    }
}

pub struct Market {
    assets: Vec<Asset>,
    factor: Process,
    /// Negative in the past.
    step: i64,
}

impl Market {
    /// How many steps come before the script starts.
    pub const PAST: i64 = 1500;

    #[expect(clippy::new_without_default, reason = "there is only this one market")]
    pub fn new() -> Self {
        let assets = [
            ("US-EQUITY", 5420.0, 0.009, 0.95, 4.0),
            ("US-TECH", 19_100.0, 0.013, 0.88, 4.5),
            ("EU-EQUITY", 4950.0, 0.01, 0.7, 2.0),
            ("US-10Y", 110.5, 0.0035, -0.3, 1.0),
            ("GOLD", 2380.0, 0.008, 0.05, 1.0),
            ("CRUDE", 78.0, 0.016, 0.3, 1.0),
            ("EURUSD", 1.085, 0.004, 0.15, 1.0),
            ("BTC-USD", 64_000.0, 0.025, 0.4, 1.0),
            ("NEW-LISTING", 31.0, 0.03, 0.5, 1.0),
        ];
        let noise = |seed| Model::Independent(Noise::student(6.0)).start(seed);
        let asset = |((name, last_close, volatility, loading, stress), seed)| Asset {
            name,
            last_close,
            volatility,
            loading,
            stress,
            own: noise(seed),
            open_loss: 0.0,
        };
        Self { assets: assets.into_iter().zip(1..).map(asset).collect(), factor: noise(100), step: -Self::PAST }
    }

    /// The closes of the days before that of `now`, oldest first.
    ///
    /// They are drawn from the newest back, so that the demo starts with the same figures on any date.
    pub fn daily_closes(now: Time) -> Vec<(&'static str, Time, f64)> {
        let (mut market, mut closes) = (Self::new(), Vec::new());
        for day in (FIRST_DAY..now.0 / Span::DAY.0).rev() {
            // With less noise in the factor, no luck of the draw turns the crash into a rally.
            let common = market.factor.draw() * if CRASH.contains(&day) { 0.5 } else { 1.0 };
            for asset in market.assets.iter_mut().filter(|asset| asset.name != "NEW-LISTING") {
                closes.push((asset.name, Time(0) + Span::DAY.times(day), asset.last_close));
                let loss = asset.draw(common, CRASH.contains(&day));
                asset.last_close = asset.price_after(-loss);
            }
        }
        closes.reverse();
        closes
    }

    /// Moves the market, and gives the price of each asset whose feed is working.
    pub fn step(&mut self) -> impl Iterator<Item = (&'static str, f64)> {
        self.step += 1;
        let scene = if self.step < 0 { self.step } else { self.step % CYCLE };
        let (common, listed) = (self.factor.draw(), self.step > 0);
        self.assets.iter_mut().filter_map(move |asset| {
            asset.open_loss += STEP_SHARE * asset.draw(common, SELL_OFF.contains(&scene)) - REVERSION * asset.open_loss;
            if asset.name == "CRUDE" && scene == SHOCK_AT {
                asset.open_loss += SHOCK;
            }
            let is_silent = asset.name == "EURUSD" && OUTAGE.contains(&scene) || asset.name == "NEW-LISTING" && !listed;
            (!is_silent).then(|| (asset.name, asset.price_after(asset.open_loss)))
        })
    }
}
