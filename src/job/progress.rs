//! A job's progress, from that of its statements.

use super::record::{Handle, Status};
use crate::connector::Context;
use crate::engine::Progress;

/// The statements as one, and the handles that would cancel them.
pub(super) fn of(context: &Context) -> (Progress, Vec<Handle>) {
    let (mut parts, mut handles) = (Vec::new(), Vec::new());
    for (source, reporter) in context.statements() {
        let mut part = reporter.latest();
        handles.extend(part.handle.take().map(|handle| Handle { source, replica: part.replica, handle }));
        parts.push(part);
    }
    (merge(&parts), handles)
}

fn merge(parts: &[Progress]) -> Progress {
    fn sum<T: std::ops::Add<Output = T>>(parts: &[Progress], of: fn(&Progress) -> Option<T>) -> Option<T> {
        parts.iter().filter_map(of).reduce(|sum, more| sum + more)
    }
    let slowest = parts
        .iter()
        .filter(|part| part.query_id.is_some())
        .min_by(|a, b| a.fraction.unwrap_or(0.0).total_cmp(&b.fraction.unwrap_or(0.0)));
    let mut notes: Vec<String> = parts.iter().flat_map(|part| part.notes.clone()).collect();
    notes.sort();
    notes.dedup();
    Progress {
        query_id: slowest.and_then(|part| part.query_id.clone()),
        handle: None,
        replica: 0,
        fraction: sum(parts, |part| part.fraction).map(|sum| sum / parts.len() as f64),
        rows_read: sum(parts, |part| part.rows_read),
        bytes_read: sum(parts, |part| part.bytes_read),
        total_jobs: sum(parts, |part| part.total_jobs),
        stages: parts.iter().flat_map(|part| part.stages.clone()).collect(),
        application_ids: parts.iter().flat_map(|part| part.application_ids.clone()).collect(),
        notes,
    }
}

/// Leaves nothing that looks as if it still ran.
pub(super) fn close(progress: &mut Progress, status: Status) {
    match status {
        Status::Running => return,
        Status::Pending => *progress = Progress::default(),
        Status::Completed => progress.fraction = Some(1.0),
        Status::Failed | Status::Cancelled => {}
    }
    for stage in progress.stages.iter_mut().filter(|stage| stage.state == Status::Running.as_str()) {
        stage.state = status.as_str().to_owned();
    }
}
