//! Who may do what, and the limits on it.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::Result;
use subtle::ConstantTimeEq;

use crate::config::Server;

pub struct Access {
    token: Option<String>,
    anonymous_writes: bool,
    allowed_hosts: Vec<String>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub max_connections: usize,
    pub max_body_bytes: usize,
    pub idle_timeout: Duration,
}

impl Access {
    pub fn new(server: &Server) -> Result<Self> {
        Ok(Self {
            token: server.token()?,
            anonymous_writes: server.anonymous_writes,
            allowed_hosts: server.allowed_hosts.clone(),
            tls: server.tls.as_ref().map(|tls| tls.load()).transpose()?,
            max_connections: server.max_connections,
            max_body_bytes: server.max_body_megabytes << 20,
            idle_timeout: server.idle_timeout.duration(),
        })
    }

    /// Once there is a token, it is needed on loopback too.
    pub fn may_write(&self, offered: Option<&str>, listens_on_loopback: bool) -> bool {
        self.anonymous_writes
            || self.token.as_ref().map_or(listens_on_loopback, |token| {
                offered.is_some_and(|offered| offered.as_bytes().ct_eq(token.as_bytes()).into())
            })
    }

    /// A page can point its own domain at this machine. It cannot make the browser name any other host.
    pub fn knows_host(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}
