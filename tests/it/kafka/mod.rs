//! Real tailwatch processes on Apache Kafka, and on librdkafka's mock cluster where an error must be injected.

mod broker;
mod faults;
mod gaps;
mod group;
mod security;
mod state_topic;

use std::{
    collections::BTreeMap,
    sync::{PoisonError, RwLockReadGuard},
    time::Duration,
};

use broker::{BROKER, Broker};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::OwnedMessage,
    producer::{FutureProducer, FutureRecord},
};
use serde_json::Value;

use crate::support::*;

const UP: &str = "source_up{source=\"kafka\"}";
const SINK_UP: &str = "source_up{source=\"kafka-events\"}";
/// A member that has gone silent is given up after the least time that a broker allows.
const QUICK: &str = "'session.timeout.ms' = '6000', 'heartbeat.interval.ms' = '500'";
const COMPACTED: [(&str, &str); 1] = [("cleanup.policy", "compact")];

fn broker() -> Option<RwLockReadGuard<'static, Broker>> {
    Some(BROKER.as_ref()?.read().unwrap_or_else(PoisonError::into_inner))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// One test's own topics of ticks, events and state.
struct Topics {
    brokers: String,
    /// Begins the name of every topic, and is the group's id.
    prefix: String,
    partitions: i32,
}

impl Topics {
    fn named(brokers: &str, partitions: i32) -> Self {
        Self { brokers: brokers.to_owned(), prefix: format!("t{}", rand::random::<u32>()), partitions }
    }

    fn create(broker: &Broker, partitions: i32, state_settings: &[(&str, &str)]) -> Self {
        let topics = Self::named(&broker.address, partitions);
        for (kind, settings) in [("ticks", &[][..]), ("events", &[]), ("state", state_settings)] {
            topics.create_one(kind, settings);
        }
        topics
    }

    fn create_one(&self, kind: &str, settings: &[(&str, &str)]) {
        let name = self.name(kind);
        let mut new = NewTopic::new(&name, self.partitions, TopicReplication::Fixed(1));
        new.config = settings.to_vec();
        block_on(self.admin().create_topics([&new], &AdminOptions::new())).unwrap()[0].as_ref().unwrap();
        let consumer: BaseConsumer = self.client().create().unwrap();
        let is_served = |partition| consumer.fetch_watermarks(&name, partition, Duration::from_secs(1)).is_ok();
        (0..self.partitions).for_each(|partition| until("the topic", || is_served(partition)));
    }

    fn name(&self, kind: &str) -> String {
        format!("{}-{kind}", self.prefix)
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::from_iter([("bootstrap.servers".to_owned(), self.brokers.clone())])
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client().create().unwrap()
    }

    fn lone_config(&self, properties: &str) -> String {
        let (brokers, ticks, events) = (&self.brokers, self.name("ticks"), self.name("events"));
        format!(
            "[kafka]\nbrokers = '{brokers}'\ntopic = '{ticks}'\nevents_topic = '{events}'\nproperties = {{ {properties} }}\n"
        )
    }

    fn group_config(&self, properties: &str) -> String {
        let (id, state) = (&self.prefix, self.name("state"));
        self.lone_config(properties)
            + &format!("[kafka.group]\nid = '{id}'\nstate_topic = '{state}'\ncheckpoint_every = '1s'\n")
    }

    fn send<'a>(&self, records: impl Iterator<Item = FutureRecord<'a, [u8], [u8]>>) {
        let producer: FutureProducer = self.client().set("enable.idempotence", "true").create().unwrap();
        let sent = records.map(|record| producer.send(record, Duration::from_secs(60)));
        block_on(futures_util::future::try_join_all(sent)).unwrap();
    }

    /// Each line is a message, keyed by its series.
    fn publish(&self, lines: &[String]) {
        let (topic, keys): (_, Vec<_>) = (self.name("ticks"), lines.iter().map(|line| series_of(line)).collect());
        self.send(
            keys.iter()
                .zip(lines)
                .map(|(key, line)| FutureRecord::to(&topic).key(key.as_bytes()).payload(line.as_bytes())),
        );
    }

    fn read_all(&self, kind: &str) -> Vec<OwnedMessage> {
        let mut client = self.client();
        let consumer: BaseConsumer =
            client.set("group.id", "test").set("enable.partition.eof", "true").create().unwrap();
        let mut all = TopicPartitionList::new();
        all.add_partition_range(&self.name(kind), 0, self.partitions - 1);
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        let (mut messages, mut unfinished) = (Vec::new(), Vec::from_iter(0..self.partitions));
        until("the topic's end", || {
            while let Some(polled) = consumer.poll(Duration::from_millis(50)) {
                match polled {
                    Ok(message) => messages.push(message.detach()),
                    Err(KafkaError::PartitionEOF(partition)) => unfinished.retain(|&other| other != partition),
                    Err(_) => {}
                }
            }
            unfinished.is_empty()
        });
        messages
    }

    /// The union of all that was sent, in which a repeated id must be the same event.
    fn assert_events(&self, history: &History) {
        // What is judged across series depends on which of them an instance has.
        let is_of_one_series = |event: &Value| event["series"].as_str().is_some_and(|name| name.starts_with('S'));
        let events = history.replayed_events().into_iter().filter(is_of_one_series);
        let expected: BTreeMap<_, _> = events.map(|event| (event["id"].as_str().unwrap().to_owned(), event)).collect();
        let mut missing = expected.clone();
        until("every event", || {
            for message in self.read_all("events") {
                let (id, event) = (message.key_view::<str>().unwrap().unwrap(), message.payload().unwrap());
                let event = serde_json::from_slice(event).unwrap();
                assert_eq!(Some(&event).filter(|event| is_of_one_series(event)), expected.get(id));
                missing.remove(id);
            }
            missing.is_empty()
        });
    }
}

fn series_of(line: &str) -> String {
    serde_json::from_str::<Value>(line).unwrap()["series"].as_str().unwrap().to_owned()
}

fn views(daemons: &[&Daemon]) -> Vec<Value> {
    daemons.iter().flat_map(|daemon| daemon.json("/api/v1/series").as_array().unwrap().clone()).collect()
}

#[track_caller]
fn await_observations(daemons: &[&Daemon], count: usize) {
    let observations = || views(daemons).iter().map(|view| view["observations"].as_u64().unwrap()).sum::<u64>();
    until(&format!("{count} observations"), || observations() == count as u64);
}

fn is_ready(daemon: &Daemon) -> bool {
    daemon.call("GET", "/-/ready", &[], "").0 == 200
}
