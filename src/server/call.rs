//! A request whose caller is known. A route that returns data or metadata takes one, and so cannot skip the checks.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::App;
use super::auth::Identity;
use super::front::Trace;
use super::metrics::Label;
use crate::connector::{CacheUse, Context};
use crate::dsl::{Request, parse_json};
use crate::error::{Error, Result};
use crate::format::Answer;

#[derive(Clone)]
pub(super) struct Call {
    pub app: Arc<App>,
    pub context: Arc<Context>,
    pub trace: Arc<Trace>,
    pub identity: Arc<Identity>,
}

impl FromRequestParts<Arc<App>> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let trace: Arc<Trace> = parts.extensions.get().cloned().unwrap_or_default();
        trace.notes().route = parts.extensions.get().map(|path: &MatchedPath| Label::of_route(path.as_str()));
        Self::new(app.clone(), &parts.headers, trace).await
    }
}

impl Call {
    pub async fn new(app: Arc<App>, headers: &HeaderMap, trace: Arc<Trace>) -> Result<Self> {
        let identity = app.auth.load().identify(headers).await?;
        let mut context = Context::new(trace.id.clone(), identity.caller.clone(), app.connector.budget());
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        context.traceparent = text("traceparent").filter(|text| is_traceparent(text)).map(str::to_owned);
        let mut directives = text(CACHE_CONTROL.as_str()).into_iter().flat_map(|text| text.split(','));
        let bypasses =
            |directive: &str| ["no-cache", "no-store"].iter().any(|it| it.eq_ignore_ascii_case(directive.trim()));
        if directives.any(bypasses) {
            context.cache_use = CacheUse::Replace;
        }
        let context = trace.context.get_or_init(|| Arc::new(context)).clone();
        identity.take_turn()?;
        Ok(Self { app, context, trace, identity })
    }

    /// A request's body, within the limits on its size and on the client's pace.
    pub async fn read(&self, body: Body) -> Result<Bytes> {
        let limits = self.app.connector.limits();
        let too_large =
            || Error::limit("the request is too large", format!("{} bytes", limits.body.0), "body").with_status(413);
        // A client that is refused while it is still sending sees a broken connection, and not the reason.
        let most = limits.body.0.saturating_mul(4);
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(limits.client_timeout.0, Limited::new(body, most).collect()).await {
            Ok(Ok(body)) => Some(body.to_bytes()).filter(|body| body.len() <= limits.body.0).ok_or_else(too_large),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(error)) => Err(Error::invalid(format!("the request cannot be read: {error}"))),
            Err(_) => {
                Err(Error::limit("the request came too slowly", limits.client_timeout, "client_timeout")
                    .with_status(408))
            }
        }
    }

    pub async fn parse(&self, body: &[u8]) -> Result<Request> {
        let syntax = self.app.connector.catalog().syntax();
        Request::read_within(parse_json(body, syntax)?, syntax, &self.context.budget).await
    }

    /// Answers a request, and notes for the log what that took. The error is as the caller may see it.
    pub async fn answer(&self, request: &Request) -> Result<Answer> {
        self.note(request);
        let answer = self.app.connector.front().answer(request, &self.context).await;
        let mut notes = self.trace.notes();
        let answer = answer.map_err(|error| self.context.caller.shown(notes.error.insert(error).clone()))?;
        notes.tables = answer.meta.table_names().map(Into::into);
        notes.outcome = Some(self.context.usage().outcome());
        Ok(answer)
    }

    pub fn note(&self, request: &Request) {
        const LONGEST_SESSION_ID: usize = 200;
        let (catalog, mut notes) = (self.app.connector.catalog(), self.trace.notes());
        let view = request.topic().and_then(|topic| catalog.view(topic, &self.context.caller).ok());
        notes.topic = view.map(|view| view.topic.as_str().into());
        notes.session_id = request.session_id.as_ref().map(|id| id.chars().take(LONGEST_SESSION_ID).collect());
    }
}

/// W3C Trace Context: a version, a trace id, a parent id and flags, in lower-case hexadecimal.
fn is_traceparent(text: &str) -> bool {
    let is_hex = |field: &str| field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    text.split('-').map(str::len).eq([2, 32, 16, 2]) && text.split('-').all(is_hex)
}
