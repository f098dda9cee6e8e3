//! Answers a survey's questions with as little reading as the table allows.
//!
//! 1. A small sample answers for a small table, or for empty time, in one statement.
//! 2. Otherwise each day is sought by itself, which an index or a partition answers from its first rows.
//! 3. Where that proves slow there is no index, and every query scans the table. One more scan then finds all the days.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::calculator::{Probe, Which};
use crate::error::Result;
use crate::router::{Question, Survey};
use crate::time::{DAY, EARLIEST, Grid, Span, Spans, Unit};

const SAMPLE_ROWS: usize = 2_000;
/// What is learnt is kept after this many seeks, so that a request that runs out of time is not in vain.
const MAX_SEEKS: usize = 256;
/// A statement about more separate spans than this would be too long.
const MAX_SPANS: usize = 100;
const CONCURRENT_SEEKS: usize = 4;
const SEEK_PATIENCE: Duration = Duration::from_secs(2);
/// How far back the rhythm is taken from a small table, and from a large one.
const RHYTHM_DAYS: [i64; 2] = [14, 2];
/// With fewer different times than this, rows show no rhythm within a day.
const MIN_RHYTHM_ROWS: usize = 10;

pub(super) async fn answer(question: Question, survey: &mut Survey, probe: &Probe) -> Result<()> {
    match question {
        Question::Days(days) => {
            let found = slots_with_rows(&survey.days, first_spans(&days), probe).await?;
            survey.learn_days(&found.asked, &found.filled, found.last_row);
        }
        Question::Hours(hours) if survey.granules == survey.granules.at_least(Unit::Hour) => {
            // Such a table is small for the time that it covers, and its hours are too many to seek.
            let asked = first_spans(&hours);
            survey.learn_hours(&asked, &probe.scan(&survey.granules, &asked).await?);
        }
        Question::Hours(hours) => {
            let found = slots_with_rows(&survey.granules.at_least(Unit::Hour), first_spans(&hours), probe).await?;
            survey.learn_hours(&found.asked, &found.filled);
        }
        Question::AnyRow(span) => survey.learn_any_row(span, probe.row(span, Which::Any).await?),
        Question::NewestRow(end) => survey.learn_newest_row(newest_row(end, survey.taken_at, probe).await?),
        Question::Rhythm(newest) => {
            let hours = survey.granules.at_least(Unit::Hour);
            let window = |days: i64| Span::new(survey.days.floor(newest - days * DAY), hours.next(newest)).into();
            let (busy, is_scant) = match all_times(&window(RHYTHM_DAYS[0]), probe).await? {
                Ok(times) => (slots_of(&hours, &times), times.len() < MIN_RHYTHM_ROWS),
                Err(_) => (slots_with_rows(&hours, window(RHYTHM_DAYS[1]), probe).await?.filled, false),
            };
            survey.learn_rhythm(&busy, is_scant);
        }
    }
    Ok(())
}

pub(super) async fn has_any_row(spans: Spans, probe: Probe) -> Result<bool> {
    let mut rest = spans;
    while !rest.is_empty() {
        let some = first_spans(&rest);
        if !probe.sample(&some, 1).await?.is_empty() {
            return Ok(true);
        }
        rest = rest.without(&some);
    }
    Ok(false)
}

fn first_spans(spans: &Spans) -> Spans {
    spans.iter().take(MAX_SPANS).collect()
}

/// Which slots of a grid have rows.
struct Found {
    /// It may be only the first part of what was wanted.
    asked: Spans,
    filled: Spans,
    /// The newest row, where every row was seen.
    last_row: Option<i64>,
}

async fn slots_with_rows(grid: &Grid, wanted: Spans, probe: &Probe) -> Result<Found> {
    let filled = match all_times(&wanted, probe).await? {
        Ok(times) => {
            return Ok(Found { asked: wanted, filled: slots_of(grid, &times), last_row: times.last().copied() });
        }
        Err(some_times) => slots_of(grid, &some_times),
    };
    let mut unknown = wanted.without(&filled);
    if let Some(hull) = unknown.hull().filter(|&hull| grid.count(hull) as usize > 4 * MAX_SEEKS) {
        // An interval of many years mostly reaches far beyond the rows.
        let (oldest, newest) = (probe.row(hull, Which::Oldest).await?, probe.row(hull, Which::Newest).await?);
        let rows = oldest.zip(newest).map(|(oldest, newest)| grid.around(Span::new(oldest, newest + 1)));
        unknown = rows.map_or_else(Spans::default, |rows| unknown.clip(rows));
    }
    let slots: Vec<Span> = unknown.iter().flat_map(|span| grid.buckets(span)).take(MAX_SEEKS).collect();
    let (sought, found) = match seek(grid, &slots, probe).await {
        Some(found) => (slots.into_iter().collect(), found?),
        None => (unknown.clone(), probe.scan(grid, &unknown).await?),
    };
    Ok(Found { asked: wanted.without(&unknown).union(&sought), filled: filled.union(&found), last_row: None })
}

/// `None` where it takes too long, unless each slot is a partition, and so it is only the engine that is slow.
async fn seek(grid: &Grid, slots: &[Span], probe: &Probe) -> Option<Result<Spans>> {
    let seeks: Vec<_> = slots.chunks(probe.seeks_at_once()).map(|slots| probe.seek(slots)).collect();
    let seeks = stream::iter(seeks).buffer_unordered(CONCURRENT_SEEKS);
    let found = seeks.try_fold(Spans::default(), |all, found| async move { Ok(all.union(&found)) });
    if probe.key.storage(&probe.view).is_partitioned_by(grid.granularity.unit) {
        return Some(found.await);
    }
    tokio::time::timeout(SEEK_PATIENCE, found).await.ok()
}

/// The different times of all the rows, in order. Where they are too many, the error has some of them.
async fn all_times(spans: &Spans, probe: &Probe) -> Result<Result<Vec<i64>, Vec<i64>>> {
    let mut times = probe.sample(spans, SAMPLE_ROWS).await?;
    let is_all = times.len() < SAMPLE_ROWS;
    times.sort_unstable();
    times.dedup();
    Ok(if is_all { Ok(times) } else { Err(times) })
}

fn slots_of(grid: &Grid, sorted_times: &[i64]) -> Spans {
    let mut slots: Vec<Span> = Vec::new();
    for &time in sorted_times {
        if !slots.last().is_some_and(|slot| slot.contains(time)) {
            slots.push(grid.bucket(time));
        }
    }
    slots.into_iter().collect()
}

/// Looks back in ever longer steps, as sorting may read all the rows of the time that it is given.
async fn newest_row(mut end: i64, now: i64, probe: &Probe) -> Result<Option<i64>> {
    let granules = &probe.key.storage(&probe.view).granules;
    let last_minutes = (end > now).then(|| now - 600);
    for start in last_minutes.into_iter().chain([end - DAY, end - 32 * DAY, EARLIEST]) {
        let span = Span::new(granules.floor(start).max(EARLIEST), end);
        if let Some(row) = probe.row(span, Which::Newest).await? {
            return Ok(Some(row));
        }
        end = end.min(span.start);
    }
    Ok(None)
}
