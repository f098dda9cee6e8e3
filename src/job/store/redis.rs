//! Jobs in Redis, which any number of machines can share. Each operation is one call of `redis.lua`.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::streams::StreamRangeReply;
use redis::{Client, Cmd, FromRedisValue, Script, ToRedisArgs};

use super::{Entry, Store, Written, unavailable};
use crate::error::{Error, Result};

const LOG: &str = "metricgate:v1:announcements";
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redis.lua")));

#[derive(Clone)]
pub(in crate::job) struct Redis(ConnectionManager);

impl Redis {
    /// How many announcements are kept for those who have yet to hear them.
    pub const ANNOUNCEMENTS: usize = 1_000;

    /// Does no I/O, so a Redis that is down does not stop the start.
    pub fn open(url: &str) -> Result<Self> {
        // The library's message could quote the password.
        let bad_url = |_| Error::config("jobs.redis must be like redis://:password@host:6379/0, or rediss:// for TLS");
        let settings = ConnectionManagerConfig::new().set_number_of_retries(1);
        let settings = settings.set_connection_timeout(TIMEOUT).set_response_timeout(TIMEOUT);
        let connection = ConnectionManager::new_lazy_with_config(Client::open(url).map_err(bad_url)?, settings);
        connection.map(Self).map_err(unavailable)
    }

    /// Adds to a log that every process can follow, even across a lost connection.
    pub async fn announce(&self, message: &str) -> Result<()> {
        self.send(redis::cmd("XADD").arg((LOG, "MAXLEN", Self::ANNOUNCEMENTS, "*", "message", message))).await
    }

    /// What was announced after the id `last`, each with its id. Before the first is `0-0`.
    pub async fn announcements(&self, last: &str) -> Result<Vec<(String, String)>> {
        let reply: StreamRangeReply = self.send(redis::cmd("XRANGE").arg((LOG, format!("({last}"), "+"))).await?;
        Ok(reply.ids.iter().map(|entry| (entry.id.clone(), entry.get("message").unwrap_or_default())).collect())
    }

    async fn send<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        command.query_async(&mut self.0.clone()).await.map_err(failure)
    }

    async fn call<T: FromRedisValue>(&self, operation: &str, arguments: impl ToRedisArgs) -> Result<T> {
        SCRIPT.arg(operation).arg(arguments).invoke_async(&mut self.0.clone()).await.map_err(failure)
    }
}

fn failure(error: redis::RedisError) -> Error {
    unavailable(format!("Redis: {error}"))
}

#[async_trait]
impl Store for Redis {
    async fn write(&self, entry: Entry) -> Result<Written> {
        let Entry { id, owner, revision, record, submission, line, due_in, seats } = entry;
        let (due_in, seats) = (due_in.as_micros() as i64, serde_json::json!(seats).to_string());
        let arguments = (id, owner, revision, record, submission, line, due_in, seats);
        let (outcome, seat): (String, String) = self.call("write", arguments).await?;
        Ok(match outcome.as_str() {
            "done" => Written::Done,
            "full" => Written::Full(seat),
            _ => Written::Stale,
        })
    }

    async fn record(&self, id: &str) -> Result<Option<String>> {
        self.call("field", (id, "record")).await
    }

    async fn submission(&self, id: &str) -> Result<Option<String>> {
        self.call("field", (id, "submission")).await
    }

    async fn list(&self, owner: &str, before: i64, limit: usize) -> Result<Vec<(i64, String)>> {
        self.call("list", (owner, before, limit)).await
    }

    async fn due(&self) -> Result<Vec<String>> {
        self.call("due", None::<&str>).await
    }

    async fn remove(&self, id: &str) -> Result<()> {
        self.call("remove", id).await
    }
}
