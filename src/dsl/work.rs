//! What reading a request costs.

use serde_json::Value;

use super::{Request, Syntax};
use crate::budget::Budget;
use crate::error::Result;

impl Request {
    /// As [`read`](Self::read), off the async threads where that could take long.
    pub(crate) async fn read_within(json: Value, syntax: Syntax, budget: &Budget) -> Result<Self> {
        budget.compute(reading_work(&json), move |_| Self::read(&json, syntax)).await
    }
}

/// In the rows of [`Budget::compute`]. Even a short pattern can take long to compile.
fn reading_work(json: &Value) -> usize {
    match json {
        Value::Object(entries) if entries.contains_key("pattern") => usize::MAX,
        Value::Object(entries) => entries.values().map(reading_work).fold(1, usize::saturating_add),
        Value::Array(items) => items.iter().map(reading_work).fold(1, usize::saturating_add),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_is_heavy_wherever_it_stands() {
        assert_eq!(reading_work(&json!({ "where": { "values": [1, 2, 3] } })), 6);
        assert_eq!(reading_work(&json!({ "having": { "filters": [1, { "pattern": "a" }] } })), usize::MAX);
    }
}
