//! Jobs over REST and from the command line.

use std::io::Read;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, Reply, SALES_VIEW, Server, eventually};

pub const ENDLESS: &str = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT max(n) FROM t";
pub const RAW: &str = "  raw: { engine: sqlite, path: data.sqlite, raw_sql: true }\n";
pub const KEYS: &str = "auth:
  keys:
    - { name: acme, key: acme-key, attributes: { customer: [acme] } }
    - { name: ops, key: ops-key, allow: [sql] }";

pub fn revenue() -> Value {
    json!({ "type": "query", "topic": "sales", "metric": "revenue", "interval": { "start": "2024-03-01", "end": "2024-03-31" } })
}

fn sql(text: &str) -> Value {
    json!({ "type": "sql", "source": "raw", "sql": text })
}

/// A server that has no `auth` ignores the key.
pub fn call(server: &Server, key: &str, method: &str, path: &str, body: &Value) -> Reply {
    server.send(method, path, &[("Authorization", &format!("Bearer {key}-key"))], &body.to_string())
}

/// Returns the job's path.
pub fn submit(server: &Server, key: &str, request: &Value) -> String {
    let reply = call(server, key, "POST", "/v1/jobs", request);
    assert_eq!(reply.status, 202, "{}", reply.text());
    reply.header("location").unwrap().to_owned()
}

pub fn until(server: &Server, key: &str, path: &str, status: &str) -> Value {
    eventually(status, || {
        Some(call(server, key, "GET", path, &Value::Null).json()).filter(|job| job["status"] == status)
    })
}

#[test]
fn a_job_is_its_callers_alone_but_for_its_link() {
    let project = Project::sales();
    project
        .config(&format!("{RAW}{KEYS}"))
        .write("views/sales.yaml", format!("{SALES_VIEW}restrict: {{ customer: customer }}"));
    let server = project.serve();
    let ask = |key, method, path: &str| call(&server, key, method, path, &Value::Null);
    assert_eq!(call(&server, "acme", "POST", "/v1/jobs", &sql("SELECT 1")).problem(), (403, "forbidden".into()));
    assert_eq!(call(&server, "ops", "POST", "/v1/jobs", &revenue()).problem(), (403, "forbidden".into()));

    let path = submit(&server, "acme", &revenue());
    let job = until(&server, "acme", &path, "COMPLETED");
    let result = format!("{path}/result");
    assert_eq!(ask("acme", "GET", &result).rows(), json!([[35]]));
    for (method, path) in [("GET", &path), ("DELETE", &path), ("GET", &result)] {
        assert_eq!((ask("ops", method, path).status, ask("no", method, path).status), (404, 401));
    }
    assert_eq!(
        (ask("ops", "GET", "/v1/jobs").json()["jobs"].clone(), ask("no", "GET", "/v1/jobs").status),
        (json!([]), 401)
    );

    let link = job["resultUrl"].as_str().unwrap().strip_prefix(&format!("http://{}", server.address)).unwrap();
    assert_eq!(server.send("GET", link, &[("Sec-Fetch-Site", "cross-site")], "").text(), "\u{feff}revenue\r\n35\r\n");
    assert_eq!(server.get(&link[..link.len() - 1]).status, 403);
    assert!(!server.log().contains("signature"));
}

/// The path of a job's `resultUrl`.
pub fn link_of(job: &Value) -> String {
    let url = job["resultUrl"].as_str().unwrap();
    url[url.find("/v1/").unwrap()..].to_owned()
}

