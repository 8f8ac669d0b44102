//! The engine, with what the daemon must remember about its input: answered requests and each source's position.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    engine::{Engine, Event, Input, Observer, Refusal},
    record::Rejection,
};

/// How many of the latest idempotency keys are remembered.
const KEYS: usize = 100_000;
const ERRORS_ANSWERED: usize = 100;
const ERRORS_REMEMBERED: usize = 10;

/// One input, with all that must become true together with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub input: Input,
    pub key: Option<Key>,
    /// A source's name, and its position after this input.
    pub cursor: Option<(String, Cursor)>,
}

impl From<Input> for Entry {
    fn from(input: Input) -> Self {
        Self { input, key: None, cursor: None }
    }
}

/// Hashes of a request's `Idempotency-Key` and of its body.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub key: u128,
    pub body: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Tells a file or stream from a later one of the same name.
    pub identity: u64,
    pub offset: u64,
    pub lines: u64,
    /// A hash of the bytes just before the offset.
    pub check: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub accepted: u64,
    pub rejected: u64,
    pub errors: Vec<Rejection>,
}

pub type Answer = Result<Receipt, Refusal>;

/// All that came of one entry.
#[derive(Debug, Default)]
pub struct Outcome {
    pub events: Vec<Event>,
    pub receipt: Receipt,
    /// Records of earlier inputs that were held in doubt, and have now been dropped.
    pub discarded: Vec<Rejection>,
    pub refusal: Option<Refusal>,
}

impl Observer for Outcome {
    fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.receipt.rejected += 1;
        if self.receipt.errors.len() < ERRORS_ANSWERED {
            self.receipt.errors.push(rejection);
        }
    }

    fn discarded(&mut self, rejection: Rejection) {
        self.discarded.push(rejection);
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// Oldest first.
    receipts: VecDeque<(Key, Receipt)>,
    forgotten_keys: u64,
    cursors: BTreeMap<String, Cursor>,
    pub events: u64,
}

#[derive(Debug)]
pub struct Ledger {
    pub engine: Engine,
    pub(super) memory: Memory,
    /// How many keys came before each remembered one.
    key_numbers: HashMap<u128, u64>,
}

impl Ledger {
    pub fn new(engine: Engine) -> Self {
        Self::with_memory(engine, Memory::default())
    }

    pub(super) fn with_memory(engine: Engine, memory: Memory) -> Self {
        let key_numbers = memory.receipts.iter().map(|(key, _)| key.key).zip(memory.forgotten_keys..).collect();
        Self { engine, memory, key_numbers }
    }

    pub fn cursor(&self, source: &str) -> Option<Cursor> {
        self.memory.cursors.get(source).copied()
    }

    /// The answer to a request that has been applied already.
    pub fn earlier_answer(&self, key: Key) -> Option<Answer> {
        let (earlier, receipt) =
            &self.memory.receipts[(self.key_numbers.get(&key.key)? - self.memory.forgotten_keys) as usize];
        let reused =
            || Refusal::Invalid("this Idempotency-Key was used for a different body, so nothing was applied".into());
        Some(if *earlier == key { Ok(receipt.clone()) } else { Err(reused()) })
    }

    pub fn apply(&mut self, entry: &Entry) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.refusal = self.engine.apply(&entry.input, &mut outcome).err();
        if let Input::Records { batch, .. } = &entry.input {
            outcome.receipt.rejected += batch.unlisted().values().sum::<u64>();
            outcome.receipt.accepted = batch.len() as u64 - outcome.receipt.rejected;
            outcome.receipt.errors.sort_by_key(|rejection| rejection.line);
        }
        self.memory.events += outcome.events.len() as u64;
        self.memory.cursors.extend(entry.cursor.clone());
        if let Some(key) = entry.key {
            self.remember(key, &outcome.receipt);
        }
        outcome
    }

    fn remember(&mut self, key: Key, receipt: &Receipt) {
        let Memory { receipts, forgotten_keys, .. } = &mut self.memory;
        if receipts.len() == KEYS
            && let Some((oldest, _)) = receipts.pop_front()
        {
            self.key_numbers.remove(&oldest.key);
            *forgotten_keys += 1;
        }
        self.key_numbers.insert(key.key, *forgotten_keys + receipts.len() as u64);
        let errors = receipt.errors.iter().take(ERRORS_REMEMBERED).cloned().collect();
        receipts.push_back((key, Receipt { errors, ..*receipt }));
    }
}
