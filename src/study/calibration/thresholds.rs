//! The detector's thresholds: the height that its statistic passes once per budget on the worst quiet model.

use super::Row;
use crate::{
    sim::{Model, quiet_models},
    stats::detector::{Detector, DetectorSettings, Direction, thresholds::BUDGET_POWERS},
    study::{Effort, exceeded_by},
};

const REFERENCES: [usize; 9] = [10, 30, 100, 250, 500, 1000, 2000, 4000, 10_000];
const RUN_LEN: usize = 500_000;
/// For each budget, a passing is counted once in this many of the shortest blocks.
const BLOCKS: [usize; 5] = [1, 10, 25, 25, 25];
const SHORTEST_BLOCK: usize = 20;
/// The share of each budget that is aimed at, for rises and for falls. The largest budgets rest on few passings, so
/// they keep more in hand. So do falls, because a false rise is often followed by one.
const AIMS: [[f64; 5]; 2] = [[0.9, 0.9, 0.9, 0.8, 0.6], [0.33; 5]];

/// For rises and then falls, at each budget.
pub fn thresholds(model: Model, reference: usize, effort: Effort) -> [[f64; 5]; 2] {
    let runs = effort.repeat(if reference < 250 { 8 } else { 48 }, "thresholds", |seed| {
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
            let blocks = peaks
                .chunks(BLOCKS[column])
                .map(|block| block.iter().map(|peak| f64::from(peak[side])).fold(0.0, f64::max));
            let per_block = (BLOCKS[column] * SHORTEST_BLOCK) as f64 / 10f64.powf(BUDGET_POWERS[column]);
            exceeded_by(&mut blocks.collect::<Vec<_>>(), AIMS[side][column] * per_block)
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
