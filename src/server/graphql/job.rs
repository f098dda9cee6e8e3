//! A job as the schema has it. Counts are `Float`, as GraphQL's `Int` has 32 bits.

use async_graphql::{Context, Enum, ID, Object, Result, SimpleObject};

use super::Operation;
use crate::engine::{Progress, Stage};
use crate::job::Job;

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::job::Status")]
enum JobStatus {
    Pending,
    Running,
    Completed,
    Failed,
    Cancelled,
}

pub(super) struct QueryJob(pub Job);

/// A long query. Its times are RFC 3339.
#[Object]
impl QueryJob {
    async fn job_id(&self) -> ID {
        ID(self.0.job_id.clone())
    }

    async fn status(&self) -> JobStatus {
        self.0.status.into()
    }

    async fn created_at(&self) -> &str {
        &self.0.created_at
    }

    /// When it completed, failed or was cancelled.
    async fn completed_at(&self) -> Option<&str> {
        self.0.completed_at.as_deref()
    }

    async fn error_message(&self) -> Option<&str> {
        self.0.error.as_ref().map(|problem| problem.detail.as_str())
    }

    /// A link to the CSV that needs no header. It expires, and is made anew each time that it is asked for.
    async fn result_url(&self, context: &Context<'_>) -> Result<Option<String>> {
        let operation: &Operation = context.data()?;
        Ok(operation.call.app.jobs.link(&self.0, &operation.base_url, operation.call.identity.credential))
    }

    /// The first ten lines of the CSV.
    #[graphql(complexity = 20)]
    async fn result_preview(&self, context: &Context<'_>) -> Result<Option<String>> {
        let operation: &Operation = context.data()?;
        let preview = operation.call.app.jobs.preview(&self.0, &operation.call.context.budget).await;
        preview.map_err(|error| operation.refusal(error))
    }

    /// How many rows the result has so far.
    async fn rows(&self) -> f64 {
        self.0.rows as f64
    }

    /// Why the result is not all that was asked for.
    async fn warnings(&self) -> Vec<JobWarning<'_>> {
        self.0.warnings.iter().map(|it| JobWarning { code: it.code.as_str(), message: &it.message }).collect()
    }

    async fn progress(&self) -> JobProgress {
        self.0.progress.clone().into()
    }
}

#[derive(SimpleObject)]
struct JobWarning<'a> {
    code: &'a str,
    message: &'a str,
}

/// What the engine says. What it does not say is null.
#[derive(SimpleObject)]
struct JobProgress {
    /// The engine's own id for the statement.
    query_id: Option<String>,
    /// From 0 to 1.
    fraction: Option<f64>,
    rows_read: Option<f64>,
    bytes_read: Option<f64>,
    /// How many jobs Hive means to run.
    total_jobs: Option<u32>,
    stages: Vec<JobStage>,
    /// YARN's ids for the statement's applications.
    application_ids: Vec<String>,
    notes: Vec<String>,
}

/// A stage of Hive, Presto or Trino.
#[derive(SimpleObject)]
struct JobStage {
    name: String,
    /// One of the values of `JobStatus`.
    state: String,
    /// From 0 to 1.
    fraction: Option<f64>,
    hadoop_job_id: Option<String>,
    map_percent: Option<u8>,
    reduce_percent: Option<u8>,
    started_at: Option<String>,
    ended_at: Option<String>,
}

impl From<Progress> for JobProgress {
    fn from(progress: Progress) -> Self {
        let Progress { query_id, fraction, total_jobs, application_ids, notes, .. } = progress;
        let [rows_read, bytes_read] = [progress.rows_read, progress.bytes_read].map(|count| Some(count? as f64));
        let stages = progress.stages.into_iter().map(JobStage::from).collect();
        Self { query_id, fraction, rows_read, bytes_read, total_jobs, stages, application_ids, notes }
    }
}

impl From<Stage> for JobStage {
    fn from(stage: Stage) -> Self {
        let Stage { name, state, fraction, hadoop_job_id, map_percent, reduce_percent, started_at, ended_at } = stage;
        Self { name, state, fraction, hadoop_job_id, map_percent, reduce_percent, started_at, ended_at }
    }
}
