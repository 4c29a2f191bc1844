//! `--library`

use std::path::PathBuf;

use anyhow::Result;
use thunkrt::CompileOptions;

#[derive(Clone)]
enum Vendor {
    OneDnn,
    Xnnpack,
}

/// A vendor's library, and its file unless the system's loader is to find it.
#[derive(Clone)]
#[cfg_attr(not(feature = "vendors"), expect(dead_code, reason = "the option is parsed, to be refused by name"))]
pub struct VendorLibrary(Vendor, Option<PathBuf>);

impl VendorLibrary {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, path) = text.split_once('=').map_or((text, None), |(name, path)| (name, Some(path)));
        let vendor = match name {
            "onednn" => Vendor::OneDnn,
            "xnnpack" => Vendor::Xnnpack,
            _ => return Err("expected onednn or xnnpack, perhaps with its file, as in onednn=lib/libdnnl.so.3".into()),
        };
        if path == Some("") {
            return Err("the path after `=` is empty".into());
        }
        Ok(Self(vendor, path.map(PathBuf::from)))
    }

    #[cfg(feature = "vendors")]
    pub fn add_to(&self, options: CompileOptions) -> Result<CompileOptions> {
        use thunkrt_vendors::{OneDnn, Xnnpack};

        let file = |default: &str| self.1.clone().unwrap_or_else(|| default.into());
        // SAFETY: whoever gives the option vouches for the file, as they do for the command itself.
        Ok(unsafe {
            match self.0 {
                Vendor::OneDnn => options.library(OneDnn::load(file(OneDnn::FILE))?),
                Vendor::Xnnpack => options.library(Xnnpack::load(file(Xnnpack::FILE))?),
            }
        })
    }

    #[cfg(not(feature = "vendors"))]
    pub fn add_to(&self, _: CompileOptions) -> Result<CompileOptions> {
        anyhow::bail!("this command was built without it: install thunkrt-cli with `--features vendors`")
    }
}
