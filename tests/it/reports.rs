//! The formats, by every way of choosing one.

use std::io::{Cursor, Read};

use serde_json::{Value, json};

use crate::harness::{Project, eventually};

const FORMATS: [&str; 4] = ["json", "ndjson", "csv", "xlsx"];

fn request() -> Value {
    json!({ "type": "query", "topic": "sales", "interval": { "start": "2024-03-01", "end": "2024-03-31" },
            "timezone": "Europe/Oslo", "granularity": "1d", "metric": "revenue", "groups": ["city"] })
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
