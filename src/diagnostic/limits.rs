//! How large a program may be, so that a small file cannot take a machine's memory or stack.

use std::fmt;

use super::{Diagnostic, Error, ErrorKind};
use crate::tensor::Shape;

/// Passes recurse once for each level, and this many fit the stack that `crate::stack` gives them.
pub(crate) const MOST_NESTING: usize = 200;

/// How deep a plan's steps may nest. It leaves room above the deepest program that can be imported.
pub(crate) const MAX_PLAN_DEPTH: usize = MOST_NESTING + 28;

/// A tensor with more dimensions of two elements could not be addressed.
pub(crate) const MOST_RANK: usize = 48;

/// The most devices that a compiled or saved program may run on.
pub(crate) const MAX_DEVICES: usize = 1 << 12;

/// The most devices that thunks which are built by hand may run on.
pub(crate) const MAX_LAUNCH_DEVICES: usize = 1 << 16;

/// The most devices that a topology may describe, across all its processes. Nothing runs on them all at once.
#[cfg(feature = "compiler")]
pub(crate) const MAX_TOPOLOGY_DEVICES: usize = 1 << 20;

const VARIABLE: &str = "THUNKRT_LIMITS";

const UNITS: [(&str, u64); 4] = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// What is fixed about one [`Limit`].
struct Definition {
    name: &'static str,
    default: u64,
    greatest: u64,
}

/// Something that [`Limits`] bounds. It displays as its name, such as `tensor-bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// How deep calls, loops, branches and other regions nest, counted together. The default is 100, and the most 200.
    Nesting,
    /// The dimensions of one tensor. The default is 32, and the most 48.
    Rank,
    /// The size of one tensor, even if it is never stored. The default is 16 GiB.
    TensorBytes,
    /// The inputs, outputs, temporaries and scratch space of a runner on one thread. The default is 64 GiB.
    ArenaBytes,
    /// The operations of a program once its calls are inlined. The default is 4,194,304, and the most 2<sup>28</sup>.
    Operations,
    /// What one compressed data file expands to. The default is 4 GiB. Programs are never compressed, so this is for
    /// front ends, such as the command line, to [check](Limits::check).
    DecompressedBytes,
}

impl Limit {
    const ALL: [Self; 6] =
        [Self::Nesting, Self::Rank, Self::TensorBytes, Self::ArenaBytes, Self::Operations, Self::DecompressedBytes];

    const fn definition(self) -> Definition {
        let (name, default, greatest) = match self {
            Self::Nesting => ("nesting", 100, MOST_NESTING as u64),
            Self::Rank => ("rank", 32, MOST_RANK as u64),
            Self::TensorBytes => ("tensor-bytes", 16 << 30, u64::MAX),
            Self::ArenaBytes => ("arena-bytes", 64 << 30, u64::MAX),
            Self::Operations => ("operations", 1 << 22, 1 << 28),
            Self::DecompressedBytes => ("decompressed-bytes", 4 << 30, u64::MAX),
        };
        Definition { name, default, greatest }
    }

    fn greatest(self) -> u64 {
        self.definition().greatest
    }

    fn is_bytes(self) -> bool {
        matches!(self, Self::TensorBytes | Self::ArenaBytes | Self::DecompressedBytes)
    }

    /// Says that `what` is past this limit, when it is set to `value`.
    fn refusal(self, value: u64, what: &dyn fmt::Display) -> String {
        let unit = UNITS.into_iter().find(|&(_, size)| self.is_bytes() && value != 0 && value.is_multiple_of(size));
        let shown = unit.map_or_else(|| value.to_string(), |(unit, size)| format!("{}{unit}", value / size));
        let advice = match value < self.greatest() {
            true => format!("raise it with `--limit {self}=N`, {VARIABLE} or `Limit::{self:?}`"),
            false => "it can be raised no further".to_owned(),
        };
        format!("{what}, which is past the limit {self}={shown}: {advice}")
    }

    /// Says that `what` is past this limit, however it is set.
    #[cfg(feature = "compiler")]
    pub(crate) fn refusal_at_most(self, what: impl fmt::Display) -> String {
        self.refusal(self.greatest(), &what)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.definition().name)
    }
}

/// A value for each [`Limit`]. A program that is past one is refused before the memory is taken.
///
/// A [`Program`](crate::Program) keeps the limits that it was read with, and is compiled under them.
///
/// ```
/// use thunkrt::{Limit, Limits};
///
/// let limits = Limits::new().with(Limit::ArenaBytes, 64 << 20).with(Limit::Rank, 8);
/// assert_eq!(limits, Limits::new().with_list("arena-bytes=64MiB,rank=8")?);
/// # Ok::<(), thunkrt::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Limits([u64; Limit::ALL.len()]);

impl Limits {
    /// For an object file, whose program was admitted when it was compiled.
    #[cfg(any(feature = "object", feature = "ahead"))]
    pub(crate) fn greatest() -> Self {
        Self(Limit::ALL.map(Limit::greatest))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self(Limit::ALL.map(|limit| limit.definition().default))
    }
}

