//! Reconnection.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::{Inlet, Secrets};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// Well within the vendors' limits on connection attempts.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Runs `connection` again whenever it fails, until the inlet is stopped.
pub async fn keep_connected<F: Future<Output = Result<()>>>(
    inlet: &Inlet,
    secrets: &Secrets,
    connection: impl Fn() -> F,
) {
    inlet.set_up(false);
    let reconnecting = async {
        let mut wait = FIRST_WAIT;
        loop {
            let began = Instant::now();
            let cause = connection().await.map_or_else(|error| format!("{error:#}"), |()| "it was closed".to_owned());
            inlet.set_up(false);
            // A server that accepts and then drops at once must not be hammered either.
            if began.elapsed() > LONGEST_WAIT {
                wait = FIRST_WAIT;
            }
            let jittered = wait.mul_f64(rand::random_range(0.5..1.0));
            let retry_seconds = jittered.as_millis() as f64 / 1e3;
            tracing::warn!(source = &*inlet.name, retry_seconds, "the source is down: {}", secrets.redact(&cause));
            sleep(jittered).await;
            wait = (2 * wait).min(LONGEST_WAIT);
            inlet.status.lock().reconnects += 1;
        }
    };
    inlet.stop.run_until_cancelled(reconnecting).await;
}