#[test]
fn a_result_is_served_only_to_a_caller_who_could_read_its_rows_today() {
    let open = SALES_VIEW.to_owned();
    let restricted = |restrict: &str| format!("{SALES_VIEW}restrict: {{ {restrict} }}");
    let own = restricted("customer: tenant");
    let config = format!(
        "{RAW}auth:
  keys:
    - {{ name: acme, key: acme-key, topics: [sales], attributes: {{ tenant: [acme], town: [Oslo] }}, allow: [sql] }}
    - {{ name: ops, key: ops-key, allow: [admin] }}"
    );
    let (query, raw, same) = (revenue(), sql("SELECT 1"), ("", ""));
    // What ran on which view; then the view and the change to the config; and what the result and the old link give.
    #[rustfmt::skip]
    let cases = [
        (&query, &own, own.clone(), same, [200, 200]),
        (&query, &own, own.replace("sum(amount)", "sum(2 * amount)"), same, [200, 200]),
        (&query, &own, open.clone(), same, [200, 403]),
        (&query, &own, own.clone(), ("[acme]", "[acme, bolt]"), [200, 403]),
        (&query, &own, own.clone(), ("[acme]", "[bolt]"), [403, 403]),
        (&query, &open, own.clone(), same, [403, 403]),
        (&query, &own, restricted("city: tenant"), same, [403, 403]),
        (&query, &own, restricted("customer: town"), same, [403, 403]),
        (&query, &own, restricted("customer: tenant, city: town"), same, [403, 403]),
        (&query, &open, open.clone(), ("[sales]", "[other]"), [403, 403]),
        (&query, &open, open.replace("topic: sales", "topic: other"), same, [403, 403]),
        (&query, &open, open.replace("revenue", "takings"), same, [403, 403]),
        (&query, &open, open.clone(), ("acme-key", "new-key"), [401, 403]),
        (&raw, &open, own.clone(), same, [200, 200]),
        (&raw, &open, open.clone(), ("raw_sql: true", "raw_sql: false"), [403, 403]),
        (&raw, &open, open.clone(), ("[sql]", "[debug]"), [403, 403]),
    ];
    let project = Project::sales();
    let server = project.config(&config).serve();
    let reload = |view: &str, config: &str| {
        project.write("views/sales.yaml", view).config(config);
        assert_eq!(call(&server, "ops", "POST", "/v1/reload", &Value::Null).status, 200);
    };
    for (case, (request, before, after, (old, new), statuses)) in cases.into_iter().enumerate() {
        reload(before, &config);
        let submit_once = || {
            let key = case.to_string();
            let headers = [("Authorization", "Bearer acme-key"), ("Idempotency-Key", &key)];
            server.send("POST", "/v1/jobs", &headers, &request.to_string())
        };
        let path = submit_once().header("location").unwrap().to_owned();
        let job = until(&server, "acme", &path, "COMPLETED");
        reload(&after, &config.replace(old, new));

        let result = call(&server, "acme", "GET", &format!("{path}/result"), &Value::Null);
        assert_eq!([result.status, server.get(&link_of(&job)).status], statuses, "{case}");
        let status = json!({ "query": format!("{{ getQueryStatus(jobId: {}) {{ resultPreview }} }}", job["jobId"]) });
        let shown = [
            call(&server, "acme", "GET", &path, &Value::Null).json()["resultUrl"].take(),
            submit_once().json()["resultUrl"].take(),
            call(&server, "acme", "POST", "/graphql", &status).json()["data"]["getQueryStatus"]["resultPreview"].take(),
        ];
        assert_eq!(shown.map(|text| text.is_string()), [result.status == 200; 3], "{case}");
    }
}

#[test]
fn jobs_are_paged_repeated_by_key_and_kept_across_a_restart() {
    let project = Project::sales();
    project.config(&format!("{RAW}jobs: {{ workers: false }}"));
    let server = project.serve();
    let keyed = |key| server.send("POST", "/v1/jobs", &[("Idempotency-Key", key)], &revenue().to_string()).json();
    let ids = ["a", "b", "a", "c"].map(|key| keyed(key)["jobId"].clone());
    assert_eq!(ids[0], ids[2]);
    let foreign = server.send("POST", "/v1/jobs", &[("Origin", "https://other.example")], &revenue().to_string());
    assert_eq!(foreign.status, 403);
    drop(server);

    let server = project.serve();
    let first = server.get("/v1/jobs?limit=2").json();
    let second = server.get(&format!("/v1/jobs?limit=2&cursor={}", first["nextCursor"].as_str().unwrap())).json();
    let listed =
        [&first, &second].into_iter().flat_map(|page| page["jobs"].as_array().unwrap()).map(|job| &job["jobId"]);
    assert!(listed.eq([&ids[3], &ids[1], &ids[0]]) && second["nextCursor"].is_null());
    let shown = server.get(&format!("/v1/jobs/{}", ids[0].as_str().unwrap())).json();
    assert_eq!([&first["jobs"][0]["request"], &shown["request"]], [&revenue(); 2]);
    assert_eq!(server.get("/v1/jobs?limit=1001").status, 400);
    assert_eq!(
        server.get(&format!("/v1/jobs/{}/result", ids[0].as_str().unwrap())).problem(),
        (409, "no_result".into())
    );
}

