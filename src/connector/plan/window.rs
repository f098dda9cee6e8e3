//! `window`: each value covers earlier buckets too.

use std::ops::Range;

use super::total::merge_of;
use super::{ColumnName, Operator, Relation};
use crate::budget::Budget;
use crate::dsl;
use crate::error::{Code, Error, Result};
use crate::frame::{Column, Direction, Ranks};
use crate::time::{Grid, Span};
use crate::view::View;

/// Far more buckets than any limit lets through, and few enough to count back without overflow.
const MAX_LENGTH: usize = u32::MAX as usize;

/// Where reading must begin for windows whose rows begin at `start`.
pub(crate) fn window_start(window: dsl::Window, buckets: &Grid, start: i64) -> i64 {
    match window {
        dsl::Window::Rolling(length) => buckets.back(start, length.min(MAX_LENGTH) as i64 - 1),
        dsl::Window::Cumulative => start,
    }
}

#[derive(Clone)]
pub(crate) struct Window {
    /// The start of each bucket that is read, and then the end of the last.
    edges: std::sync::Arc<[i64]>,
    /// The buckets that get rows.
    shown: Range<usize>,
    length: usize,
    /// No window reaches back further.
    start: i64,
}

impl Window {
    /// The buckets of `shown` get rows.
    pub fn new(window: dsl::Window, buckets: &Grid, shown: Span) -> Self {
        let start = window_start(window, buckets, shown.start);
        let mut edges = vec![buckets.floor(start)];
        edges.extend(buckets.buckets(Span::new(start, shown.end)).map(|bucket| bucket.end));
        let first_shown = edges[1..].partition_point(|&end| end <= shown.start);
        let length = if let dsl::Window::Rolling(length) = window { length.min(MAX_LENGTH) } else { MAX_LENGTH };
        Self { shown: first_shown..edges.len() - 1, edges: edges.into(), length, start }
    }

    /// Each bucket's start, and the time that its window covers.
    pub fn spans(&self) -> impl Iterator<Item = (i64, Span)> {
        self.shown.clone().map(|bucket| (self.edges[bucket], self.span(bucket)))
    }

    /// The time that the window of the bucket at `start` covers.
    pub fn span_at(&self, start: i64) -> Option<Span> {
        let bucket = self.edges.binary_search(&start).ok().filter(|bucket| self.shown.contains(bucket))?;
        Some(self.span(bucket))
    }

    fn span(&self, bucket: usize) -> Span {
        let first = (bucket + 1).saturating_sub(self.length);
        Span::new(self.edges[first].max(self.start), self.edges[bucket + 1])
    }
}

impl Operator for Window {
    fn describe(&self, _view: &View) -> (&'static str, String) {
        ("Window", if self.length == MAX_LENGTH { "cumulative".to_owned() } else { format!("rolling {}", self.length) })
    }

    fn cost(&self, inputs: &[Relation]) -> usize {
        inputs[0].len().saturating_mul(self.shown.len().min(self.length))
    }

    fn apply(&self, mut inputs: Vec<Relation>, view: &View, budget: &Budget) -> Result<Relation> {
        let rows = by_series_and_time(inputs.remove(0));
        let (series, buckets) = (rows.series().of_row, rows.bucket_indexes(&self.edges));
        // The buckets in whose windows this row is the newest.
        let reach = |row: usize| {
            let next = if series.get(row + 1) == Some(&series[row]) { buckets[row + 1] } else { usize::MAX };
            buckets[row].max(self.shown.start)..(buckets[row] + self.length).min(next).min(self.shown.end)
        };
        let copies = || (0..rows.len()).map(|row| (row, reach(row).len()));
        rows.reserve_copies(copies().map(|(_, count)| count).sum(), copies(), budget)?;

        let (mut starts, mut windows, mut oldest) = (Vec::new(), Vec::new(), 0);
        for newest in 0..rows.len() {
            for bucket in reach(newest) {
                while series[oldest] != series[newest] || buckets[oldest] + self.length <= bucket {
                    oldest += 1;
                }
                starts.push(Some(self.edges[bucket]));
                windows.push(oldest..newest + 1);
            }
        }

        let mut result = Relation::default();
        result.set(ColumnName::Bucket, Column::Integer(starts));
        for (name, column) in rows.columns().filter(|(name, _)| *name != ColumnName::Bucket) {
            budget.check()?;
            let column = if name.is_key() {
                Some(column.take(windows.iter().map(|rows| Some(rows.start))))
            } else {
                merge_of(name, view).and_then(|merge| column.merge_windows(&windows, merge))
            };
            let overflow =
                || Error::new(Code::EngineError, "a window's values are not numbers, or their sum overflows");
            result.set(name, column.ok_or_else(overflow)?);
        }
        Ok(result)
    }
}

fn by_series_and_time(rows: Relation) -> Relation {
    let series = rows.columns().filter(|(name, _)| name.is_of_series()).map(|(_, column)| column);
    let keys = series.chain([rows.column(ColumnName::Bucket)]).map(|key| (&**key, Direction::Ascending));
    let order = Ranks::new(rows.len(), keys).sorted_rows();
    rows.take(&order)
}
