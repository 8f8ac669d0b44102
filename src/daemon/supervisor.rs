//! Puts a config into force, at the start and on each reload.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use anyhow::{Result, ensure};
use tokio::task::{JoinHandle, block_in_place};

use super::{
    access::Access,
    histories::Histories,
    lasting_faults::LastingFaults,
    logging::RejectionLog,
    positions::{self, PositionsFiles, is_instrument},
    shared::Shared,
    start,
    webhook::Webhooks,
};
use crate::{
    config::{Config, History},
    engine::{Act, Arrival, Command, Detail, Input},
    files,
    record::Batch,
    sources::{Inlet, SourceConfig, Unanswered, Work, now},
};

pub struct Supervisor {
    shared: Arc<Shared>,
    running: Vec<(Arc<dyn SourceConfig>, Inlet, JoinHandle<()>)>,
    webhooks: Webhooks,
    histories: Histories,
    /// The config in force, and the files from which it has its positions.
    current: (Config, PositionsFiles),
    refused_files: LastingFaults,
    down_sources: LastingFaults,
    first: Option<Config>,
}

/// A config that has passed every check, with what was read for it.
struct Prepared {
    config: Config,
    access: Access,
    positions: PositionsFiles,
    histories: Histories,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>) -> Self {
        let (running, webhooks, histories, current) = Default::default();
        let (refused_files, down_sources) = (LastingFaults::of_positions_files(), LastingFaults::of_sources());
        Self { shared, running, webhooks, histories, current, refused_files, down_sources, first: None }
    }

    pub async fn reload(&mut self, config: Result<Config>) {
        let outcome = match config.and_then(|config| block_in_place(|| self.prepare(config))) {
            Ok(prepared) => self.switch_to(prepared).await.map_err(|error| {
                error.context("the new config's users and tokens are in force, but not all of the rest: reload again")
            }),
            Err(error) => Err(error.context("the old config stays in force")),
        };
        self.shared.health.config_refused.store(outcome.is_err(), Relaxed);
        match outcome {
            Ok(()) => tracing::info!("the config was reloaded"),
            Err(error) => tracing::error!("{error:#}"),
        }
    }

    /// Finds every fault of a config, and changes nothing.
    fn prepare(&self, mut config: Config) -> Result<Prepared> {
        ensure!(config.is_sharded() == self.shared.is_sharded, "joining or leaving a Kafka group needs a restart");
        let (ledger, mut positions) = (&self.shared.ledger, self.current.1.read_for(&config));
        let old = ledger.lock().engine.rules().clone();
        positions.begin(&mut config, &old, |name| is_instrument(&ledger.lock().engine, name))?;
        start::refuse_discards(&ledger.lock().engine, &config)?;
        let (access, histories) = (Access::new(&config)?, self.histories.read_changed(&config)?);
        Ok(Prepared { config, access, positions, histories })
    }

    /// Access comes first and needs no disk, so that a token can be revoked whatever else fails.
    async fn switch_to(&mut self, Prepared { config, access, positions, histories }: Prepared) -> Result<()> {
        self.announce(access.changes_since(&self.shared.access.read()));
        self.shared.access.replace(access);
        ensure!(self.shared.health.can_write(), "the state cannot be written");
        self.configure(&config, positions, histories).await
    }

    fn announce(&self, changes: Vec<String>) {
        if !changes.is_empty() {
            self.shared.queue.announce(Detail::ConfigChanged { changes });
        }
    }

    /// The caller has read the files, so that a fault in one comes to light before anything changes.
    pub async fn configure(
        &mut self,
        config: &Config,
        positions: PositionsFiles,
        mut histories: Histories,
    ) -> Result<()> {
        // Webhooks come first, so that a new one posts the events that the rest of this config gives.
        let changes = self.webhooks.run_only(&config.webhook, &self.shared).await?;
        if self.first.is_some() {
            self.announce(changes);
        }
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
            block_in_place(|| positions.update(config, |name| is_instrument(&self.shared.ledger.lock().engine, name)));
        }
        if has_changed || positions.is_unstored {
            let outcome = self.apply_rules(&self.current.0, &self.current.1).await;
            self.current.1.is_unstored = outcome.is_err();
        }
    }

    pub fn report_lasting_faults(&mut self) {
        const DOWN: &str = "this has lasted a minute, and the daemon's log gives the cause";
        let sources = self.shared.source_statuses().into_iter();
        let sources = sources.map(|(name, status)| (name.to_string(), (!status.is_up()).then(|| DOWN.to_owned())));
        let mut events = self.down_sources.observe(sources.collect(), Instant::now());
        events.extend(self.refused_files.observe(self.current.1.faults(), Instant::now()));
        events.into_iter().for_each(|event| self.shared.queue.announce(event));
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

    /// Gives up when the disk is full, since held records may then take all of the queue's room for good.
    async fn apply(&self, input: Input) -> Result<crate::store::Receipt> {
        let blocked = async {
            while self.shared.health.can_write() {
                tokio::time::sleep(positions::POLL).await;
            }
        };
        tokio::select! {
            answer = self.shared.queue.ask(Work::Apply { entry: input.into(), source: "config".into() }) => Ok(answer??),
            () = blocked => Err(Unanswered.into()),
        }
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
