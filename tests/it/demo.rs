//! `metricgate demo`, from a folder that has none of its files.

use serde_json::{Value, json};

use crate::harness::{Project, Server};

fn tables(answer: &Value) -> Vec<&str> {
    answer["meta"]["tables"].as_array().unwrap().iter().map(|used| used["table"].as_str().unwrap()).collect()
}

#[test]
fn the_demo_answers_for_2020_and_for_today_with_stitching_and_formulas() {
    let folder = Project::new();
    let mut command = folder.command(&["demo", "--listen", "127.0.0.1:0"]);
    command.env("TMPDIR", folder.path(""));
    let demo = Server::start(command);

    let example = demo.query(&json!({
        "type": "query", "topic": "CDN服務質量分析",
        "interval": { "start": "2020-03-16 00:00:00", "end": "2020-03-16 23:59:59" },
        "granularity": { "data": 1, "unit": "h" },
        "metric": "download_speed_avg",
        "where": { "operator": "regex", "name": "domain", "pattern": "^.*weibo.*$" },
        "groups": ["isp"],
        "having": { "operator": "gt", "name": "download_speed_avg", "value": 2000 },
        "orders": [{ "name": "download_speed_avg", "sort": "desc" }],
        "limit": 100,
    }));
    let rows = example.rows().as_array().unwrap().len();
    assert!((24..72).contains(&rows), "`having` drops some of the 72 rows, and {rows} are left");
    assert_eq!(example.json()["meta"]["warnings"], json!([]));

    for (topic, metrics) in
        [("cdn", ["errors", "requests", "error_rate"]), ("video", ["stalled_plays", "plays", "stall_rate"])]
    {
        let interval = json!({ "start": "now-30d/d", "end": "now", "snap": true });
        let month = demo.query(&json!({ "type": "query", "topic": topic, "interval": interval, "metrics": metrics }));
        let [part, whole, rate] = [0, 1, 2].map(|column| month.rows()[0][column].as_f64().unwrap());
        assert!(part > 0.0 && (rate - 100.0 * part / whole).abs() < 1e-9);
        let answer = month.json();
        assert!(["daily", "five_minutes"].iter().all(|table| tables(&answer).contains(table)), "{answer}");
    }
}
