//! What one runner inherits from another in a hot swap.

use super::{Executable, Port, Runner};
use crate::sched::{SwapError, Swappable};

/// A runner's program, and which of its inputs are state. It is public only as an associated type.
pub struct Outline {
    executable: Executable,
    state: Vec<bool>,
}

/// The new program must have inputs and outputs of the same names and shapes, with the same ones frozen, so handles
/// stay valid. It takes over the memory of every fed-back or donated input, and the random-number counters. Its other
/// inputs, its options, its canceller and its feeds are its own.
impl Swappable for Runner {
    type Outline = Outline;
    type Migration = ();

    fn outline(&self) -> Outline {
        let state = (0..self.signature().inputs.len()).map(|index| self.ports.is_state(index)).collect();
        Outline { executable: self.executable().clone(), state }
    }

    fn migration_from(&self, old: &Outline) -> Result<(), SwapError> {
        let (ours, theirs) = (self.signature(), old.executable.signature());
        compare("argument", &ours.inputs, &theirs.inputs)?;
        compare("result", &ours.outputs, &theirs.outputs)?;
        match (0..old.state.len()).find(|&index| old.state[index] && !self.ports.is_state(index)) {
            Some(index) => Err(SwapError::new(format!(
                "argument {index} ({}) carries state in the running program, but the new runner does not feed it back",
                ours.inputs[index]
            ))),
            None => Ok(()),
        }
    }

    fn take_over(&mut self, old: &mut Self, (): &()) {
        self.ports.take_state(&self.table, &mut old.ports, &old.table);
        self.table.devices.iter().zip(&old.table.devices).for_each(|(new, old)| new.inherit(old));
    }
}

fn compare(side: &str, new: &[Port], old: &[Port]) -> Result<(), SwapError> {
    if new.len() != old.len() {
        let (new, old) = (new.len(), old.len());
        return Err(SwapError::new(format!("the new program has {new} {side}s, but the running one has {old}")));
    }
    let describe = |port: &Port| format!("{port}{}", if port.is_frozen() { ", frozen" } else { "" });
    match new.iter().map(describe).zip(old.iter().map(describe)).enumerate().find(|(_, (new, old))| new != old) {
        Some((index, (new, old))) => {
            Err(SwapError::new(format!("{side} {index} is ({new}) in the new program, but ({old}) in the running one")))
        }
        None => Ok(()),
    }
}
