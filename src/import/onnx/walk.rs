//! Goes through graphs and the bodies of functions, node by node.
//!
//! A fault does not end the walk. The node's outputs are marked, and the nodes that use them are only surveyed for
//! operators that are not supported.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::node::Node;
use super::operators::{self, Operator};
use super::proto::{self, Function, Graph, Model, OperatorSet};
use super::scope::{Binding, Scope};
use super::weights::Weights;
use super::{control, place};
use crate::diagnostic::{Diagnostic, Limits, Place, ensure};
use crate::import::{Options, Result};
use crate::ir::expand::precision::is_narrow_float;
use crate::ir::{Emitter, Value};
use crate::tensor::{ElementType, Tensor};

pub(super) const OPSETS: RangeInclusive<i64> = 7..=29;

/// The domain, the name and the overload of a function.
type FunctionKey<'m> = [&'m str; 3];

pub(super) struct Walk<'m> {
    limits: Limits,
    functions: FxHashMap<FunctionKey<'m>, &'m Function>,
    weights: Weights<'m>,
    pub facts: Facts,
    pub faults: RefCell<Vec<Diagnostic>>,
    /// The addresses of the functions that have been surveyed.
    surveyed: RefCell<FxHashSet<*const Function>>,
    /// How deep the node at hand lies in subgraphs and calls.
    depth: Cell<usize>,
    /// The nodes met so far. Even those that emit nothing count against the limit on operations.
    visits: Cell<usize>,
}

/// The version of the default domain. A model that uses only other domains has none, and needs none.
pub(super) fn opset(imports: &[OperatorSet], otherwise: i64) -> Result<i64> {
    let version = imports.iter().find(|set| is_default(&set.domain)).map_or(otherwise, |set| set.version);
    let (first, last) = OPSETS.into_inner();
    ensure!(
        OPSETS.contains(&version),
        "the model has opset {version}, and {first} to {last} are supported: convert it with `onnx.version_converter`"
    );
    Ok(version)
}

