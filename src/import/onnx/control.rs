//! `If`, `Loop` and `Scan`.

use super::node::Node;
use super::proto::Graph;
use super::scope::Scope;
use super::types;
use super::walk::Walk;
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::ir::expand::formula::Term;
use crate::ir::expand::loops::{self, Step, check_state, shapes};
use crate::ir::{Emitter, Op, Value};
use crate::tensor::ElementType::{Bool, I64};
use crate::tensor::Scalar;

/// A loop whose shapes change from trip to trip is written out, if it has no more trips than this.
const MOST_UNROLLED: usize = 1024;

/// Only the branch that is taken is translated if the condition is known, since the other may not fit the shapes.
pub(super) fn branch<'m>(
    walk: &'m Walk<'m>,
    e: &mut Emitter,
    scope: &Scope<'_, 'm>,
    node: &Node<'m>,
) -> Result<Vec<Value>> {
    let (condition, graphs) = (node.input(0)?, [node.graph("then_branch")?, node.graph("else_branch")?]);
    if let Some(known) = walk.facts.integer(e, condition) {
        return walk.subgraph(e, scope, graphs[usize::from(known == 0)], &[]);
    }
    let blocks = graphs.map(|graph| e.block([], |e, _| walk.subgraph(e, scope, graph, &[])));
    let need = match blocks {
        [Ok(first), Ok(second)] if shapes(e, &first.results) == shapes(e, &second.results) => {
            if first.results.is_empty() {
                return Ok(Vec::new());
            }
            let condition = e.reshape(condition, &[])?;
            return Ok(e.push(Op::Case, &[condition], shapes(e, &first.results), vec![first, second]).to_vec());
        }
        [Ok(_), Ok(_)] => "its branches give different shapes, so the condition must be known when loading",
        [Err(fault), Err(_)] => return Err(fault),
        [Err(fault), Ok(_)] | [Ok(_), Err(fault)] => {
            walk.report(fault.or_at(&e.place));
            "one branch cannot be loaded, so the condition must be known when loading"
        }
    };
    Err(walk.facts.unknown(e, condition, need))
}

/// A `Loop` node.
struct Loop<'a, 'm> {
    walk: &'m Walk<'m>,
    scope: &'a Scope<'a, 'm>,
    body: &'m Graph,
    most_trips: Option<Value>,
    /// If there is none, what the body says of going on is ignored.
    condition: Option<Value>,
    initial: Vec<Value>,
}

/// Tries a counted loop, then one that tests its condition, and then writing out the trips.
pub(super) fn repeat<'m>(
    walk: &'m Walk<'m>,
    e: &mut Emitter,
    scope: &Scope<'_, 'm>,
    node: &Node<'m>,
) -> Result<Vec<Value>> {
    let (body, initial) = (node.graph("body")?, node.inputs_from(2)?);
    ensure!(body.output.len() > initial.len(), "its body must give a condition and each carried value");
    let this = Loop { walk, scope, body, most_trips: node.optional(0), condition: node.optional(1), initial };
    let (before, mut first_faults) = (walk.faults.borrow().len(), None);
    for form in [Loop::counted, Loop::tested, Loop::unrolled] {
        match walk.facts.verified(e, |e| form(&this, e)) {
            Ok(Some(values)) => return Ok(values),
            Ok(None) => {}
            Err(fault) => {
                let within = walk.faults.borrow_mut().split_off(before);
                first_faults.get_or_insert((within, fault));
            }
        }
    }
    if let Some((within, fault)) = first_faults {
        walk.faults.borrow_mut().extend(within);
        return Err(fault);
    }
    let need = "it stacks an output for each trip, so their number must be known when loading";
    match [this.most_trips, this.condition].into_iter().flatten().find(|&value| walk.facts.integer(e, value).is_none())
    {
        Some(value) => Err(walk.facts.unknown(e, value, need)),
        None => Err(Diagnostic::new(format!("{need}, but its body decides it: export a fixed number of trips"))),
    }
}

