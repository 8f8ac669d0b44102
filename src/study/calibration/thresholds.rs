//! The detector's thresholds: the height that its statistic passes once per budget on the worst quiet model.

use super::Row;
use crate::{
    sim::{Model, quiet_models},
    stats::detector::{Detector, DetectorSettings, Direction, thresholds::BUDGET_POWERS},
    study::{Effort, exceeded_by},
};

const REFERENCES: [usize; 8] = [10, 30, 100, 250, 500, 1000, 2000, 10_000];
const RUN_LEN: usize = 500_000;
/// For each budget, the statistic's peak is taken over this many of the shortest blocks.
const BLOCKS: [usize; 5] = [1, 5, 12, 12, 12];
const SHORTEST_BLOCK: usize = 20;
/// The share of each budget that is aimed at, for rises and for falls. The largest budgets rest on few passings, so
/// they keep more in hand. So do falls, because a false rise is often followed by one.
const AIMS: [[f64; 5]; 2] = [[0.85, 0.85, 0.88, 0.75, 0.55], [0.2; 5]];
/// Shorter references aim lower by this factor. They mostly belong to young series, which are fitted less often than here.
const SHORT_AIM: f64 = 0.37;

/// For rises and then falls, at each budget.
pub fn thresholds(model: Model, reference: usize, effort: Effort) -> [[f64; 5]; 2] {
    // The GARCH models are nearly always the worst, so they get most of the runs.
    let is_garch = matches!(model, Model::Garch { memory: 0.5.., .. } | Model::AsymmetricGarch { .. });
    let runs = effort.repeat(if is_garch && reference >= 250 { 48 } else { 3 }, "thresholds", |seed| {
        let mut detector =
            Detector::new(DetectorSettings { reference, warm_up: reference, ..DetectorSettings::default() });
        let mut statistics = model.start(seed).map(|loss| detector.observe_only(loss)).skip(2 * reference);
        let peak = |_| {
            statistics
                .by_ref()
                .take(SHORTEST_BLOCK)
                .fold([0.0f32; 2], |peak, it| [peak[0].max(it[0]), peak[1].max(it[1])])
        };
        (0..RUN_LEN / SHORTEST_BLOCK).map(peak).collect::<Vec<_>>()
    });
    let peaks = runs.concat();
    [0, 1].map(|side| {
        std::array::from_fn(|column| {
            let blocks: Vec<f64> = peaks
                .chunks(BLOCKS[column])
                .map(|block| block.iter().map(|peak| f64::from(peak[side])).fold(0.0, f64::max))
                .collect();
            // A sum stays high for some time after a passing, so only a block above its neighbours counts.
            let summit = |near: &[f64]| if near[1] > near[0] && near[1] >= near[2] { near[1] } else { 0.0 };
            let aim =
                AIMS[side][column] * if reference < DetectorSettings::default().reference { SHORT_AIM } else { 1.0 };
            let per_block = (BLOCKS[column] * SHORTEST_BLOCK) as f64 / 10f64.powf(BUDGET_POWERS[column]);
            exceeded_by(&mut blocks.windows(3).map(summit).collect::<Vec<_>>(), aim * per_block)
        })
    })
}

pub(super) fn rows(effort: Effort) -> Vec<Row> {
    let found = REFERENCES.map(|reference| {
        (
            reference,
            quiet_models().into_iter().map(|(_, model)| thresholds(model, reference, effort)).collect::<Vec<_>>(),
        )
    });
    let row = |direction: Direction, (reference, models): &(usize, Vec<[[f64; 5]; 2]>)| {
        let worst = |column: usize| models.iter().map(|model| model[direction as usize][column]).fold(0.0, f64::max);
        (direction.name().to_owned(), *reference as f64, (0..5).map(worst).collect())
    };
    [Direction::Up, Direction::Down]
        .into_iter()
        .flat_map(|direction| found.iter().map(move |it| row(direction, it)))
        .collect()
}
