//! ClickHouse, over HTTP.

mod catalog;
mod client;
pub(super) mod dialect;
mod features;
mod rows;
#[cfg(test)]
mod tests;
mod types;
mod versions;

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bytes::Bytes;
use clickhouse::error::Error as ClientError;
use clickhouse::query::{BytesCursor, Query};
use indexmap::IndexMap;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::client::Address;
use self::rows::Rows;
use self::versions::{Catalog, LIST_TABLES};
use super::running::{Kill, Running, check_handle};
use super::{Batches, Engine, Reporter, Statement};
use crate::engine::SourceSettings;
use crate::error::{Error, Result};

/// A profile can set each of these to cut a result short in silence. Even `readonly = 1` accepts them unchanged.
const RESETS: [(&str, &str); 14] = [
    ("read_overflow_mode", "throw"),
    ("read_overflow_mode_leaf", "throw"),
    ("result_overflow_mode", "throw"),
    ("timeout_overflow_mode", "throw"),
    ("timeout_overflow_mode_leaf", "throw"),
    ("group_by_overflow_mode", "throw"),
    ("sort_overflow_mode", "throw"),
    ("set_overflow_mode", "throw"),
    ("join_overflow_mode", "throw"),
    ("distinct_overflow_mode", "throw"),
    ("transfer_overflow_mode", "throw"),
    ("skip_unavailable_shards", "0"),
    ("limit", "0"),
    ("offset", "0"),
];
const PARSER_LIMITS: [&str; 3] = ["max_query_size", "max_ast_elements", "max_expanded_ast_elements"];
/// A shorter statement is within their defaults.
const LONG_STATEMENT: usize = 50_000;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A connection that fails this soon was closed while it was idle.
const STALE_WITHIN: Duration = Duration::from_secs(1);
/// A message can quote the whole statement.
const MAX_MESSAGE_LENGTH: usize = 2000;

const UNKNOWN_SETTING: u32 = 115;
const READONLY: u32 = 164;
const TOO_MANY_SIMULTANEOUS_QUERIES: u32 = 202;
const ALL_CONNECTION_TRIES_FAILED: u32 = 279;
const SETTING_CONSTRAINT_VIOLATION: u32 = 452;
const NOTHING_TO_KILL: u32 = 785;

pub(super) fn open(settings: &SourceSettings, url: &str) -> Result<Box<dyn Engine>> {
    let address = Address::parse(settings, url)?;
    Ok(Box::new(Arc::new(ClickHouse {
        client: address.client(settings)?,
        compress: address.compress,
        settings: settings.settings.clone(),
        is_locked: AtomicBool::new(false),
        refuses_final: AtomicBool::new(false),
        catalog: ArcSwap::default(),
        lacks: Default::default(),
    })))
}

struct ClickHouse {
    client: clickhouse::Client,
    compress: bool,
    settings: IndexMap<String, String>,
    /// The account may not change settings, as under `readonly = 1`.
    is_locked: AtomicBool,
    /// The account may not set `final`, or the server is too old to know it.
    refuses_final: AtomicBool,
    /// Read only once `final` has been refused.
    catalog: ArcSwap<Catalog>,
    /// For each of the [`RESETS`], whether the server is too old to know it.
    lacks: [AtomicBool; RESETS.len()],
}

/// A statement whose reply has begun.
struct Reply {
    first: Option<Bytes>,
    rest: BytesCursor,
    running: Running<ClickHouse>,
    _polling: Option<AbortOnDropHandle<()>>,
}

#[async_trait]
impl Engine for Arc<ClickHouse> {
    fn run(&self, statement: Statement) -> Batches {
        let server = self.clone();
        Box::pin(async_stream::try_stream! {
            let mut reply = server.start(&statement).await.map_err(failure)?;
            let mut rows = Rows::default();
            let mut next = reply.first.take();
            while let Some(chunk) = next {
                rows.push(&chunk)?;
                while let Some(batch) = rows.next_batch()? {
                    yield batch;
                }
                next = reply.rest.next().await.map_err(failure)?;
            }
            reply.running.ended();
            drop(reply);
            let last = rows.finish()?;
            statement.reporter.update(|progress| progress.fraction = Some(1.0));
            yield last;
        })
    }

    async fn cancel(&self, handle: &str) -> Result<()> {
        self.kill(check_handle(handle)?).await.map(drop)
    }
}

#[async_trait]
impl Kill for ClickHouse {
    async fn kill(&self, query_id: &str) -> Result<bool> {
        match self.ask(&format!("KILL QUERY WHERE query_id = '{query_id}' ASYNC")).await {
            Err(error) if code(&error) == Some(NOTHING_TO_KILL) => Ok(false),
            killed => Ok(!killed.map_err(failure)?.is_empty()),
        }
    }
}

