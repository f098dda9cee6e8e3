//! The schemas of the answers that are written straight to JSON, and so have no type to derive one from.
//!
//! `scripts/test-openapi` holds real answers to them, and fails on a key that is not here.

use serde_json::{Value, json};

use super::named;

pub(super) fn schemas() -> Vec<(&'static str, Value)> {
    let problem = object([
        ("status", kind("integer")),
        ("title", kind("string")),
        ("detail", about("The cause and, for a misspelt name, the nearest right one.", kind("string"))),
        ("code", about("Stable, such as unknown_metric or no_table.", kind("string"))),
        ("pointer?", about("A JSON Pointer to the part of the request that is at fault.", kind("string"))),
    ]);
    let cell = json!({ "type": ["string", "number", "boolean", "array", "null"] });
    let answer = object([
        ("sessionId?", kind("string")),
        ("columns", list(named("Heading"))),
        ("rows", list(named("Row"))),
        ("totals?", named("Row")),
        ("meta", named("Meta")),
    ]);
    let table_use = during([("table", kind("string")), ("source", kind("string")), ("metrics", names())]);
    let meta = object([
        ("granularity", or_null(kind("string"))),
        ("tables", about("Which table served which stretch of time.", list(table_use))),
        ("partialBuckets", about("The buckets that were read only in part.", list(time()))),
        ("warnings", list(named("Warning"))),
    ]);
    let warning = object([
        ("code", about("partial_coverage, inexact_interval, truncated or fallback.", kind("string"))),
        ("message", kind("string")),
        ("start?", time()),
        ("end?", time()),
        ("metrics?", names()),
    ]);
    let prometheus_error =
        object([("status", json!({ "const": "error" })), ("errorType", kind("string")), ("error", kind("string"))]);
    vec![
        ("Problem", about("RFC 9457", problem)),
        ("Answer", answer),
        ("Row", about("A value for each column's name.", map(cell))),
        ("Meta", meta),
        ("Warning", warning),
        ("Plan", plan()),
        ("PrometheusError", prometheus_error),
        ("PrometheusLabels", map(kind("string"))),
        ("PrometheusSample", about("Seconds since 1970, and the value as text.", pair(kind("number"), kind("string")))),
    ]
}

fn plan() -> Value {
    let text = || kind("string");
    let route = object([
        ("metric", or_null(text())),
        ("partOf", about("The formula that needs it.", or_null(text()))),
        ("stretches", list(during([("table", text()), ("source", text())]))),
        ("gaps", list(during([]))),
        ("passedOver", list(object([("table", text()), ("reason", text())]))),
    ]);
    let sql = about("Only for a caller with the permission debug.", text());
    let statement = during([("table", text()), ("source", text()), ("metrics", names()), ("sql?", sql)]);
    let step = during([("step", text()), ("routes", list(route)), ("statements", list(statement)), ("note?", text())]);
    let holds = or_null(object([("start", or_null(time())), ("end", or_null(time()))]));
    let table = object([
        ("table", text()),
        ("source", text()),
        ("granularity", text()),
        ("dimensions", names()),
        ("metrics", names()),
        ("holds", about("Null where it holds nothing. An open end is null.", holds)),
    ]);
    object([
        ("sessionId?", text()),
        ("topic?", text()),
        ("timezone?", text()),
        ("start?", time()),
        ("end?", time()),
        ("steps", list(step)),
        ("tables?", list(table)),
        ("meta?", named("Meta")),
    ])
}

pub(super) fn with_link(mut job: Value) -> Value {
    job["properties"]["resultUrl"] = about("A link to the CSV, which needs no key.", or_null(kind("string")));
    job
}

pub(super) fn prometheus(data: Value) -> Value {
    object([("status", json!({ "const": "success" })), ("data", data), ("warnings?", names()), ("infos?", names())])
}

/// A key that ends in `?` may be absent.
pub(super) fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let (mut object, mut required) = (json!({ "type": "object", "properties": {} }), Vec::new());
    for (key, schema) in entries {
        object["properties"][key.trim_end_matches('?')] = schema;
        required.extend(Some(key).filter(|key| !key.ends_with('?')));
    }
    object["required"] = required.into();
    object
}

fn during<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    object(entries.into_iter().chain([("start", time()), ("end", about("Exclusive.", time()))]))
}

pub(super) fn kind(name: &str) -> Value {
    json!({ "type": name })
}

pub(super) fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

pub(super) fn map(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

pub(super) fn names() -> Value {
    list(kind("string"))
}

pub(super) fn or_null(schema: Value) -> Value {
    json!({ "anyOf": [schema, kind("null")] })
}

pub(super) fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

fn pair(first: Value, second: Value) -> Value {
    json!({ "type": "array", "prefixItems": [first, second], "minItems": 2, "maxItems": 2 })
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}
