//! Which instruction set the kernels use.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

/// The environment variable that forces an instruction set.
const OVERRIDE: &str = "THUNKRT_ISA";

/// A family of vector instructions. A kernel is planned for one, and its bits depend on which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// 128-bit `wide` vectors as the build flags compile them, with no fused multiply-add. Runs anywhere.
    Portable,
    /// The 512-bit kernels on plain `wide` vectors. It is slow, and lets any CPU test their logic.
    Portable512,
    /// The 128-bit vectors of aarch64.
    Neon,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ and VL, and everything in [`Self::Avx2`].
    Avx512,
}

/// A name that is no instruction set, or one that this CPU lacks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IsaError {
    /// The name is not one of [`Isa::name`]'s.
    #[error("`{0}` is no instruction set: {OVERRIDE} takes portable, portable512, neon, avx2 or avx512")]
    Unknown(String),
    /// The CPU cannot run these instructions.
    #[error("this CPU does not support the instruction set {0}")]
    Unsupported(Isa),
}

impl Isa {
    /// Every instruction set, whether or not this CPU has it.
    pub const ALL: &[Self] = &[Self::Portable, Self::Portable512, Self::Neon, Self::Avx2, Self::Avx512];

    /// The fastest instruction set of this CPU.
    pub fn detect() -> Self {
        [Self::Avx512, Self::Avx2, Self::Neon].into_iter().find(|isa| isa.is_supported()).unwrap_or(Self::Portable)
    }

    /// The instruction set that `THUNKRT_ISA` names, or else the fastest. The variable is read once.
    ///
    /// # Errors
    ///
    /// If the variable names no instruction set, or one that this CPU lacks.
    pub fn try_current() -> Result<Self, IsaError> {
        static CURRENT: OnceLock<Result<Isa, IsaError>> = OnceLock::new();
        let read = || match std::env::var_os(OVERRIDE).filter(|name| !name.is_empty()) {
            Some(name) => name.to_string_lossy().parse().and_then(Self::supported),
            None => Ok(Self::detect()),
        };
        CURRENT.get_or_init(read).clone()
    }

    /// Like [`Self::try_current`], but a bad override is ignored. This CPU always supports the result.
    pub fn current() -> Self {
        Self::try_current().unwrap_or_else(|_| Self::detect())
    }

    /// Whether this CPU can run the instruction set.
    pub fn is_supported(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Portable | Self::Portable512 => true,
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_supported() && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }

    /// Passes the instruction set through if this CPU can run it.
    ///
    /// # Errors
    ///
    /// If it cannot.
    pub fn supported(self) -> Result<Self, IsaError> {
        if self.is_supported() { Ok(self) } else { Err(IsaError::Unsupported(self)) }
    }

    /// The size of one vector in bytes.
    pub const fn vector_bytes(self) -> usize {
        match self {
            Self::Portable | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Portable512 | Self::Avx512 => 64,
        }
    }

    /// The name that `THUNKRT_ISA` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Portable512 => "portable512",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isa {
    type Err = IsaError;

    fn from_str(name: &str) -> Result<Self, IsaError> {
        let found = Self::ALL.iter().find(|isa| isa.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| IsaError::Unknown(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for &isa in Isa::ALL {
            assert_eq!(isa.name().parse(), Ok(isa));
        }
        assert_eq!("sse9".parse::<Isa>(), Err(IsaError::Unknown("sse9".into())));
    }

    #[test]
    fn another_architectures_set_is_refused() {
        let foreign = if cfg!(target_arch = "aarch64") { Isa::Avx2 } else { Isa::Neon };
        assert_eq!(foreign.supported(), Err(IsaError::Unsupported(foreign)));
        assert!(Isa::detect().is_supported());
    }
}
