//! `/openapi.json` and `/schemas/`. They describe the program and none of its data, so they need no key.

mod operation;
mod paths;
mod prometheus;

use std::cell::RefCell;
use std::sync::LazyLock;

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::Routes;
use crate::error::{Error, Problem, Result, unknown};
use crate::schema::Subject;

static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

pub(super) fn routes() -> Routes {
    Router::new().route("/openapi.json", get(async || Json(&*DOCUMENT))).route("/schemas/{file}", get(schema))
}

fn schema_files() -> [String; 3] {
    Subject::ALL.map(|subject| format!("{}.json", subject.name()))
}

async fn schema(Path(file): Path<String>) -> Result<Json<Schema>> {
    let files = schema_files();
    let absent = || Error::invalid(unknown("schema", &file, files.iter().map(String::as_str))).with_status(404);
    let index = files.iter().position(|known| *known == file).ok_or_else(absent)?;
    Ok(Json(Subject::ALL[index].schema()))
}

/// Derives the schemas of types, and keeps those that have a name for the document's components.
struct Schemas(RefCell<SchemaGenerator>);

impl Schemas {
    fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.definitions_path = "/components/schemas".into();
        Self(RefCell::new(settings.into_generator()))
    }

    fn of<T: JsonSchema>(&self) -> Value {
        self.0.borrow_mut().subschema_for::<T>().into()
    }
}

fn document() -> Value {
    let schemas = Schemas::new();
    // Every operation refers to it.
    schemas.of::<Problem<'_>>();
    let mut paths = Map::new();
    for operation in paths::operations(&schemas) {
        let (path, method) = (operation.path.clone(), operation.method);
        paths.entry(path).or_insert_with(|| json!({}))[method] = operation.into_json();
    }
    let schemas = schemas.0.into_inner().take_definitions(true);
    let bearer = "A key or a JSON Web Token. It is needed where the config has `auth`.";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "metricgate",
            "description": env!("CARGO_PKG_DESCRIPTION"),
            "version": env!("CARGO_PKG_VERSION"),
            "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
        },
        // Relative to this document, so that it holds behind a proxy that adds a prefix.
        "servers": [{ "url": "." }],
        "security": [{ "bearer": [] }, {}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer", "description": bearer } },
        },
    })
}

/// A reference to one of the document's schemas.
fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use regex::Regex;

    use super::*;

    fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    }

    /// A new route needs its line in `paths.rs`.
    #[test]
    fn the_document_has_every_route_and_no_other() {
        // axum lists its routes nowhere else.
        let routes = format!("{:?}", crate::server::routes()).replace("{*", "{");
        let mut served = captured(r#"RouteId\(\d+\): "(/[^"]*)""#, &routes);
        served.retain(|path| !path.contains("__private__"));
        let described: BTreeSet<_> = DOCUMENT["paths"].as_object().unwrap().keys().cloned().collect();
        assert_eq!(served.symmetric_difference(&described).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn every_schema_is_defined_and_used() {
        let defined: BTreeSet<_> = DOCUMENT["components"]["schemas"].as_object().unwrap().keys().cloned().collect();
        assert_eq!(captured(r##""#/components/schemas/([^"]+)""##, &DOCUMENT.to_string()), defined);
    }
}
