//! Names for the files of views and templates that are written rather than read.

use std::collections::HashSet;

/// The names in one folder.
#[derive(Default)]
pub(crate) struct FileNames(HashSet<String>);

impl FileNames {
    /// A name like `wanted` that stays in the folder, and is free even where letter case does not count.
    pub fn take(&mut self, wanted: &str) -> String {
        const LONGEST: usize = 50;
        let safe = |letter: char| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' };
        let stem: String = wanted.chars().take(LONGEST).map(safe).collect();
        let (mut name, mut number) = (stem.clone(), 1);
        while name.is_empty() || !self.0.insert(name.to_lowercase()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}
