//! Overload, failover, reload and shutdown.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{Project, Reply, SALES_VIEW, Server, eventually, march};

const RUNNING: &str = r#"statements_running{source="slow"}"#;
const WAITING: &str = r#"statements_waiting{source="slow"}"#;

/// Also has the topic `slow`, on a source of its own, which counts to `steps` for each statement.
fn with_slow_topic(steps: &str, source: &str, more: &str) -> Project {
    let project = Project::sales();
    let count = format!(
        "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {steps}) SELECT count(*) FROM n)"
    );
    let view = SALES_VIEW.replace("topic: sales", "topic: slow").replace("source: main", "source: slow");
    project.write("views/slow.yaml", view.replace("sum(amount)", &format!("'sum(amount) + 0 * {count}'")));
    project.config(&format!("  slow: {{ engine: sqlite, path: data.sqlite, {source} }}\n{more}"));
    project
}

fn with_endless_topic(source: &str, more: &str) -> Project {
    with_slow_topic("-1", source, more)
}

/// Requests with different days need different statements.
fn slow(last_day: u8) -> Value {
    march(json!({ "topic": "slow", "interval": { "start": "2024-03-01", "end": format!("2024-03-{last_day:02}") } }))
}

fn begin(server: &Server, request: &Value) -> TcpStream {
    server.begin("POST", "/v1/query", &[], &request.to_string())
}

#[track_caller]
fn await_metric(server: &Server, name: &str, value: u64) {
    eventually(&format!("{name} is {value}"), || (server.metric(name) == value).then_some(()));
}

#[test]
fn a_full_source_refuses_at_once_and_delays_no_other() {
    let project = with_endless_topic("max_statements: 1, max_queued: 1, queue_timeout: 60s", "");
    let server = project.serve();
    let clients = [begin(&server, &slow(10)), begin(&server, &slow(11))];
    await_metric(&server, WAITING, 1);
    let refused = server.query(&slow(12));
    assert_eq!((refused.problem(), refused.header("retry-after")), ((429, "overloaded".into()), Some("1")));
    assert_eq!(server.query(&march(json!({}))).rows(), json!([[735]]));
    drop(clients);
    await_metric(&server, RUNNING, 0);
}

#[test]
fn identical_statements_run_once_until_the_last_caller_leaves() {
    let project = with_endless_topic("", "");
    let server = project.serve_with(("RUST_LOG", "metricgate=debug"));
    let mut clients: Vec<_> = (0..5).map(|_| begin(&server, &slow(10))).collect();
    eventually("all have arrived", || (server.log().matches("a statement is needed").count() == 5).then_some(()));
    assert_eq!(server.metric(RUNNING), 1);
    clients.drain(..4);
    await_metric(&server, r#"requests_total{route="/v1/query",status="499"}"#, 4);
    assert_eq!(server.metric(RUNNING), 1);
    drop(clients);
    await_metric(&server, RUNNING, 0);
}

#[test]
fn a_timeout_ends_the_statement() {
    for (source, more, setting) in
        [("", "limits: { timeout: 1s }", "limits.timeout"), ("query_timeout: 1s", "", "query_timeout")]
    {
        let project = with_endless_topic(source, more);
        let server = project.serve();
        let reply = server.query(&slow(10));
        assert!(reply.problem() == (504, "timeout".into()) && reply.text().contains(setting), "{}", reply.text());
        await_metric(&server, RUNNING, 0);
    }
}

#[test]
fn when_one_part_fails_the_rest_are_cancelled() {
    let project = with_endless_topic("", "");
    let view = std::fs::read_to_string(project.path("views/slow.yaml")).unwrap();
    let server = project
        .write("views/slow.yaml", view.replace("orders: count(*)", "orders: { sql: count(nothing), source: main }"))
        .serve();
    assert_eq!(
        server.query(&march(json!({ "topic": "slow", "metrics": ["per_order"] }))).problem(),
        (502, "engine_error".into())
    );
    await_metric(&server, RUNNING, 0);
}

#[test]
fn another_table_answers_for_an_unreachable_source_only_if_it_is_as_exact() {
    let project = Project::sales();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.config(&format!("  away: {{ engine: clickhouse, url: 'http://{closed}', replicas: ['http://{closed}'] }}"));
    let daily = "  daily: { source: away, from: daily, time: { column: day, type: date }, granularity: 1d, metrics: { revenue: sum(amount) } }";
    let server = project.write("views/sales.yaml", format!("{SALES_VIEW}    since: 2024-03-01\n{daily}")).serve();

    let reply = server.query(&march(json!({ "strict": true })));
    assert_eq!((reply.rows(), reply.header("x-warnings")), (json!([[735]]), Some("fallback")));
    assert_eq!(server.metric(r#"source_up{source="away"}"#), 0);
    let earlier = march(json!({ "interval": { "start": "2024-02-01", "end": "2024-03-31" } }));
    assert_eq!(server.query(&earlier).problem(), (503, "engine_unavailable".into()));
}

#[test]
fn an_edit_is_served_with_no_request_dropped_and_a_broken_one_is_not() {
    let project = Project::sales();
    let (server, is_done) = (project.serve(), AtomicBool::new(false));
    let revenue = || server.query(&march(json!({}))).rows()[0][0].as_i64().unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                assert!([735, 1470].contains(&revenue()));
            }
        });
        project.write("views/sales.yaml", SALES_VIEW.replace("sum(amount)", "sum(2 * amount)"));
        eventually("the edit is served", || (revenue() == 1470).then_some(()));
        is_done.store(true, Ordering::Relaxed);
    });

    project.write("views/sales.yaml", SALES_VIEW.replace("granularity", "granularty"));
    eventually("the fault is logged", || server.log().contains("sales.yaml:12").then_some(()));
    let asked = server.send("POST", "/v1/reload", &[], "");
    assert!(asked.status == 422 && asked.text().contains("granularity"), "{}", asked.text());
    assert_eq!(revenue(), 1470);
}

#[test]
fn sighup_reloads() {
    let project = Project::sales();
    let server = project.serve();
    server.signal("HUP");
    await_metric(&server, r#"reloads_total{result="ok"}"#, 1);
}

#[test]
fn sigterm_lets_a_running_request_finish() {
    let project = with_slow_topic("3000000", "", "");
    let mut server = project.serve_with(("RUST_LOG", "metricgate=debug"));
    let client = begin(&server, &slow(10));
    eventually("it runs", || server.log().contains("statement").then_some(()));
    server.signal("TERM");
    assert_eq!(Reply::read(client).rows(), json!([[735]]));
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn sigterm_cancels_a_request_that_will_not_finish() {
    let project = with_endless_topic("", "");
    let mut server = project.serve();
    let client = begin(&server, &slow(10));
    await_metric(&server, RUNNING, 1);
    server.signal("TERM");
    assert_eq!(Reply::read(client).problem(), (503, "overloaded".into()));
    assert!(eventually("it ends", || server.process.try_wait().unwrap()).success());
}
