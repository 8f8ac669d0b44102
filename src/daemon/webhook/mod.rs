//! Webhooks: each follows the journal, and posts the events that it wants at least once.
//!
//! A webhook's cursor is stored with the state only after the events before it are delivered. So a restart may repeat
//! a message, and drops none, provided that the webhook keeps its name and the journal is on disk.

mod client;
mod delivery;
mod message;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use delivery::Delivery;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::shared::{Shared, WebhookStatus};
use crate::config::Webhook;

const CURSOR_PREFIX: &str = "webhook/";

/// The webhooks that are running.
#[derive(Default)]
pub struct Webhooks(BTreeMap<String, Running>);

struct Running {
    config: Webhook,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Webhooks {
    /// A webhook whose config has not changed carries on undisturbed. Returns what has changed, without any secret.
    pub async fn run_only(&mut self, configs: &[Webhook], shared: &Arc<Shared>) -> Result<Vec<String>> {
        let is_new = |config: &&Webhook| self.0.get(&config.name).is_none_or(|running| running.config != **config);
        let with_client = |config: &Webhook| Ok((config.clone(), client::Client::new(config.endpoint()?)));
        let new = configs.iter().filter(is_new).map(with_client).collect::<Result<Vec<_>>>()?;
        let verb = |name: &String| if self.0.contains_key(name) { "changed" } else { "added" };
        let gone = self.0.keys().filter(|name| configs.iter().all(|config| config.name != **name));
        let changes =
            new.iter().map(|(config, _)| (&config.name, verb(&config.name))).chain(gone.map(|name| (name, "removed")));
        let changes = changes.map(|(name, verb)| format!("webhook {name:?}: {verb}")).collect();
        let has_unknown =
            configs.iter().any(|config| shared.ledger.lock().cursor(&cursor_name(&config.name)).is_none());

        for (name, running) in self.0.extract_if(.., |_, running| !configs.contains(&running.config)) {
            running.stop.cancel();
            _ = running.task.await;
            shared.webhooks.lock().remove(&name);
        }
        for (config, client) in new {
            let (stop, status) = (shared.stop.child_token(), Arc::<Mutex<WebhookStatus>>::default());
            shared.webhooks.lock().insert(config.name.clone(), status.clone());
            let delivery = Delivery::new(config.clone(), client, shared.clone(), status, stop.clone()).await;
            self.0.insert(config.name.clone(), Running { config, stop, task: shared.tasks.spawn(delivery.run()) });
        }
        if has_unknown {
            warn_of_abandoned(configs, shared);
        }
        Ok(changes)
    }
}

fn cursor_name(webhook: &str) -> String {
    format!("{CURSOR_PREFIX}{webhook}")
}

/// A new name may be an old webhook's, whose place in the journal it does not inherit.
fn warn_of_abandoned(configs: &[Webhook], shared: &Shared) {
    let count = shared.journal.count();
    for (name, cursor) in shared.ledger.lock().cursors() {
        if let Some(webhook) = name.strip_prefix(CURSOR_PREFIX)
            && configs.iter().all(|config| config.name != webhook)
            && let events @ 1.. = count.saturating_sub(cursor.offset)
        {
            tracing::warn!(
                webhook,
                events,
                "a webhook left the config before it had handled every event, and no other takes them over: put it \
                 back under its old name to post them"
            );
        }
    }
}
