//! Lowers a function to a plan in which every buffer has an allocation of its own.
//!
//! Instructions are visited last to first. A nest *requests* the elements that it needs, so by the time a value's
//! definition is reached all its consumers are known, and it is either computed inside them or stored. Every stored
//! value has a new buffer; `in_place` then merges those that an update, a loop or a branch can share.

mod blocks;
mod builder;
mod draft;
mod facts;
mod fuse;
mod in_place;
mod ops;
mod state;
mod task;

use std::cell::LazyCell;
use std::sync::Arc;

use self::blocks::lower_block;
use self::builder::PlanBuilder;
use self::facts::Facts;
pub(super) use self::ops::elementwise::elementwise_expr;
use self::state::Definitions;
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Donation, Function, Parameter};
use crate::ops::Devices;
use crate::plan::{Plan, Port, Signature, Step, Target};
use crate::tensor::{Allocation, AllocationKind, Slice, Tensor};

/// `parameters` may be shorter than the function's list. Frozen arguments must have no uses left.
pub(super) fn lower_function(
    function: &Function,
    parameters: &[Parameter],
    frozen: &[(usize, Arc<Tensor>)],
    target: Target,
) -> Result<Plan, Diagnostic> {
    let facts = Facts::of(function);
    let mut builder = PlanBuilder::new(function, &facts);
    let mut signature = Signature::default();
    let mut donations = Vec::new();
    let definitions = LazyCell::new(|| Definitions::of(&function.body));
    for (number, &value) in function.body.parameters.iter().enumerate() {
        let Parameter { name, donation } = parameters.get(number).cloned().unwrap_or_default();
        let (donation, fed_by) = match donation {
            Some(Donation::FedBy { result, is_donated }) => {
                let in_place = is_donated || definitions.origin(function.body.results[result]) == value;
                (in_place.then_some(Donation::ToResult(result)), Some(result))
            }
            donation => (donation, None),
        };
        let tensor = frozen.iter().find(|(listed, _)| *listed == number).map(|(_, tensor)| tensor.clone());
        let is_frozen = tensor.is_some();
        let buffer = builder
            .new_buffer(function.shape(value), tensor.map_or(AllocationKind::Parameter, AllocationKind::Constant));
        builder.bind(value, buffer);
        donations.extend(donation.filter(|_| !is_frozen).map(|donation| (donation, buffer)));
        signature.parameters.push(Port {
            name,
            shape: function.shape(value).clone(),
            allocation: buffer.index(),
            fed_by,
        });
    }
    donations.sort_by_key(|(donation, _)| *donation == Donation::ToAny);
    let (mut outputs, mut donated) = (Vec::new(), Vec::new());
    for (number, &value) in function.body.results.iter().enumerate() {
        let shape = function.shape(value);
        let donor = donations.iter().position(|&(donation, buffer)| {
            [Donation::ToResult(number), Donation::ToAny].contains(&donation)
                && builder.buffers().buffer(buffer).shape == *shape
        });
        let donor = donor.map(|position| donations.remove(position).1);
        let buffer = donor.unwrap_or_else(|| builder.new_buffer(shape, AllocationKind::Result));
        donated.extend(donor);
        outputs.push(buffer);
        signature.results.push(Port { name: None, shape: shape.clone(), allocation: buffer.index(), fed_by: None });
    }

    let body = lower_block(&mut builder, &function.body, &outputs)?;
    let (mut buffers, nests) = builder.finish();
    let mut steps = in_place::resolve(body, &donated, nests, &mut buffers, target)?;
    place_every_step(&mut steps, &Place::default());
    let allocations: Vec<_> =
        buffers.into_iter().map(|buffer| Allocation::new(buffer.shape.byte_len(), buffer.kind)).collect();
    let buffers = allocations.iter().enumerate().map(|(number, allocation)| Slice::new(number, 0, allocation.size()));
    Ok(Plan {
        name: function.name.clone(),
        signature,
        buffers: buffers.collect(),
        allocations,
        steps,
        devices: Devices::default(),
    })
}

/// A step that no instruction asked for, such as the copy of a result, takes the place of the step before it, or else of the
/// first that has one, or else of the step that encloses it.
fn place_every_step(steps: &mut [Step], enclosing: &Place) {
    let has_place = |step: &Step| step.origin.place != Place::default();
    let mut latest = steps.iter().find(|step| has_place(step)).map_or(enclosing, |step| &step.origin.place).clone();
    for step in steps {
        if has_place(step) {
            latest.clone_from(&step.origin.place);
        } else {
            step.origin.place.clone_from(&latest);
        }
        step.work.sequences_mut().into_iter().for_each(|nested| place_every_step(nested, &latest));
    }
}
