//! The shapes of Armada's answers.

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use diagnostics::{Class, Error, code};

/// A status and a JSON object.
pub struct Answer {
    pub status: StatusCode,
    pub body: Value,
    header: Option<(&'static str, String)>,
}

impl Answer {
    pub fn new(status: StatusCode, body: Value) -> Self {
        Self {
            status,
            body,
            header: None,
        }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(StatusCode::OK, body)
    }

    pub fn header(self, name: &'static str, value: String) -> Self {
        Self {
            header: Some((name, value)),
            ..self
        }
    }

    /// The short form of a failure (`BaseResource.return_error` in armada/api).
    pub fn error(status: StatusCode, message: &str) -> Self {
        let retry = status == StatusCode::SERVICE_UNAVAILABLE;
        Self::new(
            status,
            json!({"type": "error", "message": message, "retry": retry}),
        )
    }

    /// A failure with the status that these errors call for.
    pub fn failed(what: &str, errors: &[Error]) -> Self {
        let has = |code| errors.iter().any(|error| error.code == code);
        let status = if has(code::lock::TIMEOUT) {
            return Self::error(
                StatusCode::CONFLICT,
                "Unable to acquire lock before timeout",
            );
        } else if has(code::run::INTERRUPTED) || has(code::server::UNAVAILABLE) {
            StatusCode::SERVICE_UNAVAILABLE
        } else if errors.iter().any(|error| error.code.class == Class::Input) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        let reasons = Vec::from_iter(errors.iter().map(describe));
        Self::error(status, &format!("{what}: {}", reasons.join("\n")))
    }

    /// A refusal before any route is reached (`format_error_resp` in armada/exceptions).
    pub fn refused(status: StatusCode, kind: &str, message: &str) -> Self {
        let details = json!({"errorType": kind, "errorCount": 1, "messageList": [{"message": message, "error": true}]});
        let body = json!({
            "kind": "status", "apiVersion": "v1.0", "metadata": {}, "status": "Failure",
            "message": message, "reason": status.canonical_reason(), "details": details,
            "code": status.to_string(), "retry": false,
        });
        Self::new(status, body)
    }

    /// A refusal in keystonemiddleware's form.
    pub fn from_keystone(status: StatusCode, message: &str) -> Self {
        let error = json!({"code": status.as_u16(), "title": status.canonical_reason(), "message": message});
        Self::new(status, json!({"error": error}))
    }

    /// The verdict on documents. Shipyard needs `details` even when they could not be read.
    pub fn validation(errors: &[Error]) -> Self {
        let item = |error: &Error| {
            json!({
                "message": describe(error), "error": true, "name": "ARM100",
                "documents": [], "level": "Error", "kind": "ValidationMessage",
            })
        };
        let (status, verdict, verb) = match errors {
            [] => (StatusCode::OK, "Success", "succeeded"),
            _ => (StatusCode::BAD_REQUEST, "Failure", "failed"),
        };
        let body = json!({
            "kind": "Status", "apiVersion": "v1.0", "metadata": {}, "reason": "Validation",
            "status": verdict, "message": format!("Armada validations {verb}"), "code": status.as_u16(),
            "details": {"errorCount": errors.len(), "messageList": Vec::from_iter(errors.iter().map(item))},
        });
        Self::new(status, body)
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let body = Body::from(self.body.to_string());
        let mut response =
            (self.status, [(CONTENT_TYPE, "application/json")], body).into_response();
        if let Some((name, value)) = self.header
            && let Ok(value) = HeaderValue::try_from(value)
        {
            response.headers_mut().insert(name, value);
        }
        response
    }
}

/// Where, what and what next, for a client that shows only one text.
pub fn describe(error: &Error) -> String {
    let at = error
        .location
        .as_ref()
        .map_or(String::new(), |at| format!("{at}: "));
    let hint = error
        .hint
        .as_ref()
        .map_or(String::new(), |hint| format!(" (hint: {hint})"));
    format!("{at}{error}{hint}")
}

pub fn bad_request(message: impl Into<String>) -> Error {
    Error::new(code::server::BAD_REQUEST, message)
}
