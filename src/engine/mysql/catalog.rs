//! What MySQL says of its tables.

use crate::engine::Batch;
use crate::engine::dialect::{CatalogRules, DescribedColumn, DescriptionRow};

pub(super) const CATALOG: CatalogRules = CatalogRules {
    describe: |from, _| format!("SHOW FULL COLUMNS FROM {from}"),
    columns,
    versions: None,
    readable: |column, _| column.to_owned(),
    instant_type: Some("timestamp"),
    short_float_type: None,
    has_loose_types: false,
    compares_numbers_with_text: true,
};

fn columns(description: &Batch) -> Vec<DescribedColumn> {
    let rows = DescriptionRow::all(description);
    rows.map(|row| DescribedColumn { is_in_primary_key: row.field("key") == "PRI", ..row.column() }).collect()
}
