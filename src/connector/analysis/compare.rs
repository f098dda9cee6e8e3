//! `compare`: each row beside the one of an earlier period.

use std::sync::Arc;

use crate::connector::plan::Planned;
use crate::connector::query::Query;
use crate::frame::{Column, Frame, Join, Value};
use crate::time::{DAY, Granularity, Grid, Unit};

/// Where a metric's present period ends, if that is early: at now, or where its tables end.
///
/// The running bucket is named as partial, so it may meet whole granules. With no buckets only a warning can say that.
pub fn earlier_end(present: &Planned, has_buckets: bool) -> Option<i64> {
    let routing = &present.routing;
    let end = routing.running_until.filter(|_| has_buckets).or(routing.covered.end()).unwrap_or(present.span.start);
    (end < present.span.end).then_some(end)
}

/// Adds the previous value and the change of each of `earlier`'s metrics.
pub fn compare(query: &Query<'_>, mut present: Frame, earlier: &Frame, keys: usize) -> Frame {
    let mut wanted = Frame { columns: present.columns[..keys].to_vec() };
    if let (Some(grid), Some(length)) = (&query.buckets, query.request.compare) {
        let mut known = foldhash::HashMap::default();
        let mut partner = |bucket: i64| *known.entry(bucket).or_insert_with(|| partner(grid, length, bucket));
        wanted.columns[0] =
            Arc::new(Column::Integer(present.columns[0].iter().map(|it| partner(it.as_i64()?)).collect()));
    }
    let join = Join::new([&wanted, earlier], keys);
    let mut earlier_rows = vec![None; join.len()];
    join.rows_of(1).iter().enumerate().for_each(|(row, &joined)| earlier_rows[joined] = Some(row));

    for place in keys..earlier.columns.len() {
        let previous = earlier.columns[place].take(join.rows_of(0).iter().map(|&joined| earlier_rows[joined]));
        let change = |(now, before): (Value<'_>, Value<'_>)| {
            Some((now.as_f64()? - before.as_f64()?) / before.as_f64()?.abs()).filter(|change| change.is_finite())
        };
        let change = Column::Float(present.columns[place].iter().zip(previous.iter()).map(change).collect());
        present.columns.extend([previous, change].map(Arc::new));
    }
    present
}

/// The instant whose local time is `length` before a bucket's start, unless the clock skipped it.
fn partner(grid: &Grid, length: Granularity, bucket: i64) -> Option<i64> {
    let zone = &grid.zone;
    if length.unit < Unit::Day {
        return Some(length.before(bucket, zone));
    }
    let reading = length.unit.add_to_reading(-length.count, zone.reading(bucket));
    if grid.granularity.unit >= Unit::Day {
        // A day is a day, even where the clock skipped its midnight.
        let start = zone.instant(reading - reading.rem_euclid(DAY));
        return (zone.reading(start).div_euclid(DAY) == reading.div_euclid(DAY)).then_some(start);
    }
    Some(zone.earlier(reading)).filter(|&instant| zone.reading(instant) == reading)
}
