//! `RNN`, `GRU` and `LSTM`. The input's product is taken for all steps at once, before a counted loop over the steps.

use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::activation;
use crate::ir::expand::contraction::einsum;
use crate::ir::expand::formula::{Formula, Term, complement};
use crate::ir::expand::loops::{Step, row, scan};
use crate::ir::{Emitter, Value};
use crate::tensor::UnaryOp::{Logistic, Tanh};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Plain,
    Gru,
    Lstm,
}

impl Cell {
    /// How many gates it has, how many tensors of state, and its activations if none are given.
    fn layout(self) -> (usize, usize, &'static [&'static str]) {
        match self {
            Self::Plain => (1, 1, &["Tanh"]),
            Self::Gru => (3, 1, &["Sigmoid", "Tanh"]),
            Self::Lstm => (4, 2, &["Sigmoid", "Tanh", "Tanh"]),
        }
    }
}

type Activation = Box<dyn Fn(Value) -> Formula>;

/// The activations of all directions. Each takes the next alpha and the next beta only if it has a use for them.
fn activations(n: &Node<'_>, defaults: &[&str], directions: usize) -> Result<Vec<Activation>> {
    let names = n.texts("activations")?.unwrap_or_else(|| defaults.repeat(directions));
    ensure!(names.len() >= defaults.len() * directions, "it needs {} activations for each direction", defaults.len());
    let mut alphas = n.floats("activation_alpha")?.unwrap_or_default().iter();
    let mut betas = n.floats("activation_beta")?.unwrap_or_default().iter();
    let activation = |name: &str| {
        let mut alpha = |default: f32| f64::from(*alphas.next().unwrap_or(&default));
        let mut beta = |default: f32| f64::from(*betas.next().unwrap_or(&default));
        let (function, alpha, beta): (fn(Value, f64, f64) -> Formula, _, _) = match &*name.to_ascii_lowercase() {
            "relu" => (|x, _, _| x.at_least(0), 0.0, 0.0),
            "tanh" => (|x, _, _| x.apply(Tanh), 0.0, 0.0),
            "sigmoid" => (|x, _, _| x.apply(Logistic), 0.0, 0.0),
            "softsign" => (|x, _, _| activation::softsign(x), 0.0, 0.0),
            "softplus" => (|x, _, _| activation::softplus(x), 0.0, 0.0),
            "affine" => (|x, alpha, beta| x * alpha + beta, alpha(1.0), beta(0.0)),
            "scaledtanh" => (|x, alpha, beta| (x * beta).apply(Tanh) * alpha, alpha(1.0), beta(1.0)),
            "hardsigmoid" => (activation::hard_sigmoid, alpha(0.2), beta(0.5)),
            "leakyrelu" => (|x, alpha, _| activation::leaky_relu(x, alpha), alpha(0.01), 0.0),
            "thresholdedrelu" => (|x, alpha, _| activation::thresholded_relu(x, alpha), alpha(1.0), 0.0),
            "elu" => (|x, alpha, _| activation::elu(x, alpha), alpha(1.0), 0.0),
            _ => return Err(Diagnostic::new(format!("there is no activation `{name}`"))),
        };
        Ok(Box::new(move |x| function(x, alpha, beta)) as Activation)
    };
    names.into_iter().map(activation).collect()
}

/// One direction of a layer.
struct Direction<'a> {
    cell: Cell,
    hidden: usize,
    recurrence: Value,
    /// The bias that a GRU's reset gate scales, if it comes after the product.
    reset_bias: Option<Value>,
    peepholes: Option<Value>,
    /// Whether an LSTM forgets just what it does not take in.
    is_coupled: bool,
    clip: Option<f64>,
    activations: &'a [Activation],
}

