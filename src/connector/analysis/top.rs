//! `top`: the series are ranked over the whole interval first, so that only those that are kept are read by bucket.

use std::sync::Arc;

use crate::connector::off_the_runtime;
use crate::connector::plan::{Plan, Read};
use crate::connector::query::Query;
use crate::connector::scope::Scope;
use crate::connector::steps::{Step, Steps};
use crate::dsl::{Comparison, Filter, Test};
use crate::error::{Error, Result};
use crate::frame::{Column, Direction, Frame, Ranks, Scalar, Value};
use crate::view::DimensionId;

impl Scope<'_> {
    /// A filter that the rows of the best series match.
    pub async fn best_series(&self, query: &Query<'_>, steps: &Steps, ranking: &Plan) -> Result<Filter<DimensionId>> {
        let (count, keys) = (query.request.top.as_ref().map_or(0, |top| top.count), 1 + query.groups.len());
        let mut best = self.ranked(query, ranking, count).await?;
        // Series with no value to rank by come last, and other tables may have some that the ranking's have not.
        let has_room = best.len() < count || best.columns[keys].get(count - 1) == Value::Null;
        let is_elsewhere = |read: &Read| ranking.reads.iter().all(|own| own.stretch.table != read.stretch.table);
        if has_room && steps.present.plan.reads.iter().any(is_elsewhere) {
            let metrics: Vec<_> = query.ranked_by.iter().chain(&query.metrics[..query.shown]).copied().collect();
            best = self.ranked(query, &Steps::ranking(self, query, &metrics, &steps.unreachable)?, count).await?;
        }
        if best.len() * query.groups.len() > self.limits.filter_values {
            let what = "the series of `top` have too many values";
            return Err(Error::limit(what, self.limits.filter_values, "filter_values").at("/top/n"));
        }
        Ok(match query.groups[..] {
            [group] => Filter::Test(group, Test::one_of(best.columns[1].iter().map(Scalar::from).collect())),
            _ => {
                let is =
                    |(&group, value): (_, Value<'_>)| Filter::Test(group, Test::Compare(Comparison::Eq, value.into()));
                let series = |row| Filter::And(query.groups.iter().zip(best.row(row).skip(1)).map(is).collect());
                Filter::Or((0..best.len()).map(series).collect())
            }
        })
    }

    async fn ranked(&self, query: &Query<'_>, plan: &Plan, count: usize) -> Result<Frame> {
        let selection = query.selection(self.view, Step::Ranking, plan);
        let (frame, keys) = (self.read_plan(plan, &selection).await?, selection.keys());
        Ok(off_the_runtime(frame.len(), || {
            let groups = frame.columns[1..keys].iter().map(|group| (&**group, Direction::Ascending));
            let order = [(&*frame.columns[keys], Direction::Descending)].into_iter().chain(groups);
            let rows = Ranks::new(frame.len(), order).sorted_rows();
            frame.take(&rows[..count.min(rows.len())])
        }))
    }
}

/// Adds the rows of *Other*, which have no groups, and a last column that tells them apart.
pub fn with_other(mut top: Frame, mut other: Frame, groups: usize) -> Frame {
    let nulls = Arc::new(Column::Null(other.len()));
    other.columns.splice(1..1, vec![nulls; groups]);
    for (frame, is_other) in [(&mut top, false), (&mut other, true)] {
        frame.columns.push(Arc::new(Column::Boolean(vec![Some(is_other); frame.len()])));
    }
    top.append(&other);
    top
}
