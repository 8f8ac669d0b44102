//! The text of `/metrics`.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use metrics::{counter, describe_counter, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::{logging, shared::Shared};
use crate::{
    publish::{
        exposition::{Exposition, families, label},
        metrics::SeriesMetrics,
    },
    record::Reason,
    sources::{Gap, now},
};

const DELAY_BUCKETS: [f64; 14] = [2e-4, 5e-4, 1e-3, 1.5e-3, 2e-3, 3e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.5, 2.0, 10.0];

families! {
    enum Metric {
        Build = "build_info" gauge "1, under the version.",
        Records = "records_total" counter "Records accepted.",
        Rejected = "records_rejected_total" counter "Lines and records skipped.",
        Lag = "lag_seconds" gauge "How long ago the input that the engine last finished was received.",
        Queue = "queue_fullness_ratio" gauge "The share of the input queue that is taken.",
        Writable = "state_writable" gauge "0 while the state cannot be written, and input is refused or held.",
        Reloaded = "config_last_reload_successful" gauge "0 if the latest reload was refused, so that an older config is in force.",
        PositionsFile = "positions_file_ok" gauge "0 while a positions file is faulty or half written, so that older positions are in force.",
        DroppedLines = "log_lines_dropped_total" counter "Log lines lost to a stalled reader. The journal still has every event.",
        WebhookUp = "webhook_up" gauge "0 while a message cannot be delivered.",
        WebhookMessages = "webhook_messages_total" counter "Messages delivered.",
        WebhookFailures = "webhook_failures_total" counter "Attempts to deliver that failed.",
        WebhookMissed = "webhook_missed_events_total" counter "Events that left the journal before they could be posted.",
        SourceUp = "source_up" gauge "1 while the source is connected.",
        SourceLag = "source_lag_seconds" gauge "How old the source's latest record was on arrival.",
        SourceReconnects = "source_reconnects_total" counter "Attempts to connect the source again.",
        SourceRecords = "source_records_total" counter "Lines and records received from the source.",
        SourceGaps = "source_gaps_total" counter "Times that records of the source were, or may have been, missed.",
        SourceLastGap = "source_last_gap_timestamp_seconds" gauge "When the source last had a gap.",
    }
}

/// Sets up the metrics that are counted as things happen. All others are read from the state at each scrape.
pub fn install_recorder() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(&DELAY_BUCKETS)?.install_recorder()?;
    describe_counter!("tailwatch_events_total", "Events published since the start.");
    describe_counter!(
        "tailwatch_source_messages_dropped_total",
        "Messages lost because core NATS cannot be made to wait."
    );
    describe_histogram!("tailwatch_event_delay_seconds", "From the receipt of a record to the logging of its event.");
    describe_histogram!("tailwatch_sync_duration_seconds", "The time that a sync of the log takes.");
    for (name, help) in [
        ("tailwatch_snapshot_failures_total", "Snapshots that could not be written."),
        ("tailwatch_connections_refused_total", "Connections refused at max_connections."),
        (
            "tailwatch_unread_answers_dropped_total",
            "Answers dropped to bound memory, as their clients did not read them.",
        ),
    ] {
        describe_counter!(name, help);
        counter!(name).increment(0);
    }
    Ok(handle)
}

/// The text comes in pieces, because joining them would copy it.
pub fn render(shared: &Shared) -> Vec<String> {
    let now = now();
    // The counts are read first, so that the series reflect at least the records that they include.
    let own = own_metrics(shared);
    let mut parts = shared.read_series(|chunk| {
        let mut part = SeriesMetrics::default();
        chunk.into_iter().for_each(|series| part.add_series(&series, now));
        part
    });
    let mut books = SeriesMetrics::default();
    shared.exposures().into_iter().for_each(|exposure| books.add_book(&exposure));
    books.add_engine(&shared.ledger.lock().engine, now);
    parts.push(books);
    let mut pieces = SeriesMetrics::join(parts);
    pieces.extend(Exposition::pieces(vec![own]));
    pieces.push(shared.recorder.render());
    pieces
}

fn own_metrics(shared: &Shared) -> Exposition {
    let mut own = Exposition::new(Metric::ALL);
    let tally = shared.ledger.lock().engine.tally().clone();
    own.add(Metric::Build, &[&label("version", env!("CARGO_PKG_VERSION"))], 1.0);
    own.add(Metric::Records, &[], tally.accepted as f64);
    for reason in Reason::ALL {
        own.add(
            Metric::Rejected,
            &[&label("reason", reason.name())],
            tally.rejected.get(reason).map_or(0.0, |&count| count as f64),
        );
    }
    own.add(Metric::Lag, &[], shared.health.lag_seconds());
    own.add(Metric::Queue, &[], shared.queue.fullness());
    own.add(Metric::Writable, &[], shared.health.can_write().into());
    own.add(Metric::Reloaded, &[], (!shared.health.config_refused.load(Relaxed)).into());
    own.add(Metric::DroppedLines, &[], logging::dropped_lines() as f64);
    for (path, fault) in shared.health.positions_files.lock().iter() {
        own.add(Metric::PositionsFile, &[&label("path", path)], fault.is_none().into());
    }
    for (name, status) in shared.webhooks.lock().iter() {
        let (labels, status) = ([&*label("webhook", name)], *status.lock());
        own.add(Metric::WebhookUp, &labels, (!status.is_failing).into());
        own.add(Metric::WebhookMessages, &labels, status.messages as f64);
        own.add(Metric::WebhookFailures, &labels, status.failures as f64);
        own.add(Metric::WebhookMissed, &labels, status.missed_events as f64);
    }
    for (name, status) in shared.source_statuses() {
        let labels = [&*label("source", &name)];
        own.add(Metric::SourceUp, &labels, status.is_up().into());
        own.add(Metric::SourceReconnects, &labels, status.reconnects as f64);
        own.add(Metric::SourceRecords, &labels, status.lines as f64);
        status.lag_seconds.into_iter().for_each(|lag| own.add(Metric::SourceLag, &labels, lag));
        for (gap, gaps) in Gap::ALL.into_iter().zip(status.gaps) {
            let labels = [labels[0], &label("reason", gap.name())];
            own.add(Metric::SourceGaps, &labels, gaps.count as f64);
            gaps.latest.into_iter().for_each(|time| own.add(Metric::SourceLastGap, &labels, time.0 as f64 / 1e9));
        }
    }
    own
}