impl Loop<'_, '_> {
    /// Runs the body once. Returns whether to go on, and the rest of its outputs.
    fn trip(&self, e: &mut Emitter, number: Value, state: &[Value]) -> Result<(Value, Step)> {
        // Exporters declare these two as scalars or as lists of one.
        let rank = |index: usize| {
            let port = self.body.input.get(index).and_then(|input| types::port(input).ok());
            usize::from(port.and_then(|port| port.dims).is_some_and(|dims| dims.len() == 1))
        };
        let first = self.walk.facts.verified(e, |e| {
            let number = e.convert(number, I64);
            Ok([e.reshape(number, &[1][..rank(0)])?, e.filled(Bool, 1.0, &[1][..rank(1)])?])
        })?;
        let mut results = self.walk.subgraph(e, self.scope, self.body, &[&first, state].concat())?;
        let (goes_on, outputs) = (results.remove(0), results.split_off(state.len()));
        Ok((if self.condition.is_some() { goes_on } else { first[1] }, Step { state: results, outputs }))
    }

    fn known(&self, e: &Emitter, value: Option<Value>, absent: i128) -> Option<i128> {
        value.map_or(Some(absent), |value| self.walk.facts.integer(e, value))
    }

    fn counted(&self, e: &mut Emitter) -> Result<Option<Vec<Value>>> {
        let trips = match (self.known(e, self.condition, 1), self.known(e, self.most_trips, i128::MAX)) {
            (Some(0), _) | (_, Some(..=0)) => 0,
            (Some(_), Some(trips)) if trips <= i32::MAX.into() => trips as usize,
            _ => return Ok(None),
        };
        let (start, mut may_stop) = (e.open_block(), false);
        let Step { state, outputs } = loops::scan(e, trips, &self.initial, |e, state, number| {
            let (goes_on, step) = self.trip(e, number, state)?;
            may_stop = trips > 1 && self.walk.facts.integer(e, goes_on) != Some(1);
            Ok(step)
        })?;
        if may_stop {
            e.close_block(start);
            return Ok(None);
        }
        Ok(Some([state, outputs].concat()))
    }

    fn tested(&self, e: &mut Emitter) -> Result<Option<Vec<Value>>> {
        if self.body.output.len() > self.initial.len() + 1 {
            return Ok(None);
        }
        ensure!(
            self.most_trips.is_some() || self.condition.is_some(),
            "it has no count and no condition, so it never ends"
        );
        let mut scalar = |given: Option<Value>, absent| match given {
            Some(value) => e.reshape(value, &[]),
            None => e.splat(absent, &[]),
        };
        let most = scalar(self.most_trips, Scalar::from_integer(I64, i64::MAX.into()))?;
        let head = [scalar(None, Scalar::zero(I64))?, scalar(self.condition, Scalar::from_integer(Bool, 1))?];
        let initial = [&head, &self.initial[..]].concat();
        let test = e.block(shapes(e, &initial), |e, state| Ok(vec![e.compute(state[0].below(most) & state[1])?]))?;
        let body = e.block(shapes(e, &initial), |e, state| {
            let (goes_on, step) = self.trip(e, state[0], &state[2..])?;
            check_state(e, &state[2..], &step.state)?;
            Ok([vec![e.compute(state[0] + 1)?, e.reshape(goes_on, &[])?], step.state].concat())
        })?;
        Ok(Some(e.push(Op::While, &initial, shapes(e, &initial), vec![test, body])[2..].to_vec()))
    }

