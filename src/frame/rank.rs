//! Numbers rows by their keys. Sorting, joining and finding series all start here.

use std::hash::Hash;

use foldhash::HashMap;

use super::{Column, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Ascending,
    Descending,
}

/// A number for each row: equal keys share one, and the numbers run from 0 in the keys' order, with nulls last.
pub(crate) struct Ranks {
    pub of_row: Vec<usize>,
    pub count: usize,
}

impl Ranks {
    pub fn ascending<'a>(rows: usize, keys: impl IntoIterator<Item = &'a Column>) -> Self {
        Self::new(rows, keys.into_iter().map(|key| (key, Direction::Ascending)))
    }

    pub fn new<'a>(rows: usize, keys: impl IntoIterator<Item = (&'a Column, Direction)>) -> Self {
        // The keys are packed into one number, like digits, and renumbered whenever the next would not fit.
        let mut packed = Self { of_row: vec![0; rows], count: 1 };
        for (key, direction) in keys {
            let digit = Self::of_column(key, direction);
            if packed.count.checked_mul(digit.count).is_none() {
                packed = packed.without_holes();
            }
            packed.count *= digit.count;
            for (rank, next) in packed.of_row.iter_mut().zip(digit.of_row) {
                *rank = *rank * digit.count + next;
            }
        }
        packed.without_holes()
    }

    /// The rows in order of rank; equals keep their order.
    pub fn sorted_rows(&self) -> Vec<usize> {
        let mut next = vec![0; self.count + 1];
        self.of_row.iter().for_each(|rank| next[rank + 1] += 1);
        (1..self.count).for_each(|rank| next[rank] += next[rank - 1]);
        let mut rows = vec![0; self.of_row.len()];
        for (row, &rank) in self.of_row.iter().enumerate() {
            rows[next[rank]] = row;
            next[rank] += 1;
        }
        rows
    }

    /// The first row of each rank.
    pub fn first_rows(&self) -> Vec<usize> {
        let mut first = vec![0; self.count];
        self.of_row.iter().enumerate().rev().for_each(|(row, &rank)| first[rank] = row);
        first
    }

    fn of_column(column: &Column, direction: Direction) -> Self {
        match column {
            Column::Integer(values) => Self::of_values(values.iter().copied(), direction),
            Column::Text(texts) => Self::of_values(texts.iter(), direction),
            Column::Boolean(values) => Self::of_values(values.iter().copied(), direction),
            _ => Self::of_values(column.iter().map(sortable_float), direction),
        }
    }

    /// Hashes every value, and sorts only the distinct ones. The last number is kept for null.
    fn of_values<T: Copy + Hash + Ord>(values: impl Iterator<Item = Option<T>>, direction: Direction) -> Self {
        const NULL: usize = usize::MAX;
        let mut seen = HashMap::<T, usize>::default();
        let mut number = |value| {
            let next = seen.len();
            *seen.entry(value).or_insert(next)
        };
        let mut of_row: Vec<usize> = values.map(|value| value.map_or(NULL, &mut number)).collect();
        let mut distinct: Vec<(T, usize)> = seen.into_iter().collect();
        distinct.sort_unstable_by_key(|(value, _)| *value);
        if direction == Direction::Descending {
            distinct.reverse();
        }
        let mut rank_of = vec![0; distinct.len()];
        distinct.iter().enumerate().for_each(|(rank, (_, number))| rank_of[*number] = rank);
        for number in &mut of_row {
            *number = rank_of.get(*number).copied().unwrap_or(distinct.len());
        }
        Self { of_row, count: distinct.len() + 1 }
    }

    fn without_holes(mut self) -> Self {
        let mut count = 0;
        if self.count <= 2 * self.of_row.len() {
            let mut renumbered = vec![0; self.count];
            self.of_row.iter().for_each(|&rank| renumbered[rank] = 1);
            for slot in &mut renumbered {
                count += std::mem::replace(slot, count);
            }
            self.of_row.iter_mut().for_each(|rank| *rank = renumbered[*rank]);
        } else {
            let mut sorted: Vec<(usize, usize)> = self.of_row.iter().copied().zip(0..).collect();
            sorted.sort_unstable_by_key(|(rank, _)| *rank);
            for equals in sorted.chunk_by(|a, b| a.0 == b.0) {
                equals.iter().for_each(|(_, row)| self.of_row[*row] = count);
                count += 1;
            }
        }
        Self { of_row: self.of_row, count }
    }
}

/// An integer that sorts as the float does, with -0 equal to 0.
fn sortable_float(value: Value<'_>) -> Option<i64> {
    let bits = (value.as_f64()? + 0.0).to_bits() as i64;
    Some(if bits < 0 { bits ^ i64::MAX } else { bits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_sort_as_a_plain_comparison_sorts_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            // Enough keys to overflow the packed number.
            let (rows, width, spread) = (random.usize(0..60), random.usize(0..16), random.i64(1..40));
            let keys: Vec<(Column, Direction)> = (0..width)
                .map(|key| {
                    let value = |_| match (random.u8(0..8), random.i64(-spread..spread)) {
                        (0, _) => Value::Null,
                        (_, number) if key % 2 == 0 => Value::Integer(number),
                        (_, number) => Value::Float(number as f64 / 4.0),
                    };
                    ((0..rows).map(value).collect(), [Direction::Ascending, Direction::Descending][key % 3 / 2])
                })
                .collect();
            let mut expected: Vec<usize> = (0..rows).collect();
            expected.sort_by(|&a, &b| {
                let by_key = keys.iter().map(|(column, direction)| match column.get(a).compare(column.get(b)) {
                    Some(order) if *direction == Direction::Descending => order.reverse(),
                    Some(order) => order,
                    None => (column.get(a) == Value::Null).cmp(&(column.get(b) == Value::Null)),
                });
                by_key.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
            });
            let ranks = Ranks::new(rows, keys.iter().map(|(column, direction)| (column, *direction)));
            assert_eq!(ranks.sorted_rows(), expected);
        }
    }
}