#[test]
fn a_page_of_large_requests_ends_early() {
    let project = Project::sales();
    let server = project.config("jobs: { workers: false }").serve();
    let mut request = revenue();
    request["sessionId"] = "x".repeat(900_000).into();
    for _ in 0..6 {
        submit(&server, "", &request);
    }
    let first = server.get("/v1/jobs").json();
    let second = server.get(&format!("/v1/jobs?cursor={}", first["nextCursor"].as_str().unwrap())).json();
    assert_eq!([first, second].map(|page| page["jobs"].as_array().unwrap().len()), [5, 1]);
}

#[test]
fn sigterm_hands_a_job_to_a_worker_that_follows_the_views() {
    let project = Project::sales();
    project.config(&format!("{RAW}jobs: {{ lease: 1h }}"));
    let mut first = project.serve();
    let path = submit(&first, "", &sql(ENDLESS));
    until(&first, "", &path, "RUNNING");
    first.signal("TERM");
    assert!(first.process.wait().unwrap().success());

    project.config(&format!("{RAW}jobs: {{ workers: false }}"));
    let gateway = project.serve();
    assert_eq!(until(&gateway, "", &path, "PENDING")["attempts"], 0);
    let worker = Server::spawn(project.command(&["worker"]));
    until(&gateway, "", &path, "RUNNING");
    assert_eq!(gateway.send("DELETE", &path, &[], "").json()["status"], "CANCELLED");

    project.write("views/sales.yaml", SALES_VIEW.replace("sum(amount)", "2 * sum(amount)"));
    eventually("the worker reloads", || worker.log().contains("reloaded").then_some(()));
    let path = submit(&gateway, "", &revenue());
    until(&gateway, "", &path, "COMPLETED");
    assert_eq!(gateway.get(&format!("{path}/result")).rows(), json!([[1470]]));
}

#[test]
fn a_download_that_breaks_never_looks_whole() {
    let project = Project::new();
    project.config(RAW);
    let server = project.serve();
    let rows = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 2000) SELECT hex(randomblob(8000)) FROM t";
    for encoding in ["identity", "gzip"] {
        let path = submit(&server, "", &sql(rows));
        until(&server, "", &path, "COMPLETED");
        let mut download =
            server.begin("GET", &format!("{path}/result?format=csv"), &[("Accept-Encoding", encoding)], "");
        let mut bytes = vec![0; 1];
        download.read_exact(&mut bytes).unwrap();
        let mut attempts = project.path(&path.replace("/v1/jobs", ".metricgate/results/v1")).read_dir().unwrap();
        std::fs::write(attempts.next().unwrap().unwrap().path().join("result.csv"), "").unwrap();
        download.read_to_end(&mut bytes).unwrap();
        if encoding == "gzip" {
            assert!(String::from_utf8_lossy(&bytes).contains("chunked") && !bytes.ends_with(b"\r\n0\r\n\r\n"));
        } else {
            let reply = Reply::read(&bytes[..]);
            assert!(reply.body.len() < reply.header("content-length").unwrap().parse().unwrap());
        }
    }
}

