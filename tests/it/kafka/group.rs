//! Instances that share a topic.

use super::*;

#[test]
fn a_group_that_grows_and_shrinks_under_the_newer_protocol_equals_one_replay() {
    churn("'group.protocol' = 'consumer'", false);
}

#[test]
fn a_group_whose_members_freeze_and_crash_equals_one_replay() {
    churn(QUICK, true);
}

fn churn(properties: &str, has_failures: bool) {
    const SERIES: usize = 18;
    let history = History::new(SERIES, 1400, |series, day| [1.0, 4.0][(day + 23 * series) / 450 % 2]);
    let (Some(broker), home) = (broker(), Scratch::new()) else { return };
    let eager = [("segment.ms", "500"), ("min.cleanable.dirty.ratio", "0.01"), ("delete.retention.ms", "1000")];
    let topics = Topics::create(&broker, 6, &[&COMPACTED[..], &eager].concat());
    let start = || Daemon::start(&home, &topics.group_config(properties));
    let mut rounds = history.0.chunks(12 * SERIES);
    // Records keep coming until each of the instances has its share of the series, and none is had twice.
    let mut settle = |daemons: &[&Daemon]| {
        until("the group to settle", || {
            rounds.next().inspect(|lines| topics.publish(lines));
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
        let given_up = || second.log().matches("gave a partition up").count();
        let before = given_up();
        second.signal("STOP");
        settle(&[&third]);
        second.signal("CONT");
        until("the thawed member to notice", || given_up() > before);
        settle(&[&second, &third]);
        until("compaction to remove a partition's first message", || {
            topics.read_all("state").iter().filter(|message| message.offset() == 0).count() < 6
        });
    } else {
        assert!(third.stop().success());
    }
    drop(third);
    topics.publish(&rounds.flatten().cloned().collect::<Vec<_>>());

    await_observations(&[&second], history.0.len());
    assert_same_estimates(&views(&[&second]), &history);
    topics.assert_events(&history);
    assert!(
        !second.log().contains("skipped") && second.gaps("kafka").is_empty() && !home.folder().join("state").exists()
    );
}

#[test]
fn a_crash_of_the_broker_or_of_a_lone_reader_loses_nothing() {
    let Some(mut broker) = BROKER.as_ref().map(|it| it.write().unwrap_or_else(PoisonError::into_inner)) else { return };
    let (topics, history) = (Topics::create(&broker, 2, &COMPACTED), History::with_breaks(4, 900));
    let (group_home, lone_home) = (Scratch::new(), Scratch::new());
    topics.publish(&history.0[..1000]);
    let member = Daemon::start(&group_home, &topics.group_config(QUICK));
    await_observations(&[&Daemon::start(&lone_home, &topics.lone_config(""))], 1000);
    topics.publish(&history.0[1000..2000]);
    let lone = Daemon::start(&lone_home, &topics.lone_config(""));
    await_observations(&[&member, &lone], 4000);

    broker.kill();
    let went_down = std::panic::catch_unwind(|| {
        [(&member, UP), (&lone, UP), (&lone, SINK_UP)].map(|(daemon, up)| daemon.await_metric(up, 0))
    });
    // The other tests need the broker even if this one fails.
    broker.start();
    went_down.unwrap();
    topics.publish(&history.0[2000..]);
    for daemon in [&member, &lone] {
        await_observations(&[daemon], history.0.len());
        assert_same_estimates(&views(&[daemon]), &history);
        daemon.await_metric(UP, 1);
        assert!(!daemon.log().contains("skipped") && daemon.gaps("kafka").is_empty());
    }
    topics.assert_events(&history);
}

#[test]
fn a_series_that_is_spread_over_partitions_is_refused_and_the_java_producers_keys_are_not() {
    let (Some(broker), home, history) = (broker(), Scratch::new(), History::with_breaks(8, 600)) else { return };
    let topics = Topics::create(&broker, 2, &COMPACTED);
    let (topic, start) = (topics.name("ticks"), || Daemon::start(&home, &topics.group_config(QUICK)));
    let (first, second) = (start(), start());
    let keyed: String = history.0.iter().map(|line| format!("{}\t{line}", series_of(line))).collect();
    let args = ["--bootstrap-server", &broker.address, "--topic", &topic, "--property", "parse.key=true"];
    broker.tool("org.apache.kafka.tools.ConsoleProducer", &args, &keyed);
    until("a partition each", || [&first, &second].iter().all(|daemon| !views(&[daemon]).is_empty()));
    await_observations(&[&first, &second], history.0.len());
    assert_same_estimates(&views(&[&first, &second]), &history);
    assert!(first.gaps("kafka").is_empty() && second.gaps("kafka").is_empty());

    let refused = || {
        [&first, &second]
            .map(|it| it.metric("records_rejected_total{reason=\"conflict\"}").unwrap())
            .iter()
            .sum::<f64>()
    };
    let record = |series: &str, day: usize| {
        format!("{{\"series\":\"{series}\",\"time\":{},\"return\":0.001}}\n", 1_051_920_000 + 86_400 * day)
    };
    let send = |key: Option<&str>, partition: i32, line: &str| {
        let record = FutureRecord { key: key.map(str::as_bytes), ..FutureRecord::to(&topic) };
        topics.send([record.partition(partition).payload(line.as_bytes())].into_iter());
    };
    send(None, 0, &record("unkeyed", 0));
    until("the unkeyed record to be refused", || refused() == 1.0);

    // This series is keyed by trade. Once it is seen to be spread, its first partition refuses it too.
    send(Some("trade 0"), 0, &record("spread", 0));
    await_observations(&[&first, &second], history.0.len() + 1);
    send(Some("trade 1"), 1, &record("spread", 1));
    until("the other half to be refused", || refused() == 2.0);
    let mut day = 1;
    until("the first half to be refused", || {
        day += 1;
        send(Some("trade"), 0, &record("spread", day));
        refused() > 2.0
    });
    assert_eq!(views(&[&first, &second]).len(), 9);

    // librdkafka puts some keys on another partition than Java does, and no instance may start those series anew.
    let before = refused();
    topics.publish(&(0..8).map(|index| record(&format!("S{index}"), 0)).collect::<Vec<_>>());
    let has_strays = |daemon: &&Daemon| daemon.log().contains(": S") && daemon.log().contains("one partitioner");
    until("the strays to be refused", || refused() > before && [&first, &second].iter().any(has_strays));
    assert_eq!(views(&[&first, &second]).len(), 9);
    assert!([&first, &second].iter().all(|daemon| matches!(daemon.gaps("kafka")[..], [("refused", _)])));
}
