//! Follows a config's positions files. One that is faulty leaves its last positions in force.

use std::{
    collections::BTreeMap,
    io,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

use crate::{
    config::Config,
    engine::{Engine, Rules},
    files::Stamp,
    positions_file::{Export, PositionsFile},
};

pub const POLL: Duration = Duration::from_millis(250);
/// A file that could not be read is tried again after this long, although it has not changed.
const RETRY: Duration = Duration::from_secs(2);
/// A fault that lasts this long pages, as in the Prometheus rules. A shorter one may be an export under way.
const PAGE_AFTER: Duration = Duration::from_secs(120);

/// For the path of each file, why it is not in force, if it is not.
pub type Faults = BTreeMap<String, Option<String>>;

/// For the path of each refused file, when that will page, or `None` once it has.
#[derive(Default)]
pub struct Refusals(BTreeMap<String, Option<Instant>>);

impl Refusals {
    /// The paths and faults that have now lasted long enough. Each is given once, until its file has been sound again.
    pub fn newly_lasting(&mut self, faults: Faults, now: Instant) -> Vec<(String, String)> {
        self.0.retain(|path, _| faults.get(path).is_some_and(Option::is_some));
        let refused = faults.into_iter().filter_map(|(path, fault)| Some((path, fault?)));
        let is_due = |(path, _): &(String, String)| {
            self.0.entry(path.clone()).or_insert(Some(now + PAGE_AFTER)).take_if(|due| *due <= now).is_some()
        };
        refused.filter(is_due).collect()
    }
}

/// Whether a series that is no book has that name.
pub fn is_instrument(engine: &Engine, name: &str) -> bool {
    engine.roster().get(name).is_some_and(|series| !series.is_book())
}

#[derive(Default)]
pub struct PositionsFiles {
    all: Vec<Followed>,
    /// The state could not be written, so the engine has yet to get what was last read.
    pub is_unstored: bool,
}

struct Followed {
    file: PositionsFile,
    /// The file as it stood just before it was last read.
    stamp: Option<Stamp>,
    /// What has been read and not yet taken.
    export: Option<Result<Export>>,
    fault: Option<String>,
    retry_at: Option<Instant>,
}

impl Followed {
    fn read(file: PositionsFile) -> Self {
        let (stamp, export) = (Stamp::at(&file.path), file.read());
        let may_pass = stamp.is_some() && export.as_ref().is_err_and(|error| error.is::<io::Error>());
        Self { stamp, export: Some(export), fault: None, retry_at: may_pass.then(|| Instant::now() + RETRY), file }
    }

    fn take(&self, export: Export, config: &mut Config, is_instrument: &impl Fn(&str) -> bool) -> Result<()> {
        let is_owner = |book: &str| self.file.owners.iter().any(|owner| owner == book);
        if let Some(book) = export.books().find(|book| !is_owner(book) && is_instrument(book)) {
            bail!("line {}: the book {book:?} has the name of a series", export.line_of(book, None));
        }
        config.take_positions(&self.file, export)
    }

    fn path(&self) -> String {
        self.file.path.display().to_string()
    }
}

impl PositionsFiles {
    pub fn read(config: &Config) -> Self {
        Self { all: config.positions_files().into_iter().map(Followed::read).collect(), is_unstored: false }
    }

    /// Reads them again if any has changed, and says whether one has.
    pub fn read_changed(&mut self) -> bool {
        let has_changed =
            |it: &Followed| Stamp::at(&it.file.path) != it.stamp || it.retry_at.is_some_and(|at| at <= Instant::now());
        let is_due = self.all.iter().any(has_changed);
        // A file may have been refused for a book that another file has now let go, so it comes after the others.
        self.all.sort_by_key(|it| it.fault.is_some());
        for followed in self.all.iter_mut().filter(|it| is_due && (it.fault.is_some() || has_changed(it))) {
            *followed = Followed::read(followed.file.clone());
        }
        is_due
    }

    /// Gives a new config its positions. Fails if a file is faulty and the `old` rules have no positions from it.
    pub fn begin(&mut self, config: &mut Config, old: &Rules, is_instrument: impl Fn(&str) -> bool) -> Result<()> {
        config.keep_positions(old);
        self.update(config, is_instrument);
        for followed in &self.all {
            if let Some(fault) = followed.fault.as_ref().filter(|_| !config.has_positions_from(&followed.file)) {
                bail!("{}: {fault}", followed.path());
            }
        }
        Ok(())
    }

    /// Gives `config` the positions of each sound file that has been read.
    pub fn update(&mut self, config: &mut Config, is_instrument: impl Fn(&str) -> bool) {
        for followed in &mut self.all {
            let Some(export) = followed.export.take() else { continue };
            let outcome = export.and_then(|export| followed.take(export, config, &is_instrument));
            followed.fault = outcome.err().map(|error| format!("{error:#}"));
        }
    }

    pub fn faults(&self) -> Faults {
        self.all.iter().map(|followed| (followed.path(), followed.fault.clone())).collect()
    }

    /// The files that are the whole difference between two sets of rules, as the journal's actor.
    pub fn actor(&self, old: &Rules, new: &Rules) -> Option<String> {
        let without_files = |rules: &Rules| {
            let mut rest = rules.clone();
            let sources = std::mem::take(&mut rest.positions_sources);
            sources.values().flat_map(|source| &source.books).for_each(|book| _ = rest.books.remove(book));
            rest
        };
        let has_changed = |followed: &&Followed| {
            let [was, is] = [old, new].map(|rules| rules.positions_sources.get(&followed.file.owners[0]));
            was != is || is.is_some_and(|it| it.books.iter().any(|book| old.books.get(book) != new.books.get(book)))
        };
        let paths: Vec<String> = self.all.iter().filter(has_changed).map(Followed::path).collect();
        (!paths.is_empty() && without_files(old) == without_files(new)).then(|| format!("file {}", paths.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_pages_once_it_has_lasted_and_again_only_after_a_sound_version() {
        let (mut refusals, start) = (Refusals::default(), Instant::now());
        let steps = [
            (0, true),
            (100, false),
            (110, true),
            (200, true),
            (230, true),
            (500, true),
            (510, false),
            (520, true),
            (640, true),
        ];
        let pages = |&(second, is_refused): &(u64, bool)| {
            let faults = Faults::from([("path".to_owned(), is_refused.then(|| format!("fault {second}")))]);
            !refusals.newly_lasting(faults, start + Duration::from_secs(second)).is_empty()
        };
        assert_eq!(steps.into_iter().filter(pages).collect::<Vec<_>>(), [(230, true), (640, true)]);
    }
}
