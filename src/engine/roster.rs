//! Every series, by name and by position.
//!
//! A series is shared with its readers and copied only if it changes while one holds it, so that neither a scrape nor
//! a snapshot stops ingestion.

use foldhash::HashMap;
use smol_str::SmolStr;
use triomphe::Arc;

use super::Series;

pub type SharedSeries = Arc<Series>;

/// Copies the series first, if a reader holds it.
#[inline(always)]
pub fn edit(series: &mut SharedSeries) -> &mut Series {
    if !series.is_unique() {
        Arc::make_mut(series);
    }
    Arc::get_mut(series).expect("nobody else holds it")
}

#[derive(Debug, Default)]
pub struct Roster {
    all: Vec<SharedSeries>,
    positions: HashMap<SmolStr, u32>,
    removals: u64,
}

impl Roster {
    #[inline]
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).map(|&position| position as usize)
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

    #[inline(always)]
    pub(super) fn edit(&mut self, position: usize) -> &mut Series {
        edit(&mut self.all[position])
    }

    pub(super) fn all_mut(&mut self) -> &mut [SharedSeries] {
        &mut self.all
    }

    pub(super) fn insert(&mut self, series: SharedSeries) -> usize {
        self.remove(series.track().name());
        self.positions.insert(series.track().name().clone(), self.all.len() as u32);
        self.all.push(series);
        self.all.len() - 1
    }

    /// Takes back the latest insertion, which moves no other series.
    pub(super) fn remove_newest(&mut self) {
        if let Some(series) = self.all.pop() {
            self.positions.remove(series.track().name());
        }
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<SharedSeries> {
        let position = self.positions.remove(name)?;
        let removed = self.all.swap_remove(position as usize);
        if let Some(moved) = self.all.get(position as usize) {
            self.positions.insert(moved.track().name().clone(), position);
        }
        self.removals += 1;
        Some(removed)
    }
}
