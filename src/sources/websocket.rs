//! A vendor's WebSocket feed.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt, TryStreamExt, future::ready};
use serde::Deserialize;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::{
    connect_async_with_config,
    tungstenite::{
        Message, client::IntoClientRequest, handshake::client::Request, http::HeaderName, protocol::WebSocketConfig,
    },
};

use super::{
    Connection, Gap, Inlet, Payloads, Secrets, Source, SourceConfig, now,
    silence::{Silence, Verdict},
};
use crate::{
    record::{Batch, Mapping},
    time::Span,
};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Heartbeats can go on while prices have stopped, so this many silence timeouts without a record also reconnect.
const RECORDLESS_TIMEOUTS: u32 = 10;
const BATCH_MESSAGES: usize = 256;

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
struct Client {
    feed: WebSocket,
    request: Request,
    secrets: Secrets,
    silence: Silence,
    /// Whether the latest connection got through its opening.
    was_opened: bool,
}

impl SourceConfig for WebSocket {
    fn table(&self) -> &'static str {
        "websocket"
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn build(&self) -> Result<Vec<Source>> {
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
        let client =
            Client { feed, request, secrets: secrets.clone(), silence: Silence::after(None), was_opened: false };
        Ok(vec![client.into_source(&self.name, secrets)])
    }
}

impl Connection for Client {
    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        let began = now();
        self.was_opened = false;
        let outcome = self.read(inlet).await;
        if self.was_opened {
            let silence = self.silence.clone();
            self.silence = inlet.queue.read(move |ledger| silence.judge(&ledger.engine, began)).await?;
        }
        match self.silence.verdict {
            Verdict::Overdue => outcome.context("its records are overdue"),
            _ => outcome,
        }
    }

    fn can_resume(&self) -> bool {
        false
    }

    fn is_resting(&self) -> bool {
        self.was_opened && self.silence.verdict == Verdict::MarketShut
    }
}

impl Client {
    async fn read(&mut self, inlet: &Inlet) -> Result<()> {
        let silence = self.feed.silence_timeout.map_or(Duration::from_secs(30), Span::duration);
        let limits = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
        let connecting = connect_async_with_config(self.request.clone(), Some(limits), true);
        let (socket, _) = timeout(silence, connecting).await.context("the server does not answer")??;
        let (mut outgoing, incoming) = socket.split();
        let messages = incoming.try_filter(|message| ready(!message.is_ping() && !message.is_pong()));
        let mut chunks = pin!(tokio_stream::StreamExt::timeout(messages.ready_chunks(BATCH_MESSAGES), silence));

        let mut session = Session {
            fields: self.feed.fields.as_ref(),
            payloads: Payloads::new(self.feed.fields.as_ref()),
            secrets: &self.secrets,
            opening: &[],
            unsent: Vec::new(),
            messages: 0,
            failure: None,
        };
        session.advance_to(&self.feed.open);
        let mut fed = Instant::now();
        loop {
            for text in session.unsent.drain(..) {
                outgoing.send(Message::text(text)).await?;
            }
            inlet.set_up(session.is_open() && self.silence.verdict != Verdict::Overdue);
            let Some(chunk) = chunks.next().await else { return Ok(()) };
            let mut batch = Batch::default();
            let outcome = chunk.ok().context("it has gone silent")?.into_iter().try_for_each(|message| {
                if let Some(failure) = session.take(message?, &mut batch)? {
                    tracing::warn!(source = &*inlet.name, "{failure}");
                }
                anyhow::Ok(())
            });
            let has_records = batch.records().len() > 0;
            if let Some(failure) = session.failure.take_if(|_| has_records) {
                inlet.report_gap(Gap::Refused, format!("records keep coming, but some may be left out: {failure}"));
            }
            if let Some(record) = batch.records().next() {
                self.silence = Silence::after(Some(record.series));
            }
            inlet.send(batch, None).await;
            if has_records {
                fed = Instant::now();
            }
            self.was_opened = session.is_open();
            outcome?;
            ensure!(fed.elapsed() < RECORDLESS_TIMEOUTS * silence, "it has gone silent: its messages hold no records");
        }
    }
}

/// The state of one connection.
struct Session<'a> {
    fields: Option<&'a Mapping>,
    payloads: Payloads,
    secrets: &'a Secrets,
    /// The steps that are still to come. The first is always a wait.
    opening: &'a [Opening],
    unsent: Vec<&'a str>,
    messages: u64,
    /// The server's latest report of a failure, until records show that the connection is still of use.
    failure: Option<String>,
}

impl<'a> Session<'a> {
    fn is_open(&self) -> bool {
        self.messages > 0 && self.opening.is_empty() && self.failure.is_none()
    }

    fn advance_to(&mut self, steps: &'a [Opening]) {
        self.opening = steps;
        while let [Opening::Send(text), rest @ ..] = self.opening {
            self.unsent.push(text);
            self.opening = rest;
        }
    }

    /// Returns the message's report of a failure. One refused symbol must not cost the others, so such a report ends
    /// the connection only while it is being opened.
    fn take(&mut self, message: Message, batch: &mut Batch) -> Result<Option<&String>> {
        let bytes = match message {
            Message::Close(Some(frame)) => bail!("the server closed it: {frame}"),
            Message::Close(None) => bail!("the server closed it"),
            message => message.into_data(),
        };
        self.messages += 1;
        if let [Opening::WaitFor(text), rest @ ..] = self.opening
            && memchr::memmem::find(&bytes, text.as_bytes()).is_some()
        {
            // It is tried apart, because a greeting must count neither as a bad line nor as a table's header.
            let mut trial = Batch::default();
            Payloads::new(self.fields).decode(&bytes, self.messages, &mut trial)?;
            self.advance_to(rest);
            if trial.records().len() == 0 {
                return Ok(None);
            }
        }
        let known = batch.rejections().len();
        let decoded = self.payloads.decode(&bytes, self.messages, batch);
        self.secrets.conceal(&bytes, &mut batch.rejections_mut()[known..]);
        match decoded {
            Ok(()) => Ok(None),
            Err(failure) if self.opening.is_empty() => {
                Ok(Some(self.failure.insert(self.secrets.redact(&failure.to_string()))))
            }
            Err(failure) => Err(failure),
        }
    }
}
