//! The TCP port: who may send lines of records to it, and for how long.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, ReadBuf},
    net::TcpListener,
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    access::{Caller, Credential},
    listener::{self, Peer},
    shared::Shared,
};
use crate::{
    config::Role,
    sources::{Inlet, stream},
};

const AUTH: &[u8] = b"AUTH ";
const FIRST_LINE_BYTES: u64 = 4096;
/// How long a client that needs a token may take to send it.
const AUTH_TIMEOUT: Duration = Duration::from_secs(10);
/// An unfinished line is held in memory, so only some connections at a time may be in one that is longer than this.
const LONG_LINE_BYTES: usize = 1 << 16;
static LONG_LINE_PLACES: Semaphore = Semaphore::const_new(64);

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let (inlet, own) = (shared.inlet("tcp"), shared.clone());
    inlet.status.lock().has_many_senders = true;
    inlet.set_up(true);
    listener::accept(listener, &shared, "error: too many connections\n", move |mut connection, peer| {
        let (inlet, shared) = (inlet.clone(), own.clone());
        async move {
            if let Err(error) = read_connection(&mut connection, peer, &shared, &inlet).await {
                tracing::warn!(source = "tcp", peer = %peer.address, "a connection was closed: {error:#}");
                let notice = format!("error: {error:#}\n");
                _ = timeout(Duration::from_secs(1), connection.write_all(notice.as_bytes())).await;
            }
        }
    })
    .await;
}

async fn read_connection(connection: impl AsyncRead + Unpin, peer: Peer, shared: &Shared, inlet: &Inlet) -> Result<()> {
    let (access, mut input) = (shared.access.read(), BufReader::new(connection));
    let mut caller = Caller { credential: Credential::None, on_loopback: peer.listens_on_loopback };
    let is_open = access.admit(&caller, Role::Feed).is_ok();
    let patience = if is_open { access.idle_timeout } else { access.idle_timeout.min(AUTH_TIMEOUT) };
    let start = tokio::select! {
        biased;
        read = timeout(patience, read_start(&mut input)) => read.ok().with_context(|| format!("nothing came for {patience:?}"))??,
        () = inlet.stop.cancelled() => return Ok(()),
    };
    let first_line = start.trim_ascii();
    if first_line.is_empty() {
        return Ok(());
    }
    // A web page can make a browser call any port, and parts of that request would pass for records.
    ensure!(!begins_as_http(first_line), "this port takes lines of records, not HTTP");
    let token = first_line.strip_prefix(AUTH).map(|token| String::from_utf8_lossy(token.trim_ascii()).into_owned());
    // An empty line stands in for the token's, so that later lines keep their numbers.
    let start: &[u8] = if token.is_some() { b"\n" } else { &start };
    caller.credential = token.map_or(Credential::None, Credential::Token);
    shared.access.read().admit(&caller, Role::Feed).context("the first line must be AUTH and a token")?;

    let lines = Screened::new(start.chain(input));
    tokio::select! {
        biased;
        () = shared.access.revoked(caller, Role::Feed) => bail!("the config has changed, and no longer lets this client send records"),
        outcome = stream::read_lines(BufReader::with_capacity(stream::BUFFER_BYTES, lines), access.idle_timeout, inlet) => outcome,
    }
}

/// Reads up to the end of the first line that is not blank, or as much of it as is needed to judge it.
async fn read_start(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>> {
    let (mut start, mut limited) = (Vec::new(), input.take(FIRST_LINE_BYTES));
    while start.trim_ascii().is_empty() && limited.read_until(b'\n', &mut start).await? > 0 {}
    ensure!(limited.limit() > 0 || !start.trim_ascii().is_empty(), "the first {FIRST_LINE_BYTES} bytes are all blank");
    Ok(start)
}

/// Whether a line is the start of an HTTP request, with any method, or of the TLS handshake before one.
fn begins_as_http(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == b' ');
    let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let is_method = method != b"AUTH" && method.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'-');
    // A long target pushes the version out of the part of the line that was read.
    let has_target = [&b"/"[..], b"http://", b"https://"].iter().any(|start| target.starts_with(start));
    let has_version = words.next_back().is_some_and(|version| version.starts_with(b"HTTP/"));
    is_method && has_target || has_version && !line.starts_with(b"{") || line.starts_with(b"\x16\x03")
}

/// A connection's bytes, which fail if it begins a long line while too many others are in one.
struct Screened<R> {
    input: R,
    /// The length of the current line so far.
    line_len: usize,
    long_line_place: Option<SemaphorePermit<'static>>,
}

impl<R> Screened<R> {
    fn new(input: R) -> Self {
        Self { input, line_len: 0, long_line_place: None }
    }

    fn screen(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).unwrap_or(bytes.len()));
            self.line_len += line.len();
            if self.line_len > LONG_LINE_BYTES && self.long_line_place.is_none() {
                let refusal = |_| io::Error::other("too many connections are sending lines of over 64 KiB");
                self.long_line_place = Some(LONG_LINE_PLACES.try_acquire().map_err(refusal)?);
            }
            let Some((_newline, rest)) = rest.split_first() else { break };
            (bytes, self.line_len, self.long_line_place) = (rest, 0, None);
        }
        Ok(())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Screened<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        ready!(Pin::new(&mut self.input).poll_read(context, buffer))?;
        Poll::Ready(self.screen(&buffer.filled()[known..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_headers_and_tokens_are_not_taken_for_http() {
        for line in ["time,series,price", "Trade Date,Last Price", "AUTH /a+token=", "{\"series\":\"GET / HTTP/1.1\"}"]
        {
            assert!(!begins_as_http(line.as_bytes()), "{line}");
        }
    }
}
