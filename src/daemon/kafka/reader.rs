//! Reads every partition, with the offsets kept in the local state.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Result, ensure};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{Consumer, DefaultConsumerContext},
};

use super::{
    Reading,
    client::{Poller, partition_count},
    wait,
};
use crate::{record::Batch, sources::Payloads, store::Cursor};

pub fn run(Reading { topic, config, clients, inlet, .. }: &Reading) -> Result<()> {
    let consumer = clients.consumer("tailwatch", DefaultConsumerContext)?;
    let partitions = partition_count(&consumer, topic)?;
    let cursor_name = |partition: i32| format!("kafka/{topic}/{partition}");
    let mut starts = TopicPartitionList::new();
    for partition in 0..partitions as i32 {
        let cursor = wait(inlet.cursor_named(cursor_name(partition)))?;
        starts.add_partition_offset(
            topic,
            partition,
            cursor.map_or(Offset::Beginning, |cursor| Offset::Offset(cursor.offset as i64)),
        )?;
    }
    consumer.assign(&starts)?;
    inlet.set_up(true);

    let (mut payloads, mut poller) =
        (Payloads::new(config.fields.as_ref()), Poller { topic, inlet, probed: Instant::now() });
    while !inlet.stop.is_cancelled() {
        let mut taken = BTreeMap::<i32, (Batch, u64)>::new();
        let count = poller.poll(&consumer, |message| {
            let (batch, next) = taken.entry(message.partition()).or_default();
            *next = message.offset() as u64 + 1;
            payloads.decode_and_carry_on(message.payload().unwrap_or_default(), *next, batch);
        })?;
        for (partition, (batch, offset)) in taken {
            wait(inlet.send_named(batch, Some((cursor_name(partition), Cursor { offset, ..Cursor::default() }))));
        }
        ensure!(count.is_none_or(|count| count == partitions), "the topic's partitions have changed");
    }
    Ok(())
}
