//! A NATS subject, read as it passes or from a JetStream stream.

mod link;
mod stream;

use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::{Context, Result, bail};
use async_nats::{Client, Subscriber};
use futures_util::StreamExt;
use link::{Link, Login};
use serde::Deserialize;
use stream::StreamReader;

use super::{Connection, Inlet, Payloads, Secrets, Source, SourceConfig};
use crate::record::{Batch, Mapping};

const BATCH_MESSAGES: usize = 1024;
/// The server confirms no subscription, so one counts as accepted when it has not been denied for this long.
const DENIAL_WAIT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    pub name: String,
    /// One server, or several with commas between them.
    url: String,
    subject: String,
    /// The JetStream stream that stores the subject.
    stream: Option<String>,
    token: Option<String>,
    user: Option<String>,
    password: Option<String>,
    /// A `.creds` file, which holds a user's JWT and key.
    pub credentials: Option<PathBuf>,
    /// A certificate authority to trust, for TLS.
    pub ca: Option<PathBuf>,
    fields: Option<Mapping>,
}

impl SourceConfig for Nats {
    fn table(&self) -> &'static str {
        "nats"
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn build(&self) -> Result<Vec<Source>> {
        let mut secrets = Secrets::default();
        let login = Login::new(self, &mut secrets)?;
        let stream = self.stream.as_ref().map(|stream| StreamReader::new(stream, &self.subject));
        Ok(vec![
            Subscription { config: self.clone(), login, stream, link: None, subscriber: None }
                .into_source(&self.name, secrets),
        ])
    }
}

struct Subscription {
    config: Nats,
    login: Login,
    stream: Option<StreamReader>,
    /// It outlasts a lost connection, because it knows the cluster's other servers and moves to one by itself.
    link: Option<Link>,
    /// It outlasts a lost connection too, and so gets what passes as soon as the link is back.
    subscriber: Option<Subscriber>,
}

impl Connection for Subscription {
    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        let link = match &mut self.link {
            Some(link) if !link.needs_new_login() => link,
            slot => {
                self.subscriber = None;
                *slot = None;
                slot.insert(self.login.connect(inlet).await?)
            }
        };
        let client = link.connected().await?;
        let payloads = Payloads::new(self.config.fields.as_ref());
        let reading = async {
            match &mut self.stream {
                Some(stream) => stream.read(client, payloads, inlet).await,
                None => read_subject(&client, &self.config.subject, &mut self.subscriber, payloads, inlet).await,
            }
        };
        // Reading is dropped at an `await`, so a batch is either queued together with its cursor or not at all.
        let failure = tokio::select! {
            biased;
            outcome = reading => return outcome,
            failure = link.failure() => failure,
        };
        if link.is_connected() {
            // The server has denied the subscription, so the next attempt must ask again.
            self.subscriber = None;
        }
        Err(failure)
    }

    fn can_resume(&self) -> bool {
        self.stream.is_some()
    }
}

async fn read_subject(
    client: &Client,
    subject: &str,
    subscriber: &mut Option<Subscriber>,
    mut payloads: Payloads,
    inlet: &Inlet,
) -> Result<()> {
    let subscriber = match subscriber {
        Some(subscriber) => subscriber,
        None => subscriber.insert(client.subscribe(subject.to_owned()).await.context("the subject is not valid")?),
    };
    let mut chunks = pin!(tokio_stream::StreamExt::timeout(subscriber.ready_chunks(BATCH_MESSAGES), DENIAL_WAIT));
    let mut number = 0;
    while let Some(chunk) = chunks.next().await {
        let messages = chunk.unwrap_or_default();
        inlet.set_up(true);
        inlet.set_behind(messages.len() == BATCH_MESSAGES);
        let mut batch = Batch::default();
        for message in messages {
            number += 1;
            payloads.decode_relayed(&message.payload, number, &mut batch);
        }
        inlet.send(batch, None).await;
    }
    bail!("the subscription has ended")
}
