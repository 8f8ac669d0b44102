//! Finds a sample's few largest values without ordering the rest.

use super::arithmetic::{larger, smaller};

/// Below this many values for each one that is wanted, sifting saves nothing.
const WORTH_SIFTING: usize = 8;

/// The `count` largest of `values` after `turn`, among some others, in no order. No value may be NaN.
pub fn with_largest<T: Copy + PartialOrd>(values: &[T], count: usize, turn: impl Fn(T) -> T) -> Vec<T> {
    // The largest of each of so many groups are that many values, so the least of them is a floor for those wanted.
    let groups = count.next_multiple_of(8);
    if count == 0 || values.len() < WORTH_SIFTING * groups {
        return values.iter().map(|&value| turn(value)).collect();
    }
    let mut largest: Vec<T> = values[..groups].iter().map(|&value| turn(value)).collect();
    for row in values.chunks_exact(groups) {
        for (largest, value) in largest.iter_mut().zip(row.iter().map(|&value| turn(value))) {
            *largest = larger(value, *largest);
        }
    }
    let floor = largest.iter().fold(largest[0], |least, &value| smaller(value, least));
    at_least(values, floor, turn, WORTH_SIFTING * groups)
}

/// The `values` that after `turn` are at least `floor`, in no order. About `expected` are.
pub fn at_least<T: Copy + PartialOrd>(values: &[T], floor: T, turn: impl Fn(T) -> T, expected: usize) -> Vec<T> {
    let mut kept = Vec::with_capacity(expected);
    let (runs, rest) = values.as_chunks::<32>();
    kept.extend(rest.iter().map(|&value| turn(value)).filter(|&value| value >= floor));
    for run in runs {
        // Gathering the comparisons as bits lets the compiler vectorize them.
        let mut bits =
            run.iter().zip(0..).fold(0u32, |bits, (&value, bit)| bits | u32::from(turn(value) >= floor) << bit);
        while bits != 0 {
            kept.push(turn(run[bits.trailing_zeros() as usize]));
            bits &= bits - 1;
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_largest_are_among_those_kept_whatever_the_ties_and_the_order() {
        let mut random = crate::sim::generator(6);
        for _ in 0..300 {
            let (len, range) = (random.random_range(1..1500), [2, 50, 100_000][random.random_range(0..3)]);
            let mut values: Vec<i32> = (0..len).map(|_| random.random_range(0..range)).collect();
            if random.random_bool(0.3) {
                values.sort_unstable();
            }
            let count = random.random_range(1..=len.min(70));
            let mut kept = with_largest(&values, count, |value| -value);
            kept.sort_unstable();
            values.sort_unstable();
            assert!(kept.iter().rev().take(count).map(|value| -value).eq(values.into_iter().take(count)));
        }
    }
}
