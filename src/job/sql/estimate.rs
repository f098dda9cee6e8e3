//! How many rows an engine expects a statement to read, from its `EXPLAIN`.

use regex::Regex;

use crate::engine::{Batch, Estimate};

/// The sum over the tables for which the plan has a number.
pub(super) fn rows(plan: &Batch, estimate: &Estimate) -> u64 {
    let texts_of = |column: Option<usize>| -> Vec<String> {
        let column = column.and_then(|position| plan.columns.get(position));
        column.iter().flat_map(|column| column.iter()).map(|value| value.to_string()).collect()
    };
    let counts = match estimate.scan_pattern {
        None => texts_of(plan.names.iter().position(|name| name == "rows")),
        Some(pattern) => {
            let scan = Regex::new(&format!(r"(?:{pattern})(\d[\d,]*)")).expect("a dialect's pattern is valid");
            let text = texts_of(Some(0)).join("\n");
            scan.captures_iter(&text).map(|scan| scan[1].replace(',', "")).collect()
        }
    };
    counts.iter().filter_map(|count| count.parse().ok()).fold(0, u64::saturating_add)
}
