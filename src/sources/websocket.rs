//! A vendor's WebSocket feed.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{FutureExt, SinkExt, StreamExt};
use serde::Deserialize;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::{
    connect_async_with_config,
    tungstenite::{
        Message, client::IntoClientRequest, handshake::client::Request, http::HeaderName, protocol::WebSocketConfig,
    },
};

use super::{Inlet, Payloads, Secrets, keep_connected};
use crate::{
    record::{Batch, Mapping},
    time::Span,
};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Heartbeats can go on while prices have stopped, so this many silence timeouts without a record also reconnect.
const RECORDLESS_TIMEOUTS: u32 = 10;
const BATCH_RECORDS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebSocket {
    pub name: String,
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// What to do after connecting, in order.
    #[serde(default)]
    open: Vec<Opening>,
    silence_timeout: Option<Span>,
    fields: Option<Mapping>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Opening {
    Send(String),
    /// Until a message holds this text.
    WaitFor(String),
}

/// A feed with its secrets put in.
pub struct Prepared {
    feed: WebSocket,
    request: Request,
    secrets: Secrets,
}

impl WebSocket {
    pub fn prepare(&self) -> Result<Prepared> {
        let (mut feed, mut secrets) = (self.clone(), Secrets::default());
        ensure!(feed.silence_timeout != Some(Span::ZERO), "silence_timeout must be above zero");
        let url = secrets.expand(&feed.url)?;
        let request =
            url.as_str().into_client_request().ok().filter(|_| url.starts_with("ws://") || url.starts_with("wss://"));
        let mut request = request.context("the url is not a ws:// or wss:// address")?;
        for (name, value) in &feed.headers {
            let header = HeaderName::try_from(name).ok().zip(secrets.expand_secret(value)?.parse().ok());
            let (name, value) = header.context("a header has a name or a value that HTTP does not allow")?;
            request.headers_mut().insert(name, value);
        }
        for step in &mut feed.open {
            if let Opening::Send(text) = step {
                *text = secrets.expand(text)?;
            }
        }
        Ok(Prepared { feed, request, secrets })
    }
}

impl Prepared {
    pub async fn run(self, inlet: Inlet) {
        keep_connected(&inlet, &self.secrets, || self.listen(&inlet)).await;
    }

    async fn listen(&self, inlet: &Inlet) -> Result<()> {
        let silence = self.feed.silence_timeout.map_or(Duration::from_secs(30), Span::duration);
        let limits = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
        let connecting = connect_async_with_config(self.request.clone(), Some(limits), true);
        let (mut socket, _) = timeout(silence, connecting).await.context("the server does not answer")??;

        let (mut payloads, mut batch) = (Payloads::new(self.feed.fields.as_ref()), Batch::default());
        let mut opening = self.feed.open.iter().peekable();
        let (mut number, mut heard, mut fed) = (0, Instant::now(), Instant::now());
        loop {
            while let Some(Opening::Send(text)) = opening.next_if(|step| matches!(step, Opening::Send(_))) {
                socket.send(Message::text(text)).await?;
            }
            let message = match socket.next().now_or_never() {
                Some(ready @ Some(Ok(Message::Text(_) | Message::Binary(_)))) if batch.len() < BATCH_RECORDS => ready,
                other => {
                    if !batch.is_empty() {
                        inlet.send(std::mem::take(&mut batch), None).await;
                        (heard, fed) = (Instant::now(), Instant::now());
                    }
                    let deadline = (heard + silence).min(fed + RECORDLESS_TIMEOUTS * silence);
                    match other {
                        Some(ready) => ready,
                        None => timeout_at(deadline, socket.next()).await.ok().context("it has gone silent")?,
                    }
                }
            };
            let bytes = match message.transpose()? {
                Some(message @ (Message::Text(_) | Message::Binary(_))) => message.into_data(),
                Some(Message::Close(Some(frame))) => bail!("the server closed it: {frame}"),
                Some(Message::Close(None)) | None => return Ok(()),
                Some(_) => continue,
            };
            (number, heard) = (number + 1, Instant::now());
            let is_awaited = |step: &&Opening| matches!(step, Opening::WaitFor(text) if memchr::memmem::find(&bytes, text.as_bytes()).is_some());
            let known = batch.rejections().len();
            let decoded =
                opening.next_if(is_awaited).map_or_else(|| payloads.decode(&bytes, number, &mut batch), |_| Ok(()));
            self.secrets.conceal(&bytes, &mut batch.rejections_mut()[known..]);
            if let Err(failure) = decoded {
                inlet.send(batch, None).await;
                return Err(failure);
            }
            inlet.set_up(opening.peek().is_none());
        }
    }
}
