//! How often the bands hold the truth, and how wide they are.

use super::{Effort, Table, core_models, exceeded_by, level, percent, share_true, truth::truth};
use crate::{
    sim::Model,
    stats::{
        Level, Risk,
        bands::{Band, BandMethod, Confidence, bands},
    },
};

const RUNS: usize = 10_000;
const METHODS: [(&str, BandMethod); 3] = [
    ("default", BandMethod::SelfNormalized),
    ("paper's self-normalized", BandMethod::PaperSelfNormalized),
    ("sectioning", BandMethod::Sectioning),
];

#[derive(Debug, Clone, Copy)]
pub struct Coverage {
    pub share: f64,
    /// The median, over the true value.
    pub width: f64,
}

pub struct Subject {
    model: Model,
    level: Level,
    truth: Risk,
}

impl Subject {
    pub fn new(model: Model, p: f64) -> Self {
        Self { model, level: level(p), truth: truth(model, level(p)) }
    }

    /// Of 95% bands: for VaR, and then for ES.
    pub fn coverage(&self, len: usize, method: BandMethod, effort: Effort) -> [Coverage; 2] {
        let found = effort.repeat(RUNS, "coverage", |seed| {
            let losses: Vec<f64> = self.model.start(seed).take(len).collect();
            let risk = Risk::of(&mut losses.clone(), self.level).expect("the sample is not empty");
            bands(&losses, risk, self.level, method, Confidence::default())
        });
        let judge = |bands: Vec<Band>, truth: f64| Coverage {
            share: share_true(bands.iter().map(|band| (band.lower..=band.upper).contains(&truth))),
            width: exceeded_by(
                &mut bands.iter().map(|band| (band.upper - band.lower) / truth).collect::<Vec<_>>(),
                0.5,
            ),
        };
        [
            judge(found.iter().map(|it| it.var).collect(), self.truth.var),
            judge(found.iter().map(|it| it.es).collect(), self.truth.es),
        ]
    }
}

pub fn tables(effort: Effort) -> Vec<Table> {
    let note = format!(
        "Coverage of a 95% band, and in brackets its median width over the true value. {} runs each.",
        effort.runs(RUNS)
    );
    let cell = |coverage: Coverage| format!("{} ({:.2})", percent(coverage.share), coverage.width);
    let models: Vec<_> = core_models().into_iter().chain([("garch", Model::garch())]).collect();
    let subjects: Vec<_> = models.iter().map(|(_, model)| Subject::new(*model, 0.975)).collect();
    let mut desk =
        Table::new("Bands at level 0.975", &note, ["Band"].into_iter().chain(models.iter().map(|model| model.0)));
    for len in [1000, 250] {
        for (name, method) in METHODS {
            let found: Vec<_> = subjects.iter().map(|subject| subject.coverage(len, method, effort)).collect();
            desk.push(format!("ES, n = {len}, {name}"), found.iter().map(|it| cell(it[1])));
            if method == BandMethod::SelfNormalized {
                desk.push(format!("VaR, n = {len}, {name}"), found.iter().map(|it| cell(it[0])));
            }
        }
    }

    let subjects =
        [("ar", Model::ar()), ("arch", Model::arch())].map(|(name, model)| (name, Subject::new(model, 0.95)));
    let cases: Vec<_> = subjects.iter().flat_map(|subject| METHODS.map(|method| (subject, method))).collect();
    let columns = cases.iter().map(|((model, _), (method, _))| format!("{model}, {method}"));
    let mut paper = Table::new(
        "ES bands by sample size",
        format!("Level 0.95. {note}"),
        ["n".to_owned()].into_iter().chain(columns),
    );
    for len in [200, 400, 600, 800, 1200, 1600, 2000] {
        paper
            .push(len, cases.iter().map(|((_, subject), (_, method))| cell(subject.coverage(len, *method, effort)[1])));
    }
    vec![desk, paper]
}