pub(super) fn layer(e: &mut Emitter, n: &Node<'_>, cell: Cell) -> Result<Vec<Value>> {
    let ([x, weights, recurrence], (gates, states, defaults)) = (n.inputs()?, cell.layout());
    let ways: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (ways, batch_axis) = (n.choice("direction", &ways)?, usize::from(!n.flag("layout", false)?));
    let x = e.move_dimension(x, batch_axis, 1)?;
    let ([steps, batch, width], [_, _, hidden]) = (e.lengths(x)?, e.lengths(recurrence)?);
    ensure!(
        n.int("hidden_size", hidden as i64)? == hidden as i64,
        "`hidden_size` is not that of the weights, {hidden}"
    );
    let (count, rows) = (ways.len(), gates * hidden);
    e.expect_dims(weights, &[count, rows, width], "`W`")?;
    e.expect_dims(recurrence, &[count, rows, hidden], "`R`")?;
    let biases = n.optional(3).map_or_else(|| e.filled(e.element(x), 0.0, &[count, 2 * rows]), Ok)?;
    e.expect_dims(biases, &[count, 2 * rows], "`B`")?;
    let lengths = n.optional(4).map(|lengths| e.regroup(lengths, 0..e.rank(lengths), &[batch, 1])).transpose()?;
    let mut initial = Vec::new();
    for index in 5..5 + states {
        initial.push(match n.optional(index) {
            Some(given) => e.move_dimension(given, batch_axis, 1)?,
            None => e.filled(e.element(x), 0.0, &[count, batch, hidden])?,
        });
        e.expect_dims(initial[index - 5], &[count, batch, hidden], "the initial state")?;
    }
    let activations = activations(n, defaults, count)?;
    let resets_late = cell == Cell::Gru && n.flag("linear_before_reset", false)?;

    let mut results = vec![Vec::new(); 1 + states];
    for (way, &backwards) in ways.iter().enumerate() {
        let (weights, biases) = (e.pick(weights, 0, way)?, e.pick(biases, 0, way)?);
        let (of_input, of_state) = (e.narrow(biases, 0, 0, rows)?, e.narrow(biases, 0, rows, rows)?);
        let early = if resets_late { 2 * hidden } else { rows };
        let direction = Direction {
            cell,
            hidden,
            recurrence: e.pick(recurrence, 0, way)?,
            reset_bias: resets_late.then(|| e.narrow(of_state, 0, early, hidden)).transpose()?,
            peepholes: (cell == Cell::Lstm)
                .then(|| n.optional(7))
                .flatten()
                .map(|all| e.pick(all, 0, way))
                .transpose()?,
            is_coupled: cell == Cell::Lstm && n.flag("input_forget", false)?,
            clip: n.optional_float("clip")?,
            activations: &activations[way * defaults.len()..],
        };
        let of_state = e.narrow(of_state, 0, 0, early)?;
        let (of_state, product) = (e.fit(of_state, 0, rows, 0.0)?, einsum(e, "tbi,gi->tbg", &[x, weights])?);
        let driven = e.compute(product + (of_input + of_state))?;
        let initial = initial.iter().map(|&state| e.pick(state, 0, way)).collect::<Result<Vec<_>>>()?;
        let Step { state, outputs } = scan(e, steps, &initial, |e, old, trip| {
            let time = if backwards { e.compute((steps as i64 - 1).formula() - trip)? } else { trip };
            let driven = row(e, driven, time)?;
            let mut state = direction.step(e, driven, old)?;
            let mut output = state[0];
            // Past the end of its sequence, a row keeps its state and gives zeros.
            if let Some(lengths) = lengths {
                output = e.compute(time.below(lengths).choose(output, 0))?;
                for (new, &old) in state.iter_mut().zip(old) {
                    *new = e.compute(time.below(lengths).choose(*new, old))?;
                }
            }
            Ok(Step { state, outputs: vec![output] })
        })?;
        results[0].push(if backwards { e.reverse(outputs[0], 0) } else { outputs[0] });
        for (results, last) in results[1..].iter_mut().zip(state) {
            // The standard does not say what an empty sequence ends in. ONNX Runtime gives zeros.
            results.push(lengths.map_or(Ok(last), |lengths| e.compute(lengths.above(0).choose(last, 0)))?);
        }
    }
    let joined = |(index, parts): (usize, &Vec<Value>)| {
        let axis = usize::from(index == 0);
        let joined = e.stack(parts, axis)?;
        if batch_axis == 0 { e.move_dimension(joined, axis + 1, 0) } else { Ok(joined) }
    };
    results.iter().enumerate().map(joined).collect()
}

