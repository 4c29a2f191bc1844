//! `PJRT_Buffer`: a dense array, and its copies from and to the host.

use std::sync::{Arc, Mutex};

use thunkrt::tensor::{ElementType, Shape};

use crate::abi::arguments::{
    BufferCopyRawToHost, BufferCopyToDevice, BufferCopyToMemory, BufferToHostBuffer, ClientBufferFromHostBuffer,
    ClientCreateUninitializedBuffer, ClientCreateViewOfDeviceBuffer, MemoryLayout,
};
use crate::abi::{self, Event, Given, Handle};
use crate::device::lock;
use crate::error::{Error, Result};
use crate::layout::{self, Layout};
use crate::memory::{MemoryKind, Place};
use crate::storage::Storage;

/// What the buffers of one result of an executable share, on one device.
pub struct Description {
    pub shape: Shape,
    pub dims: Vec<i64>,
    pub layout: Layout,
    pub place: Place,
}

impl Description {
    pub fn new(shape: Shape, layout: Layout, place: Place) -> Arc<Self> {
        let dims = shape.dims().iter().map(|&dim| dim as i64).collect();
        Arc::new(Self { shape, dims, layout, place })
    }

    fn given(element_type: i32, dims: &[i64], layout: &Handle<MemoryLayout>, place: Place) -> Result<Arc<Self>> {
        let sizes: std::result::Result<Vec<usize>, _> = dims.iter().map(|&dim| dim.try_into()).collect();
        let sizes = sizes.map_err(|_| Error::invalid(format!("a buffer cannot have the dimensions {dims:?}")))?;
        let shape = Shape::new(abi::element_type(element_type)?, &sizes)?;
        let layout = Layout::given(layout, &shape)?.unwrap_or_else(|| Layout::row_major(shape.rank()));
        Ok(Self::new(shape, layout, place))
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
    pub fn new(description: Arc<Description>, storage: impl Into<Arc<Storage>>) -> Self {
        Self { description, state: Mutex::new(State { storage: Some(storage.into()), views: Vec::new() }) }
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
        let storage = lock(&self.state).storage.take();
        // Giving foreign memory back runs its owner's code, so that happens outside the lock.
        drop(storage);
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

/// Always copies, so the host's array is free again at once, whatever the caller would have allowed.
pub fn from_host(arguments: &mut ClientBufferFromHostBuffer) -> Result<()> {
    let place = Place::chosen(&arguments.memory, &arguments.device)?;
    let description = Description::given(arguments.element_type, arguments.dims.get(), &arguments.layout, place)?;
    let shape = &description.shape;
    let strides = match arguments.byte_strides.get() {
        [] => &Layout::row_major(shape.rank()).strides(shape),
        strides if strides.len() == shape.rank() => strides,
        strides => return Err(Error::invalid(format!("{shape} cannot have {} strides", strides.len()))),
    };
    if arguments.data.is_null() && !shape.is_empty() {
        return Err(Error::invalid(format!("the data of {shape} is null")));
    }
    let mut storage = Storage::zeroed(shape.byte_len())?;
    let target = (&mut *storage, &description.layout.strides(shape)[..]);
    // SAFETY: the caller's array has this shape and these strides, and the storage is new.
    unsafe { layout::copy_from_address(shape, target, (arguments.data, strides)) };
    if shape.element_type() == ElementType::Bool {
        storage.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    arguments.buffer = Given::new(Buffer::new(description, storage));
    arguments.done_with_host_buffer = Event::READY;
    Ok(())
}

/// Shares the caller's array, which is how DLPack arrives.
pub fn view(arguments: &mut ClientCreateViewOfDeviceBuffer) -> Result<()> {
    let place = Place::chosen(&arguments.memory, &arguments.device)?;
    let description = Description::given(arguments.element_type, arguments.dims.get(), &arguments.layout, place)?;
    let (data, len) = (arguments.data, description.shape.byte_len());
    // SAFETY: the caller's array is dense and has this shape, and it keeps it as it is until it is called back.
    let storage = unsafe { Storage::foreign(data, len, arguments.on_delete, arguments.on_delete_argument) }?;
    arguments.buffer = Given::new(Buffer::new(description, storage));
    Ok(())
}

pub fn uninitialized(arguments: &mut ClientCreateUninitializedBuffer) -> Result<()> {
    let place = Place::chosen(&arguments.memory, &arguments.device)?;
    let description = Description::given(arguments.element_type, arguments.dims.get(), &arguments.layout, place)?;
    let storage = Storage::zeroed(description.shape.byte_len())?;
    arguments.buffer = Given::new(Buffer::new(description, storage));
    Ok(())
}

pub fn to_host(arguments: &mut BufferToHostBuffer) -> Result<()> {
    let buffer = arguments.buffer.get()?;
    let (Description { shape, layout, .. }, storage) = (&*buffer.description, buffer.storage()?);
    let host_strides = Layout::given(&arguments.layout, shape)?.as_ref().unwrap_or(layout).strides(shape);
    if arguments.destination.is_null() {
        arguments.size = storage.len();
    } else if arguments.size < storage.len() {
        return Err(Error::invalid(format!("{shape} does not fit in {} bytes", arguments.size)));
    } else {
        // SAFETY: the caller's memory has room for `size` bytes, and is ours until we return. It is only written.
        let destination = unsafe { std::slice::from_raw_parts_mut(arguments.destination, storage.len()) };
        layout::copy(shape, (destination, &host_strides), (&storage, &layout.strides(shape)));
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

fn copy(buffer: &Buffer, place: Place) -> Result<Given<Buffer>> {
    let description = Description::new(buffer.shape().clone(), buffer.description.layout.clone(), place);
    Ok(Given::new(Buffer::new(description, Storage::copy_of(&buffer.storage()?)?)))
}

pub fn copy_to_device(arguments: &mut BufferCopyToDevice) -> Result<()> {
    arguments.copy = copy(arguments.buffer.get()?, arguments.destination.get()?.memory(MemoryKind::Device).place()?)?;
    Ok(())
}

pub fn copy_to_memory(arguments: &mut BufferCopyToMemory) -> Result<()> {
    arguments.copy = copy(arguments.buffer.get()?, arguments.destination.get()?.place()?)?;
    Ok(())
}
