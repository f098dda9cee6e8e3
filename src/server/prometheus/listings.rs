//! `/labels`, `/label/{name}/values`, `/series` and `/metadata`: what fills a dashboard's pickers and variables.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use promql_parser::parser::Expr;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::buckets::interval;
use super::expression::{self, MOST_SELECTORS};
use super::names::{self, METRIC_NAME, escaped};
use super::parameters::{Parameters, time};
use super::reply::Reply;
use super::selector::{Selector, absent, any_of, not};
use super::topic::Topic;
use crate::error::{Error, Result, quoted};
use crate::frame::Value;
use crate::time::{DAY, EARLIEST, Span};
use crate::view::Metric;

impl Topic<'_> {
    pub fn labels(&self, parameters: &Parameters) -> Result<Reply> {
        let (view, selectors) = (&self.view, self.matches(parameters)?);
        let used = view.dimension_ids().filter(|&id| selectors.iter().any(|it| it.with_label(view, id).is_some()));
        let mut labels: BTreeSet<_> = used.map(|dimension| escaped(&view[dimension].name)).collect();
        labels.extend(selectors.first().map(|_| METRIC_NAME.into()));
        self.list(labels, parameters)
    }

    pub async fn label_values(&self, label: &str, parameters: &Parameters) -> Result<Reply> {
        let (view, selectors) = (&self.view, self.matches(parameters)?);
        if label == METRIC_NAME {
            let metrics = selectors.iter().flat_map(|selector| &selector.metrics);
            return self.list(metrics.map(|&it| escaped(&view[it].name)).collect::<BTreeSet<_>>(), parameters);
        }
        // Dashboards ask for `job` and the like unbidden, and Prometheus has an empty list for those.
        let dimension = names::dimension(view, label).inspect_err(|error| self.warn(error.to_string())).ok();
        let selectors: Vec<_> = selectors.iter().filter_map(|it| it.with_label(view, dimension?)).collect();
        let Some(dimension) = dimension.filter(|_| !selectors.is_empty()) else {
            return self.list([""; 0], parameters);
        };
        let filters = [any_of(selectors.iter().map(Selector::filter).collect()), not(absent(&view[dimension]))];
        let request = json!({
            "type": "getDimensionValues",
            "topic": view.topic,
            "dimension": view[dimension].name,
            "where": { "operator": "and", "filters": filters },
            "interval": self.interval(parameters)?,
            "limit": self.most(parameters)? + 1,
        });
        self.list(self.ask(&request).await?.rows().map(|row| row[0].to_string()), parameters)
    }

    /// Each selector's own series, and those that it has with any one label more. That shows every label and value,
    /// which is what clients come for, without the product of all the dimensions.
    pub async fn series(&self, parameters: &Parameters) -> Result<Reply> {
        parameters.all("match[]").next().ok_or_else(|| Error::invalid("match[] is required"))?;
        let (view, most, mut found) = (&self.view, self.most(parameters)?, IndexSet::new());
        let interval = self.interval(parameters)?.unwrap_or_else(|| json!({ "start": "latest-7d", "until": "latest" }));
        let mut selectors = Vec::new();
        for own in self.matches(parameters)? {
            let others = view.dimension_ids().filter(|dimension| !own.groups.contains(dimension));
            let wider: Vec<_> = others.filter_map(|dimension| own.with_label(view, dimension)).collect();
            selectors.extend([own].into_iter().chain(wider));
        }
        for selector in selectors {
            let mut request = selector.request(view, interval.clone(), None);
            request["limit"] = (most + 1).into();
            for row in self.ask(&request).await?.rows() {
                let (values, numbers) = row.split_at(selector.groups.len());
                let values: Vec<String> = values.iter().map(Value::to_string).collect();
                for (&metric, _) in selector.metrics.iter().zip(numbers).filter(|(_, it)| **it != Value::Null) {
                    let labels = names::labels(view, Some(metric), &selector.groups, &values);
                    found.insert(labels.map(|(name, value)| (name.into(), value.into())).collect::<Labels>());
                }
                if found.len() > most {
                    return self.list(found, parameters);
                }
            }
        }
        self.list(found, parameters)
    }

    pub fn metadata(&self, parameters: &Parameters) -> Result<Reply> {
        let wanted = parameters.all("metric").next();
        let metrics = names::metrics(&self.view).map(|metric| &self.view[metric]);
        let metrics = metrics.filter(|it| wanted.is_none_or(|name| name == it.name || name == escaped(&it.name)));
        let facts = |metric: &Metric| {
            let unit = metric.unit.as_deref().unwrap_or_default();
            (escaped(&metric.name).into_owned(), json!([{ "type": "gauge", "help": help(metric), "unit": unit }]))
        };
        Ok(Reply::new(&metrics.take(parameters.limit()?.unwrap_or(usize::MAX)).map(facts).collect::<Json>()))
    }

    /// Those of `match[]` that match a metric or, with none given, one for everything.
    fn matches(&self, parameters: &Parameters) -> Result<Vec<Selector>> {
        if parameters.all("match[]").count() > MOST_SELECTORS {
            return Err(expression::too_many_selectors());
        }
        super::patterns::check(parameters.all("match[]"))?;
        let read = |text| match expression::parse(text)? {
            Expr::VectorSelector(parsed) => Selector::new(&self.view, &parsed),
            _ => Err(Error::invalid(format!("match[] must be a selector, not {}", quoted(text)))),
        };
        let mut selectors = parameters.all("match[]").map(read).collect::<Result<Vec<_>>>()?;
        if selectors.is_empty() {
            selectors.push(Selector { metrics: names::metrics(&self.view).collect(), ..Selector::default() });
        }
        selectors.retain(|selector| !selector.metrics.is_empty());
        Ok(selectors)
    }

    fn interval(&self, parameters: &Parameters) -> Result<Option<Json>> {
        let (start, end) = (parameters.optional("start", time)?, parameters.optional("end", time)?);
        if start.or(end).is_none() {
            return Ok(None);
        }
        let end = end.map_or(self.now, |end| end as i64);
        let start = start.map_or(end - 7 * DAY, |start| start as i64);
        if end < start {
            return Err(Error::invalid("end is before start"));
        }
        // A sample looks back, so even a range of one instant has a second to read.
        Ok(Some(interval(Span::new(start.min(end - 1).max(EARLIEST), end))))
    }

    /// Only the caller's own limit cuts a list short. Passing the server's is an error.
    fn most(&self, parameters: &Parameters) -> Result<usize> {
        Ok(parameters.limit()?.unwrap_or(usize::MAX).min(self.catalog.limits().rows))
    }

    fn list(&self, items: impl IntoIterator<Item: Serialize>, parameters: &Parameters) -> Result<Reply> {
        let (mut items, most): (Vec<_>, _) = (items.into_iter().collect(), self.catalog.limits().rows);
        if let Some(limit) = parameters.limit()?.filter(|&limit| items.len() > limit) {
            self.warn(format!("truncated: only the first {limit} are listed, as `limit` asks"));
            items.truncate(limit);
        }
        if items.len() > most {
            Err(Error::limit("the list is too long", most, "rows"))
        } else {
            Ok(Reply::new(&items))
        }
    }
}

type Labels = BTreeMap<String, String>;

/// It starts with the metric's own name where that had to be escaped.
pub(super) fn help(metric: &Metric) -> String {
    let name = Some(&metric.name).filter(|name| escaped(name) != **name);
    let parts: Vec<_> = [name, metric.alias.as_ref(), metric.description.as_ref()].into_iter().flatten().collect();
    if parts.is_empty() { metric.name.clone() } else { parts.into_iter().cloned().collect::<Vec<_>>().join(": ") }
}
