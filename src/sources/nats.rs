//! A NATS subject, read as it passes or from a JetStream stream.
//!
//! JetStream is read by an ordered consumer that starts after the last sequence number stored with the state. So no
//! message is lost or counted twice, and none is acknowledged.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use async_nats::{
    Client, ConnectOptions, Event, ServerAddr,
    jetstream::{
        self,
        consumer::{DeliverPolicy, pull::OrderedConfig},
    },
};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Inlet, Payloads, Secrets, keep_connected};
use crate::{
    record::{Batch, Mapping},
    store::Cursor,
};

const BATCH_MESSAGES: usize = 1024;
/// Core NATS cannot be pushed back on, so this many messages may wait before the client drops any.
const BUFFERED_MESSAGES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    pub name: String,
    url: String,
    subject: String,
    /// The JetStream stream that stores the subject.
    stream: Option<String>,
    token: Option<String>,
    user: Option<String>,
    password: Option<String>,
    /// A certificate authority to trust, for TLS.
    pub ca: Option<PathBuf>,
    fields: Option<Mapping>,
}

/// A subscription with its secrets put in.
pub struct Prepared {
    nats: Nats,
    address: ServerAddr,
    secrets: Secrets,
}

impl Nats {
    pub fn prepare(&self) -> Result<Prepared> {
        let (mut nats, mut secrets) = (self.clone(), Secrets::default());
        let address = secrets.expand(&nats.url)?.parse().ok().context("the url is not a nats:// or tls:// address")?;
        for text in [&mut nats.token, &mut nats.user, &mut nats.password].into_iter().flatten() {
            *text = secrets.expand(text)?;
        }
        Ok(Prepared { nats, address, secrets })
    }
}

impl Prepared {
    pub async fn run(self, inlet: Inlet) {
        keep_connected(&inlet, &self.secrets, || self.connect(&inlet)).await;
    }

    async fn connect(&self, inlet: &Inlet) -> Result<()> {
        let lost = CancellationToken::new();
        let client = self.options(inlet, lost.clone()).connect(self.address.clone()).await?;
        match &self.nats.stream {
            Some(stream) => lost
                .run_until_cancelled(self.read_stream(client, stream, inlet))
                .await
                .context("the connection was lost")?,
            None => self.read_subject(client, inlet, lost).await,
        }
    }

    fn options(&self, inlet: &Inlet, lost: CancellationToken) -> ConnectOptions {
        let source = inlet.name.clone();
        let dropped = metrics::counter!("tailwatch_source_messages_dropped_total", "source" => source.clone());
        let mut options = ConnectOptions::new().name("tailwatch").ping_interval(Duration::from_secs(5));
        options = options.subscription_capacity(BUFFERED_MESSAGES).event_callback(move |event| {
            match event {
                Event::Disconnected => lost.cancel(),
                Event::SlowConsumer(_) => dropped.increment(1),
                Event::ServerError(error) => tracing::warn!(source = &*source, "the server reports: {error}"),
                _ => {}
            }
            async {}
        });
        if let Some(token) = &self.nats.token {
            options = options.token(token.clone());
        }
        if let Some(user) = &self.nats.user {
            options = options.user_and_password(user.clone(), self.nats.password.clone().unwrap_or_default());
        }
        self.nats.ca.iter().fold(options, |options, ca| options.add_root_certificates(ca.clone()))
    }

    async fn read_subject(&self, client: Client, inlet: &Inlet, lost: CancellationToken) -> Result<()> {
        let mut chunks = client.subscribe(self.nats.subject.clone()).await?.ready_chunks(BATCH_MESSAGES);
        client.flush().await?;
        inlet.set_up(true);
        let (mut payloads, mut number) = (Payloads::new(self.nats.fields.as_ref()), 0);
        loop {
            let messages = tokio::select! {
                biased;
                Some(messages) = chunks.next() => messages,
                () = lost.cancelled() => bail!("the connection was lost"),
            };
            inlet.set_behind(messages.len() == BATCH_MESSAGES);
            let mut batch = Batch::default();
            for message in messages {
                number += 1;
                payloads.decode_and_carry_on(&message.payload, number, &mut batch);
            }
            inlet.send(batch, None).await;
        }
    }

    async fn read_stream(&self, client: Client, name: &str, inlet: &Inlet) -> Result<()> {
        let stream = jetstream::new(client).get_stream(name).await?;
        let identity = stream.cached_info().created.unix_timestamp_nanos() as u64;
        let done = inlet.cursor().await?.filter(|cursor| cursor.identity == identity).map(|cursor| cursor.offset);
        let oldest = stream.cached_info().state.first_sequence;
        if let Some(done) = done.filter(|done| done + 1 < oldest) {
            tracing::warn!(
                source = &*inlet.name,
                "the stream has discarded messages {} to {}, which were not read",
                done + 1,
                oldest - 1
            );
        }
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: done.unwrap_or(0) + 1 };
        let config = OrderedConfig { filter_subject: self.nats.subject.clone(), deliver_policy, ..Default::default() };
        let mut chunks = stream.create_consumer(config).await?.messages().await?.ready_chunks(BATCH_MESSAGES);
        inlet.set_up(true);
        let mut payloads = Payloads::new(self.nats.fields.as_ref());
        while let Some(messages) = chunks.next().await {
            let (mut batch, mut cursor) = (Batch::default(), Cursor { identity, ..Cursor::default() });
            for message in messages {
                let message = message?;
                let info = message.info().map_err(|error| anyhow::anyhow!(error))?;
                payloads.decode_and_carry_on(&message.payload, info.stream_sequence, &mut batch);
                cursor.offset = info.stream_sequence;
                inlet.set_behind(info.pending > 0);
            }
            inlet.send(batch, Some(cursor)).await;
        }
        Ok(())
    }
}
