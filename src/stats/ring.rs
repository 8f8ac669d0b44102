//! The most recent values of a stream, in bounded memory.

use serde::{Deserialize, Serialize};

/// Grows as values come, never past its capacity, and then overwrites the oldest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ring<T> {
    values: Vec<T>,
    /// Where the oldest value is, once the ring is full.
    oldest: usize,
    capacity: usize,
}

impl<T: Copy> Ring<T> {
    pub fn new(capacity: usize) -> Self {
        Self { values: Vec::new(), oldest: 0, capacity }
    }

    /// Holds the last `capacity` of `values`.
    pub fn of(capacity: usize, values: impl IntoIterator<Item = T>) -> Self {
        let mut ring = Self::new(capacity);
        values.into_iter().for_each(|value| ring.push(value));
        ring
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        if self.values.len() < self.capacity {
            return self.grow(value);
        }
        self.values[self.oldest] = value;
        self.oldest = if self.oldest + 1 == self.capacity { 0 } else { self.oldest + 1 };
    }

    /// Asks for the memory that the next push will write.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.values.as_ptr().wrapping_add(if self.values.len() < self.capacity {
            self.values.len()
        } else {
            self.oldest
        }));
    }

    #[inline(never)]
    fn grow(&mut self, value: T) {
        let len = self.values.len();
        if len == self.values.capacity() {
            // Few steps, because many series outgrow a size together and leave its memory unused.
            let more = if len < 512 { 3 * len } else { 31 * len };
            self.values.reserve_exact(more.max(32).min(self.capacity - len));
        }
        self.values.push(value);
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The value pushed `age` pushes before the newest.
    pub fn back_mut(&mut self, age: usize) -> &mut T {
        let index = (self.oldest + self.len() - 1 - age) % self.len();
        &mut self.values[index]
    }

    /// The newest `count` values, or all if there are fewer, oldest first.
    pub fn newest(&self, count: usize) -> impl DoubleEndedIterator<Item = T> + Clone {
        self.newest_slices(count).into_iter().flatten().copied()
    }

    /// [`Self::newest`] as the two runs that it occupies.
    pub fn newest_slices(&self, count: usize) -> [&[T]; 2] {
        let (newer, older) = self.values.split_at(self.oldest);
        let from_older = count.saturating_sub(newer.len()).min(older.len());
        [&older[older.len() - from_older..], &newer[newer.len().saturating_sub(count)..]]
    }
}

/// A hint to bring memory into the cache, which has no other effect.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
