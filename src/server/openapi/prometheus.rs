//! The routes under `/prometheus/{topic}`.

use serde_json::{Value, json};

use super::answers::{self, kind, list, map, names, object};
use super::named;
use super::operation::{Operation, Parameter, json_text, optional, required, text};

pub(super) fn operations() -> Vec<Operation> {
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

    let result = |name, result| object([("resultType", json!({ "const": name })), ("result", result)]);
    let series = |key, samples| list(object([("metric", named("PrometheusLabels")), (key, samples)]));
    let sample = || named("PrometheusSample");
    let instant = json!({ "oneOf": [result("vector", series("value", sample())), result("scalar", sample())] });
    let matrix = result("matrix", series("values", list(sample())));
    let facts = map(list(object(["type", "help", "unit"].map(|key| (key, kind("string"))))));

    let api = |path: &str, id: &str, summary, parameters: &[Parameter], data: Value| {
        [("GET", ""), ("POST", "ByForm")].map(|(method, suffix)| {
            let operation = in_topic(method, &format!("api/v1/{path}"), &format!("prometheus{id}{suffix}"), summary);
            operation.form(parameters).gives_json("200", "The result", answers::prometheus(data.clone()))
        })
    };
    let at = [query.clone(), moment("time", "2020-03-16T06:00:00Z"), granularity.clone(), lookback.clone()];
    let range = [query, start.clone().needed(), end.clone().needed(), step];
    let sought = [matches.needed(), start, end, limit.clone()];
    let label = required("name", "A dimension, or __name__ for the metrics", text("isp"));
    let metric = optional("metric", "Only this metric", text("requests"));
    let build = object([("application", kind("string")), ("version", kind("string"))]);
    let mut operations = [
        api("query", "Query", "Evaluate PromQL on the newest whole bucket", &at, instant),
        api("query_range", "QueryRange", "Evaluate PromQL on each whole bucket of a range", &range, matrix),
        api("labels", "Labels", "List the labels", &listing, names()),
        api("label/{name}/values", "LabelValues", "List a label's values", &listing, names())
            .map(|operation| operation.takes("path", label.clone())),
        api("series", "Series", "List series", &sought, list(named("PrometheusLabels"))),
        api("metadata", "Metadata", "Describe the metrics", &[metric, limit], facts),
        api("status/buildinfo", "BuildInfo", "Name this program", &[], build),
        api("rules", "Rules", "List the rules, of which there are none", &[], object([("groups", names())])),
    ]
    .concat();
    let scraped = [
        optional("metric", "The metrics. The default is all.", list(text("error_rate"))),
        optional("groups", "The dimensions that become labels", list(text("isp"))),
        optional("where", "A filter", json_text("Filter")),
        granularity,
        lookback,
    ];
    let scrape = in_topic("GET", "metrics", "scrape", "Scrape each metric's newest whole bucket").form(&scraped);
    operations.push(scrape.gives("200", "Prometheus's text format", [("text/plain", json!({}))]));
    operations
}

fn in_topic(method: &str, path: &str, id: &str, summary: &str) -> Operation {
    Operation::new(&format!("{method} /prometheus/{{topic}}/{path}"), id, summary)
        .takes("path", required("topic", "A topic's name or alias", text("cdn")))
        .gives_json("4XX", "The request is at fault, or the engine refused it", named("PrometheusError"))
        .gives_json("5XX", "An engine is unreachable or too slow", named("PrometheusError"))
}
