//! oneDNN's descriptors, primitives and memory, each as a type of its own.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::Arc;

use thunkrt::Error;
use thunkrt::tensor::ElementType;
use thunkrt::thunk::Window;

use super::api::{Api, Argument, Dims, MOST_RANK, Object, Raw};
use crate::product::Axis;

/// The parts that memory can play in a call.
pub(super) mod role {
    pub const SOURCE: i32 = 1;
    pub const TARGET: i32 = 17;
    pub const WEIGHTS: i32 = 33;
    pub const BIAS: i32 = 41;
    pub const SCRATCH: i32 = 80;

    /// The second operand of the step of an epilogue at this position.
    pub fn addend(position: usize) -> i32 {
        (32768 * (position as i32 + 1)) | 2
    }
}

const ANY_LAYOUT: c_int = 1;
const IN_ORDER: u32 = 1;
const CALLERS_SCRATCH: c_int = 1;
const STRICT_ARITHMETIC: c_int = 0;
const RELU: c_int = 0x20;
const LINEAR: c_int = 0x26;
const ADD: c_int = 0x1fff0;
const INFERENCE: c_int = 96;
const DIRECT: c_int = 1;
const QUERY_NAME: c_int = 8;
const QUERY_WEIGHTS: c_int = 131;
const QUERY_SCRATCH: c_int = 136;

/// The types that [`Layout`] takes.
pub(super) const TYPES: [ElementType; 3] = [ElementType::F16, ElementType::BF16, ElementType::F32];

fn dims(values: impl Iterator<Item = i64>) -> Dims {
    let mut all = [0; MOST_RANK];
    all.iter_mut().zip(values).for_each(|(to, value)| *to = value);
    all
}

/// The type, the sizes and the arrangement of a tensor.
pub(super) struct Layout(Object);

impl Layout {
    /// If `is_free`, the strides are left for a primitive to choose.
    pub(super) fn new(api: &Arc<Api>, element: ElementType, axes: &[Axis], is_free: bool) -> Result<Self, Error> {
        let code = TYPES.iter().position(|&known| known == element).map_or(0, |position| position as c_int + 1);
        let (f, rank) = (&api.functions, axes.len().min(MOST_RANK + 1) as c_int);
        let (lens, strides) =
            (dims(axes.iter().map(|axis| axis.len as i64)), dims(axes.iter().map(|axis| axis.stride as i64)));
        // SAFETY: both calls make a descriptor, and refuse an unknown type or a rank beyond the arrays.
        unsafe {
            Object::new(api, f.memory_desc_destroy, |raw| match is_free {
                true => (f.memory_desc_create_with_tag)(raw, rank, &lens, code, ANY_LAYOUT),
                false => (f.memory_desc_create_with_strides)(raw, rank, &lens, code, &strides),
            })
        }
        .map(Self)
    }

    /// Memory of its own if `is_owned`, and otherwise a handle for [`Memory::point_at`].
    pub(super) fn memory(&self, is_owned: bool) -> Result<Memory, Error> {
        let (api, data) = (&self.0.api, if is_owned { without_provenance_mut(usize::MAX) } else { null_mut() });
        let f = &api.functions;
        // SAFETY: these are the two addresses that ask for an allocation and for none.
        unsafe { Object::new(api, f.memory_destroy, |raw| (f.memory_create)(raw, self.0.raw, api.engine, data)) }
            .map(Memory)
    }
}

pub(super) struct Memory(Object);

impl Memory {
    pub(super) fn point_at(&mut self, data: *const u8) -> Result<(), Error> {
        // SAFETY: it stores the address in an object that is borrowed mutably. Only an unsafe call follows the address.
        self.0.api.check(unsafe { (self.0.api.functions.memory_set_data_handle)(self.0.raw, data.cast_mut().cast()) })
    }
}

/// A step of an epilogue.
pub(super) enum After<'a> {
    Scale(f32),
    Add(&'a Layout),
    Relu,
}

