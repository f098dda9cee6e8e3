//! YAML files, read so that every fault has its file and line.

mod de;
mod node;
pub(crate) mod write;

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::de::DeserializeOwned;

use crate::error::Error;
use node::Node;

/// Something wrong in a config, a view or a template.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// One fault a line.
impl From<Vec<Fault>> for Error {
    fn from(faults: Vec<Fault>) -> Self {
        Self::config(faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    file: String,
    root: Node,
}

/// Comments and layout do not count.
impl Hash for Document {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.root.hash(state);
    }
}

impl Document {
    pub fn parse(file: &str, text: &str) -> Result<Self, Vec<Fault>> {
        let fault = |(line, message)| vec![Fault { file: file.to_owned(), line: Some(line), message }];
        let root = Node::parse(text.trim_start_matches('\u{feff}')).map_err(fault)?;
        Ok(Self { file: file.to_owned(), root })
    }

    /// Replaces each `${NAME}` in a value. `$${` stands for `${` itself.
    pub fn expand(&mut self, variable: &impl Fn(&str) -> Option<String>) -> Result<(), Vec<Fault>> {
        let mut faults = Vec::new();
        self.root.expand(variable, &mut faults);
        self.refuse(faults)
    }

    /// Reads the document as a `T`, going on past a fault so as to report them all.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Vec<Fault>> {
        de::read(&self.root).map_err(|faults| self.refuse(faults).err().unwrap_or_default())
    }

    /// A fault on the line of the key, or list item, that `path` leads to.
    pub fn fault(&self, path: &[&str], message: impl Into<String>) -> Fault {
        Fault { file: self.file.clone(), line: Some(self.root.line_of(path)), message: message.into() }
    }

    fn refuse(&self, mut faults: Vec<(usize, String)>) -> Result<(), Vec<Fault>> {
        faults.sort();
        faults.dedup();
        let located = |(line, message)| Fault { file: self.file.clone(), line: Some(line), message };
        if faults.is_empty() { Ok(()) } else { Err(faults.into_iter().map(located).collect()) }
    }
}

/// A file's text, or the fault that says why not.
pub(crate) fn read_text(path: &std::path::Path) -> Result<String, Vec<Fault>> {
    std::fs::read_to_string(path).map_err(|error| {
        vec![Fault { file: path.display().to_string(), line: None, message: format!("cannot be read: {error}") }]
    })
}
