//! Reads a time that is kept as text, in SQL.

use super::predicate::Predicate;
use crate::engine::Dialect;
use crate::time::ClockFormat;

/// Enough for a fraction of nine digits and any offset.
const MAX_REST_WIDTH: usize = 24;

/// For text that may end in an offset of its own, as `2020-03-16T08:00:00+08:00` does.
pub(super) struct OwnOffset {
    pub is_present: Predicate,
    /// The instant of a row that has one.
    pub seconds: String,
}

impl OwnOffset {
    pub fn of(dialect: &dyn Dialect, column: &str, format: &ClockFormat) -> Option<Self> {
        let rest = format!("trim({})", dialect.substring(column, format.offset_position()?, MAX_REST_WIDTH));
        let ends = |pattern| Predicate::compare(&format!("upper({rest})"), "LIKE", &dialect.text(pattern));
        let has_rest = Predicate::compare(&rest, "<>", "''");
        let is_present = Predicate::all(vec![has_rest, Predicate::any(["%Z", "%+%", "%-%", "%UTC"].map(ends).into())]);
        Some(Self { is_present, seconds: dialect.seconds_with_offset(&clock(dialect, column, format), &rest) })
    }
}

/// The column's text as `2020-03-16 08:00:00`.
pub(super) fn clock(dialect: &dyn Dialect, column: &str, format: &ClockFormat) -> String {
    if format.is_iso() {
        return dialect.concat(&[
            dialect.substring(column, 1, 10),
            dialect.text(" "),
            dialect.substring(column, 12, 8),
        ]);
    }
    let mut pieces = Vec::new();
    for (field, before) in format.fields.iter().zip(["", "-", "-", " ", ":", ":"]) {
        pieces.extend((!before.is_empty()).then(|| dialect.text(before)));
        pieces.push(dialect.substring(column, field.position, field.width));
    }
    let unspelt = &"-01-01 00:00:00"[3 * (format.fields.len() - 1)..];
    pieces.extend((!unspelt.is_empty()).then(|| dialect.text(unspelt)));
    dialect.concat(&pieces)
}
