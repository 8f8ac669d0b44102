//! Webhooks: each follows the journal, and posts the events that it wants at least once.
//!
//! A webhook's cursor is stored with the state only after the events before it are delivered. So a restart may repeat
//! a message, and never drops one.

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

/// The webhooks that are running.
#[derive(Default)]
pub struct Webhooks(BTreeMap<String, Running>);

struct Running {
    config: Webhook,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Webhooks {
    /// A webhook whose config has not changed carries on undisturbed.
    pub async fn run_only(&mut self, configs: &[Webhook], shared: &Arc<Shared>) -> Result<()> {
        let is_new = |config: &&Webhook| self.0.get(&config.name).is_none_or(|running| running.config != **config);
        let with_client = |config: &Webhook| Ok((config.clone(), client::Client::new(config.endpoint()?)));
        let new = configs.iter().filter(is_new).map(with_client).collect::<Result<Vec<_>>>()?;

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
        Ok(())
    }
}
