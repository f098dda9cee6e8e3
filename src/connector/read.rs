//! Gets a part's rows: from the cache where it has them, else from one statement shared by all who ask at once.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, TryFutureExt, TryStreamExt};

use super::scope::{Scope, too_many_rows};
use super::{Reservation, off_the_runtime};
use crate::cache::{Flights, Found, Segment, SeriesKey};
use crate::calculator::Part;
use crate::config::Limits;
use crate::engine::Batch;
use crate::error::{Error, Result};
use crate::frame::{Column, Frame};
use crate::router::Stretch;
use crate::time::{Span, Spans};
use crate::view::MetricId;

/// With more holes than this in what the cache has, one statement reads them all, and what lies between.
const MOST_HOLES: usize = 2;

pub(super) type Reads = Flights<ReadKey, Result<Found>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ReadKey {
    series: Arc<SeriesKey>,
    metrics: Vec<MetricId>,
    span: Span,
    most_rows: usize,
    /// What began before a purge must not answer what is asked after it.
    epoch: u64,
}

/// Runs them at once. The first error drops, and so cancels, the rest.
pub(super) async fn all<T>(works: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let running: FuturesUnordered<_> =
        (0..).zip(works).map(|(place, work)| work.map_ok(move |it| (place, it))).collect();
    let mut done: Vec<(usize, T)> = running.try_collect().await?;
    done.sort_by_key(|(place, _)| *place);
    Ok(done.into_iter().map(|(_, it)| it).collect())
}

