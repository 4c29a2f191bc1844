//! Prints tensors in the manner of NumPy.

use std::fmt::{Display, LowerExp};
use std::io::{self, Write};

use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};
use thunkrt::tensor::ElementType;

use crate::data::Borrowed;

/// A tensor with more elements shows only the ends of each long dimension.
const MOST_SHOWN: usize = 1000;
const ENDS: usize = 3;
const LINE: usize = 100;

enum Item {
    Open,
    Close,
    Element(String),
    /// Stands for some elements, or for some rows or blocks.
    Gap,
}

pub fn tensor(out: &mut dyn Write, array: &Borrowed<'_>) -> io::Result<()> {
    let (shape, rank) = (array.shape, array.shape.rank());
    if shape.is_empty() {
        return writeln!(out, "[]");
    }
    let mut items = Vec::new();
    list(shape.element_type(), shape.dims(), array.bytes, shape.len() > MOST_SHOWN, &mut items);
    let widths = items.iter().map(|item| if let Item::Element(text) = item { text.len() } else { 0 });
    let width = widths.max().unwrap_or(0);
    let (mut depth, mut column, mut first) = (0, 0, true);
    for item in &items {
        if !first && !matches!(item, Item::Close) {
            if depth == rank && column + width + 2 < LINE {
                write!(out, ", ")?;
            } else {
                write!(out, ",\n{}{:depth$}", if depth + 1 < rank { "\n" } else { "" }, "")?;
                column = 0;
            }
        }
        first = matches!(item, Item::Open);
        match item {
            Item::Open => (depth, column) = write!(out, "[").map(|()| (depth + 1, 0))?,
            Item::Close => depth = write!(out, "]").map(|()| depth - 1)?,
            Item::Element(text) => column += write!(out, "{text:>width$}").map(|()| width + 2)?,
            Item::Gap => column += write!(out, "...").map(|()| 5)?,
        }
    }
    writeln!(out)
}

fn list(element: ElementType, dims: &[usize], bytes: &[u8], abridged: bool, items: &mut Vec<Item>) {
    let Some((&len, inner)) = dims.split_first() else {
        return items.push(Item::Element(scalar(element, bytes)));
    };
    items.push(Item::Open);
    for (index, part) in bytes.chunks_exact(bytes.len() / len).enumerate() {
        if !abridged || index < ENDS || index + ENDS >= len {
            list(element, inner, part, abridged, items);
        } else if index == ENDS {
            items.push(Item::Gap);
        }
    }
    items.push(Item::Close);
}

fn scalar(element: ElementType, bytes: &[u8]) -> String {
    if let Some(number) = element.decode(bytes[0]) {
        return float(number as f32);
    }
    match element {
        ElementType::Bool => (bytes[0] != 0).to_string(),
        ElementType::F16 => float(read::<f16>(bytes).to_f32()),
        ElementType::BF16 => float(read::<bf16>(bytes).to_f32()),
        ElementType::F32 => float(read::<f32>(bytes)),
        ElementType::F64 => float(read::<f64>(bytes)),
        _ if element.is_complex() => {
            let (real, imaginary) = bytes.split_at(bytes.len() / 2);
            let [real, imaginary] = [real, imaginary].map(|part| scalar(element.real(), part));
            format!("{real}{}{imaginary}j", if imaginary.starts_with('-') { "" } else { "+" })
        }
        _ => {
            assert!(element.is_integer(), "there is no way to print {element}");
            let negative = element.is_signed() && bytes[bytes.len() - 1] >= 0x80;
            bytes.iter().rev().fold(-i128::from(negative), |value, &byte| value << 8 | i128::from(byte)).to_string()
        }
    }
}

/// The shortest text that reads back as the same number.
fn float<T: Copy + Display + LowerExp + Into<f64>>(value: T) -> String {
    let size = value.into().abs();
    if size == 0.0 || (1e-4..1e9).contains(&size) { value.to_string() } else { format!("{value:e}") }
}

#[cfg(test)]
mod tests {
    use thunkrt::tensor::{Element, Tensor};

    use super::*;

    fn text<T: Element>(dims: &[usize], elements: &[T]) -> String {
        let (value, mut out) = (Tensor::from_slice(dims, elements).unwrap(), Vec::new());
        tensor(&mut out, &Borrowed { name: String::new(), shape: value.shape(), bytes: value.bytes() }).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn columns_line_up_and_blocks_are_set_apart() {
        assert_eq!(text(&[2, 2, 1], &[1_i8, -20, 3, 4]), "[[[  1],\n  [-20]],\n\n [[  3],\n  [  4]]]\n");
        assert_eq!(text(&[3], &[0.1_f32, 1e-7, f32::NAN]), "[ 0.1, 1e-7,  NaN]\n");
        assert_eq!(text(&[], &[u64::MAX]), "18446744073709551615\n");
        assert_eq!(text::<f32>(&[2, 0], &[]), "[]\n");
    }

    #[test]
    fn long_tensors_show_their_ends() {
        assert_eq!(text(&[2000], &(0..2000).collect::<Vec<i32>>()), "[   0,    1,    2, ..., 1997, 1998, 1999]\n");
        assert!(text(&[200], &[123_456_i32; 200]).lines().all(|line| line.len() <= LINE));
    }
}
