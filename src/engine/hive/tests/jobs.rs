//! Progress and cancel as a cluster shows them. Tez, YARN and a full server's log exist here only as mocks.

use jiff::Timestamp;

use super::mock::{self, Answer, Call, FINISHED, RUNNING};
use super::{eventually, local, start_job};
use crate::engine::fixtures::open;
use crate::engine::hive::stages::Log;
use crate::engine::hive::thrift::Fields;
use crate::engine::{Progress, SourceSettings};
use crate::error::Code;

const MAPREDUCE_LOG: &str = "\
INFO  : Executing command(queryId=hive_20200316080000_ab-cd): -- tag
SELECT 'Total jobs = 9'
INFO  : Total jobs = 2
INFO  : Launching Job 1 out of 2
INFO  : Starting task [Stage-1:MAPRED] in serial mode
INFO  : Submitting tokens for job: job_1584300000000_0007
INFO  : Starting Job = job_1584300000000_0007, Tracking URL = http://rm:8088/proxy/application_1584300000000_0007/
INFO  : Hadoop job information for Stage-1: number of mappers: 4; number of reducers: 1
INFO  : 2020-03-16 08:00:09,100 Stage-1 map = 100%,  reduce = 100%, Cumulative CPU 3.1 sec
INFO  : Ended Job = job_1584300000000_0007
20/03/16 08:00:10 INFO ql.Driver: Starting task [Stage-2:MAPRED] in serial mode
INFO  : Starting task [Stage-0:MOVE] in serial mode
INFO  : Starting Job = job_1584300000000_0009, Tracking URL = http://rm:8088/proxy/application_1584300000000_0009/
INFO  : 2020-03-16 08:00:19,100 Stage-2 map = 50%,  reduce = 0%
";

fn read(log: &str) -> Progress {
    let (mut reader, mut progress) = (Log::default(), Progress::default());
    log.lines().for_each(|line| reader.read(line, Timestamp::UNIX_EPOCH, &mut progress));
    progress
}

fn stages(progress: &Progress) -> Vec<String> {
    let percent = |percent: Option<u8>| percent.map_or("-".to_owned(), |percent| percent.to_string());
    let lines = progress.stages.iter().map(|stage| {
        let (job, map, reduce) = (stage.hadoop_job_id.as_deref(), stage.map_percent, stage.reduce_percent);
        format!("{} {} {} {}/{}", stage.name, stage.state, job.unwrap_or("-"), percent(map), percent(reduce))
    });
    lines.collect()
}

fn never_ending(call: &Call<'_>) -> Option<Answer> {
    (call.method == "GetOperationStatus").then(|| Answer::With(mock::state(RUNNING)))
}

#[test]
fn a_mapreduce_log_gives_jobs_stages_and_applications() {
    let progress = read(MAPREDUCE_LOG);
    let expected = ["Stage-1 COMPLETED job_1584300000000_0007 100/100", "Stage-2 RUNNING job_1584300000000_0009 50/0"];
    assert_eq!(stages(&progress), expected);
    assert_eq!((progress.total_jobs, progress.fraction), (Some(2), Some(0.625)));
    assert_eq!(progress.query_id.unwrap(), "hive_20200316080000_ab-cd");
    assert_eq!(progress.application_ids, ["application_1584300000000_0007", "application_1584300000000_0009"]);
    assert!(progress.stages[0].ended_at.is_some() && progress.stages[1].ended_at.is_none());

    let failed = read(&format!("{MAPREDUCE_LOG}ERROR : Ended Job = job_1584300000000_0009 with errors"));
    assert_eq!(failed.stages[1].state, "FAILED");
}

#[test]
fn a_job_id_is_not_guessed_when_stages_run_side_by_side() {
    let log = "INFO  : Starting Job = job_1_1,\nINFO  : Starting Job = job_1_2,\n\
               INFO  : 2020-03-16 08:00:19,100 Stage-2 map = 5%,  reduce = 0%";
    assert_eq!(stages(&read(log)), ["Stage-2 RUNNING - 5/0"]);
}

