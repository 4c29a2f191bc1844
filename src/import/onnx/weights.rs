//! Reads the tensors of a model, from its own file or from those beside it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::proto::{Entry, SparseTensor, Stored};
use super::types;
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::{Options, Result, foreign};
use crate::tensor::{ElementType, Shape, Tensor};

pub(super) struct Weights<'m> {
    file: &'m [u8],
    options: &'m Options,
    /// By the address of the message. The constants of a function are met once for each call.
    read: RefCell<FxHashMap<*const Stored, Arc<Tensor>>>,
}

impl<'m> Weights<'m> {
    pub(super) fn new(file: &'m [u8], options: &'m Options) -> Self {
        Self { file, options, read: RefCell::default() }
    }

    pub(super) fn dense(&self, stored: &Stored) -> Result<Arc<Tensor>> {
        match self.lifted(stored) {
            Some(tensor) if *tensor.shape() == self.declared_shape(stored)? => Ok(tensor.clone()),
            _ => self.once(stored, || self.decode(stored)),
        }
    }

    /// The raw data, if it was taken out of the file as that was read.
    fn lifted(&self, stored: &Stored) -> Option<&Arc<Tensor>> {
        let place = stored.raw_data(self.file).filter(|_| stored.tensor.data_location != 1)?;
        self.options.lifted.get(&(place.as_ptr().addr() - self.file.as_ptr().addr()))
    }

    fn declared_shape(&self, stored: &Stored) -> Result<Shape> {
        self.shape(types::element(stored.tensor.data_type.into())?, &stored.tensor.dims)
    }

    pub(super) fn sparse(&self, sparse: &SparseTensor) -> Result<Arc<Tensor>> {
        self.once(&sparse.values, || self.fill_in(sparse))
    }

    fn once(&self, key: &Stored, read: impl FnOnce() -> Result<Tensor>) -> Result<Arc<Tensor>> {
        if let Some(tensor) = self.read.borrow().get(&std::ptr::from_ref(key)) {
            return Ok(tensor.clone());
        }
        let tensor = Arc::new(read()?);
        self.read.borrow_mut().insert(key, tensor.clone());
        Ok(tensor)
    }

    fn shape(&self, element: ElementType, dims: &[i64]) -> Result<Shape> {
        let shape = Shape::new(element, &types::sizes(dims)?)?;
        self.options.limits.admit_shape(&shape)?;
        Ok(shape)
    }

    fn decode(&self, stored: &Stored) -> Result<Tensor> {
        let (given, shape) = (&stored.tensor, self.declared_shape(stored)?);
        let bits = shape.element_type().bits() as usize;
        // In a list of words, each holds a whole byte, or one element if those do not fill a byte evenly.
        let is_listed = given.data_location != 1 && stored.raw_data(self.file).is_none();
        if bits >= 8 || is_listed && !8_usize.is_multiple_of(bits) {
            return self.decode_as(stored, shape);
        }
        let packed = self.decode_as(stored, Shape::new(ElementType::U8, &[(shape.len() * bits).div_ceil(8)])?)?;
        unpacked(shape, packed.bytes())
    }

