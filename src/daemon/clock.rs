//! Tells the engine the time, as an input like any other.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::shared::Shared;
use crate::{
    engine::Input,
    sources::{Work, now},
};

const TICK: Duration = Duration::from_millis(200);
/// After a start or a stall, the sources get this long to deliver their backlog before silence counts against them.
const GRACE: Duration = Duration::from_secs(5);

pub async fn tick(shared: Arc<Shared>) {
    let restored = shared.ledger.lock().engine.tally().accepted > 0;
    let mut trusted_from = Instant::now() + if restored { GRACE } else { Duration::ZERO };
    let ticking = async {
        loop {
            let slept = Instant::now();
            sleep(TICK).await;
            if slept.elapsed() > 10 * TICK || !shared.health.can_write() {
                trusted_from = Instant::now() + GRACE;
            }
            shared.recorder.run_upkeep();
            let caught_up = shared.sources.lock().values().all(|status| !status.lock().behind);
            let work = match Instant::now() < trusted_from {
                // Empty work still shows that the queue moves.
                true => Work::Read(Box::new(|_| {})),
                false => Work::Apply { entry: Input::Clock { now: now(), caught_up }.into(), source: "clock".into() },
            };
            shared.queue.send(work).await;
        }
    };
    shared.stop.run_until_cancelled(ticking).await;
}
