//! Runs the policy that `build.rs` has compiled.

use thunkrt::{CompileOptions, Executable, Object, Pool};

// SAFETY: the symbol is that of the object file which `build.rs` writes.
unsafe extern "C" {
    safe static policy_object: Object;
}

fn main() -> Result<(), thunkrt::Error> {
    let policy = Executable::from_object(&policy_object, &CompileOptions::new())?;
    let mut runner = policy.runner(&Pool::inline())?;
    runner.input_mut::<f32>("observation")?.fill(0.5);
    runner.run()?;
    runner.output::<f32>(0)?.iter().for_each(|action| println!("{action:.4}"));
    Ok(())
}
