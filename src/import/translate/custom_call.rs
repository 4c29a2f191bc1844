//! Custom calls, and the ops that share their translations: linear algebra and top-k.

use smallvec::smallvec;

use super::audit::refuse_unread;
use super::handler::handler_attributes;
use super::node::natural;
use super::ops::external;
use super::{Node, Translator, elementwise};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::syntax::{Attribute, Attributes, Type};
use crate::ir::{Emitter, Op, Value, Values, ensure};
use crate::ops::{Alias, External, LibraryOp, LinalgOp, Transposition};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Shape, UnaryOp};

/// How the targets that JAX calls on GPUs and TPUs begin.
const ACCELERATOR_PREFIXES: &[&str] = &[
    "cu_",
    "cusolver",
    "cublas",
    "cusparse",
    "__cudnn",
    "__gpu$",
    "hip_",
    "hipsolver",
    "hipblas",
    "mosaic_gpu",
    "tpu_custom_call",
];

/// How the targets that JAX calls only on the CPU begin.
const CPU_PREFIXES: &[&str] = &["lapack_", "blas_", "cpu_"];

/// The attributes that a custom call passes to its target.
struct Config<'p>(Attributes<'p>);

impl<'p> Config<'p> {
    fn of(node: &Node<'p>) -> Result<Self> {
        let mut fields = Attributes::default();
        for name in ["mhlo.backend_config", "backend_config", "mhlo.attributes"] {
            let dictionary = node.optional(name, |config| match config {
                Attribute::Dictionary(_) | Attribute::String(_) => Some(config.fields()),
                _ => None,
            })?;
            fields.extend(dictionary.unwrap_or_default().iter().cloned());
        }
        Ok(Self(fields))
    }

    fn integer(&self, name: &str) -> Result<i64> {
        let value = self.0.get(name).and_then(Attribute::integer);
        let advice = "the HLO text of JAX 0.6 leaves it out, so save StableHLO instead";
        value.ok_or_else(|| Diagnostic::new(format!("its backend configuration lacks `{name}`: {advice}")))
    }

    /// One of LAPACK's flags, which are letters.
    fn letter(&self, name: &str, allowed: &str) -> Result<char> {
        let code = self.integer(name)?;
        let letter = allowed.chars().find(|&letter| letter as i64 == code);
        letter.ok_or_else(|| {
            Diagnostic::new(format!("`{name}` is {code}, which is not the code of a letter in \"{allowed}\""))
        })
    }
}

impl<'p> Translator<'p> {
    pub(super) fn custom_call(&mut self, node: &Node<'p>) -> Result<Values> {
        let target = node.text("call_target_name")?;
        let translated = Config::of(node).and_then(|config| match self.built_in(node, target, &config)? {
            Some(results) => refuse_unread(target, config.0.unread()).map(|()| results),
            None => self.call_handler(node, target, &config),
        });
        translated.map_err(|fault| fault.within(format_args!("`{target}`")))
    }

    fn call_handler(&mut self, node: &Node<'p>, target: &str, config: &Config<'p>) -> Result<Values> {
        let is_foreign = ACCELERATOR_PREFIXES.iter().any(|prefix| target.starts_with(prefix));
        ensure!(!is_foreign, "the program was lowered for a GPU or a TPU: export it with `platforms=[\"cpu\"]`");
        let need = format!("the custom call `{target}` is not built in: register a handler for it, or replace it");
        self.needs.push(Diagnostic::at(&self.emitter.place, need));
        let is_ordered = node.flag("has_side_effect")?
            || node.operation.operands.iter().any(|&operand| *self.type_of(operand) == Type::Token);
        let mut attributes = handler_attributes(node, &config.0)?;
        attributes.extend(Alias::attribute(&self.aliases(node)?));
        Ok(self.direct(node, external(External::CustomCall { target: target.to_owned(), attributes }, is_ordered)))
    }

