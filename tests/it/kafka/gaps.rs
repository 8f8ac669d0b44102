//! Records that the topic no longer has, for a lone reader and a member of a group alike.

use super::*;

fn start_both(topics: &Topics, homes: &[Scratch; 2]) -> [Daemon; 2] {
    [Daemon::start(&homes[0], &topics.lone_config("")), Daemon::start(&homes[1], &topics.group_config(""))]
}

#[track_caller]
fn assert_both(daemons: &[Daemon; 2], observations: usize, gaps: &[(&str, usize)]) {
    for daemon in daemons {
        await_observations(&[daemon], observations);
        daemon.await_metric(UP, 1);
        assert_eq!(daemon.gaps("kafka"), gaps);
    }
}

fn restart(daemons: [Daemon; 2], topics: &Topics, homes: &[Scratch; 2], meanwhile: impl FnOnce()) -> [Daemon; 2] {
    daemons.into_iter().for_each(|mut daemon| assert!(daemon.stop().success()));
    meanwhile();
    start_both(topics, homes)
}

#[test]
fn records_that_expire_unread_are_a_gap_once() {
    let (Some(broker), history) = (broker(), History::with_breaks(1, 400)) else { return };
    let (topics, homes) = (Topics::create(&broker, 1, &COMPACTED), [Scratch::new(), Scratch::new()]);
    let expire = |before: i64| {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&topics.name("ticks"), 0, Offset::Offset(before)).unwrap();
        block_on(topics.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    };
    topics.publish(&history.0[..100]);
    expire(10);
    let daemons = start_both(&topics, &homes);
    assert_both(&daemons, 90, &[]);

    let daemons = restart(daemons, &topics, &homes, || {
        topics.publish(&history.0[100..200]);
        expire(150);
    });
    assert_both(&daemons, 140, &[("expired", 1)]);
    daemons.iter().for_each(|daemon| daemon.await_log("discarded 50 unread messages, from 100 to 149"));

    let daemons = restart(daemons, &topics, &homes, || ());
    assert_both(&daemons, 140, &[]);
    // A fetch that was already waiting may still bring the first of these, but none of the second.
    daemons.iter().for_each(|daemon| daemon.signal("STOP"));
    topics.publish(&history.0[200..201]);
    topics.publish(&history.0[201..]);
    expire(390);
    daemons.iter().for_each(|daemon| daemon.signal("CONT"));
    for daemon in &daemons {
        daemon.await_log("to 389");
        until("the rest", || views(&[daemon])[0]["observations"].as_u64() >= Some(150));
        assert_eq!(daemon.gaps("kafka"), [("expired", 1)]);
    }
}

#[test]
fn a_recreated_topic_is_a_gap_and_is_read_from_its_start() {
    let (Some(broker), history) = (broker(), History::with_breaks(1, 600)) else { return };
    let (topics, homes) = (Topics::create(&broker, 1, &COMPACTED), [Scratch::new(), Scratch::new()]);
    let recreate = |lines: &[String]| {
        block_on(topics.admin().delete_topics(&[&topics.name("ticks")], &AdminOptions::new())).unwrap();
        topics.create_one("ticks", &[]);
        topics.publish(lines);
    };
    topics.publish(&history.0[..100]);
    let daemons = start_both(&topics, &homes);
    assert_both(&daemons, 100, &[]);

    // The new topic is longer than the old one, so that no offset is out of range.
    daemons.iter().for_each(|daemon| daemon.signal("STOP"));
    recreate(&history.0[100..500]);
    daemons.iter().for_each(|daemon| daemon.signal("CONT"));
    assert_both(&daemons, 500, &[("replaced", 1)]);

    let daemons = restart(daemons, &topics, &homes, || recreate(&history.0[500..550]));
    assert_both(&daemons, 550, &[("replaced", 1)]);
    let daemons = restart(daemons, &topics, &homes, || topics.publish(&history.0[550..]));
    assert_both(&daemons, 600, &[]);
    daemons.iter().for_each(|daemon| assert_same_estimates(&views(&[daemon]), &history));
}
