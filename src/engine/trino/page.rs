//! One answer of the server: where to go next, how far the query is, and whether it failed.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::engine::progress::{Progress, Stage};
use crate::error::{Error, Result};

/// Failures of the cluster and not of the statement, so a later try may succeed.
const OUTAGES: [&str; 9] = [
    "SERVER_STARTING_UP",
    "SERVER_SHUTTING_DOWN",
    "NO_NODES_AVAILABLE",
    "QUERY_QUEUE_FULL",
    "REMOTE_HOST_GONE",
    "REMOTE_TASK_MISMATCH",
    "TOO_MANY_REQUESTS_FAILED",
    "PAGE_TRANSPORT_ERROR",
    "PAGE_TRANSPORT_TIMEOUT",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<'a> {
    id: String,
    /// Only its absence ends a result. Pages without rows come before, between and after the others.
    pub next_uri: Option<String>,
    pub columns: Option<Vec<Heading>>,
    #[serde(borrow)]
    pub data: Option<&'a RawValue>,
    error: Option<QueryError>,
    #[serde(borrow)]
    stats: Stats<'a>,
    warnings: Option<Vec<Warning>>,
}

#[derive(Deserialize)]
pub(super) struct Heading {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryError {
    message: Option<String>,
    error_name: Option<String>,
}

#[derive(Deserialize)]
struct Warning {
    message: String,
}

/// A figure that is no number, such as a percentage of `"NaN"`, counts as unknown.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stats<'a> {
    state: String,
    progress_percentage: serde_json::Value,
    processed_rows: serde_json::Value,
    processed_bytes: serde_json::Value,
    /// Read apart, so that a plan too deep to show does not fail its query.
    #[serde(borrow)]
    root_stage: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct StageStats {
    stage_id: String,
    state: String,
    total_splits: u64,
    completed_splits: u64,
    sub_stages: Vec<StageStats>,
}

impl<'a> Page<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(body).map_err(|error| {
            Error::engine(format!("the answer is not a page of Trino's or Presto's (at byte {})", error.column()))
        })
    }

    /// A failure comes with status 200, on any page.
    pub fn check(&self) -> Result<()> {
        let Some(QueryError { message, error_name }) = &self.error else {
            return match self.stats.state.as_str() {
                "FAILED" if self.next_uri.is_none() => Err(Error::engine(format!("query {} failed", self.id))),
                _ => Ok(()),
            };
        };
        let name = error_name.as_deref().unwrap_or("UNKNOWN");
        let message = format!("{} ({name}, query {})", message.as_deref().unwrap_or("failed"), self.id);
        Err(if OUTAGES.contains(&name) { Error::unavailable(message) } else { Error::engine(message) })
    }

    pub fn report(&self, next: Option<&str>, progress: &mut Progress) {
        // A query's first link cancels it for as long as it runs. The id changes where PrestoDB retries a query.
        if progress.query_id.as_ref() != Some(&self.id) {
            progress.query_id = Some(self.id.clone());
            progress.handle = next.map(str::to_owned);
        }
        let is_whole = self.next_uri.is_none() && self.check().is_ok();
        let fraction = self.stats.progress_percentage.as_f64().map(|percent| (percent / 100.0).clamp(0.0, 1.0));
        progress.fraction = if is_whole { Some(1.0) } else { fraction };
        progress.rows_read = self.stats.processed_rows.as_u64();
        progress.bytes_read = self.stats.processed_bytes.as_u64();
        if let Some(root) = self.stats.root_stage.and_then(|root| serde_json::from_str::<StageStats>(root.get()).ok()) {
            progress.stages.clear();
            root.list(&mut progress.stages);
        }
        if let Some(warnings) = &self.warnings {
            progress.notes = warnings.iter().map(|warning| warning.message.clone()).collect();
        }
    }
}

impl StageStats {
    /// Lists the stages that feed this one, then this one: about the order in which they end.
    fn list(&self, stages: &mut Vec<Stage>) {
        self.sub_stages.iter().for_each(|stage| stage.list(stages));
        let state = match self.state.as_str() {
            "PLANNED" => "PENDING",
            "FINISHED" => "COMPLETED",
            "FAILED" => "FAILED",
            "CANCELED" | "ABORTED" => "CANCELLED",
            _ => "RUNNING",
        };
        let splits_done = (self.total_splits > 0).then(|| self.completed_splits as f64 / self.total_splits as f64);
        stages.push(Stage {
            name: format!("Stage-{}", self.stage_id),
            state: state.to_owned(),
            fraction: if state == "COMPLETED" { Some(1.0) } else { splits_done },
            ..Stage::default()
        });
    }
}