#[test]
fn a_tez_log_gives_vertices_and_the_application() {
    let progress = read(
        "INFO  : Status: Running (Executing on YARN cluster with App id application_15_0003)\n\
         INFO  : Map 1: -/-\tReducer 2: 0/1\t\n\
         INFO  : Map 1: 4/4\tReducer 2: 1(+1,-1)/2\tReducer 3: 0/1\t",
    );
    assert_eq!(stages(&progress), ["Map 1 COMPLETED - 100/-", "Reducer 2 RUNNING - -/50", "Reducer 3 PENDING - -/0"]);
    assert_eq!(progress.application_ids, ["application_15_0003"]);
}

#[test]
fn no_damage_to_a_log_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let mut text = MAPREDUCE_LOG.to_owned();
        for _ in 0..20 {
            let position = text.floor_char_boundary(random.usize(..text.len()));
            text.insert_str(position, random.choice(["9", "99999999999", "٣", "\t", "\n"]).unwrap());
        }
        crate::engine::hive::fuzz_log(&text);
    }
}

#[tokio::test]
async fn the_status_gives_tasks_and_tezs_table() {
    let script = |call: &Call<'_>| {
        let tasks = r#"[{"taskId":"Stage-1","taskType":"MAPRED","externalHandle":"dag_15_0003_1","returnValue":null,
            "beginTime":1584345600000,"taskState":"RUNNING"},{"taskId":"Stage-0","taskType":"MOVE"}]"#;
        let headers = ["VERTICES", "MODE", "STATUS", "TOTAL", "COMPLETED", "RUNNING", "PENDING", "FAILED", "KILLED"];
        let rows: [&[&str]; 3] = [
            &["Map 1 ..........", "container", "SUCCEEDED", "4", "4", "0", "0", "0", "0"],
            &["Reducer 2 .", "container", "RUNNING", "4", "1", "3", "0", "0", "0"],
            &["Reducer 3 ", "container", "INITIALIZING", "-1", "0", "0", "-1", "0", "0"],
        ];
        let table = Fields::default().texts(1, &headers).table(2, &rows).double(3, 0.625);
        let status = mock::state(RUNNING).binary(6, tasks).fields(10, &table);
        (call.method == "GetOperationStatus").then_some(Answer::With(status))
    };
    let (job, reporter) = start_job(&open(local(mock::hive(true, script).await.0)), "SELECT 1");
    eventually(|| !reporter.latest().stages.is_empty()).await;
    let progress = reporter.latest();
    let vertices = ["Map 1 COMPLETED - 100/-", "Reducer 2 RUNNING - -/25", "Reducer 3 PENDING - -/-"];
    assert_eq!(stages(&progress), [&["Stage-1 RUNNING dag_15_0003_1 -/-"], &vertices[..]].concat());
    assert_eq!(progress.stages[0].started_at.as_deref(), Some("2020-03-16T08:00:00Z"));
    assert_eq!(progress.fraction, Some(0.625));

    job.abort();
    eventually(|| reporter.latest().stages[2].state == "CANCELLED").await;
    assert_eq!(reporter.latest().stages[1].state, "COMPLETED");
}

#[tokio::test]
async fn a_drop_cancels_and_then_kills_only_its_own_running_applications() {
    let (port, calls) = mock::hive(true, never_ending).await;
    let source = open(SourceSettings { yarn: mock::yarn(&calls).await, ..local(port) });
    let (_other_job, other) = start_job(&source, "SELECT 0");
    eventually(|| !other.latest().application_ids.is_empty()).await;
    let (job, reporter) = start_job(&source, "SELECT 1");
    eventually(|| !reporter.latest().application_ids.is_empty()).await;
    assert_eq!(other.latest().application_ids, ["application_0_1", "application_0_2"]);
    assert_eq!(reporter.latest().application_ids, ["application_1_1", "application_1_2"]);
    let opened = &calls.of("OpenSession")[1];
    assert!(opened.contains("set:hiveconf:tez.application.tags") && opened.contains("set:hiveconf:mapreduce.job.tags"));
    assert_eq!(opened.matches(&calls.tags()[1]).count(), 2);

    job.abort();
    calls.wait_for("kill", 2).await;
    assert_eq!(calls.order(&["CancelOperation", "kill"]), ["CancelOperation", "kill", "kill"]);
    assert_eq!(calls.of("kill"), ["application_1_2", "application_1_2"]);
}

