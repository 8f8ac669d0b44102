//! The two symmetric bands of Fan, Glynn and Pelger. Both are asymptotic, and cover too little with few tail points.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Band, Bands, Confidence};
use crate::stats::{Level, Risk, prefix::Scanner};

const SECTIONS: usize = 10;

/// Two-sided points of W(1) over the root mean square of its bridge (Lobato 2001).
const BRIDGE_MULTIPLIERS: [f64; 3] = [5.323, 6.747, 10.017];

/// Student's t on the estimates of ten sections, centred on the whole sample's estimate.
pub fn sectioning(losses: &[f64], risk: Risk, level: Level, confidence: Confidence) -> Bands {
    let (n, sections) = (losses.len(), SECTIONS.min(losses.len()));
    let Ok(student) = StudentsT::new(0.0, 1.0, sections as f64 - 1.0) else { return Spread::around(risk).bands(0.0) };
    let mut losses = losses.to_vec();
    let mut spread = Spread::around(risk);
    let weight = 1.0 / (sections * (sections - 1)) as f64;
    for section in 0..sections {
        let part = &mut losses[section * n / sections..(section + 1) * n / sections];
        spread.add(Risk::of(part, level).expect("no section is empty"), weight);
    }
    spread.bands(student.inverse_cdf(0.5 + confidence.get() / 2.0))
}

/// The paper's equation (7): the normalizer is the weighted spread of the prefix estimates.
pub fn self_normalized(losses: &[f64], risk: Risk, level: Level, confidence: Confidence) -> Bands {
    let n = losses.len() as f64;
    let mut spread = Spread::around(risk);
    Scanner::default().scan(losses.iter().copied(), level, |prefix| {
        spread.add(prefix.risk(level), (prefix.len as f64).powi(2) / n.powi(3));
    });
    spread.bands(confidence.pick(BRIDGE_MULTIPLIERS))
}

/// Weighted sums of squared distances from an estimate.
struct Spread {
    centre: Risk,
    var: f64,
    es: f64,
}

impl Spread {
    fn around(centre: Risk) -> Self {
        Self { centre, var: 0.0, es: 0.0 }
    }

    fn add(&mut self, risk: Risk, weight: f64) {
        self.var += weight * (risk.var - self.centre.var).powi(2);
        self.es += weight * (risk.es - self.centre.es).powi(2);
    }

    fn bands(self, multiplier: f64) -> Bands {
        let band = |centre: f64, squares: f64| {
            let half = multiplier * squares.sqrt();
            Band { lower: centre - half, upper: centre + half }
        };
        Bands { var: band(self.centre.var, self.var), es: band(self.centre.es, self.es) }
    }
}
