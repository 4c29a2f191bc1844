//! Values that are typed on the command line, such as `2.0`, `true` or `[[1, 2], [3, 4]]`. Each takes its argument's type.

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use num_complex::Complex64;
use thunkrt::tensor::{Dimension, ElementType, Shape, Tensor};

use super::element_at;

/// Beyond this an `f64` skips integers, so a number such as `1e30` may not be the one that was typed.
const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether a text was meant as a value, and not as the name of a file.
pub fn is_meant(text: &str) -> bool {
    let first = text.split([',', ' ']).find(|word| !word.is_empty()).unwrap_or_default();
    first.starts_with(['[', '(']) || boolean(first).is_some() || first.parse::<Complex64>().is_ok()
}

/// Dimensions of size 1 need no brackets.
pub fn parse(text: &str, shape: &Shape) -> Result<Tensor> {
    let (dims, words) = split(text)?;
    let long = |dims: &[usize]| dims.iter().copied().filter(|&dim| dim != 1).collect::<Vec<_>>();
    if long(&dims) != long(shape.dims()) && !(words.is_empty() && shape.is_empty()) {
        let found = if dims.is_empty() { "one value".to_owned() } else { format!("a list of shape {dims:?}") };
        bail!("expected {shape}, found {found}");
    }
    let (element, mut tensor) = (shape.element_type(), Tensor::zeros(shape.clone())?);
    for (position, (bytes, word)) in tensor.bytes_mut().chunks_exact_mut(element.size()).zip(words).enumerate() {
        let bits = match bits(word, element) {
            Ok(bits) => bits,
            Err(problem) => bail!("{} is {word}, which {problem}", element_at(shape.dims(), position)),
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..element.size()]);
    }
    Ok(tensor)
}

/// For an argument whose shape is open, so that the value decides it. Of the dimensions that have no brackets, those
/// that are declared as 1 come first, and then the outermost.
pub fn parse_open(text: &str, element: ElementType, declared: Option<&[Dimension]>) -> Result<Tensor> {
    let (mut dims, _) = split(text)?;
    let declared = declared.unwrap_or_default();
    for (axis, dimension) in declared.iter().enumerate().rev() {
        let later = declared.len() - 1 - axis;
        if dims.len() < declared.len() && (*dimension == Dimension::Fixed(1) || later >= dims.len()) {
            dims.insert(dims.len().saturating_sub(later), 1);
        }
    }
    parse(text, &Shape::new(element, &dims)?)
}

/// The dimensions of nested lists, and their words in order. Commas or spaces part the items, as Python and NumPy print
/// them, and the outermost brackets may be left out.
fn split(text: &str) -> Result<(Vec<usize>, Vec<&str>)> {
    const UNPAIRED: &str = "its brackets do not pair up";
    /// The dimensions of a list's items, once it has one, and their number.
    type List = (Option<Vec<usize>>, usize);
    let dims_of = |(item, count): List| [vec![count], item.unwrap_or_default()].concat();
    let (mut list, mut enclosing, mut words) = (List::default(), Vec::new(), Vec::new());
    let (mut rest, mut follows_item) = (text.trim_start(), false);
    while let Some(first) = rest.chars().next() {
        let len = rest.find(|c: char| "[](),".contains(c) || c.is_whitespace()).unwrap_or(rest.len()).max(1);
        let item = match first {
            '[' | '(' => {
                enclosing.push(std::mem::take(&mut list));
                None
            }
            ']' | ')' => Some(dims_of(std::mem::replace(&mut list, enclosing.pop().context(UNPAIRED)?))),
            ',' => {
                ensure!(follows_item, "a value is missing before a comma");
                None
            }
            _ => {
                words.push(&rest[..len]);
                Some(Vec::new())
            }
        };
        follows_item = item.is_some();
        if let Some(item) = item {
            ensure!(*list.0.get_or_insert_with(|| item.clone()) == item, "its rows differ in length");
            list.1 += 1;
        }
        rest = rest[len..].trim_start();
    }
    ensure!(enclosing.is_empty(), UNPAIRED);
    match list {
        (Some(only), 1) => Ok((only, words)),
        _ => Ok((dims_of(list), words)),
    }
}

fn boolean(word: &str) -> Option<bool> {
    match &*word.to_ascii_lowercase() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// An element's bits, or what is wrong with the word.
fn bits(word: &str, element: ElementType) -> Result<u128, String> {
    let too_large = || format!("does not fit in {element}");
    if element == ElementType::Bool {
        return Ok(boolean(word).ok_or("is not true or false")?.into());
    }
    if element.is_complex() {
        let Complex64 { re, im } = word.parse().map_err(|_| "is not a complex number such as 1+2j")?;
        let [re, im] = [re, im].map(|part| float_bits(part, element.real()).ok_or_else(too_large));
        return Ok(re? | im? << (4 * element.size()));
    }
    let float: f64 = word.parse().map_err(|_| "is not a real number")?;
    if float.is_infinite() && word.contains(|c: char| c.is_ascii_digit()) {
        return Err(too_large());
    }
    if element.is_float() {
        return float_bits(float, element).ok_or_else(too_large);
    }
    let (integer, is_exact) = match word.parse::<i128>() {
        Ok(integer) => (integer, true),
        Err(_) if float.fract() == 0.0 => (float as i128, float.abs() < EXACT_INTEGERS),
        Err(_) => return Err(format!("is not a whole number, as {element} needs")),
    };
    let count = 1_i128 << element.bits();
    let least = if element.is_signed() { -count / 2 } else { 0 };
    if !(least..least + count).contains(&integer) {
        return Err(too_large());
    }
    if is_exact {
        Ok(integer.rem_euclid(count) as u128)
    } else {
        Err("must be written out in digits to be exact".into())
    }
}

/// `None` if a finite number overflows, or the type has no such infinity or NaN.
fn float_bits(value: f64, element: ElementType) -> Option<u128> {
    if let Some(byte) = element.encode(value) {
        // A type that has no infinity and no NaN saturates. Half the number shows what it would have rounded to.
        let round = |value: f64| element.decode(element.encode(value)?);
        let stored = element.decode(byte)?;
        let saturates = stored.abs() == round(f64::MAX)? && 2.0 * round(value.abs() / 2.0)? > stored.abs();
        let is_near = value.is_finite() && stored.is_finite() && !saturates;
        return (is_near || stored == value || stored.is_nan() && value.is_nan()).then_some(byte.into());
    }
    let (bits, is_finite) = match element {
        ElementType::F16 => (f16::from_f64(value).to_bits().into(), f16::from_f64(value).is_finite()),
        ElementType::BF16 => (bf16::from_f64(value).to_bits().into(), bf16::from_f64(value).is_finite()),
        ElementType::F32 => ((value as f32).to_bits().into(), (value as f32).is_finite()),
        _ => (value.to_bits().into(), value.is_finite()),
    };
    (is_finite == value.is_finite()).then_some(bits)
}

#[test]
fn a_number_that_a_saturating_type_would_clamp_does_not_fit() {
    let element = ElementType::F4E2M1FN;
    assert_eq!(float_bits(-6.9, element), float_bits(-6.0, element));
    assert!(float_bits(6.0, element).is_some() && float_bits(7.5, element).is_none());
}