fn is_default(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Stands for a fault that is in the list already.
fn reported() -> Diagnostic {
    Diagnostic::new("")
}

/// A node is known by its name, or else by its first output.
fn place_of(node: &proto::Node) -> Place {
    let name = std::iter::once(&node.name).chain(&node.output).find(|name| !name.is_empty());
    // Exporters name a node after the modules that it is in, as in `/encoder/layer.0/MatMul`.
    let stack = node.name.rsplit_once('/').and_then(|(modules, _)| Place::stack_of(modules.split('/')));
    Place { stack, ..place(name.unwrap_or(&node.op_type).clone()) }
}

impl<'m> Walk<'m> {
    pub(super) fn new(model: &'m Model, file: &'m [u8], options: &'m Options) -> Self {
        Self {
            limits: options.limits,
            functions: model.functions.iter().map(|f| ([&*f.domain, &*f.name, &*f.overload], f)).collect(),
            weights: Weights::new(file, options),
            facts: Facts::new(options.limits),
            faults: RefCell::default(),
            surveyed: RefCell::default(),
            depth: Cell::new(0),
            visits: Cell::new(0),
        }
    }

    pub(super) fn report(&self, fault: Diagnostic) {
        // A function that is called many times has the same faults each time.
        const MOST_FAULTS: usize = 10_000;
        let mut faults = self.faults.borrow_mut();
        if !fault.message.is_empty() && faults.len() < MOST_FAULTS {
            faults.push(fault);
        }
    }

    pub(super) fn finish<T>(self, outcome: Result<T>) -> std::result::Result<T, Vec<Diagnostic>> {
        let made = outcome.map_err(|fault| self.report(fault));
        let faults = self.faults.into_inner();
        made.ok().filter(|_| faults.is_empty()).ok_or(faults)
    }

    /// Translates a graph whose inputs are bound in `scope`, and returns its outputs.
    pub(super) fn graph(
        &'m self,
        emitter: &mut Emitter,
        scope: &mut Scope<'_, 'm>,
        graph: &'m Graph,
    ) -> Result<Vec<Value>> {
        self.spend(emitter, graph.initializer.len() + graph.sparse_initializer.len() + graph.output.len())?;
        for stored in &graph.initializer {
            self.initializer(emitter, scope, &stored.tensor.name, self.weights.dense(stored));
        }
        for sparse in &graph.sparse_initializer {
            self.initializer(emitter, scope, &sparse.values.tensor.name, self.weights.sparse(sparse));
        }
        self.nodes(emitter, scope, &graph.node)?;
        graph.output.iter().map(|output| value_of(scope, &output.name)).collect()
    }

    /// Translates the body of a loop or a branch.
    pub(super) fn subgraph(
        &'m self,
        emitter: &mut Emitter,
        outer: &Scope<'_, 'm>,
        graph: &'m Graph,
        arguments: &[Value],
    ) -> Result<Vec<Value>> {
        let (mut scope, inputs) = (outer.inner(), super::inputs(graph).collect::<Vec<_>>());
        ensure!(
            inputs.len() == arguments.len(),
            "its graph must take {} inputs, not {}",
            arguments.len(),
            inputs.len()
        );
        inputs.into_iter().zip(arguments).for_each(|(input, &value)| scope.bind(&input.name, value));
        self.nested(emitter, |emitter| self.graph(emitter, &mut scope, graph))
    }

    fn nested<T>(&self, emitter: &mut Emitter, translate: impl FnOnce(&mut Emitter) -> Result<T>) -> Result<T> {
        let (depth, place) = (self.depth.get(), emitter.place.clone());
        self.limits.admit_nesting(depth + 1)?;
        self.depth.set(depth + 1);
        let outcome = translate(emitter);
        self.depth.set(depth);
        emitter.place = place;
        outcome
    }

    fn spend(&self, emitter: &Emitter, visits: usize) -> Result<()> {
        self.visits.set(self.visits.get() + visits);
        self.limits.admit_operations(self.visits.get().max(emitter.weight))
    }

    fn initializer(
        &self,
        emitter: &mut Emitter,
        scope: &mut Scope<'_, 'm>,
        name: &'m str,
        tensor: Result<Arc<Tensor>>,
    ) {
        emitter.place = place(name.to_owned());
        match self.facts.verified(emitter, |emitter| Ok(emitter.constant(tensor?))) {
            Ok(value) => scope.bind(name, value),
            Err(fault) => {
                self.report(fault.or_at(&emitter.place));
                scope.set(name, Binding::Failed);
            }
        }
    }

    fn nodes(&'m self, emitter: &mut Emitter, scope: &mut Scope<'_, 'm>, nodes: &'m [proto::Node]) -> Result<()> {
        for (index, node) in nodes.iter().enumerate() {
            self.spend(emitter, crate::ir::weight(node.input.len() + node.output.len() + node.attribute.len()))?;
            emitter.place = place_of(node);
            match self.facts.verified(emitter, |emitter| self.node(emitter, scope, node)) {
                Ok(values) => node.output.iter().zip(values).for_each(|(name, value)| scope.bind(name, value)),
                Err(fault) => {
                    self.report_at(node, fault);
                    node.output.iter().for_each(|name| scope.set(name, Binding::Failed));
                    // A function that calls itself twice would otherwise be tried to the end of every path.
                    if self.depth.get() > 0 {
                        self.survey(&nodes[index + 1..]);
                        return Err(reported());
                    }
                }
            }
        }
        Ok(())
    }

    fn report_at(&self, node: &proto::Node, fault: Diagnostic) {
        if !fault.message.is_empty() {
            self.report(fault.within(format_args!("`{}`", node.op_type)).or_at(&place_of(node)));
        }
    }

    /// Reports the operators that are not supported, in these nodes and in all that they contain or call.
    pub(super) fn survey(&self, nodes: &'m [proto::Node]) {
        let mut pending = vec![nodes];
        while let Some(nodes) = pending.pop() {
            self.visits.set(self.visits.get() + nodes.len());
            for node in nodes {
                pending.extend(node.attribute.iter().filter_map(|attribute| Some(&attribute.g.as_ref()?.node[..])));
                match self.functions.get(&key(node)) {
                    Some(function) if self.surveyed.borrow_mut().insert(*function) => pending.push(&function.node),
                    Some(_) => {}
                    None => operator(node).err().into_iter().for_each(|fault| self.report_at(node, fault)),
                }
            }
        }
    }

    fn node(&'m self, emitter: &mut Emitter, scope: &Scope<'_, 'm>, node: &'m proto::Node) -> Result<Vec<Value>> {
        let inputs = node.input.iter().map(|name| scope.get(name)).collect::<Result<Vec<_>>>()?;
        if inputs.contains(&Binding::Failed) {
            self.survey(std::slice::from_ref(node));
            return Err(reported());
        }
        let values = match self.functions.get(&key(node)) {
            Some(function) => self.call(emitter, scope, node, function, inputs)?,
            None => self.apply(emitter, scope, node, inputs)?,
        };
        let extra = node.output.iter().skip(values.len()).any(|name| !name.is_empty());
        ensure!(!extra, "it has {} outputs here, not {}", values.len(), node.output.len());
        Ok(values)
    }

    fn apply(
        &'m self,
        emitter: &mut Emitter,
        scope: &Scope<'_, 'm>,
        given: &'m proto::Node,
        inputs: Vec<Binding>,
    ) -> Result<Vec<Value>> {
        let (operator, widens) = operator(given)?;
        let value = |binding| if let Binding::Value(value) = binding { Some(value) } else { None };
        let inputs: Vec<_> = inputs.into_iter().map(value).collect();
        let first = inputs.first().copied().flatten().map(|first| emitter.element(first));
        let attributes = scope.attributes_of(given)?;
        let mut node = Node::new(scope.opset, inputs, attributes, &given.output, (&self.facts, &self.weights));
        if widens {
            node.widen(emitter);
        }
        let mut values = match operator {
            Operator::One(translate) => vec![translate(emitter, &node)?],
            Operator::Many(translate) => translate(emitter, &node)?,
            Operator::If => control::branch(self, emitter, scope, &node)?,
            Operator::Loop => control::repeat(self, emitter, scope, &node)?,
            Operator::Scan => control::scan(self, emitter, scope, &node)?,
        };
        node.refuse_unread()?;
        if let Some(half) = first.filter(|&first| widens && is_narrow_float(first)) {
            for value in &mut values {
                if emitter.element(*value) == ElementType::F32 {
                    *value = emitter.convert(*value, half);
                }
            }
        }
        Ok(values)
    }

    /// Inlines a function, since its shapes may differ from one call to the next.
    fn call(
        &'m self,
        emitter: &mut Emitter,
        caller: &Scope<'_, 'm>,
        node: &'m proto::Node,
        function: &'m Function,
        inputs: Vec<Binding>,
    ) -> Result<Vec<Value>> {
        ensure!(inputs.len() <= function.input.len(), "it takes {} inputs, not {}", function.input.len(), inputs.len());
        self.spend(emitter, function.input.len() + function.output.len() + function.attribute_proto.len())?;
        let mut scope = Scope::new(opset(&function.opset_import, caller.opset)?);
        for (index, name) in function.input.iter().enumerate() {
            scope.set(name, inputs.get(index).copied().unwrap_or(Binding::Absent));
        }
        scope.attributes.extend(function.attribute_proto.iter().map(|default| (&*default.name, default)));
        for (name, attribute) in caller.attributes_of(node)? {
            let has_default = scope.attributes.insert(name, attribute).is_some();
            ensure!(
                has_default || function.attribute.iter().any(|known| known == name),
                "it has no attribute `{name}`"
            );
        }
        self.nested(emitter, |emitter| self.nodes(emitter, &mut scope, &function.node))?;
        function.output.iter().map(|name| value_of(&scope, name)).collect()
    }
}

fn key(node: &proto::Node) -> FunctionKey<'_> {
    [&node.domain, &node.op_type, &node.overload]
}

fn operator(node: &proto::Node) -> Result<(Operator, bool)> {
    let advice = match &*node.domain {
        domain if is_default(domain) => return operators::find(&node.op_type),
        "com.microsoft" if node.op_type == "MatMulNBits" => return Ok((operators::MATMUL_N_BITS, true)),
        "com.microsoft" => "export the model again without ONNX Runtime's optimiser",
        _ => "export the model with standard operators, or with this one as a function",
    };
    Err(Diagnostic::new(format!("the domain `{}` is not supported: {advice}", node.domain)))
}

fn value_of(scope: &Scope<'_, '_>, name: &str) -> Result<Value> {
    match scope.get(name)? {
        Binding::Value(value) => Ok(value),
        Binding::Absent => Err(Diagnostic::new(format!("the output `{name}` has no value"))),
        Binding::Failed => Err(reported()),
    }
}
