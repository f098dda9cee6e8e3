//! The files of a new project. None is ever overwritten.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::terminal::plain;
use crate::error::{Error, Result};

pub(super) const CONFIG: &str = "metricgate.yaml";

pub(super) struct Project {
    pub folder: PathBuf,
    files: Vec<(PathBuf, String)>,
}

impl Project {
    /// Refuses a folder that has a config, before any engine is troubled.
    pub fn new(folder: PathBuf) -> Result<Self> {
        let project = Self { folder, files: Vec::new() };
        require_free(&project.path(CONFIG)).map(|()| project)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        if self.folder == Path::new(".") { name.as_ref().to_owned() } else { self.folder.join(name) }
    }

    pub fn add(&mut self, name: impl AsRef<Path>, text: String) {
        self.files.push((self.path(name), text));
    }

    /// Writes all the files, or leaves none.
    pub fn write(&self) -> Result<()> {
        self.files.iter().try_for_each(|(path, _)| require_free(path))?;
        let mut made = Vec::new();
        let written = self.files.iter().try_for_each(|(path, text)| {
            let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create_new(path));
            let written = file.inspect(|_| made.push(path)).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| Error::invalid(format!("{} cannot be written: {error}", path.display())))
        });
        written.inspect_err(|_| made.into_iter().for_each(|path| drop(std::fs::remove_file(path))))
    }

    /// What to do next, given the variables that the config reads.
    pub fn advice(&self, variables: &[String]) -> String {
        let exports = variables.iter().map(|name| format!("  export {name}=…   # no file holds it\n"));
        let config = plain(&self.path(CONFIG).to_string_lossy()).replace('\'', r"'\''");
        let option = if config == CONFIG { String::new() } else { format!(" --config '{config}'") };
        format!("\nNext:\n{}  metricgate check --connect{option}\n", exports.collect::<String>())
    }
}

fn require_free(path: &Path) -> Result<()> {
    let cure = "nothing is overwritten, so choose another folder with --out";
    path.symlink_metadata().map_or(Ok(()), |_| Err(Error::invalid(format!("{} exists; {cure}", path.display()))))
}
