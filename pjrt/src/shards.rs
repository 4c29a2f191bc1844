//! A run on buffers that are not the program's tensors themselves: the shards of several devices, or other layouts.
//!
//! The arguments are gathered into the runner's own memory, and the results are cut out of it.

use std::sync::Arc;

use thunkrt::Runner;

use crate::abi::Handle;
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::executable::Facts;
use crate::layout;
use crate::storage::Storage;

/// Runs on each device's buffers, and returns each device's results. It takes the donated ones unless they are in `kept`.
pub fn run(
    runner: &mut Runner,
    facts: &Facts,
    buffers: &[&[Handle<Buffer>]],
    kept: &[i64],
) -> Result<Vec<Vec<Arc<Storage>>>> {
    let executable = runner.executable().clone();
    let signature = executable.signature();
    buffers.iter().try_for_each(|own| signature.check_input_count(own.len()))?;

    let (mut lent, mut donated) = (Vec::new(), Vec::new());
    for (index, (port, tensor)) in facts.ports.inputs.iter().zip(signature.inputs()).enumerate() {
        let shape = port.shape(tensor.shape())?;
        for (device, own) in buffers.iter().enumerate() {
            let buffer = own[index].get()?;
            if *buffer.shape() != shape {
                return Err(Error::invalid(format!("argument {index} must be {shape}, and is {}", buffer.shape())));
            }
            let (storage, layout) = (buffer.storage()?, &buffer.description.layout);
            if port.is_donated && !kept.contains(&(index as i64)) {
                donated.push((device, buffer, storage.clone()));
            }
            if port.first_replica(device) != device {
                continue;
            }
            if shape == *tensor.shape() && layout.is_row_major() {
                lent.push((index, storage));
            } else if let Some((offset, strides)) = port.place(device, tensor.shape()) {
                let target = &mut runner.input_bytes_mut(index)?[offset..];
                layout::copy(&shape, (target, &strides), (&storage, &layout.strides(&shape)));
            }
        }
    }

    // Every argument has been checked and is held, so some can now be given up.
    donated.iter().for_each(|(_, buffer, _)| buffer.delete());
    lent.iter().try_fold(runner.bind(), |binding, (index, storage)| binding.input_bytes(*index, storage))?.run()?;
    drop(lent);
    let mut spare: Vec<Vec<Storage>> = buffers.iter().map(|_| Vec::new()).collect();
    // Replicas may share their memory. It comes free with the last of them, and the first will need it.
    for (device, _, storage) in donated.into_iter().rev() {
        spare[device].extend(Storage::unshared(storage).ok());
    }

    let mut results: Vec<Vec<Arc<Storage>>> = buffers.iter().map(|_| Vec::new()).collect();
    for (index, (port, tensor)) in facts.ports.outputs.iter().zip(signature.outputs()).enumerate() {
        let shape = &facts.outputs[0][index].shape;
        for (device, spare) in spare.iter_mut().enumerate() {
            let storage = match (port.first_replica(device), port.place(device, tensor.shape())) {
                (first, _) if first != device => results[first][index].clone(),
                (_, None) => Arc::new(Storage::zeroed(shape.byte_len())?),
                (_, Some((offset, strides))) => {
                    let mut storage = match spare.iter().rposition(|storage| storage.len() == shape.byte_len()) {
                        Some(position) => spare.remove(position),
                        None => Storage::zeroed(shape.byte_len())?,
                    };
                    let source = &runner.output_bytes_on(if port.is_local { device } else { 0 }, index)?[offset..];
                    layout::copy(shape, (&mut storage, &port.layout.strides(shape)), (source, &strides));
                    Arc::new(storage)
                }
            };
            results[device].push(storage);
        }
    }
    Ok(results)
}
