//! A book as the API and a replay show it.

use std::sync::Arc;

use serde::Serialize;
use smol_str::SmolStr;

use super::view::SeriesView;
use crate::{
    engine::{Exposure, Valuation},
    time::Time,
};

/// A book's figures, and its place in the tree.
#[derive(Debug, Clone, Serialize)]
pub struct BookSummary {
    #[serde(flatten)]
    pub series: SeriesView,
    pub parents: Vec<SmolStr>,
    pub children: Vec<SmolStr>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BookView {
    #[serde(flatten)]
    pub summary: BookSummary,
    #[serde(flatten)]
    pub valuation: Arc<Valuation>,
}

impl BookSummary {
    /// `now` is the clock, which a replay does not have.
    pub fn of(exposure: &Exposure, now: Option<Time>) -> Self {
        let Exposure { series, parents, children, .. } = exposure;
        Self { series: SeriesView::of(series, now), parents: parents.clone(), children: children.clone() }
    }
}

impl BookView {
    pub fn of(exposure: &Exposure, now: Option<Time>) -> Self {
        Self { summary: BookSummary::of(exposure, now), valuation: exposure.valuation() }
    }
}
