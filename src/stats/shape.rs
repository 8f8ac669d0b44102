//! The daily shape of intraday volatility, learned as the days go by.
//!
//! Model: a loss is a stationary value times a factor that depends only on the time of day. The factor of a
//! five-minute slot is its mean absolute loss over that of the median slot. Each day is first divided by its own
//! level, so that a crash day teaches no more than a calm one, and it teaches only the days after it.
//!
//! Shortcuts: factors below 1 are raised to 1, because an error there would magnify losses into false breaks.
//! A session that opens an hour off the previous one is taken for a change of daylight saving time.

use serde::{Deserialize, Serialize};

/// Raise it when the state or its meaning changes, so that a stored one is rebuilt.
pub const VERSION: u32 = 1;

const SECONDS_PER_DAY: i64 = 86_400;
const SLOT_SECONDS: i64 = 300;
const SLOTS: usize = (SECONDS_PER_DAY / SLOT_SECONDS) as usize;
const OVERNIGHT_SECONDS: i64 = 6 * 3600;
/// The weight that a day keeps from one day to the next.
const MEMORY: f32 = 0.97;
/// A slot borrows from its neighbours until it has this many losses.
const POOLED_LOSSES: f32 = 60.0;
/// The most that one slot of one day may count, as a multiple of what was expected.
const SURPRISE_CAP: f32 = 4.0;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Slot {
    /// Absolute losses.
    today: Mean,
    /// Absolute losses, each over the level of its day.
    past: Mean,
    factor: f32,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Mean {
    total: f32,
    count: f32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DailyShape {
    slots: Vec<Slot>,
    day_began: i64,
    session_opened: i64,
    last_seen: i64,
    clock_shift: i64,
}

impl DailyShape {
    /// Times are in seconds since the epoch.
    pub fn new(first: i64) -> Self {
        let slots = vec![Slot { today: Mean::default(), past: Mean::default(), factor: 1.0 }; SLOTS];
        Self { slots, day_began: first, session_opened: first, last_seen: first, clock_shift: 0 }
    }

    /// Learns from a loss, and returns the factor that earlier days gave its time.
    #[inline]
    pub fn observe(&mut self, second: i64, loss: f64) -> f64 {
        if second - self.last_seen >= OVERNIGHT_SECONDS {
            self.open_session(second);
        } else if second - self.day_began >= SECONDS_PER_DAY {
            self.begin_day(second);
        }
        self.last_seen = second;
        let slot = self.slot(second);
        let Slot { today, factor, .. } = &mut self.slots[slot];
        *today = Mean { total: today.total + loss.abs() as f32, count: today.count + 1.0 };
        (*factor).into()
    }

    pub fn factor(&self, second: i64) -> f64 {
        self.slots[self.slot(second)].factor.into()
    }

    fn slot(&self, second: i64) -> usize {
        ((second + self.clock_shift).rem_euclid(SECONDS_PER_DAY) / SLOT_SECONDS) as usize
    }

    fn open_session(&mut self, second: i64) {
        let half_day = SECONDS_PER_DAY / 2;
        let drift = (second - self.session_opened + half_day).rem_euclid(SECONDS_PER_DAY) - half_day;
        if (drift.abs() - 3600).abs() <= SLOT_SECONDS {
            self.clock_shift -= 3600 * drift.signum();
        }
        self.session_opened = second;
        self.begin_day(second);
    }

    #[cold]
    fn begin_day(&mut self, second: i64) {
        self.day_began = second;
        let observed: f32 = self.slots.iter().map(|slot| slot.today.total).sum();
        let expected: f32 = self.slots.iter().map(|slot| slot.today.count * slot.factor).sum();
        for Slot { today, past, factor } in &mut self.slots {
            let Mean { total, count } = std::mem::take(today);
            if observed > 0.0 {
                let relative = (total / observed * expected).min(SURPRISE_CAP * count * *factor);
                *past = Mean { total: MEMORY * past.total + relative, count: MEMORY * past.count + count };
            }
        }
        self.refresh_factors();
    }

    fn refresh_factors(&mut self) {
        let pooled = self.pooled();
        let traded = self.slots.iter().zip(&pooled).filter(|(slot, _)| slot.past.count > 0.0);
        let mut levels: Vec<f32> =
            traded.map(|(_, mean)| mean.total / mean.count).filter(|&level| level > 0.0).collect();
        if levels.is_empty() {
            return;
        }
        let middle = levels.len() / 2;
        let typical = *levels.select_nth_unstable_by(middle, f32::total_cmp).1;
        for (slot, Mean { total, count }) in self.slots.iter_mut().zip(pooled) {
            // Keeps the part of the rise that stands out of the noise, which is about 1/√count on a log scale.
            let (ratio, noise) = (total / count / typical, 4.0 / count);
            // A logarithm is at most its argument less one, which settles most slots without taking it.
            let rise = if (ratio - 1.0).max(0.0).powi(2) > noise { ratio.ln() } else { 0.0 };
            slot.factor = if rise * rise > noise { (rise - noise / rise).exp() } else { 1.0 };
        }
    }

    /// Each slot with as few of its neighbours as give it enough losses.
    fn pooled(&self) -> Vec<Mean> {
        const FURTHEST: usize = SLOTS / 2 - 1;
        // Running totals of the slots, from `FURTHEST` before the first to as many after the last.
        let (mut running, mut sums) = ([[0.0; 2]; SLOTS + 2 * FURTHEST + 1], [0.0f64; 2]);
        let round = self.slots[SLOTS - FURTHEST..].iter().chain(&self.slots).chain(&self.slots[..FURTHEST]);
        for (after, Slot { past, .. }) in running[1..].iter_mut().zip(round) {
            sums = [sums[0] + f64::from(past.total), sums[1] + f64::from(past.count)];
            *after = sums;
        }
        let mut reach = 0usize;
        let pool = |centre: usize| {
            // The slot before had too few losses within one less, and those include all within two less of this one.
            reach = reach.saturating_sub(1);
            loop {
                let (before, after) = (running[centre - reach], running[centre + reach + 1]);
                let pool = Mean { total: (after[0] - before[0]) as f32, count: (after[1] - before[1]) as f32 };
                if pool.count >= POOLED_LOSSES || reach == FURTHEST {
                    return pool;
                }
                reach += 1;
            }
        };
        (FURTHEST..FURTHEST + SLOTS).map(pool).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Model;

    fn learn(days: i64, open: impl Fn(i64) -> i64, scale: impl Fn(f64) -> f64) -> DailyShape {
        let (mut shape, mut noise) = (DailyShape::new(open(0)), Model::t4().start(3));
        for day in 0..days {
            for minute in 0..390 {
                shape.observe(day * SECONDS_PER_DAY + open(day) + 60 * minute, scale(minute as f64) * noise.draw());
            }
        }
        shape
    }

    #[test]
    fn a_busy_open_is_learned_and_follows_daylight_saving_time() {
        let open = |day| if day < 30 { 48_600 } else { 52_200 };
        let shape = learn(31, open, |minute| 1.0 + 2.0 * (-minute / 25.0).exp());
        assert!((2.3..3.4).contains(&shape.factor(52_200)), "{}", shape.factor(52_200));
        assert!(shape.factor(52_200 + 4 * 3600) < 1.15);
    }

    #[test]
    fn each_slot_pools_the_fewest_neighbours_that_have_enough_losses() {
        for (losses, spacing) in [(40, 7000), (900, 3600), (3000, 4100), (9000, 47)] {
            let mut shape = DailyShape::new(0);
            (0..losses).zip(Model::t4().start(1)).for_each(|(index, loss)| _ = shape.observe(index * spacing, loss));
            for (slot, found) in shape.pooled().into_iter().enumerate() {
                let within = |reach: usize| {
                    let near = (SLOTS + slot - reach..=SLOTS + slot + reach).map(|it| shape.slots[it % SLOTS].past);
                    near.fold((0.0, 0.0), |sums, past| (sums.0 + past.total, sums.1 + past.count))
                };
                let (total, count) = (0..SLOTS / 2).map(within).find(|it| it.1 >= POOLED_LOSSES).unwrap_or(within(143));
                assert!((found.total - total).abs() < 1e-3 && (found.count - count).abs() < 1e-3, "{spacing} {slot}");
            }
        }
    }

    #[test]
    fn a_flat_day_stays_flat() {
        let shape = learn(20, |_| 48_600, |_| 1.0);
        let mean = (0..390).map(|minute| shape.factor(48_600 + 60 * minute)).sum::<f64>() / 390.0;
        assert!(mean < 1.02, "{mean}");
    }
}
