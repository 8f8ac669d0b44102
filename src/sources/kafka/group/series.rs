//! The series that this instance owns, and which records it takes for them.

use anyhow::Result;
use foldhash::HashMap;
use memchr::memmem;
use smol_str::SmolStr;

use super::{chain::Restoration, homes::Homes};
use crate::{
    engine::{Input, SharedSeries},
    record::{Batch, Reason, Rejection},
    sources::{Gap, Inlet, Work, kafka::client::wait, now},
};

/// The engine answers no scrape while it takes an input in, so a large partition comes in several.
const SERIES_PER_INPUT: usize = 64;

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
}

/// A series as a checkpoint finds it.
pub struct Current {
    pub name: SmolStr,
    /// The series, and then its companions at other horizons. It is empty if the series was deleted.
    pub family: Vec<SharedSeries>,
    /// Of the first record that it does not reflect.
    pub place: i64,
}

#[derive(Default)]
pub struct OwnedSeries(HashMap<SmolStr, Owned>);

impl OwnedSeries {
    pub fn adopt(&mut self, partition: i32, restored: Vec<Restoration>, inlet: &Inlet) -> Result<()> {
        let mut restored = restored.into_iter().peekable();
        while restored.peek().is_some() {
            let mut facts = Vec::new();
            for Restoration { name, family, place } in restored.by_ref().take(SERIES_PER_INPUT) {
                self.0.insert(name, Owned { partition, counted_before: place });
                facts.extend(family);
            }
            apply(Input::Adopt(facts, now()), inlet)?;
        }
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
                let new = Owned { partition: message.partition, counted_before: 0 };
                let owned = self.0.entry(record.series.into()).or_insert(new);
                if message.place >= owned.counted_before {
                    batch.push(record);
                }
            }
        }
        first_refusal.inspect(|refusal| inlet.report_gap(Gap::Refused, refusal));
        Ok(batch)
    }

    /// The partition's series, once they reflect every record before `place`. It forgets those that were deleted.
    pub fn current(&mut self, partition: i32, place: i64, inlet: &Inlet) -> Result<Vec<Current>> {
        let owned = self.0.iter().filter(|(_, owned)| owned.partition == partition);
        let owned: Vec<_> = owned.map(|(name, owned)| (name.clone(), owned.counted_before.max(place))).collect();
        let current: Vec<Current> = wait(inlet.queue.read(move |ledger| {
            let table = ledger.engine.roster();
            let find = |(name, place): (SmolStr, i64)| {
                let series = table.get(&name);
                let companions =
                    series.into_iter().flat_map(|series| series.companions()).flat_map(|name| table.get(name));
                Current { family: series.into_iter().chain(companions).cloned().collect(), name, place }
            };
            owned.into_iter().map(find).collect()
        }))?;
        current.iter().filter(|series| series.family.is_empty()).for_each(|series| _ = self.0.remove(&series.name));
        Ok(current)
    }

    /// Stops exporting the partition's series, and returns how many there were.
    pub fn release(&mut self, partition: i32, inlet: &Inlet) -> Result<usize> {
        let current = self.current(partition, 0, inlet)?;
        self.0.retain(|_, owned| owned.partition != partition);
        let names = current.iter().flat_map(|series| &series.family).map(|series| series.name().to_string()).collect();
        apply(Input::Release(names), inlet).map(|()| current.len())
    }
}

fn apply(input: Input, inlet: &Inlet) -> Result<()> {
    wait(inlet.queue.ask(Work::Apply { entry: input.into(), source: inlet.name.clone() }))??;
    Ok(())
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
