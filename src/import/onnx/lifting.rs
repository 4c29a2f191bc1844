//! Reads a model's file so that its large weights go straight into their tensors.
//!
//! Most of the time of loading goes on page faults, once for each copy of the weights. So the weights are *lifted* out
//! as the file is read, and their place in its bytes is left as zeros, in pages that nothing touches.

use std::io::{self, Read};
use std::sync::Arc;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::proto::Stored;
use super::types;
use crate::import::options::Lifted;
use crate::tensor::{ElementType, Shape, Tensor};

/// The fields that lead from a model to a tensor: `graph`, and then `initializer`.
const PATH: [u32; 2] = [7, 5];

/// A shorter field shares its pages with others, so lifting it saves nothing.
const LEAST_BYTES: usize = 4096;

/// The longest message that Protocol Buffers allow.
const MOST_BYTES: u64 = i32::MAX as u64;

/// Reads a model that should have `len` bytes. What does not look as expected is read as it is, for the decoder to judge.
pub(crate) fn read_lifting(input: impl Read, len: u64) -> io::Result<(Vec<u8>, Lifted)> {
    let len = if len <= MOST_BYTES { len as usize } else { 0 };
    let mut reader = Reader { input, bytes: vec![0; len], position: 0, lifted: Lifted::default() };
    reader.message(len, &PATH)?;
    reader.bytes.truncate(reader.position);
    reader.input.read_to_end(&mut reader.bytes)?;
    Ok((reader.bytes, reader.lifted))
}

struct Reader<R> {
    input: R,
    bytes: Vec<u8>,
    position: usize,
    lifted: Lifted,
}

impl<R: Read> Reader<R> {
    /// Reads on to `end`, and returns what it read.
    fn copy_to(&mut self, end: usize) -> io::Result<&[u8]> {
        let start = std::mem::replace(&mut self.position, end);
        self.input.read_exact(&mut self.bytes[start..end])?;
        Ok(&self.bytes[start..end])
    }

    /// Reads the bytes of a varint, as far as they lie before `end`.
    fn varint(&mut self, end: usize) -> io::Result<&[u8]> {
        let start = self.position;
        while self.position < end && self.copy_to(self.position + 1)?[0] >= 0x80 {}
        Ok(&self.bytes[start..self.position])
    }

    /// Reads a message up to its `end`. It is a tensor if nothing is left of the `path`.
    fn message(&mut self, end: usize, path: &[u32]) -> io::Result<()> {
        let start = self.position;
        // Only the first large field of a tensor is a candidate, so that its start is decoded once.
        let mut is_candidate = path.is_empty();
        while self.position < end {
            let Ok((tag, kind @ (WireType::Varint | WireType::LengthDelimited))) = decode_key(&mut self.varint(end)?)
            else {
                break;
            };
            let Ok(number) = decode_varint(&mut self.varint(end)?) else { break };
            let len = if kind == WireType::Varint { 0 } else { number };
            if len > (end - self.position) as u64 {
                break;
            }
            let (len, field_end) = (len as usize, self.position + len as usize);
            if len >= LEAST_BYTES && path.first() == Some(&tag) {
                self.message(field_end, &path[1..])?;
            } else if len >= LEAST_BYTES
                && std::mem::take(&mut is_candidate)
                && let Some(mut tensor) = tensor_for(&self.bytes[start..field_end], len)
            {
                self.input.read_exact(tensor.bytes_mut())?;
                self.lifted.insert(std::mem::replace(&mut self.position, field_end), Arc::new(tensor));
            }
            self.copy_to(field_end)?;
        }
        self.copy_to(end).map(drop)
    }
}

/// The tensor for the last `len` bytes of a `message`, which have yet to be read, if they are all its elements.
fn tensor_for(message: &[u8], len: usize) -> Option<Tensor> {
    let stored = Stored::decode(message).ok()?;
    stored.raw_data(message).filter(|&data| std::ptr::eq(data, &message[message.len() - len..]))?;
    // The bytes of predicates have yet to be made 0 or 1, and those of the narrowest types to be unpacked.
    let element = types::element(stored.tensor.data_type.into())
        .ok()
        .filter(|&element| element != ElementType::Bool && element.bits() >= 8)?;
    let shape = Shape::new(element, &types::sizes(&stored.tensor.dims).ok()?).ok()?;
    Tensor::zeros(Some(shape).filter(|shape| shape.byte_len() == len)?).ok()
}
