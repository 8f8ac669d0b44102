//! Single losses far beyond ES. One loss cannot prove a break, so it is reported for what it is, at once.

use super::{Arrival, Track};
use crate::{
    engine::{Detail, Monitor, Observer, Shock},
    returns::{Gap, Jump, Loss, split_like},
    stats::Risk,
    time::Time,
};

/// A gap is allowed the square root of its length in spacings, but no more than this: markets move less when closed.
const MOST_GAP_ALLOWANCE: f64 = 6.0;

impl Track {
    /// `allowance` is how many times the usual a loss at that time may be.
    #[inline(never)]
    pub(super) fn check_shock(&mut self, step: Loss, allowance: f64, arrival: Arrival, observer: &mut impl Observer) {
        if let Some(shock) = self.shock(step, allowance) {
            self.raise_shock(step.time, shock, arrival, observer);
        }
    }

    pub(in crate::engine) fn observe_gap(&mut self, gap: Gap, arrival: Arrival, observer: &mut impl Observer) {
        let Gap { loss: step, since, looks_like_reset } = gap;
        if arrival.warm_start {
            return;
        }
        observer.event(self.event(step.time, Detail::Gap { loss: step.loss, since }));
        if looks_like_reset {
            let advice = "the running total went back to about zero on a new day: set daily_reset".to_owned();
            return observer.event(self.event(step.time, Detail::Warning { cause: "looks_like_reset".into(), advice }));
        }
        let spacings = self.horizon.map_or(1.0, |horizon| (step.time - since).seconds() / horizon.seconds());
        if let Some(shock) =
            self.shock(step, spacings.sqrt().clamp(1.0, MOST_GAP_ALLOWANCE)).filter(|_| !step.announced)
        {
            self.raise_shock(step.time, Shock { gap: true, ..shock }, arrival, observer);
        }
    }

    pub(in crate::engine) fn observe_jump(&mut self, jump: Jump, arrival: Arrival, observer: &mut impl Observer) {
        let monitor = self.highest_warm().map_or(&self.monitors[0], |(monitor, _)| monitor);
        let (level, es) = (monitor.level(), monitor.risk().map(|risk| risk.es));
        let split_like = split_like(jump.price_ratio);
        if !arrival.warm_start {
            let shock = Shock { level, loss: jump.loss, es, unconfirmed: true, gap: false, split_like };
            self.raise_shock(jump.time, shock, arrival, observer);
        }
    }

    fn highest_warm(&self) -> Option<(&Monitor, Risk)> {
        let warm = self.monitors.iter().filter_map(|monitor| Some((monitor, monitor.risk()?)));
        warm.max_by(|left, right| left.0.level().get().total_cmp(&right.0.level().get()))
    }

    fn shock(&self, step: Loss, allowance: f64) -> Option<Shock> {
        let (monitor, Risk { var, es }) = self.highest_warm()?;
        let multiple = self.settings.shock_multiple;
        // Where losses are the exception, ES is near zero and gives no scale. The depth of the tail does.
        let bar = if var > 0.0 { multiple * es } else { (es + 4.0 * multiple * (es - var)).max(0.0) };
        if step.loss <= allowance * bar {
            return None;
        }
        // During an alarm the rolling figure lags, and every bad day would be a shock.
        let open = monitor.alarm(Time::MAX);
        if open.is_some_and(|alarm| step.loss <= allowance * multiple * alarm.evidence.es_after) {
            return None;
        }
        let split_like = step.price_ratio.and_then(split_like);
        Some(Shock {
            level: monitor.level(),
            loss: step.loss,
            es: Some(es),
            unconfirmed: false,
            gap: false,
            split_like,
        })
    }

    fn raise_shock(&mut self, time: Time, shock: Shock, arrival: Arrival, observer: &mut impl Observer) {
        self.shocks += 1;
        self.last_shock = arrival.clock;
        observer.event(self.event(time, Detail::TailShock(shock)));
    }
}
