//! Puts a config into force, at the start and on each reload.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::Result;
use tokio::task::{JoinHandle, block_in_place};

use super::{
    access::Access, histories::Histories, logging::RejectionLog, positions::PositionsFiles, shared::Shared, start,
    webhook::Webhooks,
};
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
    histories: Histories,
    /// The config in force, and the files from which it has its positions.
    current: (Config, PositionsFiles),
    first: Option<Config>,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>) -> Self {
        let (running, webhooks, histories, current) = Default::default();
        Self { shared, running, webhooks, histories, current, first: None }
    }

    pub async fn reload(&mut self, config: Result<Config>) {
        let outcome = async {
            let mut config = config?;
            let mut positions = block_in_place(|| PositionsFiles::read(&config));
            block_in_place(|| positions.begin(&mut config, &self.shared.ledger.lock().engine))?;
            block_in_place(|| start::refuse_discards(&self.shared.ledger.lock().engine, &config))?;
            let (access, histories) = (Access::new(&config)?, block_in_place(|| self.histories.read_changed(&config))?);
            self.configure(&config, positions, histories).await.map(|()| self.shared.access.replace(access))
        }
        .await;
        self.shared.health.config_refused.store(outcome.is_err(), Relaxed);
        match outcome {
            Ok(()) => tracing::info!("the config was reloaded"),
            Err(error) => tracing::error!("the old config stays in force: {error:#}"),
        }
    }

    /// The caller has read the files, so that a fault in one comes to light before anything changes.
    pub async fn configure(
        &mut self,
        config: &Config,
        positions: PositionsFiles,
        mut histories: Histories,
    ) -> Result<()> {
        anyhow::ensure!(
            config.is_sharded() == self.shared.is_sharded,
            "joining or leaving a Kafka group needs a restart"
        );
        // Webhooks come first, so that a new one posts the events that the rest of this config gives.
        self.webhooks.run_only(&config.webhook, &self.shared).await?;
        self.apply_rules(config, &positions).await?;
        self.current = (config.clone(), positions);
        for (history, batches) in std::mem::take(&mut histories.unapplied) {
            self.warm_start(&history, batches).await?;
        }
        self.histories = histories;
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

    /// Puts the positions files that have changed into force.
    pub async fn follow_positions(&mut self) {
        let (config, positions) = &mut self.current;
        let has_changed = block_in_place(|| positions.read_changed());
        if has_changed {
            block_in_place(|| positions.update(config, &self.shared.ledger.lock().engine));
        }
        if has_changed || positions.is_unstored {
            let outcome = self.apply_rules(&self.current.0, &self.current.1).await;
            self.current.1.is_unstored = outcome.is_err();
        }
    }

    async fn apply_rules(&self, config: &Config, positions: &PositionsFiles) -> Result<()> {
        let (old, rules) = (self.shared.ledger.lock().engine.rules().clone(), config.rules());
        if old != rules {
            let act = Act { actor: positions.actor(&old, &rules), ..Act::at(now()) };
            self.apply(Input::Command(Command::Configure(rules.into()), act)).await?;
        }
        let (faults, mut shown) = (positions.faults(), self.shared.health.positions_files.lock());
        for (path, fault) in faults.iter().filter(|(path, fault)| shown.get(*path) != Some(fault)) {
            match fault {
                Some(fault) => tracing::error!(path, "the old positions stay in force: {fault}"),
                None => tracing::info!(path, "the positions file is in force"),
            }
        }
        *shown = faults;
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
