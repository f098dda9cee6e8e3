//! Lines frames up by their first columns, where null equals null.

use std::sync::Arc;

use super::merge::merge_rows;
use super::{Column, Frame, Merge, Ranks};

/// Every combination of keys that some frame has, in order.
pub(crate) struct Join {
    keys: Frame,
    ranks: Ranks,
    /// Where each frame's rows begin among all of them.
    starts: Vec<usize>,
}

impl Join {
    pub fn new<'a>(frames: impl IntoIterator<Item = &'a Frame>, keys: usize) -> Self {
        let (mut all, mut starts) = (Frame::empty(keys), vec![0]);
        for frame in frames {
            all.append(&Frame { columns: frame.columns[..keys].to_vec() });
            starts.push(all.len());
        }
        Self { ranks: Ranks::ascending(all.len(), all.columns.iter().map(Arc::as_ref)), keys: all, starts }
    }

    pub fn len(&self) -> usize {
        self.ranks.count
    }

    /// The joined row of each row of a frame.
    pub fn rows_of(&self, frame: usize) -> &[usize] {
        &self.ranks.of_row[self.starts[frame]..self.starts[frame + 1]]
    }

    /// A frame's row for each joined row, where it has one.
    pub fn rows_in(&self, frame: usize) -> Vec<Option<usize>> {
        let mut rows = vec![None; self.len()];
        self.rows_of(frame).iter().enumerate().for_each(|(row, &joined)| rows[joined] = Some(row));
        rows
    }

    /// One column out of a column of each of some frames. `None` where two values meet that do not merge.
    pub fn merge<'a>(
        &self,
        columns: impl Iterator<Item = (usize, &'a Column)>,
        merge: Option<Merge>,
    ) -> Option<Column> {
        let parts: Vec<_> = columns.map(|(frame, column)| (self.rows_of(frame), column)).collect();
        merge_rows(self.len(), &parts, merge)
    }

    pub fn into_keys(self) -> Frame {
        self.keys.take(&self.ranks.first_rows())
    }
}
