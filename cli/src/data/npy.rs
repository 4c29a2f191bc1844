//! NumPy's format for one array.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, Order};
use thunkrt::tensor::{ElementType, Shape, Tensor};

use super::Borrowed;

/// NumPy's code for a type, without the byte order. It has no `bf16`, and stores one as two opaque bytes.
fn code(element: ElementType) -> String {
    let kind = match element {
        ElementType::Bool => 'b',
        ElementType::BF16 => 'V',
        _ if element.is_signed() => 'i',
        _ if element.is_unsigned() => 'u',
        _ if element.is_complex() => 'c',
        _ => 'f',
    };
    format!("{kind}{}", element.size())
}

/// Reads an array from a source of `len` bytes.
pub fn read(source: &mut dyn Read, len: u64) -> Result<Tensor> {
    let mut source = source.take(len);
    let header = NpyHeader::from_reader(&mut source).context("the .npy header is truncated or damaged")?;
    let descriptor = match header.dtype() {
        DType::Plain(plain) => plain.to_string(),
        other => other.descr(),
    };
    ensure!(
        !header.uses_pickled_array(),
        "it holds pickled Python objects: save each array of a dict or list on its own"
    );
    let element = ElementType::ALL.iter().find(|&&element| descriptor.get(1..) == Some(&code(element)));
    let &element = element.with_context(|| format!("the dtype {descriptor} is not a boolean or a supported number"))?;
    let dims: Vec<_> = header.shape().iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect();
    let shape = Shape::new(element, &dims)?;
    let (expected, found) = (shape.byte_len() as u64, source.limit());
    ensure!(found >= expected, "it is truncated: {shape} takes {expected} bytes, and there are {found}");
    ensure!(found == expected, "{} bytes follow the array: save several arrays with numpy.savez", found - expected);

    let mut tensor = Tensor::zeros(shape)?;
    source.read_exact(tensor.bytes_mut())?;
    if descriptor.starts_with('>') {
        tensor.bytes_mut().chunks_exact_mut(element.real().size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran { from_column_major(&tensor) } else { Ok(tensor) }
}

fn from_column_major(stored: &Tensor) -> Result<Tensor> {
    let (shape, mut tensor) = (stored.shape(), Tensor::zeros(stored.shape().clone())?);
    let size = shape.element_type().size();
    for (mut rest, element) in stored.bytes().chunks_exact(size).enumerate() {
        let position = shape.dims().iter().fold(0, |position, dim| {
            let index = rest % dim;
            rest /= dim;
            position * dim + index
        });
        tensor.bytes_mut()[position * size..][..size].copy_from_slice(element);
    }
    Ok(tensor)
}

pub fn write(target: &mut dyn Write, array: &Borrowed<'_>) -> io::Result<()> {
    const PREFIX: &[u8] = b"\x93NUMPY\x01\x00";
    let element = array.shape.element_type();
    let order = if element.size() == 1 || element == ElementType::BF16 { '|' } else { '<' };
    let dims: String = array.shape.dims().iter().map(|dim| format!("{dim},")).collect();
    let header = format!("{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({dims}), }}", code(element));
    // The data starts on a multiple of 64, after the header's length and its final newline.
    let width = (PREFIX.len() + 3 + header.len()).next_multiple_of(64) - PREFIX.len() - 3;
    target.write_all(PREFIX)?;
    target.write_all(&u16::try_from(width + 1).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(target, "{header:width$}")?;
    target.write_all(array.bytes)
}
