//! The demo's market: a few assets on one common factor, and a script of what goes wrong.

use super::{Model, Noise, Process};

/// The script begins again after this many steps.
const CYCLE: i64 = 1800;
const SHOCK_AT: i64 = 8;
const SELL_OFF: std::ops::Range<i64> = 15..450;
const OUTAGE: std::ops::Range<i64> = 10..600;

struct Asset {
    name: &'static str,
    price: f64,
    /// The deviation of one step's return.
    volatility: f64,
    /// Its correlation with the common factor.
    loading: f64,
    /// How many times more it moves in the sell-off.
    stress: f64,
    own: Process,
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
            ("US-EQUITY", 5420.0, 4e-4, 0.95, 4.0),
            ("US-TECH", 19_100.0, 6e-4, 0.88, 4.5),
            ("EU-EQUITY", 4950.0, 4.5e-4, 0.7, 1.0),
            ("US-10Y", 110.5, 1.5e-4, -0.3, 1.0),
            ("GOLD", 2380.0, 3.5e-4, 0.05, 1.0),
            ("CRUDE", 78.0, 8e-4, 0.3, 1.0),
            ("EURUSD", 1.085, 1.4e-4, 0.15, 1.0),
            ("BTC-USD", 64_000.0, 11e-4, 0.4, 1.0),
            ("NEW-LISTING", 31.0, 14e-4, 0.5, 1.0),
        ];
        let noise = |seed| Model::Independent(Noise::student(6.0)).start(seed);
        let asset = |((name, price, volatility, loading, stress), seed)| Asset {
            name,
            price,
            volatility,
            loading,
            stress,
            own: noise(seed),
        };
        Self { assets: assets.into_iter().zip(1..).map(asset).collect(), factor: noise(100), step: -Self::PAST }
    }

    /// Moves the market, and gives the price of each asset whose feed is working.
    pub fn step(&mut self) -> impl Iterator<Item = (&'static str, f64)> {
        self.step += 1;
        let scene = if self.step < 0 { self.step } else { self.step % CYCLE };
        let (common, listed) = (self.factor.draw(), self.step > 0);
        self.assets.iter_mut().filter_map(move |asset| {
            let mut loss = asset.loading * common + (1.0 - asset.loading.powi(2)).sqrt() * asset.own.draw();
            if SELL_OFF.contains(&scene) {
                loss = asset.stress * loss + 0.04 * (asset.stress - 1.0);
            }
            if asset.name == "CRUDE" && scene == SHOCK_AT {
                loss = 11.0;
            }
            asset.price *= (-asset.volatility * loss).exp();
            let is_silent = asset.name == "EURUSD" && OUTAGE.contains(&scene) || asset.name == "NEW-LISTING" && !listed;
            (!is_silent).then_some((asset.name, asset.price))
        })
    }
}
