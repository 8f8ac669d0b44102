//! Kafka: records in, events out, and scale-out by consumer group.

mod client;
mod member;
mod partition;
mod reader;
mod sink;
mod state_topic;

use std::sync::Arc;

use anyhow::Result;
use client::Clients;
use tokio::task::spawn_blocking;

use super::shared::Shared;
use crate::{config::Kafka, sources::keep_connected};

pub fn start(config: &Kafka, shared: &Arc<Shared>) -> Result<()> {
    let clients = Arc::new(Clients::new(config)?);
    let sink = config
        .events_topic
        .as_ref()
        .map(|topic| sink::Sink::new(topic, &clients, shared.clone()))
        .transpose()?
        .map(Arc::new);
    if let Some(sink) = sink.clone() {
        shared.tasks.spawn(async move { sink.run().await });
    }
    let Some(topic) = config.topic.clone() else { return Ok(()) };
    let inlet = shared.inlet("kafka");
    let job = Arc::new(Reading { topic, config: config.clone(), clients, inlet, sink });
    let tasks = shared.tasks.clone();
    shared.tasks.spawn(async move {
        keep_connected(&job.inlet, &job.clients.secrets, || {
            let job = job.clone();
            // The drain waits for this thread, which hands its partitions over when it is told to stop.
            let token = tasks.token();
            async move {
                spawn_blocking(move || {
                    let _until_done = token;
                    match job.config.group.clone() {
                        Some(group) => member::run(job, group),
                        None => reader::run(&job),
                    }
                })
                .await?
            }
        })
        .await;
    });
    Ok(())
}

/// What reading the topic of records takes.
struct Reading {
    topic: String,
    config: Kafka,
    clients: Arc<Clients>,
    inlet: crate::sources::Inlet,
    sink: Option<Arc<sink::Sink>>,
}

/// librdkafka's consumer blocks, so it has a thread of its own, which waits here for the rest of the daemon.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
