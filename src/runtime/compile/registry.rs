//! The process's table of compilers, by platform.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;

use super::{PhaseCompiler, Platform, Topology};
use crate::{CompileOptions, Error, ErrorKind, Executable, Pool, Program};

/// Turns programs into executables for some platform.
pub trait Compiler: Send + Sync {
    /// Compiles a program, which may have been through some phases already.
    ///
    /// `pool` has the role of PJRT's client: it is the pool that will run the program, if there is one yet.
    ///
    /// # Errors
    ///
    /// If the program, the topology or the options do not suit this compiler.
    fn compile(
        &self,
        program: Program,
        topology: &dyn Topology,
        options: &CompileOptions,
        pool: Option<&Pool>,
    ) -> Result<Executable, Error>;
}

static COMPILERS: LazyLock<ArcSwap<BTreeMap<String, Arc<dyn Compiler>>>> = LazyLock::new(|| {
    let standard: Arc<dyn Compiler> = Arc::new(PhaseCompiler::standard());
    ArcSwap::from_pointee(BTreeMap::from([(Platform::CPU.to_owned(), standard)]))
});

/// Registers the compiler of a platform, for the rest of the process. `cpu` has [`PhaseCompiler::standard`].
///
/// # Errors
///
/// If the name is empty or taken.
pub fn register(platform: &str, compiler: Arc<dyn Compiler>) -> Result<(), Error> {
    if platform.is_empty() {
        return Err(Error::argument("a platform needs a name"));
    }
    let before = COMPILERS.rcu(|compilers| {
        let mut compilers = BTreeMap::clone(compilers);
        compilers.entry(platform.to_owned()).or_insert_with(|| compiler.clone());
        compilers
    });
    if before.contains_key(platform) {
        return Err(Error::new(ErrorKind::AlreadyExists, format!("the platform `{platform}` already has a compiler")));
    }
    Ok(())
}

/// The compiler that is registered for a platform. Looking takes no lock, and holds up no registration.
///
/// # Errors
///
/// If there is none.
pub fn compiler_for(platform: &str) -> Result<Arc<dyn Compiler>, Error> {
    let compilers = COMPILERS.load();
    compilers.get(platform).cloned().ok_or_else(|| {
        let known = compilers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        Error::new(ErrorKind::NotFound, format!("the platform `{platform}` has no compiler; these have: {known}"))
    })
}

/// Compiles a parsed module, a partial program or a computation that was built in Rust, with the topology's own
/// compiler or else its platform's.
///
/// # Errors
///
/// If there is no compiler. A compiler's error passes through unchanged.
pub fn compile(
    program: impl Into<Program>,
    topology: &dyn Topology,
    options: &CompileOptions,
    pool: Option<&Pool>,
) -> Result<Executable, Error> {
    let compiler = topology.compiler().map_or_else(|| compiler_for(topology.platform().name()), Ok)?;
    compiler.compile(program.into(), topology, options, pool)
}
