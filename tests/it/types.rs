//! Decimals, booleans, long ids and times with offsets. The other engines are in `tests/conformance/exact.py`.

use serde_json::json;

use crate::harness::{Project, SALES_VIEW, Server, eventually, march};
use crate::reports::content;

const ROWS: &str = "
    CREATE TABLE sales (at TEXT, net DECIMAL(9, 2), fortune TEXT, user_id TEXT, paid BOOLEAN, units INTEGER);
    INSERT INTO sales VALUES
        ('2024-03-01 09:00:00', 1000000.10, '12345678901234567.89', '18000000000000000001', TRUE, 5000000000000000000),
        ('2024-03-02T00:30:00+01:00', -1000000, '0.01', '18000000000000000002', 'false', 1),
        ('2024-03-01T19:00:00.5-0500', 0.20, '0.05', '18000000000000000001', 't', 5000000000000000000),
        ('2024-03-04T12:00:00', 0.40, NULL, '9', NULL, 2);";

/// From 2 March on, the rows come from a second table.
const VIEW: &str = "topic: sales
dimensions: { user_id: { type: decimal }, paid: { type: boolean } }
metrics:
  net: { type: decimal, merge: sum }
  fortune: { type: decimal, merge: sum }
  units: { type: integer, merge: sum }
  all_units: { type: decimal, merge: sum }
  gross: { formula: fortune + 3 * net }
  tenth: { formula: net / 0.1 }
tables:
  old:
    { source: main, from: sales, time: &time { column: at, type: instant }, granularity: 1s, until: 2024-03-02,
      sparse: true, dimensions: [user_id, paid],
      metrics: &metrics { net: sum(net), fortune: sum(fortune), units: sum(units), all_units: sum(units) } }
  new:
    { source: main, from: sales, time: *time, granularity: 1s, since: 2024-03-02,
      sparse: true, dimensions: [user_id, paid], metrics: *metrics }
";

fn serve() -> (Project, Server) {
    let project = Project::new();
    let server = project.sql(ROWS).write("views/sales.yaml", VIEW).serve();
    (project, server)
}