    fn unrolled(&self, e: &mut Emitter) -> Result<Option<Vec<Value>>> {
        let Some(most) = self.known(e, self.most_trips, i128::MAX) else { return Ok(None) };
        let (mut state, mut condition) = (self.initial.clone(), self.condition);
        let mut rows = vec![Vec::new(); self.body.output.len() - state.len() - 1];
        for trip in 0..=MOST_UNROLLED {
            match self.known(e, condition, 1) {
                goes_on if goes_on == Some(0) || trip as i128 >= most => {
                    let stacks = rows.iter().map(|rows: &Vec<Value>| e.stack(rows, 0)).collect::<Result<_>>()?;
                    return Ok(Some([state, stacks].concat()));
                }
                None => break,
                Some(_) => {}
            }
            let number = self.walk.facts.verified(e, |e| e.filled(I64, trip as f64, &[]))?;
            let (goes_on, step) = self.trip(e, number, &state)?;
            rows.iter_mut().zip(step.outputs).for_each(|(rows, row)| rows.push(row));
            (state, condition) = (step.state, Some(goes_on));
        }
        Ok(None)
    }
}

pub(super) fn scan<'m>(
    walk: &'m Walk<'m>,
    e: &mut Emitter,
    scope: &Scope<'_, 'm>,
    node: &Node<'m>,
) -> Result<Vec<Value>> {
    let (body, count) = (node.graph("body")?, node.count("num_scan_inputs", None)?);
    let is_batched = node.opset < 9;
    ensure!(
        !is_batched || node.optional(0).is_none(),
        "`sequence_lens` is not supported: export with opset 9 or later"
    );
    let operands = node.inputs_from(is_batched.into())?;
    ensure!(count <= operands.len(), "it has fewer than {count} inputs to scan");
    let carried = operands.len() - count;
    ensure!(carried <= body.output.len(), "its body must give each carried value");
    let list = |name: &str, len: usize| {
        let list = node.ints(name)?.map_or_else(|| vec![0; len], <[i64]>::to_vec);
        ensure!(list.len() == len, "`{name}` must have {len} numbers, but is {list:?}");
        Ok(list)
    };
    let directions = list(if is_batched { "directions" } else { "scan_input_directions" }, count)?;
    let (axes, stacked) = (list("scan_input_axes", count)?, body.output.len() - carried);
    let (output_axes, output_directions) =
        (list("scan_output_axes", stacked)?, list("scan_output_directions", stacked)?);

    let one_sequence = |e: &mut Emitter, operands: &[Value]| {
        let mut inputs = Vec::new();
        for ((&input, &axis), &direction) in operands[carried..].iter().zip(&axes).zip(&directions) {
            let input = e.move_dimension(input, types::axis(axis, e.rank(input))?, 0)?;
            inputs.push(if direction == 0 { input } else { e.reverse(input, 0) });
        }
        let Step { mut state, outputs } = over_rows(e, &operands[..carried], &inputs, |e, arguments| {
            let mut state = walk.subgraph(e, scope, body, &arguments)?;
            Ok(Step { outputs: state.split_off(carried), state })
        })?;
        for ((output, &axis), &direction) in outputs.into_iter().zip(&output_axes).zip(&output_directions) {
            let output = if direction == 0 { output } else { e.reverse(output, 0) };
            state.push(e.move_dimension(output, 0, types::axis(axis, e.rank(output))?)?);
        }
        Ok(state)
    };
    if !is_batched {
        return one_sequence(e, &operands);
    }
    let each = |e: &mut Emitter, rows: Vec<Value>| Ok(Step { state: Vec::new(), outputs: one_sequence(e, &rows)? });
    Ok(over_rows(e, &[], &operands, each)?.outputs)
}

/// Gives `body` the state and then one row of each input, for every row.
fn over_rows(
    e: &mut Emitter,
    initial: &[Value],
    inputs: &[Value],
    body: impl FnOnce(&mut Emitter, Vec<Value>) -> Result<Step>,
) -> Result<Step> {
    let lengths = inputs.iter().map(|&input| e.dim(input, 0)).collect::<Result<Vec<_>>>()?;
    ensure!(lengths.iter().all(|&len| len == lengths[0]), "the scanned inputs have different lengths: {lengths:?}");
    loops::scan(e, lengths[0], initial, |e, state, trip| {
        let rows = inputs.iter().map(|&input| loops::row(e, input, trip)).collect::<Result<Vec<_>>>()?;
        body(e, [state, &rows].concat())
    })
}
