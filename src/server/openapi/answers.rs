//! The schema of a plan, which is written straight to JSON, and so has no type to derive one from.

use serde_json::{Value, json};

use super::named;
use super::operation::{kind, list};

pub(super) fn plan() -> Value {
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

/// A key that ends in `?` may be absent.
fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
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

fn names() -> Value {
    list(kind("string"))
}

fn or_null(schema: Value) -> Value {
    json!({ "anyOf": [schema, kind("null")] })
}

fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}
