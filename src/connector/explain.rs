//! A request's plan, as JSON. Nothing is run.

use serde_json::{Value as Json, json};

use super::scope::{Attempt, Scope};
use super::steps::{Step, Steps};
use super::values::Values;
use crate::calculator::Part;
use crate::config::Permission;
use crate::dsl::{Kind, Request};
use crate::error::Result;
use crate::format::Meta;
use crate::router::Routing;
use crate::time::{Span, Zone};
use crate::view::MetricId;

/// For a request that has no topic.
pub(super) fn nothing(request: &Request) -> Json {
    echoing(request, json!({ "steps": [] }))
}

fn echoing(request: &Request, mut plan: Json) -> Json {
    if let Some(session_id) = &request.session_id {
        plan["sessionId"] = session_id.as_str().into();
    }
    plan
}

fn during(mut json: Json, span: Span, zone: &Zone) -> Json {
    json["start"] = zone.format(span.start).into();
    json["end"] = zone.format(span.end).into();
    json
}

impl Scope<'_> {
    pub fn explain(&self, request: &Request) -> Result<Json> {
        let (zone, meta, steps) = match &request.kind {
            Kind::Query(request) => {
                let query = self.check(request)?;
                let (steps, zone, mut explained) = (Steps::new(self, &query, &[])?, &query.zone, Vec::new());
                for (step, plan) in steps.plans() {
                    let routes = plan.metrics.iter().flat_map(|it| self.routes(&it.routing, Some(it.metric), zone));
                    let selection = query.selection(self.view, step, plan);
                    let mut json = self.step(step, routes, plan.parts(self.view, &selection), zone)?;
                    if steps.ranking.is_some() && matches!(step, Step::Rows | Step::Previous) {
                        json["note"] = "each statement is narrowed to the series that the ranking finds".into();
                    }
                    let end = plan.metrics.iter().map(|planned| planned.span.end).max().unwrap_or_default();
                    explained.push(during(json, Span::new(plan.metrics[0].span.start, end), zone));
                }
                (query.zone, steps.meta, explained)
            }
            Kind::DimensionValues(request) => {
                let values = Values::plan(self, request, &[])?;
                let step = values.routing.as_ref().map(|routing| {
                    let read = routing.covered.union(&routing.missing);
                    let span = read.iter().next().zip(read.end()).map(|(first, end)| Span::new(first.start, end));
                    let json = self.step(
                        Step::Rows,
                        self.routes(routing, None, &values.zone),
                        values.parts(self),
                        &values.zone,
                    )?;
                    Ok(during(json, span.unwrap_or(Span::new(self.context.now, self.context.now)), &values.zone))
                });
                (values.zone, values.meta, step.into_iter().collect::<Result<_>>()?)
            }
            _ => (self.view.zone.clone(), Meta::default(), Vec::new()),
        };
        let mut plan = json!({ "topic": self.view.topic, "timezone": zone.to_string() });
        if let Some(span) = meta.span {
            plan = during(plan, span, &zone);
        }
        plan["steps"] = steps.into();
        plan["tables"] = self.tables(&zone);
        plan["meta"] = json!(meta.to_json(&zone));
        Ok(echoing(request, plan))
    }

    pub fn foresee(&self, request: &Request) -> Result<Meta> {
        let (meta, strict) = match &request.kind {
            Kind::Query(request) => (Steps::new(self, &self.check(request)?, &[])?.meta, request.strict),
            Kind::DimensionValues(request) => (Values::plan(self, request, &[])?.meta, request.strict),
            _ => return Ok(Meta::default()),
        };
        if strict == Some(true) {
            meta.refuse_warnings()?;
        }
        Ok(meta)
    }

    fn step(
        &self,
        step: Step,
        routes: impl IntoIterator<Item = Json>,
        parts: impl Iterator<Item = Part>,
        zone: &Zone,
    ) -> Result<Json> {
        let statement = |part: Part| {
            let mut json =
                json!({ "table": part.table(), "source": part.source(), "metrics": self.view.names(&part.metrics) });
            if self.context.caller.may(Permission::Debug) && !part.is_calculated() {
                json["sql"] = self.topic.calculator(part.source())?.sql(&part)?.into();
            }
            Ok(during(json, part.stretch.span, zone))
        };
        let statements = parts.map(statement).collect::<Result<Json>>()?;
        Ok(json!({ "step": step, "routes": routes.into_iter().collect::<Json>(), "statements": statements }))
    }

    /// One for each stored metric that `metric` is made of.
    fn routes(&self, routing: &Routing, metric: Option<MetricId>, zone: &Zone) -> Vec<Json> {
        let (view, mut routes) = (self.view, Vec::new());
        let name = |metric: Option<MetricId>| metric.map(|metric| &view[metric].name);
        for route in &routing.routes {
            let stretches = route.stretches.iter().map(|stretch| {
                let table = &view[stretch.table];
                during(json!({ "table": table.name, "source": table.source_of(route.metric) }), stretch.span, zone)
            });
            let passed_over = route.passed_over().into_iter();
            let passed_over =
                passed_over.map(|(id, why)| json!({ "table": view[id].name, "reason": why.describe(view, zone) }));
            routes.push(json!({
                "metric": name(route.metric),
                "partOf": name(metric.filter(|_| metric != route.metric)),
                "stretches": stretches.collect::<Json>(),
                "gaps": routing.skipped.into_iter().chain(routing.missing.iter()).map(|gap| during(json!({}), gap, zone)).collect::<Json>(),
                "passedOver": passed_over.collect::<Json>(),
            }));
        }
        routes
    }

    /// Every table of the topic, with what it holds now. An open end is null.
    fn tables(&self, zone: &Zone) -> Json {
        let view = self.view;
        let table = |id| {
            let (table, held): (&crate::view::Table, _) = (&view[id], self.held(id));
            let metrics: Vec<MetricId> = table.measures.keys().copied().collect();
            let edges = held.map(|(start, end)| [start, end].map(|edge| edge.map(|edge| zone.format(edge))));
            json!({
                "table": table.name,
                "source": table.source_of(metrics.first().copied()),
                "granularity": table.granularity.to_string(),
                "dimensions": table.dimensions.keys().map(|&dimension| view[dimension].name.as_str()).collect::<Json>(),
                "metrics": view.names(&metrics),
                "holds": edges.map(|[start, end]| json!({ "start": start, "end": end })),
            })
        };
        view.table_ids().map(table).collect()
    }
}