impl Limits {
    /// The defaults, which are far above real use.
    pub fn new() -> Self {
        Self::default()
    }

    /// The defaults, changed by the variable `THUNKRT_LIMITS`. The library never reads it unasked.
    ///
    /// # Errors
    ///
    /// If the variable is not a list such as `tensor-bytes=32GiB,rank=40`.
    pub fn from_env() -> Result<Self, Error> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        Self::new().with_list(&text.to_string_lossy()).map_err(|error| Error::argument(format!("{VARIABLE}: {error}")))
    }

    /// Every limit at its greatest.
    #[cfg(feature = "compiler")]
    pub(crate) fn widest() -> Self {
        Self(Limit::ALL.map(Limit::greatest))
    }

    /// Sets one limit. A value above its greatest means the greatest.
    #[must_use]
    pub fn with(mut self, limit: Limit, value: u64) -> Self {
        self.0[limit as usize] = value.min(limit.greatest());
        self
    }

    /// Sets the limits that a list such as `tensor-bytes=32GiB,rank=40` names.
    ///
    /// # Errors
    ///
    /// If a name is unknown, or a value is not a whole number or is above the greatest.
    pub fn with_list(self, list: &str) -> Result<Self, Error> {
        let mut settings = list.split(',').map(str::trim).filter(|setting| !setting.is_empty());
        settings.try_fold(self, |limits, setting| {
            let (limit, value) = parse_setting(setting).map_err(Error::argument)?;
            Ok(limits.with(limit, value))
        })
    }

    /// The value of one limit.
    pub fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    /// Holds something that you load yourself to a limit.
    ///
    /// # Errors
    ///
    /// If `found` is past the limit. The message starts with `what`, and says how to raise the limit.
    pub fn check(&self, limit: Limit, found: u64, what: impl fmt::Display) -> Result<(), Error> {
        let kind = if limit.is_bytes() { ErrorKind::Memory } else { ErrorKind::Argument };
        if found <= self.get(limit) { Ok(()) } else { Err(Error::new(kind, limit.refusal(self.get(limit), &what))) }
    }

    /// Holds a tensor to [`Limit::Rank`] and [`Limit::TensorBytes`].
    ///
    /// # Errors
    ///
    /// If it is past either.
    pub fn check_shape(&self, shape: &Shape) -> Result<(), Error> {
        let (rank, bytes) = (shape.rank(), shape.byte_len());
        self.check(Limit::Rank, rank as u64, format_args!("a tensor has {rank} dimensions"))?;
        self.check(Limit::TensorBytes, bytes as u64, format_args!("a tensor of {shape} takes {bytes} bytes"))
    }

    /// As [`Self::check`], for a part of a program.
    pub(crate) fn admit(&self, limit: Limit, found: usize, what: fmt::Arguments<'_>) -> Result<(), Diagnostic> {
        Ok(self.check(limit, found as u64, what)?)
    }

    pub(crate) fn admit_shape(&self, shape: &Shape) -> Result<(), Diagnostic> {
        Ok(self.check_shape(shape)?)
    }

    pub(crate) fn admit_nesting(&self, depth: usize) -> Result<(), Diagnostic> {
        self.admit(Limit::Nesting, depth, format_args!("calls and regions nest {depth} levels deep"))
    }

    pub(crate) fn admit_operations(&self, count: usize) -> Result<(), Diagnostic> {
        let what = format_args!("the program has at least {count} operations once its calls are inlined");
        self.admit(Limit::Operations, count, what)
    }

    pub(crate) fn admit_arena(&self, bytes: usize) -> Result<(), Diagnostic> {
        self.admit(Limit::ArenaBytes, bytes, format_args!("a runner needs at least {bytes} bytes"))
    }
}

fn parse_setting(setting: &str) -> Result<(Limit, u64), String> {
    let (name, text) = setting.split_once('=').ok_or_else(|| format!("expected NAME=VALUE, found `{setting}`"))?;
    let (name, text) = (name.trim(), text.trim());
    let limit = Limit::ALL.into_iter().find(|limit| limit.definition().name == name).ok_or_else(|| {
        format!(
            "there is no limit `{name}`: the limits are {}",
            Limit::ALL.map(|limit| limit.definition().name).join(", ")
        )
    })?;
    let scaled = UNITS.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?.trim_end(), size)));
    let (digits, size) = scaled.unwrap_or((text, 1));
    match digits.parse::<u64>().ok().and_then(|number| number.checked_mul(size)) {
        Some(value) if value <= limit.greatest() => Ok((limit, value)),
        Some(_) => Err(format!("the limit {limit} can be {} at most", limit.greatest())),
        None => Err(format!("{limit} must be a whole number, which KiB, MiB, GiB or TiB may follow, not `{text}`")),
    }
}

impl fmt::Debug for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(Limit::ALL.iter().zip(self.0)).finish()
    }
}
