//! What ClickHouse says of its tables.

use std::sync::LazyLock;

use regex::Regex;

use super::dialect::ClickHouse;
use crate::engine::Batch;
use crate::engine::dialect::{CatalogRules, DescribedColumn, DescriptionRow, Dialect, VersionRules};

pub(super) const CATALOG: CatalogRules = CatalogRules {
    describe: |from, _| format!("DESCRIBE {from}"),
    columns,
    versions: Some(VersionRules { definitions, columns: engine_columns }),
    readable: |column, is_text| if is_text { format!("toValidUTF8(toString({column}))") } else { column.to_owned() },
    instant_type: Some("datetime"),
    short_float_type: None,
    has_loose_types: false,
    compares_numbers_with_text: true,
};

fn columns(description: &Batch) -> Vec<DescribedColumn> {
    let stored = DescriptionRow::all(description).filter(|row| row.field("default_type") != "EPHEMERAL");
    stored.map(|row| row.column()).collect()
}

/// A view stands in front of the tables whose names are among the words of its definition.
fn definitions(database: Option<&str>, name: &str) -> String {
    let database = database.map_or_else(|| "currentDatabase()".to_owned(), |database| ClickHouse.text(database));
    let is_own = format!("database = {database} AND name = {}", ClickHouse.text(name));
    let words = r"arrayJoin(extractAll(create_table_query, '\\w+'))";
    let behind = format!("SELECT {words} FROM system.tables WHERE {is_own} AND engine NOT LIKE '%MergeTree'");
    format!("SELECT create_table_query FROM system.tables WHERE {is_own} OR name IN ({behind})")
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
