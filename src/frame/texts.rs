//! Many strings in one allocation. In a long column, rows with the same text mostly share one entry.

use std::hash::BuildHasher;

const NULL: u32 = u32::MAX;
/// A shorter column is not worth searching for repeats.
const LONG: usize = 1 << 14;

#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    joined: String,
    /// Where each entry ends.
    ends: Vec<usize>,
    entry_of_row: Vec<u32>,
    /// The entry that each hash last met. Empty until the column is long.
    recent: Vec<u32>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.entry_of_row.len()
    }

    pub fn push(&mut self, text: Option<&str>) {
        let has_few_repeats = self.ends.len() > LONG + self.len() / 2;
        let entry = match text {
            None => NULL,
            Some(text) if self.len() < LONG || has_few_repeats => self.add(text),
            Some(text) => self.find_or_add(text),
        };
        self.entry_of_row.push(entry);
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.entry(self.entry_of_row[row])
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        self.entry_of_row.iter().map(|&entry| self.entry(entry))
    }

    /// Every text of the column is among these, perhaps more than once.
    pub fn entries(&self) -> impl Iterator<Item = Option<&str>> {
        (0..self.ends.len() as u32).map(|entry| self.entry(entry))
    }

    /// Each row's index among the [`entries`](Self::entries). A null's is past their end.
    pub fn indexes(&self) -> impl Iterator<Item = usize> {
        self.entry_of_row.iter().map(|&entry| entry as usize)
    }

    pub fn append(&mut self, other: &Self) {
        other.iter().for_each(|text| self.push(text));
    }

    pub fn take(&self, mut rows: impl Iterator<Item = Option<usize>>) -> Self {
        if self.ends.len() < rows.size_hint().0 / 2 {
            let entry_of_row = rows.map(|row| row.map_or(NULL, |row| self.entry_of_row[row])).collect();
            return Self { joined: self.joined.clone(), ends: self.ends.clone(), entry_of_row, recent: Vec::new() };
        }
        // Finding many before copying any lets the waits for memory overlap.
        let (mut taken, mut found) = (Self::default(), Vec::new());
        loop {
            found.extend(rows.by_ref().take(256).map(|row| self.get(row?)));
            if found.is_empty() {
                return taken;
            }
            found.drain(..).for_each(|text| taken.push(text));
        }
    }

    pub fn bytes(&self) -> usize {
        self.joined.len() + size_of_val(&self.ends[..]) + (self.len() + self.recent.len()) * size_of::<u32>()
    }

    #[inline]
    fn entry(&self, entry: u32) -> Option<&str> {
        let end = *self.ends.get(entry as usize)?;
        Some(&self.joined[entry.checked_sub(1).map_or(0, |before| self.ends[before as usize])..end])
    }

    fn add(&mut self, text: &str) -> u32 {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
        (self.ends.len() - 1) as u32
    }

    fn find_or_add(&mut self, text: &str) -> u32 {
        self.recent.resize(LONG, NULL);
        let slot = foldhash::quality::FixedState::default().hash_one(text) as usize % LONG;
        if self.entry(self.recent[slot]) != Some(text) {
            self.recent[slot] = self.add(text);
        }
        self.recent[slot]
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_column_keeps_every_text_and_shares_repeats() {
        let mut random = fastrand::Rng::with_seed(1);
        for (kinds, most_entries) in [(50, LONG + 50), (100_000, 3 * LONG)] {
            let text = |_| {
                random
                    .u32(..kinds)
                    .checked_sub(1)
                    .map(|number| "é".repeat(number as usize % 3) + &format!("{number:x}")[1..])
            };
            let plain: Vec<Option<String>> = (0..3 * LONG).map(text).collect();
            let mut texts = Texts::default();
            plain.iter().for_each(|text| texts.push(text.as_deref()));
            assert!(texts.iter().eq(plain.iter().map(Option::as_deref)));
            assert!(texts.entries().count() <= most_entries);
            let rows = (0..3 * LONG).rev().map(|row| (row % 7 > 0).then_some(row));
            assert!(texts.take(rows.clone()).iter().eq(rows.map(|row| plain[row?].as_deref())));
        }
    }
}
