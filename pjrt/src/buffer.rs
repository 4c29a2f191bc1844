//! `PJRT_Buffer`: a dense, row-major array, and its copies from and to the host.

use std::sync::{Arc, Mutex};

use thunkrt::tensor::{ElementType, Shape};

use crate::abi::arguments::{
    BufferCopyRawToHost, BufferCopyTo, BufferToHostBuffer, ClientBufferFromHostBuffer, ClientCreateUninitializedBuffer,
    Layout,
};
use crate::abi::{self, Event, Given, Handle};
use crate::device::{Device, lock};
use crate::error::{Code, Error, Result};
use crate::storage::Storage;

/// What the buffers of one result of an executable share.
pub struct Description {
    pub shape: Shape,
    pub dims: Vec<i64>,
    pub device: Arc<Device>,
}

impl Description {
    pub fn new(shape: Shape, device: &Arc<Device>) -> Arc<Self> {
        let dims = shape.dims().iter().map(|&dim| dim as i64).collect();
        Arc::new(Self { shape, dims, device: device.clone() })
    }
}

pub struct Buffer {
    pub description: Arc<Description>,
    state: Mutex<State>,
}

struct State {
    /// `None` once it is deleted or donated. A run holds a clone, and writes only to storage that nothing else holds.
    storage: Option<Arc<Storage>>,
    /// One for each view from outside, such as a NumPy array, which keeps its values whatever happens to the buffer.
    views: Vec<Arc<Storage>>,
}

impl Buffer {
    pub fn new(description: Arc<Description>, storage: Storage) -> Self {
        Self { description, state: Mutex::new(State { storage: Some(Arc::new(storage)), views: Vec::new() }) }
    }

    pub fn shape(&self) -> &Shape {
        &self.description.shape
    }

    pub fn storage(&self) -> Result<Arc<Storage>> {
        lock(&self.state).storage.clone().ok_or_else(|| Error::invalid("the buffer has been deleted or donated"))
    }

    pub fn is_deleted(&self) -> bool {
        lock(&self.state).storage.is_none()
    }

    pub fn delete(&self) {
        lock(&self.state).storage = None;
    }

    /// The address of the elements, which a view can ask for even after a deletion.
    pub fn address(&self) -> Result<*const u8> {
        let viewed = lock(&self.state).views.first().cloned();
        Ok(viewed.map_or_else(|| self.storage(), Ok)?.as_ptr())
    }
}

pub fn add_view(buffer: &mut Handle<Buffer>) -> Result<()> {
    let buffer = buffer.get()?;
    let storage = buffer.storage()?;
    lock(&buffer.state).views.push(storage);
    Ok(())
}

pub fn remove_view(buffer: &mut Handle<Buffer>) -> Result<()> {
    let view = lock(&buffer.get()?.state).views.pop();
    view.map(drop).ok_or_else(|| Error::invalid("the buffer has no external reference"))
}

fn shape_of(element_type: i32, dims: &[i64]) -> Result<Shape> {
    let sizes: std::result::Result<Vec<usize>, _> = dims.iter().map(|&dim| dim.try_into()).collect();
    let sizes = sizes.map_err(|_| Error::invalid(format!("a buffer cannot have the dimensions {dims:?}")))?;
    Ok(Shape::new(abi::element_type(element_type)?, &sizes)?)
}

/// How many of the last dimensions these strides lay out densely in row-major order, and how many bytes that is.
fn dense_suffix(shape: &Shape, byte_strides: &[i64]) -> (usize, usize) {
    let (mut count, mut bytes) = (0, shape.element_type().size());
    for (&dim, &stride) in shape.dims().iter().zip(byte_strides).rev() {
        if dim != 1 && stride != bytes as i64 {
            break;
        }
        (count, bytes) = (count + 1, bytes * dim);
    }
    (count, bytes)
}

fn check_row_major(layout: &Handle<Layout>, shape: &Shape) -> Result<()> {
    let is_row_major = layout.optional().is_none_or(|layout| {
        let list = layout.minor_to_major_or_strides.get();
        match layout.is_strides {
            0 => layout.tile_count == 0 && list.iter().copied().eq((0..shape.rank() as i64).rev()),
            _ => list.len() == shape.rank() && dense_suffix(shape, list).0 == shape.rank(),
        }
    });
    if !is_row_major {
        return Err(Error::new(Code::Unimplemented, "thunkrt's buffers have only the row-major layout"));
    }
    Ok(())
}

