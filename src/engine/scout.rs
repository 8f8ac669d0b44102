//! Runs ahead of a delivery and asks for memory: a track, then what it points to, and then what that points to.

use super::{
    SharedSeries, Track,
    relay::{Item, News},
};
use crate::stats::cache::Depth;

/// Memory is asked for in steps of this many items. A page that is not at hand stalls the asking, so stalls must overlap.
const STRIDE: usize = 32;

pub struct Scout {
    /// A bit for each item of the coming stride, set if its loss will change a window's tail.
    busy: u32,
}

impl Scout {
    pub fn set_out(all: &[SharedSeries], waiting: &[Item]) -> Self {
        waiting.iter().take(2 * STRIDE).filter_map(|item| loss_in(all, item)).for_each(|(track, _)| track.prefetch());
        Self { busy: look_into(all, waiting) }
    }

    /// Call before the item at `index` is delivered.
    #[inline(always)]
    pub fn advance(&mut self, all: &[SharedSeries], waiting: &[Item], index: usize) {
        if index.is_multiple_of(STRIDE) {
            self.take_stride(all, &waiting[index..]);
        }
        if let Some((track, _)) = waiting.get(index + 2 * STRIDE).and_then(|item| loss_in(all, item)) {
            track.prefetch();
        }
    }

    #[inline(never)]
    fn take_stride(&mut self, all: &[SharedSeries], ahead: &[Item]) {
        prefetch_tails(all, ahead, self.busy, Depth::Far);
        self.busy = look_into(all, ahead.get(STRIDE..).unwrap_or_default());
    }
}

/// Asks for what the tracks of the first stride point to, and returns which of them are busy.
fn look_into(all: &[SharedSeries], items: &[Item]) -> u32 {
    let mut busy = 0;
    for (index, item) in items.iter().take(STRIDE).enumerate() {
        busy |= u32::from(loss_in(all, item).is_some_and(|(track, loss)| track.prefetch_for(loss))) << index;
    }
    prefetch_tails(all, items, busy, Depth::Near);
    busy
}

fn prefetch_tails(all: &[SharedSeries], items: &[Item], mut busy: u32, depth: Depth) {
    while let Some((track, loss)) =
        items.get(busy.trailing_zeros() as usize).filter(|_| busy != 0).and_then(|item| loss_in(all, item))
    {
        track.prefetch_tails(loss, depth);
        busy &= busy - 1;
    }
}

#[inline(always)]
fn loss_in<'a>(all: &'a [SharedSeries], item: &Item) -> Option<(&'a Track, f64)> {
    match item {
        (origin, News::Loss(loss)) => Some((all[origin.position as usize].track(), loss.loss)),
        _ => None,
    }
}
