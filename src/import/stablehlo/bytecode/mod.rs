//! MLIR's bytecode, holding VHLO: the portable form that `jax.export` and PJRT use.
//!
//! The container is described at <https://mlir.llvm.org/docs/BytecodeFormat/>.

mod entries;
mod operations;
mod properties;
mod reader;

use self::reader::{ByteReader, damaged};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::SyntaxTree;
use crate::ir::ensure;

pub(super) const MAGIC: &[u8] = b"ML\xEFR";

/// The versions of the container that added each feature.
mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

const NEWEST_CONTAINER: u64 = 6;

/// The major and minor version of the newest StableHLO whose ops are known.
const NEWEST_STABLEHLO: [u32; 2] = [1, 25];

/// An attribute or a type, not yet decoded.
#[derive(Clone, Copy)]
struct RawEntry<'a> {
    dialect: &'a str,
    /// Whether `bytes` are in the dialect's binary encoding, and not in MLIR's text.
    is_binary: bool,
    bytes: &'a [u8],
}

/// The tables of a file.
#[derive(Default)]
pub(super) struct File<'a> {
    version: u64,
    strings: Vec<&'a [u8]>,
    dialects: Vec<&'a str>,
    operation_names: Vec<String>,
    attributes: Vec<RawEntry<'a>>,
    types: Vec<RawEntry<'a>>,
    properties: Vec<&'a [u8]>,
    operations: ByteReader<'a>,
}

fn lookup<'t, T>(table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
    table.get(index).ok_or_else(|| damaged(&format!("it refers to {what} that does not exist")))
}

impl<'a> File<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let truncated = || Diagnostic::new("the bytecode ends too soon: the file is truncated or damaged");
        let mut reader =
            ByteReader(bytes.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not start as bytecode does"))?);
        let version = reader.unsigned().map_err(|_| truncated())?;
        check_versions(version, &String::from_utf8_lossy(reader.terminated().map_err(|_| truncated())?))?;
        let mut sections = [None; 9];
        while !reader.is_empty() {
            let (id, contents) = reader.section().map_err(|_| truncated())?;
            *sections.get_mut(usize::from(id)).ok_or_else(|| damaged("a section is of no known kind"))? =
                Some(contents);
        }
        let [Some(strings), Some(dialects), Some(entries), Some(offsets), Some(operations), .., properties] = sections
        else {
            return Err(truncated());
        };
        let mut file = Self { version, operations, ..Self::default() };
        file.read_strings(strings)?;
        file.read_dialects(dialects)?;
        file.read_entries(offsets, entries)?;
        if version >= since::PROPERTIES {
            file.properties = properties.ok_or_else(truncated)?.list(ByteReader::blob)?;
        }
        Ok(file)
    }

    pub fn program(&self) -> Result<SyntaxTree<'_>> {
        operations::read(self)
    }

    fn string(&self, index: usize) -> Result<&'a str> {
        str::from_utf8(lookup(&self.strings, index, "a string")?).map_err(|_| damaged("a name is not text"))
    }

    fn read_strings(&mut self, mut reader: ByteReader<'a>) -> Result<()> {
        for len in reader.list::<_, Vec<_>>(ByteReader::index)?.into_iter().rev() {
            self.strings.push(reader.bytes(len)?.strip_suffix(&[0]).ok_or_else(|| damaged("a string has no end"))?);
        }
        Ok(())
    }

    fn read_dialects(&mut self, mut reader: ByteReader<'a>) -> Result<()> {
        let name = |reader: &mut ByteReader<'_>, flag_since| match self.version >= flag_since {
            true => reader.flagged().and_then(|(index, flag)| Ok((self.string(index)?, flag))),
            false => Ok((self.string(reader.index()?)?, false)),
        };
        let dialects: Vec<&str> = reader.list(|reader| {
            let (dialect, has_version) = name(reader, since::DIALECT_VERSIONS)?;
            if has_version {
                reader.section()?;
            }
            Ok(dialect)
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            reader.unsigned()?;
        }
        let mut names = Vec::new();
        while !reader.is_empty() {
            let dialect = *lookup(&dialects, reader.index()?, "a dialect")?;
            ensure!(
                !matches!(dialect, "stablehlo" | "mhlo" | "func"),
                "this bytecode is not portable, since it holds the `{dialect}` dialect and not VHLO: save \
                 `jax.export`'s `mlir_module_serialized`, use `serialize_portable_artifact`, or save the text"
            );
            // Names are cut to 64 characters, so that a damaged file cannot make many copies of a huge one.
            let full_name =
                |reader: &mut ByteReader<'_>| Ok(format!("{dialect:.64}.{:.64}", name(reader, since::PROPERTIES)?.0));
            names.extend(reader.list::<_, Vec<_>>(full_name)?);
        }
        (self.dialects, self.operation_names) = (dialects, names);
        Ok(())
    }

    fn read_entries(&mut self, mut offsets: ByteReader<'a>, mut contents: ByteReader<'a>) -> Result<()> {
        let (attributes, types) = (offsets.count()?, offsets.count()?);
        while !offsets.is_empty() {
            let dialect = *lookup(&self.dialects, offsets.index()?, "a dialect")?;
            for _ in 0..offsets.count()? {
                let (len, is_binary) = offsets.flagged()?;
                self.attributes.push(RawEntry { dialect, is_binary, bytes: contents.bytes(len)? });
            }
        }
        if self.attributes.len() != attributes + types {
            return Err(damaged("its attributes and types are not as many as it says"));
        }
        self.types = self.attributes.split_off(attributes);
        Ok(())
    }
}

fn check_versions(container: u64, producer: &str) -> Result<()> {
    let advice = "update thunkrt, export with an older JAX, or save the program as text";
    ensure!(
        container <= NEWEST_CONTAINER,
        "the bytecode has version {container}, which is newer than the {NEWEST_CONTAINER} that can be read: {advice}"
    );
    if let Some(version) = producer.strip_prefix("StableHLO_v") {
        let numbers: Vec<u32> = version.split('.').take(2).map_while(|number| number.parse().ok()).collect();
        let [major, minor] = NEWEST_STABLEHLO;
        ensure!(
            numbers[..] <= NEWEST_STABLEHLO[..],
            "the program is StableHLO {version:.16}, which is newer than the {major}.{minor} that can be read: {advice}"
        );
    }
    Ok(())
}
