//! Many strings in one allocation.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Texts {
    joined: String,
    ends: Vec<usize>,
    present: Vec<bool>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, text: Option<&str>) {
        self.joined.push_str(text.unwrap_or_default());
        self.ends.push(self.joined.len());
        self.present.push(text.is_some());
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.present[row].then(|| &self.joined[start..self.ends[row]])
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn append(&mut self, other: &Self) {
        let base = self.joined.len();
        self.joined.push_str(&other.joined);
        self.ends.extend(other.ends.iter().map(|end| base + end));
        self.present.extend_from_slice(&other.present);
    }

    pub fn bytes(&self) -> usize {
        self.joined.len() + self.len() * (size_of::<usize>() + size_of::<bool>())
    }
}

impl<'a> FromIterator<Option<&'a str>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text));
        all
    }
}
