//! MySQL, by prepared statements: they refuse a second statement in the text, and send a `FLOAT` with all its digits.

mod catalog;
pub(super) mod dialect;
mod features;
mod options;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error as ClientError, Opts, Row, Statement as Prepared};

use self::rows::Rows;
use super::running::{Kill, Running, check_handle};
use super::{Batches, Engine, Statement};
use crate::engine::SourceSettings;
use crate::error::{Error, Result, root_cause};

const MAX_IDLE_CONNECTIONS: usize = 32;
/// Shorter than the time after which firewalls tend to forget a connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(180);

const NO_SUCH_THREAD: u16 = 1094;
/// Too many connections (two kinds), shutting down, the session was killed, and closed for being idle.
const GONE: [u16; 5] = [1040, 1203, 1053, 3169, 4031];

pub(super) fn open(settings: &SourceSettings, url: &str) -> Result<Box<dyn Engine>> {
    let options = options::options(settings, url)?;
    Ok(Box::new(Arc::new(Pool { options, connect_timeout: settings.connect_timeout(), idle: Mutex::default() })))
}

/// The driver's own pool reads an abandoned result to its end, and cannot tell a reused connection from a new one.
struct Pool {
    options: Opts,
    connect_timeout: Duration,
    /// The latest last.
    idle: Mutex<Vec<(Conn, Instant)>>,
}

#[async_trait]
impl Engine for Arc<Pool> {
    fn run(&self, statement: Statement) -> Batches {
        let pool = self.clone();
        Box::pin(async_stream::try_stream! {
            let handle = format!("{:016x}", fastrand::u64(..));
            let trace = statement.traceparent.map(|trace| format!(" traceparent='{trace}'")).unwrap_or_default();
            let sql = format!("{}{}{trace} */ {}", mark(&handle), statement.tag, statement.sql);
            // Preparing can take long too: it works out constant subqueries, and waits for locks.
            let mut running = Running::new(pool.clone(), handle.clone());
            let (mut connection, prepared) = pool.prepare(&sql).await.inspect_err(|_| running.ended())?;
            statement.reporter.update(|progress| {
                progress.query_id = Some(connection.id().to_string());
                progress.handle = Some(handle);
            });
            let mut fail = |error| {
                if matches!(error, ClientError::Server(_)) {
                    running.ended();
                }
                failure(error)
            };
            let mut result = connection.exec_iter(&prepared, ()).await.map_err(&mut fail)?;
            let mut rows = Rows::new(result.columns_ref())?;
            while let Some(row) = result.next().await.map_err(&mut fail)? {
                if let Some(batch) = rows.push(&row)? {
                    yield batch;
                }
            }
            result.drop_result().await.map_err(&mut fail)?;
            running.ended();
            pool.release(connection, prepared).await;
            statement.reporter.update(|progress| progress.fraction = Some(1.0));
            yield rows.take();
        })
    }

    async fn cancel(&self, handle: &str) -> Result<()> {
        self.kill(check_handle(handle)?).await.map(drop)
    }
}

/// How a statement begins. The process list shows only the first 100 characters.
fn mark(handle: &str) -> String {
    format!("/* metricgate {handle} ")
}

#[async_trait]
impl Kill for Pool {
    /// Goes by the statement's text: after a restart, its connection's id is someone else's.
    async fn kill(&self, handle: &str) -> Result<bool> {
        let (mut connection, prepared) = self.prepare("SHOW PROCESSLIST").await?;
        let threads: Vec<Row> = connection.exec(&prepared, ()).await.map_err(failure)?;
        let mark = mark(handle);
        let is_marked = |thread: &&Row| matches!(thread.get_opt::<Vec<u8>, _>("Info"), Some(Ok(sql)) if sql.starts_with(mark.as_bytes()));
        let id = threads.iter().find(is_marked).and_then(|thread| thread.get_opt::<u64, _>("Id")?.ok());
        if let Some(id) = id {
            // After `KILL QUERY`, some functions return a made-up value and no error.
            match connection.query_drop(format!("KILL CONNECTION {id}")).await {
                Err(ClientError::Server(error)) if error.code == NO_SUCH_THREAD => {}
                killed => killed.map_err(failure)?,
            }
        }
        self.release(connection, prepared).await;
        Ok(id.is_some())
    }
}

impl Pool {
    /// Preparing runs nothing, so it is safe to repeat where the server has closed an idle connection.
    async fn prepare(&self, sql: &str) -> Result<(Conn, Prepared)> {
        loop {
            let idle = self.idle().pop();
            let is_new = idle.is_none();
            let mut connection = match idle {
                Some((connection, _)) => connection,
                None => self.connect().await?,
            };
            match connection.prep(sql).await {
                Ok(prepared) => return Ok((connection, prepared)),
                Err(error) if is_gone(&error) && !is_new => self.idle().clear(),
                Err(error) => return Err(failure(error)),
            }
        }
    }

    async fn connect(&self) -> Result<Conn> {
        let limit = self.connect_timeout;
        let connected = tokio::time::timeout(limit, Conn::new(self.options.clone())).await;
        connected
            .map_err(|_| Error::unavailable(format!("no connection within {limit:?} (connect_timeout)")))?
            .map_err(failure)
    }

    /// Closing a statement has no reply to wait for.
    async fn release(&self, mut connection: Conn, prepared: Prepared) {
        if connection.close(prepared).await.is_ok() {
            self.idle().push((connection, Instant::now()));
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Conn, Instant)>> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let expired = idle.partition_point(|(_, since)| since.elapsed() > IDLE_TIMEOUT);
        let surplus = idle.len().saturating_sub(MAX_IDLE_CONNECTIONS);
        idle.drain(..expired.max(surplus));
        idle
    }
}

fn is_gone(error: &ClientError) -> bool {
    match error {
        ClientError::Server(error) => GONE.contains(&error.code),
        ClientError::Io(_) | ClientError::Driver(DriverError::ConnectionClosed) => true,
        _ => false,
    }
}

fn failure(error: ClientError) -> Error {
    let cause = root_cause(&error);
    if is_gone(&error) { Error::unavailable(cause) } else { Error::engine(cause) }
}
