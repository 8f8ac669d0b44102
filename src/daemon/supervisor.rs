//! Puts a config into force, at the start and on each reload.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::Result;
use indicatif::ProgressBar;
use tokio::task::{JoinHandle, block_in_place};

use super::{access::Access, logging::RejectionLog, shared::Shared, start, webhook::Webhooks};
use crate::{
    config::{Config, History},
    engine::{Act, Arrival, Command, Input},
    files,
    record::Batch,
    sources::{Inlet, SourceConfig, Work, now},
};

pub struct Supervisor {
    shared: Arc<Shared>,
    running: Vec<(Arc<dyn SourceConfig>, Inlet, JoinHandle<()>)>,
    webhooks: Webhooks,
    loaded: Vec<History>,
    first: Option<Config>,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, running: Vec::new(), webhooks: Webhooks::default(), loaded: Vec::new(), first: None }
    }

    pub async fn reload(&mut self, config: Result<Config>) {
        let outcome = async {
            let config = config?;
            block_in_place(|| start::refuse_discards(&self.shared.ledger.lock().engine, &config))?;
            let (access, histories) = (Access::new(&config)?, read_histories(&config, &self.loaded)?);
            self.configure(&config, histories).await.map(|()| self.shared.access.replace(access))
        }
        .await;
        self.shared.health.config_refused.store(outcome.is_err(), Relaxed);
        match outcome {
            Ok(()) => tracing::info!("the config was reloaded"),
            Err(error) => tracing::error!("the old config stays in force: {error:#}"),
        }
    }

    /// The caller has read the histories, so that a fault in one comes to light before anything changes.
    pub async fn configure(&mut self, config: &Config, histories: Vec<(&History, Vec<Batch>)>) -> Result<()> {
        anyhow::ensure!(
            config.is_sharded() == self.shared.is_sharded,
            "joining or leaving a Kafka group needs a restart"
        );
        let rules = config.rules();
        // Webhooks come first, so that a new one posts the events that the rest of this config gives.
        self.webhooks.run_only(&config.webhook, &self.shared).await?;
        if *self.shared.ledger.lock().engine.rules() != rules {
            self.apply(Input::Command(Command::Configure(rules.into()), Act::at(now()))).await?;
        }
        for (history, batches) in histories {
            self.warm_start(history, batches).await?;
        }
        self.loaded.clone_from(&config.history);
        self.run_only(config.sources()).await?;

        let fixed = |Config { server, .. }: &Config| {
            (
                server.listen,
                server.tcp,
                server.state_dir.clone(),
                server.tls.is_some(),
                server.log_format,
                server.max_connections,
                server.journal_megabytes,
            )
        };
        if fixed(self.first.get_or_insert_with(|| config.clone())) != fixed(config) {
            tracing::warn!(
                "the addresses, the state directory, the use of TLS, the log format and the limits on connections and the journal change only at a restart"
            );
        }
        Ok(())
    }

    async fn apply(&self, input: Input) -> Result<crate::store::Receipt> {
        Ok(self.shared.queue.ask(Work::Apply { entry: input.into(), source: "config".into() }).await??)
    }

    async fn warm_start(&self, history: &History, batches: Vec<Batch>) -> Result<()> {
        let arrival = Arrival { clock: Some(now()), warm_start: true };
        let (mut log, mut records, mut rejected) = (RejectionLog::default(), 0, 0);
        for batch in batches {
            let receipt = self.apply(Input::Records { batch, arrival, settle: false }).await?;
            (records, rejected) = (records + receipt.accepted, rejected + receipt.rejected);
            for rejection in receipt.errors {
                let (path, rejection) = files::locate(&history.files, rejection);
                log.report(&path.to_string_lossy(), &rejection);
            }
        }
        self.apply(Input::Flush(arrival)).await?;
        tracing::info!(files = history.files.len(), records, rejected, "history was read");
        Ok(())
    }

    /// A source whose config has not changed keeps its connection.
    async fn run_only(&mut self, configs: Vec<Arc<dyn SourceConfig>>) -> Result<()> {
        let new = configs.iter().filter(|config| !self.running.iter().any(|running| running.0.is_same(&***config)));
        let new = new.map(|config| Ok((config, config.build()?))).collect::<Result<Vec<_>>>()?;
        let is_wanted = |running: &dyn SourceConfig| configs.iter().any(|config| config.is_same(running));
        for (_, inlet, task) in self.running.extract_if(.., |running| !is_wanted(&*running.0)) {
            inlet.stop.cancel();
            _ = task.await;
            self.shared.sources.lock().remove(&inlet.name);
        }
        for (config, sources) in new {
            for source in sources {
                let inlet = self.shared.inlet(&source.name);
                let task = self.shared.tasks.spawn((source.run)(inlet.clone()));
                self.running.push((config.clone(), inlet, task));
            }
        }
        Ok(())
    }
}

/// Reads each of the config's histories that is not `loaded` already.
pub fn read_histories<'a>(config: &'a Config, loaded: &[History]) -> Result<Vec<(&'a History, Vec<Batch>)>> {
    let unread = config.history.iter().filter(|history| !loaded.contains(history));
    block_in_place(|| unread.map(|history| Ok((history, read(history)?))).collect())
}

fn read(history: &History) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    files::read(&history.files, &history.read, &mut batches, &ProgressBar::hidden())?;
    let is_timed = batches.iter().flat_map(Batch::times).all(|time| time.is_some());
    anyhow::ensure!(is_timed, "history needs a time on every row, or its overlap with the feed could not be known");
    Ok(batches)
}
