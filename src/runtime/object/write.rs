//! Writes an executable as an ELF object.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt;
use std::mem::offset_of;

use object::write::{self, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;
use thunkrt_kernels::Isa;

use super::{MAGIC, Object, Section, Variant, header, version};
use crate::codegen::{Code, Entry, StepInfo, record};
use crate::plan::format;
use crate::runtime::link::plan::edit_for_state;
use crate::runtime::{Executable, loading};
use crate::{Error, Limits};

const WORD: usize = size_of::<u64>();

/// An object file and its C header.
pub struct ObjectFile {
    bytes: Vec<u8>,
    header: String,
    steps: Vec<StepInfo>,
}

impl ObjectFile {
    /// The contents of the `.o` file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A C header that declares the file's symbol, and numbers the inputs and outputs.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// How each computing step will run on the target.
    pub fn steps(&self) -> &[StepInfo] {
        &self.steps
    }
}

impl fmt::Debug for ObjectFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectFile").field("len", &self.bytes.len()).finish_non_exhaustive()
    }
}

/// A target's architecture, and the instruction sets that get code.
fn parse_target(target: &str) -> Result<(Architecture, &'static [Isa]), Error> {
    let (architecture, system) = target.split_once('-').unwrap_or((target, "linux"));
    match architecture {
        "x86_64" if system.contains("linux") => Ok((Architecture::X86_64, &[Isa::Avx2, Isa::Avx512])),
        "aarch64" if system.contains("linux") => Ok((Architecture::Aarch64, &[Isa::Neon])),
        _ => Err(Error::argument(format!(
            "there is no target `{target}`: objects are for x86_64-unknown-linux-gnu or aarch64-unknown-linux-gnu"
        ))),
    }
}

impl Executable {
    /// Compiles the program to an object file whose one global symbol is `name` followed by `_object`.
    ///
    /// `target` is `x86_64` or `aarch64`, or a Linux triple that starts so, as Cargo's `TARGET` does. The host makes no
    /// difference. An object for x86-64 has code for both AVX2 and AVX-512.
    ///
    /// # Errors
    ///
    /// If the name is no C identifier, there is no such target, or the executable was built by hand.
    pub fn to_object(&self, name: &str, target: &str) -> Result<ObjectFile, Error> {
        let (architecture, isas) = parse_target(target)?;
        if !header::is_identifier(name) {
            return Err(Error::argument(format!("`{name}` cannot name an object: it must be a C identifier")));
        }
        let (mut saved, refuse) = (Vec::new(), |problem| Error::program(None, vec![problem]));
        self.write_to(&mut saved).map_err(|error| Error::argument(error.to_string()))?;
        loading(|| {
            // The code has to fit the plan as the runtime will read it.
            let (plan, _) = format::read(&mut &saved[..], saved.len() as u64, &Limits::greatest()).map_err(refuse)?;
            let ((plan, ..), mut writer) = (edit_for_state(&plan), Writer::new(architecture));
            let (mut variants, mut parts, mut steps) = (Vec::new(), BTreeSet::new(), Vec::new());
            for &isa in isas {
                let recording = record(&plan, isa).map_err(refuse)?;
                let entries = recording.entries.into_iter().map(|entry| writer.add_code(entry)).collect();
                variants.push(Variant { isa: isa.name().to_owned(), entries });
                parts.extend(recording.parts);
                steps = recording.steps;
            }
            let index = postcard::to_stdvec(&variants).expect("writing to a vector cannot fail");
            let bytes = writer.finish(name, [&saved, &index], &parts);
            let bytes = bytes.map_err(|error| Error::argument(format!("cannot write the object: {error}")))?;
            Ok(ObjectFile { bytes, header: header::write(name, self.signature()), steps })
        })
    }
}

struct Writer {
    file: write::Object<'static>,
    text: SectionId,
    /// The offset of each function. The variants have their scalar code in common.
    offsets: FxHashMap<Vec<u8>, usize>,
}

impl Writer {
    fn new(architecture: Architecture) -> Self {
        let mut file = write::Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        // Without this section, linkers give the program a stack that is executable.
        file.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        Self { text: file.section_id(StandardSection::Text), file, offsets: FxHashMap::default() }
    }

    fn add_code(&mut self, Entry { outline, code }: Entry<Code>) -> Entry<(usize, crate::codegen::Linkage)> {
        let place = |Code { bytes, linkage }| {
            let append =
                |bytes: &Vec<u8>| self.file.append_section_data(self.text, bytes, Code::ALIGNMENT as u64) as usize;
            (*self.offsets.entry(bytes).or_insert_with_key(append), linkage)
        };
        Entry { outline, code: code.map(place) }
    }

    fn symbol(
        &mut self,
        name: String,
        kind: SymbolKind,
        scope: SymbolScope,
        place: Option<(SectionId, u64)>,
    ) -> SymbolId {
        let (section, size) =
            place.map_or((SymbolSection::Undefined, 0), |(id, size)| (SymbolSection::Section(id), size));
        let (name, flags) = (name.into_bytes(), SymbolFlags::None);
        self.file.add_symbol(Symbol { name, value: 0, size, kind, scope, weak: false, section, flags })
    }

    /// `data` is the saved executable and the index.
    fn finish(mut self, name: &str, data: [&[u8]; 2], parts: &BTreeSet<&str>) -> write::Result<Vec<u8>> {
        let [constants, relocated] = [StandardSection::ReadOnlyData, StandardSection::ReadOnlyDataWithRel]
            .map(|kind| self.file.section_id(kind));
        let [saved, index] =
            data.map(|bytes| (constants, self.file.append_section_data(constants, bytes, 1), bytes.len()));
        let text_len = self.file.section(self.text).data().len();
        let sections = [
            (offset_of!(Object, saved), saved),
            (offset_of!(Object, index), index),
            (offset_of!(Object, text), (self.text, 0, text_len)),
            (offset_of!(Object, parts), (relocated, size_of::<Object>() as u64, parts.len() * WORD)),
        ];

        let mut object = [&MAGIC[..], &version()].concat();
        object.resize(size_of::<Object>() + parts.len() * WORD, 0);
        let mut addresses = Vec::new();
        for (field, (section, offset, len)) in sections {
            object[field + offset_of!(Section, len)..][..WORD].copy_from_slice(&(len as u64).to_le_bytes());
            addresses.push((field + offset_of!(Section, address), self.file.section_symbol(section), offset as i64));
        }
        for (number, &part) in parts.iter().enumerate() {
            let symbol = self.symbol(part.to_owned(), SymbolKind::Data, SymbolScope::Dynamic, None);
            addresses.push((size_of::<Object>() + number * WORD, symbol, 0));
        }
        self.file.append_section_data(relocated, &object, WORD as u64);
        for (offset, symbol, addend) in addresses {
            let flags = RelocationFlags::Generic {
                kind: RelocationKind::Absolute,
                encoding: RelocationEncoding::Generic,
                size: 64,
            };
            self.file.add_relocation(relocated, Relocation { offset: offset as u64, symbol, addend, flags })?;
        }
        // The code's own symbol is for profilers and debuggers.
        self.symbol(
            format!("{name}_code"),
            SymbolKind::Text,
            SymbolScope::Compilation,
            Some((self.text, text_len as u64)),
        );
        self.symbol(
            format!("{name}_object"),
            SymbolKind::Data,
            SymbolScope::Dynamic,
            Some((relocated, object.len() as u64)),
        );
        self.file.write()
    }
}
