//! Delays and errors that only the mock cluster can be made to give.

use rdkafka::{
    mocking::{MockCluster, MockCoordinator},
    producer::DefaultProducerContext,
    types::{RDKafkaApiKey, RDKafkaRespErr},
};

use super::*;

/// The state topic is alone on broker 2.
fn mock() -> (MockCluster<'static, DefaultProducerContext>, Topics) {
    let cluster = MockCluster::new(2).unwrap();
    let topics = Topics::named(&cluster.bootstrap_servers(), 1);
    for (kind, leader) in [("ticks", 1), ("events", 1), ("state", 2)] {
        cluster.create_topic(&topics.name(kind), 1, 1).unwrap();
        cluster.partition_leader(&topics.name(kind), 0, Some(leader)).unwrap();
    }
    cluster.coordinator(MockCoordinator::Group(topics.prefix.clone()), 1).unwrap();
    (cluster, topics)
}

#[test]
fn a_restore_may_outlast_the_poll_interval_and_is_not_ready_meanwhile() {
    let ((cluster, topics), home, history) = (mock(), Scratch::new(), History::with_breaks(1, 300));
    topics.publish(&history.0);
    cluster.broker_down(2).unwrap();
    let daemon = Daemon::start(
        &home,
        &topics.group_config(&format!("{QUICK}, 'max.poll.interval.ms' = '6000', 'reconnect.backoff.max.ms' = '500'")),
    );
    daemon.await_log("restoring a partition");
    std::thread::sleep(Duration::from_secs(8));
    assert!(!is_ready(&daemon) && daemon.metric(UP) == Some(0.0));
    cluster.broker_up(2).unwrap();
    until("readiness", || is_ready(&daemon));
    await_observations(&[&daemon], 300);
    assert_eq!(daemon.log().matches("restoring a partition").count(), 1, "it lost its place in the group");
}

#[test]
fn the_sink_is_down_without_a_broker_and_recovers_from_a_fatal_error() {
    let ((cluster, topics), home, history) = (mock(), Scratch::new(), History::with_breaks(1, 900));
    cluster.broker_down(-1).unwrap();
    let daemon = Daemon::start(&home, &topics.lone_config("").replace("\ntopic =", "\n# "));
    daemon.await_log("no broker answers");
    assert_eq!(daemon.metric(SINK_UP), Some(0.0));
    cluster.broker_up(-1).unwrap();
    daemon.await_metric(SINK_UP, 1);
    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    daemon.post(&history.text());
    daemon.await_log("sequence desynchronization");
    topics.assert_events(&history);
    daemon.await_metric(SINK_UP, 1);
}

#[test]
fn a_join_or_a_fetch_that_keeps_failing_is_logged_and_down() {
    for (request, error, cause) in [
        (
            RDKafkaApiKey::JoinGroup,
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL,
            "Inconsistent group protocol",
        ),
        (
            RDKafkaApiKey::Fetch,
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
            "Unsupported compression type",
        ),
    ] {
        let ((cluster, topics), home) = (mock(), Scratch::new());
        let is_join = matches!(request, RDKafkaApiKey::JoinGroup);
        cluster.request_errors(request, &[error; 1000]);
        let daemon = Daemon::start(&home, &if is_join { topics.group_config("") } else { topics.lone_config("") });
        daemon.await_log(cause);
        assert_eq!(daemon.metric(UP), Some(0.0));
    }
}