impl Direction<'_> {
    /// The part of a last axis that belongs to one gate.
    fn gate(&self, e: &mut Emitter, all: Value, gate: usize) -> Result<Value> {
        e.narrow(all, e.rank(all).saturating_sub(1), gate * self.hidden, self.hidden)
    }

    fn activate(&self, e: &mut Emitter, which: usize, mut x: Formula) -> Result<Value> {
        if let Some(bound) = self.clip {
            x = x.at_least(-bound).at_most(bound);
        }
        let x = e.compute(x)?;
        e.compute(self.activations[which](x))
    }

    /// The product of `h` with the weights of `count` gates, from `first` on.
    fn recur(&self, e: &mut Emitter, h: Value, first: usize, count: usize) -> Result<Value> {
        let weights = e.narrow(self.recurrence, 0, first * self.hidden, count * self.hidden)?;
        einsum(e, "bh,gh->bg", &[h, weights])
    }

    /// `driven` is what the input and the biases add to the gates.
    fn step(&self, e: &mut Emitter, driven: Value, state: &[Value]) -> Result<Vec<Value>> {
        match self.cell {
            Cell::Plain => {
                let sum = driven + self.recur(e, state[0], 0, 1)?;
                Ok(vec![self.activate(e, 0, sum)?])
            }
            Cell::Gru => Ok(vec![self.gru(e, driven, state[0])?]),
            Cell::Lstm => self.lstm(e, driven, state[0], state[1]),
        }
    }

    fn gru(&self, e: &mut Emitter, driven: Value, h: Value) -> Result<Value> {
        let product = self.recur(e, h, 0, if self.reset_bias.is_some() { 3 } else { 2 })?;
        let [update, reset] = [0, 1].map(|gate| {
            let sum = self.gate(e, driven, gate)? + self.gate(e, product, gate)?;
            self.activate(e, 0, sum)
        });
        let (update, reset) = (update?, reset?);
        let recalled = match self.reset_bias {
            Some(bias) => reset * (self.gate(e, product, 2)? + bias),
            None => e.compute(reset * h).and_then(|kept| self.recur(e, kept, 2, 1))?.formula(),
        };
        let sum = self.gate(e, driven, 2)? + recalled;
        let candidate = self.activate(e, 1, sum)?;
        e.compute(complement(update) * candidate + update * h)
    }

    fn lstm(&self, e: &mut Emitter, driven: Value, h: Value, c: Value) -> Result<Vec<Value>> {
        const INPUT: usize = 0;
        const OUTPUT: usize = 1;
        const FORGET: usize = 2;
        const CANDIDATE: usize = 3;
        let product = self.recur(e, h, 0, 4)?;
        let sums = e.compute(product + driven)?;
        let open = |e: &mut Emitter, gate: usize, c: Value| {
            let mut sum = self.gate(e, sums, gate)?.formula();
            if let Some(peepholes) = self.peepholes {
                sum = sum + self.gate(e, peepholes, gate)? * c;
            }
            self.activate(e, 0, sum)
        };
        let input = open(e, INPUT, c)?;
        let forget = if self.is_coupled { complement(input) } else { open(e, FORGET, c)?.formula() };
        let candidate = self.gate(e, sums, CANDIDATE)?;
        let candidate = self.activate(e, 1, candidate.formula())?;
        let c = e.compute(forget * c + input * candidate)?;
        let output = open(e, OUTPUT, c)?;
        Ok(vec![e.compute(output * self.activations[2](c))?, c])
    }
}
