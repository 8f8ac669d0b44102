//! Why a book's ES is what it is: each position's part in it, the worst periods, and the same over ten periods.

use std::sync::Arc;

use serde::Serialize;
use smol_str::SmolStr;

use super::{Book, stress::StressResult, study::Study};
use crate::{
    engine::{Position, Rules, SeriesTable, SharedSeries},
    stats::Level,
    time::Time,
};

/// A book and its members at one moment, which can be studied away from the engine.
#[derive(Debug, Clone)]
pub struct Exposure {
    pub series: SharedSeries,
    /// The books that hold it directly, and those that it holds.
    pub parents: Vec<SmolStr>,
    pub children: Vec<SmolStr>,
    source: Source,
}

#[derive(Debug, Clone)]
enum Source {
    Known(Arc<Valuation>),
    Members(Box<Book>, Vec<Option<SharedSeries>>, Arc<Rules>),
}

#[derive(Debug, Clone, Serialize)]
pub struct Valuation {
    /// Its own positions, child books among them.
    pub holdings: Vec<Holding>,
    /// What it holds of each instrument, through all its children. Empty if it has none.
    pub instruments: Vec<Holding>,
    /// By how much its ES is less than the sum of its holdings' own, at the first level.
    pub diversification: Option<f64>,
    pub worst_periods: Vec<WorstPeriod>,
    /// From the overlapping runs of ten periods in the window.
    pub ten_periods: Vec<LevelRisk>,
    pub es_change: Option<EsChange>,
    pub stress: Vec<StressResult>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Holding {
    pub series: SmolStr,
    pub book: bool,
    /// The money held at the latest close, the sensitivity, or a child book's weight.
    pub amount: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// 1 if the member is missing or stale, and otherwise the share of the book's window that its history misses.
    pub unpriced: f64,
    /// At each of the book's levels, its mean loss over the book's tail. They sum to the book's ES.
    pub es_contributions: Vec<Option<f64>>,
    /// The book's forecast ES, shared out by how each position has lately moved with the book.
    pub forecast_es_contributions: Vec<Option<f64>>,
    /// This and the rest are at the first level. It is the ES of the position by itself.
    pub standalone_es: Option<f64>,
    /// How much the book's ES grows for each further unit of `amount`.
    pub marginal_es: Option<f64>,
    /// How much lower the book's ES would be without the position.
    pub incremental_es: Option<f64>,
    pub ten_period_es_contribution: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct WorstPeriod {
    pub time: Time,
    pub loss: f64,
    /// The largest parts first. `others` is the sum of the rest.
    pub parts: Vec<PartOfLoss>,
    pub others: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct PartOfLoss {
    pub series: SmolStr,
    pub loss: f64,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct LevelRisk {
    pub level: Level,
    pub var: f64,
    pub es: f64,
}

/// How ES at the first level has moved since the last close of the previous day.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct EsChange {
    pub since: Time,
    pub es_then: f64,
    pub from_trades: f64,
    pub from_markets: f64,
}

impl Book {
    pub(in crate::engine) fn exposure(
        &self,
        table: &SeriesTable,
        rules: &Arc<Rules>,
        parents: Vec<SmolStr>,
    ) -> Option<Exposure> {
        let source = self.valuation.get().cloned().map(Source::Known).unwrap_or_else(|| {
            let members = self.layout.inputs.iter().map(|name| table.get(name).cloned()).collect();
            Source::Members(self.clone().into(), members, rules.clone())
        });
        let children = self.layout.parts.iter().filter(|part| part.is_book).map(|part| part.name.clone()).collect();
        Some(Exposure { series: table.get(&self.name)?.clone(), parents, children, source })
    }
}

impl Exposure {
    /// Worked out once for each state of the book.
    pub fn valuation(&self) -> Arc<Valuation> {
        match &self.source {
            Source::Known(valuation) => valuation.clone(),
            Source::Members(book, members, rules) => {
                book.valuation.get_or_init(|| Study::new(book, &self.series, members).valuation(rules).into()).clone()
            }
        }
    }
}
