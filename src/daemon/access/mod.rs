//! Who may do what, and the limits on connections.

pub mod session;

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::Result;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::config::{ANONYMOUS, Config, Role, SERVER_TOKEN_USER};

pub struct Access {
    accounts: Vec<Account>,
    anonymous_reads: Option<bool>,
    anonymous_writes: bool,
    allowed_hosts: Vec<String>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub max_connections: usize,
    pub max_body_bytes: usize,
    pub idle_timeout: Duration,
}

/// A user whose token has been read from the config or the environment.
pub struct Account {
    pub name: String,
    pub role: Role,
    token: String,
}

/// What a client offers as proof of who it is.
#[derive(Clone)]
pub enum Credential {
    None,
    Token(String),
    /// The cookie of a browser that has signed in.
    Session(String),
}

#[derive(Clone)]
pub struct Caller {
    pub credential: Credential,
    /// Whether the port that it called can be reached from this machine only.
    pub on_loopback: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("this needs the token of a user whose role is {}", roles_that_include(*.0))]
    Unknown(Role),
    #[error("{name} has the role {}, and this needs {}", .role.name(), roles_that_include(*.needed))]
    WrongRole { name: String, role: Role, needed: Role },
}

fn roles_that_include(needed: Role) -> String {
    if needed == Role::Operate { needed.name().to_owned() } else { format!("{} or operate", needed.name()) }
}

impl Access {
    pub fn new(config: &Config) -> Result<Self> {
        let server = &config.server;
        let mut accounts = Vec::from_iter(server.token()?.map(|token| Account {
            name: SERVER_TOKEN_USER.to_owned(),
            role: Role::Operate,
            token,
        }));
        for user in &config.user {
            accounts.push(Account { name: user.name.clone(), role: user.role, token: user.token.reveal()? });
        }
        Ok(Self {
            accounts,
            anonymous_reads: server.anonymous_reads,
            anonymous_writes: server.anonymous_writes,
            allowed_hosts: server.allowed_hosts.clone(),
            tls: server.tls.as_ref().map(|tls| tls.load()).transpose()?,
            max_connections: server.max_connections,
            max_body_bytes: server.max_body_megabytes << 20,
            idle_timeout: server.idle_timeout.duration(),
        })
    }

    /// What differs in who may do what, in words that hold no secret.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let gone = old.accounts.iter().filter(|was| self.accounts.iter().all(|is| is.name != was.name));
        let mut changes: Vec<_> = gone.map(|was| format!("user {:?}: removed", was.name)).collect();
        for Account { name, role, token } in &self.accounts {
            let Some(was) = old.accounts.iter().find(|was| was.name == *name) else {
                changes.push(format!("user {name:?}: added with the role {}", role.name()));
                continue;
            };
            changes.extend(
                (was.role != *role).then(|| format!("user {name:?} role: {} to {}", was.role.name(), role.name())),
            );
            changes.extend((was.token != *token).then(|| format!("user {name:?} token: replaced")));
        }
        let settings = |access: &Self| {
            [
                ("anonymous_reads", access.anonymous_reads.map_or("unset".to_owned(), |it| it.to_string())),
                ("anonymous_writes", access.anonymous_writes.to_string()),
                ("allowed_hosts", format!("{:?}", access.allowed_hosts)),
            ]
        };
        let changed = settings(old).into_iter().zip(settings(self)).filter(|(was, is)| was != is);
        changes.extend(changed.map(|((key, was), (_, is))| format!("server {key}: {was} to {is}")));
        changes
    }

    pub fn account(&self, credential: &Credential) -> Option<&Account> {
        self.accounts.iter().find(|account| match credential {
            Credential::None => false,
            Credential::Token(token) => token.as_bytes().ct_eq(account.token.as_bytes()).into(),
            Credential::Session(cookie) => session::is_valid(cookie, account, crate::sources::now()),
        })
    }

    /// The name under which the caller may do what needs that role.
    pub fn admit(&self, caller: &Caller, needed: Role) -> Result<&str, Denial> {
        let is_open = self.is_open(needed, caller.on_loopback);
        match self.account(&caller.credential) {
            Some(account) if is_open || account.role.includes(needed) => Ok(&account.name),
            Some(Account { name, role, .. }) => Err(Denial::WrongRole { name: name.clone(), role: *role, needed }),
            None if is_open => Ok(ANONYMOUS),
            None => Err(Denial::Unknown(needed)),
        }
    }

    pub fn has_readers(&self, on_loopback: bool) -> bool {
        self.is_open(Role::Read, on_loopback) || self.accounts.iter().any(|account| account.role.includes(Role::Read))
    }

    /// Whether that role needs no token. Once there is any token, changes need one on loopback too.
    fn is_open(&self, role: Role, on_loopback: bool) -> bool {
        match role {
            Role::Read => self.anonymous_reads.unwrap_or(on_loopback),
            Role::Feed | Role::Operate => self.anonymous_writes || on_loopback && self.accounts.is_empty(),
        }
    }

    /// Another site can point its own domain at this machine, but it cannot make a browser name any other host.
    pub fn knows_host(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}

/// The [`Access`] in force, which a reload replaces.
pub struct CurrentAccess(watch::Sender<Arc<Access>>);

impl CurrentAccess {
    pub fn new(access: Access) -> Self {
        Self(watch::Sender::new(access.into()))
    }

    pub fn read(&self) -> Arc<Access> {
        self.0.borrow().clone()
    }

    pub fn replace(&self, access: Access) {
        self.0.send_replace(access.into());
    }

    /// Resolves once a reload has taken that role from the caller, so that a long connection can be ended.
    pub fn revoked(&self, caller: Caller, role: Role) -> impl Future<Output = ()> + Send + use<> {
        let mut changes = self.0.subscribe();
        async move { _ = changes.wait_for(|access| access.admit(&caller, role).is_err()).await }
    }
}
