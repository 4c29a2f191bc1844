//! A subgraph as both vendors think of it: one product of an input and weights, with an epilogue.

#![forbid(unsafe_code)]

use std::time::Duration;

use thunkrt::tensor::ElementType;
use thunkrt::thunk::{self, Buffer, DotDimensions, FusedNode, FusedOp, Subgraph, ThunkSequence, Window};
use thunkrt::{Error, ErrorKind};

/// The stride counts elements. It is 0 where the elements repeat, or there is only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub stride: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand<'a> {
    pub buffer: &'a Buffer,
    pub axes: Vec<Axis>,
    pub constant: Option<&'a [u8]>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form<'a> {
    /// The axes are `[batch.., m, k]`, `[batch.., k, n]` and `[batch.., m, n]`.
    Dot,
    /// The axes are `[batch, feature, space..]`, and `[output feature, input feature, space..]` for the weights. No window
    /// cuts, spreads its input or is reversed.
    Convolution { windows: &'a [Window], groups: usize },
}

/// `relu(scale * (input × weights) + bias)`, whose shapes agree and hold at least one element each.
#[derive(Clone, Debug)]
pub(crate) struct Product<'a> {
    pub form: Form<'a>,
    pub input: Operand<'a>,
    pub weights: Operand<'a>,
    pub output: Operand<'a>,
    pub scale: Option<f32>,
    /// With the lengths of the output.
    pub bias: Option<Operand<'a>>,
    pub relu: bool,
    /// About how long our own kernel would take.
    pub cost: Duration,
}

impl<'a> Operand<'a> {
    fn new(buffer: &'a Buffer, constant: Option<&'a [u8]>) -> Self {
        let mut axes: Vec<_> = buffer.shape().dims().iter().map(|&len| Axis { len, stride: 0 }).collect();
        let mut stride = 1;
        for &dimension in buffer.layout().iter().filter(|&&dimension| buffer.shape().dims()[dimension] > 1) {
            axes[dimension].stride = stride;
            stride *= axes[dimension].len;
        }
        Self { buffer, axes, constant }
    }

    fn of_argument(node: &'a FusedNode) -> Option<Self> {
        let FusedOp::Argument(buffer) = node.op() else { return None };
        (!buffer.shape().is_empty()).then(|| Self::new(buffer, node.constant_bytes()))
    }

    pub(crate) fn element(&self) -> ElementType {
        self.buffer.shape().element_type()
    }

    /// Makes one axis of each group of dimensions. Fails if the elements of a group are not evenly spaced.
    fn regroup(&mut self, groups: &[Vec<usize>]) -> Option<()> {
        let merge = |group: &Vec<usize>| {
            let mut axes = group.iter().map(|&dimension| self.axes[dimension]).filter(|axis| axis.len > 1);
            let first = axes.next().unwrap_or(Axis { len: 1, stride: 0 });
            axes.try_fold(first, |outer, inner| {
                (outer.stride == inner.stride * inner.len).then_some(Axis { len: outer.len * inner.len, ..inner })
            })
        };
        self.axes = groups.iter().map(merge).collect::<Option<_>>()?;
        Some(())
    }

    /// Whether the elements follow one another when the axes are taken in this order, the slowest first.
    pub(crate) fn is_dense(&self, order: impl DoubleEndedIterator<Item = usize>) -> bool {
        let mut axes = order.rev().map(|axis| self.axes[axis]).filter(|axis| axis.len > 1);
        axes.try_fold(1, |stride, axis| (axis.stride == stride).then_some(stride * axis.len)).is_some()
    }
}

impl<'a> Product<'a> {
    /// `None` unless the subgraph is such a product, of one of these types, to the same type or to `f32`.
    pub(crate) fn of(subgraph: &'a Subgraph, types: &[ElementType]) -> Result<Option<Self>, Error> {
        let Some((mut product, op)) = Self::recognise(subgraph) else { return Ok(None) };
        let (element, result) = (product.input.element(), product.output.element());
        let is_typed = types.contains(&element)
            && product.weights.element() == element
            && [element, ElementType::F32].contains(&result)
            && product.bias.iter().all(|bias| bias.element() == result);
        if !is_typed {
            return Ok(None);
        }
        product.check(op)?;
        let regrouped = match op {
            FusedOp::Dot(dimensions) => product.as_matrices(dimensions),
            FusedOp::Convolution(dimensions) => {
                let ((groups, batch_groups), windows) = (dimensions.groups(), dimensions.windows());
                let is_plain = |window: &Window| {
                    window.padding.0.min(window.padding.1) >= 0 && window.input_dilation == 1 && !window.reversed
                };
                product.form = Form::Convolution { windows, groups };
                (batch_groups == 1 && windows.iter().all(is_plain))
                    .then(|| product.regroup(dimensions.roles().map(singly)))
                    .flatten()
            }
            _ => None,
        };
        Ok(regrouped.map(|()| product))
    }

