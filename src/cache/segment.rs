//! One statement's result, and the arithmetic of which of its time can be used again.

use std::sync::Arc;

use crate::config::CacheSettings;
use crate::frame::{Column, Frame, Ranks};
use crate::time::{Grid, Span, Spans};

#[derive(Clone)]
pub(crate) struct Segment {
    /// The bucket, the groups and the metrics, in order of time.
    pub(super) frame: Frame,
    metrics: Arc<[String]>,
    span: Span,
    /// What has been neither purged nor read again.
    valid: Spans,
    read_at: i64,
    /// Time from here on was recent when it was read.
    recent_from: i64,
    recent_expires: i64,
    older_expires: i64,
}

/// A piece of a segment.
#[derive(Clone)]
pub(crate) struct Found {
    pub span: Span,
    pub frame: Frame,
    pub read_at: i64,
    pub expires: i64,
}

impl Segment {
    /// `recent` is for how many seconds the table's rows may still change.
    pub fn new(read: &Found, metrics: Vec<String>, recent: i64, settings: &CacheSettings) -> Self {
        let (frame, read_at) = (read.frame.clone(), read.read_at);
        let is_sorted = matches!(&*frame.columns[0], Column::Integer(buckets) if buckets.is_sorted());
        let order = (!is_sorted).then(|| Ranks::ascending(frame.len(), [&*frame.columns[0]]).sorted_rows());
        Self {
            frame: order.into_iter().fold(frame, |frame, order| frame.take(&order)),
            metrics: metrics.into(),
            span: read.span,
            valid: read.span.into(),
            read_at,
            recent_from: read_at - recent,
            recent_expires: read_at + settings.refresh.0.min(settings.life.0).as_secs() as i64,
            older_expires: read_at + settings.life.0.as_secs() as i64,
        }
    }

    /// When the first of its time before `end` goes stale.
    pub fn expires(&self, end: i64) -> i64 {
        if end > self.recent_from { self.recent_expires } else { self.older_expires }
    }

    /// Returns whether any of it is left.
    pub(super) fn forget(&mut self, span: Span) -> bool {
        self.valid = self.valid.without(&span.into());
        !self.valid.is_empty()
    }

    /// Forgets what is stale, or what `newer` has too. Returns whether any of it is left.
    pub(super) fn give_way_to(&mut self, newer: &Self) -> bool {
        self.valid = self.fresh(newer.read_at);
        let is_replaced = self.metrics.iter().all(|metric| newer.metrics.contains(metric));
        let is_inside = self.valid.without(&newer.span.into()).is_empty();
        // A partial bucket at either end of `newer` cannot stand in for a whole one.
        let has_other_ends = self.span.start < newer.span.start || self.span.end > newer.span.end;
        let is_redundant = is_replaced && is_inside && !has_other_ends;
        !self.valid.is_empty() && !is_redundant
    }

    fn fresh(&self, now: i64) -> Spans {
        match now {
            _ if now < self.recent_expires => self.valid.clone(),
            _ if now < self.older_expires => self.valid.intersect(&Span::ALL.before(self.recent_from).into()),
            _ => Spans::default(),
        }
    }

    fn piece(&self, span: Span, columns: &[usize], cuts: Option<&Grid>) -> Found {
        let mut frame = Frame { columns: columns.iter().map(|&place| self.frame.columns[place].clone()).collect() };
        if let (Column::Integer(buckets), Some(cuts)) = (&*self.frame.columns[0], cuts) {
            let row_at = |instant| buckets.partition_point(|bucket| *bucket < Some(instant));
            frame = frame.take(&(row_at(cuts.floor(span.start))..row_at(span.end)).collect::<Vec<_>>());
        }
        Found { span, frame, read_at: self.read_at, expires: self.expires(span.end) }
    }
}

/// Newer segments are preferred. A partial bucket is reused only for exactly the same part of that bucket.
pub(super) fn find(segments: &[Segment], metrics: &[String], span: Span, cuts: Option<&Grid>, now: i64) -> Vec<Found> {
    let (mut wanted, mut found) = (Spans::from(span), Vec::new());
    for segment in segments.iter().rev() {
        let keys = segment.frame.columns.len() - segment.metrics.len();
        let places = metrics.iter().map(|metric| Some(keys + segment.metrics.iter().position(|own| own == metric)?));
        let Some(columns) = (0..keys).map(Some).chain(places).collect::<Option<Vec<_>>>() else { continue };
        for common in segment.fresh(now).intersect(&wanted).iter() {
            let starts_alike = common.start == span.start && common.start == segment.span.start;
            let ends_alike = common.end == span.end && common.end == segment.span.end;
            let piece = match cuts {
                _ if starts_alike && ends_alike => common,
                None => continue,
                Some(cuts) if starts_alike => Span::new(common.start, cuts.floor(common.end)),
                Some(cuts) if ends_alike => Span::new(cuts.ceil(common.start), common.end),
                Some(cuts) => cuts.inside(common),
            };
            if !piece.is_empty() {
                found.push(segment.piece(piece, &columns, cuts));
                wanted = wanted.without(&piece.into());
            }
        }
    }
    found
}
