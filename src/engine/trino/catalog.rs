//! What Trino and PrestoDB say of their tables.

use crate::engine::Batch;
use crate::engine::dialect::{CatalogRules, DescribedColumn, DescriptionRow};

pub(super) const CATALOG: CatalogRules = CatalogRules {
    describe: |from, _| format!("DESCRIBE {from}"),
    columns,
    versions: None,
    readable: |column, _| column.to_owned(),
    instant_type: None,
    short_float_type: Some("real"),
    has_loose_types: false,
    compares_numbers_with_text: false,
};

fn columns(description: &Batch) -> Vec<DescribedColumn> {
    let rows = DescriptionRow::all(description);
    rows.map(|row| DescribedColumn { is_partition: row.field("extra") == "partition key", ..row.column() }).collect()
}
