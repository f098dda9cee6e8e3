//! Which of two fit tables to prefer.

use std::cmp::{Ordering, Reverse};

use crate::view::{Storage, Table};

/// Orders the tables that are fit to answer. It decides the cost of an answer, never its values.
pub trait Ranking: Send + Sync {
    /// `Less` prefers `a`. Equals keep the order in which the view declares them.
    fn compare(&self, a: &Candidate<'_>, b: &Candidate<'_>) -> Ordering;
}

/// Higher priority, then coarser granularity, then fewer dimensions.
#[derive(Clone, Copy, Debug, Default)]
pub struct DefaultRanking;

impl Ranking for DefaultRanking {
    fn compare(&self, a: &Candidate<'_>, b: &Candidate<'_>) -> Ordering {
        let key = |it: &Candidate<'_>| (Reverse(it.priority()), Reverse(it.granule_seconds()), it.dimensions());
        key(a).cmp(&key(b))
    }
}

/// A table that is fit to answer.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub(super) table: &'a Table,
    pub(super) storage: &'a Storage,
}

impl Candidate<'_> {
    /// The table's name in its view.
    pub fn table(&self) -> &str {
        &self.table.name
    }

    /// The name of its source, or of its calculator.
    pub fn source(&self) -> &str {
        &self.storage.source
    }

    /// The table's `priority`, else its source's.
    pub fn priority(&self) -> i32 {
        self.storage.priority
    }

    /// The usual length of its granules.
    pub fn granule_seconds(&self) -> i64 {
        self.table.granularity.seconds()
    }

    /// How many dimensions it has.
    pub fn dimensions(&self) -> usize {
        self.table.dimensions.len()
    }
}