    /// Returns `None` if the target needs a handler.
    fn built_in(&mut self, node: &Node<'p>, target: &str, config: &Config<'p>) -> Result<Option<Values>> {
        let computations = node.optional("called_computations", Attribute::list)?.unwrap_or_default();
        // XLA gives its own `TopK` the comparison that the op stands for.
        ensure!(
            computations.is_empty()
                || matches!(target, "ApproxTopK" | "PartialReduce" | "TopK" | "CustomSPMDPartitioning"),
            "`called_computations` is not supported: a handler cannot call back into the program"
        );
        self.evidence.calls_cpu |= CPU_PREFIXES.iter().any(|prefix| target.starts_with(prefix));
        let results = match target {
            "Sharding" => {
                let tiling = node.optional("mhlo.sharding", Attribute::text)?.unwrap_or_default();
                self.partitioning.tilings.insert(node.operation.results.start, tiling);
                Ok(node.operands.clone())
            }
            "LayoutConstraint"
            | "annotate_device_placement"
            | "MoveToHost"
            | "MoveToDevice"
            | "xla.sdy.FuncResultSharding"
            | "xla.sdy.PropagationBarrier" => Ok(node.operands.clone()),
            "xla.sdy.ShardingGroup" | "InspectSharding" | "dce_sink" if node.shapes.is_empty() => Ok(Values::new()),
            "xla.sdy.GlobalToLocalShape" => self.take_shards(node, &node.operands),
            "xla.sdy.LocalToGlobalShape" => self.join_shards(node, &node.operands),
            "SPMDFullToShardShape" => {
                let tiling = node.operation.operands.first().and_then(|global| self.partitioning.tilings.get(global));
                self.cross_tiling(node, tiling.copied().unwrap_or_default(), true)
            }
            "SPMDShardToFullShape" => self.cross_tiling(node, node.text("mhlo.sharding")?, false),
            "CustomSPMDPartitioning" => {
                Err(Diagnostic::new("automatic partitioning is not supported: use `jax.shard_map`"))
            }
            "AllocateBuffer" => {
                Ok(smallvec![self.emitter.splat(Scalar::zero(node.shape()?.element_type()), node.shape()?.dims())?])
            }
            "shape_assertion" => Err(Diagnostic::new("dynamic shapes are not supported: export with fixed sizes")),
            "mhlo.topk" | "TopK" => {
                let k = node.shapes.first().and_then(|values| values.dims().last().copied()).unwrap_or(0);
                self.top_k(node, k, config.integer("largest") != Ok(0))
            }
            "ApproxTopK" | "PartialReduce" => self.approximate_top_k(node, config),
            "xla_ffi_python_cpu_callback"
            | "xla_ffi_partitioned_python_cpu_callback"
            | "xla_buffer_python_cpu_callback" => {
                let (index, aliases) = (config.integer("index")? as u64, self.aliases(node)?.into());
                Ok(self.direct(node, Op::Callback { index, aliases }))
            }
            "cpu_lgamma_ffi" => Ok(self.direct(node, Op::Unary(UnaryOp::Lgamma))),
            "cpu_digamma_ffi" => Ok(self.direct(node, Op::Unary(UnaryOp::Digamma))),
            "tridiagonal_solve_perturbed_ffi" => Err(Diagnostic::new(
                "`perturb_singular=True`, which `eigh_tridiagonal` uses for eigenvectors, is not supported: use `eigh`",
            )),
            _ if let Some(routine) = target.strip_prefix("lapack_").or(target.strip_prefix("blas_")) => {
                self.lapack(node, routine, config)
            }
            _ if let Some(result) =
                target.strip_prefix("mhlo.").and_then(|name| elementwise::native(&mut self.emitter, node, name)) =>
            {
                Ok(smallvec![result])
            }
            _ => return Ok(None),
        };
        results.map(Some)
    }

    /// LAPACK reads a matrix by columns, so one that is laid out in any other way stands for another matrix.
    fn check_lapack_layouts(&self, node: &Node<'p>) -> Result<()> {
        let matrix_rank = node.operands.iter().map(|&operand| self.emitter.shape(operand).rank()).max().unwrap_or(0);
        for name in ["operand_layouts", "result_layouts"] {
            for layout in node.optional(name, Attribute::list)?.unwrap_or_default() {
                let mut order =
                    layout.integers().ok_or_else(|| Diagnostic::new(format!("`{name}` must hold layouts")))?;
                if order.len() == matrix_rank && matrix_rank >= 2 {
                    order.swap(0, 1);
                }
                ensure!(order.is_sorted_by(|a, b| a > b), "`{name}` is supported only with column-major matrices");
            }
        }
        Ok(())
    }

