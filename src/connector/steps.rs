//! The plans that one query needs: for its rows, its ranking, its earlier period and its totals.

use super::analysis::{earlier_end, window_start};
use super::plan::{Plan, Selection};
use super::query::{Field, Query};
use super::scope::Scope;
use crate::calculator::Cut;
use crate::error::{Error, Result};
use crate::format::Meta;
use crate::frame::Direction;
use crate::router::Router;
use crate::time::Span;
use crate::view::{MetricId, View};

pub(super) struct Steps {
    pub ranking: Option<Plan>,
    pub present: Period,
    pub earlier: Option<Period>,
    pub totals: Option<Plan>,
    pub unreachable: Vec<String>,
    pub meta: Meta,
}

pub(super) struct Period {
    pub plan: Plan,
    /// The time of its rows. A rolling window reads from further back.
    pub span: Span,
    /// Windows go on to here, and not into the future.
    pub horizon: i64,
}

impl Steps {
    pub fn new(scope: &Scope<'_>, query: &Query<'_>, unreachable: &[String]) -> Result<Self> {
        let (request, span, shown) = (query.request, query.span, &query.metrics[..query.shown]);
        let router = Router { buckets: query.buckets.as_ref(), ..scope.router(&query.dimensions, unreachable) };
        let is_ranking = query.buckets.is_none() && !query.orders.is_empty() && request.limit.is_some();
        let read_span = |span: Span| {
            let read = Span::new(window_start(query, span.start), span.end);
            scope.admit_buckets(query.buckets.as_ref(), read, "/window").map(|()| read)
        };

        let read = read_span(span)?;
        let plan = Plan::new(router, query.metrics.iter().map(|&metric| (metric, read)), is_ranking)?;
        let ends = plan.metrics.iter().filter_map(|planned| planned.routing.covered.end());
        let present = Period { horizon: ends.fold(router.now + 1, i64::max).min(span.end), plan, span };

        let earlier = request.compare.map(|length| {
            let before = |instant| length.before(instant, &query.zone);
            let earlier = Span::new(before(span.start), before(span.end));
            let read = read_span(earlier)?;
            let cut = present.plan.metrics[..query.shown].iter().map(|planned| {
                (
                    planned.metric,
                    earlier_end(planned, query.buckets.is_some()).map_or(read, |end| read.before(before(end))),
                )
            });
            Ok::<_, Error>(Period {
                plan: Plan::new(router, cut, false)?,
                span: earlier,
                horizon: before(present.horizon),
            })
        });
        let totals = request.totals.then(|| {
            let dimensions = super::query::needed(&query.filter, &[]);
            Plan::new(scope.router(&dimensions, unreachable), shown.iter().map(|&metric| (metric, span)), false)
        });
        let mut steps = Self {
            ranking: query.ranked_by.map(|by| Self::ranking(scope, query, &[by], unreachable)).transpose()?,
            earlier: earlier.transpose()?,
            totals: totals.transpose()?,
            present,
            unreachable: unreachable.to_vec(),
            meta: Meta::default(),
        };
        steps.meta = super::meta::describe(scope.view, query, &steps);
        Ok(steps)
    }

    pub fn ranking(scope: &Scope<'_>, query: &Query<'_>, metrics: &[MetricId], unreachable: &[String]) -> Result<Plan> {
        Plan::new(scope.router(&query.dimensions, unreachable), metrics.iter().map(|&it| (it, query.span)), true)
    }

    /// Each plan, with the name that explanations and warnings give it.
    pub fn plans(&self) -> impl Iterator<Item = (Step, &Plan)> {
        let earlier = self.earlier.as_ref().map(|period| &period.plan);
        let plans = [
            (Step::Rows, Some(&self.present.plan)),
            (Step::Ranking, self.ranking.as_ref()),
            (Step::Previous, earlier),
            (Step::Totals, self.totals.as_ref()),
        ];
        plans.into_iter().filter_map(|(step, plan)| Some((step, plan?)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Step {
    Rows,
    Ranking,
    Previous,
    Totals,
}

impl Query<'_> {
    /// What a step reads, before `top` narrows it.
    pub fn selection(&self, view: &View, step: Step, plan: &Plan) -> Selection {
        let request = self.request;
        let groups = if step == Step::Totals { Vec::new() } else { self.groups.clone() };
        let all = Selection::new(self.filter.clone(), groups);
        match step {
            Step::Rows => {
                let is_trimmed = self.having.is_some() || request.limit.is_some() || request.offset > 0;
                let keeps_all = !is_trimmed && request.window.is_none() && self.metrics.len() == self.shown;
                Selection { cut: self.cut(view, plan), keeps_all, ..all }
            }
            Step::Ranking => {
                let orders = plan.column_of(view, 0).map(|column| vec![(all.keys() + column, Direction::Descending)]);
                let limit = request.top.as_ref().map(|top| top.count);
                Selection { cut: orders.map(|orders| Cut { having: None, orders, limit }), ..all }
            }
            Step::Previous | Step::Totals => all,
        }
    }

    /// Passing `having`, `orders` and `limit` down pays only with groups: one series is better cached whole.
    fn cut(&self, view: &View, plan: &Plan) -> Option<Cut> {
        let request = self.request;
        let has_analysis = request.top.is_some() || request.window.is_some() || request.fill.is_some();
        if has_analysis || self.groups.is_empty() || (self.having.is_none() && request.limit.is_none()) {
            return None;
        }
        let stored = |field: Field| match field {
            Field::Metric(place) => Some((self.metrics[place], 1 + self.groups.len() + plan.column_of(view, place)?)),
            _ => None,
        };
        let order = |&(field, direction): &(Field, Direction)| match field {
            Field::Time => Some((0, direction)),
            Field::Group(place) => Some((1 + place, direction)),
            _ => Some((stored(field)?.1, direction)),
        };
        let having = self.having.as_ref().map(|having| {
            let unstored = || Error::internal("not a column of the statement");
            having.try_map(&mut |&field, test| Ok((stored(field).ok_or_else(unstored)?.0, test.clone())))
        });
        (plan.reads.len() == 1).then_some(Cut {
            having: having.transpose().ok()?,
            orders: self.orders.iter().map(order).collect::<Option<_>>()?,
            limit: request.limit.map(|limit| limit.saturating_add(request.offset)),
        })
    }
}
