//! A job as its caller may see it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Jobs;
use super::grant::Right;
use super::record::{Failure, Output, Record, Status};
use crate::config::Permission;
use crate::connector::Caller;
use crate::engine::Progress;
use crate::error::Result;
use crate::format::WarningJson;

/// Its JSON is that of the REST routes. Times are RFC 3339.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Job {
    pub job_id: String,
    pub status: Status,
    /// Raw SQL has none.
    pub topic: Option<String>,
    pub sources: Vec<String>,
    /// As it was submitted. Null for an owner who has lost the rights to the job.
    pub request: Option<Value>,
    /// When it was submitted.
    pub created_at: String,
    pub started_at: Option<String>,
    pub completed_at: Option<String>,
    pub expires_at: Option<String>,
    pub attempts: u32,
    pub progress: Progress,
    /// How many the result has so far.
    pub rows: u64,
    pub warnings: Vec<WarningJson>,
    pub error: Option<Problem>,
    /// What it takes to read the job. Only where the caller may, as is `output`.
    #[serde(skip)]
    pub(super) rights: Option<Vec<Right>>,
    #[serde(skip)]
    pub(super) output: Option<Output>,
}

/// Why a job failed, or is withheld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "JobError")]
pub(crate) struct Problem {
    pub code: String,
    pub detail: String,
}

impl Jobs {
    /// The request is stored apart, as it can be large.
    pub(super) async fn report_with_request(&self, record: Record, caller: &Caller) -> Result<Job> {
        let mut job = self.report(record, caller);
        if job.rights.is_some() {
            job.request = self.queue.submission(&job.job_id).await?.map(|submission| submission.request);
        }
        Ok(job)
    }

    pub(super) fn report(&self, record: Record, caller: &Caller) -> Job {
        let time = |millis| format!("{:.3}", Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX));
        let mut job = Job {
            job_id: record.id,
            status: record.status,
            topic: record.grant.topic.clone(),
            sources: record.sources,
            created_at: time(record.created_at),
            started_at: record.started_at.map(time),
            completed_at: record.completed_at.map(time),
            expires_at: record.expires_at.map(time),
            attempts: record.attempts,
            ..Job::default()
        };
        match record.grant.check(caller, &job.sources, &self.connector.catalog()) {
            Ok(rights) => job.rights = Some(rights),
            Err(refusal) => return Job { error: Some(Problem::of(Failure::from(&refusal), caller)), ..job },
        }
        (job.progress, job.rows, job.output) = (record.progress, record.rows, record.output);
        job.warnings = job.output.iter().flat_map(|output| output.warnings.clone()).collect();
        if record.grant.is_restricted() {
            // They count other callers' rows too.
            (job.progress.rows_read, job.progress.bytes_read) = (None, None);
        }
        match record.failure.map(|failure| Problem::of(failure, caller)) {
            problem if job.status == Status::Failed => job.error = problem,
            Some(problem) => job.progress.notes.push(format!("an earlier attempt failed: {}", problem.detail)),
            None => {}
        }
        job
    }
}

impl Problem {
    fn of(failure: Failure, caller: &Caller) -> Self {
        let Failure { code, detail, engine_message } = failure;
        match engine_message.filter(|_| caller.may(Permission::Debug)) {
            Some(message) => Self { code, detail: format!("{detail}: {message}") },
            None => Self { code, detail },
        }
    }
}
