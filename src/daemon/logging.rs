//! The daemon's log: events on standard output, and all else on standard error.
//!
//! Both are written by threads of their own, so a reader that stalls loses log lines and holds up nothing.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, IsTerminal},
    sync::OnceLock,
    time::{Duration, Instant},
};

use serde_json::{Map, Value};
use tracing::{
    Level, Subscriber,
    field::{Field, Visit},
};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

use crate::{
    config::LogFormat,
    engine::Event,
    publish::words,
    record::{Reason, Rejection},
    sources::now,
    time::Span,
};

const EVENT_TARGET: &str = "tailwatch::event";
const BUFFERED_LINES: usize = 100_000;
/// For each reason, this many rejections are logged in each period, and the rest are counted.
const LOGGED_REJECTIONS: u64 = 10;
const REJECTION_PERIOD: Duration = Duration::from_secs(10);

static DROPPED: OnceLock<[ErrorCounter; 2]> = OnceLock::new();

/// Starts logging. Dropping the guards writes out the lines that are still waiting.
pub fn start(format: Option<LogFormat>) -> [WorkerGuard; 2] {
    let format = Lines(format.unwrap_or(if io::stdout().is_terminal() { LogFormat::Text } else { LogFormat::Json }));
    let builder = || NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LINES);
    let ((events, events_guard), (others, others_guard)) =
        (builder().finish(io::stdout()), builder().finish(io::stderr()));
    DROPPED.get_or_init(|| [events.error_counter(), others.error_counter()]);
    let writer = events.with_filter(|metadata| metadata.target() == EVENT_TARGET).or_else(others);
    // Libraries stay silent, because some of them would log the addresses and headers that hold secrets.
    let layer = tracing_subscriber::fmt::layer().event_format(format).with_writer(writer);
    tracing_subscriber::registry().with(layer).with(Targets::new().with_target("tailwatch", Level::INFO)).init();

    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        die("a task panicked, and a half-dead monitor would serve old numbers");
    }));
    [events_guard, others_guard]
}

/// Ends the process at once. All that was acknowledged is in the log already.
pub fn die(cause: &str) -> ! {
    _ = io::Write::write_all(&mut io::stderr(), format!("tailwatch: {cause}\n").as_bytes());
    std::process::exit(70);
}

pub fn dropped_lines() -> usize {
    DROPPED.get().into_iter().flatten().map(ErrorCounter::dropped_lines).sum()
}

pub fn event(event: &Event, json: &str) {
    let text = format_args!("{} {}: {}", event.detail.name(), words::printable(&event.series), words::describe(event));
    if event.detail.is_alarming() {
        tracing::warn!(target: EVENT_TARGET, json, "{text}");
    } else {
        tracing::info!(target: EVENT_TARGET, json, "{text}");
    }
}

/// Logs the first few skipped records of each kind, so that a broken feed cannot flood the log.
#[derive(Default)]
pub struct RejectionLog {
    counts: BTreeMap<Reason, u64>,
    period_began: Option<Instant>,
}

impl RejectionLog {
    pub fn report(&mut self, source: &str, rejection: &Rejection) {
        self.period_began.get_or_insert_with(Instant::now);
        let count = self.counts.entry(rejection.reason).or_default();
        *count += 1;
        if *count <= LOGGED_REJECTIONS {
            tracing::warn!(source, line = rejection.line, reason = rejection.reason.name(), "skipped {rejection}");
        }
    }

    /// Begins a new period when one is due, and says whether the last one left any out.
    pub fn end_period(&mut self) {
        if self.period_began.take_if(|began| began.elapsed() > REJECTION_PERIOD).is_some() {
            for (reason, _) in std::mem::take(&mut self.counts).into_iter().filter(|entry| entry.1 > LOGGED_REJECTIONS)
            {
                tracing::warn!(
                    reason = reason.name(),
                    "more were skipped than logged: tailwatch_records_rejected_total counts them all"
                );
            }
        }
    }
}

/// Formats each entry as one line.
struct Lines(LogFormat);

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

/// An event's own fields stand at the top level, and its `level` is that of VaR. So the log level is called `severity`.
impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Lines {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, entry: &tracing::Event<'_>) -> fmt::Result {
        let mut fields = Fields::default();
        entry.record(&mut fields);
        let (Fields(mut fields), severity) = (fields, entry.metadata().level());
        let mut take = |name| fields.remove(name).and_then(|value| value.as_str().map(str::to_owned));
        let json = take("json");
        if self.0 == LogFormat::Json {
            let object = json.unwrap_or_else(|| Value::Object(fields).to_string());
            let severity = severity.as_str().to_lowercase();
            return writeln!(out, r#"{{"logged_at":"{}","severity":"{severity}",{}"#, now(), &object[1..]);
        }
        write!(out, "{} {severity:<5} {}", now().floor(Span::SECOND), take("message").unwrap_or_default())?;
        fields.iter().try_for_each(|(name, value)| write!(out, " {name}={value}"))?;
        writeln!(out)
    }
}
