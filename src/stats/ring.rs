//! The most recent values of a stream, in bounded memory.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use triomphe::Arc;

/// Values are moved to the shared part this many at a time.
const FRESH: usize = 64;

/// Grows as values come, never past its capacity, and then forgets the oldest.
///
/// A clone shares all but the newest few values with the original. While it does, new values pile up beside the shared
/// ones, so a reader that holds a clone for a moment costs no copy.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Stored<T>", into = "Stored<T>")]
pub struct Ring<T: Copy> {
    fresh: Vec<T>,
    shared: Arc<VecDeque<T>>,
    capacity: usize,
}

impl<T: Copy> Ring<T> {
    pub fn new(capacity: usize) -> Self {
        Self::of(capacity, Vec::new())
    }

    /// Holds the last `capacity` of `values`.
    pub fn of(capacity: usize, mut values: Vec<T>) -> Self {
        values.drain(..values.len().saturating_sub(capacity));
        values.shrink_to(capacity);
        Self { fresh: Vec::new(), shared: Arc::new(values.into()), capacity }
    }

    #[inline]
    pub fn push(&mut self, value: T) {
        if self.fresh.len() == self.fresh.capacity() {
            return self.make_room_for(value);
        }
        self.fresh.push(value);
    }

    #[cold]
    fn make_room_for(&mut self, value: T) {
        if self.fresh.len() >= FRESH && (self.shared.is_unique() || self.fresh.len() >= self.capacity) {
            self.share_fresh();
        }
        let len = self.fresh.len();
        self.fresh.reserve_exact(if len < FRESH { FRESH - len } else { len });
        self.fresh.push(value);
    }

    fn share_fresh(&mut self) {
        let (shared, fresh) = (Arc::make_mut(&mut self.shared), last(&self.fresh, self.capacity));
        shared.drain(..(shared.len() + fresh.len()).saturating_sub(self.capacity));
        let len = shared.len() + fresh.len();
        if len > shared.capacity() {
            // Few steps, because many series outgrow a size together and leave its memory unused.
            let room = if len <= 256 { 256 } else { 64 * len };
            shared.reserve_exact(room.min(self.capacity) - shared.len());
        }
        shared.extend(fresh);
        self.fresh.clear();
        self.fresh.shrink_to(FRESH);
    }

    pub fn len(&self) -> usize {
        self.capacity.min(self.shared.len() + self.fresh.len())
    }

    pub fn is_empty(&self) -> bool {
        self.newest_one().is_none()
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub fn newest_one(&self) -> Option<T> {
        self.fresh.last().or_else(|| self.shared.back()).copied()
    }

    /// The newest `count` values, or all if there are fewer, oldest first.
    pub fn newest(&self, count: usize) -> impl DoubleEndedIterator<Item = T> + Clone {
        self.newest_slices(count).into_iter().flatten().copied()
    }

    /// [`Self::newest`] as the runs that it occupies. Where they are cut is arbitrary.
    pub fn newest_slices(&self, count: usize) -> [&[T]; 3] {
        let (count, (older, newer)) = (count.min(self.capacity), self.shared.as_slices());
        let fresh = last(&self.fresh, count);
        let newer = last(newer, count - fresh.len());
        [last(older, count - fresh.len() - newer.len()), newer, fresh]
    }
}

fn last<T>(values: &[T], count: usize) -> &[T] {
    &values[values.len().saturating_sub(count)..]
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    values: Vec<T>,
    /// Where the values begin. They go round from there.
    oldest: usize,
    capacity: usize,
}

impl<T: Copy> From<Ring<T>> for Stored<T> {
    fn from(ring: Ring<T>) -> Self {
        Self { values: ring.newest_slices(usize::MAX).concat(), oldest: 0, capacity: ring.capacity }
    }
}

impl<T: Copy> From<Stored<T>> for Ring<T> {
    fn from(Stored { mut values, oldest, capacity }: Stored<T>) -> Self {
        values.rotate_left(oldest);
        Self::of(capacity, values)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_ring_and_its_clones_each_keep_their_own_newest_values() {
        let mut random = crate::sim::generator(2);
        for capacity in [1, 5, 64, 65, 300, 1100] {
            let (mut ring, mut all, mut held) = (Ring::new(capacity), Vec::new(), None);
            for value in 0..6000 {
                ring.push(value);
                all.push(value);
                if random.random_ratio(1, 500) {
                    held = random.random_bool(0.7).then(|| (ring.clone(), last(&all, capacity).to_vec()));
                }
                let count = random.random_range(0..2 * capacity);
                assert_eq!(ring.newest_slices(count).concat(), last(&all, count.min(capacity)));
                assert!(held.iter().all(|(clone, then)| clone.newest_slices(usize::MAX).concat() == *then));
                assert!(ring.shared.capacity() <= capacity && ring.fresh.len() <= 2 * capacity.max(FRESH));
            }
        }
    }

    #[test]
    fn stored_values_go_round_from_the_oldest() {
        let ring: Ring<u8> =
            serde_json::from_str(r#"{"values": [4, 5, 1, 2, 3], "oldest": 2, "capacity": 5}"#).unwrap();
        assert_eq!(ring.newest_slices(5).concat(), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn a_clone_that_is_held_for_a_while_costs_no_copy() {
        let mut ring = Ring::of(1000, vec![0.0; 1000]);
        let held = ring.clone();
        (0..900).for_each(|_| ring.push(1.0));
        assert!(Arc::ptr_eq(&ring.shared, &held.shared));
    }
}
