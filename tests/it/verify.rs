//! `metricgate verify` finds each way in which a rollup drifts.

use serde_json::{Value, json};

use crate::harness::Project;

/// A sale each hour from 1 to 10 March 2024, the later the larger.
const ROWS: &str = "
    CREATE TABLE sales AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 240)
    SELECT datetime('2024-03-01', i || ' hours') AS at, IIF(i % 2, 'Oslo', 'Lima') AS city, 1000 + i AS amount FROM n;
    CREATE TABLE daily AS SELECT date(at) AS day, city, count(*) AS n, sum(amount) AS amount FROM sales GROUP BY 1, 2;";
const VIEW: &str = "topic: sales
dimensions: { city: {} }
metrics: { orders: { type: integer, merge: sum }, revenue: { type: integer, merge: sum } }
tables:
  raw:
    { source: main, from: sales, time: { column: at, type: instant }, granularity: 1h, since: 2024-03-01, until: 2024-03-11,
      dimensions: [city], metrics: { orders: count(*), revenue: sum(amount) } }
  daily:
    { source: main, from: daily, time: { column: day, type: date }, granularity: 1d, since: 2024-03-01, until: 2024-03-11,
      dimensions: [city], metrics: { orders: sum(n), revenue: sum(amount) } }
";

fn planted(fault: &str) -> Project {
    let project = Project::new();
    project.sql(ROWS).sql(fault).write("views/sales.yaml", VIEW);
    project
}

/// Each difference as its table, its metric, and each bucket's day and size.
fn differences(project: &Project, more: &[&str]) -> Value {
    let ran = project.run(&[&["verify", "--format", "json"], more].concat());
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let found = report["differences"].as_array().unwrap();
    assert!(ran.code == i32::from(!found.is_empty()) && report["compared"] != 0, "{ran:?}");
    let bucket = |bucket: &Value| (bucket["start"].as_str().unwrap()[8..10].to_owned(), bucket["difference"].clone());
    let buckets = |it: &Value| it["buckets"].as_array().unwrap().iter().map(bucket).collect::<Value>();
    found.iter().map(|it| json!([it["table"], it["metric"], buckets(it)])).collect()
}

#[test]
fn a_true_rollup_has_no_difference() {
    assert_eq!(differences(&planted(""), &[]), json!([]));
}

#[test]
fn a_failed_nightly_job() {
    let project = planted("DELETE FROM daily WHERE day = '2024-03-02'");
    assert_eq!(
        differences(&project, &[]),
        json!([["daily", null, {}], ["daily", "orders", { "02": -24.0 }], ["daily", "revenue", { "02": -24852.0 }]])
    );
    assert_eq!(differences(&project, &["sales", "--start", "2024-03-03"]), json!([]));
    assert!(project.run(&["verify"]).out.contains("2024-03-02T00:00:00+00:00  nothing against 24 (-24, -100.00%)"));
}

#[test]
fn rows_filed_under_the_wrong_value() {
    let project = planted("UPDATE daily SET city = 'Bergen' WHERE day = '2024-03-02' AND city = 'Oslo'");
    let ran = project.run(&["verify"]);
    assert!(ran.code == 1 && ran.out.contains("orders by city in daily differs"), "{ran:?}");
    assert!(ran.out.contains("2024-03-02T00:00:00+00:00  Oslo  nothing against"), "{ran:?}");
}

#[test]
fn a_finer_table_may_keep_fewer_days() {
    let project = planted("DELETE FROM sales WHERE at < '2024-03-04 12:00'");
    project.write("views/sales.yaml", VIEW.replace("since: 2024-03-01, ", ""));
    assert_eq!(differences(&project, &[]), json!([]));
}

#[test]
fn a_day_loaded_twice() {
    let project = planted("INSERT INTO daily SELECT * FROM daily WHERE day = '2024-03-02'");
    assert_eq!(
        differences(&project, &[]),
        json!([["daily", "orders", { "02": 24.0 }], ["daily", "revenue", { "02": 24852.0 }]])
    );
}

#[test]
fn a_rollup_cut_in_the_wrong_zone() {
    let project = planted(
        "DELETE FROM daily; INSERT INTO daily SELECT date(at, '8 hours'), city, count(*), sum(amount) FROM sales GROUP BY 1, 2",
    );
    let range = ["--start", "2024-03-02", "--end", "2024-03-03"];
    assert_eq!(differences(&project, &range), json!([["daily", "revenue", { "02": -192.0, "03": -192.0 }]]));
    assert_eq!(differences(&project, &[&range[..], &["--tolerance", "1%"]].concat()), json!([]));
}

#[test]
fn two_rules_for_one_metric() {
    let project = planted("");
    project.write("views/sales.yaml", VIEW.replace("count(*)", "count(*) FILTER (WHERE amount < 1230)"));
    assert_eq!(differences(&project, &[]), json!([["daily", "orders", { "10": 10.0 }]]));
}

#[test]
fn rows_that_begin_or_end_where_the_view_does_not_say() {
    let ran = planted("DELETE FROM sales WHERE at < '2024-03-04'; DELETE FROM daily WHERE day > '2024-03-08'")
        .run(&["verify"]);
    let raw =
        "raw is said to hold time from 2024-03-01T00:00:00+00:00, but its first row is at 2024-03-04T00:00:00+00:00";
    let daily =
        "daily is to hold time until 2024-03-11T00:00:00+00:00, but its last row is at 2024-03-08T00:00:00+00:00";
    assert!(ran.code == 1 && ran.out.contains(raw) && ran.out.contains(daily), "{ran:?}");
}
