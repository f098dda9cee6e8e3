//! Each limit lets its value pass, and refuses one more by name.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Project, Reply, SALES_VIEW, Server, march};

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, setting: &str) {
    assert_eq!(reply.problem(), (status, "limit_exceeded".into()), "{}", reply.text());
    assert!(reply.text().contains(&format!("limits.{setting}")), "{}", reply.text());
}

/// The server cannot map more than this many kilobytes of data, so a refusal that comes after the allocation ends it.
fn capped(project: &Project) -> Server {
    let mut command = std::process::Command::new("sh");
    let script = "ulimit -d 1500000; exec \"$0\" serve --listen 127.0.0.1:0";
    command.args(["-c", script, env!("CARGO_BIN_EXE_metricgate")]).current_dir(project.path("")).env_remove("RUST_LOG");
    Server::start(command)
}

#[test]
fn the_default_limits_on_a_request() {
    let project = Project::sales();
    let server = capped(&project);
    let padded = |bytes: usize| {
        let request = march(json!({})).to_string();
        server.send("POST", "/v1/query", &[], &(" ".repeat(bytes - request.len()) + &request))
    };
    assert_eq!(padded(1 << 20).rows(), json!([[735]]));
    assert_refused(&padded((1 << 20) + 1), 413, "body");

    let oslo = json!({ "operator": "eq", "name": "city", "value": "Oslo" });
    let nested = |depth| (1..depth).fold(oslo.clone(), |inner, _| json!({ "operator": "and", "filters": [inner] }));
    assert_eq!(server.query(&march(json!({ "where": nested(32) }))).rows(), json!([[310]]));
    assert_refused(&server.query(&march(json!({ "where": nested(33) }))), 422, "filter_depth");
    assert_refused(&server.send("POST", "/v1/query", &[], &"[".repeat(500_000)), 422, "filter_depth");

    let cities = |count: usize| (1..count).map(|number| format!("c{number}")).chain(["Oslo".into()]);
    let listed =
        |count| json!({ "where": { "operator": "in", "name": "city", "values": cities(count).collect::<Value>() } });
    assert_eq!(server.query(&march(listed(50_000))).rows(), json!([[310]]));
    assert_refused(&server.query(&march(listed(50_001))), 422, "filter_values");

    let equals = cities(15_000).map(|city| json!({ "operator": "eq", "name": "city", "value": city }));
    let any = json!({ "where": { "operator": "or", "filters": equals.collect::<Value>() } });
    assert_eq!(server.query(&march(any)).rows(), json!([[310]]));
}

#[test]
fn buckets_are_counted_before_fill_and_window_make_them() {
    let project = Project::sales();
    let server = capped(&project);
    let seconds = |count: i64, more: Value| {
        let mut request = march(more);
        request["interval"] = json!({ "start": 1_709_251_200, "until": 1_709_251_200 + count });
        request["granularity"] = json!("1s");
        server.query(&request)
    };
    assert_eq!(seconds(1_000_000, json!({})).rows().as_array().unwrap().len(), 5);
    assert_refused(&seconds(1_000_001, json!({})), 422, "buckets");
    assert_refused(&seconds(1_000_000, json!({ "groups": ["city"], "fill": "zero" })), 422, "rows");
    assert_refused(&seconds(1_000_000, json!({ "groups": ["city"], "window": "cumulative" })), 422, "rows");
    assert_refused(&seconds(10, json!({ "window": { "rolling": 1_000_000 } })), 422, "buckets");
}

#[test]
fn work_that_no_timeout_could_interrupt_is_refused() {
    let project = Project::sales();
    let server = capped(&project);
    let any = |count, test: &Value| json!({ "operator": "or", "filters": vec![test; count] });
    let folded =
        |count| json!({ "operator": "regex", "name": "city", "pattern": format!("(?i){}", r"\p{Lu}?".repeat(count)) });
    assert_eq!(server.query(&march(json!({ "where": any(2, &folded(10)) }))).status, 200);
    for (request, says) in [
        (json!({ "where": folded(21) }), "may hold 20 classes"),
        (json!({ "where": any(21, &folded(1)) }), "may hold 20 classes"),
        (json!({ "granularity": "87659h" }), "may be 10 years long"),
    ] {
        let text = server.query(&march(request)).text();
        assert!(text.contains(says), "{text}");
    }
}

