//! The plan of a `query`. From the leaves up: scan, merge, top, window, formula, fill, compare, filter, sort, limit.

use super::{Planned, Planner, Reading, meta};
use crate::connector::bind::Query;
use crate::connector::plan::{
    ColumnName, Fill, Filter, Limit, Plan, Purpose, Selection, Sort, Top, TopInputs, Total, Window, window_start,
};
use crate::error::Result;
use crate::frame::Direction;
use crate::router::Evidence;
use crate::time::{Grid, Span};
use crate::view::{MetricId, TableId};

/// The present period of a query, or its earlier one.
pub(super) struct Period {
    pub selection: Selection,
    pub reading: Reading,
    /// The time of its rows. A rolling window reads from further back.
    pub span: Span,
    /// Windows go on to here, and not into the future.
    pub horizon: i64,
    pub window: Option<Window>,
}

/// The plans that find the series of `top`.
struct Ranking {
    reading: Reading,
    plan: Plan,
    wider: Option<Plan>,
}

impl Planner {
    pub(super) fn plan_query(&self, query: &Query, evidence: &mut Evidence) -> Result<Planned> {
        let (span, buckets) = self.resolve_interval(query, evidence)?;
        let present = self.present_period(query, span, buckets.clone())?;
        let comparison = query.compare.map(|length| self.comparison(query, length, &present)).transpose()?;
        let earlier = comparison.as_ref().map(|(earlier, _)| earlier);
        let ranking = query.top.as_ref().map(|top| self.ranking(query, top, &present, earlier)).transpose()?;

        let mut inputs = self.inputs(query, &present, ranking.as_ref());
        let (mut totals, mut totals_reading) = (None, None);
        if query.has_totals {
            let (reading, selection) = self.totals_reading(query, span)?;
            // Even where these routes are not read, they decide whether the rows can give the totals.
            reading.metrics.iter().for_each(|routed| evidence.add_routing(&routed.routing));
            let shown = query.shown.len();
            if self.rows_add_up(query, &present, &reading) {
                inputs = inputs.shared();
                totals = Some(inputs.clone().then(Total).then(present.reading.formula(shown, shown, &selection)));
            } else {
                totals = Some(reading.merged(&selection, &self.view).then(reading.formula(shown, shown, &selection)));
                totals_reading = Some(reading);
            }
        }

        let mut rows = self.analysed(query, &present, inputs);
        let mut earlier_reading = None;
        if let Some((earlier, compare)) = comparison {
            let previous = self.analysed(query, &earlier, self.inputs(query, &earlier, ranking.as_ref()));
            rows = Plan::of(compare, vec![rows, previous]);
            earlier_reading = Some(earlier.reading);
        }
        if let Some(having) = &query.having {
            rows = rows.then(Filter(having.clone()));
        }
        rows = rows.then(Sort(query.orders.clone()));
        if query.offset > 0 || query.limit.is_some() {
            rows = rows.then(Limit { offset: query.offset, count: query.limit });
        }

        let (reads_totals_apart, partial_buckets) = (totals_reading.is_some(), meta::partial_buckets(&present));
        let readings = [
            (Purpose::Rows, Some(present.reading)),
            (Purpose::Ranking, ranking.map(|ranking| ranking.reading)),
            (Purpose::Previous, earlier_reading),
            (Purpose::Totals, totals_reading),
        ];
        let steps: Vec<_> = readings.into_iter().filter_map(|(purpose, it)| Some(it?.into_step(purpose))).collect();
        let mut meta = meta::describe(&steps, &self.view, &query.zone);
        meta.span = Some(span);
        meta.granularity = buckets.map(|buckets| buckets.granularity);
        meta.partial_buckets = partial_buckets;
        Ok(Planned {
            rows,
            totals,
            columns: query.columns.clone(),
            zone: query.zone.clone(),
            meta,
            steps,
            reads_totals_apart,
            only_column: None,
            default_limit: None,
            follows_the_clock: query.follows_the_clock || span.end > self.now,
        })
    }

    fn present_period(&self, query: &Query, span: Span, buckets: Option<Grid>) -> Result<Period> {
        let mut selection = query.selection.clone();
        let is_trimmed = query.having.is_some() || query.limit.is_some() || query.offset > 0;
        selection.keeps_every_row = !is_trimmed && query.window.is_none() && query.hidden.is_empty();
        selection.buckets = buckets;

        let read = self.time_to_read(query, &selection, span)?;
        let asked: Vec<_> = query.metrics().into_iter().map(|metric| (metric, read)).collect();
        let is_ranking = selection.buckets.is_none() && !query.orders.is_empty() && query.limit.is_some();
        let reading = self.route(&selection, &asked, is_ranking)?;
        let ends = reading.metrics.iter().filter_map(|routed| routed.routing.covered.end());
        let horizon = ends.fold(self.now + 1, i64::max).min(span.end);
        Ok(Period::new(query, selection, reading, span, horizon))
    }

