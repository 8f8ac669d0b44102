//! Records that a source could not deliver.

use crate::time::Time;

/// Why records are, or may be, missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// The connection broke, and the sender repeats nothing.
    Disconnected,
    /// They were discarded before they were read.
    Expired,
    /// The file, stream or topic is no longer the one that was being read.
    Replaced,
    /// The sender refused a subscription, or tailwatch a series that it could see only a part of.
    Refused,
}

impl Gap {
    pub const ALL: [Self; 4] = [Self::Disconnected, Self::Expired, Self::Replaced, Self::Refused];

    /// The `reason` label of the metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Disconnected => "disconnected",
            Self::Expired => "expired",
            Self::Replaced => "replaced",
            Self::Refused => "refused",
        }
    }
}

/// One source's gaps of one reason, since the daemon started.
#[derive(Debug, Clone, Copy, Default)]
pub struct GapCount {
    pub count: u64,
    pub latest: Option<Time>,
    /// A flood of gaps is counted in full, and logged only now and then.
    pub(super) logged: Option<Time>,
    pub(super) paged: Option<Time>,
}
