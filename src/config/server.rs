//! The `[server]` table.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::Deserialize;

use super::users::{self, Token};
use crate::{engine::Rules, time::Span};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: SocketAddr,
    pub tcp: Option<SocketAddr>,
    pub state_dir: Option<PathBuf>,
    /// `None` is text on a terminal and JSON elsewhere.
    pub log_format: Option<LogFormat>,
    token: Option<Token>,
    /// Lets anyone who can connect read. `None` allows that only while the daemon listens on loopback.
    pub anonymous_reads: Option<bool>,
    /// Lets anyone who can connect send records and commands.
    pub anonymous_writes: bool,
    /// Names, besides `localhost`, by which this machine's own programs may address the daemon.
    pub allowed_hosts: Vec<String>,
    pub tls: Option<Tls>,
    pub max_series: usize,
    pub max_connections: usize,
    pub max_body_megabytes: usize,
    pub idle_timeout: Span,
    pub journal_megabytes: usize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 19750).into(),
            tcp: None,
            state_dir: None,
            log_format: None,
            token: None,
            anonymous_reads: None,
            anonymous_writes: false,
            allowed_hosts: Vec::new(),
            tls: None,
            max_series: Rules::default().max_series,
            max_connections: 2048,
            max_body_megabytes: 256,
            idle_timeout: Span::DAY.times(5),
            journal_megabytes: 512,
        }
    }
}

impl Server {
    /// The token that may do everything, from the config or else from `TAILWATCH_TOKEN`.
    pub fn token(&self) -> Result<Option<String>> {
        let from_environment = || std::env::var("TAILWATCH_TOKEN").ok().filter(|token| !token.is_empty());
        self.token.as_ref().map(Token::reveal).or_else(|| Some(users::checked(&from_environment()?))).transpose()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Json,
    Text,
}

/// The paths of two PEM files.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Tls {
    pub fn load(&self) -> Result<Arc<rustls::ServerConfig>> {
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.with_context(|| self.certificate.display().to_string())?;
        let key = PrivateKeyDer::from_pem_file(&self.key).with_context(|| self.key.display().to_string())?;
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        Ok(Arc::new(builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?))
    }
}
