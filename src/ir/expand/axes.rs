//! Small ways to add, remove, cut and join axes, from which the larger expansions are written.

use std::ops::Range;
use std::sync::Arc;

use super::{Result, broadcast, movement};
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Op, Value, ensure, weight};
use crate::tensor::{Dims, ElementType, Scalar, Shape, Strides, Tensor};

impl Emitter {
    pub(crate) fn rank(&self, x: Value) -> usize {
        self.shape(x).rank()
    }

    /// The dimensions of a tensor that must have `N` of them.
    pub(crate) fn lengths<const N: usize>(&self, x: Value) -> Result<[usize; N]> {
        let shape = self.shape(x);
        shape.dims().try_into().map_err(|_| Diagnostic::new(format!("expected {N} axes, found {shape}")))
    }

    pub(crate) fn expect_dims(&self, x: Value, dims: &[usize], what: &str) -> Result<()> {
        ensure!(self.shape(x).dims() == dims, "{what} must have the shape {dims:?}, but is {}", self.shape(x));
        Ok(())
    }

    pub(crate) fn filled(&mut self, element: ElementType, number: f64, dims: &[usize]) -> Result<Value> {
        self.splat(Scalar::from_float(element, number), dims)
    }

    pub(crate) fn constant(&mut self, tensor: Arc<Tensor>) -> Value {
        let shape = tensor.shape().clone();
        self.one(Op::Constant(tensor), &[], shape)
    }

    /// A constant whose elements `at` gives for each position in row-major order.
    pub(crate) fn table(&mut self, shape: Shape, mut at: impl FnMut(usize) -> Scalar) -> Result<Value> {
        const MOST_ELEMENTS: usize = 1 << 22;
        ensure!(shape.len() <= MOST_ELEMENTS, "it needs a table of {shape}, and the most is {MOST_ELEMENTS} elements");
        // A few bytes of a file can ask for a large table, so it counts against the limit on operations.
        self.weight += weight(shape.len());
        let size = shape.element_type().size();
        let mut tensor = Tensor::zeros(shape)?;
        for (position, bytes) in tensor.bytes_mut().chunks_exact_mut(size).enumerate() {
            bytes.copy_from_slice(&at(position).to_bytes()[..size]);
        }
        Ok(self.constant(Arc::new(tensor)))
    }

    /// The numbers below `len`, with `trailing` axes of length 1 after them.
    pub(crate) fn positions(&mut self, element: ElementType, len: usize, trailing: usize) -> Result<Value> {
        let mut dims = Dims::from_elem(1, trailing + 1);
        dims[0] = len;
        self.iota(element, &dims, 0)
    }

    /// Broadcasts as NumPy does, unless there is no need.
    pub(crate) fn expand(&mut self, x: Value, dims: &[usize]) -> Result<Value> {
        if self.shape(x).dims() == dims { Ok(x) } else { broadcast::trailing(self, x, dims) }
    }

    /// Adds axes of length 1, so that the axes of `x` line up with those from `axis` on of a tensor of `rank` axes.
    pub(crate) fn starting_at(&mut self, x: Value, axis: usize, rank: usize) -> Result<Value> {
        let mut dims = self.dims(x);
        ensure!(axis + dims.len() <= rank, "{} does not fit from axis {axis} of {rank} axes", self.shape(x));
        dims.resize(rank - axis, 1);
        self.reshape(x, &dims)
    }

    /// Reshapes some neighbouring axes into others.
    pub(crate) fn regroup(&mut self, x: Value, axes: Range<usize>, into: &[usize]) -> Result<Value> {
        let dims = self.dims(x);
        ensure!(axes.start <= axes.end && axes.end <= dims.len(), "{} has too few axes", self.shape(x));
        let shape = Shape::new(self.element(x), &[&dims[..axes.start], into, &dims[axes.end..]].concat())?;
        ensure!(shape.len() == self.shape(x).len(), "{} cannot be reshaped to {shape}", self.shape(x));
        self.reshape(x, shape.dims())
    }

    pub(crate) fn merge(&mut self, x: Value, axes: Range<usize>) -> Result<Value> {
        let len = self.shape(x).dims().get(axes.clone()).map_or(0, |dims| dims.iter().product());
        self.regroup(x, axes, &[len])
    }

    /// Makes two axes of one. The first has `groups` positions.
    pub(crate) fn group(&mut self, x: Value, axis: usize, groups: usize) -> Result<Value> {
        let len = self.dim(x, axis)?;
        ensure!(groups > 0 && len % groups == 0, "axis {axis} of {} cannot be cut into {groups} groups", self.shape(x));
        self.regroup(x, axis..axis + 1, &[groups, len / groups])
    }

    pub(crate) fn unsqueeze(&mut self, x: Value, axis: usize) -> Result<Value> {
        self.regroup(x, axis..axis, &[1])
    }

    /// The slice at one position of an axis, without that axis.
    pub(crate) fn pick(&mut self, x: Value, axis: usize, position: usize) -> Result<Value> {
        let slice = self.narrow(x, axis, position, 1)?;
        self.regroup(slice, axis..axis + 1, &[])
    }

    /// Joins tensors along a new axis.
    pub(crate) fn stack(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let parts = parts.iter().map(|&part| self.unsqueeze(part, axis)).collect::<Result<Vec<_>>>()?;
        if let [only] = parts[..] { Ok(only) } else { self.concatenate(&parts, axis) }
    }

    /// Repeats each position of an axis.
    pub(crate) fn repeat(&mut self, x: Value, axis: usize, times: usize) -> Result<Value> {
        if times == 1 {
            return Ok(x);
        }
        let column = self.unsqueeze(x, axis + 1)?;
        let mut dims = self.dims(column);
        dims[axis + 1] = times;
        let copies = self.expand(column, &dims)?;
        self.merge(copies, axis..axis + 2)
    }

    pub(crate) fn reverse(&mut self, x: Value, axis: usize) -> Value {
        self.one(Op::Reverse { dimensions: Dims::from_slice(&[axis]) }, &[x], self.shape(x).clone())
    }

    /// Pads the two ends of one axis with a scalar. Negative padding cuts.
    pub(crate) fn pad_with(&mut self, x: Value, axis: usize, ends: [i64; 2], fill: Value) -> Result<Value> {
        self.dim(x, axis)?;
        if ends == [0, 0] {
            return Ok(x);
        }
        let rank = self.rank(x);
        let ends = ends.map(|end| (0..rank).map(|other| if other == axis { end } else { 0 }).collect::<Strides>());
        movement::pad(self, [x, fill], ends, Dims::from_elem(0, rank))
    }

    /// Cuts an axis to `len`, or pads its end with a number.
    pub(crate) fn fit(&mut self, x: Value, axis: usize, len: usize, fill: f64) -> Result<Value> {
        let missing = len as i64 - self.dim(x, axis)? as i64;
        if missing <= 0 {
            return self.narrow(x, axis, 0, len);
        }
        let fill = self.filled(self.element(x), fill, &[])?;
        self.pad_with(x, axis, [0, missing], fill)
    }
}
