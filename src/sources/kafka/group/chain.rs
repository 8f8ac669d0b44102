//! One series in the state topic: a write of the whole, and then writes of what it has added since.
//!
//! A chain has one owner, who begins a new one once the additions outweigh the whole. So over time no more than about
//! twice the additions are written, and a restore reads no more than about twice the whole.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    messages::{Key, Value},
    series::Current,
};
use crate::{
    engine::{
        SharedSeries,
        facts::{Progress, SeriesFacts},
    },
    store::format1,
};

/// Well under the brokers' default limit on a message, of about a megabyte.
const PIECE_BYTES: usize = 1 << 19;

/// The fields of a [`Key::Piece`] but the series.
#[derive(Clone, Copy)]
pub struct PieceId {
    pub epoch: i64,
    pub version: i64,
    pub index: usize,
}

impl PieceId {
    pub fn key(self, series: &SmolStr) -> Key {
        Key::Piece { epoch: self.epoch, series: series.clone(), version: self.version, index: self.index }
    }
}

/// A series and its companions, as the state topic has them.
pub struct Restoration {
    pub name: SmolStr,
    pub family: Vec<SeriesFacts>,
    /// Of the first record that it does not reflect.
    pub place: i64,
}

/// Tells whether anything has changed, by a record, the clock or an operator.
#[derive(PartialEq)]
struct Fingerprint {
    progress: Vec<(SmolStr, Progress)>,
    /// Of all the facts but the past.
    hash: u64,
}

impl Fingerprint {
    fn of(family: &[SharedSeries]) -> Result<Self> {
        let present: Vec<_> = family.iter().map(|series| series.facts_since(series.progress())).collect();
        let progress = family.iter().map(|series| (series.name().clone(), series.progress())).collect();
        Ok(Self { progress, hash: xxh3_64(&rmp_serde::to_vec(&present)?) })
    }
}

#[derive(Default)]
pub struct Chain {
    /// All that the series has in the topic, whoever wrote it.
    pieces: Vec<PieceId>,
    stored: Option<Fingerprint>,
    /// This owner's latest write, and how many more bytes may be added to it.
    latest: Option<(i64, usize)>,
}

/// Messages to write, and the keys to delete once those are acknowledged.
#[derive(Default)]
pub struct Update {
    pub pieces: Vec<(Key, Option<Value>)>,
    pub outdated: Vec<(Key, Option<Value>)>,
}

impl Chain {
    /// Of all the chains among `pieces`, which are in the order of their keys, restores the one that reaches furthest.
    pub fn restore(name: &SmolStr, pieces: Vec<(PieceId, Value)>) -> Result<(Self, Option<Restoration>)> {
        let mut chains = BTreeMap::<_, Vec<_>>::new();
        for write in pieces.chunk_by(|(left, _), (right, _)| (left.epoch, left.version) == (right.epoch, right.version))
        {
            let (PieceId { epoch, version, .. }, first) = &write[0];
            if write.len() == first.pieces
                && let Some(mut chain) = first.follows.map_or(Some(Vec::new()), |last| chains.remove(&(*epoch, last)))
            {
                chain.push(write);
                chains.insert((*epoch, *version), chain);
            }
        }
        let place = |chain: &[&[(PieceId, Value)]]| chain[chain.len() - 1][0].1.place;
        let furthest = chains.values().max_by_key(|chain| place(chain)).map(|chain| {
            let family = decode(chain).with_context(|| format!("the stored state of {name:?} is damaged"))?;
            anyhow::Ok(Restoration { name: name.clone(), family, place: place(chain) })
        });
        Ok((Self { pieces: pieces.iter().map(|(id, _)| *id).collect(), ..Self::default() }, furthest.transpose()?))
    }

    /// The series is as the topic has it, and need not be written until it changes.
    pub fn note_restored(&mut self, series: &Current) -> Result<()> {
        self.stored = Some(Fingerprint::of(&series.family)?);
        Ok(())
    }

    /// Adds to `update` what brings the topic up to date. `version` is higher than any that this owner has used.
    pub fn advance(&mut self, series: &Current, epoch: i64, version: i64, update: &mut Update) -> Result<()> {
        let fingerprint = Fingerprint::of(&series.family)?;
        if self.stored.as_ref() == Some(&fingerprint) {
            return Ok(());
        }
        let addition = self.addition(&series.family).map(|facts| rmp_serde::to_vec_named(&facts)).transpose()?;
        let (bytes, follows, room) = match addition.zip(self.latest) {
            Some((bytes, (latest, room))) if bytes.len() <= room => {
                let room = room - bytes.len();
                (bytes, Some(latest), room)
            }
            _ => {
                self.outdate(&series.name, update);
                let whole: Vec<_> = series.family.iter().map(|series| series.facts()).collect();
                let bytes = if whole.is_empty() { Vec::new() } else { rmp_serde::to_vec_named(&whole)? };
                let room = bytes.len();
                (bytes, None, room)
            }
        };
        let pieces = bytes.len().div_ceil(PIECE_BYTES);
        for (index, bytes) in bytes.chunks(PIECE_BYTES).enumerate() {
            let (id, value) = (PieceId { epoch, version, index }, Value::at(series.place));
            self.pieces.push(id);
            update.pieces.push((id.key(&series.name), Some(Value { follows, pieces, bytes: bytes.to_vec(), ..value })));
        }
        (self.stored, self.latest) = (Some(fingerprint), Some((version, room)));
        Ok(())
    }

    /// Adds to `update` the deletion of all that the series has in the topic.
    pub fn outdate(&mut self, name: &SmolStr, update: &mut Update) {
        update.outdated.extend(self.pieces.drain(..).map(|piece| (piece.key(name), None)));
    }

    /// `None` if the family has other members than it had, or the past of one has changed.
    fn addition(&self, family: &[SharedSeries]) -> Option<Vec<SeriesFacts>> {
        let earlier = &self.stored.as_ref().filter(|stored| stored.progress.len() == family.len())?.progress;
        let added = |(series, (name, progress)): (&SharedSeries, &(SmolStr, Progress))| {
            series.facts_since(*progress).filter(|_| series.name() == name)
        };
        family.iter().zip(earlier).map(added).collect()
    }
}

fn decode(chain: &[&[(PieceId, Value)]]) -> Result<Vec<SeriesFacts>> {
    let decode_write = |write: &[(PieceId, Value)]| -> Result<Vec<SeriesFacts>> {
        let bytes = write.iter().map(|(_, value)| &value.bytes[..]).collect::<Vec<_>>().concat();
        Ok(if write[0].1.format == 1 { vec![format1::decode_series(&bytes)?] } else { rmp_serde::from_slice(&bytes)? })
    };
    let mut family = decode_write(chain[0])?;
    for write in &chain[1..] {
        family.iter_mut().zip(decode_write(write)?).for_each(|(facts, added)| facts.append(added));
    }
    Ok(family)
}
