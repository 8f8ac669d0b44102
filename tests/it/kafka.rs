//! Real tailwatch processes on librdkafka's mock cluster, or on the broker named in `TAILWATCH_TEST_KAFKA`.
//!
//! `TAILWATCH_TEST_KAFKA_PROPERTY` is one more line for their `[kafka.properties]`.

use std::{collections::BTreeMap, time::Duration};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
};
use serde_json::Value;

use crate::support::*;

const PARTITIONS: i32 = 6;

struct Cluster {
    brokers: String,
    /// Begins the name of every topic and group.
    prefix: String,
    producer: BaseProducer,
    _mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Cluster {
    fn new() -> Self {
        let mock = std::env::var("TAILWATCH_TEST_KAFKA").is_err().then(|| MockCluster::new(1).unwrap());
        let brokers = mock
            .as_ref()
            .map_or_else(|| std::env::var("TAILWATCH_TEST_KAFKA").unwrap(), MockCluster::bootstrap_servers);
        let (prefix, mut client) = (format!("t{}", rand::random::<u32>()), ClientConfig::new());
        client.set("bootstrap.servers", &brokers);
        for topic in ["ticks", "events", "state"].map(|name| format!("{prefix}-{name}")) {
            if let Some(mock) = &mock {
                mock.create_topic(&topic, PARTITIONS, 1).unwrap();
            } else {
                let admin: AdminClient<DefaultClientContext> = client.create().unwrap();
                let new = NewTopic::new(&topic, PARTITIONS, TopicReplication::Fixed(1));
                let new = if topic.ends_with("state") { new.set("cleanup.policy", "compact") } else { new };
                tokio::runtime::Runtime::new()
                    .unwrap()
                    .block_on(admin.create_topics([&new], &AdminOptions::new()))
                    .unwrap()[0]
                    .as_ref()
                    .unwrap();
            }
        }
        Self { producer: client.set("enable.idempotence", "true").create().unwrap(), brokers, prefix, _mock: mock }
    }

    fn config(&self, is_group: bool) -> String {
        let Self { brokers, prefix, .. } = self;
        let group = format!("[kafka.group]\nid = '{prefix}'\nstate_topic = '{prefix}-state'\ncheckpoint_every = '2s'");
        let more = std::env::var("TAILWATCH_TEST_KAFKA_PROPERTY").unwrap_or("'client.id' = 'test'".into());
        let properties =
            format!("properties = {{ 'session.timeout.ms' = '6000', 'heartbeat.interval.ms' = '500', {more} }}");
        format!(
            "[kafka]\nbrokers = '{brokers}'\ntopic = '{prefix}-ticks'\nevents_topic = '{prefix}-events'\n{properties}\n{}",
            if is_group { &group } else { "" }
        )
    }

    fn publish(&self, lines: &[String]) {
        let topic = format!("{}-ticks", self.prefix);
        for line in lines {
            let series = serde_json::from_str::<Value>(line).unwrap()["series"].to_string();
            self.producer.send(BaseRecord::to(&topic).key(&series).payload(line)).unwrap();
        }
        self.producer.flush(Duration::from_secs(60)).unwrap();
    }

    /// The union of all that was sent, in which a repeated id must be the same event.
    fn assert_events(&self, history: &History) {
        let consumer: BaseConsumer =
            ClientConfig::new().set("bootstrap.servers", &self.brokers).set("group.id", "reader").create().unwrap();
        let mut all = TopicPartitionList::new();
        (0..PARTITIONS).for_each(|partition| {
            all.add_partition_offset(&format!("{}-events", self.prefix), partition, Offset::Beginning).unwrap()
        });
        consumer.assign(&all).unwrap();
        let expected: BTreeMap<String, Value> = history
            .replayed_events()
            .into_iter()
            .map(|event| (event["id"].as_str().unwrap().to_owned(), event))
            .collect();
        let mut missing = expected.clone();
        until("every event", || {
            while let Some(Ok(message)) = consumer.poll(Duration::from_millis(500)) {
                let id = str::from_utf8(message.key().unwrap()).unwrap();
                assert_eq!(Some(&serde_json::from_slice(message.payload().unwrap()).unwrap()), expected.get(id));
                missing.remove(id);
            }
            missing.is_empty()
        });
    }
}

fn views(daemons: &[&Daemon]) -> Vec<Value> {
    daemons.iter().flat_map(|daemon| daemon.json("/api/v1/series").as_array().unwrap().clone()).collect()
}

fn observations(daemons: &[&Daemon]) -> usize {
    views(daemons).iter().map(|view| view["observations"].as_u64().unwrap() as usize).sum()
}

#[test]
fn a_group_that_grows_and_shrinks_equals_one_replay() {
    churn(false);
}

#[test]
fn a_group_whose_members_freeze_and_crash_equals_one_replay() {
    churn(true);
}

fn churn(has_failures: bool) {
    const SERIES: usize = 18;
    let history = History::new(SERIES, 2400, |series, day| [1.0, 4.0][(day + 23 * series) / 450 % 2]);
    let (cluster, home) = (Cluster::new(), Scratch::new());
    let start = || Daemon::start(&home, &cluster.config(true));
    let mut rounds = history.0.chunks(4 * SERIES);
    // Records keep coming until each of the instances has its share of the series, and none is had twice.
    let mut settle = |daemons: &[&Daemon]| {
        until("the group to settle", || {
            rounds.by_ref().take(2).for_each(|lines| cluster.publish(lines));
            daemons.iter().all(|daemon| !views(&[daemon]).is_empty()) && views(daemons).len() == SERIES
        });
    };
    let (mut first, second) = (start(), start());
    settle(&[&first, &second]);
    let mut third = start();
    settle(&[&first, &second, &third]);
    assert_eq!(third.call("POST", "/api/v1/ticks", &[], &history.0[0]).0, 409);
    assert!(first.stop().success());
    settle(&[&second, &third]);
    if has_failures {
        second.signal("STOP");
        settle(&[&third]);
        second.signal("CONT");
        second.await_log("gave a partition up");
        settle(&[&second, &third]);
    } else {
        assert!(third.stop().success());
    }
    drop(third);
    rounds.for_each(|lines| cluster.publish(lines));

    until("every record", || observations(&[&second]) >= history.0.len());
    assert_same_estimates(&views(&[&second]), &history);
    cluster.assert_events(&history);
    assert!(!second.log().contains("skipped") && !home.folder().join("state").exists());
}

#[test]
fn a_state_larger_than_a_message_moves_whole() {
    let (cluster, home, history) = (Cluster::new(), Scratch::new(), History::new(1, 90_000, |_, _| 1.0));
    let lines: Vec<String> = json_lines(&history.text())
        .iter()
        .map(|record| format!("{{\"series\":\"S0\",\"pnl\":{}}}\n", record["return"]))
        .collect();
    let config = cluster.config(true).replace("'2s'", "'1h'") + "\n[defaults]\nwindow = 100000\nreference = 90000";
    let topic = format!("{}-ticks", cluster.prefix);
    lines
        .chunks(5000)
        .for_each(|chunk| cluster.producer.send(BaseRecord::to(&topic).key("S0").payload(&chunk.concat())).unwrap());
    cluster.producer.flush(Duration::from_secs(60)).unwrap();
    let mut first = Daemon::start(&home, &config);
    until("every record", || observations(&[&first]) == lines.len());
    let before = views(&[&first])[0]["levels"][0]["es"].clone();
    assert!(first.stop().success());
    let second = Daemon::start(&home, &config);
    until("the state", || observations(&[&second]) == lines.len());
    assert_eq!((&views(&[&second])[0]["levels"][0]["es"], second.metric("records_total")), (&before, Some(0.0)));
}

#[test]
fn without_a_group_the_offsets_and_the_sink_resume_from_the_local_state() {
    let (cluster, home, history) = (Cluster::new(), Scratch::new(), History::with_breaks(8, 900));
    cluster.publish(&history.0[..5200]);
    let daemon = Daemon::start(&home, &cluster.config(false));
    daemon.await_metric("records_total", 5200);
    drop(daemon);
    cluster.publish(&history.0[5200..]);
    let daemon = Daemon::start(&home, &cluster.config(false));
    daemon.await_metric("records_total", history.0.len());
    assert_same_estimates(&views(&[&daemon]), &history);
    cluster.assert_events(&history);
    assert!(!daemon.log().contains("skipped"));
}
