//! Arithmetic that the compiler can vectorize, and that rounds alike on every processor.

use std::{iter::Sum, ops::AddAssign};

const LANES: usize = 8;

/// Quicker than `max`, which must look out for NaN.
pub fn larger<T: PartialOrd>(left: T, right: T) -> T {
    if left > right { left } else { right }
}

pub fn smaller<T: PartialOrd>(left: T, right: T) -> T {
    if left < right { left } else { right }
}

pub fn within(value: f64, bound: f64) -> f64 {
    smaller(larger(value, -bound), bound)
}

/// One over `unit`. It is finite for a unit of zero, so that no distance is still none and any other is huge.
pub fn per(unit: f32) -> f32 {
    smaller(unit.recip(), f32::MAX)
}

pub fn mean(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    sum_of_pairs(values, values, |value, _| term(value)) / values.len() as f32
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    sum_of_pairs(left, right, |left, right| left * right)
}

/// The sum of `term` over the values at the same index, up to the end of the shorter slice.
pub fn sum_of_pairs<T: Copy + Default + AddAssign + Sum>(left: &[T], right: &[T], term: impl Fn(T, T) -> T) -> T {
    let len = left.len().min(right.len());
    let [(left, left_rest), (right, right_rest)] = [left, right].map(|values| values[..len].as_chunks::<LANES>());
    let mut sums = [T::default(); LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            sums[lane] += term(left[lane], right[lane]);
        }
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(&left, &right)| term(left, right))).sum()
}
