//! Tells whether a file has changed, without reading it.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    /// It differs once another file has taken the path, even if that reuses the inode.
    pub identity: u64,
    pub modified: Option<SystemTime>,
    bytes: u64,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    pub fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let identity = metadata.ino().rotate_left(32) ^ born.as_nanos() as u64;
        Self { identity, modified: metadata.modified().ok(), bytes: metadata.len() }
    }
}
