//! The options that load handlers which were written for `jax.ffi`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use thunkrt::thunk::Handlers;
use thunkrt::thunk::ffi::{Handler, Library};

const ADVICE: &str = "load the one that was written for jax.ffi with `--ffi TARGET=LIBRARY:SYMBOL`, or leave it to the \
    embedding program with `--custom-call TARGET`";

#[derive(clap::Args)]
pub struct FfiOptions {
    /// Run a custom call with a handler for jax.ffi, as in rms_norm=libnorm.so:RmsNorm. Other stages follow as in
    /// ,instantiate=SYMBOL. A library that registers its own handlers needs only its path; may be repeated
    #[arg(long, value_name = "TARGET=LIBRARY:SYMBOL")]
    ffi: Vec<String>,

    /// Register the type of a handler's state, by the functions that return its id and its type info; may be repeated
    #[arg(long, value_name = "LIBRARY:ID,INFO")]
    ffi_type: Vec<String>,
}

impl FfiOptions {
    pub fn handlers(&self) -> Result<Handlers> {
        let mut handlers = Handlers::new();
        handlers.advice(ADVICE);
        for text in &self.ffi_type {
            register_type(text).with_context(|| format!("--ffi-type {text}"))?;
        }
        for text in &self.ffi {
            add(&mut handlers, text).with_context(|| format!("--ffi {text}"))?;
        }
        Ok(handlers)
    }
}

fn open(path: &str) -> Result<Library> {
    // SAFETY: the user has asked for this library's code to be run.
    Ok(unsafe { Library::open(path) }?)
}

fn register_type(text: &str) -> Result<()> {
    let parts = text.rsplit_once(':').and_then(|(path, symbols)| Some((path, symbols.split_once(',')?)));
    let (path, (id, info)) = parts.context("write it as LIBRARY:ID,INFO")?;
    // SAFETY: the user has said that these are such functions.
    unsafe { open(path)?.register_type(id, Some(info)) }?;
    Ok(())
}

fn add(handlers: &mut Handlers, text: &str) -> Result<()> {
    let form = "write it as TARGET=LIBRARY:SYMBOL";
    if Path::new(text).is_file() || !text.contains(['=', ':']) {
        let library = open(text)?;
        ensure!(library.targets().next().is_some(), "the library registers no handler for the CPU itself, so {form}");
        handlers.add_ffi_library(&library);
        return Ok(());
    }
    let parts = text.split_once('=').and_then(|(target, rest)| Some((target, rest.rsplit_once(':')?)));
    let (target, (path, symbols)) = parts.context(form)?;
    let (library, mut symbols) = (open(path)?, symbols.split(','));
    // SAFETY: the user has said that this is a handler for the program.
    let mut handler = unsafe { Handler::new(library.symbol(symbols.next().unwrap_or_default())?) };
    for other in symbols {
        let (stage, symbol) = other.split_once('=').context("write each further stage as STAGE=SYMBOL")?;
        // SAFETY: as above.
        handler = unsafe { handler.stage(stage.parse()?, library.symbol(symbol)?) };
    }
    handlers.add_ffi(target, handler);
    Ok(())
}
