//! A computation written in Rust.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Block, Emitter, FunctionId, Module, Op, Parameter, Value, Values, expand, verify};
use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::ops::{Convention, Devices, External};
use crate::stack::{Deep, with_room};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, Shape, Tensor, UnaryOp};

/// A verified computation. It converts into a [`Program`](crate::Program), to be compiled.
#[derive(Clone, Debug)]
pub struct Computation(pub(crate) Deep<Module>);

/// A tensor in a computation that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    builder: usize,
    /// `None` if it could not be made.
    value: Option<Value>,
}

/// Writes a computation one operation at a time. Each means what StableHLO says it does.
///
/// An element-wise operation broadcasts a scalar operand, and no other. Mistakes are kept until [`Self::build`], which
/// gives the line of Rust that made each.
///
/// ```
/// use thunkrt::compile::ComputationBuilder;
/// use thunkrt::tensor::{ElementType, Shape, Tensor};
/// use thunkrt::{CompileOptions, Pool, Program};
///
/// let mut builder = ComputationBuilder::new("layer");
/// let x = builder.input("x", Shape::new(ElementType::F32, &[2])?);
/// let weights = builder.constant(Tensor::from_slice(&[2, 2], &[1.0f32, 2.0, 3.0, -4.0])?);
/// let (product, zero) = (builder.matmul(weights, x), builder.scalar(ElementType::F32, 0.0));
/// let y = builder.maximum(product, zero);
/// let executable = Program::from(builder.build(&[("y", y)])?).compile(&CompileOptions::new())?;
///
/// let mut runner = executable.runner(&Pool::builder().threads(1).build()?)?;
/// runner.input_mut::<f32>("x")?.copy_from_slice(&[1.0, 1.0]);
/// runner.run()?;
/// assert_eq!(runner.output::<f32>("y")?, [3.0, 0.0]);
/// # Ok::<(), thunkrt::Error>(())
/// ```
pub struct ComputationBuilder {
    id: usize,
    name: String,
    emitter: Deep<Emitter>,
    parameters: Vec<(Value, Parameter)>,
    faults: Vec<Diagnostic>,
}

impl std::fmt::Debug for ComputationBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ComputationBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}

type Emitted<T> = Result<T, Diagnostic>;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, x: Operand) -> Operand {
            self.emit(&[x], |emitter, x| Ok(emitter.unary(UnaryOp::$op, x[0])))
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident => $emit:ident($op:expr),)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, x: Operand, y: Operand) -> Operand {
            self.emit(&[x, y], |emitter, pair| {
                let pair = expand::broadcast::scalars(emitter, pair)?;
                Ok(emitter.$emit($op, pair[0], pair[1]))
            })
        }
    )*};
}

