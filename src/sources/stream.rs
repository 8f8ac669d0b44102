//! Lines from standard input or a TCP connection.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, BufReader},
    time::timeout,
};

use super::Inlet;
use crate::record::{Batch, Decoder, Format};

pub const BUFFER_BYTES: usize = 1 << 16;
/// At shutdown, a stream is read until it has been quiet this long.
const DRAIN_QUIET: Duration = Duration::from_millis(200);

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

pub async fn read_lines(mut input: impl AsyncBufRead + Unpin, idle: Duration, inlet: &Inlet) -> Result<()> {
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
