//! The `/analysisql` route. The views kept in MySQL are tested in `tests/conformance/analysisql.py`.

use serde_json::{Value, json};

use crate::harness::{Project, SALES_VIEW, Server};

fn ask(server: &Server, query: &str, key: Option<&str>, request: &impl ToString) -> Value {
    let bearer = key.map(|key| format!("Bearer {key}"));
    let headers: Vec<_> = bearer.iter().map(|bearer| ("Authorization", bearer.as_str())).collect();
    let reply = server.send("POST", &format!("/analysisql{query}"), &headers, &request.to_string());
    let body = reply.json();
    assert_eq!(reply.status, 200, "{body}");
    assert!(body.as_object().unwrap().keys().eq(["sessionId", "code", "msg", "rows"]), "{body}");
    body
}

fn revenue(more: Value) -> Value {
    let interval = json!({ "start": "2024-03-01 00:00:00", "end": "2024-03-02 23:59:59" });
    let mut request =
        json!({ "sessionId": "s1", "type": "query", "topic": "sales", "interval": interval, "metric": "revenue" });
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

#[test]
fn rows_come_in_both_forms() {
    let project = Project::sales();
    let server = project.write("views/sales.yaml", format!("{SALES_VIEW}timezone: Asia/Shanghai")).serve();
    let daily = revenue(json!({ "granularity": { "data": 1, "unit": "d" }, "groups": ["customer"], "unknown": 1 }));
    let rows = json!([
        { "timeBucket": "2024-03-01 00:00:00", "customer": "acme", "revenue": 10 },
        { "timeBucket": "2024-03-02 00:00:00", "customer": "acme", "revenue": 20 },
        { "timeBucket": "2024-03-02 00:00:00", "customer": "bolt", "revenue": 300 },
    ]);
    assert_eq!(ask(&server, "", None, &daily), json!({ "sessionId": "s1", "code": 200, "msg": null, "rows": rows }));

    let orders = json!([{ "name": "timeBucket", "sort": "asc" }]);
    let whole = revenue(json!({ "metric": "per_order", "groups": ["city"], "orders": orders, "limit": 1 }));
    let columns = json!([
        { "name": "timeBucket", "type": "long", "value": 1_709_222_400_000_i64 },
        { "name": "city", "type": "string", "value": "Oslo" },
        { "name": "per_order", "type": "double", "value": 155.0 },
    ]);
    assert_eq!(ask(&server, "?rows=typed", None, &whole)["rows"], json!([{ "columns": columns }]));
}

#[test]
fn listings_have_their_old_columns() {
    let project = Project::sales();
    let server = project.serve();
    for (kind, first) in [
        ("getTopics", json!({ "topic": "sales", "alias": null, "desc": null })),
        ("getDimentions", json!({ "name": "customer", "alias": null, "desc": null })),
        ("getMetrics", json!({ "name": "orders", "alias": null, "desc": null, "rule": "count(*)" })),
        ("getDimentionValues", json!({ "value": "Lima" })),
    ] {
        let answer = ask(&server, "", None, &json!({ "type": kind, "topic": "sales", "dimension": "city" }));
        assert_eq!(answer["rows"][0], first);
        assert!(uuid::Uuid::parse_str(answer["sessionId"].as_str().unwrap()).is_ok());
    }
}

#[test]
fn errors_and_warnings_are_in_the_body() {
    let project = Project::sales();
    project.config("limits: { body: 2000 }").write("views/sales.yaml", format!("{SALES_VIEW}    since: 2024-03-02"));
    let server = project.serve();
    let nobody = json!({ "operator": "eq", "name": "customer", "value": "O'Hare" });
    for (query, request, code, words) in [
        ("", revenue(json!({ "where": nobody })).to_string(), 200, "partial_coverage"),
        ("", revenue(json!({ "topic": "sale" })).to_string(), 404, "did you mean \"sales\""),
        ("", revenue(json!({ "metric": "profit" })).to_string(), 400, "profit"),
        ("?rows=flat", revenue(json!({})).to_string(), 400, "typed"),
        ("", "{".to_owned(), 400, "JSON"),
        ("", "[]".to_owned(), 400, "object"),
        ("", " ".repeat(2001), 413, "limits.body"),
    ] {
        let answer = ask(&server, query, None, &request);
        assert_eq!((&answer["code"], &answer["rows"]), (&json!(code), &Value::Null), "{answer}");
        assert!(answer["msg"].as_str().unwrap().contains(words), "{answer}");
    }
}

#[test]
fn keys_and_restrict_hold() {
    let project = Project::sales();
    project.write("views/sales.yaml", format!("{SALES_VIEW}restrict: {{ customer: customer }}")).config(
        "auth:
  keys:
    - { name: acme, key: key-of-acme-0123456789, attributes: { customer: [acme] } }
    - { name: bolt, key: key-of-bolt-0123456789, attributes: { customer: [bolt] } }
    - { name: bare, key: key-of-bare-0123456789 }
    - { name: away, key: key-of-away-0123456789, topics: [other], attributes: { customer: [acme] } }",
    );
    let server = project.serve();
    let by = |name: &str, request: &Value| ask(&server, "", Some(&format!("key-of-{name}-0123456789")), request);
    let total = revenue(json!({}));
    assert_eq!(by("acme", &total)["rows"][0]["revenue"], 30);
    assert_eq!(by("bolt", &total)["rows"][0]["revenue"], 300);
    let values = json!({ "type": "getDimensionValues", "topic": "sales", "dimension": "customer" });
    assert_eq!(by("acme", &values)["rows"], json!([{ "value": "acme" }]));
    assert_eq!(by("acme", &json!({ "type": "getMetrics", "topic": "sales" }))["rows"][0]["rule"], Value::Null);
    let refusals = [ask(&server, "", None, &total), by("none", &total), by("bare", &total), by("away", &total)];
    for (answer, code) in refusals.iter().zip([401, 401, 403, 403]) {
        assert_eq!(json!([answer["sessionId"], answer["code"], answer["rows"]]), json!(["s1", code, null]));
    }

    project.sql("DROP TABLE sales");
    let failure = by("acme", &revenue(json!({ "metric": "orders" })));
    assert!(failure["code"] == 502 && !failure.to_string().contains("no such table"), "{failure}");
}

#[test]
fn a_page_on_another_site_is_refused() {
    let project = Project::sales();
    let headers = [("Origin", "https://other.example"), ("Sec-Fetch-Site", "cross-site")];
    let answer = project.serve().send("POST", "/analysisql", &headers, &revenue(json!({})).to_string()).json();
    assert_eq!((&answer["code"], &answer["rows"]), (&json!(403), &Value::Null), "{answer}");
}

#[test]
fn until_the_tables_are_read_no_topic_is_unknown_and_no_list_is_whole() {
    let project = Project::sales();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let source = format!("  metadata: {{ engine: mysql, url: 'mysql://{closed}/aql' }}");
    let server = project.config(&format!("{source}\nanalysisql: {{ source: metadata }}")).serve();
    let (topics, other) = (json!({ "type": "getTopics" }), revenue(json!({ "topic": "other" })));
    assert_eq!(server.query(&revenue(json!({}))).rows(), json!([[330]]));
    for request in [&topics, &other] {
        assert_eq!(server.query(request).problem(), (503, "engine_unavailable".into()));
    }
    project.config(&source);
    server.send("POST", "/v1/reload", &[], "");
    assert_eq!([&topics, &other].map(|request| server.query(request).status), [200, 404]);
}
