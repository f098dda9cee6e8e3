//! How to learn what columns a table has, for `init`.

use crate::engine::Batch;

/// An engine's statements about its tables, and what its types mean.
pub(crate) struct CatalogRules {
    /// The statement that lists a table's columns, given its whole name as SQL and its last part as plain text.
    pub describe: fn(from: &str, name: &str) -> String,
    /// Reads that statement's result.
    pub columns: fn(&Batch) -> Vec<DescribedColumn>,
    /// Where a table can keep old versions of a row.
    pub versions: Option<VersionRules>,
    /// A column as it is sampled. Bytes that are not text must not fail the statement.
    pub readable: fn(column: &str, is_text: bool) -> String,
    /// The type, in lower case, that holds a point in time though its name has no zone.
    pub instant_type: Option<&'static str>,
    /// The type whose sum has only seven digits.
    pub short_float_type: Option<&'static str>,
    /// Whether a column holds whatever it was given, whatever its type.
    pub has_loose_types: bool,
    pub compares_numbers_with_text: bool,
}

/// How to find the columns by which an engine tells a row's old versions from its last.
pub(crate) struct VersionRules {
    /// The statement whose first column has the definitions of a table and of those that it stands in front of.
    pub definitions: fn(database: Option<&str>, name: &str) -> String,
    /// The columns that one definition names.
    pub columns: fn(definition: &str) -> Vec<String>,
}

/// What the catalog says of one column.
#[derive(Default)]
pub(crate) struct DescribedColumn {
    pub name: String,
    /// Its type, in the engine's words.
    pub declared: String,
    pub comment: String,
    pub is_in_primary_key: bool,
    pub is_partition: bool,
}

/// One row of a description, which begins with a column's name and its type.
pub(in crate::engine) struct DescriptionRow<'a> {
    description: &'a Batch,
    row: usize,
}

impl<'a> DescriptionRow<'a> {
    pub fn all(description: &'a Batch) -> impl Iterator<Item = Self> {
        (0..description.len()).map(move |row| Self { description, row })
    }

    /// Empty, if the description has no such heading.
    pub fn field(&self, heading: &str) -> String {
        let position = self.description.names.iter().position(|name| name.eq_ignore_ascii_case(heading));
        position.map(|position| self.text(position)).unwrap_or_default()
    }

    /// What every engine says.
    pub fn column(&self) -> DescribedColumn {
        DescribedColumn {
            name: self.text(0),
            declared: self.text(1).trim().to_owned(),
            comment: self.field("comment").trim().to_owned(),
            ..DescribedColumn::default()
        }
    }

    fn text(&self, position: usize) -> String {
        self.description.columns[position].get(self.row).to_string()
    }
}
