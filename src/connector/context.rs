//! One request: who sent it and when, and what answering it has taken so far.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Caller;
use crate::budget::Budget;
use crate::cache::Piece;
use crate::engine::{Handling, Reporter, Source, Statement};

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Who is asking, and within which limits. A wrapper passes it on with the request.
#[derive(Debug)]
pub struct Context {
    /// Also the tag of its statements.
    pub(crate) id: String,
    /// Tells the results that it reads from those of other requests.
    pub(super) number: u64,
    pub(crate) caller: Arc<Caller>,
    pub(crate) now: i64,
    pub(crate) traceparent: Option<String>,
    pub(crate) cache_use: CacheUse,
    pub(crate) handling: Handling,
    pub(crate) budget: Budget,
    /// It was made where no config was at hand, so the connector that answers it sets the limits.
    pub(super) lacks_limits: bool,
    usage: Mutex<Usage>,
}

/// What a request does with results that are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheUse {
    Reuse,
    /// `Cache-Control: no-cache`: it asks the engines, and what they say replaces what was kept.
    Replace,
    /// It neither uses nor keeps any, as its `now` may be long past.
    None,
}

/// What answering a request has taken.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// Pieces of results that came from the cache.
    pub hits: usize,
    /// Those that came from an engine.
    pub misses: usize,
    pub fetched_rows: usize,
    /// When the oldest value was read from its engine.
    pub read_at: Option<i64>,
    /// When the same request may first get another answer.
    pub expires: Option<i64>,
    /// The request that read the first piece of the plan that is running, and whether others read some.
    reader: Option<u64>,
    pub(super) mixes_requests: bool,
    statements: Vec<(String, Reporter)>,
}

/// What the cache did for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    Hit,
    Partial,
    Miss,
}

impl Outcome {
    pub(super) fn of(hits: usize, misses: usize) -> Self {
        match (hits, misses) {
            (0, _) => Self::Miss,
            (_, 0) => Self::Hit,
            _ => Self::Partial,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Partial => "partial",
            Self::Miss => "miss",
        }
    }
}

impl Context {
    /// The request's id, as the log and `X-Request-Id` have it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the caller's key, or `jwt:` and its token's subject. A program's own requests are `operator`'s.
    pub fn caller(&self) -> &str {
        &self.caller.name
    }

    /// The caller's values of an attribute.
    pub fn attribute(&self, name: &str) -> &[String] {
        self.caller.attributes.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn new(id: String, caller: Arc<Caller>, budget: Budget) -> Self {
        Self {
            id,
            number: fastrand::u64(..),
            caller,
            now: now(),
            traceparent: None,
            cache_use: CacheUse::Reuse,
            handling: Handling::INTERACTIVE,
            budget,
            lacks_limits: false,
            usage: Mutex::default(),
        }
    }

    /// For an embedding program, or the proxy's own statements.
    pub(crate) fn of_operator() -> Self {
        Self { lacks_limits: true, ..Self::new(Self::new_id(), Arc::new(Caller::operator()), Budget::default()) }
    }

    /// For work that may take long, and must see the engines as they were asked for at `now`.
    pub(crate) fn of_job(id: String, caller: Arc<Caller>, now: i64, budget: Budget) -> Self {
        Self { now, cache_use: CacheUse::None, handling: Handling::JOB, ..Self::new(id, caller, budget) }
    }

    /// Unique, but no secret.
    pub(crate) fn new_id() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    /// A statement of this request, whose progress [`statements`](Self::statements) then has.
    pub(crate) fn statement(&self, source: &Source, sql: String) -> Statement {
        let statement = Statement { sql, ..self.blank_statement() };
        self.usage().statements.push((source.name.clone(), statement.reporter.clone()));
        statement
    }

    /// What this request's statements have in common.
    pub(super) fn blank_statement(&self) -> Statement {
        let (tag, traceparent, caller) = (self.id.clone(), self.traceparent.clone(), self.caller.name.clone());
        Statement { tag, traceparent, caller, handling: self.handling, ..Statement::default() }
    }

    /// Each statement so far, with the name of its source.
    pub(crate) fn statements(&self) -> Vec<(String, Reporter)> {
        self.usage().statements.clone()
    }

    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Usage {
    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.hits, self.misses)
    }

    /// By the engines' own count, where they give one.
    pub fn rows_read(&self) -> Option<u64> {
        self.statements.iter().filter_map(|(_, reporter)| reporter.latest().rows_read).reduce(u64::saturating_add)
    }

    pub(super) fn begin_run(&mut self) {
        (self.reader, self.mixes_requests, self.fetched_rows) = (None, false, 0);
    }

    /// Notes that a piece goes into the answer.
    pub(super) fn note(&mut self, piece: &Piece) {
        let (read_at, request) = (piece.origin.read_at, piece.origin.request);
        self.read_at = Some(self.read_at.map_or(read_at, |oldest| oldest.min(read_at)));
        self.mixes_requests |= *self.reader.get_or_insert(request) != request;
        self.expire_by(piece.expires);
    }

    pub(super) fn expire_by(&mut self, instant: i64) {
        self.expires = Some(self.expires.map_or(instant, |expires| expires.min(instant)));
    }
}
