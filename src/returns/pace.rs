//! A series' usual spacing.

use serde::{Deserialize, Serialize};

use crate::{stats::cache::prefetch, time::Span};

const BLOCK: usize = 15;
/// Fewer spacings than this do not say what is unusual.
const ENOUGH: usize = 5;

/// The median of a block of spacings. A block begins at the first spacing that differs from the usual one,
/// so a regular series costs one comparison.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[repr(C)]
pub struct Pace {
    usual: Span,
    filled: u8,
    settled: bool,
    block: Box<[Span; BLOCK]>,
}

impl Pace {
    #[inline]
    pub fn observe(&mut self, spacing: Span) {
        if spacing != self.usual || self.filled > 0 {
            self.collect(spacing);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        if self.filled > 0 {
            prefetch(self.block.as_ptr().wrapping_add(self.filled.into()));
        }
    }

    #[inline(never)]
    fn collect(&mut self, spacing: Span) {
        let filled = usize::from(self.filled) + 1;
        self.block[filled - 1] = spacing;
        let is_mostly_usual = || self.block.iter().filter(|&&spacing| spacing == self.usual).count() > BLOCK / 2;
        if !self.settled || filled == BLOCK && !is_mostly_usual() {
            self.usual = *self.block[..filled].select_nth_unstable((filled - 1) / 2).1;
        }
        self.settled |= filled == BLOCK;
        self.filled = (filled % BLOCK) as u8;
    }

    #[inline]
    pub fn usual(&self) -> Option<Span> {
        (self.usual > Span::ZERO).then_some(self.usual)
    }

    /// Whether there is a usual spacing, and `spacing` is at most `multiple` times that.
    #[inline]
    pub fn expects(&self, spacing: Span, multiple: u32) -> bool {
        self.usual > Span::ZERO && !self.is_beyond(spacing, multiple)
    }

    #[inline]
    fn is_beyond(&self, spacing: Span, multiple: u32) -> bool {
        spacing > self.usual && spacing > self.usual.times(multiple.into())
    }

    /// Whether `spacing` is known to be more than `multiple` times the usual one.
    #[inline]
    pub fn is_exceeded(&self, spacing: Span, multiple: u32) -> bool {
        self.is_beyond(spacing, multiple) && (self.settled || usize::from(self.filled) >= ENOUGH)
    }
}
