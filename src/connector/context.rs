//! One request: who sent it and when, and what answering it has taken so far.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Caller, Reservation};
use crate::budget::Budget;
use crate::engine::{Handling, Reporter, Source, Statement};

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[derive(Debug)]
pub(crate) struct Context {
    /// Also the tag of its statements.
    pub id: String,
    pub caller: Arc<Caller>,
    pub now: i64,
    pub traceparent: Option<String>,
    /// `Cache-Control: no-cache`
    pub bypasses_cache: bool,
    /// A job has limits of its own. It does without the cache, as its `now` may be long past.
    pub is_job: bool,
    pub budget: Budget,
    pub(super) memory: Reservation,
    usage: Mutex<Usage>,
}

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
    pub fn name(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Partial => "partial",
            Self::Miss => "miss",
        }
    }
}

impl Context {
    pub fn new(id: String, caller: Arc<Caller>) -> Self {
        let (budget, memory, usage) = Default::default();
        Self { id, caller, now: now(), traceparent: None, bypasses_cache: false, is_job: false, budget, memory, usage }
    }

    /// For the command line, an embedding program, or the proxy's own statements.
    pub fn of_operator() -> Self {
        Self::new(Self::new_id(), Arc::new(Caller::operator()))
    }

    /// Unique, but no secret.
    pub fn new_id() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    /// A statement of this request, whose progress [`statements`](Self::statements) then has.
    pub fn statement(&self, source: &Source, sql: String) -> Statement {
        let (tag, traceparent, caller) = (self.id.clone(), self.traceparent.clone(), self.caller.name.clone());
        let reporter = Reporter::default();
        self.usage().statements.push((source.name.clone(), reporter.clone()));
        let handling = if self.is_job { Handling::JOB } else { Handling::INTERACTIVE };
        Statement { sql, tag, traceparent, caller, handling, is_raw: false, reporter }
    }

    /// Each statement so far, with the name of its source.
    pub fn statements(&self) -> Vec<(String, Reporter)> {
        self.usage().statements.clone()
    }

    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Usage {
    pub fn outcome(&self) -> Outcome {
        match (self.hits, self.misses) {
            (0, _) => Outcome::Miss,
            (_, 0) => Outcome::Hit,
            _ => Outcome::Partial,
        }
    }

    /// By the engines' own count, where they give one.
    pub fn rows_read(&self) -> Option<u64> {
        self.statements.iter().filter_map(|(_, reporter)| reporter.latest().rows_read).reduce(u64::saturating_add)
    }

    pub(super) fn expire_by(&mut self, instant: i64) {
        self.expires = Some(self.expires.map_or(instant, |expires| expires.min(instant)));
    }
}
