//! The functions that have been called, which are those that get translated.

use rustc_hash::FxHashMap;

use super::platform::takes_platform;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Operation;
use crate::ir::FunctionId;

/// The module's functions and meshes, by name.
pub(super) type Symbols<'p> = FxHashMap<&'p str, &'p Operation<'p>>;

pub(super) struct Callees<'p> {
    symbols: &'p Symbols<'p>,
    ids: FxHashMap<(&'p str, Option<i64>), FunctionId>,
    /// In the order of their ids, each with the position of the platform if it is given one.
    queue: Vec<(&'p Operation<'p>, Option<i64>)>,
}

impl<'p> Callees<'p> {
    pub fn new(symbols: &'p Symbols<'p>) -> Self {
        Self { symbols, ids: FxHashMap::default(), queue: Vec::new() }
    }

    /// The definition of a function, which has one region.
    pub fn function(&self, name: &str) -> Result<&'p Operation<'p>> {
        let function = self.symbols.get(name).filter(|symbol| symbol.kind == "func" && symbol.regions.len() == 1);
        function.copied().ok_or_else(|| Diagnostic::new(format!("the function `{name}` is not defined")))
    }

    /// Queues a function, unless it has been called before. With a `platform`, that constant takes the place of the
    /// function's first parameter.
    pub fn id(&mut self, name: &'p str, platform: Option<i64>) -> Result<FunctionId> {
        let function = self.function(name)?;
        Ok(*self.ids.entry((name, platform)).or_insert_with(|| {
            self.queue.push((function, platform));
            FunctionId(self.queue.len() as u32 - 1)
        }))
    }

    /// The function whose id is `index`, and its platform.
    pub fn get(&self, index: usize) -> Option<(&'p Operation<'p>, Option<i64>)> {
        self.queue.get(index).copied()
    }

    pub fn takes_platform(&self, name: &str) -> bool {
        self.symbols.get(name).is_some_and(|function| takes_platform(function))
    }
}
