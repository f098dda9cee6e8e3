//! Picks the cheapest tables that answer a query exactly.
//!
//! No I/O and no clock: `now` is an argument, so any route seen in a log can be replayed in a test.
//!
//! 1. **Fit.** A table must have the metric and the dimensions, in granules that tile the buckets.
//! 2. **Rank.** The [`Ranking`] orders the fit tables.
//! 3. **Assign.** Each stretch of time goes to the best table that can serve it.
//! 4. **Match.** The parts of a formula are cut to the time that all of them have.

mod assign;
mod fit;
mod latest;
mod ranking;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use assign::Holder;
use fit::Fit;
pub(crate) use fit::PassedOver;
pub use ranking::{Candidate, DefaultRanking, Ranking};

use crate::error::Result;
use crate::time::{DAY, Grid, LATEST, Span, Spans};
use crate::view::{DimensionId, MetricId, TableId, View};

/// Tables whose granules never line up would go on cutting each other.
const MOST_ROUNDS: usize = 64;

/// The end of what each table with a watermark is known to hold.
pub(crate) type Watermarks = BTreeMap<TableId, i64>;

#[derive(Clone, Copy)]
pub(crate) struct Router<'a> {
    pub view: &'a View,
    pub now: i64,
    pub watermarks: &'a Watermarks,
    pub ranking: &'a dyn Ranking,
    /// Sources to do without.
    pub unreachable: &'a [String],
    /// Those that the query filters or groups by.
    pub dimensions: &'a [DimensionId],
    pub buckets: Option<&'a Grid>,
}

/// How one metric of a query is read.
#[derive(Clone, Debug)]
pub(crate) struct Routing {
    /// One for each stored metric that it is made of. All cover the same time.
    pub routes: Vec<Route>,
    /// The time that is read, up to the present second where that is in a running granule.
    pub covered: Spans,
    /// The time before now that no table can serve.
    pub missing: Spans,
    /// Left out, as the interval starts inside a granule.
    pub skipped: Option<Span>,
    /// Read too, as the interval ends inside a granule.
    pub added: Option<Span>,
    /// The end of the shortest running granule, where the time that is read goes up to the present.
    pub running_until: Option<i64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// None where only dimensions are read.
    pub metric: Option<MetricId>,
    pub stretches: Vec<Stretch>,
    /// Each table that could serve all that time alone, best first.
    alone: Vec<Stretch>,
    unfit: Vec<(TableId, PassedOver)>,
    fit: Vec<(TableId, Span)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub table: TableId,
    /// What the statement asks for, which takes in all of a running granule.
    pub span: Span,
    /// The end of the part of `span` that has passed, or that a forecast holds.
    pub elapsed: i64,
}

