//! What the brokers say about a topic.

use std::{ffi::CString, ptr};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rdkafka::{
    ClientContext,
    admin::{AdminOptions, ResourceSpecifier},
    bindings as native,
    client::Client,
    types::{RDKafkaErrorCode, RDKafkaRespErr},
};

use super::client::{Clients, PROBE_EVERY, wait};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Topic {
    /// Tells it from a deleted topic of the same name. Brokers before 2.8 give 0.
    pub id: u64,
    pub partitions: usize,
}

pub fn describe<C: ClientContext>(client: &Client<C>, topic: &str) -> Result<Topic> {
    let (partitions, broker) = look_up(client, topic)?;
    Ok(Topic { id: topic_id(client, topic, broker).with_context(|| format!("the topic {topic:?}"))?, partitions })
}

/// The topic's count of partitions, and a broker to ask more of. By default that is the controller, which may be away.
pub fn look_up<C: ClientContext>(client: &Client<C>, topic: &str) -> Result<(usize, i32)> {
    let metadata = client.fetch_metadata(Some(topic), PROBE_EVERY).ok().context("no broker answers")?;
    let (found, first) = metadata.topics().first().zip(metadata.brokers().first()).context("no broker is ready")?;
    if let Some(error) = found.error() {
        bail!("the topic {topic:?}: {}", RDKafkaErrorCode::from(error));
    }
    Ok((found.partitions().len(), Some(metadata.orig_broker_id()).filter(|&id| id >= 0).unwrap_or(first.id())))
}

/// The rdkafka crate does not give a topic's id, so this calls librdkafka itself.
fn topic_id<C: ClientContext>(client: &Client<C>, topic: &str, broker: i32) -> Result<u64> {
    let (name, client, timeout) = (CString::new(topic)?, client.native_ptr(), PROBE_EVERY.as_millis() as i32);
    // SAFETY: The client outlives the call, and librdkafka copies the name and the options. Each object that is made
    // here is destroyed once, after its last use. The request times out by itself, so an answer always comes.
    unsafe {
        let options =
            native::rd_kafka_AdminOptions_new(client, native::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        native::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        native::rd_kafka_AdminOptions_set_request_timeout(options, timeout, ptr::null_mut(), 0);
        let names = native::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        let queue = native::rd_kafka_queue_new(client);
        native::rd_kafka_DescribeTopics(client, names, options, queue);
        let event = native::rd_kafka_queue_poll(queue, 2 * timeout);
        let id = if event.is_null() { Err(anyhow!("no broker answers")) } else { read_topic_id(event) };
        native::rd_kafka_event_destroy(event);
        native::rd_kafka_queue_destroy(queue);
        native::rd_kafka_TopicCollection_destroy(names);
        native::rd_kafka_AdminOptions_destroy(options);
        id
    }
}

/// # Safety
///
/// `event` must be a live answer to `rd_kafka_DescribeTopics`. It owns everything that is read here.
unsafe fn read_topic_id(event: *mut native::rd_kafka_event_t) -> Result<u64> {
    unsafe {
        let error = native::rd_kafka_event_error(event);
        ensure!(error == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR, RDKafkaErrorCode::from(error));
        let (result, mut count) = (native::rd_kafka_event_DescribeTopics_result(event), 0);
        let topics = native::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        ensure!(count == 1 && native::rd_kafka_TopicDescription_error(*topics).is_null(), "it has just been deleted");
        Ok(native::rd_kafka_Uuid_least_significant_bits(native::rd_kafka_TopicDescription_topic_id(*topics)) as u64)
    }
}

/// Fails if the broker would one day delete the latest value of a key.
pub fn ensure_kept_forever(clients: &Clients, topic: &str) -> Result<()> {
    let admin = clients.admin()?;
    let options = AdminOptions::new().request_timeout(Some(PROBE_EVERY)).broker_id(look_up(admin.inner(), topic)?.1);
    let described = wait(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options));
    let config = described.ok().and_then(|mut topics| topics.pop()?.ok());
    let setting = |name| config.as_ref()?.get(name)?.value.as_deref();
    let Some(policy) = setting("cleanup.policy") else {
        tracing::warn!(
            source = "kafka",
            "the cleanup.policy of {topic:?} cannot be read: allow DescribeConfigs on it, or make sure that it is compact"
        );
        return Ok(());
    };
    let is_unlimited = setting("retention.ms") == Some("-1") && setting("retention.bytes") == Some("-1");
    ensure!(
        !policy.contains("delete") || is_unlimited,
        "the state topic {topic:?} has cleanup.policy={policy}, so the broker would delete the state of quiet series: \
         set cleanup.policy=compact"
    );
    Ok(())
}
