//! NumPy's archives: a zip file of `.npy` files.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use thunkrt::{Limit, Limits};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, Borrowed, NotNumbers, Seekable, npy};

/// Deflate makes no more bytes than this of one.
const MAX_EXPANSION: u64 = 1032;

/// Reads an archive of `len` bytes.
pub fn read(file: &mut dyn Seekable, len: u64, limits: &Limits) -> Result<Vec<Array>> {
    let mut archive = ZipArchive::new(file).context("the archive is truncated or damaged")?;
    check_sizes(&mut archive, len, limits)?;
    let (mut arrays, mut other_file) = (Vec::new(), None);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let (path, len) = (entry.name()?.into_owned(), entry.size());
        if entry.is_dir() || path.starts_with("__MACOSX/") {
            continue;
        }
        let Some(name) = path.strip_suffix(".npy") else {
            other_file.get_or_insert(path);
            continue;
        };
        let tensor = match npy::read(&mut entry, len, limits) {
            Ok(tensor) => {
                // The checksum is compared only once the end is reached.
                let extra = entry.read(&mut [0]).with_context(|| format!("{name} is damaged"))?;
                ensure!(extra == 0, "{name} is damaged: it is longer than the archive says");
                Ok(tensor)
            }
            Err(error) => Err(error.downcast::<NotNumbers>().with_context(|| name.to_owned())?),
        };
        arrays.push(Array { name: Some(name.to_owned()), tensor });
    }
    match other_file {
        Some(path) if arrays.is_empty() => bail!("the archive has no arrays: {path} in it is not a .npy file"),
        _ => Ok(arrays),
    }
}

/// Memory is taken on the word of the directory, and no entry is read past the size that it gives there.
fn check_sizes(archive: &mut ZipArchive<&mut dyn Seekable>, len: u64, limits: &Limits) -> Result<()> {
    let (mut stored, mut expanded, mut is_possible) = (0_u64, 0_u64, true);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let is_compressed = entry.compression() != CompressionMethod::Stored;
        let expansion = if is_compressed { MAX_EXPANSION } else { 1 };
        is_possible &= entry.size() <= entry.compressed_size().saturating_mul(expansion);
        stored = stored.saturating_add(entry.compressed_size());
        expanded = expanded.saturating_add(if is_compressed { entry.size() } else { 0 });
    }
    limits.check(Limit::DecompressedBytes, expanded, format_args!("the archive expands to {expanded} bytes"))?;
    ensure!(is_possible && stored <= len, "the archive is truncated or damaged: its entries cannot fit in it");
    Ok(())
}

pub fn write(target: &mut dyn Write, arrays: &[Borrowed<'_>]) -> Result<()> {
    let mut archive = ZipWriter::new_stream(target);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for array in arrays {
        archive.start_file(format!("{}.npy", array.name), stored.large_file(array.bytes.len() >= 1 << 31))?;
        npy::write(&mut archive, array)?;
    }
    archive.finish()?;
    Ok(())
}
