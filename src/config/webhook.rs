//! The `[[webhook]]` tables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Deserialize;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::document::Document;
use crate::{sources::Secrets, store::check_kind};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub name: String,
    /// Whoever knows a webhook's URL can post to it, so it is a secret, as the headers are.
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    format: Option<WebhookFormat>,
    /// The kinds of event to post. Without it, those that would page are posted.
    pub kinds: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    Json,
    Slack,
}

/// Where a webhook posts to, with its secrets put in.
pub struct Endpoint {
    pub url: Uri,
    pub headers: HeaderMap,
    pub format: WebhookFormat,
    pub secrets: Secrets,
}

impl Webhook {
    /// No error quotes the URL or a header's value.
    pub fn endpoint(&self) -> Result<Endpoint> {
        let mut secrets = Secrets::default();
        let url = secrets.expand_secret(&self.url)?.trim().parse::<Uri>().ok();
        let url = url
            .filter(|url| {
                matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|it| !it.is_empty())
            })
            .context("url must be a whole address that begins with https:// or http://")?;
        let mut headers = HeaderMap::new();
        for (name, template) in &self.headers {
            let header =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(secrets.expand_secret(template)?).ok());
            let (name, value) = header.context("headers has a name or a value that HTTP does not allow")?;
            headers.insert(name, value);
        }
        let usual = if url.host() == Some("hooks.slack.com") { WebhookFormat::Slack } else { WebhookFormat::Json };
        Ok(Endpoint { url, headers, format: self.format.unwrap_or(usual), secrets })
    }
}

pub(super) fn validate(webhooks: &[Webhook], document: &mut Document<'_>) {
    let mut names = BTreeSet::new();
    for (index, webhook) in webhooks.iter().enumerate() {
        let mut fault = |key, message: String| document.fault("webhook", index, key, message);
        if !(1..=64).contains(&webhook.name.len()) || !names.insert(&webhook.name) {
            fault("name", "each webhook needs a name of its own, of 1 to 64 bytes".into());
        }
        if let Err(error) = webhook.endpoint() {
            fault("url", format!("{error:#}"));
        }
        if webhook.kinds.as_ref().is_some_and(Vec::is_empty) {
            fault("kinds", "kinds is empty, so nothing would be posted: leave it out to post what would page".into());
        }
        webhook
            .kinds
            .iter()
            .flatten()
            .filter_map(|kind| check_kind(kind).err())
            .for_each(|error| fault("kinds", error));
    }
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Webhook").field("name", &self.name).finish_non_exhaustive()
    }
}
