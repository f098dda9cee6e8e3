//! One driver per engine, behind one interface: run a statement, report progress, cancel.
//!
//! Nothing here knows a topic or a metric.

mod clickhouse;
mod features;
#[cfg(test)]
pub(crate) mod fixtures;
mod gate;
mod hive;
mod mysql;
mod progress;
mod replica;
mod running;
mod server_url;
mod source;
mod sqlite;
mod tls;
mod trino;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

pub(crate) use features::{Arrays, Division, Estimate, Features, RawSqlRules, Sums};
#[cfg(fuzzing)]
pub(crate) use hive::{fuzz_log, fuzz_reply};
pub(crate) use progress::{Progress, Reporter, Stage};
pub(crate) use source::Source;

use crate::config::{EngineKind, SourceSettings};
use crate::error::{Code, Error, Result};
use crate::frame::Column;

/// For the drivers that would otherwise hold a row of any size.
const LARGEST_ROW_MIB: usize = 16;

/// SQL to run, and what the engine's own log should say about it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Statement {
    pub sql: String,
    /// The request's or job's id: ASCII letters, digits and `-_.:` only. Statements of one request share it.
    pub tag: String,
    /// A checked W3C `traceparent`, passed on where the protocol has a place for one.
    pub traceparent: Option<String>,
    /// Whose turn it takes when the source is busy.
    pub caller: Arc<str>,
    /// Set for a job: its own time limit applies in place of the source's, and progress is worth extra calls.
    pub is_job: bool,
    /// The SQL means just what it says. Otherwise a table that keeps old versions of a row shows only the last.
    pub is_raw: bool,
    pub reporter: Reporter,
}

impl Statement {
    /// Asks only whether the server answers.
    fn probe() -> Self {
        Self { sql: "SELECT 1".to_owned(), tag: "metricgate-probe".to_owned(), is_raw: true, ..Self::default() }
    }
}

fn row_too_large() -> Error {
    Error::new(Code::EngineError, format!("a row has more than {LARGEST_ROW_MIB} MiB"))
}

/// Some consecutive rows of a result, in the engine's own types.
///
/// Dates and times are text: `2020-03-16` or `2020-03-16 08:00:00[.fraction]`, with `Z` or an offset where the
/// type is a point in time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub names: Arc<[String]>,
    pub columns: Vec<Column>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    /// Adds the next batch of the same result.
    pub fn append(&mut self, next: Self) {
        if self.columns.is_empty() {
            *self = next;
        } else {
            self.columns.iter_mut().zip(&next.columns).for_each(|(column, more)| column.append(more));
        }
    }
}

/// A result as it arrives: at least one batch, so that an empty result still names its columns.
///
/// The result is whole only if the stream ends without an error. Dropping it earlier cancels the statement.
pub(crate) type Batches = BoxStream<'static, Result<Batch>>;

/// A driver, connected to one server or cluster.
///
/// Its errors are [`Error::unavailable`] where the server could not be reached or went away, and
/// `Error::engine` where it refused. Neither may hold a password.
#[async_trait]
pub(crate) trait Engine: Send + Sync {
    /// Nothing is sent until the stream is polled.
    fn run(&self, statement: Statement) -> Batches;

    /// Ends a statement that another process started, by the [`Progress::handle`] that it reported.
    /// One that is already gone is no error.
    async fn cancel(&self, handle: &str) -> Result<()>;
}

impl EngineKind {
    pub fn features(self) -> &'static Features {
        match self {
            Self::Sqlite => &sqlite::features::FEATURES,
            Self::Clickhouse => &clickhouse::features::FEATURES,
            Self::Mysql => &mysql::features::FEATURES,
            Self::Trino | Self::Presto => &trino::features::FEATURES,
            Self::Hive => &hive::features::FEATURES,
        }
    }
}

/// Checks the settings and makes a driver for one of the source's URLs. It does no I/O with the server.
fn open(settings: &SourceSettings, url: &str) -> Result<Box<dyn Engine>> {
    match settings.engine {
        EngineKind::Sqlite => sqlite::open(settings),
        EngineKind::Clickhouse => clickhouse::open(settings, url),
        EngineKind::Mysql => mysql::open(settings, url),
        EngineKind::Trino | EngineKind::Presto => trino::open(settings, url),
        EngineKind::Hive => hive::open(settings, url),
    }
}

static CLEANUPS: std::sync::LazyLock<tokio_util::task::TaskTracker> = std::sync::LazyLock::new(Default::default);

/// Runs what a dropped statement still owes its engine, such as a cancel. For use in `Drop`.
pub(crate) fn clean_up(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        CLEANUPS.spawn_on(work, &runtime);
    }
}

/// Waits a few seconds for those cancels, so that a process that exits leaves no statement running.
pub(crate) async fn finish_cleanups() {
    CLEANUPS.close();
    if tokio::time::timeout(std::time::Duration::from_secs(5), CLEANUPS.wait()).await.is_err() {
        tracing::warn!("an engine did not confirm a cancel before exit");
    }
}
