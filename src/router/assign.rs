//! Shares a span of time among ranked tables.

use std::cmp::Reverse;

use super::MOST_ROUNDS;
use crate::time::{Grid, Span};
use crate::view::TableId;

/// A table, and one unbroken span that it holds.
#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub table: TableId,
    pub granules: &'a Grid,
    pub span: Span,
}

impl Holder<'_> {
    /// The whole granules that it holds of `span`. As nothing is stored after the `present`, any granule may end there.
    pub fn inside(&self, span: Span, present: Option<i64>) -> Span {
        let held = self.span.intersect(span);
        let end = if Some(held.end) == present { held.end } else { self.granules.floor(held.end) };
        Span::new(self.granules.ceil(held.start), end)
    }
}

type Stretches = Vec<(TableId, Span)>;

fn extend(stretches: &mut Stretches, table: TableId, span: Span) {
    match stretches.last_mut() {
        Some((last, before)) if *last == table && before.end == span.start => before.end = span.end,
        _ => stretches.push((table, span)),
    }
}

/// For a metric that merges: the way that covers the most time and, among those, gives the most to the best tables.
///
/// Being greedy is not enough, as a table can hand over only at a boundary that the next one shares.
pub(super) fn anywhere(holders: &[Holder<'_>], span: Span, present: Option<i64>) -> Stretches {
    #[derive(Clone)]
    struct Way {
        /// The seconds covered, then the seconds on each holder.
        score: Vec<i64>,
        stretches: Stretches,
    }

    let can_cut = |holder: &Holder<'_>, at| Some(at) == present || holder.granules.is_boundary(at);
    // The best way so far that is free to go on with any table, and the best that is in the middle of each holder.
    let mut free = Way { score: vec![0; holders.len() + 1], stretches: Vec::new() };
    let mut busy: Vec<Option<Way>> = vec![None; holders.len()];
    for step in cut_points(holders, span).windows(2).map(|pair| Span::new(pair[0], pair[1])) {
        for (rank, (holder, way)) in holders.iter().zip(&mut busy).enumerate() {
            if holder.span.intersect(step) != step {
                *way = None;
            } else if can_cut(holder, step.start) && way.as_ref().is_none_or(|way| way.score < free.score) {
                *way = Some(free.clone());
            }
            if let Some(way) = way {
                way.score[0] += step.seconds();
                way.score[rank + 1] += step.seconds();
                extend(&mut way.stretches, holder.table, step);
            }
        }
        for (holder, way) in holders.iter().zip(&busy) {
            if let Some(way) = way.as_ref().filter(|way| way.score > free.score && can_cut(holder, step.end)) {
                free.clone_from(way);
            }
        }
    }
    free.stretches
}

/// Where handing over can pay: at the ends of what is held, and at the boundaries nearest to those.
fn cut_points(holders: &[Holder<'_>], span: Span) -> Vec<i64> {
    let mut grids: Vec<&Grid> = Vec::new();
    for holder in holders {
        if !grids.contains(&holder.granules) {
            grids.push(holder.granules);
        }
    }
    let tidy = |mut points: Vec<i64>| {
        points.retain(|point| (span.start..=span.end).contains(point));
        points.sort_unstable();
        points.dedup();
        points
    };
    let ends = holders.iter().map(|holder| holder.span).chain([span]).flat_map(|span| [span.start, span.end]);
    let mut points = tidy(ends.collect());
    let mut shared = Vec::new();
    for (place, a) in grids.iter().enumerate() {
        for (b, &point) in grids[place..].iter().flat_map(|b| points.iter().map(move |point| (b, point))) {
            shared.extend(settle(point, |at| a.floor(b.floor(at))));
            shared.extend(settle(point, |at| a.ceil(b.ceil(at))));
        }
    }
    points = tidy([points, shared].concat());
    // Weeks reach a month's boundary only by way of days.
    let near = points.iter().flat_map(|&point| grids.iter().flat_map(move |it| [it.floor(point), it.ceil(point)]));
    tidy(near.chain(points.iter().copied()).collect())
}

/// Where repeating `step` comes to rest.
pub(super) fn settle(mut at: i64, step: impl Fn(i64) -> i64) -> Option<i64> {
    (0..MOST_ROUNDS).find_map(|_| {
        let next = step(at);
        (std::mem::replace(&mut at, next) == next).then_some(next)
    })
}

/// For any other metric: each bucket goes to the best table that serves it whole, else to the one that holds most.
///
/// `buckets` has the interval as it was asked, since only boundaries inside that are between buckets.
pub(super) fn between_buckets(
    holders: &[Holder<'_>],
    span: Span,
    buckets: Option<(&Grid, Span)>,
    present: Option<i64>,
) -> Stretches {
    let mut cuts = vec![span.start, span.end];
    if let Some((grid, interval)) = buckets {
        let ends = holders.iter().map(|holder| holder.span).chain([span]).flat_map(|span| [span.start, span.end]);
        let near = ends.flat_map(|end| [grid.floor(end), grid.ceil(end)]).chain([grid.floor(interval.end - 1)]);
        cuts.extend(near.filter(|&cut| span.start < cut && cut < span.end.min(interval.end)));
    }
    cuts.sort_unstable();
    cuts.dedup();
    let mut stretches = Vec::new();
    // Each cell is one bucket, or a run of buckets that every table holds either wholly or not at all.
    for cell in cuts.windows(2).map(|pair| Span::new(pair[0], pair[1])) {
        let portions = holders.iter().map(|holder| (holder, holder.inside(cell, present)));
        let best = portions.filter(|(_, portion)| !portion.is_empty()).min_by_key(|(holder, portion)| {
            (Reverse(portion.seconds()), (*portion != cell).then(|| holder.granules.granularity.seconds()))
        });
        if let Some((holder, portion)) = best {
            extend(&mut stretches, holder.table, portion);
        }
    }
    stretches
}
