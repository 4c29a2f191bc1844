//! Programs of one fused product, on any library. The benchmark of the vendors uses them too.

use thunkrt::tensor::{ElementType, Shape, Tensor};
use thunkrt::thunk::{ConvolutionDimensions, DotDimensions, FusedOp, Library, Subgraph, ThunkSequence, Window};
use thunkrt::{Error, Executable, Pool, Runner};

#[derive(Clone, Debug)]
pub struct Case {
    pub op: FusedOp,
    /// That of the operands. The result is `f32`.
    pub element: ElementType,
    /// Those of the two operands and of the result.
    pub dims: [Vec<usize>; 3],
    /// Which of those three have their dimensions in memory in reverse.
    pub reversed: [bool; 3],
    /// The operand that is a constant, as any bias then is.
    pub constant: Option<usize>,
    pub scale: Option<f64>,
    pub bias: Option<Vec<usize>>,
    pub relu: bool,
}

impl Case {
    pub fn new(op: FusedOp, dims: [&[usize]; 3]) -> Self {
        let (element, dims) = (ElementType::F32, dims.map(<[usize]>::to_vec));
        Self { op, element, dims, reversed: [false; 3], constant: Some(1), scale: None, bias: None, relu: false }
    }

    pub fn dot([m, n, k]: [usize; 3]) -> Self {
        Self::new(FusedOp::Dot(DotDimensions::new().contract(1, 0)), [&[m, k], &[k, n], &[m, n]])
    }

    /// `input` is the batch, the space and the features, and `kernel` the window and the filters.
    pub fn convolution(input: &[usize], kernel: &[usize], windows: &[Window], groups: usize) -> Self {
        let space = windows.len();
        let image: Vec<_> = [0, space + 1].into_iter().chain(1..=space).collect();
        let roles: Vec<_> = [space + 1, space].into_iter().chain(0..space).collect();
        let positions = windows.iter().zip(&input[1..]).zip(kernel).map(|((window, &len), &size)| {
            let padded = len + (window.padding.0 + window.padding.1) as usize;
            (padded - (size - 1) * window.kernel_dilation - 1) / window.stride + 1
        });
        let output: Vec<_> = [input[0]].into_iter().chain(positions).chain([kernel[space]]).collect();
        let weights = [&kernel[..space], &[input[space + 1] / groups, kernel[space]]].concat();
        let dimensions =
            ConvolutionDimensions::new(&image, &roles, &image).with_windows(windows).with_groups(groups, 1);
        Self::new(FusedOp::Convolution(dimensions), [input, &weights, &output])
    }

    /// With a bias along the last dimension, and a ReLU.
    pub fn layer(self) -> Self {
        let mut bias = vec![1; self.dims[2].len() - 1];
        bias.extend(self.dims[2].last());
        Self { bias: Some(bias), relu: true, ..self }
    }

    /// A runner whose inputs are set, or `None` if the library does not claim the product.
    pub fn runner(&self, library: &impl Library, pool: &Pool) -> Result<Option<Runner>, Error> {
        let (mut program, mut subgraph, mut inputs) = (Executable::builder("product"), Subgraph::new(), Vec::new());
        let layout =
            |rank: usize, reversed: bool| Vec::from_iter((0..rank).map(|at| if reversed { at } else { rank - 1 - at }));
        let shape = Shape::new(ElementType::F32, &self.dims[2])?;
        let output = program.output("result", shape.clone()).with_layout(&layout(shape.rank(), self.reversed[2]))?;
        let mut argument = |subgraph: &mut Subgraph, element, dims: &[usize], reversed, is_constant| {
            let values = values(Shape::new(element, dims)?)?;
            let buffer = if is_constant {
                program.constant(values)
            } else {
                inputs.push(values.clone());
                program.input(&format!("input {}", inputs.len()), values.shape().clone())
            };
            subgraph.argument(program.allocations(), &buffer.with_layout(&layout(dims.len(), reversed))?)
        };
        let lhs = argument(&mut subgraph, self.element, &self.dims[0], self.reversed[0], self.constant == Some(0))?;
        let rhs = argument(&mut subgraph, self.element, &self.dims[1], self.reversed[1], self.constant == Some(1))?;
        let mut value = subgraph.apply(self.op.clone(), &[lhs, rhs], shape.clone())?;
        if let Some(scale) = self.scale {
            value = subgraph.apply(FusedOp::Scale(scale), &[value], shape.clone())?;
        }
        if let Some(dims) = &self.bias {
            let bias = argument(&mut subgraph, ElementType::F32, dims, false, self.constant.is_some())?;
            value = subgraph.apply(FusedOp::Add, &[value, bias], shape.clone())?;
        }
        if self.relu {
            value = subgraph.apply(FusedOp::Relu, &[value], shape)?;
        }
        subgraph.result(value, &output)?;
        let Some(fusion) = library.claim(&subgraph)? else { return Ok(None) };
        let mut thunks = ThunkSequence::new();
        thunks.push("product", fusion);
        let mut runner = program.build(thunks)?.runner(pool)?;
        runner.set_inputs(&inputs)?;
        Ok(Some(runner))
    }
}

/// Small whole numbers of `f32` or `bf16`, so that sums are exact in any order.
fn values(shape: Shape) -> Result<Tensor, Error> {
    let (size, seed, mut tensor) = (shape.element_type().size(), shape.len(), Tensor::zeros(shape)?);
    for (at, bytes) in tensor.bytes_mut().chunks_exact_mut(size).enumerate() {
        let value = ((at + seed) * 7919 % 257 % 9) as f32 - 4.0;
        bytes.copy_from_slice(&value.to_le_bytes()[4 - size..]);
    }
    Ok(tensor)
}
