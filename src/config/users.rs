//! The `[[user]]` tables: who has a token, and what it allows.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Config;
use crate::sources::Secrets;

/// The actor of whatever is done with the token under `[server]`.
pub const SERVER_TOKEN_USER: &str = "token";
/// The actor of whatever is done without a token, where that is allowed.
pub const ANONYMOUS: &str = "anonymous";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// May see everything and change nothing.
    Read,
    /// May send records and nothing else, so that a feed's token does not reveal positions.
    Feed,
    /// May do everything.
    Operate,
}

impl Role {
    pub fn includes(self, needed: Self) -> bool {
        self == needed || self == Self::Operate
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Feed => "feed",
            Self::Operate => "operate",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    pub token: Token,
    pub role: Role,
}

/// A token as the config has it, which may be `${NAME}`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Token(String);

impl Token {
    pub fn reveal(&self) -> Result<String> {
        checked(&Secrets::default().expand(&self.0)?)
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("[secret]")
    }
}

pub(super) fn checked(token: &str) -> Result<String> {
    let token = token.trim();
    ensure!((8..=1024).contains(&token.len()), "the token must have at least 8 characters, and at most 1,024");
    Ok(token.to_owned())
}

impl Config {
    /// A TCP port is only for sending records, so one that nobody may use is a mistake.
    pub fn check_tcp(&self) -> Result<()> {
        let server = &self.server;
        ensure!(
            server.tcp.is_none_or(|tcp| tcp.ip().is_loopback())
                || server.anonymous_writes
                || self.user.iter().any(|user| user.role.includes(Role::Feed))
                || server.token()?.is_some(),
            "tcp listens beyond loopback, which needs a token: add a [[user]] with role = \"feed\", set \
             TAILWATCH_TOKEN, or set anonymous_writes = true under [server]"
        );
        Ok(())
    }
}
