//! Jobs in a file, which the processes of one machine can share. It is made when the first job is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tokio::sync::Mutex;

use super::{Entry, Store, Written, unavailable};
use crate::error::Result;

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL, position INTEGER NOT NULL, revision INTEGER NOT NULL,
        line TEXT NOT NULL, due INTEGER NOT NULL, record TEXT NOT NULL
    );
    CREATE UNIQUE INDEX jobs_by_owner ON jobs (owner, position);
    CREATE INDEX jobs_by_line ON jobs (line, due);
    CREATE TABLE submissions (id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, submission TEXT NOT NULL);
    CREATE TABLE seats (id TEXT REFERENCES jobs ON DELETE CASCADE, name TEXT, PRIMARY KEY (id, name));
    CREATE INDEX seats_by_name ON seats (name);";

pub(in crate::job) struct Sqlite {
    file: PathBuf,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Sqlite {
    pub fn new(folder: &Path) -> Self {
        Self { file: folder.join("jobs.sqlite"), connection: Arc::default() }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut held, file) = (self.connection.clone().lock_owned().await, self.file.clone());
        let blocking = move || {
            let connection = held.take().map_or_else(|| connect(&file), Ok)?;
            work(held.insert(connection)).map_err(unavailable)
        };
        tokio::task::spawn_blocking(blocking).await.map_err(unavailable)?
    }

    /// Finds nothing where there is no file yet.
    async fn look<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.file.exists() { self.run(work).await } else { Ok(T::default()) }
    }

    async fn text(&self, sql: &'static str, id: &str) -> Result<Option<String>> {
        let id = id.to_owned();
        self.look(move |db| db.prepare_cached(sql)?.query_row([id], |row| row.get(0)).optional()).await
    }
}

fn connect(file: &Path) -> Result<Connection> {
    let mut folder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    let made = folder.recursive(true).create(file.parent().unwrap_or(file));
    made.map_err(|error| unavailable(format!("jobs.folder cannot be made: {error}")))?;
    match open(file).map_err(unavailable)? {
        (connection, VERSION) => Ok(connection),
        (_, version) => Err(unavailable(format!("its file has the format {version}, which needs a newer metricgate"))),
    }
}

fn open(file: &Path) -> rusqlite::Result<(Connection, u32)> {
    let mut connection = Connection::open(file)?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")?;
    let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut version = change.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version == 0 {
        version = VERSION;
        change.execute_batch(SCHEMA)?;
        change.pragma_update(None, "user_version", version)?;
    }
    change.commit()?;
    Ok((connection, version))
}

fn write(db: &mut Connection, entry: Entry) -> rusqlite::Result<Written> {
    let Entry { id, owner, record, line, .. } = &entry;
    let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let stored: Option<i64> =
        change.query_row("SELECT revision FROM jobs WHERE id = ?", [id], |row| row.get(0)).optional()?;
    let revision = entry.revision as i64;
    if stored.unwrap_or(0) + 1 != revision {
        return Ok(Written::Stale);
    }
    for (name, limit) in &entry.seats {
        let is_free = "SELECT CASE WHEN EXISTS (SELECT 1 FROM seats WHERE id = ?1 AND name = ?2) THEN 1
                       ELSE (SELECT count(*) FROM seats WHERE name = ?2) < ?3 END";
        if !change.query_row(is_free, params![id, name, *limit as f64], |row| row.get::<_, bool>(0))? {
            return Ok(Written::Full(name.clone()));
        }
    }
    let now = Timestamp::now().as_microsecond();
    change.execute(
        "INSERT INTO jobs
         VALUES (?1, ?2, max(?3, coalesce((SELECT max(position) FROM jobs WHERE owner = ?2), 0) + 1), ?4, ?5, ?6, ?7)
         ON CONFLICT (id) DO UPDATE SET revision = ?4, line = ?5, due = ?6, record = ?7",
        params![id, owner, now, revision, line, now + entry.due_in.as_micros() as i64, record],
    )?;
    if stored.is_none() {
        change.execute("INSERT INTO submissions VALUES (?, ?)", [id, &entry.submission])?;
    }
    change.execute("DELETE FROM seats WHERE id = ?", [id])?;
    for (name, _) in &entry.seats {
        change.execute("INSERT INTO seats VALUES (?, ?)", [id, name])?;
    }
    change.commit().map(|()| Written::Done)
}

#[async_trait]
impl Store for Sqlite {
    async fn write(&self, entry: Entry) -> Result<Written> {
        self.run(|db| write(db, entry)).await
    }

    async fn record(&self, id: &str) -> Result<Option<String>> {
        self.text("SELECT record FROM jobs WHERE id = ?", id).await
    }

    async fn submission(&self, id: &str) -> Result<Option<String>> {
        self.text("SELECT submission FROM submissions WHERE id = ?", id).await
    }

    async fn list(&self, owner: &str, before: i64, limit: usize) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT position, record FROM jobs WHERE owner = ? AND position < ? ORDER BY position DESC LIMIT ?";
        let values = (owner.to_owned(), before, limit as i64);
        self.look(move |db| db.prepare_cached(sql)?.query_map(values, |row| row.try_into())?.collect()).await
    }

    async fn due(&self) -> Result<Vec<String>> {
        self.look(|db| {
            // One step through the index for each line, however long the lines are.
            let sql = "SELECT line, due, record FROM jobs WHERE line > ? ORDER BY line, due LIMIT 1";
            let (mut head_after, mut line, mut records) = (db.prepare_cached(sql)?, String::new(), Vec::new());
            while let Some((next, due, record)) = head_after.query_row([line], |row| row.try_into()).optional()? {
                if Timestamp::now().as_microsecond() >= due {
                    records.push(record);
                }
                line = next;
            }
            Ok(records)
        })
        .await
    }

    async fn remove(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.look(|db| db.execute("DELETE FROM jobs WHERE id = ?", [id]).map(drop)).await
    }
}
