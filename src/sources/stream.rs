//! Lines from standard input or a TCP connection.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    time::timeout,
};

use super::Inlet;
use crate::record::{Batch, Decoder, Format};

const BUFFER_BYTES: usize = 1 << 16;
/// At shutdown, a stream is read until it has been quiet this long.
const DRAIN_QUIET: Duration = Duration::from_millis(200);
const GREETING_BYTES: u64 = 4096;

pub async fn read_stdin(inlet: Inlet) {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin());
    if !matches!(inlet.stop.run_until_cancelled(input.fill_buf()).await, Some(Ok([_, ..]))) {
        return;
    }
    inlet.set_up(true);
    let outcome = read_lines(input, Duration::MAX, &inlet).await;
    inlet.set_up(false);
    match outcome {
        Ok(()) => tracing::info!(source = &*inlet.name, "standard input has ended"),
        Err(error) => tracing::warn!(source = &*inlet.name, "standard input failed: {error:#}"),
    }
}

/// `admits` judges the token in a first line `AUTH <token>`, or the lack of one.
pub async fn read_connection(
    connection: impl AsyncRead + Unpin,
    admits: impl Fn(Option<&str>) -> bool,
    idle: Duration,
    inlet: &Inlet,
) -> Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, connection);
    let mut first = Vec::new();
    let patience = if admits(None) { idle } else { idle.min(Duration::from_secs(10)) };
    let mut limited = (&mut input).take(GREETING_BYTES);
    tokio::select! {
        biased;
        read = timeout(patience, limited.read_until(b'\n', &mut first)) => read.map_err(|_| anyhow::anyhow!("nothing came for {patience:?}"))??,
        () = inlet.stop.cancelled() => return Ok(()),
    };
    // A web page can post to any port, and its body would pass for records.
    ensure!(
        !first.starts_with(b"POST /") && !first.starts_with(b"GET /"),
        "this port takes lines of records, not HTTP"
    );
    let token = first.strip_prefix(b"AUTH ").map(|token| String::from_utf8_lossy(token.trim_ascii()));
    ensure!(first.is_empty() || admits(token.as_deref()), "the first line must be AUTH and the token");
    let replayed: &[u8] = if token.is_some() { b"\n" } else { &first };
    read_lines(replayed.chain(input), idle, inlet).await
}

async fn read_lines(mut input: impl AsyncBufRead + Unpin, idle: Duration, inlet: &Inlet) -> Result<()> {
    let (mut decoder, mut batch) = (Decoder::new(Format::Auto), Batch::default());
    let outcome = loop {
        let quiet = async {
            _ = timeout(idle, inlet.stop.cancelled()).await;
            tokio::time::sleep(DRAIN_QUIET).await;
        };
        let bytes = tokio::select! {
            biased;
            read = input.fill_buf() => read,
            () = quiet => break None,
        };
        let Ok(bytes @ [_, ..]) = bytes else { break Some(bytes.map(drop)) };
        decoder.feed(bytes, &mut batch);
        let len = bytes.len();
        input.consume(len);
        let next = batch.alike();
        inlet.set_behind(len == BUFFER_BYTES);
        inlet.send(std::mem::replace(&mut batch, next), None).await;
        inlet.set_behind(false);
    };
    if let Some(Ok(())) = outcome {
        decoder.finish(&mut batch)
    } else {
        decoder.abandon(&mut batch)
    }
    inlet.send(batch, None).await;
    match outcome {
        None if !inlet.stop.is_cancelled() => bail!("nothing came for {idle:?}"),
        other => Ok(other.unwrap_or(Ok(()))?),
    }
}
