//! Saves an executable. [`crate::plan::format`] defines the file.

#[cfg(test)]
mod tests;

use std::io::{self, Write};

use crate::plan::format;
use crate::runtime::Executable;
use crate::stack::with_room;

impl Executable {
    /// Writes a saved executable, which [`Self::load`] reads on any CPU, without the `compiler` feature too.
    ///
    /// Frozen inputs and [feeds](crate::CompileOptions::feed_back) are saved with it. Handlers of custom calls are not, and must be registered again.
    ///
    /// # Errors
    ///
    /// If the writer fails, or the executable was built by hand, so that its thunks are code and not data.
    pub fn write_to(&self, mut writer: impl Write) -> io::Result<()> {
        let by_hand =
            || io::Error::new(io::ErrorKind::Unsupported, "an executable that was built by hand cannot be saved");
        let (plan, warnings) = self.plan().ok_or_else(by_hand)?;
        with_room(|| format::write(plan, warnings, &mut writer))
    }
}
