//! How many rows an engine expects a statement to read, from its `EXPLAIN`.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::EngineKind;
use crate::engine::Batch;

/// A scan in the plan of Trino, PrestoDB, Hive on MapReduce or Hive on Tez, up to the first count of its rows.
static SCAN: LazyLock<Regex> = LazyLock::new(|| {
    let trino = r"(?:TableScan|Scan(?:Filter|Project)+)\[.*\n(?:.*Layout: .*\n)?.*Estimates: \{[^}]*?rows: ";
    let map_reduce = r"TableScan\n(?:\s*(?:alias|filterExpr|properties): .*\n)*\s*Statistics: Num rows: ";
    let tez = r"TableScan \[\w+\] \(rows=";
    Regex::new(&format!(r"(?:{trino}|{map_reduce}|{tez})(\d[\d,]*)")).expect("the pattern is fixed")
});

/// The statement that asks, where the engine has one.
pub(super) fn explain(sql: &str, engine: EngineKind) -> Option<String> {
    match engine {
        EngineKind::Sqlite => None,
        EngineKind::Clickhouse => Some(format!("EXPLAIN ESTIMATE {sql}")),
        EngineKind::Mysql => Some(format!("EXPLAIN FORMAT=TRADITIONAL {sql}")),
        EngineKind::Trino | EngineKind::Presto | EngineKind::Hive => Some(format!("EXPLAIN {sql}")),
    }
}

/// The sum over the tables for which the answer has a number.
pub(super) fn rows(plan: &Batch) -> u64 {
    let counts: Vec<String> = match plan.names.iter().position(|name| name == "rows") {
        Some(place) => plan.columns[place].iter().map(|count| count.to_string()).collect(),
        None => {
            let lines: Vec<_> =
                plan.columns.iter().take(1).flat_map(|lines| lines.iter()).map(|line| line.to_string()).collect();
            SCAN.captures_iter(&lines.join("\n")).map(|scan| scan[1].replace(',', "")).collect()
        }
    };
    counts.iter().filter_map(|count| count.parse().ok()).fold(0, u64::saturating_add)
}
