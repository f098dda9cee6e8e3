//! A table's real first and last rows, against what its view says it holds.

use futures_util::future::try_join;

use super::{Difference, Report};
use crate::calculator::Which;
use crate::connector::scope::Scope;
use crate::error::Result;
use crate::time::{DAY, Span};
use crate::view::TableId;

/// A table may begin or end with a quiet night, so less time than this without a row is no fault.
const QUIET: i64 = 23 * 3_600;
/// The same for an end that follows the clock, where no rows mean that a load has stopped.
const QUIET_LATELY: i64 = 3_600;
/// How far back a table is compared when it cannot be asked for its rows, and has no start.
const UNKNOWN_PAST: i64 = 30 * DAY;

impl Scope<'_> {
    /// Returns the time in `range` from the table's first row to its last.
    pub(super) async fn verify_edges(&self, id: TableId, range: Span, report: &mut Report) -> Result<Span> {
        let (view, table, now) = (self.view, &self.view[id], self.context.now);
        self.polled.get(&id).cloned().transpose()?;
        let (held, holding) = (self.held_span(id), &table.holding);
        let Some(place) = table.place.as_ref().filter(|_| table.from.is_some()) else {
            let is_bounded = holding.has_start() || range.start > Span::ALL.start;
            return Ok(Span::new(
                if is_bounded { held.start } else { held.end.min(range.end) - UNKNOWN_PAST },
                held.end,
            )
            .intersect(range));
        };
        let (calculator, granules) = (self.topic.calculator(&place.source)?, &place.granules);
        let row =
            |which| calculator.row_time(table, range, which, self.context.statement(&calculator.source, String::new()));
        let (first, last) = try_join(row(Which::Oldest), row(Which::Newest)).await?;
        let rows = first.zip(last).map(|(first, last)| Span::new(granules.floor(first), granules.next(last)));

        let at = |instant| view.zone.format(instant);
        let is_live = holding.until.is_none_or(|until| until > now);
        let due = if holding.is_forecast(now) { held } else { held.before(granules.floor(now)) };
        let is_long = |gap: Span, quiet: i64| {
            let gap = granules.inside(gap.intersect(due).intersect(range));
            !gap.is_empty() && gap.seconds() >= quiet
        };
        let mut faults = Vec::new();
        match first.zip(last).zip(rows) {
            None if is_long(due, QUIET) => {
                faults.push("has no rows in the time that the view says it holds".to_owned())
            }
            None => {}
            Some(((first, last), rows)) => {
                if holding.has_start() && is_long(Span::new(held.start, rows.start), QUIET) {
                    faults.push(format!(
                        "is said to hold time from {}, but its first row is at {}",
                        at(held.start),
                        at(first)
                    ));
                }
                if is_long(Span::new(rows.end, due.end), if is_live && range.end > now { QUIET_LATELY } else { QUIET })
                {
                    faults.push(format!(
                        "is said to hold time until {}, but its last row is at {}",
                        at(due.end),
                        at(last)
                    ));
                }
                let unused = [
                    (holding.since.is_some_and(|since| first < since), "before its `since`, from", first),
                    (holding.until.is_some_and(|until| last >= until), "after its `until`, up to", last),
                ];
                for (_, which, time) in unused.into_iter().filter(|(applies, ..)| *applies) {
                    report.notes.push(format!(
                        "{}: {} has rows {which} {}, which are never read",
                        view.topic,
                        table.name,
                        at(time)
                    ));
                }
            }
        }
        report.differences.extend(faults.into_iter().map(|fault| Difference {
            topic: view.topic.clone(),
            table: table.name.clone(),
            against: None,
            metric: None,
            message: format!("{} {fault}", table.name),
            buckets: Vec::new(),
        }));
        Ok(rows.unwrap_or(Span::new(0, 0)))
    }
}
