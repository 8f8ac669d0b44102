//! What every request must pass: it comes from no other site's page, and if it writes, it may.

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};

use super::{Daemon, Failure};
use crate::{
    daemon::{listener::Peer, shared::Shared},
    sources::Unanswered,
};

const POLICY: &str =
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:";

pub async fn check(
    State(shared): Daemon,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    admit(&shared, peer, &request)?;
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}

fn admit(shared: &Shared, peer: Peer, request: &Request) -> Result<(), Failure> {
    let access = shared.access.read();
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let forbidden = |cause: String| Err(Failure(StatusCode::FORBIDDEN, cause));

    let is_known = |host: &str| host.parse::<Authority>().is_ok_and(|authority| access.knows_host(authority.host()));
    if let Some(host) = header("host").filter(|host| peer.address.ip().to_canonical().is_loopback() && !is_known(host))
    {
        return forbidden(format!("{host:?} is not a name of this daemon: use localhost, or add it to allowed_hosts"));
    }
    let writes = !request.method().is_safe();
    let is_foreign = header("origin")
        .is_some_and(|origin| origin.split_once("://").map(|parts| parts.1) != header("host"))
        || matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
            && (writes || header("sec-fetch-mode") != Some("navigate"));
    if is_foreign {
        return forbidden("requests from another site's page are refused".to_owned());
    }
    let token = header("authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|parts| parts.0.eq_ignore_ascii_case("bearer"));
    if writes && !access.may_write(token.map(|parts| parts.1.trim()), peer.listens_on_loopback) {
        let cause = "this needs the header `Authorization: Bearer <token>`, with the token that the daemon has in TAILWATCH_TOKEN or its config";
        return Err(Failure(StatusCode::UNAUTHORIZED, cause.to_owned()));
    }
    if writes && !shared.health.can_write() { Err(Unanswered.into()) } else { Ok(()) }
}
