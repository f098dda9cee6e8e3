//! The time that a query means: `latest`, `snap` and `"auto"` all depend on the tables.

use super::query::Query;
use super::scope::Scope;
use crate::dsl::Buckets;
use crate::error::{Error, Result};
use crate::router::Router;
use crate::time::Unit::{Day, Hour, Minute, Month, Quarter, Second, Week, Year};
use crate::time::{Anchors, Granularity, Grid, Span, Spans, Unit, WeekStart};
use crate::view::MetricId;

#[rustfmt::skip]
const AUTO: [(i64, Unit); 16] = [
    (1, Second), (10, Second), (30, Second), (1, Minute), (5, Minute), (15, Minute), (30, Minute), (1, Hour),
    (3, Hour), (6, Hour), (12, Hour), (1, Day), (1, Week), (1, Month), (1, Quarter), (1, Year),
];

struct Resolver<'a> {
    query: &'a Query<'a>,
    router: Router<'a>,
    metrics: Vec<MetricId>,
    week_start: WeekStart,
}

impl Scope<'_> {
    pub fn interval(&self, query: &Query<'_>) -> Result<(Span, Option<Grid>)> {
        let resolver = Resolver {
            query,
            router: self.router(&query.dimensions, &[]),
            metrics: query.metrics.iter().copied().chain(query.ranked_by).collect(),
            week_start: query.request.week_start.unwrap_or(self.view.week_start),
        };
        let buckets = match query.request.buckets {
            Buckets::One => None,
            Buckets::Every(granularity) => Some(resolver.grid(granularity)),
            Buckets::Auto { max_points } => Some(resolver.auto(max_points.min(self.limits.buckets))?),
        };
        let span = resolver.snapped(resolver.asked(buckets.as_ref())?, buckets.as_ref())?;
        self.admit_buckets(buckets.as_ref(), span, "/granularity")?;
        Ok((span, buckets))
    }

    pub fn admit_buckets(&self, buckets: Option<&Grid>, span: Span, pointer: &str) -> Result<()> {
        match buckets.map(|buckets| buckets.count(span)) {
            Some(count) if count as usize > self.limits.buckets => {
                Err(Error::limit(&format!("the query has {count} buckets"), self.limits.buckets, "buckets").at(pointer))
            }
            _ => Ok(()),
        }
    }
}

impl Resolver<'_> {
    fn grid(&self, granularity: Granularity) -> Grid {
        Grid { granularity, zone: self.query.zone.clone(), week_start: self.week_start }
    }

    fn asked(&self, buckets: Option<&Grid>) -> Result<Span> {
        let (interval, now) = (&self.query.request.interval, self.router.now);
        let latest =
            if interval.uses_latest() { Router { buckets, ..self.router }.latest(&self.metrics)? } else { now };
        interval.resolve(&Anchors { now, latest, zone: &self.query.zone, week_start: self.week_start })
    }

    fn snapped(&self, span: Span, buckets: Option<&Grid>) -> Result<Span> {
        let grid = match buckets {
            _ if !self.query.request.interval.snap => None,
            Some(buckets) => Some(buckets),
            None => self.router.finest_granules(&self.metrics, span)?,
        };
        Ok(grid.map_or(span, |grid| Span::new(grid.floor(span.start), grid.ceil(span.end))))
    }

    /// The finest buckets that are few enough, among those that leave out the least.
    fn auto(&self, max_points: usize) -> Result<Grid> {
        let detail = format!("even buckets of 1y are more than maxPoints, which is {max_points}");
        let mut best = Err(Error::invalid(detail).at("/maxPoints"));
        for grid in AUTO.map(|(count, unit)| self.grid(Granularity::of(count, unit))) {
            match (self.left_out(&grid, max_points), &best) {
                (Ok(Some(0)), _) => return Ok(grid),
                (Ok(Some(seconds)), Ok((least, _))) if seconds >= *least => {}
                (Ok(Some(seconds)), _) => best = Ok((seconds, grid)),
                (Err(error), Err(_)) => best = Err(error),
                _ => {}
            }
        }
        best.map(|(_, grid)| grid)
    }

    /// The seconds that these buckets leave out, unless they are too many.
    fn left_out(&self, grid: &Grid, max_points: usize) -> Result<Option<i64>> {
        let asked = self.asked(Some(grid))?;
        if grid.count(asked) as usize > max_points {
            return Ok(None);
        }
        let (span, router) = (self.snapped(asked, Some(grid))?, Router { buckets: Some(grid), ..self.router });
        let mut left_out = Spans::default();
        for &metric in &self.query.metrics {
            let routing = router.route(metric, span)?;
            left_out = left_out.iter().chain(routing.missing.iter()).chain(routing.skipped).collect();
        }
        Ok(Some(left_out.intersect(&asked.into()).seconds()))
    }
}
