//! NumPy's archives: a zip file of `.npy` files.

use std::io::{self, Write};

use anyhow::{Context, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, Borrowed, Seekable, npy};

pub fn read(file: &mut dyn Seekable) -> Result<Vec<Array>> {
    let mut archive = ZipArchive::new(file).context("the archive is truncated or damaged")?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let (path, len) = (entry.name()?.into_owned(), entry.size());
        if entry.is_dir() || path.starts_with("__MACOSX/") {
            continue;
        }
        let name = path.strip_suffix(".npy").with_context(|| format!("{path} in the archive is not a .npy file"))?;
        let tensor = npy::read(&mut entry, len).with_context(|| name.to_owned())?;
        // The checksum is compared only once the end is reached.
        io::copy(&mut entry, &mut io::sink()).with_context(|| format!("{name} is damaged"))?;
        arrays.push(Array { name: Some(name.to_owned()), tensor });
    }
    Ok(arrays)
}

pub fn write(target: &mut dyn Write, arrays: &[Borrowed<'_>]) -> Result<()> {
    let mut archive = ZipWriter::new_stream(target);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (number, array) in arrays.iter().enumerate() {
        archive.start_file(format!("arr_{number}.npy"), stored.large_file(array.bytes.len() >= 1 << 31))?;
        npy::write(&mut archive, array)?;
    }
    archive.finish()?;
    Ok(())
}
