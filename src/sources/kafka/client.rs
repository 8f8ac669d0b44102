//! Makes librdkafka's clients, and keeps what they report.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Error, Result, anyhow};
use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    admin::AdminClient,
    config::FromClientConfigAndContext,
    consumer::{BaseConsumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode as Code},
    producer::{FutureProducer, FutureRecord},
};

use super::{EVENTS, Kafka, RECORDS};
use crate::sources::Secrets;

/// How long a write, or a read that makes no progress, is tried.
pub const TIMEOUT: Duration = Duration::from_secs(20);
/// A quiet topic and a lost broker look alike until the broker is asked, which it is this often and for this long.
pub const PROBE_EVERY: Duration = Duration::from_secs(5);
const LOG_SAME_ERROR_EVERY: Duration = Duration::from_secs(30);
/// librdkafka repeats an error for as long as its cause lasts.
const ERROR_LASTS: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Clients {
    properties: Vec<(String, String)>,
    group_id: Option<String>,
    pub secrets: Secrets,
}

impl Clients {
    /// Fails on properties that a client would refuse, alone or together.
    pub fn new(config: &Kafka) -> Result<Self> {
        let mut secrets = Secrets::default();
        let group_id = config.group.as_ref().map(|group| group.id.clone());
        let clients = Self { properties: config.properties(&mut secrets)?, group_id, secrets };
        // Without brokers, a client connects to nothing.
        let mut unconnected = clients.clone();
        unconnected.properties.retain(|(name, _)| name != "bootstrap.servers" && name != "metadata.broker.list");
        if config.topic.is_some() {
            unconnected.consumer()?;
        }
        if config.events_topic.is_some() || config.group.is_some() {
            unconnected.events_producer()?;
        }
        Ok(clients)
    }

    pub fn events_producer(&self) -> Result<Producer> {
        self.producer(EVENTS, ("partitioner", "murmur2_random"))
    }

    pub fn state_producer(&self) -> Result<Producer> {
        self.producer(RECORDS, ("compression.type", "lz4"))
    }

    fn producer(&self, source: &'static str, default: (&str, &str)) -> Result<Producer> {
        let config = self.config(&[("enable.idempotence", "true"), ("message.timeout.ms", "20000"), default]);
        let errors = self.errors(source);
        Ok(Producer { inner: self.create(&config, errors.clone())?, errors })
    }

    pub fn admin(&self) -> Result<AdminClient<Errors>> {
        self.create(&self.config(&[]), self.errors(RECORDS))
    }

    /// Reads the partitions that it is told to, and joins no group.
    pub fn consumer(&self) -> Result<BaseConsumer<Errors>> {
        self.lone_consumer("error")
    }

    /// Like [`Self::consumer`], for a compacted topic that is read from its start.
    pub fn state_consumer(&self) -> Result<BaseConsumer<Errors>> {
        self.lone_consumer("earliest")
    }

    fn lone_consumer(&self, when_out_of_range: &str) -> Result<BaseConsumer<Errors>> {
        let mut config = self.consumer_config();
        config.set("auto.offset.reset", when_out_of_range).set("enable.partition.eof", "true");
        self.create(&config, Errors { needs_group: false, ..self.errors(RECORDS) })
    }

    /// Joins the group, and reads nothing.
    pub fn member<C: ConsumerContext>(&self, context: impl FnOnce(Errors) -> C) -> Result<BaseConsumer<C>> {
        self.create(self.consumer_config().set("auto.offset.reset", "latest"), context(self.errors(RECORDS)))
    }

