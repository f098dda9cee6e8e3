//! One statement's result, and the arithmetic of which of its time can be used again.

use std::sync::Arc;

use crate::config::CacheSettings;
use crate::frame::{Column, Frame, Ranks};
use crate::time::{Grid, Span, Spans};

/// Some time of one statement's result: the bucket, the groups and some metrics.
#[derive(Clone)]
pub(crate) struct Piece {
    pub span: Span,
    pub frame: Frame,
    pub origin: Origin,
    pub expires: i64,
}

/// When a result was read, and for whom.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub read_at: i64,
    /// Statements that begin later have higher numbers.
    pub sequence: u64,
    /// The same for all the statements of one request.
    pub request: u64,
}

/// What a result is of, beside its series.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contents {
    pub metrics: Vec<String>,
    /// Set for a result that serves only the very same statement: one that lacks rows, or looks across buckets.
    pub variant: Option<String>,
}

/// A result that is kept.
#[derive(Clone)]
pub(crate) struct Segment {
    /// In order of time.
    pub(super) frame: Frame,
    pub(super) origin: Origin,
    contents: Arc<Contents>,
    span: Span,
    /// What has been neither purged nor read again.
    valid: Spans,
    /// Time from here on was recent when it was read.
    recent_from: i64,
    recent_expires: i64,
    older_expires: i64,
}

impl Segment {
    /// `recent` is for how many seconds the table's rows may still change.
    pub fn new(read: &Piece, contents: Contents, recent: i64, settings: &CacheSettings) -> Self {
        let (mut frame, read_at) = (read.frame.clone(), read.origin.read_at);
        if !matches!(&*frame.columns[0], Column::Integer(buckets) if buckets.is_sorted()) {
            let order = Ranks::ascending(frame.len(), [&*frame.columns[0]]).sorted_rows();
            frame = frame.take(&order);
        }
        Self {
            frame,
            origin: read.origin,
            contents: contents.into(),
            span: read.span,
            valid: read.span.into(),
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

    /// Forgets what is stale. Returns whether any is left that `newer` does not have too.
    pub(super) fn give_way_to(&mut self, newer: &Self) -> bool {
        self.valid = self.fresh(newer.origin.read_at);
        let has_its_metrics = self.contents.metrics.iter().all(|metric| newer.contents.metrics.contains(metric));
        // A partial bucket at either end of `newer` cannot stand in for a whole one.
        let has_its_time = newer.span.intersect(self.span) == self.span;
        let is_replaced = has_its_metrics && has_its_time && self.contents.variant == newer.contents.variant;
        !self.valid.is_empty() && !is_replaced
    }

    fn fresh(&self, now: i64) -> Spans {
        match now {
            _ if now < self.recent_expires => self.valid.clone(),
            _ if now < self.older_expires => self.valid.clip(Span::ALL.before(self.recent_from)),
            _ => Spans::default(),
        }
    }

    /// The indexes of the keys and of the wanted metrics, if it has them all.
    fn columns(&self, wanted: &Contents) -> Option<Vec<usize>> {
        let own = &self.contents.metrics;
        let keys = self.frame.columns.len() - own.len();
        let metrics = wanted.metrics.iter().map(|metric| Some(keys + own.iter().position(|own| own == metric)?));
        (0..keys).map(Some).chain(metrics).collect::<Option<_>>().filter(|_| self.contents.variant == wanted.variant)
    }

    fn piece(&self, span: Span, columns: &[usize], buckets: Option<&Grid>) -> Piece {
        let mut frame = Frame { columns: columns.iter().map(|&index| self.frame.columns[index].clone()).collect() };
        if let (Column::Integer(starts), Some(buckets)) = (&*self.frame.columns[0], buckets) {
            let row_at = |instant| starts.partition_point(|start| *start < Some(instant));
            frame = frame.take(&(row_at(buckets.floor(span.start))..row_at(span.end)).collect::<Vec<_>>());
        }
        Piece { span, frame, origin: self.origin, expires: self.expires(span.end) }
    }
}

/// Newer segments are preferred. A partial bucket is reused only for exactly the same part of that bucket.
pub(super) fn find(
    segments: &[Segment],
    contents: &Contents,
    span: Span,
    buckets: Option<&Grid>,
    now: i64,
) -> Vec<Piece> {
    let buckets = buckets.filter(|_| contents.variant.is_none());
    let (mut wanted, mut found) = (Spans::from(span), Vec::new());
    for segment in segments.iter().rev() {
        let Some(columns) = segment.columns(contents) else { continue };
        for common in segment.fresh(now).intersect(&wanted).iter() {
            let starts_alike = common.start == span.start && common.start == segment.span.start;
            let ends_alike = common.end == span.end && common.end == segment.span.end;
            let usable = match buckets {
                _ if starts_alike && ends_alike => common,
                None => continue,
                Some(buckets) if starts_alike => Span::new(common.start, buckets.floor(common.end)),
                Some(buckets) if ends_alike => Span::new(buckets.ceil(common.start), common.end),
                Some(buckets) => buckets.inside(common),
            };
            if !usable.is_empty() {
                found.push(segment.piece(usable, &columns, buckets));
                wanted = wanted.without(&usable.into());
            }
        }
    }
    found
}
