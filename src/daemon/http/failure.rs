//! An answer that says what went wrong.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{daemon::access::Denial, engine::Refusal, sources::Unanswered};

#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn bad_request(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    pub fn busy(requests: &str) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("too many {requests} are under way: try again"))
    }

    pub fn not_found(what: &str, name: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no {what} {name:?}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let hint = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.0, hint, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let is_missing = matches!(refusal, Refusal::NotFound(_));
        Self(if is_missing { StatusCode::NOT_FOUND } else { StatusCode::UNPROCESSABLE_ENTITY }, refusal.to_string())
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Unknown(_) => {
                Self(StatusCode::UNAUTHORIZED, format!("{denial}, in the header `Authorization: Bearer <token>`"))
            }
            Denial::WrongRole { .. } => Self(StatusCode::FORBIDDEN, denial.to_string()),
        }
    }
}

impl From<Unanswered> for Failure {
    fn from(unanswered: Unanswered) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, unanswered.to_string())
    }
}
