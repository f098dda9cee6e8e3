//! One of a source's servers, behind a breaker.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use super::{Batch, Batches, Engine, Statement};
use crate::error::{Code, Error, Result};

const SHORTEST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(10);

pub(super) struct Replica {
    pub engine: Box<dyn Engine>,
    outage: Mutex<Option<Outage>>,
}

struct Outage {
    error: Error,
    rest: Duration,
    next_try: Instant,
}

impl Replica {
    pub fn new(engine: Box<dyn Engine>) -> Self {
        Self { engine, outage: Mutex::default() }
    }

    /// Runs a statement up to its first batch. While the breaker is open it fails at once, but for a try now and then.
    pub async fn begin(&self, statement: Statement) -> Result<(Option<Batch>, Batches)> {
        let began = Instant::now();
        if let Some(outage) = &mut *self.outage() {
            if began < outage.next_try {
                return Err(outage.error.clone());
            }
            outage.next_try = began + outage.rest;
        }
        let reporter = statement.reporter.clone();
        let mut batches = self.engine.run(statement);
        let first = batches.next().await.transpose();
        // The longer a failure takes, the more a caller loses by being the one to try.
        let rest = (2 * began.elapsed()).clamp(SHORTEST_REST, LONGEST_REST);
        // Losing a statement that had begun, as when someone kills it, does not show that the server is down.
        let is_outage =
            |error: &&Error| error.code() == Code::EngineUnavailable && reporter.latest().query_id.is_none();
        let error = first.as_ref().err().filter(is_outage).cloned();
        *self.outage() = error.map(|error| Outage { error, rest, next_try: Instant::now() + rest });
        Ok((first?, batches))
    }

    pub fn is_down(&self) -> bool {
        self.outage().is_some()
    }

    fn outage(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
