//! How much one request may ask for.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Period, Size};

/// Passing a limit is an error that names it, never a silent cut.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    /// The size of a request. The default is 1MiB.
    pub body: Size,
    /// How deeply filters may nest. The default is 32, and the most is 60.
    pub filter_depth: usize,
    /// The values in one filter. The default is 50000.
    pub filter_values: usize,
    /// The buckets in one query. The default is 1000000.
    pub buckets: usize,
    /// The rows of an answer, outside a job. The default is 1000000.
    pub rows: usize,
    /// The rows fetched from engines for one answer, outside a job. The default is 10000000.
    pub fetched_rows: usize,
    /// The time for one request, outside a job. The default is 60s.
    pub timeout: Period,
    /// The memory of all answers in flight. The default is 2GB.
    pub memory: Size,
    /// How long a client may take to send a request, stay idle, or leave an answer unread. The default is 30s.
    pub client_timeout: Period,
    /// Open connections. The default is 10000.
    pub connections: usize,
}

impl Limits {
    /// The JSON parser stops at 128 levels, and a nested filter takes two.
    pub const DEEPEST_FILTER: usize = 60;

    /// A job may have any number of rows, and its time is bounded by `jobs.timeout`.
    pub fn for_job(self) -> Self {
        Self { rows: usize::MAX, fetched_rows: usize::MAX, timeout: Period(std::time::Duration::MAX), ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: Size(1 << 20),
            filter_depth: 32,
            filter_values: 50_000,
            buckets: 1_000_000,
            rows: 1_000_000,
            fetched_rows: 10_000_000,
            timeout: Period::seconds(60),
            memory: Size(2_000_000_000),
            client_timeout: Period::seconds(30),
            connections: 10_000,
        }
    }
}
