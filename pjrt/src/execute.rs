//! One call of an executable, on the calling thread and on the buffers' own memory.

use std::sync::Arc;

use thunkrt::Runner;

use crate::abi::arguments::LoadedExecutableExecute;
use crate::abi::{self, Event, Given, Handle};
use crate::buffer::Buffer;
use crate::client;
use crate::error::{Error, Result};
use crate::storage::Storage;

pub fn execute(arguments: &mut LoadedExecutableExecute) -> Result<()> {
    client::check_one_device(arguments.devices as i64)?;
    let executable = arguments.executable.get()?;
    let (supply, descriptions) = (executable.supply()?, &executable.facts.outputs);
    let list = arguments.argument_lists.optional().copied().unwrap_or_default();
    // SAFETY: the one device's list has this many buffers.
    let buffers = unsafe { abi::slice_or_empty(list, arguments.arguments) };
    let kept = arguments.options.optional().map_or(&[][..], |options| options.non_donatable_inputs.get());
    let places = arguments.output_lists.optional().copied().unwrap_or_default();
    if places.is_null() && !descriptions.is_empty() {
        return Err(Error::invalid("there is no list for the results"));
    }

    let results = supply.with_runner(|runner| run(runner, buffers, kept))?;
    for (index, (storage, description)) in results.into_iter().zip(descriptions).enumerate() {
        // SAFETY: the one device's list has a place for each output.
        unsafe { places.add(index).write(Given::new(Buffer::new(description.clone(), storage))) };
    }
    if !arguments.events.is_null() {
        // SAFETY: there is a place for the one device's event.
        unsafe { arguments.events.write(Event::READY) };
    }
    Ok(())
}

/// Runs on these buffers, and takes those that the program donates unless they are in `kept`.
fn run(runner: &mut Runner, buffers: &[Handle<Buffer>], kept: &[i64]) -> Result<Vec<Storage>> {
    let executable = runner.executable().clone();
    let signature = executable.signature();
    signature.check_input_count(buffers.len())?;
    // Every argument is checked and held before any is given up.
    let mut inputs = Vec::with_capacity(buffers.len());
    for (index, buffer) in buffers.iter().enumerate() {
        let buffer = buffer.get()?;
        signature.check_input(index, buffer.shape())?;
        inputs.push(Some(buffer.storage()?));
    }

    // Each result's memory, with the input that it starts as.
    let mut results: Vec<(Option<Storage>, Option<usize>)> = signature.outputs().iter().map(|_| (None, None)).collect();
    for (index, port) in signature.inputs().iter().enumerate() {
        if let Some(output) = port.donated_to() {
            results[output].1 = Some(index);
        }
    }
    // New memory comes first, so that a call that cannot have it has not taken its donated arguments.
    for ((storage, donor), port) in results.iter_mut().zip(signature.outputs()) {
        if donor.is_none() {
            *storage = Some(Storage::zeroed(port.shape().byte_len())?);
        }
    }
    for (storage, donor) in &mut results {
        if let Some(index) = *donor
            && let Some(donated) = inputs[index].take()
        {
            if !kept.contains(&(index as i64)) {
                buffers[index].get()?.delete();
            }
            // A view, another call, or another argument of this one may still be reading it.
            *storage = Some(Arc::try_unwrap(donated).or_else(|shared| Storage::copy_of(&shared))?);
        }
    }

    let mut binding = runner.bind();
    for (index, storage) in inputs.iter().enumerate() {
        if let Some(storage) = storage {
            binding = binding.input_bytes(index, storage)?;
        }
    }
    for (index, (storage, donor)) in results.iter_mut().enumerate() {
        let storage = storage.as_mut().expect("every result is new or donated");
        binding = match *donor {
            Some(input) => binding.in_place_bytes(input, storage)?,
            None => binding.output_bytes(index, storage)?,
        };
    }
    binding.run()?;
    Ok(results.into_iter().filter_map(|(storage, _)| storage).collect())
}