#[test]
fn the_command_line_submits_waits_lists_cancels_and_downloads() {
    let project = Project::sales();
    project.config(&format!("  raw: {{ engine: sqlite, path: data.sqlite, raw_sql: true, max_sql_rows: 2 }}\n{KEYS}"));
    project.write("saved.sql", "\u{feff}-- from an editor\r\nSELECT amount FROM sales;\r\n");
    let server = project.serve();
    let job = |arguments: &[&str]| -> Ran {
        let mut command = project.command(&[&["job"], arguments].concat());
        command.env("METRICGATE_URL", format!("http://{}", server.address)).env("METRICGATE_KEY", "ops-key");
        command.output().unwrap().into()
    };
    let json = |ran: Ran| serde_json::from_str::<Value>(&ran.out).unwrap();

    let cut = job(&["submit", "--source", "raw", "saved.sql"]).out;
    let refused = job(&["result", &cut, "--wait", "--output", "cut.csv"]);
    assert!(refused.code == 1 && refused.err.contains("CSV cannot say so") && !project.path("cut.csv").exists());
    let ran = job(&["result", &cut, "--no-strict", "--output", "cut.csv"]);
    assert_eq!((ran.code, &*ran.err), (0, "warning: truncated: only the first 2 rows are kept (max_sql_rows)\n"));
    assert_eq!(std::fs::read_to_string(project.path("cut.csv")).unwrap(), "\u{feff}amount\r\n10\r\n20\r\n");
    let whole = job(&["submit", &revenue().to_string(), "--wait"]).out;
    assert_eq!(json(job(&["result", &whole]))["rows"], json!([{ "revenue": 735 }]));

    let failed = job(&["submit", "--source", "raw", "SELECT nothing_here FROM sales", "--wait"]);
    assert!(failed.code == 3 && failed.err.contains("no such column: nothing_here"), "{failed:?}");
    let endless = job(&["submit", "--source", "raw", ENDLESS]).out;
    assert_eq!(json(job(&["cancel", &endless]))["status"], "CANCELLED");
    assert_eq!(job(&["status", &endless, "--wait"]).code, 1);
    assert_eq!(job(&["result", &endless, "--output", "none.csv"]).err, "error: the job was cancelled\n");
    assert!(!project.path("none.csv").exists());
    assert_eq!(json(job(&["list"]))["jobs"].as_array().unwrap().len(), 4);
    assert!(job(&["status", ".", "--wait"]).err.contains("the server's answer is not a job"));
    assert_eq!(job(&["list", "--key", "wrong"]).err, "error: the key is not known\n");
}

#[test]
fn check_names_a_fault_in_the_jobs_settings() {
    let project = Project::sales();
    for (jobs, cause) in [
        ("lease: 999ms", "lease must be 1s or more"),
        ("hive_source: main", "is no source with raw_sql: true"),
        ("redis: 'http://:hunter2@127.0.0.1'", "jobs.redis must be like redis://"),
    ] {
        let ran = project.config(&format!("jobs: {{ {jobs} }}")).run(&["check"]);
        assert!(ran.code != 0 && ran.err.contains(cause) && !ran.err.contains("hunter2"), "{ran:?}");
    }
    assert_eq!(project.config("jobs: { lease: 1s }").run(&["check"]).code, 0);
}

#[test]
#[ignore = "needs Redis: scripts/with-stores"]
fn on_shared_stores_a_purge_reaches_every_gateway() {
    let project = Project::sales();
    project.config("jobs: { redis: '${METRICGATE_TEST_REDIS}', workers: false }");
    let gateways = [project.serve(), project.serve(), project.serve()];
    let totals = || gateways.each_ref().map(|gateway| gateway.query(&revenue()).rows()[0][0].clone());
    assert_eq!(totals(), [735; 3]);
    project.sql("UPDATE sales SET amount = 2 * amount");
    assert_eq!(totals(), [735; 3]);
    let purge = gateways[0].send("POST", "/v1/cache/purge", &[], r#"{"topic": "sales"}"#);
    assert_eq!(purge.status, 200, "{}", purge.text());
    eventually("all have purged", || (totals() == [1470; 3]).then_some(()));
}
