//! Reads every partition, with the offsets kept in the local state.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rdkafka::Message;
use tokio::task::block_in_place;

use super::{
    client::{Clients, wait},
    fetcher::{Fetcher, Position},
};
use crate::{
    record::{Batch, Mapping},
    sources::{Connection, Inlet, Payloads},
    store::Cursor,
};

pub struct Reader {
    pub clients: Clients,
    pub topic: String,
    pub fields: Option<Mapping>,
}

impl Connection for Reader {
    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        block_in_place(|| self.read(inlet))
    }
}

impl Reader {
    fn read(&self, inlet: &Inlet) -> Result<()> {
        let mut fetcher = Fetcher::connect(&self.clients, &self.topic, inlet)?;
        let partitions = fetcher.topic().partitions;
        let cursor_name = |partition: i32| format!("kafka/{}/{partition}", self.topic);
        for partition in 0..partitions as i32 {
            let cursor = wait(inlet.cursor_named(cursor_name(partition)))?;
            let position = |it: Cursor| Position { topic_id: it.identity, generation: 0, offset: it.offset as i64 };
            fetcher.start(partition, cursor.map(position))?;
        }

        let (mut payloads, mut stored) = (Payloads::new(self.fields.as_ref()), BTreeMap::new());
        while !inlet.stop.is_cancelled() {
            let mut batches = BTreeMap::<i32, Batch>::new();
            fetcher.poll(|position, message| {
                let batch = batches.entry(message.partition()).or_default();
                payloads.decode_relayed(message.payload().unwrap_or_default(), position.offset as u64 + 1, batch);
            })?;
            fetcher.report_health(true, None);
            for (&partition, &position) in fetcher.positions() {
                if stored.insert(partition, position) != Some(position) {
                    let cursor =
                        Cursor { identity: position.topic_id, offset: position.offset as u64, ..Cursor::default() };
                    let batch = batches.remove(&partition).unwrap_or_default();
                    wait(inlet.send_named(batch, Some((cursor_name(partition), cursor))));
                }
            }
            ensure!(fetcher.topic().partitions == partitions, "the topic's partitions have changed");
        }
        Ok(())
    }
}
