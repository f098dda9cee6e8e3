//! One of a source's servers, behind a breaker.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use super::{Batch, Batches, Engine, Reporter, Statement};
use crate::error::{Code, Error, Result};

const MIN_REST: Duration = Duration::from_millis(250);
const MAX_REST: Duration = Duration::from_secs(10);
/// A caller who gives up sooner casts no doubt on the server.
const MIN_SILENCE: Duration = Duration::from_millis(250);

pub(super) struct Replica {
    pub engine: Box<dyn Engine>,
    connect_timeout: Duration,
    outage: Mutex<Option<Outage>>,
    probing: tokio::sync::Mutex<()>,
}

struct Outage {
    error: Error,
    rest: Duration,
    next_try: Instant,
    /// The server takes connections and does not answer, so a statement that tried it would lose all of its time.
    is_silent: bool,
}

/// Has the server probed if it is dropped unanswered, as it is by any time limit.
struct Wait<'a> {
    replica: &'a Arc<Replica>,
    reporter: Reporter,
    began: Instant,
    has_ended: bool,
}

impl Replica {
    pub fn new(engine: Box<dyn Engine>, connect_timeout: Duration) -> Arc<Self> {
        Arc::new(Self { engine, connect_timeout, outage: Mutex::default(), probing: Default::default() })
    }

    /// Runs a statement up to its first batch. While the breaker is open it fails at once, but for a try now and then.
    pub async fn begin(self: &Arc<Self>, statement: Statement) -> Result<(Option<Batch>, Batches)> {
        let (began, mut was_silent) = (Instant::now(), false);
        if let Some(outage) = &mut *self.outage() {
            if began < outage.next_try {
                return Err(outage.error.clone());
            }
            (outage.next_try, was_silent) = (began + outage.rest, outage.is_silent);
        }
        if was_silent {
            self.probe().await?;
        }
        let mut wait = Wait { replica: self, reporter: statement.reporter.clone(), began, has_ended: false };
        let begun = self.send(statement).await;
        wait.end();
        begun
    }

    pub fn is_down(&self) -> bool {
        self.outage().is_some()
    }

    async fn send(&self, statement: Statement) -> Result<(Option<Batch>, Batches)> {
        let (began, reporter) = (Instant::now(), statement.reporter.clone());
        let mut batches = self.engine.run(statement);
        let first = batches.next().await.transpose();
        // Losing a statement that had begun, as when someone kills it, does not show that the server is down.
        let is_outage = |error: &&Error| error.code() == Code::EngineUnavailable && !was_received(&reporter);
        *self.outage() = first.as_ref().err().filter(is_outage).map(|error| Outage::new(error.clone(), began));
        Ok((first?, batches))
    }

    /// Opens or closes the breaker. A server that keeps the probe in its queue is busy, and not down.
    async fn probe(&self) -> Result<()> {
        let (probe, began, limit) = (Statement::probe(), Instant::now(), self.connect_timeout);
        let reporter = probe.reporter.clone();
        if tokio::time::timeout(limit, self.send(probe)).await.is_err() {
            let error = Error::unavailable(format!("no answer within {limit:?} (connect_timeout)"));
            *self.outage() =
                (!was_received(&reporter)).then(|| Outage { is_silent: true, ..Outage::new(error, began) });
        }
        self.outage().as_ref().map_or(Ok(()), |outage| Err(outage.error.clone()))
    }

    fn outage(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn was_received(statement: &Reporter) -> bool {
    statement.latest().query_id.is_some()
}

impl Outage {
    fn new(error: Error, tried: Instant) -> Self {
        // The longer a failure takes, the more a caller loses by being the one to try.
        let rest = (2 * tried.elapsed()).clamp(MIN_REST, MAX_REST);
        Self { error, rest, next_try: Instant::now() + rest, is_silent: false }
    }
}

impl Wait<'_> {
    fn end(&mut self) {
        self.has_ended = true;
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if self.has_ended || self.began.elapsed() < MIN_SILENCE || was_received(&self.reporter) {
            return;
        }
        let (Ok(runtime), replica) = (tokio::runtime::Handle::try_current(), self.replica.clone()) else { return };
        runtime.spawn(async move {
            if let Ok(_one_at_a_time) = replica.probing.try_lock() {
                drop(replica.probe().await);
            }
        });
    }
}