/// Fills `target` with pieces of `piece` bytes, which are found by stepping through `dims`.
///
/// # Safety
///
/// Every piece that the dimensions and strides reach from `source` is readable. No dimension is zero.
unsafe fn gather(target: &mut [u8], source: *const u8, dims: &[usize], strides: &[i64], piece: usize) {
    let step = |index: usize| source.wrapping_offset(index as isize * strides[0] as isize);
    // SAFETY: each address is that of a piece, or of the first piece of a smaller array of them.
    unsafe {
        match dims {
            [] => source.copy_to_nonoverlapping(target.as_mut_ptr(), piece),
            // The commonest piece gets a copy of constant size, which is a plain move.
            [_] if piece == 4 => {
                let pieces = target.as_chunks_mut::<4>().0.iter_mut();
                pieces.enumerate().for_each(|(index, piece)| *piece = step(index).cast::<[u8; 4]>().read());
            }
            [dim, inner @ ..] => {
                for (index, part) in target.chunks_exact_mut(target.len() / dim).enumerate() {
                    gather(part, step(index), inner, &strides[1..], piece);
                }
            }
        }
    }
}

/// Always copies, so the host's array is free again at once, whatever the caller would have allowed.
pub fn from_host(arguments: &mut ClientBufferFromHostBuffer) -> Result<()> {
    let shape = shape_of(arguments.element_type, arguments.dims.get())?;
    check_row_major(&arguments.layout, &shape)?;
    let strides = arguments.byte_strides.get();
    let (dense, piece) = match strides.len() {
        0 => (shape.rank(), shape.byte_len()),
        rank if rank == shape.rank() => dense_suffix(&shape, strides),
        count => return Err(Error::invalid(format!("{shape} cannot have {count} strides"))),
    };
    let mut storage = Storage::zeroed(shape.byte_len())?;
    if !shape.is_empty() {
        if arguments.data.is_null() {
            return Err(Error::invalid(format!("the data of {shape} is null")));
        }
        // SAFETY: the caller's array has this shape and these strides, and it is not empty.
        unsafe { gather(&mut storage, arguments.data, &shape.dims()[..shape.rank() - dense], strides, piece) };
    }
    if shape.element_type() == ElementType::Bool {
        storage.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    arguments.buffer = Given::new(Buffer::new(Description::new(shape, &arguments.client.get()?.device), storage));
    arguments.done_with_host_buffer = Event::READY;
    Ok(())
}

pub fn uninitialized(arguments: &mut ClientCreateUninitializedBuffer) -> Result<()> {
    let shape = shape_of(arguments.element_type, arguments.dims.get())?;
    check_row_major(&arguments.layout, &shape)?;
    let storage = Storage::zeroed(shape.byte_len())?;
    arguments.buffer = Given::new(Buffer::new(Description::new(shape, &arguments.client.get()?.device), storage));
    Ok(())
}

pub fn to_host(arguments: &mut BufferToHostBuffer) -> Result<()> {
    let buffer = arguments.buffer.get()?;
    check_row_major(&arguments.layout, buffer.shape())?;
    let storage = buffer.storage()?;
    if arguments.destination.is_null() {
        arguments.size = storage.len();
    } else if arguments.size < storage.len() {
        return Err(Error::invalid(format!("{} does not fit in {} bytes", buffer.shape(), arguments.size)));
    } else {
        // SAFETY: the caller's memory has room for `size` bytes.
        unsafe { arguments.destination.copy_from(storage.as_ptr(), storage.len()) };
    }
    arguments.event = Event::READY;
    Ok(())
}

pub fn part_to_host(arguments: &mut BufferCopyRawToHost) -> Result<()> {
    let (storage, offset, size) = (arguments.buffer.get()?.storage()?, arguments.offset, arguments.size);
    let part = || storage.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?);
    let part = part().ok_or_else(|| Error::invalid(format!("the buffer has no {size} bytes at offset {offset}")))?;
    if !part.is_empty() {
        // SAFETY: the caller's memory has room for `size` bytes.
        unsafe { arguments.destination.copy_from(part.as_ptr(), part.len()) };
    }
    arguments.event = Event::READY;
    Ok(())
}

pub fn copy(arguments: &mut BufferCopyTo) -> Result<()> {
    let buffer = arguments.buffer.get()?;
    if !std::ptr::eq(arguments.destination.get()?, &*buffer.description.device) {
        return Err(Error::invalid("a buffer can be copied only within its client"));
    }
    arguments.copy = Given::new(Buffer::new(buffer.description.clone(), Storage::copy_of(&buffer.storage()?)?));
    Ok(())
}
