//! Runs a query's steps, and puts their results together.
//!
//! Every frame here begins with the bucket and the groups.

use std::sync::Arc;

use futures_util::future::{OptionFuture, try_join};

use super::analysis::{self, Windows};
use super::off_the_runtime;
use super::plan::{Plan, Read, Selection};
use super::query::Query;
use super::read::all;
use super::scope::{Attempt, Scope};
use super::steps::{Period, Step, Steps};
use crate::calculator::compute;
use crate::dsl::{Filter, QueryRequest};
use crate::error::{Code, Error, Result};
use crate::format::{Answer, Meta};
use crate::frame::{Column, Frame, Join, Merge, Value};
use crate::view::{MetricId, Rule};

impl<'q> Attempt<Query<'q>> for Steps {
    fn plan(scope: &Scope<'_>, query: &Query<'q>, unreachable: &[String]) -> Result<Self> {
        Self::new(scope, query, unreachable)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    async fn run(&self, scope: &Scope<'_>, query: &Query<'q>) -> Result<Answer> {
        let totals = self.totals.as_ref().map(|plan| scope.totals(query, plan));
        let (rows, totals) = try_join(scope.rows(query, self), optional(totals)).await?;
        let answer = off_the_runtime(rows.len(), || scope.finish(query, rows))?;
        Ok(Answer { totals, meta: self.meta.clone(), ..answer })
    }
}

async fn optional<T>(work: Option<impl Future<Output = Result<T>>>) -> Result<Option<T>> {
    OptionFuture::from(work).await.transpose()
}

impl Scope<'_> {
    pub async fn query(&self, request: &QueryRequest) -> Result<Answer> {
        let query = self.check(request)?;
        let answer = self.attempt::<_, Steps>(&query, request.strict == Some(true)).await?;
        let is_past = request.interval.is_fixed() && query.span.end <= self.context.now;
        if !is_past || !answer.meta.warnings.is_empty() {
            self.context.usage().expire_by(self.context.now + 1);
        }
        Ok(answer)
    }

    /// After the keys: the metrics; with `compare`, their previous values and changes; with *Other*, `isOther`.
    async fn rows(&self, query: &Query<'_>, steps: &Steps) -> Result<Frame> {
        let all = query.selection(self.view, Step::Rows, &steps.present.plan);
        let Some(ranking) = &steps.ranking else { return self.series(query, steps, &all).await };
        let best = self.best_series(query, steps, ranking).await?;
        let narrowed = |to| Arc::new((*query.filter).clone().and(to));
        let top = Selection { filter: narrowed(best.clone()), ..all };
        let rest = query.request.has_other().then(|| Selection::new(narrowed(Filter::Not(Box::new(best))), Vec::new()));
        let rest = optional(rest.as_ref().map(|rest| self.series(query, steps, rest)));
        Ok(match try_join(self.series(query, steps, &top), rest).await? {
            (top, Some(rest)) => analysis::with_other(top, rest, query.groups.len()),
            (top, None) => top,
        })
    }

    async fn series(&self, query: &Query<'_>, steps: &Steps, selection: &Selection) -> Result<Frame> {
        let uncut = Selection::new(selection.filter.clone(), selection.groups.clone());
        let earlier = steps.earlier.as_ref().map(|earlier| self.period(query, earlier, &uncut));
        let (present, earlier) = try_join(self.period(query, &steps.present, selection), optional(earlier)).await?;
        let Some(earlier) = earlier else { return Ok(present) };
        Ok(off_the_runtime(present.len() + earlier.len(), || {
            analysis::compare(query, present, &earlier, selection.keys())
        }))
    }

    async fn period(&self, query: &Query<'_>, period: &Period, selection: &Selection) -> Result<Frame> {
        let (plan, keys, request) = (&period.plan, selection.keys(), query.request);
        let mut frame = self.inputs(plan, selection, query.shown).await?;
        let buckets = query.buckets.as_ref().filter(|_| request.window.is_some() || request.fill.is_some());
        let work = buckets.map_or(0, |buckets| buckets.count(period.span) as usize).saturating_mul(frame.len().max(1));
        off_the_runtime(work.max(frame.len()), || {
            if let (Some(window), Some(buckets)) = (request.window, buckets) {
                let merges = plan.inputs.iter().map(|(base, _)| self.view[*base].merge).chain([Some(Merge::Max)]);
                frame = Windows::new(window, buckets, period).apply(self, frame, keys, merges)?;
            }
            frame = self.metrics(plan, frame, keys)?;
            match (request.fill, buckets) {
                (Some(fill), Some(buckets)) => analysis::fill(self, query, fill, buckets, period, frame, keys),
                _ => Ok(frame),
            }
        })
    }

