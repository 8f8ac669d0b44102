//! Brings the state back to the last input that reached a state directory.

use std::{
    fs,
    io::{self, Write},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Entry, Journal, JournalEnd, Ledger, Log, Snapshot, StateDir, backup,
    crashes::{CRASHES_FILE, Crashes},
    directory::{Contents, FORMAT_FILE, FileKind},
    format1,
    frame::Frame,
    journal::{self, CheckedJournal},
    log::{self, LogEnd, Position},
    reconcile::{Reconciled, Reconciler},
    snapshot,
};
use crate::{
    engine::{Event, Input},
    publish::event_line,
};

/// The subdirectory in which an upgrade leaves the old state.
const OLD_STATE: &str = "format-1";
const LISTED_LOSSES: usize = 10;

/// The recovered state, of a directory that has not been changed yet.
pub struct Recovery {
    pub ledger: Ledger,
    dir: Arc<StateDir>,
    contents: Contents,
    snapshot: u64,
    log: LogEnd,
    journal: CheckedJournal,
    unpublished: Vec<Event>,
    /// How many published breaks and ends of alarms the log did not give again.
    reinstated: usize,
    /// What is lost, in words.
    losses: Vec<String>,
    /// The entries that crash the engine, with their bytes.
    set_aside: Vec<(Position, Vec<u8>)>,
}

/// A state directory that is ready for new input.
pub struct Store {
    pub dir: Arc<StateDir>,
    pub ledger: Ledger,
    pub log: Log,
    pub journal: Journal,
    /// The events that recovery has added to the journal.
    pub recovered_events: Vec<Event>,
    pub snapshot_bytes: u64,
    pub inputs_set_aside: usize,
    /// The losses that the operator has accepted, in words.
    pub losses: Vec<String>,
}

/// Reads the state. It is refused if anything that was acknowledged is lost, unless `accept_loss` is set.
pub fn recover(dir: StateDir, accept_loss: bool) -> Result<Recovery> {
    let contents = dir.contents()?;
    let mut recovery = Recovery {
        ledger: Ledger::default(),
        dir: Arc::new(dir),
        contents,
        snapshot: 0,
        log: LogEnd::default(),
        journal: CheckedJournal::empty(),
        unpublished: Vec::new(),
        reinstated: 0,
        losses: Vec::new(),
        set_aside: Vec::new(),
    };
    if contents != Contents::Nothing {
        recovery.read()?;
    }
    ensure!(
        recovery.losses.is_empty() || accept_loss,
        "{}. Nothing was changed: restore the directory from a backup, or start once with --accept-loss to carry on \
         with what is left",
        recovery.losses[..recovery.losses.len().min(LISTED_LOSSES)].join("; ")
    );
    Ok(recovery)
}

impl Recovery {
    fn read(&mut self) -> Result<()> {
        let (dir, contents) = (self.dir.clone(), self.contents);
        let old_state = StateDir::unlocked(&dir.path().join(OLD_STATE));
        let source = if contents == Contents::Upgrading { &old_state } else { &*dir };
        let saved = self.read_snapshot(source)?;

        let (mut events, mut losses) = (Reconciler::default(), Vec::new());
        self.journal = journal::check(&dir, contents, saved, &mut losses, |line| events.journalled(line))?;
        events.aged_out = self.journal.oldest().saturating_sub(saved.events);

        let crashes = Crashes::read(&dir);
        let log = log::read(source, contents, self.snapshot, &mut losses, |frame, position, is_committed| {
            let is_fatal = crashes.is_fatal(position);
            if !is_fatal {
                crashes.note(position);
            }
            match self.decode(frame) {
                Ok(entry) if is_fatal => self.set_aside(&entry, frame, position, is_committed),
                Ok(entry) => self.ledger.apply(&entry).events.into_iter().for_each(|event| events.replayed(event)),
                Err(error) => self.losses.push(format!("the input at {position} cannot be understood: {error}")),
            }
        });
        crashes.finish(&dir);
        self.log = log?;
        self.losses.append(&mut losses);
        let Reconciled { unpublished, to_reinstate } = events.finish();
        (self.unpublished, self.reinstated) = (unpublished, to_reinstate.len());
        if !to_reinstate.is_empty() {
            self.ledger.apply(&Input::Reinstate(to_reinstate).into());
        }
        Ok(())
    }

    /// Loads the newest snapshot that is sound.
    fn read_snapshot(&mut self, source: &StateDir) -> Result<JournalEnd> {
        let read = if self.contents == Contents::Current { snapshot::read } else { format1::read_snapshot };
        for number in source.numbers(FileKind::Snapshot)?.into_iter().rev() {
            let path = source.file(FileKind::Snapshot, number);
            match read(&path) {
                Ok((ledger, saved)) => {
                    (self.ledger, self.snapshot) = (ledger, number);
                    return Ok(saved);
                }
                Err(error) => {
                    tracing::warn!(file = %path.display(), "a snapshot is unusable, so the one before it is tried: {error:#}");
                }
            }
        }
        bail!("no snapshot in it can be read: restore the directory from a backup, or move it aside to start empty")
    }

    fn decode(&self, frame: &Frame) -> Result<Entry> {
        if self.contents != Contents::Current {
            return format1::decode_entry(frame, &self.ledger.engine);
        }
        let entry: Entry = frame.decode()?;
        let is_torn = matches!(&entry.input, Input::Records { batch, .. } if !batch.is_whole());
        ensure!(!is_torn, "its names do not fit its records");
        Ok(entry)
    }