impl Router<'_> {
    pub fn route(&self, metric: MetricId, interval: Span) -> Result<Routing> {
        Ok(self.share(&self.fits(&[metric], interval)?, interval))
    }

    /// Routes the dimensions' values. With no interval they come from the best table that holds any time: from the
    /// newest week of one that has a `period`, and from all of any other.
    pub fn route_values(&self, interval: Option<Span>) -> Result<Routing> {
        let mut fit = self.fit(None, Span::ALL)?;
        let interval = interval.unwrap_or_else(|| {
            fit.holders.retain(|holder| !holder.span.is_empty());
            fit.holders.truncate(1);
            let Some(best) = fit.holders.first() else { return Span::new(self.now - 7 * DAY, self.now) };
            let week = Span::new(best.granules.floor(best.span.end - 7 * DAY), best.span.end);
            if self.view[best.table].holding.has_period() { best.span.intersect(week) } else { best.span }
        });
        Ok(self.share(&[fit], interval))
    }

    fn share(&self, fits: &[Fit<'_>], interval: Span) -> Routing {
        let (wanted, horizon) = self.readable(fits, interval);
        let present = (wanted.end == self.now + 1).then_some(wanted.end);
        let mut covered = Spans::from(wanted);
        let mut assigned = Vec::new();
        for round in 0..=MOST_ROUNDS {
            if round == MOST_ROUNDS {
                covered = Spans::default();
            }
            assigned = fits.iter().map(|fit| self.assign(fit, &covered, interval, present)).collect();
            let covers: Vec<Spans> = assigned.iter().map(|it| it.iter().map(|(_, span)| *span).collect()).collect();
            covered = covers.iter().fold(covered, |common, cover| common.intersect(cover));
            if covers.iter().all(|cover| *cover == covered) {
                break;
            }
        }
        // Rows past the last bucket would make a bucket that was not asked for.
        let last = self.buckets.map_or(LATEST, |buckets| buckets.ceil(interval.end));
        let route = |(fit, assigned): (&Fit<'_>, Vec<(TableId, Span)>)| {
            let stretch = |(table, span): (TableId, Span)| {
                let holder = fit.holders.iter().find(|holder| holder.table == table);
                let end = holder.map_or(span.end, |holder| holder.granules.ceil(span.end));
                Stretch { table, span: Span::new(span.start, end.min(last)), elapsed: span.end.min(last) }
            };
            let whole = covered.iter().next().filter(|span| Some(span.end) == covered.end());
            let serves =
                |holder: &Holder<'_>| Some((holder.table, whole.filter(|&it| holder.inside(it, present) == it)?));
            Route {
                metric: fit.metric,
                stretches: assigned.into_iter().map(stretch).collect(),
                alone: fit.holders.iter().filter_map(serves).map(stretch).collect(),
                unfit: fit.unfit.clone(),
                fit: fit.holders.iter().map(|holder| (holder.table, holder.span.intersect(interval))).collect(),
            }
        };
        let is_running = present.is_some() && horizon == wanted.end && covered.end() == present;
        let running_end = |fit: &Fit<'_>| fit.holding(self.now).map(|holder| holder.granules.next(self.now)).min();
        let running_end = fits.iter().filter_map(running_end).max();
        let is_exact = is_running || running_end == Some(wanted.end);
        Routing {
            routes: fits.iter().zip(assigned).map(route).collect(),
            missing: Spans::from(wanted.before(interval.end).before(self.now)).without(&covered),
            skipped: Some(interval.before(wanted.start)).filter(|span| !span.is_empty()),
            added: Some(Span::new(interval.end, wanted.end)).filter(|&span| !is_exact && covered.overlaps(span)),
            running_until: running_end.filter(|_| is_running),
            covered: covered.intersect(&Span::ALL.before(last).into()),
        }
    }

    /// The interval with each end on a granule boundary and no later than the horizon; and that horizon, which is
    /// just after now unless every part is a forecast.
    fn readable(&self, fits: &[Fit<'_>], interval: Span) -> (Span, i64) {
        let horizon_of = |fit: &Fit<'_>| {
            let forecasts = fit.holders.iter().filter(|holder| self.view[holder.table].holding.is_forecast(self.now));
            forecasts.map(|holder| holder.span.end).fold(self.now + 1, i64::max)
        };
        let horizon = fits.iter().map(horizon_of).min().unwrap_or(LATEST);
        let boundary = |edge: i64, inside: i64| {
            let nearest = |fit: &Fit<'_>| fit.holding(inside).map(|holder| holder.granules.ceil(edge)).min();
            fits.iter().filter_map(nearest).fold(edge, i64::max)
        };
        if interval.is_empty() {
            return (interval, horizon);
        }
        let (start, end) = (boundary(interval.start, interval.start), boundary(interval.end, interval.end - 1));
        (Span::new(start, end.min(horizon)), horizon)
    }

    fn assign(&self, fit: &Fit<'_>, allowed: &Spans, interval: Span, present: Option<i64>) -> Vec<(TableId, Span)> {
        let portions = |holder: &Holder<'_>| allowed.iter().map(|it| holder.inside(it, present)).collect::<Vec<_>>();
        let holders = fit.holders.iter().flat_map(|it| portions(it).into_iter().map(|span| Holder { span, ..*it }));
        let holders: Vec<Holder<'_>> = holders.filter(|holder| !holder.span.is_empty()).collect();
        let Some(first) = allowed.iter().next() else { return Vec::new() };
        let span = Span::new(first.start, allowed.end().unwrap_or(first.end));
        let is_whole = |metric| holders.iter().any(|holder| self.view[holder.table].measures[&metric].whole);
        let merges = fit.metric.is_none_or(|metric| self.view[metric].merge.is_some());
        match holders.first() {
            Some(best) if best.span == span => vec![(best.table, span)],
            _ if fit.metric.is_some_and(is_whole) => assign::between_buckets(&holders, span, None, present),
            _ if merges => assign::anywhere(&holders, span, present),
            _ => assign::between_buckets(&holders, span, self.buckets.map(|grid| (grid, interval)), present),
        }
    }
}

/// For a ranking: gives all the time to one table where one can serve it, and the same table to every metric if
/// there is one, so that the engine can sort and cut.
pub(crate) fn prefer_one_table(routings: &mut [Routing]) {
    let mut routes: Vec<&mut Route> = routings.iter_mut().flat_map(|routing| &mut routing.routes).collect();
    let serves_all = |table| routes.iter().all(|route| route.alone.iter().any(|stretch| stretch.table == table));
    let tables = routes.first().into_iter().flat_map(|route| &route.alone).map(|stretch| stretch.table);
    let shared = { tables }.find(|&table| serves_all(table));
    for route in &mut routes {
        if let Some(stretch) = route.alone.iter().find(|stretch| shared.is_none_or(|table| table == stretch.table)) {
            route.stretches = vec![*stretch];
        }
    }
}

impl Route {
    /// Each table that serves none of the time, in the view's order.
    pub fn passed_over(&self) -> Vec<(TableId, PassedOver)> {
        let unused = self.fit.iter().filter(|(table, _)| self.stretches.iter().all(|used| used.table != *table));
        let reason = |held: &Span| if held.is_empty() { PassedOver::HoldsNone } else { PassedOver::NotNeeded };
        let mut all: Vec<_> = unused.map(|(table, held)| (*table, reason(held))).chain(self.unfit.clone()).collect();
        all.sort_by_key(|(table, _)| *table);
        all
    }
}
