//! The cache changes only an answer's age.

use serde_json::{Value, json};

use crate::harness::{Project, eventually, march};

#[test]
fn totals_are_those_of_the_rows_however_old_each_is() {
    let by_city = |more: Value| {
        let mut request = march(more);
        request["groups"] = json!(["city"]);
        request
    };
    let ranked = json!([{ "name": "revenue", "sort": "desc" }]);
    for shape in [json!({}), json!({ "orders": ranked, "limit": 9 }), json!({ "top": { "n": 1, "other": true } })] {
        let project = Project::sales();
        let (server, mut request) = (project.serve(), by_city(shape));
        assert_eq!(server.query(&request).status, 200);
        project.sql("UPDATE sales SET amount = amount + 1");
        request["totals"] = json!(true);
        let answer = server.query(&request).json();
        let sum: i64 = answer["rows"].as_array().unwrap().iter().map(|row| row["revenue"].as_i64().unwrap()).sum();
        assert_eq!(answer["totals"]["revenue"], sum, "{request}");
    }
}

#[test]
fn no_cache_replaces_every_form_of_the_result() {
    let project = Project::sales();
    let server = project.serve();
    let all = march(json!({ "groups": ["customer"], "orders": [{ "name": "revenue", "sort": "desc" }] }));
    let mut best = all.clone();
    best["limit"] = json!(1);
    for (amount, refreshed) in [(1_000, &best), (2_000, &all)] {
        assert!([&best, &all].iter().all(|request| server.query(request).status == 200));
        project.sql(&format!("UPDATE sales SET amount = {amount} WHERE customer = 'acme'"));
        server.send("POST", "/v1/query", &[("Cache-Control", "no-cache")], &refreshed.to_string());
        for request in [&best, &all] {
            assert_eq!(server.query(request).rows()[0], json!(["acme", 3 * amount]), "{request}");
        }
    }
}

#[test]
fn a_ranking_that_works_cold_works_when_some_of_its_time_is_cached() {
    let project = Project::sales();
    let server = project.config("limits: { fetched_rows: 2 }").serve();
    let first_day = json!({ "start": "2024-03-01", "end": "2024-03-01" });
    assert_eq!(
        server.query(&march(json!({ "granularity": "1d", "groups": ["city"], "interval": first_day }))).status,
        200
    );
    let orders = json!([{ "name": "revenue", "sort": "desc" }]);
    let best = server.query(&march(json!({ "granularity": "1d", "groups": ["city"], "orders": orders, "limit": 1 })));
    assert_eq!(best.rows(), json!([["2024-03-04T00:00:00+00:00", "Lima", 400]]));
}

#[test]
fn now_in_having_moves_on() {
    let project = Project::sales();
    let server = project.serve();
    let age =
        jiff::Timestamp::now().as_second() - "2024-03-04T00:00:00Z".parse::<jiff::Timestamp>().unwrap().as_second();
    let having = json!({ "operator": "lt", "name": "timeBucket", "value": format!("now-{}s", age + 2) });
    let request = march(json!({ "granularity": "1d", "having": having }));
    eventually("the last day has passed the bound", || (server.query(&request).rows()[2][1] == 405).then_some(()));
}