    fn lapack(&mut self, node: &Node<'p>, routine: &str, config: &Config<'p>) -> Result<Values> {
        let name = routine.strip_suffix("_ffi").and_then(|typed| typed.get(1..));
        let name =
            name.ok_or_else(|| Diagnostic::new("this is an obsolete LAPACK call: export again with JAX 0.6 or later"))?;
        let lower = || config.letter("uplo", "LU").map(|letter| letter == 'L');
        let wanted = |name| config.letter(name, "VN").map(|letter| letter == 'V');
        let op = match name {
            "potrf" => LinalgOp::Cholesky { lower: lower()? },
            "getrf" => LinalgOp::Lu,
            "geqrf" => LinalgOp::Qr,
            "geqp3" => LinalgOp::PivotedQr,
            "orgqr" | "ungqr" => LinalgOp::FormQ,
            "ormqr" | "unmqr" => {
                LinalgOp::ApplyQ { left: config.integer("left")? != 0, adjoint: config.integer("transpose")? != 0 }
            }
            "gtsv" => LinalgOp::TridiagonalSolve,
            "syevd" | "heevd" => LinalgOp::Eigh { lower: lower()?, vectors: wanted("mode")? },
            "geev" => LinalgOp::Eig { left_vectors: wanted("compute_left")?, right_vectors: wanted("compute_right")? },
            "gesdd" | "gesvd" => {
                config.letter("mode", "ASN").map(|mode| LinalgOp::Svd { vectors: mode != 'N', full: mode == 'A' })?
            }
            "trsm" => LinalgOp::TriangularSolve {
                left: config.letter("side", "LR")? == 'L',
                lower: lower()?,
                transposition: match config.letter("trans_x", "NTC")? {
                    'N' => Transposition::None,
                    'T' => Transposition::Transpose,
                    _ => Transposition::Adjoint,
                },
                unit_diagonal: config.letter("diag", "UN")? == 'U',
            },
            _ => {
                let what = match name {
                    "gees" => "the Schur decomposition (`schur`, `sqrtm`, `funm`)",
                    "gehrd" => "the Hessenberg form (`hessenberg`)",
                    "sytrd" | "hetrd" => "the tridiagonal form (`tridiagonal`)",
                    _ => "this LAPACK routine",
                };
                return Err(Diagnostic::new(format!(
                    "{what} is not supported: use `eig` or `eigh`, or compute it outside the program"
                )));
            }
        };
        self.check_lapack_layouts(node)?;
        if let (&[a, b, alpha], "trsm") = (&node.operands[..], name) {
            // Older exports scale the right-hand side.
            let alpha = self.emitter.spread(alpha, &self.emitter.dims(b))?;
            let scaled = self.emitter.binary(BinaryOp::Multiply, b, alpha);
            return Ok(smallvec![self.emitter.one(
                Op::Library(LibraryOp::Linalg(op)),
                &[a, scaled],
                node.shape()?.clone()
            )]);
        }
        Ok(self.direct(node, Op::Library(LibraryOp::Linalg(op))))
    }

    /// Linear algebra on 16-bit floats is done in `f32`.
    pub(super) fn widened(&mut self, value: Value) -> Value {
        let is_half = matches!(self.emitter.element(value), ElementType::F16 | ElementType::BF16);
        if is_half { self.emitter.convert(value, ElementType::F32) } else { value }
    }

    /// The other triangle is zero, and the factor of a matrix that is not positive definite is NaN.
    pub(super) fn cholesky(&mut self, node: &Node<'p>) -> Result<Value> {
        let ([given], lower) = (node.operands()?, node.flag("lower")?);
        let matrix = self.widened(given);
        let (dims, emitter) = (self.emitter.dims(matrix), &mut self.emitter);
        let batch = dims.len().checked_sub(2).ok_or_else(|| Diagnostic::new("it takes a matrix"))?;
        let shapes = [emitter.shape(matrix).clone(), Shape::new(ElementType::I32, &dims[..batch])?];
        let results =
            emitter.push(Op::Library(LibraryOp::Linalg(LinalgOp::Cholesky { lower })), &[matrix], shapes, Vec::new());
        let zero = emitter.integer_like(results[1], 0)?;
        let succeeded = emitter.compare(Relation::Equal, results[1], zero);
        let succeeded = emitter.broadcast(succeeded, &dims, &(0..batch).collect::<Dims>())?;
        let (nan, zero) = (emitter.float_like(matrix, f64::NAN)?, emitter.float_like(matrix, 0.0)?);
        let factor = emitter.select(succeeded, results[0], nan);
        let (row, column) =
            (emitter.iota(ElementType::I32, &dims, batch)?, emitter.iota(ElementType::I32, &dims, batch + 1)?);
        let kept = emitter.compare(if lower { Relation::GreaterOrEqual } else { Relation::LessOrEqual }, row, column);
        let factor = emitter.select(kept, factor, zero);
        Ok(emitter.convert(factor, emitter.element(given)))
    }