impl ClickHouse {
    async fn start(self: &Arc<Self>, statement: &Statement) -> Result<Reply, ClientError> {
        let (began, was_locked) = (Instant::now(), self.is_locked.load(Ordering::Relaxed));
        let could_set_final = self.sets_final(statement);
        let mut reply = self.send(statement).await;
        if began.elapsed() < STALE_WITHIN && reply.as_ref().is_err_and(was_hung_up_on) {
            reply = self.send(statement).await;
        }
        if reply.as_ref().is_err_and(|error| code(error) == Some(UNKNOWN_SETTING)) {
            self.learn_what_it_lacks().await;
            reply = self.send(statement).await;
        }
        if !was_locked && reply.as_ref().is_err_and(is_refused_setting) {
            // The statement itself can be what was refused, and must not then run with `readonly` lifted.
            let probe = Statement { tag: statement.tag.clone(), ..Statement::probe() };
            let is_refused = self.query(&probe).execute().await.as_ref().is_err_and(is_refused_setting);
            if self.is_locked.fetch_or(is_refused, Ordering::Relaxed) || is_refused {
                reply = self.send(statement).await;
            }
        }
        if could_set_final && reply.as_ref().is_err_and(is_refused_or_unknown_setting) {
            let probe = Statement { is_raw: false, tag: statement.tag.clone(), ..Statement::probe() };
            let is_refused = self.query(&probe).execute().await.as_ref().is_err_and(is_refused_or_unknown_setting);
            if self.refuses_final.fetch_or(is_refused, Ordering::Relaxed) || is_refused {
                reply = self.send(statement).await;
            }
        }
        reply
    }

    /// By probes, as a statement's own `SETTINGS` can be what was unknown.
    async fn learn_what_it_lacks(&self) {
        for _ in RESETS {
            let Err(error) = self.query(&Statement::probe()).execute().await else { return };
            // Any later name is a suggestion.
            let message = error.to_string();
            let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let named = words.find_map(|word| RESETS.iter().position(|(name, _)| *name == word));
            let Some(position) = named.filter(|_| code(&error) == Some(UNKNOWN_SETTING)) else { return };
            self.lacks[position].store(true, Ordering::Relaxed);
        }
    }

    async fn send(self: &Arc<Self>, statement: &Statement) -> Result<Reply, ClientError> {
        let needs_rewriting = !statement.is_raw && !self.sets_final(statement);
        let statement = if needs_rewriting { &self.with_final(statement).await? } else { statement };
        let query_id = format!("{}:{:016x}", statement.tag, fastrand::u64(..));
        statement.reporter.update(|progress| {
            // It says that the server has the statement, but a job cannot wait for the reply to show it.
            progress.query_id = statement.handling.is_followed.then(|| query_id.clone());
            progress.handle = Some(query_id.clone());
        });
        let mut rest = self.query(statement).with_setting("query_id", &query_id).fetch_bytes(rows::FORMAT)?;
        let polling = statement.handling.is_followed.then(|| {
            AbortOnDropHandle::new(tokio::spawn(self.clone().poll(query_id.clone(), statement.reporter.clone())))
        });
        let mut running = Running::new(self.clone(), query_id.clone());
        let first = rest.next().await;
        let was_received = first.as_ref().err().is_none_or(|error| code(error).is_some());
        statement.reporter.update(|progress| progress.query_id = was_received.then_some(query_id));
        let first = first.inspect_err(|error| {
            if was_received || network_error(error).is_some_and(|error| error.is_connect()) {
                running.ended();
            }
        })?;
        // The summary is a header, so for a result that streams it counts only what was read by then.
        if let Some(summary) = rest.summary() {
            report(&statement.reporter, [summary.read_rows(), summary.read_bytes(), summary.total_rows_to_read()]);
        }
        Ok(Reply { first, rest, running, _polling: polling })
    }

    /// The same statement, with what the setting would have done written into it.
    async fn with_final(&self, statement: &Statement) -> Result<Statement, ClientError> {
        if !self.catalog.load().is_enough_for(&statement.sql) {
            let listing = Statement { sql: LIST_TABLES.to_owned(), tag: statement.tag.clone(), ..Statement::probe() };
            let lines = self.query(&listing).fetch_bytes("JSONEachRow")?.collect().await?;
            let catalog = Catalog::read(&String::from_utf8_lossy(&lines));
            self.catalog.store(Arc::new(catalog.map_err(|error| ClientError::Custom(error.to_string()))?));
        }
        Ok(Statement { sql: self.catalog.load().with_final(&statement.sql), ..statement.clone() })
    }

