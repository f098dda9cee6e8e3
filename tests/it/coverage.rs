//! What a table holds comes from its rows.

use serde_json::{Value, json};

use crate::harness::{Project, Server, march};

/// One unit each `step` minutes, in the `hours` of each day from 1 to 14 March 2024.
fn rows(step: u32, hours: &str) -> String {
    format!(
        "CREATE TABLE raw AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + {step} FROM n LIMIT 14 * 1440 / {step})
         SELECT datetime('2024-03-01', i || ' minutes') AS at, 1 AS n FROM n WHERE i / 60 % 24 {hours};
         CREATE INDEX by_time ON raw (at);
         CREATE TABLE daily AS SELECT date(at) AS day, sum(n) AS n FROM raw GROUP BY day;"
    )
}

const ALL_DAY: &str = ">= 0";
const RAW: &str = "raw: { source: main, from: raw, time: { column: at, type: instant }, granularity: 1s";
const DAILY: &str = "daily: { source: main, from: daily, time: { column: day, type: date }, granularity: 1d";

fn project(sql: &str, tables: &[&str]) -> Project {
    let tables = tables.iter().map(|table| format!("  {table}, metrics: {{ revenue: sum(n), mean: avg(1) }} }}\n"));
    let metrics = "{ revenue: { type: integer, merge: sum }, mean: {} }";
    let project = Project::new();
    project
        .sql(sql)
        .write("views/sales.yaml", format!("topic: sales\nmetrics: {metrics}\ntables:\n{}", String::from_iter(tables)));
    project
}

fn days(first: u8, last: u8) -> Value {
    march(json!({ "interval": { "start": format!("2024-03-{first:02}"), "end": format!("2024-03-{last:02}") } }))
}

/// The sum, and from when until when each warning is, without the year.
fn ask(server: &Server, request: &Value) -> (i64, Vec<String>) {
    let answer = server.query(request).json();
    let time = |time: &Value| time.as_str().unwrap()[5..16].to_owned();
    let warnings = answer["meta"]["warnings"].as_array().unwrap_or_else(|| panic!("{answer}")).iter();
    let sum = answer["rows"].as_array().unwrap().iter().filter_map(|row| row["revenue"].as_i64()).sum();
    (sum, warnings.map(|warning| format!("{} {}", time(&warning["start"]), time(&warning["end"]))).collect())
}

fn missing(spans: &[&str]) -> Vec<String> {
    spans.iter().map(ToString::to_string).collect()
}

/// A small table is known from a sample, and a large one by seeking each day.
const STEPS: [(u32, i64); 2] = [(60, 24), (1, 1_440)];

#[test]
fn days_that_a_rollup_lacks_or_has_half_loaded_go_to_the_finer_table() {
    for (step, day) in STEPS {
        let faults = "DELETE FROM daily WHERE day IN ('2024-03-01', '2024-03-05') OR day > '2024-03-12';
                      UPDATE daily SET n = 1 WHERE day = '2024-03-12'";
        let project = project(&(rows(step, ALL_DAY) + faults), &[RAW, DAILY]);
        assert_eq!(ask(&project.serve(), &days(1, 14)), (14 * day, missing(&[])));
    }
}

#[test]
fn a_rollups_newest_granule_counts_where_no_finer_table_can_stand_in() {
    let project = project(&(rows(60, ALL_DAY) + "DELETE FROM raw WHERE at < '2024-03-10'"), &[RAW, DAILY]);
    let server = project.serve();
    let mut mean = days(1, 14);
    mean["metrics"] = json!(["mean"]);
    assert_eq!(ask(&server, &mean).1, missing(&[]));
}

#[test]
fn a_day_that_a_table_has_only_a_part_of_goes_to_one_that_has_it_all() {
    for (step, day) in STEPS {
        let expired = rows(step, ALL_DAY) + "DELETE FROM raw WHERE at < '2024-03-14 15:00'";
        for tables in [[RAW, DAILY], [&format!("{RAW}, priority: 1"), DAILY]] {
            assert_eq!(ask(&project(&expired, &tables).serve(), &days(1, 14)), (14 * day, missing(&[])));
        }
        let outage = "CREATE TABLE hourly AS SELECT substr(at, 1, 14) || '00:00' AS at, sum(n) AS n FROM raw
                      WHERE at NOT BETWEEN '2024-03-04 10:00' AND '2024-03-06 03:00'
                        AND at NOT BETWEEN '2024-03-09 06:00' AND '2024-03-10 20:00' GROUP BY 1";
        let hourly = RAW.replace("raw", "hourly").replace("1s", "1h");
        let project = project(&(rows(step, ALL_DAY) + outage), &[RAW, &hourly]);
        assert_eq!(ask(&project.serve(), &days(1, 14)), (14 * day, missing(&[])));
    }
}

