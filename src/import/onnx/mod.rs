//! Reads ONNX models.
//!
//! [`proto`] decodes the file and [`weights`] its tensors. [`walk`] goes through the graph, with [`control`] for loops
//! and branches, and hands each [`node`] to its function in [`operators`].

mod control;
mod facts;
mod lifting;
mod node;
mod operators;
mod proto;
mod scope;
mod types;
mod walk;
mod weights;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use rustc_hash::FxHashSet;

pub(crate) use self::lifting::read_lifting;
use self::proto::{Graph, Model, ValueInfo};
use self::scope::Scope;
use self::walk::Walk;
use super::faults::{alone, summarise};
use super::{Imported, Interface, Options, Result};
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Emitter, FunctionId, Module, Parameter, verify};
use crate::ops::Devices;

/// The format has no magic number. A model starts with the version of its format, a small number in field 1, and goes
/// on with another of its fields.
pub(crate) fn is_onnx(mut bytes: &[u8]) -> bool {
    matches!(decode_key(&mut bytes), Ok((1, WireType::Varint)))
        && matches!(decode_varint(&mut bytes), Ok(1..=127))
        && matches!(
            decode_key(&mut bytes),
            Ok((2..=4 | 6..=8 | 14 | 25, WireType::LengthDelimited) | (5, WireType::Varint))
        )
}

/// What the model declares of its inputs and outputs. No weights are read.
pub(crate) fn interface(bytes: &[u8]) -> std::result::Result<Interface, Vec<Diagnostic>> {
    let (model, graph) = decode(bytes).map_err(alone)?;
    declared(&graph).map_err(|faults| with_survey(faults, &model, &graph, bytes, &Options::default()))
}

pub(crate) fn import(bytes: &[u8], options: &Options) -> Imported {
    let (model, graph) = decode(bytes).map_err(alone)?;
    let surveyed = |faults| with_survey(faults, &model, &graph, bytes, options);
    let interface = declared(&graph).map_err(surveyed)?;
    let fixed = interface.fix(options).map_err(surveyed)?;
    let (walk, mut emitter) = (Walk::new(&model, bytes, options), Emitter::default());
    let mut scope = Scope::new(walk::opset(&model.opset_import, *walk::OPSETS.end()).map_err(alone).map_err(surveyed)?);
    let body = emitter.block(fixed.shapes, |emitter, parameters| {
        for ((input, &value), frozen) in inputs(&graph).zip(parameters).zip(fixed.frozen) {
            walk.facts.input(emitter, &input.name, value, frozen)?;
            scope.bind(&input.name, value);
        }
        walk.graph(emitter, &mut scope, &graph)
    });
    let body = walk.finish(body).map_err(summarise)?;
    let module = Module {
        name: interface.name,
        functions: vec![emitter.finish("main", body)],
        main: FunctionId(0),
        parameters: interface.inputs.into_iter().map(|input| Parameter { name: input.name, donation: None }).collect(),
        result_names: interface.outputs.into_iter().map(|output| output.name).collect(),
        devices: Devices::default(),
        warnings: Vec::new(),
    };
    verify(&module, &options.limits).map_err(summarise)?;
    Ok(module)
}

fn decode(bytes: &[u8]) -> Result<(Model, Graph)> {
    let damaged =
        |why: &dyn std::fmt::Display| Diagnostic::new(format!("the ONNX model is damaged or cut short: {why}"));
    let mut model = Model::decode(bytes).map_err(|error| damaged(&error))?;
    let graph = model.graph.take().ok_or_else(|| damaged(&"it has no graph"))?;
    Ok((model, graph))
}

/// The inputs that a run is given. Older exporters list the weights among the inputs too.
fn inputs(graph: &Graph) -> impl Iterator<Item = &ValueInfo> {
    let stored = graph.initializer.iter().chain(graph.sparse_initializer.iter().map(|sparse| &sparse.values));
    let weights: FxHashSet<&str> = stored.map(|stored| &*stored.tensor.name).collect();
    graph.input.iter().filter(move |input| !weights.contains(&*input.name))
}

fn declared(graph: &Graph) -> std::result::Result<Interface, Vec<Diagnostic>> {
    let mut faults = Vec::new();
    let mut port = |role: &str, info: &ValueInfo| {
        types::port(info).map_err(|fault| faults.push(fault.or_at(&place(format!("{role} {}", info.name))))).ok()
    };
    let inputs = inputs(graph).filter_map(|info| port("input", info)).collect();
    let outputs = graph.output.iter().filter_map(|info| port("output", info)).collect();
    if faults.is_empty() { Ok(Interface { name: graph.name.clone(), inputs, outputs }) } else { Err(faults) }
}

/// Adds the operators that are not supported to faults that keep the graph from being translated at all.
fn with_survey(
    faults: Vec<Diagnostic>,
    model: &Model,
    graph: &Graph,
    bytes: &[u8],
    options: &Options,
) -> Vec<Diagnostic> {
    let walk = Walk::new(model, bytes, options);
    walk.faults.replace(faults);
    walk.survey(&graph.node);
    summarise(walk.faults.take())
}

/// A model has no lines, so a place is only the name of a node or a tensor.
fn place(source: String) -> Place {
    Place { source: Some(source.into()), ..Place::default() }
}