    /// An input that ended the daemon was never acknowledged, so it can go. Any other is the operator's to give up.
    fn set_aside(&mut self, entry: &Entry, frame: &Frame, position: Position, is_committed: bool) {
        if is_committed {
            self.losses.push(format!(
                "the last two starts died while applying the input at {position} (to try it again, remove the file \
                 `{CRASHES_FILE}`)"
            ));
        }
        self.ledger.pass_over(entry);
        self.set_aside.push((position, frame.bytes().to_vec()));
    }

    /// Makes the directory ready for new input.
    pub fn resume(self, journal_megabytes: usize) -> Result<Store> {
        self.report();
        let Self { ledger, dir, contents, snapshot, log: read, .. } = self;
        if let Err(error) = dir.make_private() {
            tracing::warn!("the state's files cannot be closed to other users: {error}");
        }
        clear_the_way(&dir, contents, snapshot)?;
        for (Position { log, byte }, bytes) in &self.set_aside {
            dir.replace(&format!("set-aside-{log}-{byte}"), |file| file.write_all(bytes))?;
        }
        // A new snapshot keeps the next start from meeting the same trouble, or the old format.
        let repairs = self.losses.len() + self.set_aside.len() + self.reinstated;
        let needs_snapshot = contents != Contents::Current || repairs > 0;
        let mut log = match (contents, needs_snapshot) {
            (Contents::Nothing, _) => Log::create(dir.clone(), 0, Position::default()),
            (_, true) => Log::create(dir.clone(), read.end.log + 1, read.end),
            (_, false) => Log::resume(dir.clone(), read),
        }?;
        log.vouch()?;
        let mut journal = Journal::resume(dir.clone(), self.journal, journal_megabytes)?;
        self.unpublished.iter().for_each(|event| journal.push(&event_line(event)));

        let mut write_snapshot = |log: &Log| Snapshot::take(&ledger, log.number()).write(&dir, journal.sync()?);
        let snapshot_bytes = match needs_snapshot {
            true => write_snapshot(&log)?,
            false => dir.file(FileKind::Snapshot, snapshot).metadata()?.len(),
        };
        if matches!(contents, Contents::Format1 | Contents::Upgrading) {
            // The old snapshots are no fallback any more, so a second new one is.
            log.rotate()?;
            write_snapshot(&log)?;
            let old = dir.path().join(OLD_STATE);
            tracing::info!(old_state = %old.display(), "the state was upgraded, and the old one is kept until you remove it");
            format1::warn_of_changes(&ledger.engine);
        }
        if contents != Contents::Current || !dir.path().join(FORMAT_FILE).exists() {
            dir.declare(Contents::Current)?;
        }
        Crashes::forget(&dir);
        let (recovered_events, inputs_set_aside) = (self.unpublished, self.set_aside.len());
        Ok(Store { dir, ledger, log, journal, recovered_events, snapshot_bytes, inputs_set_aside, losses: self.losses })
    }

    fn report(&self) {
        if self.contents == Contents::Nothing {
            tracing::info!(state_dir = %self.dir.path().display(), "there is no earlier state, so every series starts afresh");
        }
        for loss in &self.losses {
            tracing::error!("a loss of state was accepted: {loss}");
        }
        for (position, _) in &self.set_aside {
            tracing::error!("the input at {position} ended two starts, so it is set aside: please report this");
        }
        if self.log.torn_bytes > 0 {
            tracing::warn!(bytes = self.log.torn_bytes, "an unfinished write at the end of the log was cut off");
        }
        if self.journal.torn_bytes > 0 {
            let bytes = self.journal.torn_bytes;
            tracing::warn!(bytes, "the end of the journal was damaged, and is written again from the log");
        }
        if let events @ 1.. = self.reinstated {
            tracing::warn!(
                events,
                "the log no longer gives some published breaks or their ends, which stand all the same"
            );
        }
        if let events @ 1.. = self.unpublished.len() {
            tracing::warn!(events, "the log gave events that the journal lacked, which are published now");
        }
    }
}

/// Removes the snapshots and logs that will not be carried on. `snapshot` is the one that was read.
fn clear_the_way(dir: &StateDir, contents: Contents, snapshot: u64) -> Result<()> {
    match contents {
        Contents::Current => {
            let set_aside =
                |number| fs::rename(dir.file(FileKind::Snapshot, number), dir.path().join("damaged-snapshot"));
            let mut damaged = dir.numbers(FileKind::Snapshot)?.into_iter().filter(|&number| number > snapshot);
            return damaged.try_for_each(set_aside).context("cannot set a damaged snapshot aside");
        }
        Contents::Nothing => dir.declare(Contents::Nothing)?,
        Contents::Format1 => {
            keep_old_state(dir).context("cannot keep a copy of the old state, so it was not upgraded")?;
            dir.declare(Contents::Upgrading)?;
        }
        Contents::Upgrading => {}
    }
    dir.remove_before(FileKind::Snapshot, u64::MAX)?;
    Ok(dir.remove_before(FileKind::Log, u64::MAX)?)
}

/// Makes a subdirectory that the old release can run on. Until this has returned, the state itself is untouched.
fn keep_old_state(dir: &StateDir) -> Result<()> {
    let path = dir.path().join(OLD_STATE);
    // The old release may have been run on an earlier copy, whose state must not be overwritten.
    if path.exists() {
        let unused = (1..).map(|number| path.with_extension(number.to_string())).find(|other| !other.exists());
        fs::rename(&path, unused.ok_or(io::Error::from(io::ErrorKind::AlreadyExists))?)?;
    }
    backup::copy(dir, Contents::Format1, &StateDir::open(&path)?).inspect_err(|_| _ = fs::remove_dir_all(&path))?;
    Ok(dir.sync()?)
}
