//! The routes under `/prometheus/{topic}`.

use serde_json::{Value, json};

use super::Schemas;
use super::operation::{Operation, Parameter, json_text, list, optional, required, text};
use crate::server::prometheus::reply::{BuildInfo, Failure, Labels, Metadata, QueryResult, Rules, Success};

pub(super) fn operations(schemas: &Schemas) -> Vec<Operation> {
    let moment = |name, example| optional(name, "Seconds since 1970, or RFC 3339", text(example));
    let (start, end) = (moment("start", "2020-03-16T00:00:00Z"), moment("end", "2020-03-16T06:00:00Z"));
    let query =
        required("query", "Selectors, sum by, offset, arithmetic and comparisons", text("sum by (isp) (errors)"));
    let step = required("step", "Seconds, or like 5m. It is rounded up to fit the tables.", text("1h"));
    let granularity = optional("granularity", "The bucket. The default is the shortest that is held.", text("1h"));
    let lookback = optional("lookback_delta", "How long ago the bucket may have ended", text("3h"));
    let limit = optional("limit", "The most to list. 0 is no limit.", json!({ "type": "integer", "minimum": 0 }));
    let matches = optional("match[]", "Selectors", list(text(r#"requests{status="502"}"#)));
    let listing = [matches.clone(), start.clone(), end.clone(), limit.clone()];

    let api = |path: &str, id: &str, summary, parameters: &[Parameter], success: Value| {
        [("GET", ""), ("POST", "ByForm")].map(|(method, suffix)| {
            let operation =
                in_topic(schemas, method, &format!("api/v1/{path}"), &format!("prometheus{id}{suffix}"), summary);
            operation.form(parameters).gives_json("200", "The result", success.clone())
        })
    };
    let at = [query.clone(), moment("time", "2020-03-16T06:00:00Z"), granularity.clone(), lookback.clone()];
    let range = [query, start.clone().needed(), end.clone().needed(), step];
    let sought = [matches.needed(), start, end, limit.clone()];
    let label = required("name", "A dimension, or __name__ for the metrics", text("isp"));
    let metric = optional("metric", "Only this metric", text("requests"));
    let result = schemas.of::<Success<QueryResult>>();
    let names = schemas.of::<Success<Vec<String>>>();
    let mut operations = [
        api("query", "Query", "Evaluate PromQL on the newest whole bucket", &at, result.clone()),
        api("query_range", "QueryRange", "Evaluate PromQL on each whole bucket of a range", &range, result),
        api("labels", "Labels", "List the labels", &listing, names.clone()),
        api("label/{name}/values", "LabelValues", "List a label's values", &listing, names.clone())
            .map(|operation| operation.takes("path", label.clone())),
        api("series", "Series", "List series", &sought, schemas.of::<Success<Vec<Labels>>>()),
        api("metadata", "Metadata", "Describe the metrics", &[metric, limit], schemas.of::<Success<Metadata>>()),
        api("status/buildinfo", "BuildInfo", "Name this program", &[], schemas.of::<Success<BuildInfo>>()),
        api("rules", "Rules", "List the rules, of which there are none", &[], schemas.of::<Success<Rules>>()),
    ]
    .concat();
    let scraped = [
        optional("metric", "The metrics. The default is all.", list(text("error_rate"))),
        optional("groups", "The dimensions that become labels", list(text("isp"))),
        optional("where", "A filter", json_text("Filter")),
        granularity,
        lookback,
    ];
    let scrape =
        in_topic(schemas, "GET", "metrics", "scrape", "Scrape each metric's newest whole bucket").form(&scraped);
    operations.push(scrape.gives("200", "Prometheus's text format", [("text/plain", json!({}))]));
    operations
}

fn in_topic(schemas: &Schemas, method: &str, path: &str, id: &str, summary: &str) -> Operation {
    Operation::new(&format!("{method} /prometheus/{{topic}}/{path}"), id, summary)
        .takes("path", required("topic", "A topic's name or alias", text("cdn")))
        .gives_json("4XX", "The request is at fault, or the engine refused it", schemas.of::<Failure>())
        .gives_json("5XX", "An engine is unreachable or too slow", schemas.of::<Failure>())
}
