//! `tailwatch run` and `tailwatch demo`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    config::{Config, LogFormat, Purpose},
    daemon::{Daemon, StartOptions, logging},
    sources::demo,
};

#[derive(clap::Args)]
pub struct Demo {
    /// Where to serve HTTP [default: 127.0.0.1:19750]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where to take lines of records over TCP
    #[arg(long, value_name = "ADDR", value_parser = address)]
    tcp: Option<SocketAddr>,
    /// [default: text on a terminal, json elsewhere]
    #[arg(long)]
    log_format: Option<LogFormat>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tailwatch run
  curl localhost:19750/api/v1/ticks --data-binary '{\"series\":\"SPY\",\"price\":239.85}'
  my-feed | tailwatch run --config desk.toml --state-dir /var/lib/tailwatch")]
pub struct Run {
    /// A TOML file, which SIGHUP reads again
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where state is kept [default: tailwatch-state]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Start although the state is damaged, with what is left of it
    #[arg(long)]
    accept_loss: bool,
    /// Start although the config would discard stored returns or positions
    #[arg(long)]
    discard_history: bool,
    #[command(flatten)]
    server: Demo,
}

fn address(text: &str) -> Result<SocketAddr> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    found.context("write it like 127.0.0.1:19750")
}

impl Demo {
    pub fn run(self) -> Result<()> {
        self.start(true, StartOptions::default(), || {
            Config::parse(demo::CONFIG, Path::new("demo.toml"), Purpose::Daemon)
        })
    }

    fn start(self, demo: bool, options: StartOptions, load: impl Fn() -> Result<Config> + 'static) -> Result<()> {
        let reload = move || {
            let mut config = load()?;
            let server = &mut config.server;
            server.listen = self.listen.unwrap_or(server.listen);
            (server.tcp, server.log_format) = (self.tcp.or(server.tcp), self.log_format.or(server.log_format));
            config.check_tcp().map(|()| config)
        };
        let config = reload()?;
        let _flushes_when_dropped = logging::start(config.server.log_format);
        Daemon { config, reload: Box::new(reload), demo, options }.run()
    }
}

impl Run {
    pub fn run(self) -> Result<()> {
        let (accept_loss, discard_history) = (self.accept_loss, self.discard_history);
        let options = StartOptions { accept_loss, discard_history, has_config: self.config.is_some() };
        self.server.start(false, options, move || {
            let mut config = Config::load(self.config.as_deref(), Purpose::Daemon)?;
            config.server.state_dir = self.state_dir.clone().or(config.server.state_dir);
            Ok(config)
        })
    }
}
