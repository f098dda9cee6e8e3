//! Which tables can answer at all, and what each of them holds.

use super::{Candidate, Holder, Router};
use crate::error::{Code, Error, Result};
use crate::time::{EARLIEST, Granularity, Span, Zone};
use crate::view::{DimensionId, MetricId, Place, TableId, View};

/// Why a table was passed over. One value serves the error, the explanation and the test.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PassedOver {
    LacksMetric,
    LacksOwnRows,
    LacksDimension(DimensionId),
    TooCoarse(Granularity),
    SplitsGranule { boundary: i64 },
    Unreachable,
    HoldsNone,
    NotNeeded,
}

impl PassedOver {
    pub fn describe(&self, view: &View, zone: &Zone) -> String {
        match self {
            Self::LacksMetric => "lacks the metric".to_owned(),
            Self::LacksOwnRows => "has no source, `from` and `time` of its own".to_owned(),
            Self::LacksDimension(dimension) => format!("lacks the dimension {}", view[*dimension].name),
            Self::TooCoarse(granularity) => format!("has granules of {granularity}, longer than the buckets"),
            Self::SplitsGranule { boundary } => {
                format!("has a granule that the bucket boundary {} would split", zone.format(*boundary))
            }
            Self::Unreachable => "is on a source that cannot be reached".to_owned(),
            Self::HoldsNone => "holds none of the interval".to_owned(),
            Self::NotNeeded => "can serve no time that the chosen tables do not".to_owned(),
        }
    }
}

pub(super) struct Fit<'a> {
    pub metric: Option<MetricId>,
    /// Best first.
    pub holders: Vec<Holder<'a>>,
    pub unfit: Vec<(TableId, PassedOver)>,
}

impl<'a> Fit<'a> {
    pub fn holding(&self, instant: i64) -> impl Iterator<Item = &Holder<'a>> {
        self.holders.iter().filter(move |holder| holder.span.contains(instant))
    }
}

impl<'a> Router<'a> {
    /// One for each stored metric that these are made of or, with none, one for the tables' own rows.
    pub(super) fn fits(&self, metrics: &[MetricId], interval: Span) -> Result<Vec<Fit<'a>>> {
        if metrics.is_empty() {
            return Ok(vec![self.fit(None, interval)?]);
        }
        let bases = metrics.iter().flat_map(|&metric| &self.view[metric].bases);
        bases.map(|&base| self.fit(Some(base), interval)).collect()
    }

    pub(super) fn fit(&self, metric: Option<MetricId>, interval: Span) -> Result<Fit<'a>> {
        let view = self.view;
        let (mut fit, mut unfit) = (Vec::new(), Vec::new());
        for (id, table) in view.table_ids().zip(&view.tables) {
            let place = match metric {
                Some(metric) => table.measures.get(&metric).map(|it| &*it.place).ok_or(PassedOver::LacksMetric),
                None => table.from.as_ref().and(table.place.as_deref()).ok_or(PassedOver::LacksOwnRows),
            };
            match place.and_then(|place| self.judge(id, place, interval).map(|()| place)) {
                Ok(place) => fit.push((id, place)),
                Err(reason) => unfit.push((id, reason)),
            }
        }
        if fit.is_empty() {
            return Err(self.no_table(metric.map_or("these values", |metric| &view[metric].name), &unfit));
        }
        let holder = |(table, place): (TableId, &'a Place)| Holder {
            table,
            granules: &place.granules,
            span: self.held(table, place, metric),
        };
        Ok(Fit { metric, holders: self.ranked(fit).into_iter().map(holder).collect(), unfit })
    }

    /// What a table holds of one metric or, with none named, of any.
    pub fn held(&self, table: TableId, place: &Place, metric: Option<MetricId>) -> Span {
        let this = &self.view[table];
        let is_finest_with = |metric: &MetricId| {
            let mut others = self.view.tables.iter().filter(|other| other.measures.contains_key(metric));
            others.all(|other| other.granularity.seconds() >= this.granularity.seconds())
        };
        let is_finest = metric.map_or_else(|| this.measures.keys().any(is_finest_with), |it| is_finest_with(&it));
        let span = this.holding.span(&place.granules, is_finest, self.now);
        match (&this.holding.watermark, self.watermarks.get(&table)) {
            (None, _) => span,
            (Some(_), end) => span.before(end.map_or(EARLIEST, |&end| place.granules.floor(end))),
        }
    }

    fn judge(&self, table: TableId, place: &Place, interval: Span) -> Result<(), PassedOver> {
        let table = &self.view[table];
        if let Some(lacking) = self.dimensions.iter().find(|dimension| !table.dimensions.contains_key(*dimension)) {
            return Err(PassedOver::LacksDimension(*lacking));
        }
        if let Some(buckets) = self.buckets {
            if table.granularity.seconds() > buckets.granularity.seconds() {
                return Err(PassedOver::TooCoarse(table.granularity));
            }
            if let Some(boundary) = buckets.splits(&place.granules, interval) {
                return Err(PassedOver::SplitsGranule { boundary });
            }
        }
        if self.unreachable.contains(&place.source) { Err(PassedOver::Unreachable) } else { Ok(()) }
    }

    fn ranked(&self, mut fit: Vec<(TableId, &'a Place)>) -> Vec<(TableId, &'a Place)> {
        let candidate = |&(table, place): &(TableId, &'a Place)| Candidate { table: &self.view[table], place };
        // An insertion sort: the standard one may panic if a program's own ranking is not a total order.
        for next in 1..fit.len() {
            let is_after = |earlier| self.ranking.compare(&candidate(&fit[next]), &candidate(earlier)).is_ge();
            let place = fit[..next].iter().rposition(is_after).map_or(0, |before| before + 1);
            fit[place..=next].rotate_right(1);
        }
        fit
    }

    fn no_table(&self, what: &str, unfit: &[(TableId, PassedOver)]) -> Error {
        let zone = self.buckets.map_or(&self.view.zone, |buckets| &buckets.zone);
        let reason = |(table, reason): &(TableId, PassedOver)| {
            format!("{} {}", self.view[*table].name, reason.describe(self.view, zone))
        };
        let reasons = unfit.iter().map(reason).reduce(|all, next| format!("{all}; {next}"));
        let reasons = reasons.unwrap_or_else(|| "the view has none".to_owned());
        Error::new(Code::NoTable, format!("no table can answer for {what}: {reasons}"))
    }
}
