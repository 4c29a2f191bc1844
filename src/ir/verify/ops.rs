//! The rules of each op. The specification's constraints are the source.

use smallvec::SmallVec;

use super::{Result, are_dimensions, indexing, library, list};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Function, Instruction, Module, Op, Value, ensure};
use crate::ops::WindowDimension;
use crate::tensor::{Dims, ElementType, Shape};

/// Strides, dilations and padding are at most this, so that index arithmetic cannot overflow.
pub(super) const MAX_STEP: usize = 1 << 31;

type Shapes<'a> = SmallVec<[&'a Shape; 4]>;

/// An instruction's shapes.
pub(super) struct InstructionShapes<'a> {
    function: &'a Function,
    regions: &'a [Block],
    pub operands: Shapes<'a>,
    pub results: Shapes<'a>,
}

fn shapes<'a>(function: &'a Function, values: &[Value]) -> Shapes<'a> {
    values.iter().map(|&value| function.shape(value)).collect()
}

pub(super) fn check(module: &Module, function: &Function, instruction: &Instruction) -> Result {
    let (operands, results) = (shapes(function, &instruction.operands), shapes(function, &instruction.results));
    let shapes = InstructionShapes { function, regions: &instruction.regions, operands, results };
    shapes.check(module, &instruction.op).map_err(|fault| {
        let (name, operands, results) = (instruction.op.name(), list(shapes.operands), list(shapes.results));
        Diagnostic::at(
            &instruction.place,
            format!("`{name}` of ({operands}) -> ({results}) is invalid: {}", fault.message),
        )
    })
}

impl<'a> InstructionShapes<'a> {
    pub fn operands<const N: usize>(&self) -> Result<[&'a Shape; N]> {
        self.operands[..].try_into().map_err(|_| Diagnostic::new(format!("it takes {N} operands")))
    }

    /// Checks that there is one result, of this shape.
    pub fn gives(&self, element: ElementType, dims: &[usize]) -> Result {
        let result = self.result()?;
        if result.element_type() != element || result.dims() != dims {
            return Err(Diagnostic::new(format!("the result should be {}", Shape::new(element, dims)?)));
        }
        Ok(())
    }

    pub fn gives_all(&self, expected: &[Shape]) -> Result {
        ensure!(self.results.iter().copied().eq(expected), "the results should be ({})", list(expected));
        Ok(())
    }

