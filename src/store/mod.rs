//! Durable state: a log of the engine's inputs, snapshots of its state, and a journal of its events.
//!
//! Invariants:
//!
//! 1. `snapshot-N` is the state before the first entry of `log-N`. It appears whole or not at all.
//! 2. An input is written to the log before it is applied, and is synced before its events or its answer leave.
//!    So replaying the log gives again every event that anyone has seen, in the same order and under the same id.
//! 3. The journal is synced up to a snapshot before that snapshot is written.
//! 4. The two newest snapshots and every log since the older one are kept, so that one damaged snapshot loses nothing.
//! 5. Only a part of the last log that was never synced may be cut off. Any other damage stops the start.

mod folder;
mod frame;
mod journal;
mod ledger;
mod log;
mod recovery;
mod snapshot;

pub use folder::{FORMAT, Folder};
pub use journal::{Filter, Journal, Page};
pub use ledger::{Answer, Cursor, Entry, Key, Ledger, Outcome, Receipt};
pub use log::{Log, Syncer};
pub use recovery::{Recovered, recover};
pub use snapshot::Snapshot;
