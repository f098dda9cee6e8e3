//! Jobs for a person to read.

use std::io::IsTerminal;
use std::process::ExitCode;

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use indicatif::{HumanBytes, HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Deserialize;
use serde_json::Value;

use crate::cli::terminal::{plain, print};
use crate::engine::Stage;
use crate::error::{Code, Error, Result};
use crate::job::{Job, Status};

pub(super) fn read(json: &Value) -> Result<Job> {
    let unfit = |cause: &dyn std::fmt::Display| Error::invalid(format!("the server's answer is not a job: {cause}"));
    let job = Job::deserialize(json).map_err(|error| unfit(&error))?;
    if job.job_id.is_empty() { Err(unfit(&"it has no jobId")) } else { Ok(job) }
}

/// Prints the warnings, and fails if the job did.
pub(super) fn outcome(json: &Value) -> Result<ExitCode> {
    let job = read(json)?;
    warnings(&job).for_each(|warning| eprintln!("warning: {}", plain(&warning)));
    match job.error {
        Some(problem) => {
            let ours = [Code::EngineError, Code::EngineUnavailable, Code::Timeout, Code::Overloaded];
            let code = ours.into_iter().find(|code| code.as_str() == problem.code);
            Err(Error::new(code.unwrap_or(Code::InvalidRequest), problem.detail))
        }
        None if job.status == Status::Cancelled => Err(Error::invalid("the job was cancelled")),
        None => Ok(ExitCode::SUCCESS),
    }
}

pub(super) fn job(json: &Value) -> Result<ExitCode> {
    let job = read(json)?;
    if !std::io::stdout().is_terminal() {
        return print(format!("{json}\n"));
    }
    let facts = [
        ("job", Some(job.job_id.clone())),
        ("status", Some(summary(&job))),
        ("created", Some(job.created_at.clone())),
        ("ended", job.completed_at.clone()),
        ("query id", job.progress.query_id.clone()),
        ("error", job.error.as_ref().map(|problem| problem.detail.clone())),
        ("result", json["resultUrl"].as_str().map(str::to_owned)),
    ];
    let lines = (facts.into_iter().filter_map(|(name, text)| Some((name, text?))))
        .chain(job.progress.stages.iter().map(|stage| (stage.name.as_str(), stage_summary(stage))))
        .chain(job.progress.application_ids.iter().map(|id| ("YARN", id.clone())))
        .chain(job.progress.notes.iter().map(|note| ("note", note.clone())))
        .chain(warnings(&job).map(|warning| ("warning", warning)));
    print(lines.map(|(name, text)| plain(&format!("{name:9} {text}")) + "\n").collect::<String>())
}

pub(super) fn list(page: &Value) -> Result<ExitCode> {
    if !std::io::stdout().is_terminal() {
        return print(format!("{page}\n"));
    }
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(["job", "created (UTC)", "status", "of"]);
    for job in page["jobs"].as_array().into_iter().flatten().map(read) {
        let job = job?;
        let subject = job.topic.clone().unwrap_or_else(|| format!("SQL on {}", job.sources.join(", ")));
        // To the minute, so that a row fits in 80 columns.
        let created = format!("{:.16}", job.created_at.replace('T', " "));
        table.add_row([&job.job_id, &created, job.status.as_str(), &subject].map(plain));
    }
    let more = if page["nextCursor"].is_null() { "" } else { "There are older ones: raise --limit.\n" };
    print(format!("{}\n{more}", table.trim_fmt()))
}

fn warnings(job: &Job) -> impl Iterator<Item = String> {
    job.warnings.iter().map(|warning| format!("{}: {}", warning.code.as_str(), warning.message))
}

fn summary(job: &Job) -> String {
    let progress = &job.progress;
    let parts = [
        Some(job.status.as_str().to_owned()),
        progress.fraction.filter(|_| job.status == Status::Running).map(|fraction| format!("{:.0}%", 100.0 * fraction)),
        (job.attempts > 1).then(|| format!("attempt {}", job.attempts)),
        progress.rows_read.map(|rows| format!("{} rows read", HumanCount(rows))),
        progress.bytes_read.map(|bytes| format!("{} read", HumanBytes(bytes))),
        (job.rows > 0 || job.status == Status::Completed).then(|| format!("{} in the result", HumanCount(job.rows))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn stage_summary(stage: &Stage) -> String {
    let parts = [
        Some(stage.state.clone()),
        stage.map_percent.map(|percent| format!("map {percent}%")),
        stage.reduce_percent.map(|percent| format!("reduce {percent}%")),
        stage.hadoop_job_id.clone(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// One bar for the job and one for each stage, on standard error if that is a terminal.
#[derive(Default)]
pub(super) struct Bars {
    screen: MultiProgress,
    bars: Vec<ProgressBar>,
}

impl Bars {
    const STEPS: u64 = 1_000;

    pub fn draw(&mut self, job: &Job) {
        let stages =
            job.progress.stages.iter().map(|stage| (stage.name.as_str(), stage.fraction, stage_summary(stage)));
        let rows: Vec<_> = [("job", job.progress.fraction, summary(job))].into_iter().chain(stages).collect();
        // A job that runs again begins with no stages.
        self.bars.drain(rows.len().min(self.bars.len())..).for_each(|bar| self.screen.remove(&bar));
        self.bars.resize_with(rows.len(), || {
            let style = ProgressStyle::with_template("{prefix:9} {bar:24} {msg}").expect("the template is fixed");
            self.screen.add(ProgressBar::new(Self::STEPS).with_style(style).with_finish(ProgressFinish::Abandon))
        });
        for (bar, (name, fraction, text)) in self.bars.iter().zip(rows) {
            bar.set_prefix(plain(name));
            bar.set_position((fraction.unwrap_or(0.0) * Self::STEPS as f64) as u64);
            bar.set_message(plain(&text));
        }
    }
}
