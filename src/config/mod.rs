//! The configuration file.

mod books;
mod document;
mod server;
mod users;
mod validate;
mod webhook;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
pub use books::BookConfig;
use document::Document;
use serde::Deserialize;
pub use server::{LogFormat, Server, Tls};
pub use users::{ANONYMOUS, Role, SERVER_TOKEN_USER, User};
pub use webhook::{Endpoint, Webhook, WebhookFormat};

use crate::{
    engine::{Overrides, Rules, Scenario, Settings},
    record::ReadOptions,
    sources::{SourceConfig, follow::Follow, kafka::Kafka, nats::Nats, websocket::WebSocket},
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    pub user: Vec<User>,
    pub defaults: Overrides,
    pub series: Vec<Overrides>,
    pub book: Vec<BookConfig>,
    pub scenario: Vec<Scenario>,
    pub history: Vec<History>,
    pub follow: Vec<Follow>,
    pub websocket: Vec<WebSocket>,
    pub nats: Vec<Nats>,
    pub kafka: Option<Kafka>,
    pub webhook: Vec<Webhook>,
    #[serde(skip)]
    file_books: books::FileBooks,
}

/// Files that warm series up before the live feed.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    pub files: Vec<PathBuf>,
    #[serde(default)]
    pub read: ReadOptions,
}

/// What a config is read for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only its series and books matter, so its secrets, feeds and history need not be at hand.
    Analysis,
    Daemon,
}

impl Config {
    /// The defaults, if there is no path. An error lists every fault, each with its line.
    pub fn load(path: Option<&Path>, purpose: Purpose) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = document::read(path).with_context(|| path.display().to_string())?;
        Self::parse(&text, path, purpose)
    }

    /// Relative paths are taken from the folder of `path`.
    pub fn parse(text: &str, path: &Path, purpose: Purpose) -> Result<Self> {
        let mut document = Document::parse(text);
        let mut config: Self = document.read_valid();
        let folder = path.parent().unwrap_or(Path::new(""));
        config.paths().for_each(|relative| *relative = folder.join(&relative));
        validate::rules(&config, &mut document);
        if purpose == Purpose::Daemon {
            validate::daemon(&config, &mut document);
        }
        document.report(path).map(|()| config)
    }

    /// The settings of a series that no `[[series]]` matches.
    pub fn default_settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.apply(&self.defaults);
        settings
    }

    pub fn rules(&self) -> Rules {
        Rules {
            overrides: std::iter::once(&self.defaults).chain(&self.series).cloned().collect(),
            books: self.books(None),
            positions_sources: self.positions_sources(),
            scenarios: self.scenario.clone(),
            max_series: self.server.max_series,
            ..Rules::default()
        }
    }

    /// Whether it is one of a Kafka group, whose state is in a topic and whose records come from nowhere else.
    pub fn is_sharded(&self) -> bool {
        self.kafka.as_ref().is_some_and(|kafka| kafka.group.is_some())
    }

    pub fn sources(&self) -> Vec<Arc<dyn SourceConfig>> {
        fn each<T: SourceConfig + Clone>(tables: &[T]) -> impl Iterator<Item = Arc<dyn SourceConfig>> {
            tables.iter().map(|table| Arc::new(table.clone()) as _)
        }
        let feeds = each(&self.follow).chain(each(&self.websocket)).chain(each(&self.nats));
        feeds.chain(each(self.kafka.as_slice())).collect()
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let tls = self.server.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
        tls.chain(&mut self.server.state_dir)
            .chain(self.book.iter_mut().flat_map(|book| &mut book.positions_file))
            .chain(self.history.iter_mut().flat_map(|history| &mut history.files))
            .chain(self.follow.iter_mut().map(|follow| &mut follow.path))
            .chain(self.nats.iter_mut().flat_map(|nats| nats.ca.iter_mut().chain(&mut nats.credentials)))
    }
}
