//! What SQLite says of its tables.

use super::dialect::Sqlite;
use crate::engine::Batch;
use crate::engine::dialect::{CatalogRules, DescribedColumn, DescriptionRow, Dialect};

pub(super) const CATALOG: CatalogRules = CatalogRules {
    describe: |_, name| format!("SELECT name, type, pk FROM pragma_table_xinfo({})", Sqlite.text(name)),
    columns,
    versions: None,
    readable: |column, _| format!("CASE typeof({column}) WHEN 'blob' THEN '\u{fffd}' ELSE {column} END"),
    instant_type: None,
    short_float_type: None,
    has_loose_types: true,
    compares_numbers_with_text: true,
};

fn columns(description: &Batch) -> Vec<DescribedColumn> {
    let rows = DescriptionRow::all(description);
    rows.map(|row| DescribedColumn { is_in_primary_key: row.field("pk") != "0", ..row.column() }).collect()
}
