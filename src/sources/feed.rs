//! A source that a config names.

use anyhow::Result;

use super::{Inlet, follow::Follow, nats::Nats, websocket::WebSocket};

#[derive(Debug, Clone, PartialEq)]
pub enum Feed {
    Follow(Follow),
    WebSocket(WebSocket),
    Nats(Nats),
}

impl Feed {
    pub fn name(&self) -> &str {
        match self {
            Self::Follow(Follow { name, .. })
            | Self::WebSocket(WebSocket { name, .. })
            | Self::Nats(Nats { name, .. }) => name,
        }
    }

    /// The name of its table in a config.
    pub fn table(&self) -> &'static str {
        match self {
            Self::Follow(_) => "follow",
            Self::WebSocket(_) => "websocket",
            Self::Nats(_) => "nats",
        }
    }

    /// Whether its address is sound and its secrets are at hand.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Follow(_) => Ok(()),
            Self::WebSocket(socket) => socket.prepare().map(drop),
            Self::Nats(nats) => nats.prepare().map(drop),
        }
    }

    /// Runs a feed that has passed its [check](Self::check), until the inlet is stopped.
    pub async fn run(self, inlet: Inlet) {
        const CHECKED: &str = "the config was checked, and the environment does not change";
        match self {
            Self::Follow(follow) => follow.run(inlet).await,
            Self::WebSocket(socket) => socket.prepare().expect(CHECKED).run(inlet).await,
            Self::Nats(nats) => nats.prepare().expect(CHECKED).run(inlet).await,
        }
    }
}
