//! What an interval leaves to the tables: `latest`, and the granules to snap to.

use super::assign::settle;
use super::{Fit, Router};
use crate::error::{Code, Error, Result};
use crate::time::{EARLIEST, Grid, LATEST, Span};
use crate::view::MetricId;

impl<'a> Router<'a> {
    /// The end of the newest whole bucket, or granule, that some fit table holds for each of the metrics.
    pub fn latest(&self, metrics: &[MetricId]) -> Result<i64> {
        // The interval is not known yet, so the buckets around now stand in for it.
        let near = self.buckets.map_or(Span::ALL, |grid| Span::new(grid.back(self.now, 3), grid.next(self.now)));
        let fits = self.fits(metrics, near)?;
        let newest = |fit: &Fit<'_>, limit: i64| {
            let ends = fit.holders.iter().filter_map(|holder| {
                let is_forecast = self.view[holder.table].holding.is_forecast(self.now);
                let grid = self.buckets.unwrap_or(holder.granules);
                let end = grid.floor(holder.span.end.min(limit).min(if is_forecast { LATEST } else { self.now }));
                let bucket = grid.bucket(end - 1);
                (holder.inside(bucket, None) == bucket).then_some(end)
            });
            ends.max().unwrap_or(EARLIEST)
        };
        let latest = settle(LATEST, |limit| fits.iter().fold(limit, |limit, fit| newest(fit, limit)));
        latest.filter(|&latest| latest > EARLIEST).ok_or_else(|| {
            let names = self.view.names(metrics).join(", ");
            Error::new(Code::NoTable, format!("there is no `latest`: no table holds a whole bucket of {names}"))
        })
    }

    /// The shortest granules in which each of the metrics can be read.
    pub fn finest_granules(&self, metrics: &[MetricId], interval: Span) -> Result<Option<&'a Grid>> {
        let length = |grid: &&Grid| grid.granularity.seconds();
        let finest = |fit: &Fit<'a>| fit.holders.iter().map(|holder| holder.granules).min_by_key(length);
        let fits = self.fits(metrics, interval)?;
        Ok(fits.iter().filter_map(finest).max_by_key(length))
    }
}
