//! The connection to a NATS server or cluster, and the login to it.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Error, Result, anyhow};
use async_nats::{Client, ConnectOptions, Event, ServerAddr, connection::State};
use percent_encoding::percent_decode_str;
use tokio::{sync::mpsc, time::timeout};

use super::Nats;
use crate::sources::{Gap, Inlet, Secrets};

/// Core NATS cannot be pushed back on, so this many messages may wait before the client drops any.
const BUFFERED_MESSAGES: usize = 1 << 20;
const RECONNECT_WAIT: Duration = Duration::from_secs(5);

pub struct Login {
    servers: Vec<ServerAddr>,
    token: Option<String>,
    user: Option<(String, String)>,
    credentials: Option<PathBuf>,
    ca: Option<PathBuf>,
}

impl Login {
    /// The keys of the config come before a login in the URL, where a name without a password is a token.
    pub fn new(config: &Nats, secrets: &mut Secrets) -> Result<Self> {
        let servers = secrets.expand(&config.url)?.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
        let servers: Vec<ServerAddr> = servers.ok().context("the url is not a nats:// or tls:// address")?;
        let mut user = config.user.as_ref().map(|user| secrets.expand(user)).transpose()?;
        let mut expand = |text: &Option<String>| text.as_ref().map(|text| secrets.expand_secret(text)).transpose();
        let (mut token, mut password) = (expand(&config.token)?, expand(&config.password)?);
        if let (None, None, Some(server)) = (&token, &user, servers.iter().find(|server| server.has_user_pass())) {
            let decode = |text: Option<&str>| Some(percent_decode_str(text?).decode_utf8_lossy().into_owned());
            password = password.or(decode(server.password()));
            *if password.is_some() { &mut user } else { &mut token } = decode(server.username());
        }
        let user = user.map(|user| (user, password.unwrap_or_default()));
        let login = Self { servers, token, user, credentials: config.credentials.clone(), ca: config.ca.clone() };
        login.options().map(|_| login)
    }

    /// The credentials file is read for each new login, since a JWT expires and is renewed.
    fn options(&self) -> Result<ConnectOptions> {
        let mut options = ConnectOptions::new().name("tailwatch").ping_interval(Duration::from_secs(5));
        if let Some(token) = &self.token {
            options = options.token(token.clone());
        }
        if let Some((user, password)) = &self.user {
            options = options.user_and_password(user.clone(), password.clone());
        }
        if let Some(path) = &self.credentials {
            let with_file = std::fs::read_to_string(path).and_then(|text| options.credentials(&text));
            options = with_file.with_context(|| format!("the credentials in {}", path.display()))?;
        }
        Ok(self.ca.iter().fold(options, |options, ca| options.add_root_certificates(ca.clone())))
    }

    pub async fn connect(&self, inlet: &Inlet) -> Result<Link> {
        let (sender, events) = mpsc::unbounded_channel();
        let dropped = metrics::counter!("tailwatch_source_messages_dropped_total", "source" => inlet.name.clone());
        let inlet = inlet.clone();
        let options = self.options()?.subscription_capacity(BUFFERED_MESSAGES).event_callback(move |event| {
            if let Event::SlowConsumer(_) = event {
                dropped.increment(1);
                inlet.report_gap(Gap::Expired, "messages come faster than they can be taken, and were dropped");
            } else {
                _ = sender.send(event);
            }
            async {}
        });
        Ok(Link { client: options.connect(&self.servers[..]).await?, events, needs_new_login: false })
    }
}

pub struct Link {
    client: Client,
    events: mpsc::UnboundedReceiver<Event>,
    needs_new_login: bool,
}

impl Link {
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn needs_new_login(&self) -> bool {
        self.needs_new_login
    }

    /// Waits a little for the client to reach a server, and forgets the failures from before that.
    pub async fn connected(&mut self) -> Result<Client> {
        let mut cause = anyhow!("no server answers");
        let reconnecting = async {
            while !(self.needs_new_login || self.is_connected() && self.events.is_empty()) {
                if let Some(failure) = self.next_event().await {
                    cause = failure;
                }
            }
        };
        _ = timeout(RECONNECT_WAIT, reconnecting).await;
        if self.is_connected() && !self.needs_new_login { Ok(self.client.clone()) } else { Err(cause) }
    }

    /// Waits until the connection is lost or the server denies something.
    pub async fn failure(&mut self) -> Error {
        loop {
            if let Some(failure) = self.next_event().await {
                return failure;
            }
        }
    }

    /// `None` for an event that is no failure.
    async fn next_event(&mut self) -> Option<Error> {
        let event = self.events.recv().await.unwrap_or(Event::Closed);
        let is_refusal = |text: String| text.to_lowercase().contains("authorization violation");
        self.needs_new_login |= event == Event::Closed || is_refusal(event.to_string());
        match event {
            Event::Disconnected | Event::Closed => Some(anyhow!("the connection was lost")),
            Event::ServerError(error) => Some(anyhow!("the server reports: {error}")),
            Event::ClientError(error) => Some(anyhow!("{error}")),
            _ => None,
        }
    }
}
