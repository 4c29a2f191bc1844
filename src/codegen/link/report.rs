//! How each step of a linked plan runs, and where its code is.

#![forbid(unsafe_code)]

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;

use crate::plan::{Origin, Step};

/// What does a step's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// A precompiled kernel, such as a product or a sort.
    Kernel,
    /// Machine code that was made for the step, when loading or in an object file.
    Generated,
    /// The interpreter, which is several times slower.
    Interpreted,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kernel => "kernel",
            Self::Generated => "generated",
            Self::Interpreted => "interpreted",
        })
    }
}

/// One computing step of a compiled program. A thunk has one step, or many if it is a region.
#[derive(Clone, Debug)]
pub struct StepInfo {
    origin: Origin,
    tier: Tier,
}

impl StepInfo {
    /// The operation that it computes, or the last of those that were fused into it.
    pub fn op(&self) -> &str {
        &self.origin.op
    }

    /// Where the operation is in the user's source, or else in the program's text.
    pub fn location(&self) -> Option<String> {
        self.origin.place.location()
    }

    /// What does its work.
    pub fn tier(&self) -> Tier {
        self.tier
    }
}

#[derive(Default)]
pub(crate) struct Report {
    pub steps: Vec<StepInfo>,
    /// The addresses of each function, with the first step that has it.
    functions: Vec<(Range<usize>, Origin)>,
    /// Those of the functions of the step that is being linked.
    pub(super) unnamed: Vec<Range<usize>>,
}

impl Report {
    pub(super) fn add_step(&mut self, step: &Step, tier: Tier) {
        self.functions.extend(self.unnamed.drain(..).map(|addresses| (addresses, step.origin.clone())));
        self.steps.push(StepInfo { origin: step.origin.clone(), tier });
    }

    pub(super) fn add_code(&mut self, addresses: Range<usize>, origin: &Origin) {
        self.functions.push((addresses, origin.clone()));
    }

    pub(crate) fn write_perf_map(&self, writer: &mut dyn Write) -> io::Result<()> {
        self.functions.iter().try_for_each(|(addresses, Origin { op, place })| {
            let at = place.location().map(|location| format!(" at {location}")).unwrap_or_default();
            let within = place.stack().last().map(|name| format!(" in {name}")).unwrap_or_default();
            let name = format!("{op}{within}{at}").replace(char::is_control, " ");
            writeln!(writer, "{:x} {:x} {name}", addresses.start, addresses.len())
        })
    }
}
