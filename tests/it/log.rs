//! The log, as programs and people read it.

use serde_json::{Value, json};

use crate::harness::{Project, eventually};

/// The line about a failed reload, whose error has quotes and two lines.
fn failed_reload(format: &str) -> String {
    let project = Project::sales();
    let server = project.config(&format!("log: {format}")).serve();
    project.config("lisen: a\nviws: b");
    server.send("POST", "/v1/reload", &[], "");
    eventually("the reload fails", || server.log().lines().find(|line| line.contains("reload failed")).map(Into::into))
}

#[test]
fn an_error_is_escaped_once_and_stays_on_its_line() {
    let line: Value = serde_json::from_str(&failed_reload("json")).unwrap();
    let error = line["error"].as_str().unwrap();
    assert!(error.starts_with("metricgate.yaml:") && error.ends_with(r#"did you mean "views"?"#), "{error}");
    assert_eq!(error.lines().count(), 2);
    assert!(failed_reload("text").contains(&format!("error={}", json!(error))));
}

#[test]
fn a_jobs_line_says_what_it_read() {
    let project = Project::sales();
    let server = project.config("log: json").serve();
    server.send("POST", "/v1/jobs", &[], &crate::jobs::revenue().to_string());
    let ended = || server.log().lines().find(|line| line.contains("an attempt ended"))?.parse().ok();
    let line: Value = eventually("the job ends", ended);
    assert!(line["topic"] == "sales" && line["tables"] == "raw" && line["ms"].is_u64(), "{line}");
}
