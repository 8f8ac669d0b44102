//! The size and power of the retrospective tests, on the paper's designs.

use super::{Effort, Table, calibration, core_models, level, percent, share_true};
use crate::{
    sim::{Model, Noise},
    stats::retro::{Functional, Target, Test},
};

/// The share of `runs` series from `draw` in which a 5% test finds a change.
pub fn rejections(
    test: Test,
    target: Target,
    runs: usize,
    effort: Effort,
    draw: impl Fn(u64) -> Vec<f64> + Sync + Send,
) -> f64 {
    share_true(effort.repeat(runs, "power", |seed| {
        let losses = draw(seed);
        let statistic = test.peak(&losses, target, &mut |_| {}).statistic;
        test.judge(statistic, target.functional, losses.len() as f64 * target.level.tail(), 0.05).reject
    }))
}

pub fn es(p: f64) -> Target {
    Target { functional: Functional::Es, level: level(p) }
}

fn plugin(p: f64) -> Target {
    Target { functional: Functional::PluginEs, level: level(p) }
}

/// Equal stretches under each of the models in turn.
pub fn regimes(models: &[Model], len: usize, seed: u64) -> Vec<f64> {
    let mut process = models[0].start(seed);
    let draw = |index: usize| {
        process.model = models[index * models.len() / len];
        process.draw()
    };
    (0..len).map(draw).collect()
}

pub fn heavy_autoregressive(freedom: f64) -> Model {
    Model::Autoregressive { memory: 0.5, noise: Noise::unscaled_student(freedom) }
}

pub fn tables(effort: Effort) -> Vec<Table> {
    vec![
        size(effort),
        location(effort),
        tail_of_ar(effort),
        tail_of_arch(effort),
        three_regimes(effort),
        limits(effort),
    ]
}

fn size(effort: Effort) -> Table {
    let note =
        format!("Rejections by a 5% test for ES. {} runs each for G, {} for H.", effort.runs(4000), effort.runs(3000));
    let mut table =
        Table::new("Size of the tests", note, ["Test"].into_iter().chain(core_models().map(|model| model.0)));
    for (name, test, runs) in [("G", Test::Single, 4000), ("H", Test::Multiple, 3000)] {
        for (len, p) in [(250, 0.975), (400, 0.9), (1000, 0.975)] {
            let size = |(_, model)| percent(rejections(test, es(p), runs, effort, |seed| regimes(&[model], len, seed)));
            table.push(format!("{name}, n = {len}, level {p}"), core_models().map(size));
        }
    }
    table
}

fn location(effort: Effort) -> Table {
    let note = format!(
        "Rejections by G for a shift halfway through 400 losses, at level 0.9. {} runs each.",
        effort.runs(4000)
    );
    let mut table = Table::new("Power against a shift", note, ["Shift", "ar", "arch", "ar, plug-in", "arch, plug-in"]);
    for shift in [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0] {
        let power = |target, model: Model| {
            let draw = |seed| {
                model
                    .start(seed)
                    .zip(0..400)
                    .map(|(loss, index)| if index < 200 { loss } else { loss + shift })
                    .collect()
            };
            percent(rejections(Test::Single, target, 4000, effort, draw))
        };
        table.push(
            shift,
            [es(0.9), plugin(0.9)]
                .into_iter()
                .flat_map(|target| [power(target, Model::ar()), power(target, Model::arch())]),
        );
    }
    table
}

fn tail_change(title: &str, parameter: &str, values: &[f64], model: fn(f64) -> Model, effort: Effort) -> Table {
    let note = format!(
        "Rejections by G at level 0.95, when the first row's model changes halfway. {} runs each.",
        effort.runs(1000)
    );
    let mut table =
        Table::new(title, note, [parameter, "n = 1000", "n = 2000", "n = 1000, plug-in", "n = 2000, plug-in"]);
    for &value in values {
        let power = |target, len| {
            percent(rejections(Test::Single, target, 1000, effort, |seed| {
                regimes(&[model(values[0]), model(value)], len, seed)
            }))
        };
        table.push(
            value,
            [es(0.95), plugin(0.95)].into_iter().flat_map(|target| [power(target, 1000), power(target, 2000)]),
        );
    }
    table
}

const FREEDOMS: [f64; 6] = [16.5, 8.0, 5.0, 3.5, 2.5, 2.1];

fn tail_of_ar(effort: Effort) -> Table {
    tail_change("Power against heavier noise", "Degrees of freedom", &FREEDOMS, heavy_autoregressive, effort)
}

fn tail_of_arch(effort: Effort) -> Table {
    let arch = |reaction| Model::Garch { base: 1.0, reaction, memory: 0.0, noise: Noise::Normal };
    tail_change("Power against stronger ARCH", "ARCH coefficient", &[0.2, 0.4, 0.6, 0.8, 0.95], arch, effort)
}

fn three_regimes(effort: Effort) -> Table {
    let note = format!(
        "Rejections at level 0.95, when the middle third of 1,500 losses has heavier noise. {} runs each.",
        effort.runs(300)
    );
    let mut table = Table::new("Three regimes", note, ["Degrees of freedom", "G", "H"]);
    for freedom in FREEDOMS {
        let models = [FREEDOMS[0], freedom, FREEDOMS[0]].map(heavy_autoregressive);
        let power = |test| percent(rejections(test, es(0.95), 300, effort, |seed| regimes(&models, 1500, seed)));
        table.push(freedom, [Test::Single, Test::Multiple].map(power));
    }
    table
}

fn limits(effort: Effort) -> Table {
    let note =
        "The 95% point of each statistic for the mean of 2,000 normal steps, which stand in for Brownian motion.";
    let mut table = Table::new("Asymptotic critical values", note, ["Test", "Simulated", "The paper"]);
    for (name, test) in [("G", Test::Single), ("H", Test::Multiple)] {
        let simulated = calibration::critical_values::limit(test, effort)[5];
        table.push(name, [format!("{simulated:.1}"), test.published().to_string()]);
    }
    table
}