    /// The setting `final` drops old versions in each table that has them, even behind a view, and costs others nothing.
    fn sets_final(&self, statement: &Statement) -> bool {
        !statement.is_raw && !self.refuses_final.load(Ordering::Relaxed)
    }

    fn query(&self, statement: &Statement) -> Query {
        let query = match &statement.traceparent {
            Some(trace) => self.client.clone().with_header("traceparent", trace).query_raw(&statement.sql),
            None => self.client.query_raw(&statement.sql),
        };
        let ample = (16 * statement.sql.len()).to_string();
        let known = RESETS.into_iter().zip(&self.lacks).filter(|(_, is_lacking)| !is_lacking.load(Ordering::Relaxed));
        let mut settings: Vec<(&str, &str)> = known.map(|(reset, _)| reset).collect();
        if !self.is_locked.load(Ordering::Relaxed) {
            settings.push(("log_comment", &statement.tag));
            if statement.stops_early {
                settings.extend([("max_block_size", "256"), ("max_threads", "1")]);
            }
            // Together they end the statement even if this process is killed.
            settings.extend([("readonly", "2"), ("cancel_http_readonly_queries_on_client_close", "1")]);
            if self.compress {
                settings.extend([("enable_http_compression", "1"), ("http_zlib_compression_level", "1")]);
            }
            if statement.sql.len() > LONG_STATEMENT {
                settings.extend(PARSER_LIMITS.map(|limit| (limit, ample.as_str())));
            }
        }
        if self.sets_final(statement) {
            settings.push(("final", "1"));
        }
        settings.extend(self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        settings.into_iter().fold(query, |query, (name, value)| query.with_setting(name, value))
    }

    /// Reports progress until it is aborted, or the account turns out not to see the process list.
    async fn poll(self: Arc<Self>, query_id: String, reporter: Reporter) {
        let sql = format!(
            "SELECT read_rows, read_bytes, total_rows_approx FROM system.processes WHERE query_id = '{query_id}'"
        );
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match self.ask(&sql).await {
                Ok(row) => {
                    let mut numbers = row.split_whitespace().map(|number| number.parse().ok());
                    report(&reporter, std::array::from_fn(|_| numbers.next().flatten()));
                }
                Err(error) if code(&error).is_some_and(|code| code != TOO_MANY_SIMULTANEOUS_QUERIES) => {
                    let note = "there is no progress, as the account cannot read system.processes";
                    return reporter.update(|progress| progress.notes.push(note.to_owned()));
                }
                Err(_) => {}
            }
        }
    }

    async fn ask(&self, sql: &str) -> Result<String, ClientError> {
        let reply = self.client.query_raw(sql).fetch_bytes("TabSeparated")?.collect().await?;
        Ok(String::from_utf8_lossy(&reply).into_owned())
    }
}

fn report(reporter: &Reporter, [rows, bytes, total_rows]: [Option<u64>; 3]) {
    reporter.update(|progress| {
        progress.rows_read = progress.rows_read.max(rows);
        progress.bytes_read = progress.bytes_read.max(bytes);
        if let (Some(rows), Some(total @ 1..)) = (progress.rows_read, total_rows) {
            progress.fraction = Some((rows as f64 / total as f64).min(1.0));
        }
    });
}

/// ClickHouse's own number for an error that it reported.
fn code(error: &ClientError) -> Option<u32> {
    let ClientError::BadResponse(message) = error else { return None };
    message.split_once("Code: ")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn network_error(error: &ClientError) -> Option<&hyper_util::client::legacy::Error> {
    error.source()?.downcast_ref()
}

fn was_hung_up_on(error: &ClientError) -> bool {
    network_error(error).is_some_and(|error| !error.is_connect())
}

fn is_refused_setting(error: &ClientError) -> bool {
    matches!(code(error), Some(READONLY | SETTING_CONSTRAINT_VIOLATION))
}

fn is_refused_or_unknown_setting(error: &ClientError) -> bool {
    is_refused_setting(error) || code(error) == Some(UNKNOWN_SETTING)
}

fn failure(error: ClientError) -> Error {
    let is_refusal =
        code(&error).is_some_and(|code| !matches!(code, TOO_MANY_SIMULTANEOUS_QUERIES | ALL_CONNECTION_TRIES_FAILED));
    match error {
        ClientError::BadResponse(mut message) => {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH));
            // One with no code is from a load balancer.
            if is_refusal { Error::engine(message) } else { Error::unavailable(message) }
        }
        ClientError::Network(_) | ClientError::Decompression(_) => {
            let causes = std::iter::successors(error.source(), |cause| (*cause).source());
            Error::unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
        }
        _ => Error::engine(error),
    }
}
