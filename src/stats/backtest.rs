//! Backtests of each loss against the VaR and ES forecast made just before it.
//!
//! An exception is a loss above its VaR. Kupiec's test asks whether exceptions come at the rate 1 − p,
//! Christoffersen's whether one makes the next more likely; both use the χ² limit, which is rough when only a few
//! are expected. The ES test is Acerbi and Székely's Z₂, which is 0 on average and negative when ES is too low.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use statrs::{
    distribution::{Binomial, DiscreteCDF},
    function::erf::erfc,
};

use super::{Level, Risk, forecast::MeanFz0};

/// The length of the rolling backtest, in forecasts.
pub const RECENT: u64 = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Zone {
    Green,
    Amber,
    Red,
}

impl Zone {
    pub fn name(self) -> &'static str {
        ["green", "amber", "red"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Verdict {
    pub forecasts: u64,
    pub exceptions: u64,
    pub expected: f64,
    pub zone: Zone,
    pub kupiec_p_value: f64,
    pub christoffersen_p_value: f64,
    /// `None` if an exception met an ES of zero or less.
    pub es_z2: Option<f64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Exception {
    forecast: u64,
    /// The loss over its ES, or NaN.
    severity: f64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    exceptions: u64,
    /// Exceptions straight after another.
    repeats: u64,
    severity: f64,
    first: u64,
    last: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Backtest {
    forecasts: u64,
    /// Boxed, to keep the hot struct small.
    exceptions: Box<Exceptions>,
    #[serde(default)]
    score: MeanFz0,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Exceptions {
    overall: Tally,
    recent: VecDeque<Exception>,
}

impl Backtest {
    #[inline]
    pub fn observe(&mut self, loss: f64, forecast: Risk) {
        self.forecasts += 1;
        self.score.observe(loss, forecast);
        if loss > forecast.var {
            self.add_exception(if forecast.es > 0.0 { loss / forecast.es } else { f64::NAN });
        }
    }

    #[inline(never)]
    fn add_exception(&mut self, severity: f64) {
        let exception = Exception { forecast: self.forecasts, severity };
        self.exceptions.overall.add(exception);
        while self.exceptions.recent.front().is_some_and(|old| old.forecast + RECENT <= self.forecasts) {
            self.exceptions.recent.pop_front();
        }
        self.exceptions.recent.push_back(exception);
    }

    pub fn is_empty(&self) -> bool {
        self.forecasts == 0
    }

    /// Call just after an exception. It is quick, and false only where [`Self::recent`] is surely not red, or rests on
    /// too few forecasts to tell anyone.
    pub fn may_be_red(&self, level: Level) -> bool {
        let expected = self.forecasts.min(RECENT) as f64 * level.tail();
        self.forecasts >= RECENT / 2
            && self.exceptions.recent.len() as f64 > expected + 3.0 * (expected * level.get()).sqrt()
    }

    /// Follows a change to the latest part of the past, whose own backtest went from `was` to `is`.
    pub fn correct(&mut self, was: &Self, is: &Self) {
        let shift = |own: u64, was: u64, is: u64| (own + is).saturating_sub(was);
        let forecasts = shift(self.forecasts, was.forecasts, is.forecasts).max(is.forecasts);
        let (own, old, new) = (self.exceptions.overall, was.exceptions.overall, is.exceptions.overall);
        let renumbered =
            |exception: &Exception| Exception { forecast: exception.forecast + forecasts - is.forecasts, ..*exception };
        let recent: VecDeque<_> = is.exceptions.recent.iter().map(renumbered).collect();
        let exceptions = shift(own.exceptions, old.exceptions, new.exceptions).min(forecasts);
        let overall = Tally {
            exceptions,
            repeats: shift(own.repeats, old.repeats, new.repeats).min(exceptions.saturating_sub(1)),
            severity: own.severity - old.severity + new.severity,
            first: own.first,
            last: recent.back().map_or(0, |last| last.forecast),
        };
        self.score.correct(&was.score, &is.score);
        (self.forecasts, *self.exceptions) = (forecasts, Exceptions { overall, recent });
    }

    /// Over the last [`RECENT`] forecasts. `None` before the first.
    pub fn recent(&self, level: Level) -> Option<Verdict> {
        let before = self.forecasts.saturating_sub(RECENT);
        let mut tally = Tally::default();
        self.exceptions
            .recent
            .iter()
            .filter(|exception| exception.forecast > before)
            .for_each(|&exception| tally.add(exception));
        tally.judge(before, self.forecasts, level)
    }

    pub fn overall(&self, level: Level) -> Option<Verdict> {
        self.exceptions.overall.judge(0, self.forecasts, level)
    }

    /// The mean FZ0 score of all the forecasts whose ES was positive. Lower is better.
    pub fn mean_fz0(&self, level: Level) -> Option<f64> {
        self.score.mean(level)
    }
}

impl Tally {
    fn add(&mut self, exception: Exception) {
        if self.exceptions == 0 {
            self.first = exception.forecast;
        } else if self.last + 1 == exception.forecast {
            self.repeats += 1;
        }
        self.exceptions += 1;
        self.severity += exception.severity;
        self.last = exception.forecast;
    }

    /// Judges the forecasts after number `before`, up to number `end`.
    fn judge(&self, before: u64, end: u64, level: Level) -> Option<Verdict> {
        let forecasts = Some(end - before).filter(|&count| count > 0)?;
        let (all, hits) = (forecasts as f64, self.exceptions as f64);
        let expected = all * level.tail();
        let binomial = Binomial::new(level.tail(), forecasts).ok()?;
        let zone = match binomial.cdf(self.exceptions) {
            _ if self.exceptions == 0 => Zone::Green,
            ..0.95 => Zone::Green,
            ..0.9999 => Zone::Amber,
            // Among very few forecasts even one exception is the most that there can be, and proves nothing.
            _ if binomial.sf(self.exceptions - 1) > 0.002 => Zone::Amber,
            _ => Zone::Red,
        };
        let nominal = hits * level.tail().ln() + (all - hits) * level.get().ln();

        let hit_hit = self.repeats as f64;
        let calm_hit = hits - hit_hit - f64::from(self.first == before + 1);
        let hit_calm = hits - hit_hit - f64::from(self.last == end);
        let calm_calm = all - 1.0 - hit_hit - calm_hit - hit_calm;
        let markov = best_fit(calm_hit, calm_calm) + best_fit(hit_hit, hit_calm);

        Some(Verdict {
            forecasts,
            exceptions: self.exceptions,
            expected,
            zone,
            kupiec_p_value: p_value(best_fit(hits, all - hits) - nominal),
            christoffersen_p_value: p_value(markov - best_fit(calm_hit + hit_hit, calm_calm + hit_calm)),
            es_z2: Some(1.0 - self.severity / expected).filter(|z2| z2.is_finite()),
        })
    }
}

/// The log likelihood of the counts at their own rate.
fn best_fit(hits: f64, misses: f64) -> f64 {
    [hits, misses].into_iter().filter(|&count| count > 0.0).map(|count| count * (count / (hits + misses)).ln()).sum()
}

/// Of a likelihood-ratio test with one degree of freedom.
fn p_value(log_ratio: f64) -> f64 {
    erfc(log_ratio.max(0.0).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(forecasts: u64, exception: impl Fn(u64) -> bool) -> Backtest {
        let mut backtest = Backtest::default();
        for index in 0..forecasts {
            backtest.observe(if exception(index) { 3.0 } else { 1.0 }, Risk { var: 1.0, es: 2.0 });
        }
        backtest
    }

    #[test]
    fn the_traffic_light_follows_the_basel_table() {
        for (count, zone) in [(0, Zone::Green), (4, Zone::Green), (5, Zone::Amber), (9, Zone::Amber), (10, Zone::Red)] {
            let verdict = run(250, |index| index < count).recent(Level::new(0.99).unwrap()).unwrap();
            assert_eq!((verdict.exceptions, verdict.zone), (count, zone));
        }
    }

    #[test]
    fn the_tests_match_values_worked_out_independently() {
        let backtest = run(250, |index| [0, 40, 41, 42, 100, 180, 249].contains(&index));
        let verdict = backtest.overall(Level::new(0.99).unwrap()).unwrap();
        assert!((verdict.kupiec_p_value - 0.0190492309).abs() < 1e-8, "{verdict:?}");
        assert!((verdict.christoffersen_p_value - 0.0043383695).abs() < 1e-8, "{verdict:?}");
        assert!((verdict.es_z2.unwrap() - (1.0 - 7.0 * 1.5 / 2.5)).abs() < 1e-12);
    }

    #[test]
    fn a_backtest_stored_without_a_score_opens_and_scores_what_follows() {
        let mut stored = serde_json::to_value(run(100, |index| index == 7)).unwrap();
        stored.as_object_mut().unwrap().remove("score").unwrap();
        let mut backtest: Backtest = serde_json::from_value(stored).unwrap();
        assert_eq!(backtest.mean_fz0(Level::DEFAULT), None);

        backtest.observe(3.0, Risk { var: 1.0, es: 2.0 });
        assert!((backtest.mean_fz0(Level::DEFAULT).unwrap() - (40.0 + 0.5 + 200f64.ln() - 1.0)).abs() < 1e-9);
        assert_eq!(backtest.overall(Level::DEFAULT).unwrap().exceptions, 2);
    }

    #[test]
    fn old_exceptions_leave_the_rolling_test_and_stay_in_the_overall_one() {
        let backtest = run(400, |index| [10, 149, 150, 399].contains(&index));
        assert_eq!(backtest.recent(Level::DEFAULT).unwrap().exceptions, 2);
        assert_eq!(backtest.overall(Level::DEFAULT).unwrap().exceptions, 4);
    }
}
