//! The seam between a config and the sources that it names.

use std::{any::Any, fmt::Debug};

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::Inlet;

/// A source's table in a config.
pub trait SourceConfig: SameConfig + Debug + Send + Sync {
    /// The name of its table, such as `nats`.
    fn table(&self) -> &'static str;

    /// The name that the user gave it, if the table has such a key.
    fn name(&self) -> Option<&str>;

    /// Finds every fault that needs no connection, such as a bad address or a missing secret. It starts nothing.
    fn build(&self) -> Result<Vec<Source>>;
}

/// Lets a reload tell which sources have changed.
pub trait SameConfig: Any {
    fn is_same(&self, other: &dyn Any) -> bool;
}

impl<T: PartialEq + Any> SameConfig for T {
    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// A source that is ready to run.
pub struct Source {
    /// The `source` label of its metrics.
    pub name: String,
    /// Its future ends when the inlet is stopped.
    pub run: Box<dyn FnOnce(Inlet) -> BoxFuture<'static, ()> + Send>,
}
