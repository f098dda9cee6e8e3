//! One method of one route, as OpenAPI describes it.

use serde_json::{Value, json};

use super::named;

#[derive(Clone)]
#[must_use]
pub(super) struct Operation {
    pub method: &'static str,
    pub path: String,
    json: Value,
}

impl Operation {
    /// `route` is like `GET /healthz`. Any route can fail with a problem document.
    pub fn new(route: &str, id: &str, summary: &str) -> Self {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let method =
            ["get", "post", "delete"].into_iter().find(|it| it.eq_ignore_ascii_case(method)).expect("a method");
        let json = json!({ "operationId": id, "summary": summary, "parameters": [], "responses": {} });
        let problem = || [("application/problem+json", named("Problem"))];
        Self { method, path: path.to_owned(), json }.gives("4XX", "The request is at fault", problem()).gives(
            "5XX",
            "The server or an engine is at fault",
            problem(),
        )
    }

    pub fn tag(mut self, tag: &str) -> Self {
        self.json["tags"] = json!([tag]);
        self
    }

    pub fn without_a_key(mut self) -> Self {
        self.json["security"] = json!([]);
        self
    }

    /// `place` is `path`, `query` or `header`.
    pub fn takes(mut self, index: &str, parameter: Parameter) -> Self {
        let Parameter { name, description, is_required, schema } = parameter;
        let mut json = json!({ "name": name, "in": index, "description": description, "required": is_required });
        match schema.get("contentSchema") {
            Some(schema) => json["content"] = json!({ "application/json": { "schema": schema } }),
            None => json["schema"] = schema,
        }
        self.json["parameters"].as_array_mut().expect("a list").push(json);
        self
    }

    pub fn body(mut self, schema: Value, example: Value) -> Self {
        let content = json!({ "application/json": { "schema": schema, "example": example } });
        self.json["requestBody"] = json!({ "required": true, "content": content });
        self
    }

    pub fn with_optional_body(mut self) -> Self {
        self.json["requestBody"]["required"] = false.into();
        self
    }

    /// The parameters in the URL of a GET, or in the form of a POST.
    pub fn form(mut self, parameters: &[Parameter]) -> Self {
        if self.method == "get" {
            return parameters.iter().fold(self, |operation, parameter| operation.takes("query", parameter.clone()));
        }
        let mut schema = json!({ "type": "object", "properties": {} });
        for parameter in parameters {
            schema["properties"][parameter.name] = parameter.schema.clone();
            schema["properties"][parameter.name]["description"] = parameter.description.into();
        }
        let required: Vec<_> = parameters.iter().filter(|it| it.is_required).map(|it| it.name).collect();
        schema["required"] = json!(required);
        let content = json!({ "application/x-www-form-urlencoded": { "schema": schema } });
        self.json["requestBody"] = json!({ "required": !required.is_empty(), "content": content });
        self
    }

    /// Adds to the media types that the status already has.
    pub fn gives<'a>(
        mut self,
        status: &str,
        meaning: &str,
        bodies: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Self {
        let response = &mut self.json["responses"][status];
        response["description"] = meaning.into();
        bodies
            .into_iter()
            .for_each(|(media_type, schema)| response["content"][media_type] = json!({ "schema": schema }));
        self
    }

    pub fn gives_json(self, status: &str, meaning: &str, schema: Value) -> Self {
        self.gives(status, meaning, [("application/json", schema)])
    }

    pub fn with_header(mut self, status: &str, name: &str, meaning: &str) -> Self {
        let header = json!({ "description": meaning, "schema": { "type": "string" } });
        self.json["responses"][status]["headers"][name] = header;
        self
    }

    pub fn into_json(mut self) -> Value {
        self.json["responses"].sort_all_objects();
        self.json
    }
}

#[derive(Clone)]
pub(super) struct Parameter {
    name: &'static str,
    description: &'static str,
    is_required: bool,
    schema: Value,
}

impl Parameter {
    pub fn needed(self) -> Self {
        Self { is_required: true, ..self }
    }
}

pub(super) fn optional(name: &'static str, description: &'static str, schema: Value) -> Parameter {
    Parameter { name, description, is_required: false, schema }
}

pub(super) fn required(name: &'static str, description: &'static str, schema: Value) -> Parameter {
    optional(name, description, schema).needed()
}

pub(super) fn text(example: &str) -> Value {
    json!({ "type": "string", "examples": [example] })
}

/// A parameter whose text is JSON.
pub(super) fn json_text(schema: &str) -> Value {
    json!({ "contentSchema": named(schema) })
}

pub(super) fn kind(name: &str) -> Value {
    json!({ "type": name })
}

pub(super) fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}
