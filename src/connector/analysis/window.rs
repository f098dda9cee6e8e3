//! `window`: each value covers earlier buckets too.

use std::ops::Range;

use super::{buckets_of, series_of};
use crate::connector::query::Query;
use crate::connector::scope::Scope;
use crate::connector::steps::Period;
use crate::dsl::Window;
use crate::error::{Code, Error, Result};
use crate::frame::{Column, Direction, Frame, Merge, Ranks};
use crate::time::{Grid, Span};

/// Far more buckets than any limit lets through, and few enough to count back without overflow.
const LONGEST: usize = u32::MAX as usize;

/// Where reading must begin for a period that begins at `start`.
pub fn window_start(query: &Query<'_>, start: i64) -> i64 {
    match (query.request.window, &query.buckets) {
        (Some(Window::Rolling(length)), Some(buckets)) => buckets.back(start, length.min(LONGEST) as i64 - 1),
        _ => start,
    }
}

pub struct Windows {
    /// The start of each bucket that is read, and then the end of the last.
    edges: Vec<i64>,
    /// The buckets that get rows.
    shown: Range<usize>,
    length: usize,
    /// No window reaches back further.
    start: i64,
}

impl Windows {
    pub fn new(window: Window, buckets: &Grid, period: &Period) -> Self {
        let start = period.plan.metrics[0].span.start;
        let read = Span::new(start, period.horizon.min(period.span.end));
        let mut edges = vec![buckets.floor(start)];
        edges.extend(buckets.buckets(read).map(|bucket| bucket.end));
        let shown = edges[1..].partition_point(|&end| end <= period.span.start)..edges.len() - 1;
        let length = if let Window::Rolling(length) = window { length.min(LONGEST) } else { LONGEST };
        Self { edges, shown, length, start }
    }

    /// Each bucket's start, and the time that its window covers.
    pub fn spans(&self) -> impl Iterator<Item = (i64, Span)> {
        let start = |bucket: usize| self.edges[(bucket + 1).saturating_sub(self.length)].max(self.start);
        self.shown.clone().map(move |bucket| (self.edges[bucket], Span::new(start(bucket), self.edges[bucket + 1])))
    }

    pub fn apply(
        &self,
        scope: &Scope<'_>,
        frame: Frame,
        keys: usize,
        merges: impl Iterator<Item = Option<Merge>>,
    ) -> Result<Frame> {
        let order = frame.columns[1..keys].iter().chain(&frame.columns[..1]).map(|key| (&**key, Direction::Ascending));
        let rows = Ranks::new(frame.len(), order).sorted_rows();
        let frame = frame.take(&rows);
        let (series, buckets) = (series_of(&frame, keys).of_row, buckets_of(&frame, &self.edges));

        // The buckets in whose windows this row is the newest.
        let reach = |row: usize| {
            let next = if series.get(row + 1) == Some(&series[row]) { buckets[row + 1] } else { usize::MAX };
            buckets[row].max(self.shown.start)..(buckets[row] + self.length).min(next).min(self.shown.end)
        };
        scope.make_room((0..frame.len()).map(|row| reach(row).len()).sum(), frame.columns.len() + 2)?;
        scope.make_room_for_copies(&frame, (0..frame.len()).map(|row| (row, reach(row).len())))?;

        let (mut starts, mut windows, mut oldest) = (Vec::new(), Vec::new(), 0);
        for (newest, bucket) in (0..frame.len()).flat_map(|row| reach(row).map(move |bucket| (row, bucket))) {
            while series[oldest] != series[newest] || buckets[oldest] + self.length <= bucket {
                oldest += 1;
            }
            starts.push(Some(self.edges[bucket]));
            windows.push(oldest..newest + 1);
        }
        let groups = frame.columns[1..keys].iter().map(|group| group.take(windows.iter().map(|rows| Some(rows.start))));
        let values =
            frame.columns[keys..].iter().zip(merges).map(|(column, merge)| column.merge_windows(&windows, merge?));
        let overflow =
            || Error::new(Code::EngineError, "a window's values are not numbers, or their sum passes 64 bits");
        let values = values.collect::<Option<Vec<_>>>().ok_or_else(overflow)?;
        Ok(Frame::new([Column::Integer(starts)].into_iter().chain(groups).chain(values)))
    }
}
