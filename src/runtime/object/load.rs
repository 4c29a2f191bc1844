//! Makes an executable of an object that is linked in. No code is generated, and no page is made executable.

use std::fmt;

use super::{MAGIC, Object, Section, Variant, version};
use crate::codegen::{CodeSource, Installer, Parts, current_isa};
use crate::diagnostic::Diagnostic;
use crate::plan::format;
use crate::runtime::link::plan::{Backing, link};
use crate::runtime::{CompileOptions, Executable, loading};
use crate::{Error, Limits};

impl Section {
    /// # Safety
    ///
    /// It is a section of an object of this version, and holds values of `T`.
    unsafe fn contents<T>(&self) -> &'static [T] {
        let start = std::ptr::with_exposed_provenance(self.address as usize);
        // SAFETY: the system's linker has placed the section there, aligned, for as long as the process has the object.
        unsafe { std::slice::from_raw_parts(start, self.len as usize / size_of::<T>()) }
    }
}

impl Object {
    fn version(&self) -> String {
        String::from_utf8_lossy(&self.version).trim_end_matches('\0').to_owned()
    }

    /// Its saved executable, and what that is to run on.
    fn open(&self) -> Result<(&'static [u8], Backing), Diagnostic> {
        if self.magic != MAGIC {
            return Err(Diagnostic::new("this symbol is not an object that thunkrt has compiled"));
        }
        if self.version != version() {
            return Err(Diagnostic::new(format!(
                "the object was compiled by thunkrt {}, but this runtime is {}: compile it again with this version",
                self.version(),
                env!("CARGO_PKG_VERSION")
            )));
        }
        // SAFETY: whoever declared the symbol vouches that thunkrt wrote it, and this version writes these sections.
        let (saved, index, installers) =
            unsafe { (self.saved.contents(), self.index.contents(), self.parts.contents::<&Installer>()) };
        let mut variants: Vec<Variant> = postcard::from_bytes(index)
            .map_err(|_| Diagnostic::new("the object's index is malformed: compile it with this build of thunkrt"))?;
        let isa = current_isa()?;
        let Some(position) = variants.iter().position(|variant| variant.isa == isa.name()) else {
            let names: Vec<_> = variants.iter().map(|variant| variant.isa.as_str()).collect();
            return Err(Diagnostic::new(format!(
                "the object's code needs the instruction set {}, but this CPU, or THUNKRT_ISA, allows only {isa}",
                names.join(" or ")
            )));
        };
        let mut parts = Parts::default();
        installers.iter().for_each(|install| install(&mut parts));
        let code = CodeSource::Object(self.text.address as usize, variants.swap_remove(position).entries.into_iter());
        Ok((saved, Backing { isa, code, parts }))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").field("version", &self.version()).finish_non_exhaustive()
    }
}

impl Executable {
    /// Makes an executable of a program that was compiled to an object file and linked in. Of the options, only the
    /// handlers of custom calls and the libraries have an effect.
    ///
    /// # Errors
    ///
    /// If another version of thunkrt compiled the object, this CPU lacks its instructions, a custom call has no handler, or
    /// the options freeze, shape or feed an input.
    pub fn from_object(object: &'static Object, options: &CompileOptions) -> Result<Self, Error> {
        if options.changes_plan() {
            return Err(Error::argument("an object's inputs are frozen, shaped and fed back when it is compiled"));
        }
        let refuse = |problem| Error::program(None, vec![problem]);
        loading(|| {
            let ((mut saved, backing), limits) = (object.open().map_err(refuse)?, Limits::greatest());
            let len = saved.len() as u64;
            let (plan, warnings) = format::read(&mut saved, len, &limits).map_err(refuse)?;
            link(None, plan, warnings, options, &limits, backing)
        })
    }
}
