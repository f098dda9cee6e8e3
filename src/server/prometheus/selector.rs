//! A PromQL selector, as the parts of a request.

use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{Offset, VectorSelector};
use regex_syntax::ast::{self, Ast};
use serde_json::{Value as Json, json};

use super::expression::unsupported;
use super::names::{self, METRIC_NAME};
use crate::error::Result;
use crate::frame::DataType;
use crate::time::{Granularity, LATEST};
use crate::view::{Dimension, DimensionId, MetricId, View};

#[derive(Clone, Debug, Default)]
pub(super) struct Selector {
    pub metrics: Vec<MetricId>,
    /// A row must pass them all.
    pub filters: Vec<Json>,
    /// The labels of its series, in the view's order.
    pub groups: Vec<DimensionId>,
    /// In seconds, into the past.
    pub offset: i64,
    /// Its series have no `__name__`.
    pub is_summed: bool,
}

impl Selector {
    /// Its series keep the labels that it matches on, and every other dimension is aggregated away.
    pub fn new(view: &View, parsed: &VectorSelector) -> Result<Self> {
        if parsed.at.is_some() {
            return Err(unsupported("the @ modifier"));
        }
        if !parsed.matchers.or_matchers.is_empty() {
            return Err(unsupported("`or` between matchers"));
        }
        let seconds = |length: &std::time::Duration| length.as_secs_f64().ceil().min(LATEST as f64) as i64;
        let offset = match &parsed.offset {
            None => 0,
            Some(Offset::Pos(length)) => seconds(length),
            Some(Offset::Neg(length)) => -seconds(length),
        };
        let mut selector = Self { offset, ..Self::default() };
        let (of_name, of_labels): (Vec<_>, Vec<_>) =
            parsed.matchers.matchers.iter().partition(|matcher| matcher.name == METRIC_NAME);
        for matcher in of_labels {
            let dimension = names::dimension(view, &matcher.name)?;
            selector.filters.extend(filter(&view[dimension], matcher));
            selector.group_by(dimension);
        }
        let named = of_name.iter().find(|matcher| matcher.op == MatchOp::Equal).map(|matcher| &matcher.value);
        selector.metrics = match parsed.name.as_ref().or(named) {
            Some(name) => vec![names::metric(view, name)?],
            None => names::metrics(view).filter(|&metric| has(view, metric, &selector.groups)).collect(),
        };
        selector.metrics.retain(|&metric| of_name.iter().all(|matcher| matches_name(matcher, &view[metric].name)));
        Ok(selector)
    }

    pub fn group_by(&mut self, dimension: DimensionId) {
        if let Err(place) = self.groups.binary_search(&dimension) {
            self.groups.insert(place, dimension);
        }
    }

    /// The same with one more label, for those of its metrics that can have it.
    pub fn with_label(&self, view: &View, dimension: DimensionId) -> Option<Self> {
        let mut wider = self.clone();
        wider.group_by(dimension);
        wider.metrics.retain(|&metric| has(view, metric, &wider.groups));
        (!wider.metrics.is_empty()).then_some(wider)
    }

    pub fn filter(&self) -> Json {
        match self.filters.as_slice() {
            [only] => only.clone(),
            all => json!({ "operator": "and", "filters": all }),
        }
    }

    pub fn request(&self, view: &View, interval: Json, granularity: Option<Granularity>) -> Json {
        json!({
            "type": "query",
            "topic": view.topic,
            "interval": interval,
            "granularity": granularity.map(|granularity| granularity.to_string()),
            "metrics": view.names(&self.metrics),
            "where": (!self.filters.is_empty()).then(|| self.filter()),
            "groups": self.groups.iter().map(|&group| view[group].name.as_str()).collect::<Json>(),
        })
    }
}

/// Whether each part of a metric is in some table with all these dimensions.
fn has(view: &View, metric: MetricId, dimensions: &[DimensionId]) -> bool {
    view[metric].bases.iter().all(|base| {
        let mut holders = view.tables.iter().filter(|table| table.measures.contains_key(base));
        holders.any(|table| dimensions.iter().all(|dimension| table.dimensions.contains_key(dimension)))
    })
}