    /// Walks back from the result through the epilogue. The operands keep their own dimensions.
    fn recognise(subgraph: &'a Subgraph) -> Option<(Self, &'a FusedOp)> {
        let ([(last, result)], nodes) = (subgraph.results(), subgraph.nodes()) else { return None };
        let operand = |node: &FusedNode, index: usize| &nodes[node.operands()[index]];
        let op_of =
            |node: &'a FusedNode| (node.shape() == result.shape() && !node.shape().is_empty()).then(|| node.op());
        let (mut node, mut bias, mut scale) = (&nodes[*last], None, None);
        let relu = *op_of(node)? == FusedOp::Relu;
        if relu {
            node = operand(node, 0);
        }
        if *op_of(node)? == FusedOp::Add {
            let side = usize::from(matches!(operand(node, 1).op(), FusedOp::Argument(_)));
            bias = Some(Operand::of_argument(operand(node, side))?);
            node = operand(node, 1 - side);
        }
        if let FusedOp::Scale(factor) = *op_of(node)? {
            scale = Some(factor as f32);
            node = operand(node, 0);
        }
        let op = op_of(node).filter(|op| matches!(op, FusedOp::Dot(_) | FusedOp::Convolution(_)))?;
        let (input, weights) = (Operand::of_argument(operand(node, 0))?, Operand::of_argument(operand(node, 1))?);
        let (output, cost) = (Operand::new(result, None), Duration::ZERO);
        Some((Self { form: Form::Dot, input, weights, output, scale, bias, relu, cost }, op))
    }

    /// Has the runtime's own thunk check the shapes and estimate the cost, and spreads the bias over the output.
    fn check(&mut self, op: &FusedOp) -> Result<(), Error> {
        let (input, weights, output) = (self.input.buffer, self.weights.buffer, self.output.buffer);
        let mut own = ThunkSequence::new();
        match op {
            FusedOp::Dot(dimensions) => own.push("dot", thunk::dot(input, weights, output, dimensions.clone())?),
            FusedOp::Convolution(dimensions) => {
                own.push("convolution", thunk::convolution(input, weights, output, dimensions)?)
            }
            _ => &mut own,
        };
        self.cost = own.iter().filter_map(|thunk| thunk.cost()).sum();
        let Some(bias) = &mut self.bias else { return Ok(()) };
        let fits = |(from, to): (&Axis, &Axis)| from.len == to.len || from.len == 1;
        if bias.axes.len() != self.output.axes.len() || !bias.axes.iter().zip(&self.output.axes).all(fits) {
            let message = format!("{} cannot be added to {}", bias.buffer.shape(), output.shape());
            return Err(Error::new(ErrorKind::Thunk, message));
        }
        bias.axes.iter_mut().zip(&self.output.axes).for_each(|(from, to)| from.len = to.len);
        Ok(())
    }

    fn regroup(&mut self, [input, weights, output]: [Vec<Vec<usize>>; 3]) -> Option<()> {
        self.input.regroup(&input)?;
        self.weights.regroup(&weights)?;
        self.bias.iter_mut().chain([&mut self.output]).try_for_each(|operand| operand.regroup(&output))
    }

    fn as_matrices(&mut self, dimensions: &DotDimensions) -> Option<()> {
        let (batched, contracted) = (dimensions.batched(), dimensions.contracted());
        let [rows, columns] = [(0, &self.input), (1, &self.weights)].map(|(side, operand)| {
            let is_free =
                |dimension: &usize| !batched[side].contains(dimension) && !contracted[side].contains(dimension);
            (0..operand.axes.len()).filter(is_free).collect::<Vec<_>>()
        });
        let (batch, end_of_rows) = (batched[0].len(), batched[0].len() + rows.len());
        let result: Vec<_> = (0..self.output.axes.len()).collect();
        let groups = |batch: &[usize], first: &[usize], second: &[usize]| {
            [singly(batch), vec![first.to_vec(), second.to_vec()]].concat()
        };
        self.regroup([
            groups(batched[0], &rows, contracted[0]),
            groups(batched[1], contracted[1], &columns),
            groups(&result[..batch], &result[batch..end_of_rows], &result[end_of_rows..]),
        ])?;

        // Both vendors write by rows and pack the right operand, so the transposed product may suit them better.
        let [m, n] = [self.output.axes[batch], self.output.axes[batch + 1]];
        let only_left_is_constant = self.input.constant.is_some() && self.weights.constant.is_none();
        if if m.len > 1 && n.len > 1 { m.stride < n.stride } else { only_left_is_constant } {
            std::mem::swap(&mut self.input, &mut self.weights);
            let operands = [&mut self.input, &mut self.weights, &mut self.output].into_iter().chain(&mut self.bias);
            operands.for_each(|operand| operand.axes.swap(batch, batch + 1));
        }
        Some(())
    }

    /// The axis of the output that the weights' columns or filters give.
    pub(crate) fn channel_axis(&self) -> usize {
        if matches!(self.form, Form::Dot) { self.output.axes.len() - 1 } else { 1 }
    }

    /// The axes of the output, with the channels last.
    pub(crate) fn channels_last(&self) -> impl DoubleEndedIterator<Item = usize> + Clone + use<> {
        let channels = self.channel_axis();
        (0..self.output.axes.len()).filter(move |&axis| axis != channels).chain([channels])
    }

    /// Whether a bias has one element for each channel.
    pub(crate) fn is_by_channel(&self, bias: &Operand<'_>) -> bool {
        let channels = self.channel_axis();
        bias.axes.iter().enumerate().all(|(at, axis)| (axis.stride != 0) == (at == channels && axis.len > 1))
    }
}

fn singly(dimensions: &[usize]) -> Vec<Vec<usize>> {
    dimensions.iter().map(|&dimension| vec![dimension]).collect()
}