/// As text, since a JSON value would round the numbers.
fn request(keys: &str) -> String {
    let interval = r#"{ "start": "2024-03-01", "end": "2024-03-04" }"#;
    format!(r#"{{ "type": "query", "topic": "sales", "interval": {interval}, "strict": false, {keys} }}"#)
}

/// The lines of the answer's CSV, below its names.
#[track_caller]
fn lines(server: &Server, keys: &str) -> Vec<String> {
    let reply = server.send("POST", "/v1/query?format=csv", &[], &request(keys));
    assert_eq!(reply.status, 200, "{}", reply.text());
    reply.text().lines().skip(1).map(|line| line.replace("T00:00:00+00:00", "")).collect()
}

#[test]
fn decimals_are_exact_in_merges_formulas_and_windows() {
    let (_project, server) = serve();
    assert_eq!(lines(&server, r#""metrics": ["net", "gross", "tenth"]"#), ["0.7,12345678901234570.05,7.0"]);
    let rolling = lines(&server, r#""metric": "net", "granularity": "1d", "window": { "rolling": 2 }"#);
    assert_eq!(rolling, ["2024-03-01,0.1", "2024-03-02,0.3", "2024-03-03,0.2", "2024-03-04,0.4"]);
    let filled = lines(&server, r#""metric": "net", "granularity": "1d", "fill": "zero""#);
    assert_eq!(filled, ["2024-03-01,0.1", "2024-03-02,0.2", "2024-03-03,0", "2024-03-04,0.4"]);

    let reply = server.send("POST", "/v1/query", &[], &request(r#""metrics": ["gross", "tenth"], "totals": true"#));
    assert!(reply.text().contains(r#""totals":{"gross":12345678901234570.05,"tenth":7.0}"#), "{}", reply.text());
    let columns = json!([{ "name": "gross", "type": "decimal" }, { "name": "tenth", "type": "float" }]);
    assert_eq!(reply.json()["columns"], columns);
}

#[test]
fn a_filter_keeps_every_digit_of_its_value() {
    let (_project, server) = serve();
    for (operator, value, rows) in
        [("eq", "12345678901234567.95", 1), ("gt", "12345678901234567.94", 1), ("gt", "12345678901234567.95", 0)]
    {
        let having = format!(r#"{{ "operator": "{operator}", "name": "fortune", "value": {value} }}"#);
        assert_eq!(lines(&server, &format!(r#""metric": "net", "having": {having}"#)).len(), rows, "{having}");
    }
    let one_user = r#""where": { "operator": "in", "name": "user_id", "values": [18000000000000000002, 9.0] }"#;
    assert_eq!(lines(&server, &format!(r#""metric": "units", {one_user}"#)), ["3"]);
}

#[test]
fn long_ids_group_and_sort_as_numbers() {
    let (_project, server) = serve();
    let by_user = r#""metric": "net", "groups": ["user_id"]"#;
    assert_eq!(lines(&server, by_user), ["9,0.4", "18000000000000000001,1000000.3", "18000000000000000002,-1000000"]);
    let best = lines(&server, &format!(r#"{by_user}, "granularity": "1d", "top": {{ "n": 1, "by": "net" }}"#));
    assert_eq!(best, ["2024-03-01,18000000000000000001,1000000.1", "2024-03-02,18000000000000000001,0.2"]);
}

#[test]
fn a_boolean_is_one_value_however_it_is_stored() {
    let (_project, server) = serve();
    assert_eq!(lines(&server, r#""metric": "net", "groups": ["paid"]"#), ["false,-1000000", "true,1000000.3", ",0.4"]);
    let unless_paid =
        |value| format!(r#""metric": "units", "where": {{ "operator": "ne", "name": "paid", "value": {value} }}"#);
    for value in ["true", r#""true""#, "1"] {
        assert_eq!(lines(&server, &unless_paid(value)), ["3"]);
    }
    let refused = server.send("POST", "/v1/query", &[], &request(&unless_paid("2")));
    assert_eq!(refused.json()["detail"], r#"paid holds true or false, which "2" is not"#);
}

#[test]
fn a_sum_past_64_bits_is_an_error_unless_it_is_a_decimal() {
    let (_project, server) = serve();
    let reply = server.send("POST", "/v1/query", &[], &request(r#""metric": "units""#));
    assert_eq!(reply.problem().1, "engine_error");
    assert_eq!(lines(&server, r#""metric": "all_units""#), ["10000000000000000003"]);
}

#[test]
fn every_format_and_route_keeps_the_digits() {
    let (_project, server) = serve();
    let filter = r#"{ "operator": "ne", "name": "fortune", "value": 12345678901234567.95 }"#;
    let body = request(&format!(r#""metrics": ["fortune", "net"], "groups": ["user_id"], "having": {filter}"#));
    let job = server.send("POST", "/v1/jobs", &[], &body);
    let result = format!("{}/result", job.header("location").unwrap());
    eventually("the job ends", || (server.get(&result).status == 200).then_some(()));
    for format in ["json", "ndjson", "csv", "xlsx"] {
        let direct = content(format, &server.send("POST", &format!("/v1/query?format={format}"), &[], &body).body);
        assert!(direct.contains("12345678901234567.94") && direct.contains("18000000000000000002"), "{direct}");
        assert_eq!(content(format, &server.get(&format!("{result}?format={format}")).body), direct);
    }
    let typed = server.send("POST", "/analysisql?rows=typed", &[], &body).text();
    assert!(typed.contains(r#"{"name":"fortune","type":"double","value":12345678901234567.94}"#), "{typed}");
}

#[test]
fn the_newest_row_is_found_by_its_instant_and_not_by_its_text() {
    let project = Project::sales();
    // A sparse table has no end to its rows.
    project.write("views/sales.yaml", SALES_VIEW.replace("sparse: true", "sparse: false"));
    // The last of these is at 05:00 UTC on 6 March.
    project.sql(
        "INSERT INTO sales VALUES ('2024-03-06T09:00:00+14:00', 'acme', 'Apia', 1000),
                                  ('2024-03-05T19:00:00-10:00', 'acme', 'Hilo', 2000)",
    );
    let reply = project.serve().query(&march(json!({ "interval": { "start": "latest-1h", "until": "latest" } })));
    assert_eq!(reply.rows(), json!([[2000]]));
}