/// The rows in which a label is absent: null and empty text are the same to Prometheus.
pub(super) fn absent(dimension: &Dimension) -> Json {
    let name = &dimension.name;
    let is_null = json!({ "operator": "eq", "name": name, "value": null });
    match dimension.kind {
        DataType::String => json!({ "operator": "in", "name": name, "values": [null, ""] }),
        // It may be a column of numbers, which engines refuse to compare with text.
        DataType::Any => any_of(vec![is_null, json!({ "operator": "regex", "name": name, "pattern": "^$" })]),
        _ => is_null,
    }
}

pub(super) fn any_of(mut filters: Vec<Json>) -> Json {
    if filters.len() == 1 { filters.remove(0) } else { json!({ "operator": "or", "filters": filters }) }
}

pub(super) fn not(filter: Json) -> Json {
    json!({ "operator": "not", "filter": filter })
}

fn is_negated(matcher: &Matcher) -> bool {
    matches!(matcher.op, MatchOp::NotEqual | MatchOp::NotRe(_))
}

/// A name matches in either of its spellings.
fn matches_name(matcher: &Matcher, name: &str) -> bool {
    let (own, escaped) = (matcher.is_match(name), matcher.is_match(&names::escaped(name)));
    if is_negated(matcher) { own && escaped } else { own || escaped }
}

/// `None` lets every row pass, so that Grafana's *All* does not rule out the tables that lack the dimension.
fn filter(dimension: &Dimension, matcher: &Matcher) -> Option<Json> {
    let among = |mut values: Vec<String>| {
        let if_absent = values.iter().any(String::is_empty).then(|| absent(dimension));
        values.retain(|value| !value.is_empty());
        let listed =
            (!values.is_empty()).then(|| json!({ "operator": "in", "name": dimension.name, "values": values }));
        any_of(listed.into_iter().chain(if_absent).collect())
    };
    let positive = match (&matcher.op, matcher.value.as_str()) {
        (MatchOp::Equal | MatchOp::NotEqual, value) => among(vec![value.to_owned()]),
        (MatchOp::Re(_), ".*") => return None,
        (_, ".+") => not(absent(dimension)),
        (MatchOp::Re(anchored) | MatchOp::NotRe(anchored), pattern) => {
            let listed = ast::parse::Parser::new().parse(pattern).ok().and_then(|tree| alternatives(&tree));
            listed.map(among).unwrap_or_else(|| {
                let pattern = format!("(?s){}", anchored.as_str());
                let found = json!({ "operator": "regex", "name": dimension.name, "pattern": pattern });
                any_of([found].into_iter().chain(anchored.is_match("").then(|| absent(dimension))).collect())
            })
        }
    };
    Some(if is_negated(matcher) { not(positive) } else { positive })
}

/// The values in a pattern like `(a|b)`, which is how a dashboard sends a list. As a list, it can use an index.
pub(super) fn alternatives(tree: &Ast) -> Option<Vec<String>> {
    let letter = |tree: &Ast| if let Ast::Literal(literal) = tree { Some(literal.c) } else { None };
    Some(match tree {
        Ast::Group(group) if group.flags().is_none_or(|flags| flags.items.is_empty()) => alternatives(&group.ast)?,
        Ast::Alternation(choices) => choices.asts.iter().map(alternatives).collect::<Option<Vec<_>>>()?.concat(),
        Ast::Concat(parts) => vec![parts.asts.iter().map(letter).collect::<Option<_>>()?],
        Ast::Empty(_) => vec![String::new()],
        other => vec![letter(other)?.into()],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_list_is_taken_for_one() {
        let listed = |pattern| alternatives(&ast::parse::Parser::new().parse(pattern).unwrap());
        assert_eq!(listed(r"(a\.com|中國|)").unwrap(), ["a.com", "中國", ""]);
        assert_eq!(listed("(?:a|(b|c))").unwrap(), ["a", "b", "c"]);
        for pattern in ["a.com", "(?i:a|b)", "(?i)a|b", "(a|b)c", "a|b+", "^a$"] {
            assert_eq!(listed(pattern), None, "{pattern}");
        }
    }
}
