//! `/graphql`: the jobs, for front ends.

mod job;
mod limits;
mod schema;
mod socket;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use async_graphql::{BatchRequest, BatchResponse, ErrorExtensions, Pos, Request, Response, Schema};
use axum::body::Body;
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};

use super::jobs::base_url;
use super::{Call, Routes};
use crate::dsl::{long_numbers_quoted, parse_json};
use crate::error::{Error, Result};
use schema::{Mutation, Query, Subscription};

const LARGEST_BATCH: usize = 20;

static SCHEMA: LazyLock<Schema<Query, Mutation, Subscription>> = LazyLock::new(|| {
    Schema::build(Query, Mutation, Subscription)
        .limit_depth(limits::DEEPEST)
        .limit_complexity(limits::MOST_FIELDS)
        .finish()
});

pub(super) fn routes() -> Routes {
    Router::new().route("/graphql", post(answer).get(socket::open))
}

/// What the resolvers of one request share.
#[derive(Clone)]
struct Operation {
    call: Call,
    base_url: String,
    has_submitted: Arc<AtomicBool>,
}

impl Operation {
    fn new(call: Call, headers: &HeaderMap) -> Self {
        Self { base_url: base_url(&call.app, headers), call, has_submitted: Arc::default() }
    }

    /// The request itself has paid for one submit against the key's rate.
    fn take_turn(&self) -> Result<()> {
        if self.has_submitted.swap(true, Ordering::Relaxed) { self.call.identity.take_turn() } else { Ok(()) }
    }

    /// The error as the caller may see it. The log gets all of it.
    fn refusal(&self, error: Error) -> async_graphql::Error {
        let shown = self.call.context.caller.shown(error.clone());
        self.call.trace.notes().error.get_or_insert(error);
        with_code(&shown)
    }
}

fn with_code(error: &Error) -> async_graphql::Error {
    async_graphql::Error::new(error.to_string()).extend_with(|_, extensions| {
        extensions.set("code", error.code().as_str());
        error.pointer().into_iter().for_each(|pointer| extensions.set("pointer", pointer));
    })
}

/// For an operation that could not begin.
fn refused(error: Error) -> Response {
    Response::from_errors(vec![with_code(&error.redacted()).into_server_error(Pos { line: 1, column: 1 })])
}

async fn answer(call: Call, headers: HeaderMap, body: Body) -> Result<Json<BatchResponse>> {
    let json = parse_json(&call.read(body).await?, call.app.connector.catalog().syntax())?;
    let operations = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
    // Serde would take a list for an object, and a missing query for an empty one.
    let has_queries = operations.iter().all(|operation| operation["query"].is_string());
    let batch: Option<BatchRequest> = serde_json::from_value(json).ok().filter(|_| has_queries);
    let unread = || Error::invalid(r#"a GraphQL request is like {"query": "…", "variables": {}}"#);
    let operation = Operation::new(call, &headers);
    let execute = async |request| match prepare(request, operation.clone()) {
        Ok(request) => SCHEMA.execute(request).await,
        Err(error) => refused(error),
    };
    Ok(Json(match batch.ok_or_else(unread)? {
        BatchRequest::Single(request) => execute(request).await.into(),
        BatchRequest::Batch(requests) if requests.len() > LARGEST_BATCH => {
            return Err(Error::invalid(format!("a batch may have {LARGEST_BATCH} operations")));
        }
        BatchRequest::Batch(requests) => futures_util::future::join_all(requests.into_iter().map(execute)).await.into(),
    }))
}

fn prepare(mut request: Request, operation: Operation) -> Result<Request> {
    request.query = long_numbers_quoted(&request.query).unwrap_or(request.query);
    limits::check(&mut request)?;
    Ok(request.data(operation))
}
