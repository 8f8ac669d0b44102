//! Follows a config's positions files. One that is faulty leaves its last positions in force.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;

use crate::{
    config::Config,
    engine::{Engine, Rules},
    files::Stamp,
    positions_file::{Export, PositionsFile},
};

pub const POLL: Duration = Duration::from_millis(250);

/// For the path of each file, why it is not in force, if it is not.
pub type Faults = BTreeMap<String, Option<String>>;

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
}

impl Followed {
    fn read(file: PositionsFile) -> Self {
        Self { stamp: Stamp::at(&file.path), export: Some(file.read()), fault: None, file }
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
        let has_changed = |it: &Followed| Stamp::at(&it.file.path) != it.stamp;
        let is_due = self.all.iter().any(has_changed);
        // A file may have been refused for a book that another file has now let go, so it comes after the others.
        self.all.sort_by_key(|it| it.fault.is_some());
        for followed in self.all.iter_mut().filter(|it| is_due && (it.fault.is_some() || has_changed(it))) {
            *followed = Followed::read(followed.file.clone());
        }
        is_due
    }

    /// Gives a new config its positions. Fails if a file is faulty and `engine` has no older positions from it.
    pub fn begin(&mut self, config: &mut Config, engine: &Engine) -> Result<()> {
        config.keep_positions(engine.rules());
        self.update(config, engine);
        for followed in &self.all {
            if let Some(fault) = followed.fault.as_ref().filter(|_| !config.has_positions_from(&followed.file)) {
                anyhow::bail!("{}: {fault}", followed.path());
            }
        }
        Ok(())
    }

    /// Gives `config` the positions of each sound file that has been read.
    pub fn update(&mut self, config: &mut Config, engine: &Engine) {
        for followed in &mut self.all {
            let Some(export) = followed.export.take() else { continue };
            let outcome = export.and_then(|export| config.take_positions(&followed.file, export, Some(engine)));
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
