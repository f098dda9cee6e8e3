//! `/analysisql`: the requests of `/v1/query`, for AnalysisQl's clients. The outcome is in the body, under a 200.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Query, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value as Json;

use super::front::Trace;
use super::{App, Call, Routes};
use crate::budget::Budget;
use crate::dsl::{Request, Syntax, parse_json};
use crate::error::{Error, Result, unknown};
use crate::format::{Format, InFlight, RowForm};
use crate::view::TIME_BUCKET;

/// How much of a refused caller's request is read, to find its `sessionId`.
const REFUSED_BYTES: usize = 16 << 10;

pub(super) fn routes() -> Routes {
    Router::new().route("/analysisql", post(respond))
}

async fn respond(
    State(app): State<Arc<App>>,
    Extension(trace): Extension<Arc<Trace>>,
    call: Result<Call>,
    uri: Uri,
    body: Body,
) -> Response {
    let catalog = app.connector.catalog();
    let syntax = Syntax { ignores_unknown_keys: true, ..catalog.syntax() };
    let bytes = match &call {
        Ok(call) => call.read(body).await,
        Err(refusal) => {
            let read = tokio::time::timeout(catalog.limits().client_timeout.0, to_bytes(body, REFUSED_BYTES)).await;
            read.ok().and_then(Result::ok).ok_or_else(|| refusal.clone())
        }
    };
    let json = bytes.and_then(|bytes| parse_json(&bytes, syntax));
    let session_id = match json.as_ref().map(|json| &json["sessionId"]) {
        Ok(Json::String(text)) if !text.is_empty() => text.clone(),
        Ok(Json::Number(number)) => number.to_string(),
        _ => uuid::Uuid::new_v4().to_string(),
    };
    let answer = async {
        let (call, form) = (call?, row_form(&uri)?);
        let request = Request::read_within(without_idle_orders(json?), syntax, &call.context.budget).await?;
        let request = Request { session_id: Some(session_id.clone()), ..request };
        call.context.budget.within_timeout(encode(&call, request, form)).await
    };
    let body = answer.await.unwrap_or_else(|error: Error| {
        trace.notes().status = Some(error.status());
        RowForm::refusal(&session_id, &trace.refuse(error)).into()
    });
    ([(CONTENT_TYPE, "application/json; charset=utf-8")], body).into_response()
}

async fn encode(call: &Call, request: Request, form: RowForm) -> Result<Bytes> {
    let answer = call.answer(&request).await?;
    let memory = call.context.budget.reserve_apart(form.encoded_size(&answer))?;
    let work = answer.encoding_work(Format::Json);
    let write = move |budget: &Budget| Ok(InFlight::bytes(form.encode(&request, &answer, budget)?, memory));
    call.context.budget.compute(work, write).await
}

/// Here every row has a `timeBucket`, so a client may sort by it even where it is the same in all.
fn without_idle_orders(mut request: Json) -> Json {
    if request["granularity"].is_null()
        && let Some(Json::Array(orders)) = request.get_mut("orders")
    {
        orders.retain(|order| order["name"] != TIME_BUCKET);
    }
    request
}

fn row_form(uri: &Uri) -> Result<RowForm> {
    #[derive(Deserialize)]
    struct Parameters {
        rows: Option<String>,
    }
    let Query(Parameters { rows }) = Query::try_from_uri(uri).map_err(|error| Error::invalid(error.body_text()))?;
    match rows {
        None => Ok(RowForm::Flat),
        Some(form) if form.eq_ignore_ascii_case("typed") => Ok(RowForm::Typed),
        Some(form) => Err(Error::invalid(unknown("form of rows", &form, ["typed"]))),
    }
}
