//! Durable state: a log of the engine's inputs, snapshots of its state, and a journal of its events.
//!
//! Invariants:
//!
//! 1. `snapshot-N` is the state before the first entry of `log-N`. It appears whole or not at all.
//! 2. An input is written to the log before it is applied, and is synced before its events or its answer leave.
//!    So replaying the log gives again every event that anyone has seen. Events are matched with the journal by id.
//! 3. The journal is synced up to a snapshot before that snapshot is written.
//! 4. The two newest snapshots and every log since the older one are kept, so that one damaged snapshot loses nothing.
//! 5. Another file vouches for the length of each file. A log's header does so for the log before it, `committed` for
//!    the last log, `journal-index` for the full files of the journal, and a snapshot for its newest file.
//! 6. Only what was never synced may be cut off. Any other loss stops the start, unless the operator accepts it.
//! 7. [`recover`] only reads the state. Nothing changes before [`Recovery::resume`].

mod backup;
mod crashes;
mod directory;
pub mod format1;
mod frame;
mod journal;
mod ledger;
mod log;
mod outcome;
mod reconcile;
mod recovery;
mod snapshot;

pub use backup::back_up;
#[cfg(feature = "kafka")]
pub use directory::FORMAT;
pub use directory::{DEFAULT_DIR, StateDir};
pub use journal::{Filter, Journal, JournalEnd, Page, SharedJournal, check_kind};
pub use ledger::{Answer, Cursor, Entry, Key, Ledger};
pub use log::{Log, Syncer};
pub use outcome::{Outcome, Receipt};
pub use recovery::{Store, recover};
pub use snapshot::Snapshot;
