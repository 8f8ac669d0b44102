//! Tables that `tailwatch study calibrate` simulates, and interpolation in them.
//!
//! Each line of a table is a key, a position such as a sample's size, and the values there.

use std::sync::LazyLock;

pub static BANDS: LazyLock<Simulated> = LazyLock::new(|| Simulated::parse(include_str!("bands.txt")));
pub static TESTS: LazyLock<Simulated> = LazyLock::new(|| Simulated::parse(include_str!("tests.txt")));
pub static THRESHOLDS: LazyLock<Simulated> = LazyLock::new(|| Simulated::parse(include_str!("thresholds.txt")));

pub struct Simulated(Vec<(&'static str, Vec<Row>)>);

struct Row {
    log_position: f64,
    values: Vec<f64>,
}

impl Simulated {
    fn parse(text: &'static str) -> Self {
        let lines: Vec<_> =
            text.lines().filter_map(|line| line.split_once(' ').filter(|_| !line.starts_with('#'))).collect();
        let row = |(_, numbers): &(&str, &str)| {
            let mut values: Vec<f64> =
                numbers.split_whitespace().map(|number| number.parse().expect("a table holds numbers")).collect();
            Row { log_position: values.remove(0).ln(), values }
        };
        Self(
            lines
                .chunk_by(|left, right| left.0 == right.0)
                .map(|same| (same[0].0, same.iter().map(row).collect()))
                .collect(),
        )
    }

    /// Linear in the log of the position between two rows, and constant beyond the first and the last.
    pub fn at<const N: usize>(&self, key: &str, position: f64) -> [f64; N] {
        let rows = &self.0.iter().find(|group| group.0 == key).expect("the table has every key").1;
        let wanted = position.ln();
        let next = rows.partition_point(|row| row.log_position < wanted);
        let (low, high) = (&rows[next.saturating_sub(1)], &rows[next.min(rows.len() - 1)]);
        let span = high.log_position - low.log_position;
        let share = if span > 0.0 { (wanted - low.log_position) / span } else { 0.0 };
        std::array::from_fn(|index| low.values[index] + share * (high.values[index] - low.values[index]))
    }
}

/// The broken line through rising `xs`, carried on straight past both ends.
pub fn along(xs: &[f64], ys: &[f64], x: f64) -> f64 {
    let next = xs.partition_point(|&knot| knot < x).clamp(1, xs.len() - 1);
    ys[next - 1] + (x - xs[next - 1]) * (ys[next] - ys[next - 1]) / (xs[next] - xs[next - 1])
}