impl ComputationBuilder {
    /// Starts an empty computation.
    pub fn new(name: &str) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        // Relaxed: the number only has to be unique.
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self {
            id,
            name: name.to_owned(),
            emitter: Deep::new(Emitter::default()),
            parameters: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Adds the next input.
    pub fn input(&mut self, name: &str, shape: Shape) -> Operand {
        let value = self.emitter.parameter(shape);
        self.parameters.push((value, Parameter { name: Some(name.to_owned()), donation: None }));
        self.operand(Some(value))
    }

    /// The shape of an operand, unless the operation that made it was a mistake.
    pub fn shape(&self, operand: Operand) -> Option<&Shape> {
        operand.value.filter(|_| operand.builder == self.id).map(|value| self.emitter.shape(value))
    }

    /// A tensor that is part of the computation.
    #[track_caller]
    pub fn constant(&mut self, tensor: impl Into<Arc<Tensor>>) -> Operand {
        let tensor = tensor.into();
        self.emit(&[], |emitter, _| Ok(emitter.one(Op::Constant(tensor.clone()), &[], tensor.shape().clone())))
    }

    /// One element, converted to `element`.
    #[track_caller]
    pub fn scalar(&mut self, element: ElementType, value: f64) -> Operand {
        self.emit(&[], |emitter, _| emitter.splat(Scalar::from_float(element, value), &[]))
    }

    /// A tensor whose elements are their own positions along `dimension`.
    #[track_caller]
    pub fn iota(&mut self, shape: &Shape, dimension: usize) -> Operand {
        self.emit(&[], |emitter, _| emitter.iota(shape.element_type(), shape.dims(), dimension))
    }

    unary! {
        /// `|x|`.
        abs => Abs,
        /// `-x`.
        negate => Negate,
        /// The square root.
        sqrt => Sqrt,
        /// The exponential.
        exp => Exp,
        /// The natural logarithm.
        log => Log,
        /// The sine.
        sin => Sin,
        /// The cosine.
        cos => Cos,
        /// The hyperbolic tangent.
        tanh => Tanh,
    }

    binary! {
        /// `x + y`.
        add => binary(BinaryOp::Add),
        /// `x - y`.
        subtract => binary(BinaryOp::Subtract),
        /// `x * y`, element by element.
        multiply => binary(BinaryOp::Multiply),
        /// `x / y`.
        divide => binary(BinaryOp::Divide),
        /// `x` to the power `y`.
        power => binary(BinaryOp::Power),
        /// The greater, or NaN if either is.
        maximum => binary(BinaryOp::Maximum),
        /// The lesser, or NaN if either is.
        minimum => binary(BinaryOp::Minimum),
        /// Whether `x < y`.
        less => compare(Relation::Less),
        /// Whether `x == y`.
        equal => compare(Relation::Equal),
    }

    /// The element of `on_true` where `predicate` holds, and of `on_false` elsewhere.
    #[track_caller]
    pub fn select(&mut self, predicate: Operand, on_true: Operand, on_false: Operand) -> Operand {
        self.emit(&[predicate, on_true, on_false], |emitter, x| {
            expand::broadcast::scalars(emitter, x).map(|x| emitter.select(x[0], x[1], x[2]))
        })
    }

    /// The same values in another type.
    #[track_caller]
    pub fn convert(&mut self, x: Operand, element: ElementType) -> Operand {
        self.emit(&[x], |emitter, x| Ok(emitter.convert(x[0], element)))
    }

    /// The same elements, in row-major order, with other dimensions.
    #[track_caller]
    pub fn reshape(&mut self, x: Operand, dims: &[usize]) -> Operand {
        self.emit(&[x], |emitter, x| emitter.reshape(x[0], dims))
    }

    /// Repeats `x` to fill `dims`. Its dimension `i` becomes dimension `places[i]`.
    #[track_caller]
    pub fn broadcast(&mut self, x: Operand, dims: &[usize], places: &[usize]) -> Operand {
        self.emit(&[x], |emitter, x| emitter.broadcast(x[0], dims, places))
    }

    /// Dimension `i` of the result is dimension `permutation[i]` of `x`.
    #[track_caller]
    pub fn transpose(&mut self, x: Operand, permutation: &[usize]) -> Operand {
        self.emit(&[x], |emitter, x| emitter.transpose(x[0], permutation))
    }

    /// A range of one dimension.
    #[track_caller]
    pub fn slice(&mut self, x: Operand, dimension: usize, range: std::ops::Range<usize>) -> Operand {
        self.emit(&[x], |emitter, x| emitter.narrow(x[0], dimension, range.start, range.len()))
    }

    /// Joins tensors along a dimension.
    #[track_caller]
    pub fn concatenate(&mut self, parts: &[Operand], dimension: usize) -> Operand {
        self.emit(parts, |emitter, parts| emitter.concatenate(parts, dimension))
    }

    /// Sums products over the last dimension of `x` and the first of `y`.
    #[track_caller]
    pub fn matmul(&mut self, x: Operand, y: Operand) -> Operand {
        self.emit(&[x, y], |emitter, pair| expand::linalg::matmul(emitter, pair[0], pair[1]))
    }

    /// The sum over some dimensions.
    #[track_caller]
    pub fn reduce_sum(&mut self, x: Operand, dimensions: &[usize]) -> Operand {
        self.emit(&[x], |emitter, x| emitter.reduce(BinaryOp::Add, x[0], dimensions))
    }

    /// The maximum over some dimensions.
    #[track_caller]
    pub fn reduce_max(&mut self, x: Operand, dimensions: &[usize]) -> Operand {
        self.emit(&[x], |emitter, x| emitter.reduce(BinaryOp::Maximum, x[0], dimensions))
    }

    /// Calls the handler that is registered under `target`. It is taken to have no side effects.
    #[track_caller]
    pub fn custom_call(&mut self, target: &str, operands: &[Operand], results: &[Shape]) -> Vec<Operand> {
        let convention = Some(Convention::row_major(operands.len(), results.len()));
        let op = Box::new(External::CustomCall { target: target.to_owned(), attributes: Vec::new(), convention });
        self.emit_several(operands, results.len(), |emitter, operands| {
            Ok(emitter.push(Op::External { op, ordered: false }, operands, results.iter().cloned(), Vec::new()))
        })
    }

    /// Replaces `state` with what `body` makes of it, for as long as `condition` gives a true scalar.
    /// Each closure is called once, and may use any operand made before the loop.
    #[track_caller]
    pub fn while_loop(
        &mut self,
        state: &[Operand],
        condition: impl FnOnce(&mut Self, &[Operand]) -> Operand,
        body: impl FnOnce(&mut Self, &[Operand]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let regions =
            vec![self.region(state, |builder, state| vec![condition(builder, state)]), self.region(state, body)];
        self.emit_several(state, state.len(), |emitter, state| {
            let shapes: Vec<Shape> = state.iter().map(|&value| emitter.shape(value).clone()).collect();
            Ok(emitter.push(Op::While, state, shapes, regions))
        })
    }

    /// Runs only the branch that a scalar predicate chooses. Both must give results of the same shapes.
    #[track_caller]
    pub fn conditional(
        &mut self,
        predicate: Operand,
        on_true: impl FnOnce(&mut Self) -> Vec<Operand>,
        on_false: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let regions =
            vec![self.region(&[], |builder, _| on_true(builder)), self.region(&[], |builder, _| on_false(builder))];
        self.emit_several(&[predicate], regions[0].results.len(), |emitter, predicate| {
            let shapes: Vec<Shape> = regions[0].results.iter().map(|&value| emitter.shape(value).clone()).collect();
            Ok(emitter.push(Op::Case, predicate, shapes, regions))
        })
    }

    /// Finishes the computation, with these named outputs.
    ///
    /// # Errors
    ///
    /// If an operation was given operands that it does not take, or one from another builder or a finished loop.
    #[track_caller]
    pub fn build(mut self, outputs: &[(&str, Operand)]) -> Result<Computation, Error> {
        let (result_names, results): (_, Vec<_>) =
            outputs.iter().map(|&(name, operand)| (Some(name.to_owned()), operand)).unzip();
        let results = self.results(&results);
        if !self.faults.is_empty() {
            return Err(Error::program(None, self.faults));
        }
        let (values, parameters) = self.parameters.into_iter().unzip();
        let body = Block { parameters: values, instructions: self.emitter.close_block(0), results };
        let (functions, main, devices) =
            (vec![self.emitter.into_inner().finish("main", body)], FunctionId(0), Devices::default());
        let module = Deep::new(Module {
            name: self.name,
            functions,
            main,
            parameters,
            result_names,
            devices,
            warnings: Vec::new(),
        });
        with_room(|| verify(&module, &crate::Limits::widest()))
            .map(|()| Computation(module))
            .map_err(|faults| Error::program(None, faults))
    }

    fn operand(&self, value: Option<Value>) -> Operand {
        Operand { builder: self.id, value }
    }

    /// Notes the caller's place, and returns the values of operands, unless one is the result of a mistake.
    #[track_caller]
    fn values(&mut self, operands: &[Operand]) -> Option<Values> {
        self.emitter.place.source = Some(Location::caller().to_string().into());
        if operands.iter().any(|operand| operand.builder != self.id) {
            self.faults.push(Diagnostic::at(&self.emitter.place, "an operand comes from another builder"));
            return None;
        }
        operands.iter().map(|operand| operand.value).collect()
    }

    /// The values that a block returns. A scalar stands in for a mistake, which has been recorded.
    #[track_caller]
    fn results(&mut self, operands: &[Operand]) -> Vec<Value> {
        let stand_in = |builder: &mut Self| builder.emitter.parameter(Shape::scalar(ElementType::Bool));
        self.values(operands).map_or_else(|| vec![stand_in(self); operands.len()], Values::into_vec)
    }

    #[track_caller]
    fn region(&mut self, like: &[Operand], fill: impl FnOnce(&mut Self, &[Operand]) -> Vec<Operand>) -> Block {
        let parameter = |&operand| self.shape(operand).cloned().map(|shape| self.emitter.parameter(shape));
        let parameters: Vec<Option<Value>> = like.iter().map(parameter).collect();
        let (start, operands) =
            (self.emitter.open_block(), parameters.iter().map(|&value| self.operand(value)).collect::<Vec<_>>());
        let results = fill(self, &operands);
        let results = self.results(&results);
        Block {
            parameters: parameters.into_iter().flatten().collect(),
            instructions: self.emitter.close_block(start),
            results,
        }
    }

    #[track_caller]
    fn emit(&mut self, operands: &[Operand], emit: impl FnOnce(&mut Emitter, &[Value]) -> Emitted<Value>) -> Operand {
        self.emit_several(operands, 1, |emitter, values| {
            emit(emitter, values).map(|value| Values::from_slice(&[value]))
        })[0]
    }

    #[track_caller]
    fn emit_several(
        &mut self,
        operands: &[Operand],
        count: usize,
        emit: impl FnOnce(&mut Emitter, &[Value]) -> Emitted<Values>,
    ) -> Vec<Operand> {
        match self.values(operands).map(|values| emit(&mut self.emitter, &values)) {
            Some(Ok(results)) => return results.into_iter().map(|value| self.operand(Some(value))).collect(),
            Some(Err(fault)) => self.faults.push(fault.or_at(&self.emitter.place)),
            None => {}
        }
        vec![self.operand(None); count]
    }
}
