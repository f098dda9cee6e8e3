//! What goes with an answer over HTTP: headers, the cache's outcome, the log and the server's own metrics.

use serde_json::{Value, json};

use crate::harness::{Project, Reply, SALES_VIEW, Server, eventually, march};

#[test]
fn get_and_post_give_one_answer_whatever_the_content_type() {
    let project = Project::sales();
    let (server, request) = (project.serve(), march(json!({ "groups": ["city"], "sessionId": "s-1" })).to_string());
    let encoded: String = url::form_urlencoded::byte_serialize(request.as_bytes()).collect();
    let got = server.get(&format!("/v1/query?q={encoded}"));
    assert_eq!(got.rows(), json!([["Lima", 400], ["Oslo", 310], ["北京", 20], [null, 5]]));
    assert_eq!(got.json()["sessionId"], "s-1");
    for kind in ["text/plain", "application/x-www-form-urlencoded"] {
        assert_eq!(server.send("POST", "/v1/query", &[("Content-Type", kind)], &request).text(), got.text());
    }
    assert_eq!(server.get("/v1/query").status, 400);
    assert_eq!(server.send("PUT", "/v1/query", &[], &request).status, 405);
    assert_eq!(server.get("/v2/query").header("content-type"), Some("application/problem+json"));
}

#[test]
fn each_request_has_one_line_in_the_log_in_which_a_callers_text_stays_text() {
    let project = Project::sales();
    let server = project.config("log: json").serve();
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let request = march(json!({ "sessionId": "one\ntwo\u{1b}[31m" })).to_string();
    let id = server
        .send("POST", "/v1/query", &[("traceparent", trace)], &request)
        .header("x-request-id")
        .unwrap()
        .to_owned();
    let log = server.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let [line] = &lines.filter(|line| line["id"] == id).collect::<Vec<_>>()[..] else { panic!("{log}") };
    let fields = ["status", "caller", "topic", "tables", "cache", "session", "traceparent"].map(|key| &line[key]);
    assert_eq!(json!(fields), json!([200, "anonymous", "sales", "raw", "miss", "one\ntwo\u{1b}[31m", trace]));
    assert!(line["ms"].is_f64());

    let server = project.config("").serve();
    server.send("POST", "/v1/query", &[], &request);
    assert!(server.log().contains(r"one\ntwo") && !server.log().contains('\u{1b}'), "{}", server.log());
}

fn outcome(reply: &Reply) -> (&str, Value) {
    (reply.header("x-cache").unwrap(), reply.rows().as_array().unwrap().last().unwrap()[1].clone())
}

