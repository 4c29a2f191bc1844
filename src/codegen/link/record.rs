//! Generates all of a plan's code for an object file.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;

use thunkrt_kernels::Isa;

use super::parts::Parts;
use crate::codegen::native::{Code, CodeSource, CodeTarget, Entry};
use crate::codegen::{Linker, StepInfo};
use crate::diagnostic::Diagnostic;
use crate::plan::{Plan, Step, Work};

pub(crate) struct Recording {
    /// In the order in which linking asks for them.
    pub entries: Vec<Entry<Code>>,
    /// The symbols of the parts of the runtime that the plan needs.
    pub parts: BTreeSet<&'static str>,
    pub steps: Vec<StepInfo>,
}

/// Links a plan with code for another CPU, and keeps only that code.
pub(crate) fn record(plan: &Plan, isa: Isa) -> Result<Recording, Diagnostic> {
    let target = CodeTarget { isa, vector_bytes: isa.vector_bytes(), is_host: false };
    let mut linker = Linker::with_code(plan, Isa::detect(), CodeSource::Recording(target, Vec::new()), Parts::all());
    linker.packs_constants = false;
    link_all(&mut linker, &plan.steps)?;
    let CodeSource::Recording(_, entries) = linker.code else { unreachable!("a linker keeps its source") };
    Ok(Recording { entries, parts: linker.parts.used.take(), steps: linker.report.steps })
}

fn link_all(linker: &mut Linker<'_>, steps: &[Step]) -> Result<(), Diagnostic> {
    for step in steps {
        let linked = match &step.work {
            Work::Region(region) => linker.region(region, &step.origin).map(drop),
            Work::While(_) | Work::Conditional { .. } | Work::Fail { .. } | Work::External { .. } => {
                step.work.sequences().into_iter().try_for_each(|nested| link_all(linker, nested))
            }
            _ => linker.step(step).map(drop),
        };
        linked.map_err(|error| error.or_at(&step.origin.place))?;
    }
    Ok(())
}