    async fn totals(&self, query: &Query<'_>, plan: &Plan) -> Result<(Vec<String>, Frame)> {
        let frame = self.read_plan(plan, &query.selection(self.view, Step::Totals, plan)).await?;
        let row = (!frame.is_empty()).then_some(0);
        let totals = Frame::new(frame.columns[1..].iter().map(|column| column.take([row].into_iter())));
        Ok((self.view.names(&query.metrics[..query.shown]), totals))
    }

    /// After the keys, each of the plan's metrics.
    pub async fn read_plan(&self, plan: &Plan, selection: &Selection) -> Result<Frame> {
        let frame = self.inputs(plan, selection, plan.metrics.len()).await?;
        off_the_runtime(frame.len(), || self.metrics(plan, frame, selection.keys()))
    }

    /// After the keys, each input. A metric that is not `shown` must add no rows, so where one could, a last column
    /// is not null in the rows that count.
    async fn inputs(&self, plan: &Plan, selection: &Selection, shown: usize) -> Result<Frame> {
        let frames = all(plan.parts(self.view, selection).map(|part| self.read(part, selection.keeps_all))).await?;
        let keys = selection.keys();
        let shown_inputs = plan.metrics.iter().take(shown).flat_map(|planned| &planned.inputs);
        let counted: Vec<usize> = shown_inputs.flat_map(|&input| plan.feeds(input)).map(|(read, _)| read).collect();
        // A template or a calculator may give a bucket and series twice, which only the join would notice.
        let is_aggregate =
            |read: &Read| matches!(self.view[read.stretch.table].measures[&read.metrics[0]].rule, Rule::Aggregate(_));
        if let ([frame], false) = (&frames[..], counted.is_empty())
            && is_aggregate(&plan.reads[0])
        {
            let input = |input| {
                let column = plan.feeds(input).next().map(|(_, column)| frame.columns[keys + column].clone());
                column.unwrap_or_else(|| Arc::new(Column::Null(frame.len())))
            };
            return Ok(Frame {
                columns: frame.columns[..keys].iter().cloned().chain((0..plan.inputs.len()).map(input)).collect(),
            });
        }
        off_the_runtime(frames.iter().map(Frame::len).sum(), || {
            let join = Join::new(&frames, keys);
            let merge = |(input, (base, _)): (usize, &(MetricId, _))| {
                let columns = plan.feeds(input).map(|(read, column)| (read, &*frames[read].columns[keys + column]));
                join.merge(columns, self.view[*base].merge).ok_or_else(|| self.unmergeable(*base))
            };
            let mut columns = plan.inputs.iter().enumerate().map(merge).collect::<Result<Vec<_>>>()?;
            if (0..frames.len()).any(|read| !counted.contains(&read)) {
                let mut counts = vec![None; join.len()];
                counted.iter().flat_map(|&read| join.rows_of(read)).for_each(|&row| counts[row] = Some(1));
                columns.push(Column::Integer(counts));
            }
            let mut frame = join.into_keys();
            frame.columns.extend(columns.into_iter().map(Arc::new));
            Ok(frame)
        })
    }

    /// From inputs to metrics.
    fn metrics(&self, plan: &Plan, mut frame: Frame, keys: usize) -> Result<Frame> {
        if let Some(counts) = frame.columns.get(keys + plan.inputs.len()) {
            let rows: Vec<usize> = (0..frame.len()).filter(|&row| counts.get(row) != Value::Null).collect();
            frame = frame.take(&rows);
        }
        let inputs = frame.columns.split_off(keys);
        for planned in &plan.metrics {
            let bases: Vec<_> = planned.inputs.iter().map(|&input| inputs[input].clone()).collect();
            frame.columns.push(compute(self.view, planned.metric, &bases)?);
        }
        Ok(frame)
    }

    fn unmergeable(&self, metric: MetricId) -> Error {
        let cause = match self.view[metric].merge {
            Some(_) => "has parts that are not numbers, or whose sum passes 64 bits",
            None => "has two values for one bucket and series; does its statement group by more than it is asked to?",
        };
        Error::new(Code::EngineError, format!("{} {cause}", self.view[metric].name))
    }
}