/// The layouts of a product.
pub(super) struct Operands<'a> {
    pub input: &'a Layout,
    pub weights: &'a Layout,
    pub bias: Option<&'a Layout>,
    pub output: &'a Layout,
}

/// An operation for which oneDNN has chosen an implementation. One that it lacks is `ErrorKind::Unavailable`.
pub(super) struct Choice(Object);

impl Choice {
    /// A convolution if it has windows, and otherwise a matrix product.
    pub(super) fn product(
        operands: &Operands<'_>,
        windows: Option<&[Window]>,
        after: &[After<'_>],
    ) -> Result<Self, Error> {
        let [input, weights, output] = [operands.input, operands.weights, operands.output].map(|layout| layout.0.raw);
        let (api, bias) = (&operands.input.0.api, operands.bias.map_or(null_mut(), |bias| bias.0.raw));
        let (f, engine, attributes) = (&api.functions, api.engine, attributes(api, after)?);
        let each = |value: fn(&Window) -> i64| dims(windows.unwrap_or_default().iter().map(value));
        let (strides, gaps) = (each(|window| window.stride as i64), each(|window| window.kernel_dilation as i64 - 1));
        let (low, high) = (each(|window| window.padding.0), each(|window| window.padding.1));
        // SAFETY: both calls check their live arguments against each other, copy them and make a descriptor.
        #[rustfmt::skip]
        let chosen = unsafe {
            Object::new(api, f.primitive_desc_destroy, |raw| match windows {
                None => (f.matmul_primitive_desc_create)(raw, engine, input, weights, bias, output, attributes.raw),
                Some(_) => (f.convolution_forward_primitive_desc_create)(
                    raw, engine, INFERENCE, DIRECT, input, weights, bias, output, &strides, &gaps, &low, &high, attributes.raw,
                ),
            })
        };
        chosen.map(Self)
    }

    /// A copy into another layout.
    pub(super) fn reorder(from: &Layout, to: &Layout) -> Result<Self, Error> {
        let api = &from.0.api;
        let (f, engine, attributes) = (&api.functions, api.engine, attributes(api, &[])?);
        // SAFETY: as for a product.
        unsafe {
            Object::new(api, f.primitive_desc_destroy, |raw| {
                (f.reorder_primitive_desc_create)(raw, from.0.raw, engine, to.0.raw, engine, attributes.raw)
            })
        }
        .map(Self)
    }

    /// Whether it is one of the plain loops that oneDNN falls back on, which are far slower than our kernels.
    pub(super) fn is_reference(&self) -> Result<bool, Error> {
        let (api, mut name) = (&self.0.api, null::<c_char>());
        // SAFETY: this query stores the address of a string that lives as long as the descriptor.
        unsafe {
            api.check((api.functions.primitive_desc_query)(self.0.raw, QUERY_NAME, 0, (&raw mut name).cast()))?;
            Ok(CStr::from_ptr(name).to_bytes().starts_with(b"ref"))
        }
    }

    /// The layout that it wants its weights in.
    pub(super) fn weights(&self) -> Result<Layout, Error> {
        self.layout(QUERY_WEIGHTS)
    }

    fn layout(&self, query: c_int) -> Result<Layout, Error> {
        let (api, f) = (&self.0.api, &self.0.api.functions);
        // SAFETY: the query lends a descriptor, or gives null, which the copy refuses.
        unsafe {
            let lent = (f.primitive_desc_query_md)(self.0.raw, query, 0);
            Object::new(api, f.memory_desc_destroy, |raw| (f.memory_desc_clone)(raw, lent)).map(Layout)
        }
    }

    /// Generates the code.
    pub(super) fn build(&self) -> Result<Arc<Primitive>, Error> {
        let (api, f) = (&self.0.api, &self.0.api.functions);
        // SAFETY: it makes a primitive, which keeps its own copy of the descriptor.
        let code = unsafe { Object::new(api, f.primitive_destroy, |raw| (f.primitive_create)(raw, self.0.raw)) }?;
        Ok(Arc::new(Primitive { code, scratch: self.layout(QUERY_SCRATCH)? }))
    }
}

/// With scratch space from the caller, a primitive can run on several threads at once. Strict arithmetic overrides a
/// variable of the environment that would let `f32` be multiplied as `bf16`.
fn attributes(api: &Arc<Api>, after: &[After<'_>]) -> Result<Object, Error> {
    let f = &api.functions;
    // SAFETY: both objects are new, so nothing else sees them change, and each call copies what it is given.
    unsafe {
        let steps = Object::new(api, f.post_ops_destroy, |raw| (f.post_ops_create)(raw))?;
        for step in after {
            api.check(match *step {
                After::Scale(factor) => (f.post_ops_append_eltwise)(steps.raw, LINEAR, factor, 0.0),
                After::Add(addend) => (f.post_ops_append_binary)(steps.raw, ADD, addend.0.raw),
                After::Relu => (f.post_ops_append_eltwise)(steps.raw, RELU, 0.0, 0.0),
            })?;
        }
        let attributes = Object::new(api, f.primitive_attr_destroy, |raw| (f.primitive_attr_create)(raw))?;
        api.check((f.primitive_attr_set_scratchpad_mode)(attributes.raw, CALLERS_SCRATCH))?;
        api.check((f.primitive_attr_set_fpmath_mode)(attributes.raw, STRICT_ARITHMETIC))?;
        api.check((f.primitive_attr_set_post_ops)(attributes.raw, steps.raw))?;
        Ok(attributes)
    }
}

pub(super) struct Primitive {
    code: Object,
    scratch: Layout,
}

/// What one thread at a time needs to run a primitive.
pub(super) struct Caller {
    primitive: Arc<Primitive>,
    stream: Object,
    scratch: Memory,
    arguments: Vec<Argument>,
}

// SAFETY: the addresses in `arguments` are used only within a call, and all else is `Send`.
unsafe impl Send for Caller {}

impl Caller {
    pub(super) fn new(primitive: &Arc<Primitive>) -> Result<Self, Error> {
        const MOST_ARGUMENTS: usize = 5;
        let (api, f) = (&primitive.code.api, &primitive.code.api.functions);
        // SAFETY: it makes a stream.
        let stream = unsafe { Object::new(api, f.stream_destroy, |raw| (f.stream_create)(raw, api.engine, IN_ORDER)) }?;
        let (scratch, arguments) = (primitive.scratch.memory(true)?, Vec::with_capacity(MOST_ARGUMENTS));
        Ok(Self { primitive: primitive.clone(), stream, scratch, arguments })
    }

    /// # Safety
    ///
    /// Each memory has the layout that the primitive was chosen for in that role, and points at a whole tensor of it.
    /// Nothing else uses the target meanwhile, or writes to the others.
    pub(super) unsafe fn call<'a>(
        &mut self,
        memories: impl IntoIterator<Item = (i32, &'a Memory)>,
    ) -> Result<(), Error> {
        self.arguments.clear();
        self.arguments.push(Argument(role::SCRATCH, self.scratch.0.raw));
        self.arguments.extend(memories.into_iter().map(|(role, memory)| Argument(role, memory.0.raw)));
        let (api, stream, code): (_, Raw, Raw) = (&self.stream.api, self.stream.raw, self.primitive.code.raw);
        let (f, count, arguments) = (&api.functions, self.arguments.len() as c_int, self.arguments.as_ptr());
        // SAFETY: the stream and the scratch space are borrowed mutably, and the caller vouches for the rest.
        api.on_this_thread(|| unsafe {
            api.check((f.primitive_execute)(code, stream, count, arguments))?;
            api.check((f.stream_wait)(stream))
        })
    }
}