    pub fn result(&self) -> Result<&'a Shape> {
        ensure!(self.results.len() == 1, "it has one result");
        Ok(self.results[0])
    }

    /// The only operand and the only result, which have one element type.
    fn moves(&self) -> Result<(&'a [usize], &'a [usize])> {
        let ([operand], result) = (self.operands()?, self.result()?);
        self.gives(operand.element_type(), result.dims())?;
        Ok((operand.dims(), result.dims()))
    }

    /// The shape that all `N` operands share.
    fn alike<const N: usize>(&self) -> Result<&'a Shape> {
        let operands = self.operands::<N>()?;
        ensure!(operands.iter().all(|&operand| operand == operands[0]), "the operands must have one type and shape");
        Ok(operands[0])
    }

    fn maps(&self, operand: &Shape, element: Option<ElementType>) -> Result {
        let refusal = || Diagnostic::new(format!("it is not defined on {}", operand.element_type()));
        self.gives(element.ok_or_else(refusal)?, operand.dims())
    }

    pub fn region<'s>(
        &self,
        index: usize,
        parameters: impl IntoIterator<Item = &'s Shape, IntoIter: Clone>,
        results: impl IntoIterator<Item = &'s Shape, IntoIter: Clone>,
    ) -> Result {
        let (region, parameters, results) = (&self.regions[index], parameters.into_iter(), results.into_iter());
        let (takes, returns) = (shapes(self.function, &region.parameters), shapes(self.function, &region.results));
        ensure!(
            parameters.clone().eq(takes.clone()),
            "region {index} should take ({}), not ({})",
            list(parameters),
            list(takes)
        );
        ensure!(
            results.clone().eq(returns.clone()),
            "region {index} should return ({}), not ({})",
            list(results),
            list(returns)
        );
        Ok(())
    }

    /// Checks a region that combines two sets of elements of `inputs` into one.
    pub fn combiner(&self, index: usize, inputs: &[&Shape]) -> Result {
        let scalars: Vec<Shape> = inputs.iter().map(|input| Shape::scalar(input.element_type())).collect();
        self.region(index, scalars.iter().chain(&scalars), &scalars)
    }

    fn check(&self, module: &Module, op: &Op) -> Result {
        let regions = match op {
            Op::Scatter(_) | Op::Reduce { .. } | Op::ReduceWindow(_) | Op::Sort { .. } | Op::For { .. } => 1,
            Op::SelectAndScatter(_) | Op::While => 2,
            Op::Case => self.regions.len().max(1),
            _ => 0,
        };
        ensure!(self.regions.len() == regions, "it takes {regions} regions, not {}", self.regions.len());
        match op {
            Op::Constant(tensor) => {
                let ([], result) = (self.operands()?, self.result()?);
                let data = tensor.shape();
                self.gives(data.element_type(), if data.rank() == 0 { result.dims() } else { data.dims() })
            }
            Op::Iota { dimension } => {
                let ([], result) = (self.operands()?, self.result()?);
                ensure!(*dimension < result.rank(), "the result has no dimension {dimension}");
                self.maps(result, Some(result.element_type()).filter(|&element| element != ElementType::Bool))
            }
            Op::Unary(op) => self.alike::<1>().and_then(|x| self.maps(x, op.result_type(x.element_type()))),
            Op::Binary(op) => self.alike::<2>().and_then(|x| self.maps(x, op.result_type(x.element_type()))),
            Op::Compare(_) => self.maps(self.alike::<2>()?, Some(ElementType::Bool)),
            Op::Select => {
                let [predicate, on_true, on_false] = self.operands()?;
                ensure!(on_true == on_false, "the two choices must have one type and shape");
                ensure!(
                    *predicate == on_true.with_element(ElementType::Bool),
                    "the predicate must be bool, of their shape"
                );
                self.maps(on_true, Some(on_true.element_type()))
            }
            Op::MultiplyAdd(_) => self.alike::<3>().and_then(|x| {
                self.maps(x, Some(x.element_type()).filter(|e| matches!(e, ElementType::F32 | ElementType::F64)))
            }),
            Op::Fma => self.alike::<3>().and_then(|x| self.maps(x, Some(x.element_type()).filter(|e| e.is_float()))),
            Op::Convert => self.maps(self.alike::<1>()?, Some(self.result()?.element_type())),
            Op::ReducePrecision { exponent_bits, .. } => {
                ensure!(*exponent_bits >= 1, "it needs an exponent bit");
                self.alike::<1>().and_then(|x| self.maps(x, Some(x.element_type()).filter(|e| e.is_float())))
            }
            Op::Barrier => self.alike::<1>().and_then(|x| self.maps(x, Some(x.element_type()))),
            Op::Bitcast => self.bitcast(),
            Op::Broadcast { dimensions } => {
                let (from, to) = self.moves()?;
                let placed = dimensions.len() == from.len() && are_dimensions(dimensions, to.len());
                ensure!(placed, "{dimensions:?} must give each dimension of the operand its own place in the result");
                let fits = from.iter().zip(dimensions).all(|(&len, &dimension)| len == 1 || len == to[dimension]);
                ensure!(fits, "only a dimension of size 1 can change its size");
                Ok(())
            }
            Op::Reshape => {
                self.moves()?;
                ensure!(self.operands[0].len() == self.results[0].len(), "the number of elements must not change");
                Ok(())
            }
            Op::Transpose { permutation } => {
                let (from, _) = self.moves()?;
                let permutes = permutation.len() == from.len() && are_dimensions(permutation, from.len());
                ensure!(permutes, "{permutation:?} is not a permutation of the dimensions");
                self.gives(self.operands[0].element_type(), &permutation.iter().map(|&d| from[d]).collect::<Dims>())
            }
            Op::Reverse { dimensions } => {
                let (from, _) = self.moves()?;
                ensure!(are_dimensions(dimensions, from.len()), "{dimensions:?} are not distinct dimensions");
                self.gives(self.operands[0].element_type(), from)
            }
            Op::Slice { starts, strides } => self.slice(starts, strides),
            Op::DynamicSlice => self.dynamic_window(1, self.result()?),
            Op::DynamicUpdateSlice => {
                ensure!(self.operands.len() >= 2, "it takes an operand and an update");
                self.dynamic_window(2, self.operands[1])?;
                self.gives(self.operands[0].element_type(), self.operands[0].dims())
            }
            Op::Concatenate { dimension } => self.concatenate(*dimension),
            Op::Pad { low, interior } => {
                let ([operand, fill], result) = (self.operands()?, self.result()?);
                ensure!(
                    *fill == Shape::scalar(operand.element_type()),
                    "the padding value must be one element of the operand's type"
                );
                let ranks = [low.len(), interior.len(), result.rank()];
                ensure!(ranks == [operand.rank(); 3], "the padding and the result must have the operand's rank");
                let steps = low.iter().map(|low| low.unsigned_abs()).chain(interior.iter().map(|&gap| gap as u64));
                ensure!(steps.into_iter().all(|step| step <= MAX_STEP as u64), "the padding is too large");
                self.gives(operand.element_type(), result.dims())
            }
            Op::Gather(gather) => indexing::gather(self, gather),
            Op::Scatter(scatter) => indexing::scatter(self, scatter),
            Op::Reduce { dimensions } => {
                let from = self.reduced_inputs()?;
                ensure!(are_dimensions(dimensions, from.len()), "{dimensions:?} are not distinct dimensions");
                self.gives_each(&(0..from.len()).filter(|d| !dimensions.contains(d)).map(|d| from[d]).collect::<Dims>())
            }
            Op::ReduceWindow(window) => {
                ensure!(window.iter().all(|w| w.size > 0), "the window must not be empty");
                self.gives_each(&window_counts(self.reduced_inputs()?, window)?)
            }
            Op::SelectAndScatter(window) => self.select_and_scatter(window),
            Op::Dot(dimensions) => library::dot(self, dimensions),
            Op::Convolution(dimensions) => library::convolution(self, dimensions),
            Op::Sort { dimension, .. } => self.sort(*dimension),
            Op::Library(op) => library::call(self, op),
            Op::While => {
                let carried = self.operands.iter().copied();
                ensure!(self.operands == self.results, "the results must be like the operands");
                self.region(0, carried.clone(), &[Shape::scalar(ElementType::Bool)])?;
                self.region(1, carried.clone(), carried)
            }
            Op::For { trips } => {
                let carried = self.operands.iter().copied();
                ensure!(self.operands == self.results, "the results must be like the operands");
                let with_counter =
                    |element| self.region(0, carried.clone().chain([&Shape::scalar(element)]), carried.clone());
                if i32::try_from(*trips).is_ok() && with_counter(ElementType::I32).is_ok() {
                    return Ok(());
                }
                ensure!(i64::try_from(*trips).is_ok(), "{trips} trips cannot be counted");
                with_counter(ElementType::I64)
            }
            Op::Case => {
                let [selector] = self.operands()?;
                let is_predicate = *selector == Shape::scalar(ElementType::Bool) && regions == 2;
                let is_index = *selector == Shape::scalar(ElementType::I32);
                ensure!(is_predicate || is_index, "it takes an i32[], or a bool[] and two regions");
                (0..regions).try_for_each(|index| self.region(index, &[], self.results.iter().copied()))
            }
            Op::Call(id) => {
                let callee =
                    module.functions.get(id.index()).ok_or_else(|| Diagnostic::new("there is no such function"))?;
                let (takes, returns) = (shapes(callee, &callee.body.parameters), shapes(callee, &callee.body.results));
                let fits = takes == self.operands && returns == self.results;
                ensure!(fits, "`{}` is ({}) -> ({})", callee.name, list(takes), list(returns));
                Ok(())
            }
            Op::External { op, .. } => library::external(self, op, module.devices),
            Op::Callback { .. } | Op::Fail { .. } => Ok(()),
        }
    }

    fn bitcast(&self) -> Result {
        let ([operand], result) = (self.operands()?, self.result()?);
        let size = |shape: &Shape| shape.element_type().size();
        let (narrow, wide) = if size(operand) < size(result) { (operand, result) } else { (result, operand) };
        let is_bool = |shape: &Shape| shape.element_type() == ElementType::Bool;
        ensure!(is_bool(operand) == is_bool(result), "the bits of a bool cannot be viewed as another type: convert it");
        let extra = Some(size(wide) / size(narrow)).filter(|&ratio| ratio > 1);
        let fits = narrow.dims().iter().copied().eq(wide.dims().iter().copied().chain(extra));
        ensure!(fits, "the dimensions must be equal, but for a last one that makes up for a narrower type");
        Ok(())
    }

    fn slice(&self, starts: &[usize], strides: &[usize]) -> Result {
        let (from, to) = self.moves()?;
        ensure!([starts.len(), strides.len(), to.len()] == [from.len(); 3], "it needs one range for each dimension");
        for dimension in 0..from.len() {
            let (start, stride) = (starts[dimension] as u128, strides[dimension] as u128);
            ensure!((1..=MAX_STEP as u128).contains(&stride), "the stride of dimension {dimension} is out of range");
            let end = to[dimension].checked_sub(1).map_or(start, |last| start + last as u128 * stride + 1);
            ensure!(end <= from[dimension] as u128, "the range of dimension {dimension} passes the end of the operand");
        }
        Ok(())
    }

    /// Checks a window of the first operand, whose start is in the operands from `first_index` on.
    fn dynamic_window(&self, first_index: usize, window: &Shape) -> Result {
        let count = self.operands.first().map(|operand| first_index + operand.rank());
        ensure!(count == Some(self.operands.len()), "it takes one start index for each dimension");
        let (operand, indices) = (self.operands[0], &self.operands[first_index..]);
        let is_index = |index: &&Shape| index.rank() == 0 && index.element_type().is_integer() && *index == indices[0];
        ensure!(indices.iter().all(is_index), "the start indices must be integer scalars of one type");
        let fits = window.rank() == operand.rank() && window.dims().iter().zip(operand.dims()).all(|(a, b)| a <= b);
        ensure!(fits && window.element_type() == operand.element_type(), "{window} is not a part of {operand}");
        Ok(())
    }

    fn concatenate(&self, dimension: usize) -> Result {
        let result = self.result()?;
        ensure!(
            dimension < result.rank() && !self.operands.is_empty(),
            "it needs operands with a dimension {dimension}"
        );
        let mut dims = Dims::from_slice(result.dims());
        let mut total = 0usize;
        for operand in &self.operands {
            dims[dimension] = operand.dims().get(dimension).copied().unwrap_or(0);
            let fits = operand.dims() == &dims[..] && operand.element_type() == result.element_type();
            ensure!(fits, "the operands and the result may differ only in dimension {dimension}");
            total = total.saturating_add(dims[dimension]);
        }
        dims[dimension] = total;
        self.gives(result.element_type(), &dims)
    }

    /// Checks the inputs, initial values and region of a reduction, and returns the inputs' dimensions.
    fn reduced_inputs(&self) -> Result<&'a [usize]> {
        let count = self.results.len();
        ensure!(
            count > 0 && self.operands.len() == 2 * count,
            "it takes an input and an initial value for each result"
        );
        let (inputs, initial) = self.operands.split_at(count);
        for (input, &initial) in inputs.iter().zip(initial) {
            ensure!(input.dims() == inputs[0].dims(), "the inputs must have equal dimensions");
            ensure!(
                *initial == Shape::scalar(input.element_type()),
                "each initial value must be one element of its input's type"
            );
        }
        self.combiner(0, inputs)?;
        Ok(inputs[0].dims())
    }

    /// Checks that each result has `dims`, and the type of the operand in its position.
    pub fn gives_each(&self, dims: &[usize]) -> Result {
        let expected =
            self.operands[..self.results.len()].iter().map(|operand| Shape::new(operand.element_type(), dims));
        self.gives_all(&expected.collect::<std::result::Result<Vec<_>, _>>()?)
    }

    fn select_and_scatter(&self, window: &[WindowDimension]) -> Result {
        let [operand, source, initial] = self.operands()?;
        let plain = window.iter().all(|w| w.size > 0 && w.input_dilation == 1 && w.window_dilation == 1);
        let counts = window_counts(operand.dims(), window)?;
        ensure!(
            plain && source.dims() == &counts[..],
            "the source must have an element for each of {counts:?} plain windows"
        );
        ensure!(
            *initial == Shape::scalar(source.element_type()),
            "the initial value must be one element of the source's type"
        );
        self.region(0, [&Shape::scalar(operand.element_type()); 2], &[Shape::scalar(ElementType::Bool)])?;
        self.combiner(1, &[source])?;
        self.gives(source.element_type(), operand.dims())
    }

    fn sort(&self, dimension: usize) -> Result {
        crate::ops::sort::check(&self.operands, dimension)?;
        ensure!(self.operands == self.results, "the results must be like the operands");
        let pairs = self.operands.iter().flat_map(|operand| [operand.element_type(); 2].map(Shape::scalar));
        self.region(0, &pairs.collect::<Vec<_>>(), &[Shape::scalar(ElementType::Bool)])
    }
}

/// How many positions a window has along each of `dims`.
pub(super) fn window_counts(dims: &[usize], window: &[WindowDimension]) -> Result<Dims> {
    ensure!(window.len() == dims.len(), "the window must have {} dimensions", dims.len());
    check_window_size(dims, window)?;
    dims.iter().zip(window).map(|(&len, window)| window.positions(len)).collect()
}

/// Keeps a window over these dimensions small enough that the index arithmetic of a nest cannot overflow.
pub(super) fn check_window_size(dims: &[usize], window: &[WindowDimension]) -> Result {
    for (&len, window) in dims.iter().zip(window) {
        let steps = [window.size, window.stride, window.input_dilation, window.window_dilation];
        let (low, high) = window.padding;
        let largest = steps.iter().map(|&step| step as u64).chain([low.unsigned_abs(), high.unsigned_abs()]).max();
        ensure!(largest <= Some(MAX_STEP as u64), "a size, stride, dilation or padding of the window is too large");
        ensure!(window.padded_len(len) < 1 << 56, "the dilated input is too large");
    }
    Ok(())
}
