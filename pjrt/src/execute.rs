//! One call of an executable, on the calling thread, and on the buffers' own memory where they allow it.

use std::sync::Arc;

use thunkrt::Runner;

use crate::abi::arguments::LoadedExecutableExecute;
use crate::abi::{self, Event, Given, Handle};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::executable::Facts;
use crate::shards;
use crate::storage::Storage;

pub fn execute(arguments: &mut LoadedExecutableExecute) -> Result<()> {
    let executable = arguments.executable.get()?;
    let (supply, facts) = (executable.supply()?, &*executable.facts);
    let devices = facts.devices.len();
    if arguments.devices != devices {
        return Err(Error::invalid(format!("the executable is for {devices} devices, not {}", arguments.devices)));
    }
    // SAFETY: there is a list of arguments and a list of results for each device.
    let (lists, places) = unsafe {
        (abi::slice_or_empty(arguments.argument_lists, devices), abi::slice_or_empty(arguments.output_lists, devices))
    };
    // SAFETY: each list of arguments has this many buffers.
    let buffers_of =
        |device| unsafe { abi::slice_or_empty(lists.get(device).copied().unwrap_or_default(), arguments.arguments) };
    let kept = arguments.options.optional().map_or(&[][..], |options| options.non_donatable_inputs.get());
    if !facts.ports.outputs.is_empty() && (places.is_empty() || places.iter().any(|list| list.is_null())) {
        return Err(Error::invalid("there is no list for the results"));
    }

    (0..devices).try_for_each(|device| check_donations(facts, buffers_of(device), kept))?;

    let give = |device: usize, (index, storage): (usize, Arc<Storage>)| {
        let buffer = Buffer::new(facts.outputs[device][index].clone(), storage);
        // SAFETY: each device's list has a place for each output.
        unsafe { places[device].add(index).write(Given::new(buffer)) };
    };
    let is_row_major =
        |buffer: &Handle<Buffer>| buffer.get().is_ok_and(|buffer| buffer.description.layout.is_row_major());
    if facts.has_whole_ports && buffers_of(0).iter().all(is_row_major) {
        let results = supply.with_runner(|runner| run(runner, buffers_of(0), kept))?;
        results.into_iter().map(Arc::new).enumerate().for_each(|result| give(0, result));
    } else {
        let buffers: Vec<_> = (0..devices).map(buffers_of).collect();
        let results = supply.with_runner(|runner| shards::run(runner, facts, &buffers, kept))?;
        for (device, own) in results.into_iter().enumerate() {
            own.into_iter().enumerate().for_each(|result| give(device, result));
        }
    }
    if !arguments.events.is_null() {
        // SAFETY: there is a place for each device's event.
        (0..devices).for_each(|device| unsafe { arguments.events.add(device).write(Event::READY) });
    }
    Ok(())
}

/// A copy would make such a call work here, but XLA refuses it, and code that is developed here should run there too.
fn check_donations(facts: &Facts, buffers: &[Handle<Buffer>], kept: &[i64]) -> Result<()> {
    let is_taken = |index: usize| {
        facts.ports.inputs.get(index).is_some_and(|port| port.is_donated) && !kept.contains(&(index as i64))
    };
    if !(0..buffers.len()).any(is_taken) {
        return Ok(());
    }
    let mut uses: Vec<_> = buffers.iter().map(Handle::address).zip(0..).collect();
    uses.sort_unstable();
    for (&(buffer, first), &(other, second)) in uses.iter().zip(&uses[1..]) {
        if buffer == other && (is_taken(first) || is_taken(second)) {
            return Err(Error::invalid(format!(
                "Attempt to donate a buffer that the call also uses: arguments {first} and {second} are the same buffer"
            )));
        }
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
            // A view, another call, or a replica on another device may still be reading it.
            *storage = Some(Storage::unshared(donated).or_else(|shared| Storage::copy_of(&shared))?);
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