    /// `span`, and the time before it that its first window takes in.
    pub(super) fn time_to_read(&self, query: &Query, selection: &Selection, span: Span) -> Result<Span> {
        let Some((window, buckets)) = query.window.zip(selection.buckets.as_ref()) else { return Ok(span) };
        let read = Span::new(window_start(window, buckets, span.start), span.end);
        self.admit_buckets(Some(buckets), read, "/window")?;
        Ok(read)
    }

    pub(super) fn route(&self, selection: &Selection, asked: &[(MetricId, Span)], is_ranking: bool) -> Result<Reading> {
        Reading::route(self.router(&selection.dimensions(), selection.buckets.as_ref()), asked, is_ranking)
    }

    fn ranking(&self, query: &Query, top: &Top, present: &Period, earlier: Option<&Period>) -> Result<Ranking> {
        let mut selection = query.selection.clone();
        selection.purpose = Purpose::Ranking;
        let best_of = |reading: &Reading| {
            let values = reading.merged(&selection, &self.view).then(reading.formula_to_rank_by());
            let sorted = values.then(Sort(vec![(ColumnName::Metric(top.by), Direction::Descending)]));
            sorted.then(Limit { offset: 0, count: Some(top.count) }).shared()
        };
        let reading = self.route(&selection, &[(top.by, present.span)], true)?;

        // Other tables and other time may have series that the ranking's own rows lack.
        let mut wider = reading.clone();
        let earlier_metrics = earlier.iter().flat_map(|earlier| &earlier.reading.metrics);
        for routed in present.reading.metrics[..query.shown.len()].iter().chain(earlier_metrics) {
            wider.add_series_of(routed, &self.view);
        }
        let wider = (wider.reads.len() > reading.reads.len()).then(|| best_of(&wider));
        Ok(Ranking { plan: best_of(&reading), reading, wider })
    }

    /// The stored metrics of a period, by bucket and series.
    fn inputs(&self, query: &Query, period: &Period, ranking: Option<&Ranking>) -> Plan {
        let all = period.reading.merged(&period.selection, &self.view);
        let Some((top, ranking)) = query.top.as_ref().zip(ranking) else { return all };
        let rest = top.has_other.then(|| {
            let mut as_one = period.selection.clone();
            as_one.groups.clear();
            period.reading.merged(&as_one, &self.view)
        });
        let wider_ranking = ranking.wider.as_ref();
        top.clone().plan(TopInputs { ranking: &ranking.plan, kept: &all, rest: rest.as_ref(), wider_ranking })
    }

    /// From a period's inputs to its metrics.
    fn analysed(&self, query: &Query, period: &Period, mut plan: Plan) -> Plan {
        let Period { reading, selection, span, .. } = period;
        if let Some(window) = &period.window {
            plan = plan.then(window.clone());
        }
        plan = plan.then(reading.formula(reading.metrics.len(), query.shown.len(), selection));
        if let Some((with, buckets)) = query.fill.zip(selection.buckets.clone()) {
            plan = plan.then(Fill { with, buckets, span: *span, metrics: reading.computed().collect() });
        }
        plan
    }

    fn totals_reading(&self, query: &Query, span: Span) -> Result<(Reading, Selection)> {
        let mut selection = query.selection.clone();
        selection.groups.clear();
        selection.purpose = Purpose::Totals;
        let asked: Vec<_> = query.shown.iter().map(|&metric| (metric, span)).collect();
        Ok((self.route(&selection, &asked, false)?, selection))
    }

    /// Whether merging the inputs of the rows gives the totals, which then cannot disagree with them.
    fn rows_add_up(&self, query: &Query, present: &Period, totals: &Reading) -> bool {
        let (view, rows, selection) = (&self.view, &present.reading, &present.selection);
        let has_same_time =
            rows.metrics.iter().zip(&totals.metrics).all(|(a, b)| a.routing.covered == b.routing.covered);
        let merges = query.metrics().iter().flat_map(|&metric| &view[metric].bases).all(|&it| view[it].merge.is_some());
        if selection.groups.is_empty() {
            return has_same_time && (merges || selection.buckets.is_none());
        }
        let has_every_series = match &query.top {
            Some(top) => top.has_other,
            // The engine is to drop the rows that these do.
            None => query.having.is_none() && query.limit.is_none(),
        };
        // `merge` speaks of time. Only an aggregate is sure to merge across series, where each row is in one of them.
        let repeats_rows =
            |table: TableId| selection.groups.iter().any(|&group| view[table].arrays.contains_key(&group));
        let series_merge =
            rows.has_only_aggregates(view) && !rows.reads.iter().any(|it| repeats_rows(it.stretch.table));
        has_same_time && merges && has_every_series && series_merge
    }
}

impl Period {
    pub fn new(query: &Query, selection: Selection, reading: Reading, span: Span, horizon: i64) -> Self {
        let window = query.window.zip(selection.buckets.as_ref());
        let window = window.map(|(window, buckets)| Window::new(window, buckets, span.before(horizon)));
        Self { selection, reading, span, horizon, window }
    }
}