impl Scope<'_> {
    /// `keeps_all` lets a result that is too large for an answer be refused while it arrives.
    pub async fn read(&self, mut part: Part, keeps_all: bool) -> Result<Frame> {
        if let Some(Err(error)) = self.polled.get(&part.stretch.table) {
            return Err(error.clone());
        }
        let (span, cut) = (part.stretch.span, part.cut.take());
        let mut key = series_key(&part);
        let mut found = self.cached(&key, &part);
        let holes = |found: &[Found]| Spans::from(span).without(&found.iter().map(|piece| piece.span).collect());
        // Whole series serve any `having` and `limit`, so the engine cuts only where the cache has none of them.
        if found.is_empty() && cut.is_some() && !part.is_calculated() {
            let cut_part = Part { cut, ..part.clone() };
            if self.topic.calculator(part.source())?.cuts(&cut_part) {
                part = cut_part;
                key = series_key(&part);
                found = self.cached(&key, &part);
            }
        }
        let mut holes: Vec<Span> = holes(&found).iter().collect();
        if holes.len() > MOST_HOLES {
            let hull = Span::new(holes[0].start, holes[holes.len() - 1].end);
            found.retain(|piece| piece.span.intersect(hull).is_empty());
            holes = vec![hull];
        }
        let (hits, misses) = (found.len(), holes.len());
        let piece = |span: Span| {
            let stretch = Stretch { span, elapsed: part.stretch.elapsed.clamp(span.start, span.end), ..part.stretch };
            self.fetch(Part { stretch, ..part.clone() }, &key, keeps_all)
        };
        found.extend(all(holes.into_iter().map(piece)).await?);
        found.sort_by_key(|piece| piece.span);
        self.account(&found, hits, misses)?;
        let mut frame = Frame::empty(1 + part.groups.len() + part.metrics.len());
        found.into_iter().for_each(|piece| off_the_runtime(piece.frame.len(), || frame.append(&piece.frame)));
        Ok(frame)
    }

    fn cached(&self, key: &Arc<SeriesKey>, part: &Part) -> Vec<Found> {
        let (cache, context) = (&self.shared.cache, self.context);
        if !cache.is_on() || context.is_job || context.bypasses_cache {
            return Vec::new();
        }
        cache.find(key, &self.view.names(&part.metrics), part.stretch.span, context.now)
    }

    fn account(&self, pieces: &[Found], hits: usize, misses: usize) -> Result<()> {
        let mut usage = self.context.usage();
        usage.hits += hits;
        usage.misses += misses;
        for piece in pieces {
            usage.fetched_rows += piece.frame.len();
            usage.read_at = Some(usage.read_at.map_or(piece.read_at, |oldest| oldest.min(piece.read_at)));
            usage.expire_by(piece.expires);
        }
        if usage.fetched_rows > self.limits.fetched_rows && !self.context.is_job {
            return Err(too_many_fetched(self.limits));
        }
        // Joining and sorting each hold a second copy for a moment.
        self.context.memory.grow(2 * pieces.iter().map(|piece| piece.frame.bytes()).sum::<usize>(), self.limits)
    }

    async fn fetch(&self, part: Part, series: &Arc<SeriesKey>, keeps_all: bool) -> Result<Found> {
        let (cache, limits, context) = (self.shared.cache.clone(), self.limits, self.context);
        let most_rows = match keeps_all {
            _ if context.is_job => usize::MAX,
            true => limits.rows.min(limits.fetched_rows),
            false => limits.fetched_rows,
        };
        let (span, epoch, read_at, is_job) = (part.stretch.span, cache.epoch(), context.now, context.is_job);
        let key = ReadKey { series: series.clone(), metrics: part.metrics.clone(), span, most_rows, epoch };
        let recent = part.stored().holding.recent.unwrap_or(cache.settings.recent.0).as_secs() as i64;
        let (series, names) = (series.clone(), self.view.names(&part.metrics));
        let work = self.calculate(part, most_rows)?.map_ok(move |frame| {
            let mut found = Found { span, frame, read_at, expires: read_at };
            if !is_job && cache.admits(found.frame.bytes()) {
                let segment =
                    off_the_runtime(found.frame.len(), || Segment::new(&found, names, recent, &cache.settings));
                found.expires = segment.expires(span.end);
                cache.keep(series, segment, epoch);
            }
            found
        });
        if is_job || context.bypasses_cache { work.await } else { self.shared.reads.join(key, work).await }
    }

    /// The work owns all that it needs, as it may outlive the request that began it.
    fn calculate(&self, part: Part, most_rows: usize) -> Result<BoxFuture<'static, Result<Frame>>> {
        if part.is_calculated() {
            let calculator = self.shared.calculators[part.source()].clone();
            return Ok(async move { part.frame_of(calculator.calculate(&part).await?) }.boxed());
        }
        let (calculator, limits) = (self.topic.calculator(part.source())?, *self.limits);
        let statement = self.context.statement(&calculator.source, calculator.sql(&part)?);
        tracing::debug!(id = self.context.id, source = part.source(), sql = statement.sql, "statement");
        let work = async move {
            let arriving = Reservation::default();
            let admit = |batch: &Batch, rows: usize| match rows {
                _ if rows <= most_rows => arriving.grow(batch.columns.iter().map(Column::bytes).sum(), &limits),
                _ if most_rows == limits.fetched_rows => Err(too_many_fetched(&limits)),
                _ => Err(too_many_rows(&limits)),
            };
            let frame = calculator.calculate(&part, statement.clone(), &admit).await;
            if let Some(error) = frame.as_ref().err().filter(|error| error.code() == crate::Code::EngineError) {
                tracing::warn!(
                    id = statement.tag,
                    error = error.to_string(),
                    sql = statement.sql,
                    "a statement failed"
                );
            }
            frame
        };
        Ok(work.boxed())
    }
}

fn too_many_fetched(limits: &Limits) -> Error {
    Error::limit(
        "too many rows are fetched for the answer; narrow it, or run it as a job",
        limits.fetched_rows,
        "fetched_rows",
    )
}

fn series_key(part: &Part) -> Arc<SeriesKey> {
    let is_divisible = part.cut.is_none() && !part.measure().is_some_and(|measure| measure.whole);
    let cuts = part.buckets.clone().filter(|_| is_divisible);
    let mut shape = format!("{:?}{:?}", part.filter, part.groups);
    if cuts.is_none() {
        let buckets = part.buckets.as_ref().map(|it| (it.granularity, it.zone.to_string(), it.week_start));
        let cut = part.cut.as_ref().map(|cut| (cut, &part.metrics));
        shape += &format!("{:?}", (buckets, part.stretch.span, cut, part.metrics.is_empty()));
    }
    let (topic, table) = (part.topic().to_owned(), part.table().to_owned());
    Arc::new(SeriesKey { topic, version: part.view.version, table, shape, cuts })
}
