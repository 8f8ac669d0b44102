//! The online detector's false alarms and delays.

use super::{Effort, Table, exceeded_by, level};
use crate::{
    sim::{CHANGE_AT, Model, Noise, Scenario, quiet_models},
    stats::detector::{
        Detector, DetectorSettings, Direction,
        design::{DESIGN, Design},
    },
};

const RUNS: usize = 2000;
const RUN_LEN: usize = 2000;
const MISS: f64 = 999.0;
const QUIET_OBSERVATIONS: usize = 5_000_000;
/// The delays of NP-FOCuS (`focus-cpt` 0.1.11) at the same worst-case false-alarm rate, over 400 runs each.
pub const PEER_DELAYS: [f64; 8] = [233.0, 59.0, 181.0, 48.0, 136.0, 89.0, 107.0, 323.0];

/// The index of each loss that raises a break in `direction`.
pub fn breaks(
    design: &Design,
    settings: DetectorSettings,
    direction: Direction,
    losses: impl Iterator<Item = f64>,
) -> impl Iterator<Item = usize> {
    let mut detector = Detector::new(settings);
    losses
        .enumerate()
        .filter_map(move |(index, loss)| (detector.observe_by(design, loss)?.direction == direction).then_some(index))
}

/// The median count of changed losses up to the first break, over the runs that had none before the change.
pub fn delay(design: &Design, scenario: Scenario, direction: Direction, effort: Effort) -> f64 {
    let delays = effort.repeat(RUNS, scenario.name, |seed| {
        breaks(design, DetectorSettings::default(), direction, scenario.losses(seed).take(RUN_LEN))
            .next()
            .map_or(Some(MISS), |index| Some((index.checked_sub(CHANGE_AT)? + 1) as f64))
    });
    exceeded_by(&mut delays.into_iter().flatten().collect::<Vec<_>>(), 0.5)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// False rises and false falls, each as a share of what the budget allows, over `observations` monitored losses.
pub fn budget_used<I: Iterator<Item = f64>>(
    design: &Design,
    series: impl Fn(u64) -> I + Sync + Send,
    len: usize,
    settings: DetectorSettings,
    observations: usize,
    effort: Effort,
) -> [f64; 2] {
    let monitored = len - settings.warm_up;
    let counts = effort.repeat(observations.div_ceil(monitored), "quiet", |seed| {
        let mut detector = Detector::new(settings);
        series(seed)
            .take(len)
            .filter_map(|loss| detector.observe_by(design, loss))
            .map(|found| found.direction)
            .collect::<Vec<_>>()
    });
    let rate = |direction| {
        counts.iter().flatten().filter(|&&found| found == direction).count() as f64 / (counts.len() * monitored) as f64
    };
    [rate(Direction::Up) * settings.budget, rate(Direction::Down) * settings.fall_budget]
}

/// Further rises in the 1,000 losses after a true one was found, as a share of what the budget allows.
pub fn repeats(design: &Design, scenario: Scenario, effort: Effort) -> f64 {
    let settings = DetectorSettings::default();
    let counts = effort.repeat(RUNS, scenario.name, |seed| {
        let mut rises = breaks(design, settings, Direction::Up, scenario.losses(seed).take(RUN_LEN + 1000));
        let first = rises.next().filter(|index| (CHANGE_AT..RUN_LEN).contains(index))?;
        Some(rises.take_while(|&index| index <= first + 1000).count())
    });
    counts.iter().flatten().sum::<usize>() as f64 / (1000 * counts.iter().flatten().count()) as f64 * settings.budget
}

pub fn tables(effort: Effort) -> Vec<Table> {
    vec![rises(effort), falls(effort), quiet(effort), budgets(effort)]
}

fn rises(effort: Effort) -> Table {
    let note = format!(
        "Median observations from a change to its alarm, {} runs each. Repeats are further alarms in the 1,000 observations after it, \
         as a share of the budget.",
        effort.runs(RUNS)
    );
    let mut table = Table::new("Delay of rises", note, ["Change", "tailwatch", "NP-FOCuS", "Repeats"]);
    let delays = Scenario::rises().map(|scenario| delay(&DESIGN, scenario, Direction::Up, effort));
    let repeats = |scenario| format!("{:.2}", repeats(&DESIGN, scenario, effort));
    for ((scenario, own), peer) in Scenario::rises().into_iter().zip(delays).zip(PEER_DELAYS) {
        table.push(scenario.name, [own.to_string(), peer.to_string(), repeats(scenario)]);
    }
    table.push(
        "Geometric mean",
        [format!("{:.1}", geometric_mean(&delays)), format!("{:.0}", geometric_mean(&PEER_DELAYS)), String::new()],
    );
    for scenario in Scenario::crises() {
        let own = delay(&DESIGN, scenario, Direction::Up, effort);
        table.push(scenario.name, [own.to_string(), "not run".to_owned(), repeats(scenario)]);
    }
    table
}

fn falls(effort: Effort) -> Table {
    let mut table = Table::new("Delay of falls", "As for rises.", ["Change", "tailwatch"]);
    for scenario in Scenario::falls() {
        table.push(scenario.name, [delay(&DESIGN, scenario, Direction::Down, effort).to_string()]);
    }
    table
}

fn quiet(effort: Effort) -> Table {
    let note = format!(
        "False breaks as a share of the default budget, so that 1 is the most allowed. {} monitored observations each.",
        effort.runs(QUIET_OBSERVATIONS)
    );
    let columns = ["Model", "Rises, series of 2,000", "Rises, of 50,000", "Falls, of 2,000", "Falls, of 50,000"];
    let mut table = Table::new("False breaks", note, columns);
    let persistent = Model::Garch { base: 0.01, reaction: 0.09, memory: 0.9, noise: Noise::student(6.0) };
    for scenario in
        Scenario::quiet().into_iter().chain([Scenario::unchanged("garch99 (not held to the budget)", persistent)])
    {
        let used = |len| {
            budget_used(
                &DESIGN,
                |seed| scenario.losses(seed),
                len,
                DetectorSettings::default(),
                QUIET_OBSERVATIONS,
                effort,
            )
        };
        let (short, long) = (used(2000), used(50_000));
        table.push(scenario.name, [short[0], long[0], short[1], long[1]].map(|used| format!("{used:.2}")));
    }
    table
}

fn budgets(effort: Effort) -> Table {
    let note = "The share of the budget that the worst of the quiet models uses, on 200 times the budget's length (20 times for the largest).";
    let mut table = Table::new("Other settings", note, ["Setting", "Rises", "Worst model", "Falls"]);
    let usual = DetectorSettings::default();
    let budget =
        |budget: f64| (format!("budget {budget}"), DetectorSettings { budget, fall_budget: budget, ..usual }, 50_000);
    let at_level = |p| (format!("level {p}"), DetectorSettings { level: level(p), ..usual }, 50_000);
    let reference = |reference| (format!("reference {reference}"), DetectorSettings { reference, ..usual }, 50_000);
    let early = ("the 250 observations after warm-up".to_owned(), usual, 500);
    for (name, settings, len) in
        [budget(1e3), budget(1e5), budget(1e6), at_level(0.9), at_level(0.99), reference(250), reference(10_000), early]
    {
        let observations = (200.0 * settings.budget).min(2e7) as usize;
        let used = |(name, model): (&'static str, Model)| {
            (name, budget_used(&DESIGN, |seed| model.start(seed), len, settings, observations, effort))
        };
        let all: Vec<_> = quiet_models().into_iter().map(used).collect();
        let worst = |side: usize| {
            all.iter()
                .map(|(name, used)| (*name, used[side]))
                .fold(("", 0.0), |worst, it| if it.1 > worst.1 { it } else { worst })
        };
        table.push(name, [format!("{:.2}", worst(0).1), worst(0).0.to_owned(), format!("{:.2}", worst(1).1)]);
    }
    table
}
