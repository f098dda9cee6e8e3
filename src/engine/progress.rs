//! What a running statement tells whoever waits for it.

use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far a statement is. Each driver fills in what its engine says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Progress {
    /// The engine's own id for the statement.
    pub query_id: Option<String>,
    /// What [`Engine::cancel`](super::Engine::cancel) needs. It can hold a secret, so it is never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub handle: Option<String>,
    /// Which of the source's servers the handle is for. The one in `url` is 0.
    #[serde(skip)]
    pub replica: usize,
    /// From 0 to 1.
    pub fraction: Option<f64>,
    pub rows_read: Option<u64>,
    pub bytes_read: Option<u64>,
    /// How many jobs Hive means to run.
    pub total_jobs: Option<u32>,
    pub stages: Vec<Stage>,
    /// YARN's ids for the statement's applications.
    pub application_ids: Vec<String>,
    /// What the caller should know, such as a setting that the server refused.
    pub notes: Vec<String>,
}

/// A stage of Hive, Presto or Trino.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Stage {
    pub name: String,
    /// `PENDING`, `RUNNING`, `COMPLETED`, `FAILED` or `CANCELLED`.
    pub state: String,
    /// From 0 to 1.
    pub fraction: Option<f64>,
    pub hadoop_job_id: Option<String>,
    pub map_percent: Option<u8>,
    pub reduce_percent: Option<u8>,
    /// RFC 3339.
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

/// Holds one statement's latest [`Progress`]. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reporter(Arc<Mutex<Progress>>);

impl Reporter {
    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub fn latest(&self) -> Progress {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
