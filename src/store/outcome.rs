//! All that comes of one input, in bounded memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    engine::{Detail, Event, Observer, Refusal},
    record::Rejection,
};

const LISTED_ERRORS: usize = 100;
/// Past this many events from one input, each series keeps only its last event of each kind.
const MOST_EVENTS: usize = 100_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub accepted: u64,
    pub rejected: u64,
    pub errors: Vec<Rejection>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub events: Vec<Event>,
    pub receipt: Receipt,
    /// The first records that were held in doubt, perhaps since an earlier input, and have now been dropped.
    pub discarded: Vec<Rejection>,
    pub refusal: Option<Refusal>,
    /// What each series said after [`MOST_EVENTS`].
    overflow: BTreeMap<SmolStr, Overflow>,
}

#[derive(Debug, Default)]
struct Overflow {
    /// The last event of each kind, in order.
    kept: Vec<Event>,
    left_out: u64,
}

impl Outcome {
    /// Adds the events that were kept of a flood, and a warning for each series that lost some.
    pub(super) fn finish(&mut self) {
        for Overflow { kept, left_out } in std::mem::take(&mut self.overflow).into_values() {
            let warning = kept.last().filter(|_| left_out > 0).map(|last| {
                let advice = format!(
                    "one batch gave more than {MOST_EVENTS} events, so {left_out} of this series were left out and \
                     its last of each kind was kept: check its data, or send it in smaller batches"
                );
                last.with_detail(Detail::Warning { cause: "too_many_events".into(), advice })
            });
            self.events.extend(kept.into_iter().chain(warning));
        }
    }
}

impl Observer for Outcome {
    fn event(&mut self, event: Event) {
        if self.events.len() < MOST_EVENTS {
            return self.events.push(event);
        }
        let Overflow { kept, left_out } = self.overflow.entry(event.series.clone()).or_default();
        // A fall in risk must not take the place of a rise.
        let kind = |event: &Event| (event.detail.name(), event.detail.is_alarming());
        *left_out += kept.extract_if(.., |earlier| kind(earlier) == kind(&event)).count() as u64;
        kept.reserve_exact(1);
        kept.push(event);
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.receipt.rejected += 1;
        if self.receipt.errors.len() < LISTED_ERRORS {
            self.receipt.errors.push(rejection);
        }
    }

    fn discarded(&mut self, rejection: Rejection) {
        if self.discarded.len() < LISTED_ERRORS {
            self.discarded.push(rejection);
        }
    }
}
