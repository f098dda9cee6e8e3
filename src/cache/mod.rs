//! Reuse: results by time, encoded answers, and statements that are still running.
//!
//! It has no clock: `now` is an argument.

mod flights;
mod segment;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;

pub(crate) use flights::Flights;
pub(crate) use segment::{Found, Segment};

use crate::config::CacheSettings;
use crate::time::{Grid, Span};

/// About what an entry costs beside its values.
const OVERHEAD: usize = 512;
/// Bounds the work of one lookup.
const MOST_SEGMENTS: usize = 256;

/// Everything that decides a result's values, but for its metrics and its time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SeriesKey {
    pub topic: String,
    pub version: u64,
    pub table: String,
    /// The filter with the caller's restrictions, the groups and the buckets.
    pub shape: String,
    /// Where a result may be cut and its pieces reused. With none, only all of it is.
    pub cuts: Option<Grid>,
}

/// An answer as it is sent.
#[derive(Debug)]
pub(crate) struct Encoded {
    pub body: Bytes,
    pub headers: axum::http::HeaderMap,
    /// When its oldest value was read from an engine.
    pub read_at: i64,
    pub expires: i64,
    pub epoch: u64,
    /// For the log.
    pub topic: Option<Arc<str>>,
    pub tables: Option<Arc<str>>,
    pub session_id: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Series(Arc<SeriesKey>),
    Request(Bytes),
}

#[derive(Clone)]
enum Entry {
    /// Oldest first.
    Series(Arc<[Segment]>),
    Answer(Arc<Encoded>),
}

pub(crate) struct Cache {
    pub settings: CacheSettings,
    entries: moka::sync::Cache<Key, Entry, foldhash::fast::RandomState>,
    epoch: AtomicU64,
}

impl Cache {
    pub fn new(settings: CacheSettings) -> Self {
        let weigh = |key: &Key, entry: &Entry| {
            let key = match key {
                Key::Series(key) => key.shape.len(),
                Key::Request(request) => request.len(),
            };
            let values = match entry {
                Entry::Series(segments) => segments.iter().map(|segment| segment.frame.bytes() + OVERHEAD).sum(),
                Entry::Answer(answer) => answer.body.len() + OVERHEAD,
            };
            u32::try_from(OVERHEAD + key + values).unwrap_or(u32::MAX)
        };
        let builder = moka::sync::Cache::builder().max_capacity(settings.size.0 as u64).weigher(weigh);
        let builder = builder.time_to_live(settings.life.0.max(settings.refresh.0));
        let entries = builder.eviction_policy(EvictionPolicy::lru()).build_with_hasher(Default::default());
        Self { settings, entries, epoch: AtomicU64::new(0) }
    }

    pub fn is_on(&self) -> bool {
        self.settings.enabled && self.settings.size.0 > 0
    }

    /// Counts purges. What was being read or encoded while one happened is not kept.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::SeqCst)
    }

    /// The fresh pieces of `span` that have all of `metrics`.
    pub fn find(&self, key: &Arc<SeriesKey>, metrics: &[String], span: Span, now: i64) -> Vec<Found> {
        let Some(Entry::Series(segments)) = self.entries.get(&Key::Series(key.clone())) else { return Vec::new() };
        segment::find(&segments, metrics, span, key.cuts.as_ref(), now)
    }

    /// `epoch` is from before the segment was read.
    pub fn keep(&self, key: Arc<SeriesKey>, segment: Segment, epoch: u64) {
        if !self.admits(segment.frame.bytes()) {
            return;
        }
        let key = Key::Series(key);
        self.entries.entry_by_ref(&key).and_compute_with(|entry| {
            let mut segments = match entry.map(moka::Entry::into_value) {
                Some(Entry::Series(segments)) => segments.to_vec(),
                _ => Vec::new(),
            };
            segments.retain_mut(|older| older.give_way_to(&segment));
            segments.drain(..segments.len().saturating_sub(MOST_SEGMENTS));
            segments.push(segment);
            if epoch == self.epoch() { Op::Put(Entry::Series(segments.into())) } else { Op::Nop }
        });
        // A purge that began just now may have listed the entries before this one was among them.
        if epoch != self.epoch() {
            self.entries.invalidate(&key);
        }
    }

    /// `request` must tell apart all that can be answered differently.
    pub fn answer(&self, request: &Bytes, now: i64) -> Option<Arc<Encoded>> {
        match self.entries.get(&Key::Request(request.clone()))? {
            Entry::Answer(answer) if now < answer.expires && answer.epoch == self.epoch() => Some(answer),
            _ => None,
        }
    }

    pub fn keep_answer(&self, request: Bytes, answer: Arc<Encoded>) {
        if self.admits(answer.body.len()) {
            self.entries.insert(Key::Request(request), Entry::Answer(answer));
        }
    }

    /// Drops `span` from the results whose key is `chosen`, and every encoded answer.
    pub fn purge(&self, span: Span, chosen: impl Fn(&SeriesKey) -> bool) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        for (key, _) in self.entries.iter().filter(|(key, _)| matches!(&**key, Key::Series(key) if chosen(key))) {
            self.entries.entry_by_ref(&*key).and_compute_with(|entry| {
                let Some(Entry::Series(segments)) = entry.map(moka::Entry::into_value) else { return Op::Nop };
                let mut segments = segments.to_vec();
                segments.retain_mut(|segment| segment.forget(span));
                if segments.is_empty() { Op::Remove } else { Op::Put(Entry::Series(segments.into())) }
            });
        }
        // An answer that was put together during the purge may hold what it dropped.
        self.epoch.fetch_add(1, Ordering::SeqCst);
    }

    pub fn bytes(&self) -> u64 {
        self.entries.run_pending_tasks();
        self.entries.weighted_size()
    }

    /// One huge result must not push out all the rest.
    pub fn admits(&self, bytes: usize) -> bool {
        self.is_on() && bytes <= self.settings.size.0 / 8
    }
}
