//! `fill`: adds each missing bucket of each series.

use std::sync::Arc;

use super::{buckets_of, series_of};
use crate::connector::plan::Planned;
use crate::connector::query::Query;
use crate::connector::scope::Scope;
use crate::connector::steps::Period;
use crate::dsl::Fill;
use crate::error::Result;
use crate::frame::{Column, Frame};
use crate::time::{Grid, Span};

pub fn fill(
    scope: &Scope<'_>,
    query: &Query<'_>,
    fill: Fill,
    grid: &Grid,
    period: &Period,
    frame: Frame,
    keys: usize,
) -> Result<Frame> {
    let series = series_of(&frame, keys);
    let width = if query.groups.is_empty() { 1 } else { series.count };
    let count = width.saturating_mul(grid.count(period.span) as usize);
    if count == 0 {
        return Ok(frame);
    }
    scope.make_room(count, frame.columns.len() + 2)?;
    let first_rows = series.first_rows();
    scope.make_room_for_copies(&frame, first_rows.iter().map(|&row| (row, count / width)))?;

    // One slot for each bucket and series, in that order, with the row that is there.
    let buckets: Vec<Span> = grid.buckets(period.span).collect();
    let starts: Vec<i64> = buckets.iter().map(|bucket| bucket.start).collect();
    let mut slots = vec![None; count];
    for (row, bucket) in buckets_of(&frame, &starts).into_iter().enumerate() {
        slots[bucket * width + series.of_row[row]] = Some(row);
    }

    let metric = |(column, planned): (&Arc<Column>, &Planned)| {
        let is_held: Vec<bool> = buckets.iter().map(|&bucket| planned.routing.covered.overlaps(bucket)).collect();
        let mut column = Column::clone(column);
        column.push(column.zero(scope.view[planned.metric].kind));
        let mut stand_ins = vec![(fill == Fill::Zero).then_some(frame.len()); width];
        column.take(slots.iter().enumerate().map(|(slot, &row)| {
            if fill == Fill::Previous && row.is_some() {
                stand_ins[slot % width] = row;
            }
            row.or(stand_ins[slot % width].filter(|_| is_held[slot / width]))
        }))
    };
    let time = Column::Integer((0..count).map(|slot| Some(starts[slot / width])).collect());
    let groups = frame.columns[1..keys].iter().map(|it| it.take((0..count).map(|slot| Some(first_rows[slot % width]))));
    let metrics = frame.columns[keys..].iter().zip(&period.plan.metrics).map(metric);
    Ok(Frame::new([time].into_iter().chain(groups).chain(metrics)))
}