#[test]
fn a_long_having_stops_at_the_timeout_and_gives_its_memory_back() {
    let project = Project::sales();
    let server = project.config("limits: { timeout: 1s }").serve();
    let tests = vec![json!({ "operator": "gt", "name": "revenue", "value": 1000 }); 10_000];
    let having = json!({ "operator": "or", "filters": tests });
    let reply = server.query(&march(json!({ "granularity": "5s", "fill": "zero", "having": having })));
    assert_eq!(reply.problem(), (504, "timeout".into()));
    crate::harness::eventually("the work has stopped", || (server.metric("in_flight_bytes") == 0).then_some(()));
}

#[test]
fn the_limits_on_an_answer() {
    let project = Project::sales();
    let (four_rows, cut) = (
        json!({ "groups": ["city"] }),
        json!({ "groups": ["city"], "metrics": ["per_order"], "limit": 1, "orders": [{ "name": "per_order" }] }),
    );
    for (setting, request) in [("rows", four_rows), ("fetched_rows", cut)] {
        let ask =
            |most| project.config(&format!("limits: {{ {setting}: {most} }}")).serve().query(&march(request.clone()));
        assert_eq!(ask(4).status, 200);
        assert_refused(&ask(3), 422, setting);
    }
    let server = project.config("limits: { memory: 100KB }").serve();
    assert_eq!(server.query(&march(json!({ "granularity": "1d", "fill": "zero" }))).status, 200);
    assert_refused(&server.query(&march(json!({ "granularity": "1m", "fill": "zero" }))), 422, "memory");
    project.sql("UPDATE sales SET city = hex(zeroblob(2000))");
    for analysis in [json!({ "fill": "zero" }), json!({ "window": "cumulative" })] {
        let mut request = march(analysis);
        (request["granularity"], request["groups"]) = (json!("1d"), json!(["city"]));
        assert_refused(&server.query(&request), 422, "memory");
    }
    assert_eq!(server.metric("in_flight_bytes"), 0);
}

#[test]
fn the_ten_busiest_of_a_million_are_found_by_the_engine() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE sales AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
         SELECT datetime('2024-03-01 18:00', (i % 31) || ' days') AS at, 'c' || i AS city, i AS amount FROM n",
    );
    // Cheaper, but it lacks the ragged start, and a ranking cannot be put together from two tables' best.
    let daily = "  daily: { source: main, from: absent, time: { column: at, type: date }, granularity: 1d, dimensions: [city], metrics: { revenue: sum(amount) } }";
    project.write("views/sales.yaml", format!("{SALES_VIEW}{daily}"));
    let interval = json!({ "start": "2024-03-01 12:00", "end": "2024-03-31" });
    let ranking = json!({ "interval": interval, "groups": ["city"], "orders": [{ "name": "revenue", "sort": "desc" }], "limit": 10 });
    let rows = project.config("limits: { fetched_rows: 10 }").serve().query(&march(ranking)).rows();
    assert_eq!((&rows[0], &rows[9]), (&json!(["c1000000", 1_000_000]), &json!(["c999991", 999_991])));

    let top = json!({ "interval": interval, "granularity": "12h", "groups": ["city"], "top": { "n": 10, "by": "revenue", "other": true } });
    let rows = project.config("limits: { fetched_rows: 51 }").serve().query(&march(top)).rows();
    assert_eq!(rows.as_array().unwrap().iter().map(|row| row[3].as_i64().unwrap()).sum::<i64>(), 500_000_500_000);
}

#[test]
fn an_endless_result_is_refused_while_it_arrives() {
    let project = Project::sales();
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 0, 'c' || i, i FROM n CROSS JOIN (SELECT $COLUMNS, 1 AS $METRIC FROM sales WHERE $WHERE GROUP BY $GROUPS)";
    let view = SALES_VIEW.replace("sum(amount)", "{ template: endless.sql }");
    project.write("views/sales.yaml", view).write("sql-templates/endless.sql", rows);
    assert_refused(&capped(&project).query(&march(json!({ "groups": ["city"] }))), 422, "rows");
}

#[test]
fn a_client_that_is_idle_or_slow_is_let_go() {
    let project = Project::sales();
    let server = project.config("limits: { client_timeout: 1s }").serve();
    let [mut idle, mut slow] = [(); 2].map(|()| TcpStream::connect(&server.address).unwrap());
    slow.write_all(b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{").unwrap();
    assert_refused(&Reply::read(slow), 408, "client_timeout");
    idle.read_to_end(&mut Vec::new()).unwrap();
}
