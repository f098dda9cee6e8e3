//! Builds a statement's [`Progress`] from its operation status and its log. No I/O and no clock.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::Deserialize;

use super::calls::Status;
use super::thrift::Node;
use crate::engine::progress::{Progress, Stage};

const PENDING: &str = "PENDING";
const RUNNING: &str = "RUNNING";
pub(super) const COMPLETED: &str = "COMPLETED";
pub(super) const FAILED: &str = "FAILED";
pub(super) const CANCELLED: &str = "CANCELLED";

/// Progress is stored and sent often, so no list in it may grow with the log.
const MAX_LISTED: usize = 1_000;
const MAX_NAME_LENGTH: usize = 200;

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

fn capture<'a, const N: usize>(pattern: &Regex, text: &'a str) -> Option<[&'a str; N]> {
    pattern.captures(text).map(|captures| captures.extract().1)
}

/// Reads one statement's operation log, line by line.
#[derive(Default)]
pub(super) struct Log {
    /// Hadoop jobs that have started, and whose stage has not been named yet.
    unclaimed: Vec<String>,
}

impl Log {
    /// The log's own times have no zone, so a stage starts and ends when its line is seen.
    pub fn read(&mut self, line: &str, now: Timestamp, progress: &mut Progress) {
        // A line with no level continues the one before, and can be the statement's own text.
        let layout = pattern!(r"^(?:\S+ ){0,2}?(?:INFO|WARN|ERROR) +\S*: (.*)");
        let Some([message]) = capture(layout, line) else { return };
        let query_id = pattern!(r"^(?:Query ID = |(?:Compiling|Executing) command\(queryId=)([!-(*-~]{1,200})");
        let total = pattern!(r"^(?:Total (?:MapReduce )?jobs =|Launching Job [0-9]+ out of) ([0-9]+)");
        let submitted = pattern!(r"^(?:Submitting tokens for job:|Starting Job =) (job_[a-z0-9_]{1,60})");
        let application = pattern!(r"^(?:Submitted application|Status: .* App id) (application_[0-9_]{1,60})");
        let named = pattern!(r"^(?:Hadoop job information for |Starting task \[)(Stage-[0-9]+)(?:: |:MAPRED)");
        let percents = pattern!(r"^\S+ \S+ (Stage-[0-9]+) map = ([0-9]+)%, +reduce = ([0-9]+)%");
        let ended = pattern!(r"^Ended Job = (job_[a-z0-9_]{1,60})(.*)");
        let vertex = pattern!(r"^((?:Map|Reducer) [0-9]+): ([0-9]+)((?:\([-+,0-9]+\))?)/([0-9]+)");

        if let Some([id]) = capture(query_id, message) {
            progress.query_id = Some(id.to_owned());
        } else if let Some([jobs]) = capture(total, message) {
            progress.total_jobs = jobs.parse().ok();
        } else if let Some([job]) = capture(submitted, message) {
            add_once(&mut self.unclaimed, job);
            if !job.starts_with("job_local") {
                add_once(&mut progress.application_ids, &job.replacen("job", "application", 1));
            }
        } else if let Some([id]) = capture(application, message) {
            add_once(&mut progress.application_ids, id);
        } else if let Some([name]) = capture(named, message) {
            if let Some(stage) = stage(progress, name) {
                enter(stage, RUNNING, now);
                if message.starts_with("Hadoop") {
                    self.claim(stage);
                }
            }
        } else if let Some([name, map, reduce]) = capture(percents, message) {
            if let Some(stage) = stage(progress, name) {
                self.claim(stage);
                enter(stage, RUNNING, now);
                let percent = |digits: &str| digits.parse().unwrap_or(100u8).min(100);
                (stage.map_percent, stage.reduce_percent) = (Some(percent(map)), Some(percent(reduce)));
                advance(stage, f64::from(percent(map) + percent(reduce)) / 200.0);
            }
        } else if let Some([job, trouble]) = capture(ended, message) {
            self.unclaimed.retain(|unclaimed| unclaimed != job);
            if let Some(stage) = progress.stages.iter_mut().find(|stage| stage.hadoop_job_id.as_deref() == Some(job)) {
                enter(stage, if trouble.trim().is_empty() { COMPLETED } else { FAILED }, now);
            }
        } else {
            // Tez logs its tasks only where it offers no table: `Map 1: 3(+1)/7`, with tabs between vertices.
            for [name, done, running, all] in message.split('\t').map_while(|part| capture(vertex, part)) {
                let state = match (done, running) {
                    _ if done == all => COMPLETED,
                    ("0", "") => PENDING,
                    _ => RUNNING,
                };
                update_vertex(progress, name, state, done, all, now);
            }
        }
        sum_up(progress);
    }

    /// When stages run side by side the log does not say which job is whose, and the status has to.
    fn claim(&mut self, stage: &mut Stage) {
        if stage.hadoop_job_id.is_none() && self.unclaimed.len() == 1 {
            stage.hadoop_job_id = self.unclaimed.pop();
        }
        self.unclaimed.retain(|job| Some(job) != stage.hadoop_job_id.as_ref());
    }
}

/// An entry of `taskStatus`: Hive's `QueryDisplay.TaskDisplay`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Task {
    task_id: String,
    task_type: Option<String>,
    external_handle: Option<String>,
    return_value: Option<i64>,
    begin_time: Option<i64>,
    end_time: Option<i64>,
}

