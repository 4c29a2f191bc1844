//! Writes files so that nothing is lost: not an input, not another output, and not the old file after a failure.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

/// Extensions by which other programs decide how to read a file.
const KNOWN_EXTENSIONS: &str = "arrow avro bmp bz2 ckpt csv db dot feather fits flac gguf gif gv gz h5 hdf hdf5 hlo \
    htm html jpeg jpg json jsonl mat md mlir mlirbc mp3 msgpack mtx nc ndjson npy npz ods onnx parquet pb pdf pickle \
    pkl png ps pt pth py raw rds safetensors sqlite svg tar tflite tgz thunkrt tif tiff toml tsv txt wav xls xlsx xml \
    xz yaml yml zarr zip zst";

/// Linux follows no more symbolic links in a row.
const MAX_LINKS: usize = 40;

/// A path's extension in lower case, unless it promises another format than one of `own`.
pub fn extension(path: &Path, own: &[&str], advice: &str) -> Result<String> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_foreign = !own.contains(&&*extension) && KNOWN_EXTENSIONS.split(' ').any(|known| known == extension);
    ensure!(!is_foreign, "cannot write {}: it would not be a .{extension} file. {advice}", path.display());
    Ok(extension)
}

/// Fails if writing one of the outputs would replace an input or another output.
pub fn check_apart(inputs: &[&Path], outputs: &[&Path]) -> Result<()> {
    for (number, output) in outputs.iter().enumerate() {
        if let Some(input) = inputs.iter().find(|input| is_same_file(input, output)) {
            bail!("{} would overwrite the input {}: choose another name", output.display(), input.display());
        }
        if let Some(other) = outputs[..number].iter().find(|other| is_same_file(other, output)) {
            bail!("the outputs {} and {} are one file: give each its own", other.display(), output.display());
        }
    }
    Ok(())
}

/// A pipe or a device holds nothing that could be lost, so it is never the same file.
fn is_same_file(a: &Path, b: &Path) -> bool {
    if a.exists() {
        return a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false);
    }
    matches!((destination(a), destination(b)), (Ok(a), Ok(b)) if a == b)
}

/// Where a file is or would be, behind all symbolic links.
fn destination(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (folder, name) = path.parent().zip(path.file_name()).context("it is not a file's name")?;
        ensure!(!path.to_string_lossy().ends_with(std::path::is_separator), "it is the name of a folder");
        ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(fs::canonicalize(folder)?.join(name)),
        }
    }
    bail!("its symbolic links go round in a circle")
}

fn is_standard_output(path: &Path) -> bool {
    matches!((Handle::from_path(path), Handle::stdout()), (Ok(file), Ok(output)) if file == output)
}

/// Fills a temporary file beside `path`, and then renames it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = |file: &mut dyn Write| -> Result<()> {
        let mut buffered = BufWriter::new(file);
        fill(&mut buffered)?;
        Ok(buffered.flush()?)
    };
    let attempt = || {
        let existing = fs::metadata(path).ok();
        if let Some(metadata) = &existing {
            if !metadata.is_file() {
                // A pipe or a device must not be replaced.
                return write(&mut File::create(path)?);
            }
            if is_standard_output(path) {
                // Replacing the file that the shell redirects to would lose all else that is printed there.
                return write(&mut io::stdout());
            }
            // A rename would pay no heed to this.
            ensure!(!metadata.permissions().readonly(), "it is read-only");
        }
        let target = destination(path)?;
        let folder = target.parent().context("it is not a file's name")?;
        let temporary = tempfile::Builder::new().prefix(".thunkrt").make_in(folder, |path| File::create_new(path))?;
        if let Some(metadata) = existing {
            temporary.as_file().set_permissions(metadata.permissions())?;
        }
        write(&mut temporary.as_file())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
