//! Turns a series into facts, and back.

use std::sync::Arc;

use super::Series;
use crate::{
    engine::{
        RiskState, Settings,
        facts::{Past, Progress, SeriesFacts},
    },
    returns::Sampler,
};

impl Series {
    pub fn facts(&self) -> SeriesFacts {
        self.store(None)
    }

    pub fn progress(&self) -> Progress {
        self.risk.progress()
    }

    /// What [`SeriesFacts::append`] needs to bring the facts of that time up to date, in a size that follows the new
    /// losses. `None` if its past has changed since, so that it must be stored whole.
    pub fn facts_since(&self, earlier: Progress) -> Option<SeriesFacts> {
        self.risk.continues(earlier).then(|| self.store(Some(earlier)))
    }

    fn store(&self, earlier: Option<Progress>) -> SeriesFacts {
        let mut facts = SeriesFacts {
            liveness: self.liveness.clone(),
            records: self.sampler.records().clone(),
            corrected: self.corrected.clone(),
            companions: self.companions.clone(),
            ..SeriesFacts::new(self.name(), self.risk.kind(), self.role.clone())
        };
        self.risk.store(earlier, &mut facts);
        facts
    }

    pub(in crate::engine) fn restore(mut facts: SeriesFacts, settings: Arc<Settings>) -> Self {
        let sampler = Sampler::new(facts.kind, std::mem::take(&mut facts.records));
        let (role, liveness) = (facts.role.clone(), facts.liveness.clone());
        let (corrected, companions) = (std::mem::take(&mut facts.corrected), std::mem::take(&mut facts.companions));
        let open = sampler.open_loss(&settings.sampling);
        Self {
            liveness,
            corrected,
            companions,
            ..Self::assemble(role, sampler, RiskState::restore(facts, settings, open))
        }
    }

    /// A copy that goes on as a companion of this series, in the bars that it has had until now.
    pub(in crate::engine) fn as_companion(&self, name: &str, role: super::Role, settings: Arc<Settings>) -> Self {
        let mut facts =
            SeriesFacts { name: name.into(), role, companions: Vec::new(), limits: Vec::new(), ..self.facts() };
        if let Some(until) = facts.records.daily_until.take() {
            let finer: Vec<_> = facts.past.timed_losses().filter(|entry| entry.time > until).collect();
            (facts.count, facts.past, facts.cache) = (finer.len() as u64, Past::of(finer), None);
        }
        facts.records.horizon = settings.sampling.stated_bar();
        Self::restore(facts, settings)
    }
}
