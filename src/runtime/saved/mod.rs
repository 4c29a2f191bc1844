//! A plan as a file: a header, a description, and the constants. `docs/saved-format.md` gives the layout.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Executable;
use crate::Limits;
use crate::plan::{self, Devices, Diagnostic, Plan, Signature, Step};
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind, Bytes, Shape, Slice, Tensor};

/// The first byte is not text, and no other form of program starts with it.
pub(super) const MAGIC: [u8; 8] = *b"\x89thunkrt";

const FORMAT: u32 = 1;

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

#[derive(Serialize, Deserialize)]
struct Description<'a> {
    name: Cow<'a, str>,
    signature: Cow<'a, Signature>,
    devices: Devices,
    /// The shape and the checksum of each, in the order of the file.
    constants: Vec<(Shape, u32)>,
    allocations: Vec<(usize, Kind)>,
    buffers: Cow<'a, [Slice]>,
    steps: Cow<'a, [Step]>,
    warnings: Cow<'a, [Diagnostic]>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Parameter,
    Result,
    Constant(usize),
    Temporary,
}

impl Executable {
    /// Writes a saved executable, which [`Self::load`] reads on any CPU, without the `compiler` feature too.
    ///
    /// Frozen inputs are saved with it. Handlers of custom calls are not, and must be registered again.
    ///
    /// # Errors
    ///
    /// If the writer fails, or the executable was built by hand, so that its thunks are code and not data.
    pub fn write_to(&self, mut writer: impl Write) -> io::Result<()> {
        let by_hand =
            || io::Error::new(io::ErrorKind::Unsupported, "an executable that was built by hand cannot be saved");
        let (plan, warnings) = self.plan().ok_or_else(by_hand)?;
        write(plan, warnings, &mut writer)
    }
}

/// Whether the bytes start as a saved executable does, however soon they end.
pub(super) fn is_saved(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic)
}

/// The zeros that bring a part of the file to a multiple of the alignment.
fn padding(len: usize) -> &'static [u8] {
    &[0; ALIGNMENT][..len.wrapping_neg() % ALIGNMENT]
}

/// The length of a file with this description.
fn file_len(description_len: usize, constants: &[(Shape, u32)]) -> u64 {
    let parts = constants.iter().map(|(shape, _)| shape.byte_len() as u64);
    let first = size_of::<Header>() as u64 + description_len as u64;
    parts.chain([first]).fold(0, |len, part| part.next_multiple_of(ALIGNMENT as u64).saturating_add(len))
}

pub(super) fn write(plan: &Plan, warnings: &[Diagnostic], writer: &mut dyn Write) -> io::Result<()> {
    let (mut constants, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut kind = |allocation: &'_ Allocation| match allocation.kind() {
        AllocationKind::Parameter => Kind::Parameter,
        AllocationKind::Result => Kind::Result,
        AllocationKind::Temporary => Kind::Temporary,
        AllocationKind::Constant(value) => Kind::Constant(*numbers.entry(Arc::as_ptr(value)).or_insert_with(|| {
            constants.push(value.clone());
            constants.len() - 1
        })),
    };
    let description = Description {
        name: Cow::Borrowed(&plan.name),
        signature: Cow::Borrowed(&plan.signature),
        devices: plan.devices,
        allocations: plan.allocations.iter().map(|allocation| (allocation.size(), kind(allocation))).collect(),
        constants: constants.iter().map(|value| (value.shape().clone(), crc32fast::hash(value.bytes()))).collect(),
        buffers: Cow::Borrowed(&plan.buffers),
        steps: Cow::Borrowed(&plan.steps),
        warnings: Cow::Borrowed(warnings),
    };
    let encoded = postcard::to_stdvec(&description).map_err(io::Error::other)?;
    let mut header = Header {
        magic: MAGIC,
        format: FORMAT,
        checksum: 0,
        file_len: file_len(encoded.len(), &description.constants),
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

/// Reads and verifies the `len` bytes of a saved executable. Each constant goes straight to the memory that keeps it.
pub(super) fn read(reader: &mut dyn Read, len: u64, limits: &Limits) -> Result<(Plan, Vec<Diagnostic>), Diagnostic> {
    let header = read_header(reader, len)?;
    let description_len = header.description_len as usize;
    if file_len(description_len, &[]) > len {
        return Err(damaged("its description is longer than the file"));
    }
    let mut encoded = Bytes::zeroed(description_len)?;
    read_part(reader, &mut encoded, size_of::<Header>(), header.description_checksum, "its description")?;
    let description = match postcard::take_from_bytes::<Description<'_>>(&encoded) {
        Ok((description, [])) if file_len(description_len, &description.constants) == len => description,
        _ => return Err(damaged("its description is malformed")),
    };

    let mut constants = Vec::new();
    for (shape, checksum) in description.constants {
        limits.admit_shape(&shape)?;
        let mut value = Tensor::zeros(shape)?;
        read_part(reader, value.bytes_mut(), 0, checksum, &format!("constant {}", constants.len()))?;
        constants.push(Arc::new(value));
    }
    let allocation = |(size, kind)| {
        let kind = match kind {
            Kind::Parameter => AllocationKind::Parameter,
            Kind::Result => AllocationKind::Result,
            Kind::Temporary => AllocationKind::Temporary,
            Kind::Constant(number) => AllocationKind::Constant(constants.get(number)?.clone()),
        };
        Some(Allocation::new(size, kind))
    };
    let allocations = description.allocations.into_iter().map(allocation).collect::<Option<_>>();
    let plan = Plan {
        name: description.name.into_owned(),
        signature: description.signature.into_owned(),
        allocations: allocations.ok_or_else(|| damaged("a constant is missing"))?,
        buffers: description.buffers.into_owned(),
        steps: description.steps.into_owned(),
        devices: description.devices,
    };
    plan::verify(&plan).map_err(|problem| damaged(problem.message))?;
    plan.check_limits(limits)?;
    Ok((plan, description.warnings.into_owned()))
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
        Header { format, .. } if format > FORMAT => Err(Diagnostic::new(format!(
            "the saved executable has format {format}, which is newer than the format {FORMAT} that thunkrt {} reads: \
             update thunkrt, or compile the program again with this version",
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
    let gap = &mut [0; ALIGNMENT][..zeros.len()];
    fill(reader, part)?;
    fill(reader, gap)?;
    let intact = crc32fast::hash(part) == checksum && gap == zeros;
    if intact { Ok(()) } else { Err(damaged(format_args!("{name} fails its checksum"))) }
}

fn fill(reader: &mut dyn Read, bytes: &mut [u8]) -> Result<(), Diagnostic> {
    reader.read_exact(bytes).map_err(|error| Diagnostic::new(format!("cannot read the saved executable: {error}")))
}