#[test]
fn time_that_no_table_has_rows_for_is_named() {
    for (step, day) in STEPS {
        let faults =
            "DELETE FROM raw WHERE at < '2024-03-02 06:00' OR date(at) = '2024-03-07' OR at >= '2024-03-14 12:00';
                      DELETE FROM daily WHERE day IN ('2024-03-01', '2024-03-07')";
        let project = project(&(rows(step, ALL_DAY) + faults), &[RAW, DAILY]);
        let server = project.serve();
        let stop = if step == 1 { "03-14T11:59" } else { "03-14T11:00" };
        let expected = missing(&["03-01T00:00 03-02T00:00", "03-07T00:00 03-08T00:00", &format!("{stop} 03-15T00:00")]);
        assert_eq!(ask(&server, &days(1, 14)), (11 * day + day / 2, expected));
        let text = server.query(&days(14, 14)).text();
        assert!(
            text.contains(&format!("the rows of raw stop at 2024-{stop}")) && text.contains("sparse: true"),
            "{text}"
        );
    }
}

#[test]
fn a_quiet_night_is_no_warning_and_no_fault_but_the_next_day_is() {
    for (step, day) in STEPS {
        let project = project(&rows(step, "BETWEEN 9 AND 16"), &[&format!("{RAW}, until: 2024-03-16")]);
        let server = project.serve();
        assert_eq!(ask(&server, &days(1, 14)), (14 * day / 3, missing(&[])));
        assert_eq!(ask(&server, &days(1, 15)).1.len(), 1);
        let exit_code = |until| project.run(&["verify", "--until", until]).code;
        assert_eq!([exit_code("2024-03-15"), exit_code("2024-03-16")], [0, 1]);
    }
}

#[test]
fn a_sparse_table_may_be_silent_for_any_time() {
    let sundays = rows(60, ALL_DAY) + "DELETE FROM daily WHERE strftime('%w', day) = '0'";
    assert_eq!(ask(&project(&sundays, &[DAILY]).serve(), &days(1, 14)).1.len(), 2);
    let sparse = project(&sundays, &[&format!("{DAILY}, sparse: true")]);
    assert_eq!(ask(&sparse.serve(), &days(1, 31)), (12 * 24, missing(&[])));
    assert_eq!(sparse.run(&["verify"]).code, 0);
}

#[test]
fn raw_rows_that_often_skip_a_day_may_skip_one() {
    let project = project(&(rows(1_440, ALL_DAY) + "DELETE FROM raw WHERE strftime('%d', at) % 3 = 0"), &[RAW]);
    assert_eq!(ask(&project.serve(), &days(1, 14)), (10, missing(&[])));
}

#[test]
fn what_is_remembered_hides_no_rows_that_have_arrived() {
    let project = project(&(rows(60, ALL_DAY) + "DELETE FROM daily WHERE day = '2024-03-05'"), &[DAILY]);
    let server = project.serve();
    let by_day = |mut request: Value| {
        request["granularity"] = json!("1d");
        ask(&server, &request)
    };
    assert_eq!(by_day(days(10, 14)), (5 * 24, missing(&[])));
    assert_eq!(by_day(days(1, 7)).1.len(), 1);
    project.sql("INSERT INTO daily VALUES ('2024-03-05', 24), ('2024-03-15', 24)");
    assert_eq!(by_day(days(12, 15)), (4 * 24, missing(&[])));
    // What was read across the hole is still in the cache.
    assert_eq!(by_day(days(2, 7)), (6 * 24, missing(&[])));
}

#[test]
fn latest_is_where_a_stopped_load_ends() {
    let project = project(&rows(60, ALL_DAY), &[DAILY]);
    let server = project.serve();
    let latest = || {
        let interval = json!({ "start": "latest-1d", "until": "latest" });
        let request =
            march(json!({ "interval": interval, "granularity": "1d", "sessionId": fastrand::u32(..).to_string() }));
        server.query(&request).rows()
    };
    assert_eq!(latest(), json!([["2024-03-14T00:00:00+00:00", 24]]));
    project.sql("INSERT INTO daily VALUES ('2024-03-15', 7)");
    assert_eq!(latest(), json!([["2024-03-15T00:00:00+00:00", 7]]));
}

#[test]
fn an_interval_that_ends_now_gets_no_warning_from_compare_alone() {
    let hours = "CREATE TABLE raw AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 100)
                 SELECT strftime('%F %H:00:00', 'now', -i || ' hours') AS at, 1 AS n FROM n";
    let project = project(hours, &[&RAW.replace("1s", "1h")]);
    let request = march(json!({ "interval": { "start": "now-24h/h", "end": "now" }, "compare": "1d", "strict": true }));
    let reply = project.serve().query(&request);
    assert!(reply.status == 200 && reply.rows()[0][1] == 25, "{}", reply.text());
}
