//! A file that appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::TempPath;

use crate::error::{Error, Result};

/// Dropping it leaves what was there before.
pub(super) struct Draft<'a> {
    target: &'a Path,
    file: File,
    /// None for a device or a pipe, which cannot be replaced.
    temporary: Option<TempPath>,
}

impl<'a> Draft<'a> {
    pub fn create(target: &'a Path) -> Result<Self> {
        let create = || {
            if target.metadata().is_ok_and(|found| !found.is_file()) {
                return Ok(Self { target, file: File::create(target)?, temporary: None });
            }
            let folder = std::path::absolute(target)?.with_file_name("");
            let (file, temporary) =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?.into_parts();
            Ok(Self { target, file, temporary: Some(temporary) })
        };
        create().map_err(|error| unwritable(target, error))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| unwritable(self.target, error))
    }

    pub fn finish(self) -> Result<()> {
        let moved = self.temporary.map_or(Ok(()), |temporary| temporary.persist(self.target));
        moved.map_err(|refusal| unwritable(self.target, refusal.error))
    }
}

fn unwritable(target: &Path, error: std::io::Error) -> Error {
    Error::invalid(format!("{} cannot be written: {error}", target.display()))
}
