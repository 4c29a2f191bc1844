//! Prints `capi/include/thunkrt.h`. It is a package of its own so that the library's build never needs cbindgen.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(here.join("cbindgen.toml"))?;
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(here.join("../src/lib.rs"))
        .generate()?
        .write(std::io::stdout());
    Ok(())
}
