//! The columns by which ClickHouse tells a row's old versions from its last.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::table::fetch;
use crate::calculator::dialect_of;
use crate::engine::Source;
use crate::error::Result;

/// The sign, version and deletion columns of a table, or of those that it stands in front of, as a view does.
pub(super) async fn columns(source: &Arc<Source>, database: Option<&str>, name: &str) -> Result<Vec<String>> {
    let dialect = dialect_of(source.settings.engine);
    let database = database.map_or_else(|| "currentDatabase()".to_owned(), |database| dialect.text(database));
    let is_own = format!("database = {database} AND name = {}", dialect.text(name));
    let words = r"arrayJoin(extractAll(create_table_query, '\\w+'))";
    let behind = format!("SELECT {words} FROM system.tables WHERE {is_own} AND engine NOT LIKE '%MergeTree'");
    let sql = format!("SELECT create_table_query FROM system.tables WHERE {is_own} OR name IN ({behind})");
    let definitions = fetch(source, sql).await?;
    Ok(definitions.columns[0].iter().flat_map(|definition| engine_columns(&definition.to_string())).collect())
}

/// The engine's arguments, except the texts that a replicated table begins with.
fn engine_columns(definition: &str) -> Vec<String> {
    static ENGINE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"ENGINE = \w*(?:Replacing|Collapsing)MergeTree\((?:'[^']*'(?:, )?)*([^)]*)\)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let Some(found) = ENGINE.captures(definition) else { return Vec::new() };
    found[1].split_terminator(", ").map(|name| name.trim_matches('`').to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_names_its_columns() {
        for (engine, expected) in [
            ("ReplacingMergeTree ORDER BY (a, b)", &[][..]),
            ("SummingMergeTree(amount)", &[]),
            ("SharedReplacingMergeTree('/tables/{uuid}', '{replica}')", &[]),
            ("ReplicatedReplacingMergeTree('/t/(a, b)', '{replica}', `the version`, gone)", &["the version", "gone"]),
            ("VersionedCollapsingMergeTree(sign, v) ORDER BY (a, b)", &["sign", "v"]),
        ] {
            assert_eq!(engine_columns(&format!("CREATE TABLE t (a Int8) ENGINE = {engine}")), expected, "{engine}");
        }
    }
}
