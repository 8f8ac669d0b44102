//! Follows a config's positions files. One that is faulty leaves its last positions in force.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use parking_lot::Mutex;

use crate::{
    config::Config,
    engine::{Engine, Rules},
    files::Stamp,
    positions_file::{Change, Export, PositionsFile, Renames},
};

pub const POLL: Duration = Duration::from_millis(250);
/// A file that could not be read is tried again after this long, although it has not changed.
const RETRY: Duration = Duration::from_secs(2);

/// For the path of each file, why it is not in force, if it is not.
pub type Faults = BTreeMap<String, Option<String>>;

/// Whether a series that is no book has that name.
pub fn is_instrument(engine: &Engine, name: &str) -> bool {
    engine.roster().get(name).is_some_and(|series| !series.is_book())
}

#[derive(Default)]
pub struct PositionsFiles {
    all: Vec<Followed>,
    renames: Arc<Mutex<Renames>>,
    /// The state could not be written, so the engine has yet to get what was last read.
    pub is_unstored: bool,
}

struct Followed {
    file: PositionsFile,
    /// The file as it stood just before it was last read.
    stamp: Option<Stamp>,
    change: Option<Change>,
    /// What has been read and not yet taken.
    export: Option<Result<Export>>,
    fault: Option<String>,
    retry_at: Option<Instant>,
}

impl Followed {
    fn read(file: PositionsFile, renames: &Mutex<Renames>) -> Self {
        let (stamp, change) = (Stamp::at(&file.path), renames.lock().last_change(&file.path));
        let export = file.read(change);
        let may_pass = stamp.is_some() && export.as_ref().is_err_and(|error| error.is::<io::Error>());
        let retry_at = may_pass.then(|| Instant::now() + RETRY);
        Self { stamp, change, export: Some(export), fault: None, retry_at, file }
    }

    fn has_changed(&self, renames: &Mutex<Renames>) -> bool {
        Stamp::at(&self.file.path) != self.stamp
            || renames.lock().last_change(&self.file.path) != self.change
            || self.retry_at.is_some_and(|at| at <= Instant::now())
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
    /// Reads the files of a new config, and keeps what has been seen of their renames.
    pub fn read_for(&self, config: &Config) -> Self {
        let all = config.positions_files().into_iter().map(|file| Followed::read(file, &self.renames)).collect();
        Self { all, renames: self.renames.clone(), is_unstored: false }
    }

    /// Reads them again if any has changed, and says whether one has.
    pub fn read_changed(&mut self) -> bool {
        let has_changed = |it: &Followed| it.has_changed(&self.renames);
        let is_due = self.all.iter().any(has_changed);
        // A file may have been refused for a book that another file has now let go, so it comes after the others.
        self.all.sort_by_key(|it| it.fault.is_some());
        for followed in self.all.iter_mut().filter(|it| is_due && (it.fault.is_some() || has_changed(it))) {
            *followed = Followed::read(followed.file.clone(), &self.renames);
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
