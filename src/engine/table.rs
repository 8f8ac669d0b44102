//! Every series, by name and by position.
//!
//! A series is shared with its readers and copied only if it changes while one holds it, so that neither a scrape nor
//! a snapshot stops ingestion.

use foldhash::HashMap;
use smol_str::SmolStr;
use triomphe::Arc;

use super::Series;

pub type SharedSeries = Arc<Series>;

#[derive(Debug, Default)]
pub struct SeriesTable {
    all: Vec<SharedSeries>,
    positions: HashMap<SmolStr, usize>,
    removals: u64,
}

impl SeriesTable {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn get(&self, name: &str) -> Option<&SharedSeries> {
        self.position(name).map(|position| &self.all[position])
    }

    pub fn all(&self) -> &[SharedSeries] {
        &self.all
    }

    /// While this stays the same, so does every series' position.
    pub fn removals(&self) -> u64 {
        self.removals
    }

    /// Copies the series first, if a reader holds it.
    #[inline]
    pub(super) fn edit(&mut self, position: usize) -> &mut Series {
        Arc::make_mut(&mut self.all[position])
    }

    pub(super) fn insert(&mut self, series: SharedSeries) -> usize {
        self.remove(series.name());
        self.positions.insert(series.name().clone(), self.all.len());
        self.all.push(series);
        self.all.len() - 1
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<SharedSeries> {
        let position = self.positions.remove(name)?;
        let removed = self.all.swap_remove(position);
        if let Some(moved) = self.all.get(position) {
            self.positions.insert(moved.name().clone(), position);
        }
        self.removals += 1;
        Some(removed)
    }
}