    fn decode_as(&self, stored: &Stored, shape: Shape) -> Result<Tensor> {
        let given = &stored.tensor;
        let mut tensor = if given.data_location == 1 {
            self.external(&given.external_data, shape)?
        } else if let Some(bytes) = stored.raw_data(self.file) {
            Tensor::from_bytes(shape, self.lifted(stored).map_or(bytes, |tensor| tensor.bytes()))?
        } else {
            match shape.element_type() {
                ElementType::F32 => Tensor::from_slice(shape.dims(), &given.float_data)?,
                ElementType::F64 => Tensor::from_slice(shape.dims(), &given.double_data)?,
                ElementType::I64 => Tensor::from_slice(shape.dims(), &given.int64_data)?,
                ElementType::U32 | ElementType::U64 => narrowed(shape, given.uint64_data.iter().copied())?,
                _ => narrowed(shape, given.int32_data.iter().map(|&word| word as u64))?,
            }
        };
        if tensor.shape().element_type() == ElementType::Bool {
            tensor.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(tensor)
    }

    fn external(&self, entries: &[Entry], shape: Shape) -> Result<Tensor> {
        let entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let number = |key: &str, default: u64| {
            let parsed = entry(key).map_or(Ok(default), str::parse);
            parsed.map_err(|_| Diagnostic::new(format!("the {key} of its external data is not a number")))
        };
        let (location, len) = (entry("location").unwrap_or_default(), shape.byte_len() as u64);
        // Only the path as written is checked. Links are followed, since download caches are made of them.
        let stays =
            Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(stays, "the weights are in `{location}`, outside the model's folder: save them beside the model");
        let Some(folder) = &self.options.folder else {
            let advice = "load the model by its path, so that the file can be found";
            return Err(Diagnostic::new(format!("the weights are in `{location}`: {advice}")));
        };
        let (path, offset) = (folder.join(location), number("offset", 0)?);
        ensure!(number("length", len)? == len, "its external data is not the {len} bytes of {shape}");
        let failed = |error| {
            Diagnostic::new(format!(
                "cannot read the weights in `{}`: {error}: put that file beside the model",
                path.display()
            ))
        };
        // Opening a pipe would wait for a writer.
        let metadata = path.metadata().map_err(failed)?;
        ensure!(metadata.is_file(), "the weights are in `{}`, which is not a file", path.display());
        let mut file = File::open(&path).map_err(failed)?;
        let mut start = Vec::new();
        (&file).take(64).read_to_end(&mut start).map_err(failed)?;
        ensure!(!foreign::is_lfs_pointer(&start), "`{}`: {}", path.display(), foreign::LFS_POINTER);
        ensure!(offset.saturating_add(len) <= metadata.len(), "`{}` is cut short: download it again", path.display());
        let mut tensor = Tensor::zeros(shape)?;
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(tensor.bytes_mut())).map_err(failed)?;
        Ok(tensor)
    }

    fn fill_in(&self, sparse: &SparseTensor) -> Result<Tensor> {
        let (values, indices) = (self.decode(&sparse.values)?, self.decode(&sparse.indices)?);
        let shape = self.shape(values.shape().element_type(), &sparse.dims)?;
        // An index is a position in row-major order, or a row of coordinates.
        let dims = if indices.shape().rank() == 1 { vec![shape.len()] } else { shape.dims().to_vec() };
        let (indices, size) = (indices.elements::<i64>()?, shape.element_type().size());
        ensure!(!dims.is_empty() && indices.len() == values.shape().len() * dims.len(), "each value needs one index");
        let mut tensor = Tensor::zeros(shape)?;
        for (index, value) in indices.chunks(dims.len()).zip(values.bytes().chunks(size)) {
            let mut position = 0;
            for (&at, &len) in index.iter().zip(&dims) {
                ensure!((0..len as i64).contains(&at), "the index {index:?} is outside {}", tensor.shape());
                position = position * len + at as usize;
            }
            tensor.bytes_mut()[position * size..][..size].copy_from_slice(value);
        }
        Ok(tensor)
    }
}

/// A tensor whose elements are the low bits of `words`.
fn narrowed(shape: Shape, words: impl Iterator<Item = u64>) -> Result<Tensor> {
    let size = shape.element_type().size();
    let bytes: Vec<u8> = words.flat_map(|word| word.to_le_bytes().into_iter().take(size)).collect();
    Ok(Tensor::from_bytes(shape, &bytes)?)
}

/// A tensor whose elements follow each other in a stream of bits, the lowest first.
fn unpacked(shape: Shape, stream: &[u8]) -> Result<Tensor> {
    let (bits, mut tensor) = (shape.element_type().bits() as usize, Tensor::zeros(shape)?);
    // Eight elements take a whole number of bytes.
    for (elements, bytes) in tensor.bytes_mut().chunks_mut(8).zip(stream.chunks(bits)) {
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        for (place, element) in elements.iter_mut().enumerate() {
            *element = (word >> (place * bits)) as u8 & u8::MAX >> (8 - bits);
        }
    }
    Ok(tensor)
}
