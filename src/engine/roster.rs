//! Every series, by name and by position.
//!
//! A series is shared with its readers and copied only if it changes while one holds it, so that neither a scrape nor
//! a snapshot stops ingestion.

use triomphe::Arc;

use super::{Series, index::Index};

pub type SharedSeries = Arc<Series>;

/// Copies the series first, if a reader holds it. `Arc::make_mut` alone would cost every record a call.
#[inline(always)]
pub fn edit(series: &mut SharedSeries) -> &mut Series {
    if !series.is_unique() {
        copy(series);
    }
    Arc::get_mut(series).expect("nobody else holds it")
}

#[cold]
fn copy(series: &mut SharedSeries) {
    Arc::make_mut(series);
}

#[derive(Debug, Default)]
pub struct Roster {
    all: Vec<SharedSeries>,
    positions: Index,
    removals: u64,
}

impl Roster {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).map(|position| position as usize)
    }

    /// As [`Self::position`], and quicker if that is `last` or the one after.
    #[inline(always)]
    pub(super) fn position_near(&self, name: &str, last: u32) -> Option<u32> {
        self.positions.get_near(name, last)
    }

    pub fn get(&self, name: &str) -> Option<&SharedSeries> {
        self.position(name).map(|position| &self.all[position])
    }

    pub fn all(&self) -> &[SharedSeries] {
        &self.all
    }

    /// All in order, for a look at their samplers and liveness.
    pub(super) fn scan(&self) -> impl Iterator<Item = &Series> {
        self.all.iter().enumerate().map(|(position, series)| {
            self.all.get(position + 16).into_iter().for_each(|ahead| ahead.prefetch_sampler());
            &**series
        })
    }

    /// While this stays the same, so does every series' position.
    pub fn removals(&self) -> u64 {
        self.removals
    }

    #[inline(always)]
    pub(super) fn edit(&mut self, position: usize) -> &mut Series {
        edit(&mut self.all[position])
    }

    pub(super) fn insert(&mut self, series: SharedSeries) -> usize {
        self.remove(series.track().name());
        self.positions.push(series.track().name());
        self.all.push(series);
        self.all.len() - 1
    }

    /// Takes back the latest insertion, which moves no other series.
    pub(super) fn remove_newest(&mut self) {
        if let Some(series) = self.all.pop() {
            self.positions.swap_remove(series.track().name());
        }
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<SharedSeries> {
        let position = self.positions.swap_remove(name)?;
        let removed = self.all.swap_remove(position as usize);
        self.removals += 1;
        Some(removed)
    }
}

impl AsMut<[SharedSeries]> for Roster {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut [SharedSeries] {
        &mut self.all
    }
}
