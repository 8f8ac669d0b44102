//! A consistent copy of a state directory, taken while a daemon may be writing to it.
//!
//! The order of copying makes it consistent. The journal is copied after the snapshots, so it reaches at least as far
//! as they do. The logs are copied last, so they hold every input whose events the copied journal has.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    StateDir,
    directory::{COMMITTED_FILE, Contents, FORMAT_FILE, FileKind, INDEX_FILE, if_present},
    journal, log, snapshot,
};

/// The daemon may remove a file before it is copied, and then the copy begins again.
const ATTEMPTS: usize = 5;

/// Copies the state into `target`, which must be new or empty, and verifies the copy. Returns its size in bytes.
pub fn back_up(source: &Path, target: &Path) -> Result<u64> {
    ensure!(source.is_dir(), "there is no state directory {}", source.display());
    let source = StateDir::unlocked(source);
    let contents = source.contents()?;
    ensure!(matches!(contents, Contents::Format1 | Contents::Current), "{} holds no state", source.path().display());
    let is_empty = if_present(fs::read_dir(target))?.is_none_or(|mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not empty, and a backup overwrites nothing", target.display());

    let target = StateDir::open(target).with_context(|| target.display().to_string())?;
    let files = || fs::read_dir(target.path())?.collect::<io::Result<Vec<_>>>();
    let mut attempt = 1;
    while let Err(error) = copy(&source, contents, &target).and_then(|()| verify(&target, contents)) {
        files()?.iter().try_for_each(|file| fs::remove_file(file.path()))?;
        if attempt == ATTEMPTS {
            return Err(error.context("no backup was made"));
        }
        attempt += 1;
    }
    files()?.iter().map(|file| Ok(file.metadata()?.len())).sum()
}

/// Copies the files that are there. The copy cannot be opened until it is complete.
pub(super) fn copy(source: &StateDir, contents: Contents, target: &StateDir) -> Result<()> {
    let copy_file = |name: &str| match if_present(File::open(source.path().join(name)))? {
        Some(mut from) => target.replace(name, |to| io::copy(&mut from, to).map(drop)),
        None => Ok(()),
    };
    let copy_all = |kind: FileKind, numbers: Vec<u64>| numbers.iter().try_for_each(|&it| copy_file(&kind.name(it)));

    target.replace(FORMAT_FILE, |file| writeln!(file, "incomplete"))?;
    copy_all(FileKind::Snapshot, source.numbers(FileKind::Snapshot)?)?;
    copy_file(INDEX_FILE)?;
    let listed = target.read(INDEX_FILE)?.and_then(|index| journal::listed_files(&index));
    copy_all(FileKind::Events, listed.map_or_else(|| source.numbers(FileKind::Events), Ok)?)?;
    copy_file(COMMITTED_FILE)?;
    copy_all(FileKind::Log, source.numbers(FileKind::Log)?)?;
    Ok(target.declare(contents)?)
}

/// Makes the checks of a start, without the memory that loading the series would take from the daemon's machine.
fn verify(dir: &StateDir, contents: Contents) -> Result<()> {
    let sound = |&number: &u64| Some((number, snapshot::verify(&dir.file(FileKind::Snapshot, number)).ok()?));
    let Some((first, saved)) = dir.numbers(FileKind::Snapshot)?.iter().rev().find_map(sound) else {
        bail!("no snapshot can be read")
    };
    let mut losses = Vec::new();
    journal::check(dir, contents, saved, &mut losses, |_| {})?;
    log::read(dir, contents, first, &mut losses, |_, _, _| {})?;
    ensure!(losses.is_empty(), "{}", losses.join("; "));
    Ok(())
}
