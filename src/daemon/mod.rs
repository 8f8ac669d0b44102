//! The daemon: sources feed a queue, one thread applies it to the engine, and another makes the results durable and
//! publishes them. Readers take what they need from the engine between batches.

mod access;
mod clock;
mod committer;
mod histories;
mod http;
mod lasting_faults;
mod listener;
pub mod logging;
mod positions;
mod scrape;
mod shared;
mod start;
mod supervisor;
mod tcp;
mod webhook;
mod worker;

use std::{io::IsTerminal, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use histories::Histories;
use positions::PositionsFiles;
use sd_notify::NotifyState;
use shared::Shared;
pub use start::StartOptions;
use supervisor::Supervisor;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::block_in_place,
};
use worker::Worker;

use crate::{
    config::{Config, Server},
    engine::DaemonFault,
    sources::{demo, stream},
};

/// How long connections get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(20);
/// A member of a Kafka group also hands its partitions over.
const GROUP_DRAIN: Duration = Duration::from_secs(50);

const SIGXFSZ: i32 = 25;

pub struct Daemon {
    pub config: Config,
    /// Reads the config again.
    pub reload: Box<dyn Fn() -> Result<Config>>,
    /// Runs on the simulated market, and stores nothing.
    pub demo: bool,
    pub options: StartOptions,
}

impl Daemon {
    /// Returns after a signal to stop, once all that was received is stored.
    pub fn run(self) -> Result<()> {
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        // Readers leave one core free, because a thread that wakes may wait milliseconds for a busy one.
        let readers = std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1);
        rayon::ThreadPoolBuilder::new().num_threads(readers).start_handler(|_| lower_priority()).build_global()?;
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(self.serve());
        // A read of standard input cannot be cancelled.
        runtime.shutdown_background();
        outcome
    }

    async fn serve(mut self) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = signal(SignalKind::hangup())?;
        // Caught, a limit on file size is a failed write like any other, and not the end of the process.
        let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
        let is_sharded = self.config.is_sharded();

        // All that can make a start fail comes before the state is changed.
        let access = access::Access::new(&self.config)?;
        let ports = Ports::bind(&self.config.server).await?;
        let histories = block_in_place(|| Histories::default().read_changed(&self.config))?;
        let mut positions = block_in_place(|| PositionsFiles::default().read_for(&self.config));
        let store = (!self.demo && !is_sharded)
            .then(|| start::open_state(&mut self.config, &mut positions, self.options))
            .transpose()?;

        let lost = store.as_ref().filter(|store| !store.losses.is_empty());
        let lost = lost.map(|store| (store.dir.path().display().to_string(), store.losses.join("; ")));

        let (shared, worker) = Worker::start(store, access, is_sharded)?;
        let mut supervisor = Supervisor::new(shared.clone());
        supervisor.configure(&self.config, positions, histories).await?;
        // The webhooks run by now, so even one whose place in the journal was lost posts this.
        if let Some((dir, losses)) = lost {
            shared.queue.announce_fault(DaemonFault::StateLost, &dir, losses);
        }
        if self.demo {
            let inlet = shared.inlet("demo");
            shared.tasks.spawn(demo::warm_up(&inlet).await?.run(inlet));
        } else if !is_sharded && !std::io::stdin().is_terminal() {
            shared.tasks.spawn(stream::read_stdin(shared.inlet("stdin")));
        }
        shared.tasks.spawn(clock::tick(shared.clone()));
        listen(ports, &shared, &self.config)?;
        _ = sd_notify::notify(&[NotifyState::Ready]);

        let supervise = async {
            loop {
                tokio::select! {
                    _ = hangup.recv() => supervisor.reload((self.reload)()).await,
                    () = tokio::time::sleep(positions::POLL) => supervisor.follow_positions().await,
                }
                supervisor.report_lasting_faults();
            }
        };
        // A stop does not wait for a reload, since the next start puts the whole config into force anyway.
        tokio::select! {
            _ = supervise => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("draining");
        _ = sd_notify::notify(&[NotifyState::Stopping]);
        shared.stop.cancel();
        shared.tasks.close();
        let drain = if is_sharded { GROUP_DRAIN } else { DRAIN };
        if tokio::time::timeout(drain, shared.tasks.wait()).await.is_err() {
            tracing::warn!("some connections were still sending after {drain:?}, and are cut off");
        }
        shared.queue.stop();
        worker.join().ok().context("the engine's thread failed")?
    }
}

/// Lets input and events go before the calling thread's scrape or snapshot. Only Linux has a priority for each thread.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(7);
    }
}

/// Ports that are bound, and not yet served.
struct Ports {
    http: TcpListener,
    tcp: Option<TcpListener>,
}

impl Ports {
    async fn bind(server: &Server) -> Result<Self> {
        let http = listener::bind(server.listen).await?;
        let tcp = match server.tcp {
            Some(address) => Some(listener::bind(address).await?),
            None => None,
        };
        Ok(Self { http, tcp })
    }
}

fn listen(Ports { http, tcp }: Ports, shared: &Arc<Shared>, config: &Config) -> Result<()> {
    if let Some(tcp) = tcp {
        tracing::info!(tcp = %tcp.local_addr()?, "taking lines over TCP");
        shared.tasks.spawn(tcp::serve(tcp, shared.clone()));
    }
    if !shared.access.read().has_readers(config.server.listen.ip().is_loopback()) {
        tracing::warn!(
            "nobody may read the page, /metrics or the API: add a [[user]] with role = \"read\", set TAILWATCH_TOKEN, \
             or set anonymous_reads = true under [server]"
        );
    }
    let scheme = if config.server.tls.is_some() { "https" } else { "http" };
    tracing::info!(url = format!("{scheme}://{}", http.local_addr()?), "serving the live page, /metrics and the API");
    shared.tasks.spawn(listener::serve_http(http, http::router(shared.clone()), shared.clone()));
    Ok(())
}
