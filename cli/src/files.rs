//! Writes files so that a failure leaves the old ones as they were.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Fills a temporary file beside `path`, and then renames it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = |file: &File| -> Result<()> {
        let mut buffered = BufWriter::new(file);
        fill(&mut buffered)?;
        Ok(buffered.flush()?)
    };
    let attempt = || {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A pipe or a device must not be replaced.
            return write(&File::create(path)?);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().context("it is not a file's name")?;
        anyhow::ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
        let temporary = tempfile::Builder::new().prefix(".thunkrt").make_in(folder, |path| File::create_new(path))?;
        existing.into_iter().try_for_each(|metadata| temporary.as_file().set_permissions(metadata.permissions()))?;
        write(temporary.as_file())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
