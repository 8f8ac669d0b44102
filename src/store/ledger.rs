//! The engine, with what the daemon must remember about its input: answered requests and each source's position.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Outcome, Receipt};
use crate::engine::{Engine, Input, Refusal, Rules};

/// How many of the latest idempotency keys are remembered.
const KEYS: usize = 100_000;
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

/// Hashes of a request's `Idempotency-Key`, of its body and of its query.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub key: u128,
    pub body: u64,
    /// Format 1 did not store it, and its keys match any query.
    #[serde(default)]
    pub query: Option<u64>,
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

pub type Answer = Result<Receipt, Refusal>;

/// What is remembered of the inputs themselves.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct InputHistory {
    /// The answers to requests that had an idempotency key, oldest first.
    pub receipts: VecDeque<(Key, Receipt)>,
    pub cursors: BTreeMap<String, Cursor>,
}

#[derive(Debug)]
pub struct Ledger {
    pub engine: Engine,
    inputs: InputHistory,
    /// How many keys came before each remembered one.
    key_numbers: HashMap<u128, u64>,
    forgotten_keys: u64,
}

impl Default for Ledger {
    fn default() -> Self {
        Self::with_inputs(Engine::new(Rules::default()), InputHistory::default())
    }
}

impl Ledger {
    pub(super) fn with_inputs(engine: Engine, inputs: InputHistory) -> Self {
        let key_numbers = inputs.receipts.iter().map(|(key, _)| key.key).zip(0..).collect();
        Self { engine, inputs, key_numbers, forgotten_keys: 0 }
    }

    pub(super) fn inputs(&self) -> &InputHistory {
        &self.inputs
    }

    pub fn cursor(&self, source: &str) -> Option<Cursor> {
        self.inputs.cursors.get(source).copied()
    }

    pub fn cursors(&self) -> &BTreeMap<String, Cursor> {
        &self.inputs.cursors
    }

    /// The answer to a request that has been applied already.
    pub fn earlier_answer(&self, key: Key) -> Option<Answer> {
        let (earlier, receipt) =
            &self.inputs.receipts[(self.key_numbers.get(&key.key)? - self.forgotten_keys) as usize];
        let reused = || {
            Refusal::Invalid(
                "this Idempotency-Key was used for a different body or query, so nothing was applied".into(),
            )
        };
        let is_same = earlier.body == key.body && (earlier.query.is_none() || earlier.query == key.query);
        Some(if is_same { Ok(receipt.clone()) } else { Err(reused()) })
    }

    pub fn apply(&mut self, entry: &Entry) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.refusal = self.engine.apply(&entry.input, &mut outcome).err();
        outcome.finish();
        if let Input::Records { batch, .. } = &entry.input {
            outcome.receipt.rejected += batch.unlisted().values().sum::<u64>();
            outcome.receipt.accepted = batch.len() as u64 - outcome.receipt.rejected;
            outcome.receipt.errors.sort_by_key(|rejection| rejection.line);
        }
        self.remember(entry, &outcome.receipt);
        outcome
    }

    /// Takes an entry as rejected whole, so that neither its source nor a repeated request brings it back.
    pub(super) fn pass_over(&mut self, entry: &Entry) {
        let rejected = if let Input::Records { batch, .. } = &entry.input { batch.len() as u64 } else { 0 };
        self.remember(entry, &Receipt { rejected, ..Receipt::default() });
    }

    fn remember(&mut self, entry: &Entry, receipt: &Receipt) {
        let InputHistory { receipts, cursors } = &mut self.inputs;
        cursors.extend(entry.cursor.clone());
        let Some(key) = entry.key else { return };
        if receipts.len() == KEYS
            && let Some((oldest, _)) = receipts.pop_front()
        {
            self.key_numbers.remove(&oldest.key);
            self.forgotten_keys += 1;
        }
        self.key_numbers.insert(key.key, self.forgotten_keys + receipts.len() as u64);
        let errors = receipt.errors.iter().take(ERRORS_REMEMBERED).cloned().collect();
        receipts.push_back((key, Receipt { errors, ..*receipt }));
    }
}