#[test]
fn the_cache_says_what_it_did_and_can_be_bypassed_and_purged() {
    let project = Project::sales();
    let server = project.serve();
    let days = |end| march(json!({ "interval": { "start": "2024-03-01", "end": end }, "granularity": "1d" }));
    assert_eq!(outcome(&server.query(&days("2024-03-02"))), ("miss", json!(300)));
    assert_eq!(outcome(&server.query(&days("2024-03-04"))), ("partial", json!(405)));
    assert_eq!(outcome(&server.query(&days("2024-03-03"))), ("hit", json!(300)));

    project.sql("INSERT INTO sales VALUES ('2024-03-04 14:00:00', 'acme', 'Oslo', 1000)");
    let (request, purge) = (days("2024-03-04").to_string(), "/v1/cache/purge");
    let stale = server.send("POST", "/v1/query", &[], &request);
    assert_eq!(outcome(&stale), ("hit", json!(405)));
    let known = [("If-None-Match", stale.header("etag").unwrap())];
    assert_eq!(server.send("POST", "/v1/query", &known, &request).status, 304);
    let fresh = server.send("POST", "/v1/query", &[("Cache-Control", "no-cache")], &request);
    assert_eq!((outcome(&fresh), fresh.header("age")), (("miss", json!(1405)), Some("0")));

    project.sql("DELETE FROM sales WHERE amount = 400");
    let day = json!({ "topic": "sales", "interval": { "start": "2024-03-04", "end": "2024-03-04" } });
    assert_eq!(server.send("POST", purge, &[], &day.to_string()).status, 200);
    assert_eq!(outcome(&server.send("POST", "/v1/query", &known, &request)), ("partial", json!(1005)));
    assert_eq!(server.send("POST", purge, &[], r#"{ "topic": "sails" }"#).problem(), (404, "unknown_topic".into()));
}

#[test]
fn an_error_is_not_cached_and_the_cache_can_be_turned_off() {
    let project = Project::sales();
    let server = project.sql("ALTER TABLE sales RENAME TO away").serve();
    assert_eq!(server.query(&march(json!({}))).problem(), (502, "engine_error".into()));
    project.sql("ALTER TABLE away RENAME TO sales");
    assert_eq!(server.query(&march(json!({}))).rows(), json!([[735]]));

    let server = project.config("cache: { enabled: false }").serve();
    assert_eq!([(); 2].map(|()| server.query(&march(json!({}))).header("x-cache") == Some("miss")), [true; 2]);
}

#[test]
fn a_large_answer_is_compressed_for_a_client_that_asks() {
    let project = Project::sales();
    let (server, request) = (project.serve(), march(json!({ "granularity": "1h", "fill": "zero" })).to_string());
    let plain = server.send("POST", "/v1/query", &[], &request);
    let packed = server.send("POST", "/v1/query", &[("Accept-Encoding", "gzip")], &request);
    assert_eq!((plain.header("content-encoding"), packed.header("content-encoding")), (None, Some("gzip")));
    assert!(packed.body.len() < plain.body.len() / 5);
    for (accepted, encoding) in [("br, GZIP;q=0.5", Some("gzip")), ("gzip; q=0, br", None)] {
        // A page's request takes another way through the server.
        let page = [("Accept-Encoding", accepted), ("Origin", "http://localhost"), ("Sec-Fetch-Site", "same-origin")];
        for headers in [&page[..1], &page] {
            let again = server.send("POST", "/v1/query", headers, &request);
            assert_eq!((again.header("x-cache"), again.header("content-encoding")), (Some("hit"), encoding));
            assert_eq!(&again.body, if encoding.is_some() { &packed.body } else { &plain.body });
        }
    }
    let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&packed.body[..])).unwrap();
    assert_eq!(unpacked, plain.text());
}

#[test]
fn metrics_are_counted_under_labels_that_no_caller_chooses() {
    let project = Project::sales();
    let server: Server = project.serve();
    server.query(&march(json!({})));
    server.query(&march(json!({ "topic": "made-up" })));
    server.get("/made-up");
    eventually("they are counted", || {
        (server.metric(r#"requests_total{route="other",status="404"}"#) == 1).then_some(())
    });
    assert_eq!(server.metric(r#"answers_total{topic="sales",cache="miss"}"#), 1);
    assert!(!server.get("/metrics").text().contains("made-up"));
    assert_eq!(["/healthz", "/readyz"].map(|path| server.get(path).status), [200; 2]);
}

#[test]
fn an_answer_too_large_to_keep_is_streamed_with_the_same_bytes() {
    let project = Project::new();
    project.sql(
        "CREATE TABLE sales AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
         SELECT '2024-03-02 00:00:00' AS at, i || hex(zeroblob(820)) AS city, i AS amount FROM n",
    );
    project.write("views/sales.yaml", SALES_VIEW);
    let request = march(json!({ "groups": ["city"], "totals": true })).to_string();
    let whole = project.config("cache: { size: 1GB }").serve().send("POST", "/v1/query", &[], &request);
    let server = project.config("cache: { size: 1MB }").serve();
    let [plain, packed] =
        ["identity", "gzip"].map(|it| server.send("POST", "/v1/query", &[("Accept-Encoding", it)], &request));
    assert_eq!((whole.header("transfer-encoding"), plain.header("transfer-encoding")), (None, Some("chunked")));
    assert_eq!((plain.header("x-cache"), packed.header("content-encoding")), (Some("miss"), Some("gzip")));
    let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&packed.body[..])).unwrap();
    assert!(plain.body == whole.body && unpacked.as_bytes() == whole.body, "the bytes differ");
    assert_eq!(server.metric("in_flight_bytes"), 0);
}
