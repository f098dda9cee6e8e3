//! Where jobs are kept. A store knows nothing of what a job means: it offers one atomic write, and three ways to look.
//!
//! Every job stands in one *line*, ordered by when it is next due, and holds some *seats*, of which each kind has only
//! so many. Times are by the store's own clock, so that workers need not agree on theirs.

mod redis;
mod sqlite;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use jiff::SignedDuration;

pub(super) use self::redis::Redis;
pub(super) use self::sqlite::Sqlite;
use crate::error::{Code, Error, Result};

/// A job as a store is given it.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub id: String,
    pub owner: String,
    /// One more than the revision that is stored. That of a new job is 1.
    pub revision: u64,
    pub record: String,
    /// Read only for a new job. It can be large, and never changes.
    pub submission: String,
    pub line: String,
    pub due_in: SignedDuration,
    /// Each seat's name, and how many jobs may hold it. A job keeps a seat that it has, whatever the number.
    pub seats: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Written {
    Done,
    /// Someone else wrote first.
    Stale,
    /// This seat is taken.
    Full(String),
}

#[async_trait]
pub(super) trait Store: Send + Sync {
    /// All of it or nothing. After an error, either may have happened.
    async fn write(&self, entry: Entry) -> Result<Written>;

    async fn record(&self, id: &str) -> Result<Option<String>>;

    async fn submission(&self, id: &str) -> Result<Option<String>>;

    /// An owner's records, the newest first, each with the position that `before` takes.
    async fn list(&self, owner: &str, before: i64, limit: usize) -> Result<Vec<(i64, String)>>;

    /// The record at the head of each line, if it is due.
    async fn due(&self) -> Result<Vec<String>>;

    async fn remove(&self, id: &str) -> Result<()>;
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::StoreUnavailable, format!("the job store failed: {cause}"))
}
