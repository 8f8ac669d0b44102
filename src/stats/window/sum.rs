//! A running sum that values can leave without a trace.

/// A sum in twice the precision of `f64`, which knows when that has stopped being enough.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sum {
    rounded: f64,
    error: f64,
    peak: f64,
}

impl Sum {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        values.for_each(|value| sum.add(value));
        Self { peak: sum.rounded.abs(), ..sum }
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        let (rounded, error) = two_sum(self.rounded, value);
        self.rounded = rounded;
        self.error += error;
        if rounded.abs() > self.peak {
            self.peak = rounded.abs();
        }
    }

    /// Whether far larger values have passed through, so that their rounding could show.
    pub fn has_residue(&self) -> bool {
        self.peak > self.rounded.abs() * 65536.0
    }

    /// The sum less `count` times `base`. It is exactly zero when all `count` values equal `base`.
    pub fn excess_over(&self, base: f64, count: usize) -> f64 {
        let (rounded, error) = two_sum(self.rounded, self.error);
        base.mul_add(-(count as f64), rounded) + error
    }
}

/// The rounded sum and exactly what rounding lost.
#[inline]
fn two_sum(left: f64, right: f64) -> (f64, f64) {
    let sum = left + right;
    let right_part = sum - left;
    (sum, (left - (sum - right_part)) + (right - right_part))
}
