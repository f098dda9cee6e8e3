//! Records in a store: which line and which seats each state of a job has.

use std::time::Duration;

use jiff::SignedDuration;

use super::record::{self, Record, Status, Submission, VERSION, decode, encode};
use super::store::{Entry, Store, Written};
use crate::config::JobSettings;
use crate::error::{Code, Error, Result};

/// How long a result that could not be removed waits for the next try.
const REMOVAL_PAUSE: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct Queue {
    store: Box<dyn Store>,
    lease: Duration,
    per_caller: usize,
    sql_per_caller: usize,
}

impl Queue {
    pub fn new(store: Box<dyn Store>, settings: &JobSettings) -> Self {
        Self {
            store,
            lease: settings.lease.0,
            per_caller: settings.per_caller,
            sql_per_caller: settings.sql_per_caller,
        }
    }

    /// False if there is a job with that id already.
    pub async fn add(&self, job: &Record, submission: &Submission) -> Result<bool> {
        let entry = Entry { submission: encode(submission), ..self.entry(job, &|_| 0) };
        let (what, limit, setting) = match self.store.write(entry).await? {
            Written::Full(seat) if seat.starts_with("sql:") => ("raw SQL jobs", self.sql_per_caller, "sql_per_caller"),
            Written::Full(_) => ("jobs", self.per_caller, "per_caller"),
            written => return Ok(written == Written::Done),
        };
        let detail = format!("you have {limit} unfinished {what} (jobs.{setting}); wait for one, or cancel one");
        Err(Error::new(Code::Overloaded, detail))
    }

    pub async fn get(&self, id: &str) -> Result<Option<Record>> {
        self.store.record(id).await?.as_deref().map(decode).transpose()
    }

    pub async fn submission(&self, id: &str) -> Result<Option<Submission>> {
        self.store.submission(id).await?.as_deref().map(decode).transpose()
    }

    pub async fn list(&self, owner: &str, before: i64, limit: usize) -> Result<Vec<(i64, Record)>> {
        let stored = self.store.list(owner, before, limit).await?;
        stored.into_iter().map(|(position, text)| Ok((position, decode(&text)?))).collect()
    }

    /// Jobs that could start, whose lease has lapsed, or that have expired; the oldest first.
    pub async fn due(&self) -> Result<Vec<Record>> {
        // Each format has lines of its own, so one that is left to a newer worker holds up none of these.
        let mut jobs: Vec<Record> = self.store.due().await?.iter().filter_map(|text| decode(text).ok()).collect();
        jobs.sort_by_key(|job| job.ready_at);
        Ok(jobs)
    }

    /// Gives a job a new lease, unless it has changed since it was read or one of its sources is full.
    pub async fn claim(&self, due: &Record, max_jobs: &(dyn Fn(&str) -> usize + Sync)) -> Result<Option<Record>> {
        let mut job = Record { revision: due.revision + 1, lease: Some(record::random_name()), ..due.clone() };
        if !job.status.is_final() {
            (job.status, job.started_at) = (Status::Running, Some(record::now()));
            job.attempts += 1;
        }
        Ok((self.store.write(self.entry(&job, max_jobs)).await? == Written::Done).then_some(job))
    }

    /// Takes on the removal of an expired job. If that fails, it is due again later.
    pub async fn claim_removal(&self, due: &Record) -> Result<bool> {
        let job = Record { revision: due.revision + 1, ..due.clone() };
        Ok(self.store.write(Entry { due_in: REMOVAL_PAUSE, ..self.entry(&job, &|_| 0) }).await? == Written::Done)
    }

    /// Changes a job, again if someone else wrote first, and returns it as it then is. `change` says whether to write.
    /// Every write renews the lease.
    pub async fn update(&self, id: &str, change: impl Fn(&mut Record) -> bool) -> Result<Option<Record>> {
        while let Some(mut job) = self.get(id).await? {
            if !change(&mut job) {
                return Ok(Some(job));
            }
            job.revision += 1;
            if self.store.write(self.entry(&job, &|_| usize::MAX)).await? == Written::Done {
                return Ok(Some(job));
            }
        }
        Ok(None)
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        self.store.remove(id).await
    }

    fn entry(&self, job: &Record, max_jobs: &dyn Fn(&str) -> usize) -> Entry {
        let (line, due_in) = match (&job.lease, job.expires_at) {
            (Some(_), _) => ("leased".to_owned(), self.lease.as_millis() as i64),
            (None, Some(expires_at)) => ("ended".to_owned(), expires_at - record::now()),
            // A line for each set of sources, so that a full one holds up no other.
            (None, None) => (format!("waiting:{}", job.sources.join(",")), job.ready_at - record::now()),
        };
        let mut seats = Vec::new();
        if !job.status.is_final() {
            seats.push((format!("caller:{}", job.owner), self.per_caller));
            seats.extend(job.grant.topic.is_none().then(|| (format!("sql:{}", job.owner), self.sql_per_caller)));
        }
        if job.lease.is_some() {
            seats.extend(job.sources.iter().map(|source| (format!("source:{source}"), max_jobs(source))));
        }
        Entry {
            id: job.id.clone(),
            owner: job.owner.clone(),
            revision: job.revision,
            record: encode(job),
            submission: String::new(),
            line: format!("{VERSION}:{line}"),
            due_in: SignedDuration::from_millis(due_in),
            seats,
        }
    }
}
