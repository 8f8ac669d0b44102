//! Simulated records, and what a replay makes of them.

use serde_json::{Value, json};
use tailwatch::sim::Model;

use super::{Scratch, json_lines, succeeds};

/// JSON lines of daily returns, in order of time.
pub struct History(pub Vec<String>);

impl History {
    /// `scale` takes the series' index and the day.
    pub fn new(series: usize, days: usize, scale: impl Fn(usize, usize) -> f64) -> Self {
        let mut noise = Model::t4().start(series as u64);
        let line = |index: usize| {
            let (day, series) = (index / series, index % series);
            let value = 0.01 * scale(series, day) * noise.draw();
            json!({ "series": format!("S{series}"), "time": 1_000_080_000 + 86_400 * day, "return": value }).to_string()
                + "\n"
        };
        Self((0..series * days).map(line).collect())
    }

    /// Every series' risk quadruples two thirds of the way through.
    pub fn with_breaks(series: usize, days: usize) -> Self {
        Self::new(series, days, |_, day| if 3 * day < 2 * days { 1.0 } else { 4.0 })
    }

    pub fn text(&self) -> String {
        self.0.concat()
    }

    pub fn replayed_events(&self) -> Vec<Value> {
        let scratch = Scratch::new();
        let events =
            json_lines(&succeeds(&["replay", &scratch.write("history.jsonl", self.text()), "--format", "json"]));
        assert!(events.iter().any(|event| event["event"] == "es_break"), "a history without a break proves little");
        events
    }

    /// The last row of each series.
    pub fn replayed_estimates(&self) -> Vec<Vec<String>> {
        let scratch = Scratch::new();
        scratch.estimates(&[&scratch.write("history.jsonl", self.text()), "--every", "1000000"])
    }
}

/// `views` are from `/api/v1/series`.
#[track_caller]
pub fn assert_same_estimates(views: &[Value], history: &History) {
    let rows = history.replayed_estimates();
    assert_eq!(views.len(), rows.len());
    for row in &rows {
        let view = views.iter().find(|view| view["series"] == row[1]).unwrap();
        assert_eq!(view["observations"], history.0.len() / rows.len(), "{}", row[1]);
        for (field, written) in ["var", "es", "es_lower", "es_upper"].into_iter().zip(&row[3..]) {
            assert_eq!(view["levels"][0][field].as_f64(), written.parse().ok(), "{field} of {}", row[1]);
        }
    }
}