#[tokio::test]
async fn another_process_kills_by_the_handle_even_if_hive_is_gone() {
    let script = |call: &Call<'_>| match (call.method, call.turn) {
        ("CancelOperation", 0) => mock::refusal("Invalid OperationHandle: x"),
        ("CloseSession", 0) => mock::refusal("Session does not exist: x"),
        ("CancelOperation", _) => Some(Answer::HangUp),
        _ => never_ending(call),
    };
    let (port, calls) = mock::hive(true, script).await;
    let settings = SourceSettings { yarn: mock::yarn(&calls).await, ..local(port) };
    let (_job, reporter) = start_job(&open(settings.clone()), "SELECT 1");
    calls.wait_for("GetOperationStatus", 1).await;
    let (other, handle) = (open(settings), reporter.latest().handle.unwrap());

    other.cancel(0, &handle).await.unwrap();
    assert_eq!(other.cancel(0, &handle).await.unwrap_err().code(), Code::EngineUnavailable);
    assert_eq!(calls.of("kill"), ["application_0_2"; 4]);

    let (stranger, strangers_calls) = mock::hive(true, |_| None).await;
    let moved = handle.replace(&format!("127.0.0.1:{port}"), &format!("127.0.0.1:{stranger}"));
    assert_eq!(other.cancel(0, &moved).await.unwrap_err().code(), Code::InvalidConfig);
    assert!(strangers_calls.of("login").is_empty());
}

#[tokio::test]
async fn a_job_runs_and_says_so_when_its_tags_its_log_or_yarn_are_refused() {
    let script = |call: &Call<'_>| match call.method {
        "OpenSession" if call.text.contains("mapreduce.job.tags") => {
            mock::refusal("Cannot modify mapreduce.job.tags at runtime")
        }
        "FetchLog" => mock::refusal("Couldn't find log associated with operation handle"),
        _ => None,
    };
    let (port, calls) = mock::hive(true, script).await;
    let only_standby = mock::yarn(&calls).await[..1].to_vec();
    let (job, reporter) = start_job(&open(SourceSettings { yarn: only_standby, ..local(port) }), "SELECT 1");
    assert_eq!(job.await.unwrap().unwrap().len(), 3);
    let notes = reporter.latest().notes.join("\n");
    for words in ["refused the setting mapreduce.job.tags", "operation log", "YARN did not answer"] {
        assert!(notes.contains(words), "{notes}");
    }
    assert!(!notes.contains("tez") && calls.of("OpenSession")[1].contains("tez.application.tags"));
    assert!(calls.of("list").is_empty());
}

#[tokio::test]
async fn without_tags_the_applications_come_from_the_log_to_its_last_line() {
    let script = |call: &Call<'_>| match (call.method, call.turn) {
        ("OpenSession", _) if call.text.contains(".tags") => mock::refusal("not allowed"),
        ("GetOperationStatus", _) => Some(Answer::With(mock::state(FINISHED))),
        ("FetchLog", line) => mock::page(&Vec::from_iter(MAPREDUCE_LOG.lines().nth(line))),
        _ => None,
    };
    let (port, calls) = mock::hive(true, script).await;
    let (job, reporter) =
        start_job(&open(SourceSettings { yarn: mock::yarn(&calls).await, ..local(port) }), "SELECT 1");
    job.await.unwrap().unwrap();
    let progress = reporter.latest();
    assert_eq!((progress.notes.len(), progress.application_ids.len(), progress.fraction), (2, 2, Some(1.0)));
    assert_eq!(progress.stages[1].state, "COMPLETED");
}
