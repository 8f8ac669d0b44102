//! Signing in from a browser, which trades a token for a cookie.
//!
//! No script can read the cookie. A browser sends it from another site only when the user follows a link, and the
//! guard refuses every other request from another site as well.

use axum::{
    Extension, Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::html;
use serde::{Deserialize, Serialize};

use super::{
    Daemon, Failure,
    extract::{self, SMALL_BODY_BYTES},
};
use crate::{
    config::Role,
    daemon::{
        access::{Caller, Credential, session},
        shared::Shared,
    },
    publish::html::document,
    sources::now,
    time::Span,
};

const STYLE: &str = "form { display: grid; gap: .75rem; max-width: 22rem; margin: 18vh auto; padding: 0 1rem }
    h1, p { margin: 0 } input, button { font: inherit; padding: .5rem }
    [role=alert] { color: light-dark(#b3261e, #ff8a80) }";

pub async fn form() -> Html<String> {
    page(None)
}

/// The form as the answer to a request that was not admitted.
pub fn refusal(cause: Option<&str>) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], page(cause)).into_response()
}

/// The form posts to the address that it is shown at, so a link to one series survives signing in.
fn page(alert: Option<&str>) -> Html<String> {
    let form = html! {
        form method="post" {
            h1 { "Sign in to tailwatch" }
            @if let Some(alert) = alert { p role="alert" { (alert) } }
            label for="token" { "Your token" }
            input #token name="token" type="password" autocomplete="current-password" required autofocus;
            button { "Sign in" }
            p { "Whoever runs this daemon can give you a token." }
        }
    };
    Html(document("SIGN IN · tailwatch", STYLE, form))
}

#[derive(Deserialize)]
struct Submitted {
    token: String,
}

pub async fn submit(State(shared): Daemon, headers: HeaderMap, body: Body) -> Result<Response, Failure> {
    let Submitted { token } = extract::parse_form(&extract::read_body(body, SMALL_BODY_BYTES).await?)?;
    Ok(match shared.access.read().account(&Credential::Token(token.trim().to_owned())) {
        Some(account) if account.role.includes(Role::Read) => {
            set_cookie(&shared, &headers, &session::begin(account, now()), session::lifetime(account.role))
        }
        Some(_) => refusal(Some("That token is a feed's, and may only send records.")),
        None => refusal(Some("That token is not known.")),
    })
}

pub async fn sign_out(State(shared): Daemon, headers: HeaderMap) -> Response {
    set_cookie(&shared, &headers, "", Span::ZERO)
}

/// What the page needs to know to offer the right buttons.
#[derive(Serialize)]
pub struct Permissions {
    name: Option<String>,
    may_read: bool,
    may_operate: bool,
}

pub async fn permissions(State(shared): Daemon, Extension(caller): Extension<Caller>) -> Json<Permissions> {
    let access = shared.access.read();
    Json(Permissions {
        name: access.account(&caller.credential).map(|account| account.name.clone()),
        may_read: access.admit(&caller, Role::Read).is_ok(),
        may_operate: access.admit(&caller, Role::Operate).is_ok(),
    })
}

/// The session that a request brings.
pub fn cookie(headers: &HeaderMap) -> Option<String> {
    let start = cookie_name(headers) + "=";
    let lists = headers.get_all(header::COOKIE).into_iter().map(|list| String::from_utf8_lossy(list.as_bytes()));
    lists.into_iter().find_map(|list| Some(list.split(';').find_map(|it| it.trim().strip_prefix(&start))?.to_owned()))
}

/// Browsers share cookies among a host's ports, so the name holds the port to keep two daemons apart.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let port = host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    format!("tailwatch_session_{}", port.unwrap_or_default())
}

/// Also sends the browser on to the page.
fn set_cookie(shared: &Shared, headers: &HeaderMap, value: &str, lifetime: Span) -> Response {
    // Behind a proxy that ends TLS, only the browser's origin shows that it is in use.
    let is_encrypted = shared.access.read().tls.is_some()
        || headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if is_encrypted { "; Secure" } else { "" };
    let (name, seconds) = (cookie_name(headers), lifetime.duration().as_secs());
    let cookie = format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to("./")).into_response()
}
