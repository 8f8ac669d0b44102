//! Keeps a source connected.

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::{Gap, Inlet, Secrets, Source};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// Well within the vendors' limits on connection attempts.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub trait Connection: Sized + Send + 'static {
    /// Runs once, before the daemon serves anything.
    fn prepare(&self, _inlet: &Inlet) {}

    /// Connects, and works until the connection fails. It may be dropped at any `await` once the inlet is stopped.
    fn run(&mut self, inlet: &Inlet) -> impl Future<Output = Result<()>> + Send;

    /// Whether a new connection gets what was sent while there was none.
    fn can_resume(&self) -> bool {
        true
    }

    /// Whether the last connection ended while its market was shut, so that the wait for the next is no fault.
    fn is_resting(&self) -> bool {
        false
    }

    /// A source that runs the connection again whenever it fails, and keeps `secrets` out of the log.
    fn into_source(self, name: &str, secrets: Secrets) -> Source {
        let run = |inlet: Inlet| {
            inlet.set_up(false);
            self.prepare(&inlet);
            async move { _ = inlet.stop.run_until_cancelled(keep_connected(self, &inlet, &secrets)).await }.boxed()
        };
        Source { name: name.to_owned(), run: Box::new(run) }
    }
}

async fn keep_connected(mut connection: impl Connection, inlet: &Inlet, secrets: &Secrets) {
    let mut wait = FIRST_WAIT;
    loop {
        let (began, records_before) = (Instant::now(), inlet.status.lock().records);
        let cause = connection.run(inlet).await.map_or_else(|error| format!("{error:#}"), |()| "it was closed".into());
        if inlet.stop.is_cancelled() {
            return;
        }
        inlet.set_up(connection.is_resting());
        // A server that accepts and then drops at once must not be hammered either.
        if began.elapsed() > LONGEST_WAIT {
            wait = FIRST_WAIT;
        }
        let jittered = wait.mul_f64(rand::random_range(0.5..1.0));
        let retry_seconds = jittered.as_millis() as f64 / 1e3;
        tracing::warn!(source = &*inlet.name, retry_seconds, "the source is down: {}", secrets.redact(&cause));
        // A feed that reconnects all night while its market is shut misses nothing.
        if !connection.can_resume() && inlet.status.lock().records > records_before {
            inlet.report_gap(Gap::Disconnected, "what is sent until it is connected again will not be repeated");
        }
        sleep(jittered).await;
        wait = (2 * wait).min(LONGEST_WAIT);
        inlet.status.lock().reconnects += 1;
    }
}
