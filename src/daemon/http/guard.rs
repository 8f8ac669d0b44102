//! What every request must pass: it comes from no other site's page, and its caller has the role that it needs.

use axum::{
    Extension,
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;

use super::{Daemon, Failure, extract::Operator, sign_in};
use crate::{
    config::Role,
    daemon::{
        access::{Access, Caller, Credential},
        listener::Peer,
        shared::Shared,
    },
    sources::Unanswered,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; \
                      img-src data:; form-action 'self'; frame-ancestors 'self'; base-uri 'none'";

/// A route that is not listed needs `read` to look and `operate` to change anything, so a new one is closed at once.
fn needed_role(method: &Method, path: &str) -> Option<Role> {
    match (method.as_str(), &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        (_, ["-", "healthy" | "ready"] | ["sign-in" | "sign-out"] | ["api", "v1", "session"]) | ("POST", [""]) => None,
        ("POST", ["api", "v1", "ticks"]) => Some(Role::Feed),
        ("POST", ["api", "v1", "books", _, "what-if"]) => Some(Role::Read),
        _ if method.is_safe() => Some(Role::Read),
        _ => Some(Role::Operate),
    }
}

pub async fn check(State(shared): Daemon, Extension(peer): Extension<Peer>, request: Request, next: Next) -> Response {
    let mut response = admit(&shared, peer, request, next).await.into_response();
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn admit(shared: &Shared, peer: Peer, mut request: Request, next: Next) -> Result<Response, Failure> {
    let access = shared.access.read();
    refuse_other_sites(&access, peer, &request)?;
    let caller = Caller { credential: credential(request.headers()), on_loopback: peer.listens_on_loopback };
    request.extensions_mut().insert(caller.clone());
    let Some(role) = needed_role(request.method(), request.uri().path()) else { return Ok(next.run(request).await) };

    let name = match access.admit(&caller, role) {
        Err(_) if request.uri().path() == "/" => return Ok(sign_in::refusal(None)),
        admitted => admitted?.to_owned(),
    };
    if role != Role::Read && !shared.health.can_write() {
        return Err(Unanswered.into());
    }
    request.extensions_mut().insert(Operator { name, reason: None });
    let response = next.run(request).await;
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    // A stream can go on for days, and must not outlive the token that opened it. It ends with an error, so that a
    // download that is cut short does not look whole.
    let mut revoked = Box::pin(shared.access.revoked(caller, role));
    Ok(response.map(|body| {
        let mut chunks = body.into_data_stream();
        Body::from_stream(futures_util::stream::poll_fn(move |context| match revoked.as_mut().poll(context) {
            std::task::Poll::Ready(()) => Some(Err(axum::Error::new("the token was revoked"))).into(),
            std::task::Poll::Pending => chunks.poll_next_unpin(context),
        }))
    }))
}

fn credential(headers: &HeaderMap) -> Credential {
    let authorization = headers.get(header::AUTHORIZATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    match authorization.as_ref().and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Credential::Token(token.trim().to_owned()),
        _ => sign_in::cookie(headers).map_or(Credential::None, Credential::Session),
    }
}

/// A browser adds its cookie and its place inside the network to requests that other sites' pages make. Only a link
/// that the user follows is let through.
fn refuse_other_sites(access: &Access, peer: Peer, request: &Request) -> Result<(), Failure> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let forbidden = |cause: String| Err(Failure(StatusCode::FORBIDDEN, cause));

    let is_known = |host: &str| host.parse::<Authority>().is_ok_and(|authority| access.knows_host(authority.host()));
    if let Some(host) = header("host").filter(|host| peer.address.ip().to_canonical().is_loopback() && !is_known(host))
    {
        return forbidden(format!("{host:?} is not a name of this daemon: use localhost, or add it to allowed_hosts"));
    }
    let is_link = request.method().is_safe() && header("sec-fetch-mode") == Some("navigate");
    let is_foreign = header("origin")
        .is_some_and(|origin| origin.split_once("://").map(|parts| parts.1) != header("host"))
        || matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !is_link;
    if is_foreign { forbidden("requests from another site's page are refused".to_owned()) } else { Ok(()) }
}
