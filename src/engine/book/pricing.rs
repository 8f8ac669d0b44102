//! How a member's change becomes a loss of money.

use crate::{engine::Series, record::MAX_MAGNITUDE};

/// Up to this change, [`small_return`] is as exact as `exp_m1`.
const SMALL_CHANGE: f64 = 0.25;

#[derive(Debug, Clone, Copy)]
pub struct Pricing {
    pub is_relative: bool,
    /// The loss for each unit of change: −1 for a long series. A positive position is on the series' own `side`.
    pub sign: f64,
}

impl Pricing {
    pub fn of(member: Option<&Series>) -> Self {
        let is_relative = member.is_some_and(|member| member.sampling().is_relative(member.risk.kind()));
        Self { is_relative, sign: member.map_or(0.0, |member| member.sampling().side.loss(1.0)) }
    }

    /// The loss for each unit of money, when the member and its exchange rate change by that much.
    pub fn unit_loss(self, change: f64, fx_change: f64) -> f64 {
        let gain = match self.is_relative {
            true if (change + fx_change).abs() <= SMALL_CHANGE => small_return(change + fx_change),
            true => (change + fx_change).exp_m1(),
            false if fx_change == 0.0 || change == 0.0 => change,
            false => change * fx_change.exp(),
        };
        self.sign * gain.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    }

    /// [`Self::unit_loss`] for each of `changes`.
    pub fn unit_losses(self, changes: &[f64], fx_changes: Option<&[f64]>) -> Vec<f64> {
        match (self.is_relative, fx_changes) {
            (false, Some(fx)) => changes.iter().zip(fx).map(|(&own, &fx)| self.unit_loss(own, fx)).collect(),
            (false, None) => changes.iter().map(|&change| self.unit_loss(change, 0.0)).collect(),
            (true, Some(fx)) => {
                self.relative_losses(&changes.iter().zip(fx).map(|(own, fx)| own + fx).collect::<Vec<_>>())
            }
            (true, None) => self.relative_losses(changes),
        }
    }

    /// Takes every change for small and then mends the few that are not, because a loop without a branch vectorizes.
    fn relative_losses(self, changes: &[f64]) -> Vec<f64> {
        let mut losses: Vec<f64> = changes.iter().map(|&change| self.sign * small_return(change)).collect();
        if changes.iter().fold(false, |any, change| any | (change.abs() > SMALL_CHANGE)) {
            let large = losses.iter_mut().zip(changes).filter(|(_, change)| change.abs() > SMALL_CHANGE);
            large.for_each(|(loss, &change)| *loss = self.unit_loss(change, 0.0));
        }
        losses
    }
}

/// The simple return for a small logarithmic one, by its Taylor series, which is several times quicker than `exp_m1`.
#[inline]
fn small_return(change: f64) -> f64 {
    let square = change * change;
    let odd = [39_916_800.0, 362_880.0, 5040.0, 120.0, 6.0];
    let even = [479_001_600.0, 3_628_800.0, 40_320.0, 720.0, 24.0, 2.0];
    let sum = |factorials: &[f64]| factorials.iter().fold(0.0, |sum, factorial| (sum + 1.0 / factorial) * square);
    change + (change * sum(&odd) + sum(&even))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_is_the_simple_return_to_the_last_digits_alone_and_among_others() {
        let long = Pricing { is_relative: true, sign: -1.0 };
        let changes: Vec<f64> = (-700..700).map(|step| f64::from(step) / 1000.0).chain([1e-300, -1e-9]).collect();
        for (&change, loss) in changes.iter().zip(long.unit_losses(&changes, None)) {
            assert_eq!(loss, long.unit_loss(change, 0.0));
            assert!((loss + change.exp_m1()).abs() <= 2.0 * f64::EPSILON * loss.abs(), "{change}");
        }
    }
}
