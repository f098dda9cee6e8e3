//! What Hive says of its tables.

use crate::engine::Batch;
use crate::engine::dialect::{CatalogRules, DescribedColumn, DescriptionRow};

pub(super) const CATALOG: CatalogRules = CatalogRules {
    describe: |from, _| format!("DESCRIBE {from}"),
    columns,
    versions: None,
    readable: |column, _| column.to_owned(),
    instant_type: None,
    short_float_type: None,
    has_loose_types: false,
    compares_numbers_with_text: true,
};

/// Hive pads its answer, and lists the partition keys again under a heading.
fn columns(description: &Batch) -> Vec<DescribedColumn> {
    let mut columns: Vec<DescribedColumn> = Vec::new();
    let mut lists_partitions = false;
    for row in DescriptionRow::all(description) {
        let mut column = row.column();
        column.name = column.name.trim().to_owned();
        if column.comment == "from deserializer" {
            column.comment.clear();
        }
        lists_partitions |= column.name.is_empty() || column.name.starts_with('#');
        if !lists_partitions {
            columns.push(column);
        } else if let Some(listed) = columns.iter_mut().find(|listed| listed.name == column.name) {
            listed.is_partition = true;
        }
    }
    columns
}
