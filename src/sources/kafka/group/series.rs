//! The series that this instance owns, and which records it takes for them.

use anyhow::Result;
use foldhash::HashMap;
use memchr::memmem;
use smol_str::SmolStr;

use super::{
    homes::Homes,
    state_topic::{Change, StoredSeries},
};
use crate::{
    engine::Input,
    record::{Batch, Reason, Rejection},
    sources::{Gap, Inlet, Work, kafka::client::wait, now},
};

/// One message of the topic of records, decoded.
pub struct Message {
    pub partition: i32,
    pub place: i64,
    /// `None` if it needs a key and has none.
    pub key: Option<Vec<u8>>,
    pub records: Batch,
}

struct Owned {
    partition: i32,
    /// Its restored state reflects the records before this place.
    counted_before: i64,
    has_changed: bool,
}

#[derive(Default)]
pub struct OwnedSeries(HashMap<SmolStr, Owned>);

impl OwnedSeries {
    pub fn adopt(&mut self, partition: i32, restored: Vec<StoredSeries>, inlet: &Inlet) -> Result<()> {
        for StoredSeries { name, place, .. } in &restored {
            self.0.insert(name.clone(), Owned { partition, counted_before: *place, has_changed: false });
        }
        let input = Input::Adopt(restored.into_iter().map(|stored| stored.series).collect(), now());
        wait(inlet.queue.ask(Work::Apply { entry: input.into(), source: inlet.name.clone() }))??;
        Ok(())
    }

    /// The messages' records, but for those that a restored state has counted already and those that are refused.
    pub fn admit(&mut self, messages: &[Message], homes: &mut Homes, inlet: &Inlet) -> Result<Batch> {
        let keyed = messages.iter().filter(|message| message.key.is_some());
        homes.declare(keyed.flat_map(|message| message.records.records().map(|it| (it.series, message.partition))))?;
        let (mut batch, mut first_refusal) = (Batch::default(), None);
        for message in messages {
            message.records.rejections().iter().for_each(|rejection| batch.reject(rejection.clone()));
            for record in message.records.records() {
                if let Some(cause) = refusal(record.series, message, homes.of(record.series)) {
                    let detail = format!("{cause}: key every message by its series, with one partitioner");
                    let rejection = Rejection::new(record.line, Reason::Conflict, detail).of(record.series);
                    first_refusal.get_or_insert_with(|| rejection.to_string());
                    batch.reject(rejection);
                    continue;
                }
                let new = Owned { partition: message.partition, counted_before: 0, has_changed: false };
                let owned = self.0.entry(record.series.into()).or_insert(new);
                if message.place >= owned.counted_before {
                    owned.has_changed = true;
                    batch.push(record);
                }
            }
        }
        first_refusal.inspect(|refusal| inlet.report_gap(Gap::Refused, refusal));
        Ok(batch)
    }

    /// The partition's series that have changed or been deleted since the last call. They reflect all before `place`.
    pub fn take_changes(&mut self, partition: i32, place: i64, inlet: &Inlet) -> Result<Vec<Change>> {
        let owned = self.0.iter_mut().filter(|(_, owned)| owned.partition == partition);
        let owned: Vec<_> = owned
            .map(|(name, owned)| {
                (name.clone(), std::mem::take(&mut owned.has_changed), owned.counted_before.max(place))
            })
            .collect();
        let changes: Vec<Change> = wait(inlet.queue.read(move |ledger| {
            let changes = owned.into_iter().filter_map(|(name, has_changed, place)| {
                let series = ledger.engine.roster().get(&name);
                (has_changed || series.is_none()).then(|| Change { series: series.cloned(), name, place })
            });
            changes.collect()
        }))?;
        changes.iter().filter(|change| change.series.is_none()).for_each(|change| _ = self.0.remove(&change.name));
        Ok(changes)
    }

    /// Stops exporting the partition's series, and returns how many there were.
    pub fn release(&mut self, partition: i32, inlet: &Inlet) -> usize {
        let names: Vec<_> = self.0.extract_if(|_, owned| owned.partition == partition).map(|(name, _)| name).collect();
        let count = names.len();
        let input = Input::Release(names.into_iter().map(Into::into).collect());
        _ = wait(inlet.queue.ask(Work::Apply { entry: input.into(), source: inlet.name.clone() }));
        count
    }
}

/// Why taking this record would watch a part of its series as if it were the whole.
///
/// `partitions` are those on which the series has come. Where there are several, the first still takes messages that
/// are keyed by the series, so that one stray message cannot end the watch.
fn refusal(series: &str, message: &Message, partitions: &[i32]) -> Option<String> {
    let Some(key) = &message.key else { return Some("the message has no key".into()) };
    // A key may be quoted, and a field mapping may put a prefix before the name.
    let is_keyed_by_series =
        || memmem::find(key, series.as_bytes()).is_some() || !key.is_empty() && series.as_bytes().ends_with(key);
    let is_taken = partitions.first() == Some(&message.partition) && (partitions.len() == 1 || is_keyed_by_series());
    (!is_taken).then(|| format!("the series comes on partitions {partitions:?}"))
}
