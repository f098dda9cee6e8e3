//! The envelope of Prometheus's answers, and of its errors.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use crate::error::{Code, Error};
use crate::server::front::advice;

pub(super) struct Reply {
    /// The JSON so far, which ends with its `data`.
    pub body: Vec<u8>,
    pub info: Option<String>,
}

impl Reply {
    pub fn new(data: &impl Serialize) -> Self {
        let mut body = br#"{"status":"success","data":"#.to_vec();
        serde_json::to_writer(&mut body, data).expect("plain data is written to memory");
        Self { body, info: None }
    }

    pub fn finish(mut self, warnings: IndexSet<String>) -> Vec<u8> {
        for (key, notes) in [("warnings", Vec::from_iter(warnings)), ("infos", Vec::from_iter(self.info))] {
            if !notes.is_empty() {
                self.body.extend(format!(r#","{key}":{}"#, json!(notes)).bytes());
            }
        }
        self.body.push(b'}');
        self.body
    }
}

/// Prometheus's clients show the cause of a 422, and take a 502 or a 504 for a proxy's page.
pub(super) fn failure(error: &Error) -> Response {
    let (status, kind) = match (error.code(), error.status()) {
        (Code::Timeout, _) => (503, "timeout"),
        (Code::EngineError, _) | (_, 422) => (422, "execution"),
        (Code::Overloaded | Code::EngineUnavailable, status) => (status, "unavailable"),
        (_, 404) => (404, "not_found"),
        (_, status @ 500..) => (status, "internal"),
        (_, status) => (status, "bad_data"),
    };
    let body = Json(json!({ "status": "error", "errorType": kind, "error": error.to_string() }));
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, AppendHeaders(advice(error)), body).into_response()
}
