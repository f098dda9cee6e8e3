//! `query`, `explain` and `check`, as a script uses them.

use std::fs::File;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, SALES_VIEW, march, rows_of};

#[track_caller]
fn rows(ran: Ran) -> Value {
    assert_eq!(ran.code, 0, "{ran:?}");
    rows_of(&serde_json::from_str(&ran.out).unwrap())
}

#[test]
fn a_request_comes_from_an_argument_a_file_or_standard_input() {
    let (project, request) = (Project::sales(), march(json!({})).to_string());
    project.write("request.json", format!("\u{feff}{request}\r\n"));
    let piped = project.command(&["query"]).stdin(File::open(project.path("request.json")).unwrap()).output().unwrap();
    for ran in [project.run(&["query", &request]), project.run(&["query", "request.json"]), piped.into()] {
        assert_eq!(rows(ran), json!([[735]]));
    }
}

#[test]
fn the_exit_code_says_who_is_at_fault() {
    let (project, request) = (Project::sales(), march(json!({})).to_string());
    let misspelt = project.run(&["query", &request.replace("revenue", "revenu")]);
    assert_eq!(misspelt.err, "error: unknown metric \"revenu\"; did you mean \"revenue\"? (at /metrics/0)\n");
    let failed = project.sql("DROP TABLE sales").run(&["query", &request]);
    assert_eq!(
        [misspelt, project.run(&["qeury"]), failed].map(|ran| (ran.code, ran.out.len())),
        [(1, 0), (2, 0), (3, 0)]
    );
}

#[test]
fn a_table_shows_data_as_text_and_warnings_beside_it() {
    let project = Project::sales();
    project.sql("UPDATE sales SET city = char(27) || '[2J' WHERE city = 'Lima'");
    project.write("views/sales.yaml", format!("{SALES_VIEW}    since: 2024-03-02"));
    let ran = project.run(&["query", "--format", "table", &march(json!({ "groups": ["city"] })).to_string()]);
    assert!(ran.out.contains("[2J") && !ran.out.contains('\u{1b}'), "{ran:?}");
    assert!(ran.code == 0 && ran.err.starts_with("warning: partial_coverage: "), "{ran:?}");
}

#[test]
fn explain_draws_the_interval_as_a_bar() {
    let project = Project::sales();
    let daily = "  daily: { source: main, from: absent, time: { column: day, type: date }, granularity: 1d,
           since: 2024-03-09, until: 2024-03-25, metrics: { revenue: sum(amount) } }";
    project.write("views/sales.yaml", format!("{SALES_VIEW}    since: 2024-03-17\n{daily}"));
    let request = march(json!({ "interval": { "start": "2024-03-01", "end": "2024-04-01" } })).to_string();
    let ran = project.run(&["explain", "--format", "text", &request]);
    let bar = format!("│{}{}{}│", "·".repeat(16), "█".repeat(32), "▒".repeat(16));
    for expected in
        [&bar, "█ daily       2024-03-09T00:00:00+00:00 → 2024-03-25", "FROM absent", "warning: partial_coverage"]
    {
        assert!(ran.out.contains(expected), "{expected}\n{}{}", ran.out, ran.err);
    }
    let ragged = march(json!({ "interval": { "start": "2024-03-09 12:00", "end": "2024-03-10" } })).to_string();
    let ran = project.run(&["explain", "--format", "text", &ragged]);
    assert!(ran.out.contains(&format!("│{}{}│", "·".repeat(21), "█".repeat(43))), "{}", ran.out);
}

#[test]
fn check_reports_every_fault_with_its_place() {
    let project = Project::sales();
    project.write(
        "views/sales.yaml",
        SALES_VIEW.replace("[customer, city]", "[customer, cty]").replace("source: main", "source: man"),
    );
    let ran = project.write("views/other.yml", "topic：other\n").run(&["check"]);
    assert_eq!(ran.code, 1);
    for expected in
        ["other.yml:1: ", "sales.yaml:9: ", r#"did you mean "main"?"#, "sales.yaml:14: ", r#"did you mean "city"?"#]
    {
        assert!(ran.err.contains(expected), "{expected}\n{}", ran.err);
    }
}

#[test]
fn formulas_that_build_on_each_other_without_end_are_refused() {
    let formulas: String = (1..3000).map(|place| format!("  f{place}: {{ formula: f{} + 1 }}\n", place - 1)).collect();
    let view = SALES_VIEW.replace("tables:", &format!("  f0: {{ formula: orders }}\n{formulas}tables:"));
    let ran = Project::sales().write("views/sales.yaml", view).run(&["check"]);
    assert!(ran.code == 1 && ran.err.contains("formulas may build on each other"), "{ran:?}");
}

#[test]
fn a_view_of_a_later_version_is_refused_by_name() {
    let check = |version| {
        Project::sales().write("views/sales.yaml", format!("version: {version}\n{SALES_VIEW}")).run(&["check"])
    };
    assert_eq!(check(1).code, 0);
    assert!(check(2).err.contains("reads views of version 1, not 2"));
}

#[test]
fn a_view_as_windows_saves_it_is_read() {
    let project = Project::sales();
    project.write("views/sales.yaml", format!("\u{feff}{}", SALES_VIEW.replace('\n', "\r\n")));
    assert_eq!(rows(project.run(&["query", &march(json!({})).to_string()])), json!([[735]]));
}

#[test]
fn check_connect_tries_each_metric_on_its_engine() {
    let project = Project::sales();
    assert_eq!(project.run(&["check", "--connect"]).code, 0);
    project.write("views/sales.yaml", SALES_VIEW.replace("sum(amount)", "sum(amuont)"));
    assert_eq!(project.run(&["check"]).code, 0);
    let ran = project.run(&["check", "--connect"]);
    assert!(ran.code != 0 && ran.err.contains("revenue") && ran.err.contains("no such column: amuont"), "{ran:?}");

    let slashed = Project::sales();
    let ran = slashed.sql("UPDATE sales SET at = replace(at, '-', '/')").run(&["check", "--connect"]);
    assert!(ran.code != 0 && ran.err.contains("is not what the view's `time` says"), "{ran:?}");
}
