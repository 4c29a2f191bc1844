//! How the buffers of a call stand for the inputs and outputs of its program.
//!
//! A program takes and gives row-major tensors, and all its devices are given the same ones. A buffer may be only one
//! device's shard of such a tensor, in any layout. The Python package works out which, and says so in a compile option.

use serde::Deserialize;
use thunkrt::Signature;
use thunkrt::tensor::Shape;

use crate::error::{Code, Error, Result};
use crate::layout::Layout;
use crate::memory::MemoryKind;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ports {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Port {
    /// Those of a buffer. The tensor may have more, which come first and have length 1 in a shard.
    pub dims: Vec<usize>,
    pub layout: Layout,
    pub memory: MemoryKind,
    /// XLA's `OpSharding`. It is only handed back.
    pub sharding: Vec<u8>,
    /// For each device, the index in the tensor of its shard's first element. An output that has none is zeros.
    pub starts: Vec<Option<Vec<usize>>>,
    /// Whether each device's output differs from the first device's.
    pub is_local: bool,
    /// Whether a call takes the buffers. It may, even if the program does not update the input in place.
    pub is_donated: bool,
}

impl Ports {
    /// Reads a description in JSON and checks it. With none, the buffers of one device are the tensors themselves.
    pub fn new(description: Option<&str>, signature: &Signature, devices: usize) -> Result<Self> {
        let Some(description) = description else {
            if devices != 1 {
                let message = "thunkrt compiles for several devices only through JAX and the package thunkrt_jax";
                return Err(Error::new(Code::Unimplemented, message));
            }
            let whole = |ports: &[thunkrt::Port]| ports.iter().map(Port::whole).collect();
            return Ok(Self { inputs: whole(signature.inputs()), outputs: whole(signature.outputs()) });
        };
        let wrong = |why: &str| Error::invalid(format!("the description of the program's ports is wrong: {why}"));
        let mut ports: Self = serde_json::from_str(description).map_err(|error| wrong(&error.to_string()))?;
        for (ports, tensors) in [(&mut ports.inputs, signature.inputs()), (&mut ports.outputs, signature.outputs())] {
            if ports.len() != tensors.len() {
                return Err(wrong("their number differs"));
            }
            for (port, tensor) in ports.iter_mut().zip(tensors) {
                port.is_donated |= tensor.is_donated();
                if port.starts.len() != devices || !port.lies_within(tensor.shape()) {
                    return Err(wrong(&format!("{} has no such shards", tensor.shape())));
                }
                port.layout.check(&port.shape(tensor.shape())?)?;
            }
        }
        Ok(ports)
    }

    /// Whether a run can work on the buffers' own memory.
    pub fn are_whole(&self, signature: &Signature) -> bool {
        let mut all = self.inputs.iter().zip(signature.inputs()).chain(self.outputs.iter().zip(signature.outputs()));
        all.all(|(port, tensor)| {
            matches!(port.starts[..], [Some(_)])
                && port.dims == tensor.shape().dims()
                && port.layout.is_row_major()
                && port.is_donated == tensor.is_donated()
        })
    }
}

impl Port {
    fn whole(tensor: &thunkrt::Port) -> Self {
        let shape = tensor.shape();
        Self {
            dims: shape.dims().to_vec(),
            layout: Layout::row_major(shape.rank()),
            memory: MemoryKind::Device,
            sharding: Vec::new(),
            starts: vec![Some(vec![0; shape.rank()])],
            is_local: false,
            is_donated: tensor.is_donated(),
        }
    }

    fn lies_within(&self, tensor: &Shape) -> bool {
        let Some(added) = tensor.rank().checked_sub(self.dims.len()) else { return false };
        self.starts.iter().flatten().all(|start| {
            let dims = std::iter::repeat_n(&1, added).chain(&self.dims);
            let ends = start.iter().zip(dims).map(|(start, &dim)| start.saturating_add(dim));
            start.len() == tensor.rank() && ends.zip(tensor.dims()).all(|(end, &len)| end <= len)
        })
    }

    /// The shape of a buffer.
    pub fn shape(&self, tensor: &Shape) -> Result<Shape> {
        Ok(Shape::new(tensor.element_type(), &self.dims)?)
    }

    /// The first device whose shard has the same values as this device's.
    pub fn first_replica(&self, device: usize) -> usize {
        let is_replica = |&other: &usize| !self.is_local && self.starts[other] == self.starts[device];
        (0..device).find(is_replica).unwrap_or(device)
    }

    /// The offset and the strides, in bytes, of a device's shard in the tensor.
    pub fn place(&self, device: usize, tensor: &Shape) -> Option<(usize, Vec<i64>)> {
        let start = self.starts[device].as_ref().filter(|_| !self.dims.contains(&0))?;
        let mut strides = Layout::row_major(tensor.rank()).strides(tensor);
        let offset = start.iter().zip(&strides).map(|(index, &stride)| index * stride as usize).sum();
        Some((offset, strides.split_off(tensor.rank() - self.dims.len())))
    }
}
