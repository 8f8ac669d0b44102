//! Accepts connections, within a limit, with or without TLS.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use tower::Layer;

use super::shared::Shared;
use crate::sources::stream;

/// How long a client may take over a handshake, a request's head, a piece of its body, or reading an answer.
pub const PATIENCE: Duration = Duration::from_secs(75);
const HTTP_REFUSAL: &str =
    "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 21\r\n\r\ntoo many connections\n";

type Connection = Either<TcpStream, TlsStream<TcpStream>>;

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
                .header_read_timeout(PATIENCE)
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

pub async fn serve_lines(listener: TcpListener, shared: Arc<Shared>) {
    let (inlet, own) = (shared.inlet("tcp"), shared.clone());
    inlet.set_up(true);
    accept(listener, &shared, "error: too many connections\n", move |mut connection, peer| {
        let (inlet, access) = (inlet.clone(), own.access.read().clone());
        async move {
            let admits = |token: Option<&str>| access.may_write(token, peer.listens_on_loopback);
            if let Err(error) = stream::read_connection(&mut connection, admits, access.idle_timeout, &inlet).await {
                tracing::warn!(source = "tcp", peer = %peer.address, "a connection was closed: {error:#}");
                _ = timeout(Duration::from_secs(1), connection.write_all(format!("error: {error}\n").as_bytes())).await;
            }
        }
    })
    .await;
}

async fn accept<F: Future<Output = ()> + Send>(
    listener: TcpListener,
    shared: &Shared,
    refusal: &'static str,
    serve: impl Fn(Connection, Peer) -> F + Clone + Send + 'static,
) {
    let places = Arc::new(Semaphore::new(shared.access.read().max_connections));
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
        let Ok(place) = places.clone().try_acquire_owned() else {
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
                Some(tls) => match timeout(PATIENCE, TlsAcceptor::from(tls).accept(socket)).await {
                    Ok(Ok(secured)) => Either::Right(secured),
                    _ => return,
                },
            };
            serve(connection, Peer { address, listens_on_loopback }).await;
            drop(place);
        });
    }
}

/// Has the system drop peers that have vanished or stopped reading.
fn tune(socket: &TcpStream) -> std::io::Result<()> {
    let options = socket2::SockRef::from(socket);
    options.set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(PATIENCE))?;
    #[cfg(target_os = "linux")]
    options.set_tcp_user_timeout(Some(PATIENCE))?;
    socket.set_nodelay(true)
}
