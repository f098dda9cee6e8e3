//! The formats, by every way of choosing one.

use std::io::{Cursor, Read};

use serde_json::{Value, json};

use crate::harness::{Project, SALES_VIEW, Server, eventually, march};
use crate::jobs::{link_of, submit, until};

const FORMATS: [&str; 4] = ["json", "ndjson", "csv", "xlsx"];

fn request() -> Value {
    json!({ "type": "query", "topic": "sales", "interval": { "start": "2024-03-01", "end": "2024-03-31" },
            "timezone": "Europe/Oslo", "granularity": "1d", "metric": "revenue", "groups": ["city"], "strict": false })
}

/// Of a workbook, its first sheet: the file itself has the time when it was made.
pub fn content(format: &str, bytes: &[u8]) -> String {
    let mut text = String::new();
    match format {
        "xlsx" => zip::ZipArchive::new(Cursor::new(bytes))
            .unwrap()
            .by_name("xl/worksheets/sheet1.xml")
            .unwrap()
            .read_to_string(&mut text),
        _ => (&*bytes).read_to_string(&mut text),
    }
    .unwrap();
    text.trim_end().to_owned()
}

#[test]
fn queries_jobs_and_commands_give_the_same_file_in_each_format() {
    let project = Project::sales();
    let (server, request) = (project.serve(), request().to_string());
    let id = server.send("POST", "/v1/jobs", &[], &request).json()["jobId"].as_str().unwrap().to_owned();
    let result = format!("/v1/jobs/{id}/result");
    eventually("the job ends", || (server.get(&result).status == 200).then_some(()));
    let url = format!("http://{}", server.address);
    for format in FORMATS {
        let named = server.send("POST", &format!("/v1/query?format={format}"), &[], &request);
        let expected = content(format, &named.body);
        assert!(expected.contains("北京"), "{expected}");
        let accept = [("Accept", named.header("content-type").unwrap())];
        for reply in [
            server.send("POST", "/v1/query", &accept, &request),
            server.send("GET", &result, &accept, ""),
            server.get(&format!("{result}?format={format}")),
        ] {
            assert_eq!(reply.header("content-type"), Some(accept[0].1));
            assert_eq!(content(format, &reply.body), expected);
        }
        for command in [&["query", &request][..], &["job", "result", &id, "--url", &url]] {
            let file = format!("{}.{format}", command[0]);
            let ran = project.run(&[command, &["--output", &file]].concat());
            assert_eq!(ran.code, 0, "{ran:?}");
            assert_eq!(content(format, &std::fs::read(project.path(&file)).unwrap()), expected);
            let piped = project.command(&[command, &["--format", format]].concat()).output().unwrap();
            assert_eq!(content(format, &piped.stdout), expected);
        }
    }
}

/// For each format: the status from a query and from a job, which must agree.
fn statuses(server: &Server, request: &Value) -> [u16; 4] {
    let path = submit(server, "", request);
    let job = until(server, "", &path, "COMPLETED");
    let statuses = FORMATS.map(|format| {
        let direct = server.send("POST", &format!("/v1/query?format={format}"), &[], &request.to_string());
        assert_eq!(server.get(&format!("{path}/result?format={format}")).status, direct.status, "{format} {request}");
        assert_eq!(server.get(&format!("{path}/result?format={format}&strict=false")).status, 200);
        direct.status
    });
    assert_eq!(server.get(&link_of(&job)).status, statuses[2], "{request}");
    statuses
}

#[test]
fn csv_and_ndjson_that_lack_rows_are_refused_unless_that_is_accepted() {
    let project = Project::sales();
    project.write("views/sales.yaml", format!("{SALES_VIEW}    since: 2024-03-02\n"));
    project.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1001)
         INSERT INTO sales SELECT '2024-03-03 12:00:00', 'acme', 'c' || i, 1 FROM n",
    );
    let server = project.serve();
    let cities = json!({ "type": "getDimensionValues", "topic": "sales", "dimension": "city" });
    for (mut request, code) in [(march(json!({})), "partial_coverage"), (cities, "truncated")] {
        assert_eq!(statuses(&server, &request), [200, 422, 422, 200]);
        assert_eq!(
            server.send("POST", "/v1/query?format=csv", &[], &request.to_string()).problem(),
            (422, code.into())
        );
        let save = |request: &Value| project.run(&["query", &request.to_string(), "--output", &format!("{code}.csv")]);
        assert_eq!((save(&request).code, project.path(&format!("{code}.csv")).exists()), (1, false));
        request["strict"] = false.into();
        assert_eq!((statuses(&server, &request), save(&request).code), ([200; 4], 0));
    }
}

#[test]
fn under_strict_a_workbook_with_a_cut_cell_is_refused() {
    let project = Project::sales();
    let server = project.sql("UPDATE sales SET city = hex(zeroblob(20000))").serve();
    let mut request = json!({ "type": "getDimensionValues", "topic": "sales", "dimension": "city" });
    assert_eq!(statuses(&server, &request), [200; 4]);
    request["strict"] = true.into();
    assert_eq!(statuses(&server, &request), [200, 200, 200, 422]);
    assert_eq!(project.run(&["query", &request.to_string(), "--output", "cut.xlsx"]).code, 1);
}

#[test]
fn a_workbook_needs_no_temporary_folder() {
    let project = Project::sales();
    assert_eq!(statuses(&project.serve_with(("TMPDIR", "absent")), &request()), [200; 4]);
}
