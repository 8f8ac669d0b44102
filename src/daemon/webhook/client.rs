//! One attempt to post a message.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ureq::{
    Agent, Proxy,
    http::{StatusCode, header},
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::config::{Endpoint, WebhookFormat};

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    endpoint: Arc<Endpoint>,
}

#[derive(Default)]
pub struct Undelivered {
    /// It holds no secret.
    pub cause: String,
    pub is_too_large: bool,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Self {
        // The system's roots are used, as for the feeds, because a firm's own authority is among them.
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        let host = endpoint.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            // Following a redirect would turn the POST into a GET, whose success would hide that nothing arrived.
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("tailwatch/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), endpoint: endpoint.into() }
    }

    pub fn format(&self) -> WebhookFormat {
        self.endpoint.format
    }

    pub async fn post(&self, body: String) -> Result<(), Undelivered> {
        let client = self.clone();
        tokio::task::spawn_blocking(move || client.post_blocking(body)).await.expect("a panic ends the process")
    }

    /// The answer's body is never read, since it may repeat the URL.
    fn post_blocking(&self, body: String) -> Result<(), Undelivered> {
        let Endpoint { url, headers, secrets, .. } = &*self.endpoint;
        let mut request = self.agent.post(url).content_type("application/json");
        request.headers_mut().into_iter().for_each(|own| own.extend(headers.clone()));
        let response = request
            .send(body)
            .map_err(|error| Undelivered { cause: secrets.redact(&error.to_string()), ..Undelivered::default() })?;
        if response.status().is_success() {
            return Ok(());
        }
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Undelivered {
            cause: format!("the receiver answered {}", response.status()),
            is_too_large: response.status() == StatusCode::PAYLOAD_TOO_LARGE,
            retry_after: seconds.map(Duration::from_secs),
        })
    }
}
