//! A plan as a file: a header, a description, and the constants. `docs/saved-format.md` gives the layout.
//!
//! The description has types of its own, in [`v1`], so the plan is free to change: [`convert`] goes between the two.

mod convert;
#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod v3;
mod wire;

use std::io::{self, Read, Write};
use std::sync::Arc;

use self::convert::Saved;
use self::wire::{Malformed, Reader, Writer};
use super::{Plan, verify};
use crate::diagnostic::{Diagnostic, Limits};
use crate::tensor::{Bytes, Shape, Tensor};

/// The first byte is not text, and no other form of program starts with it.
pub(crate) const MAGIC: [u8; 8] = *b"\x89thunkrt";

/// Every format from 1 to this one is read.
const NEWEST_FORMAT: u32 = 3;

/// Each part of a file is followed by zeros up to a multiple of this.
const PART_ALIGNMENT: usize = 64;

/// Every format starts with this, so that a newer file can be told from a damaged one.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    format: u32,
    /// Of the header, with this field as zero.
    checksum: u32,
    file_len: u64,
    description_len: u32,
    description_checksum: u32,
}

impl Header {
    fn expected_checksum(self) -> u32 {
        crc32fast::hash(bytemuck::bytes_of(&Self { checksum: 0, ..self }))
    }
}

/// Whether the bytes start as a saved executable does, however soon they end.
pub(crate) fn is_saved(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic)
}

/// The zeros that bring a part of the file to a multiple of the alignment.
fn padding(len: usize) -> &'static [u8] {
    &[0; PART_ALIGNMENT][..len.wrapping_neg() % PART_ALIGNMENT]
}

/// The length of a file whose description and constants have these lengths.
fn file_len(description_len: usize, constant_lens: impl IntoIterator<Item = usize>) -> u64 {
    let padded = |len: u64| len.next_multiple_of(PART_ALIGNMENT as u64);
    let front = padded(size_of::<Header>() as u64 + description_len as u64);
    constant_lens.into_iter().fold(front, |sum, len| sum.saturating_add(padded(len as u64)))
}

pub(crate) fn write(plan: &Plan, warnings: &[Diagnostic], writer: &mut dyn Write) -> io::Result<()> {
    let (description, constants) = convert::describe(plan, warnings);
    let Writer { bytes: encoded, format, .. } = Writer::encode(&description);
    assert!(format <= NEWEST_FORMAT, "a code or a field is marked with format {format}, which does not exist");
    let mut header = Header {
        magic: MAGIC,
        format,
        checksum: 0,
        file_len: file_len(encoded.len(), constants.iter().map(|value| value.bytes().len())),
        description_len: u32::try_from(encoded.len()).map_err(|_| io::Error::other("the plan is too large to save"))?,
        description_checksum: crc32fast::hash(&encoded),
    };
    header.checksum = header.expected_checksum();

    let front = [bytemuck::bytes_of(&header), &encoded].concat();
    for part in [&front[..]].into_iter().chain(constants.iter().map(|value| value.bytes())) {
        writer.write_all(part)?;
        writer.write_all(padding(part.len()))?;
    }
    Ok(())
}

fn damaged(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("the saved executable is damaged: {what}"))
}

fn malformed(_: Malformed) -> Diagnostic {
    damaged("its description is malformed")
}

/// Reads and verifies the `len` bytes of a saved executable. Each constant goes straight to the memory that keeps it.
pub(crate) fn read(reader: &mut dyn Read, len: u64, limits: &Limits) -> Result<(Plan, Vec<Diagnostic>), Diagnostic> {
    let header = read_header(reader, len)?;
    let description_len = header.description_len as usize;
    if file_len(description_len, []) > len {
        return Err(damaged("its description is longer than the file"));
    }
    let mut encoded = Bytes::zeroed(description_len)?;
    read_part(reader, &mut encoded, size_of::<Header>(), header.description_checksum, "its description")?;
    let mut description: v1::Description = Reader::decode(&encoded, header.format).map_err(malformed)?;

    let mut listed: Vec<(Shape, u32)> = Vec::new();
    for v1::Constant { shape, checksum } in description.constants.drain(..) {
        listed.push((shape.load().map_err(malformed)?, checksum));
    }
    if file_len(description_len, listed.iter().map(|(shape, _)| shape.byte_len())) != len {
        return Err(malformed(Malformed));
    }
    let mut constants = Vec::new();
    for (shape, checksum) in listed {
        limits.admit_shape(&shape)?;
        let mut value = Tensor::zeros(shape)?;
        read_part(reader, value.bytes_mut(), 0, checksum, &format!("constant {}", constants.len()))?;
        constants.push(Arc::new(value));
    }

    let (plan, warnings) = convert::to_plan(description, &constants).map_err(malformed)?;
    verify(&plan).map_err(|problem| damaged(problem.message))?;
    plan.check_limits(limits)?;
    Ok((plan, warnings))
}

fn read_header(reader: &mut dyn Read, len: u64) -> Result<Header, Diagnostic> {
    let truncated = |of| Diagnostic::new(format!("the saved executable is truncated: it has {len} bytes {of}"));
    if len < size_of::<Header>() as u64 {
        return Err(truncated("and no whole header".to_owned()));
    }
    let mut header: Header = bytemuck::Zeroable::zeroed();
    fill(reader, bytemuck::bytes_of_mut(&mut header))?;
    match header {
        _ if header.checksum != header.expected_checksum() => Err(damaged("its header fails its checksum")),
        Header { format: 0, .. } => Err(damaged("there is no format 0")),
        Header { format, .. } if format > NEWEST_FORMAT => Err(Diagnostic::new(format!(
            "the saved executable has format {format}, which is newer than the format {NEWEST_FORMAT} that \
             thunkrt {} reads: update thunkrt, or compile the program again with this version",
            env!("CARGO_PKG_VERSION")
        ))),
        Header { file_len, .. } if len < file_len => Err(truncated(format!("of {file_len}"))),
        Header { file_len, .. } if len > file_len => {
            Err(damaged(format_args!("{} bytes follow its end", len - file_len)))
        }
        _ => Ok(header),
    }
}

/// Reads a part that starts `skew` bytes after a multiple of the alignment, and the zeros that follow it.
fn read_part(reader: &mut dyn Read, part: &mut [u8], skew: usize, checksum: u32, name: &str) -> Result<(), Diagnostic> {
    let zeros = padding(skew + part.len());
    let gap = &mut [0; PART_ALIGNMENT][..zeros.len()];
    fill(reader, part)?;
    fill(reader, gap)?;
    let intact = crc32fast::hash(part) == checksum && gap == zeros;
    if intact { Ok(()) } else { Err(damaged(format_args!("{name} fails its checksum"))) }
}

fn fill(reader: &mut dyn Read, bytes: &mut [u8]) -> Result<(), Diagnostic> {
    reader.read_exact(bytes).map_err(|error| Diagnostic::new(format!("cannot read the saved executable: {error}")))
}
