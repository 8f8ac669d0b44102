//! Routes that refuse whatever their handler would ignore.
//!
//! A handler's arguments say whether it reads a query, a body or an operator's reason. A request that brings anything
//! else gets 400 before the handler runs, so a new route needs no code for that.

use axum::{
    Extension,
    body::Body,
    extract::{Path, Request, State},
    handler::Handler,
    http::HeaderMap,
    middleware::{self, Next},
    response::Response,
    routing::{MethodFilter, MethodRouter, on},
};
use serde::Deserialize;

use super::{
    Failure,
    extract::{self, JsonBody, Operator, Query, SMALL_BODY_BYTES},
};

/// The parts of a request that an extractor, or the list of a handler's extractors, reads.
#[diagnostic::on_unimplemented(note = "take the query, body and actor with the extractors of `http::extract`")]
pub trait Reads {
    const QUERY: bool = false;
    const BODY: bool = false;
    const REASON: bool = false;
}

impl<T> Reads for State<T> {}
impl<T> Reads for Path<T> {}
impl<T> Reads for Extension<T> {}
impl Reads for HeaderMap {}

impl<T> Reads for Query<T> {
    const QUERY: bool = true;
}

impl<T> Reads for JsonBody<T> {
    const BODY: bool = true;
}

impl Reads for Body {
    const BODY: bool = true;
}

impl Reads for Operator {
    const REASON: bool = true;
}

/// Axum describes a handler by a tuple of a marker and its extractors.
macro_rules! handlers_read {
    ($([$($extractor:ident)*])*) => {$(
        impl<Marker, $($extractor: Reads),*> Reads for (Marker, $($extractor,)*) {
            const QUERY: bool = false $(|| $extractor::QUERY)*;
            const BODY: bool = false $(|| $extractor::BODY)*;
            const REASON: bool = false $(|| $extractor::REASON)*;
        }
    )*};
}
handlers_read!([] [A] [A B] [A B C] [A B C D] [A B C D E] [A B C D E F]);

macro_rules! methods {
    ($($name:ident = $method:ident,)*) => {$(
        pub fn $name<T: Reads + 'static, S: Clone + Send + Sync + 'static>(handler: impl Handler<T, S>) -> MethodRouter<S> {
            on(MethodFilter::$method, handler).route_layer(middleware::from_fn(refuse_unread::<T>))
        }
    )*};
}
methods! { get = GET, post = POST, put = PUT, delete = DELETE, }

#[derive(Deserialize)]
struct Nothing {}

#[derive(Deserialize)]
struct Reason {
    reason: Option<String>,
}

async fn refuse_unread<T: Reads>(request: Request, next: Next) -> Result<Response, Failure> {
    let (mut parts, mut body) = request.into_parts();
    let mut reason = None;
    if T::REASON {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let (reasons, others): (Vec<_>, Vec<_>) = pairs.partition(|pair| pair.starts_with("reason="));
        reason = extract::parse_form::<Reason>(reasons.join("&").as_bytes())?.reason;
        parts.uri = format!("{}?{}", parts.uri.path(), others.join("&")).parse().map_err(Failure::bad_request)?;
    }
    if !T::QUERY {
        extract::parse_form::<Nothing>(parts.uri.query().unwrap_or_default().as_bytes())?;
    }
    if !T::BODY {
        match extract::read_body(std::mem::take(&mut body), SMALL_BODY_BYTES).await?.trim_ascii() {
            [] => {}
            json if T::REASON && reason.is_none() => reason = extract::parse_json::<Reason>(json)?.reason,
            json => _ = extract::parse_json::<Nothing>(json)?,
        }
    }
    if let Some(operator) = parts.extensions.get_mut::<Operator>() {
        operator.reason = reason.filter(|reason| !reason.trim().is_empty());
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}
