//! Accepts connections, within a limit, with or without TLS.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use tower::Layer;

use super::shared::Shared;

/// How long a client may take over a handshake, a request's head, a piece of its body, or reading an answer.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(75);
/// What a connection may buffer in each direction, which also bounds a request's head.
const BUFFER_BYTES: usize = 1 << 16;
const HTTP_REFUSAL: &str =
    "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 21\r\n\r\ntoo many connections\n";

pub type Connection = Either<TcpStream, TlsStream<TcpStream>>;

#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    pub listens_on_loopback: bool,
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

pub async fn serve_http(listener: TcpListener, router: Router, shared: Arc<Shared>) {
    let stop = shared.stop.clone();
    accept(listener, &shared, HTTP_REFUSAL, move |connection, peer| {
        let (service, stop) = (TowerToHyperService::new(Extension(peer).layer(router.clone())), stop.clone());
        async move {
            let mut builder = http1::Builder::new();
            let serving = builder
                .timer(TokioTimer::new())
                .max_buf_size(BUFFER_BYTES)
                .header_read_timeout(CLIENT_TIMEOUT)
                .serve_connection(TokioIo::new(connection), service);
            let mut serving = std::pin::pin!(serving);
            if stop.run_until_cancelled(serving.as_mut()).await.is_none() {
                serving.as_mut().graceful_shutdown();
                _ = serving.await;
            }
        }
    })
    .await;
}

/// Serves each connection in a task of its own. One that finds no place is sent `refusal` and closed.
pub async fn accept<F: Future<Output = ()> + Send>(
    listener: TcpListener,
    shared: &Shared,
    refusal: &'static str,
    serve: impl Fn(Connection, Peer) -> F + Clone + Send + 'static,
) {
    let (limit, open) = (shared.access.read().max_connections, Arc::default());
    let listens_on_loopback = listener.local_addr().is_ok_and(|address| address.ip().is_loopback());
    let mut tls = shared.access.read().tls.clone();
    loop {
        // Connections that were made before the stop are still served, since their senders may have written already.
        let accepted = tokio::select! {
            biased;
            accepted = listener.accept() => accepted,
            () = shared.stop.cancelled() => return,
        };
        let Ok((socket, address)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
        else {
            tokio::time::sleep(Duration::from_millis(250)).await;
            continue;
        };
        let Some(place) = Place::take(&open, address.ip(), limit) else {
            metrics::counter!("tailwatch_connections_refused_total").increment(1);
            _ = socket2::SockRef::from(&socket).send(refusal.as_bytes());
            continue;
        };
        _ = tune(&socket);
        // A reload may renew the certificate, but neither starts nor ends the use of TLS.
        tls = tls.map(|old| shared.access.read().tls.clone().unwrap_or(old));
        let (serve, tls) = (serve.clone(), tls.clone());
        shared.tasks.spawn(async move {
            let connection = match tls {
                None => Either::Left(socket),
                Some(tls) => match timeout(CLIENT_TIMEOUT, TlsAcceptor::from(tls).accept(socket)).await {
                    Ok(Ok(secured)) => Either::Right(secured),
                    _ => return,
                },
            };
            serve(connection, Peer { address, listens_on_loopback }).await;
            drop(place);
        });
    }
}

#[derive(Default)]
struct OpenConnections {
    total: usize,
    by_client: HashMap<IpAddr, usize>,
}

/// One connection's share of a port's limit, which is given back when it is dropped.
struct Place(Arc<Mutex<OpenConnections>>, IpAddr);

impl Place {
    /// The last tenth of the places is kept from a client that holds over half, so that it cannot lock others out.
    fn take(shared: &Arc<Mutex<OpenConnections>>, client: IpAddr, limit: usize) -> Option<Self> {
        let mut open = shared.lock();
        let is_greedy = open.by_client.get(&client).is_some_and(|&held| held > limit / 2);
        if open.total >= if is_greedy { limit - limit / 10 } else { limit } {
            return None;
        }
        open.total += 1;
        *open.by_client.entry(client).or_default() += 1;
        Some(Self(shared.clone(), client))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut open = self.0.lock();
        open.total -= 1;
        if let Some(held @ 2..) = open.by_client.remove(&self.1) {
            open.by_client.insert(self.1, held - 1);
        }
    }
}

/// Has the system drop peers that have vanished or stopped reading, and hold little for them until then.
fn tune(socket: &TcpStream) -> std::io::Result<()> {
    let options = socket2::SockRef::from(socket);
    options.set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(CLIENT_TIMEOUT))?;
    #[cfg(target_os = "linux")]
    options.set_tcp_user_timeout(Some(CLIENT_TIMEOUT))?;
    #[cfg(target_os = "linux")]
    options.set_tcp_notsent_lowat(2 * BUFFER_BYTES as u32)?;
    socket.set_nodelay(true)
}