    pub(super) fn triangular_solve(&mut self, node: &Node<'p>) -> Result<Value> {
        let choices = [
            ("NO_TRANSPOSE", Transposition::None),
            ("TRANSPOSE", Transposition::Transpose),
            ("ADJOINT", Transposition::Adjoint),
        ];
        let op = LinalgOp::TriangularSolve {
            left: node.flag("left_side")?,
            lower: node.flag("lower")?,
            transposition: match node.operation.get("transpose_a") {
                Some(_) => node.choice("transpose_a", &choices)?,
                None => Transposition::None,
            },
            unit_diagonal: node.flag("unit_diagonal")?,
        };
        let given: [Value; 2] = node.operands()?;
        let [a, b] = given.map(|operand| self.widened(operand));
        let solution = self.emitter.one(Op::Library(LibraryOp::Linalg(op)), &[a, b], self.emitter.shape(b).clone());
        Ok(self.emitter.convert(solution, self.emitter.element(given[1])))
    }

    pub(super) fn top_k(&mut self, node: &Node<'p>, k: usize, largest: bool) -> Result<Values> {
        let [input] = node.operands()?;
        let (element, mut dims) = (self.emitter.element(input), self.emitter.dims(input));
        let last =
            dims.len().checked_sub(1).ok_or_else(|| Diagnostic::new("a scalar has no elements to choose from"))?;
        if largest {
            dims[last] = k;
            let shapes = [Shape::new(element, &dims)?, Shape::new(ElementType::I32, &dims)?];
            return Ok(self.emitter.push(Op::Library(LibraryOp::TopK), &[input], shapes, Vec::new()));
        }
        let positions = self.emitter.iota(ElementType::I32, &dims, last)?;
        self.sorted_prefix(&[input, positions], last, k, |emitter, pairs| {
            let less = Op::Compare(Comparison { relation: Relation::Less, total_order: true });
            emitter.retyped(less, &pairs[..2], ElementType::Bool)
        })
    }

    /// The exact answer is a valid approximation.
    fn approximate_top_k(&mut self, node: &Node<'p>, config: &Config<'p>) -> Result<Values> {
        let dimension = natural(config.integer("reduction_dim")?, "reduction_dim")?;
        let len = node.shapes.first().and_then(|shape| shape.dims().get(dimension).copied());
        let len = len.filter(|_| node.operands.len() == 2 * node.shapes.len());
        let len = len.ok_or_else(|| Diagnostic::new("it takes an input and an initial value for each result"))?;
        let comparator = self.callee(node.required("called_computations", |names| names.items().first()?.text())?)?;
        self.sorted_prefix(&node.operands[..node.shapes.len()], dimension, len, |emitter, pairs| {
            emitter.one(Op::Call(comparator), pairs, Shape::scalar(ElementType::Bool))
        })
    }

    fn sorted_prefix(
        &mut self,
        operands: &[Value],
        dimension: usize,
        len: usize,
        comes_first: impl FnOnce(&mut Emitter, &[Value]) -> Value,
    ) -> Result<Values> {
        let shapes: Vec<Shape> = operands.iter().map(|&operand| self.emitter.shape(operand).clone()).collect();
        let scalars = shapes.iter().flat_map(|shape| [shape.element_type(); 2].map(Shape::scalar));
        let comparator = self.emitter.block(scalars, |emitter, pairs| Ok(vec![comes_first(emitter, pairs)]))?;
        let sorted = self.emitter.push(Op::Sort { dimension, stable: true }, operands, shapes, vec![comparator]);
        sorted.into_iter().map(|sorted| self.emitter.narrow(sorted, dimension, 0, len)).collect()
    }
}