pub(super) fn read_status(status: &Status<'_>, now: Timestamp, progress: &mut Progress) {
    const MAX_JSON_LENGTH: usize = 4 << 20;
    let json = status.tasks_json().filter(|json| json.len() <= MAX_JSON_LENGTH).unwrap_or_default();
    let tasks: Vec<Task> = serde_json::from_str(json).unwrap_or_default();
    for task in tasks.into_iter().filter(|task| task.task_type.as_deref() == Some("MAPRED")) {
        let Some(stage) = stage(progress, &task.task_id) else { continue };
        match (task.return_value, task.begin_time) {
            (Some(0), _) => enter(stage, COMPLETED, now),
            (Some(_), _) => enter(stage, FAILED, now),
            (None, Some(_)) => enter(stage, RUNNING, now),
            (None, None) => {}
        }
        let time = |millis: Option<i64>| Timestamp::from_millisecond(millis?).ok().map(|time| time.to_string());
        stage.started_at = time(task.begin_time).or(stage.started_at.take());
        stage.ended_at = time(task.end_time).or(stage.ended_at.take());
        let job = task.external_handle.filter(|handle| handle.len() <= MAX_NAME_LENGTH);
        stage.hadoop_job_id = job.or(stage.hadoop_job_id.take());
    }
    read_tez_table(status.tez_table(), now, progress);
    sum_up(progress);
    if status.is_cancelled() {
        finish(CANCELLED, now, progress);
    }
}

fn read_tez_table(table: Node<'_>, now: Timestamp, progress: &mut Progress) {
    let positions = ["VERTICES", "STATUS", "COMPLETED", "TOTAL"]
        .map(|header| table.field(1).items().position(|name| name.text() == Some(header)));
    for row in table.field(2).items().take(MAX_LISTED) {
        let cells = positions.map(|position| row.items().nth(position?)?.text());
        let [Some(name), Some(state), Some(done), Some(all)] = cells else { continue };
        let state = match state {
            "RUNNING" | "COMMITTING" | "TERMINATING" => RUNNING,
            "SUCCEEDED" => COMPLETED,
            "FAILED" | "ERROR" => FAILED,
            "KILLED" => CANCELLED,
            _ => PENDING,
        };
        // The name carries a progress bar of dots.
        update_vertex(progress, name.trim_end_matches(['.', ' ']), state, done, all, now);
        progress.fraction = table.field(3).double().filter(|fraction| (0.0..=1.0).contains(fraction));
    }
}

fn update_vertex(progress: &mut Progress, name: &str, state: &str, done: &str, all: &str, now: Timestamp) {
    let Some(stage) = stage(progress, name) else { return };
    enter(stage, state, now);
    // A vertex that has not counted its tasks has -1 of them.
    if let (Ok(done), Ok(all @ 1..)) = (done.parse::<u32>(), all.parse::<u32>()) {
        let fraction = f64::from(done.min(all)) / f64::from(all);
        advance(stage, fraction);
        let side = if name.starts_with("Reducer") { &mut stage.reduce_percent } else { &mut stage.map_percent };
        *side = Some((fraction * 100.0) as u8);
    }
}

/// Gives the stages that are still open the statement's own end.
pub(super) fn finish(state: &str, now: Timestamp, progress: &mut Progress) {
    for stage in &mut progress.stages {
        enter(stage, if stage.state == PENDING && state == FAILED { CANCELLED } else { state }, now);
    }
    if state == COMPLETED {
        let jobs = progress.stages.iter().filter(|stage| is_map_reduce_job(stage)).count();
        progress.total_jobs.get_or_insert(jobs as u32);
        progress.fraction = Some(1.0);
    }
}

pub(super) fn add_once(list: &mut Vec<String>, item: &str) {
    if list.len() < MAX_LISTED && !list.iter().any(|listed| listed == item) {
        list.push(item.to_owned());
    }
}

fn stage<'a>(progress: &'a mut Progress, name: &str) -> Option<&'a mut Stage> {
    let stages = &mut progress.stages;
    if stages.len() < MAX_LISTED && name.len() <= MAX_NAME_LENGTH && stages.iter().all(|stage| stage.name != name) {
        stages.push(Stage { name: name.to_owned(), state: PENDING.to_owned(), ..Stage::default() });
    }
    stages.iter_mut().find(|stage| stage.name == name)
}

/// The status and the log are read apart, so either can be behind: a stage only ever moves forward.
fn enter(stage: &mut Stage, state: &str, now: Timestamp) {
    if state == PENDING || ![PENDING, RUNNING].contains(&stage.state.as_str()) {
        return;
    }
    let now = format!("{now:.3}");
    if state != CANCELLED {
        stage.started_at.get_or_insert_with(|| now.clone());
    }
    if state != RUNNING {
        stage.ended_at = Some(now);
    }
    if state == COMPLETED {
        stage.fraction = Some(1.0);
    }
    state.clone_into(&mut stage.state);
}

fn advance(stage: &mut Stage, fraction: f64) {
    if stage.state != COMPLETED {
        stage.fraction = Some(fraction);
    }
}

/// As opposed to a vertex within a Tez job.
fn is_map_reduce_job(stage: &Stage) -> bool {
    stage.name.starts_with("Stage-")
}

/// MapReduce has no figure for the whole, so each job counts alike. Tez has its own.
fn sum_up(progress: &mut Progress) {
    if let Some(total @ 1..) = progress.total_jobs
        && progress.stages.iter().all(is_map_reduce_job)
    {
        let done = progress.stages.iter().filter_map(|stage| stage.fraction).fold(0.0, |sum, part| sum + part);
        progress.fraction = Some((done / f64::from(total)).min(1.0));
    }
}