    fn consumer_config(&self) -> ClientConfig {
        // librdkafka wants a group id even of a consumer that joins none.
        let defaults = [("group.id", "tailwatch"), ("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "20")];
        let mut config = self.config(&defaults);
        // Under the newer protocol the broker assigns the partitions, and this property is refused.
        let is_classic = config.get("group.protocol").is_none_or(|protocol| protocol.eq_ignore_ascii_case("classic"));
        if is_classic && config.get("partition.assignment.strategy").is_none() {
            config.set("partition.assignment.strategy", "cooperative-sticky");
        }
        if let Some(id) = &self.group_id {
            config.set("group.id", id);
        }
        config.set("enable.auto.commit", "false");
        config
    }

    /// The user's properties override the `defaults`.
    fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let defaults = defaults.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        defaults.chain(self.properties.iter().cloned()).collect()
    }

    fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        config: &ClientConfig,
        context: C,
    ) -> Result<T> {
        config.create_with_context(context).map_err(|error| match error {
            // Shown whole, the first of these would quote the property's value.
            KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => {
                anyhow!(self.secrets.redact(&cause))
            }
            error => error.into(),
        })
    }

    fn errors(&self, source: &'static str) -> Errors {
        Errors { source, secrets: self.secrets.clone(), needs_group: true, seen: Arc::default() }
    }
}

/// Logs the errors that a client reports and then retries by itself, such as those of TLS, a login, a join or a fetch.
#[derive(Clone)]
pub struct Errors {
    source: &'static str,
    secrets: Secrets,
    needs_group: bool,
    seen: Arc<Mutex<HashMap<i32, SeenError>>>,
}

struct SeenError {
    reason: String,
    /// A broken connection to one broker need not stop a cluster.
    is_of_connection: bool,
    latest: Instant,
    logged: Instant,
}

impl Errors {
    /// A recent error that stops the client, although the brokers may well answer.
    pub fn current(&self) -> Option<Error> {
        let seen = self.seen.lock();
        let current = seen.values().find(|error| !error.is_of_connection && error.latest.elapsed() < ERROR_LASTS);
        current.map(|error| anyhow!(error.reason.clone()))
    }

    /// Adds the client's own account to an error that may say no more than that time ran out.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        let seen = self.seen.lock();
        let recent = seen.values().filter(|error| error.latest.elapsed() < TIMEOUT + ERROR_LASTS);
        match recent.max_by_key(|error| (!error.is_of_connection, error.latest)) {
            Some(cause) => anyhow!("{:#}: {}", error.into(), cause.reason),
            None => error.into(),
        }
    }
}

impl ClientContext for Errors {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        // The end of a partition is no fault, and an offset out of range is reported as a gap.
        if matches!(code, Code::PartitionEOF | Code::AutoOffsetReset | Code::AllBrokersDown)
            || code == Code::GroupAuthorizationFailed && !self.needs_group
        {
            return;
        }
        let (mut seen, reason, latest) = (self.seen.lock(), self.secrets.redact(reason), Instant::now());
        let logged = seen.get(&(code as i32)).map(|it| it.logged).filter(|at| at.elapsed() < LOG_SAME_ERROR_EVERY);
        if logged.is_none() {
            tracing::warn!(source = self.source, "the Kafka client reports: {reason}");
        }
        let is_of_connection = matches!(code, Code::BrokerTransportFailure | Code::Resolve | Code::OperationTimedOut);
        seen.insert(code as i32, SeenError { reason, is_of_connection, latest, logged: logged.unwrap_or(latest) });
    }
}

impl ConsumerContext for Errors {}

#[derive(Clone)]
pub struct Producer {
    pub inner: FutureProducer<Errors>,
    pub errors: Errors,
}

impl Producer {
    /// Returns the offset of the last record, once all are acknowledged.
    pub async fn send_all(&self, records: Vec<FutureRecord<'_, [u8], [u8]>>) -> Result<i64> {
        let deliveries = try_join_all(records.into_iter().map(|record| self.inner.send(record, TIMEOUT))).await;
        let deliveries = deliveries.map_err(|(error, _)| self.errors.explain(error))?;
        Ok(deliveries.last().map_or(0, |delivery| delivery.offset))
    }
}

/// librdkafka's consumers block, so they have threads of their own, which wait here for the rest of the daemon.
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
