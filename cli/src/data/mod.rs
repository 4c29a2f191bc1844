//! Data files. One that is read is recognised by its content, and one that is written by its extension.

pub mod literal;
pub mod narrow;
mod npy;
mod npz;
mod safe_tensors;

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use thunkrt::Limits;
use thunkrt::tensor::{Shape, Tensor};

use crate::files;

pub struct Array {
    pub name: Option<String>,
    pub tensor: Result<Stored, NotNumbers>,
}

pub enum Stored {
    Typed(Tensor),
    /// A byte for each element. NumPy saves the small types so, and does not say which it was.
    Opaque(Tensor),
}

/// Why a sound array, such as one of text, can be no argument. That matters only if an argument needs it.
#[derive(Debug)]
pub struct NotNumbers(String);

impl fmt::Display for NotNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotNumbers {}

/// Says where the element at a row-major position is, as in `element [1, 2]`.
fn element_at(dims: &[usize], mut position: usize) -> String {
    let mut index = vec![0; dims.len()];
    for (index, dim) in index.iter_mut().zip(dims).rev() {
        (position, *index) = (position / dim, position % dim);
    }
    if dims.is_empty() { "its value".to_owned() } else { format!("element {index:?}") }
}

/// An array to be written.
pub struct Borrowed<'a> {
    /// What an archive calls it.
    pub name: String,
    pub shape: &'a Shape,
    pub bytes: &'a [u8],
}

pub fn read(path: &Path, limits: &Limits) -> Result<Vec<Array>> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        return read_from(&mut BufReader::new(file), metadata.len(), limits);
    }
    // A pipe cannot seek.
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    read_from(&mut Cursor::new(&bytes), bytes.len() as u64, limits)
}

trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

fn read_from(file: &mut dyn Seekable, len: u64, limits: &Limits) -> Result<Vec<Array>> {
    let mut start = Vec::new();
    file.take(9).read_to_end(&mut start)?;
    file.rewind()?;
    match start[..] {
        [] => bail!("the file is empty"),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            Ok(vec![Array { name: None, tensor: Ok(npy::read(file, len, limits)?) }])
        }
        [.., 0, 0, 0, 0, b'{'] => safe_tensors::read(file, limits),
        [b'P', b'K', ..] => npz::read(file, len, limits),
        _ => bail!("it is not a .npy, .npz or .safetensors file"),
    }
}

#[derive(Clone, Copy)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    /// The format that a path asks for, if it can hold this many arrays.
    pub fn of(path: &Path, arrays: usize) -> Result<Self> {
        let extension =
            files::extension(path, &["npy", "npz", "safetensors", "zip"], "Use .npz, .npy or .safetensors")?;
        if extension == "npy" {
            ensure!(arrays == 1, "{} can hold one array, but there are {arrays} results: use .npz", path.display());
            return Ok(Self::Npy);
        }
        Ok(if extension == "safetensors" { Self::Safetensors } else { Self::Npz })
    }

    pub fn write(self, path: &Path, arrays: &[Borrowed<'_>]) -> Result<()> {
        files::replace(path, |file| match self {
            Self::Npy => Ok(npy::write(file, arrays.first().context("there is no array")?)?),
            Self::Npz => npz::write(file, arrays),
            Self::Safetensors => safe_tensors::write(file, arrays),
        })
    }
}
