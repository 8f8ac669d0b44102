//! Opens the state at a start, unless that would lose something without the operator's word.

use anyhow::{Context, Result, ensure};

use super::positions::{PositionsFiles, is_instrument};
use crate::{
    config::Config,
    engine::{Engine, Overrides},
    store::{self, StateDir, Store},
};

const LISTED_DISCARDS: usize = 5;

#[derive(Debug, Clone, Copy, Default)]
pub struct StartOptions {
    /// The operator gives up state that is damaged or missing.
    pub accept_loss: bool,
    /// The operator gives up history that the config cannot keep.
    pub discard_history: bool,
    /// A config file was named.
    pub has_config: bool,
}

pub fn open_state(config: &mut Config, positions: &mut PositionsFiles, options: StartOptions) -> Result<Store> {
    let path = &config.server.state_dir.clone().unwrap_or(store::DEFAULT_DIR.into());
    let in_state = || format!("the state directory {}", path.display());
    let recover = || store::recover(StateDir::open(path)?, options.accept_loss);
    let recovery = recover().with_context(in_state)?;
    let engine = &recovery.ledger.engine;
    positions.begin(config, engine.rules(), |name| is_instrument(engine, name))?;
    let open = || {
        if !options.discard_history {
            ensure!(
                options.has_config || !has_settings(&recovery.ledger.engine),
                "it was made under a config, and the defaults would drop its books and limits and cut its windows \
                 short. Nothing was changed: give that config with --config, or confirm with --discard-history"
            );
            refuse_discards(&recovery.ledger.engine, config)?;
        }
        recovery.resume(config.server.journal_megabytes)
    };
    open().with_context(in_state)
}

/// Refuses a config under which stored returns or positions would be lost for good.
pub fn refuse_discards(engine: &Engine, config: &Config) -> Result<()> {
    let mut rules = config.rules();
    // A positions file decides which of its books exist, at a start or a reload as at any other time.
    let sources = engine.rules().positions_sources.iter();
    for (_, source) in sources.filter(|(owner, _)| rules.positions_sources.contains_key(*owner)) {
        source.books.iter().for_each(|book| _ = rules.books.entry(book.clone()).or_default());
    }
    let mut lost = engine.discards(&rules);
    if lost.len() > LISTED_DISCARDS {
        let more = lost.drain(LISTED_DISCARDS..).count();
        lost.push(format!("and {more} more"));
    }
    ensure!(
        lost.is_empty(),
        "this config would discard {}. Nothing was changed: mend the config, or confirm by starting the daemon once \
         with --discard-history",
        lost.join("; ")
    );
    Ok(())
}

fn has_settings(engine: &Engine) -> bool {
    let rules = engine.rules();
    !rules.books.is_empty() || rules.overrides.iter().any(|overrides| *overrides != Overrides::default())
}
