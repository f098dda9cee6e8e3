//! `/openapi.json` and `/schemas/`. They describe the program and none of its data, so they need no key.

mod answers;
mod operation;
mod paths;
mod prometheus;

use std::sync::LazyLock;

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Routes;
use super::auth::CallerJson;
use crate::dsl::{JobRequest, PurgeRequest, Request};
use crate::error::{Error, Result, unknown};
use crate::format::Heading;
use crate::job::Job;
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
    let place = files.iter().position(|known| *known == file).ok_or_else(absent)?;
    Ok(Json(Subject::ALL[place].schema()))
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut generator = settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
    generator.subschema_for::<Request>();
    generator.subschema_for::<JobRequest>();
    generator.subschema_for::<PurgeRequest>();
    generator.subschema_for::<Heading>();
    generator.subschema_for::<Job>();
    generator.subschema_for::<CallerJson>();
    let mut schemas = generator.take_definitions(true);
    schemas.insert("JobWithLink".to_owned(), answers::with_link(schemas["Job"].clone()));
    schemas.extend(answers::schemas().into_iter().map(|(name, schema)| (name.to_owned(), schema)));

    let mut paths = Map::new();
    for operation in paths::operations() {
        let (path, method) = (operation.path.clone(), operation.method);
        paths.entry(path).or_insert_with(|| json!({}))[method] = operation.into_json();
    }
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
