//! Compiles sequences, loops and branches, passing the elements that are in registers from block to block.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, types};

use super::arithmetic::machine_type;
use super::memory::Element;
use super::strategy::{BufferTraits, Strategy, for_each_step};
use super::{Frame, STOPPED, Translator, poll};
use crate::codegen::region::trip_nanoseconds;
use crate::plan::{BufferId, Diagnostic, LoopTest, Step, View, While, Work};
use crate::tensor::ElementType;

/// The small buffers that a loop or a branch writes.
struct Written {
    all: Vec<BufferId>,
    /// Those that stay in registers across its edges, with the type and number of their elements.
    passed: Vec<(BufferId, ElementType, usize)>,
}

impl Translator<'_, '_> {
    pub(super) fn steps(&mut self, steps: &[Step]) -> Result<(), Diagnostic> {
        for step in steps {
            self.position += 1;
            self.release_bases();
            let strategy = Strategy::of(&step.work, self.fuses);
            if !matches!(strategy, Strategy::Unrolled(..)) {
                strategy
                    .for_each_access(&step.work, |buffer, writes, _| _ = writes.then(|| self.cells.remove(&buffer)));
            }
            match (strategy, &step.work) {
                (Strategy::Unrolled(nest, buffers), _) => self.unroll(&nest, &buffers),
                (Strategy::Looped(nest, buffers), _) => self.loop_over(nest, buffers),
                (Strategy::Moved { source, target }, _) => self.move_bytes(source, target),
                (_, Work::While(repeat)) => self.repeat(step, repeat)?,
                (_, Work::Conditional { selector, branches }) => self.branch(step, selector, branches)?,
                (_, Work::Fail { message }) => {
                    let failure = self.layout.add_failure(step, message);
                    self.leave(failure as i64);
                    let unreachable = self.builder.create_block();
                    self.switch_to(unreachable);
                }
                _ => self.call_routine(step)?,
            }
        }
        Ok(())
    }

    pub(super) fn switch_to(&mut self, block: ir::Block) {
        self.builder.switch_to_block(block);
        self.release_bases();
    }

    /// `outlasts` says, given the position of the step's last nested one, whether a buffer matters beyond an edge.
    fn written_by(&self, step: &Step, outlasts: impl Fn(&BufferTraits, usize) -> bool) -> Written {
        let (mut is_by_element, mut end) = (BTreeMap::new(), self.position - 1);
        for_each_step(std::slice::from_ref(step), &mut |Step { work, .. }| {
            end += 1;
            Strategy::of(work, self.fuses).for_each_access(work, |buffer, writes, element| {
                if writes && self.traits[&buffer].cells.is_some() {
                    *is_by_element.entry(buffer).or_insert(true) &= element.is_some();
                }
            });
        });
        let passed = is_by_element.iter().filter_map(|(buffer, &is_by_element)| {
            let traits = &self.traits[buffer];
            let is_passed = is_by_element && (self.cells.contains_key(buffer) || outlasts(traits, end));
            traits.cells.filter(|_| is_passed).map(|(element, count)| (*buffer, element, count))
        });
        Written { passed: passed.collect(), all: is_by_element.into_keys().collect() }
    }

    fn arguments(&mut self, written: &Written) -> Vec<BlockArg> {
        let elements = written
            .passed
            .iter()
            .flat_map(|&(buffer, of, count)| (0..count).map(move |at| Element::at(buffer, of, at)));
        let argument = |element| {
            let val = self.read(element);
            self.operand(val).into()
        };
        elements.map(argument).collect()
    }

    /// A block that takes the passed elements, and any further parameters after them.
    fn block_taking(&mut self, written: &Written) -> ir::Block {
        let block = self.builder.create_block();
        for &(_, element, count) in &written.passed {
            (0..count).for_each(|_| _ = self.builder.append_block_param(block, machine_type(element)));
        }
        block
    }

    /// Goes on in a block made by [`Self::block_taking`].
    fn resume_in(&mut self, block: ir::Block, written: &Written) {
        self.switch_to(block);
        written.all.iter().for_each(|buffer| _ = self.cells.remove(buffer));
        let mut parameters = self.builder.block_params(block).iter();
        for &(buffer, element, count) in &written.passed {
            let cells =
                parameters.by_ref().take(count).map(|&parameter| Some(self.values.computed(parameter, element)));
            self.cells.insert(buffer, cells.collect());
        }
    }

    fn repeat(&mut self, step: &Step, repeat: &While) -> Result<(), Diagnostic> {
        if let LoopTest::Trips(0) = repeat.test {
            for_each_step(&repeat.body, &mut |_| self.position += 1);
            return Ok(());
        }
        let written = self.written_by(step, |traits, end| !traits.is_local || traits.last_use > end);
        let (header, after, checkpoint) =
            (self.block_taking(&written), self.block_taking(&written), self.values.checkpoint());
        let mut arguments = self.arguments(&written);
        let mut trips_left = None;
        if let LoopTest::Trips(trips) = repeat.test {
            arguments.push(self.builder.ins().iconst(types::I64, trips as i64).into());
            trips_left = Some(self.builder.append_block_param(header, types::I64));
        }
        self.builder.ins().jump(header, &arguments);
        self.resume_in(header, &written);

        if let LoopTest::Condition { steps, flag } = &repeat.test {
            self.steps(steps)?;
            let (flag, body) = (self.read(Element::first_of(flag)), self.builder.create_block());
            let (flag, arguments) = (self.operand(flag), self.arguments(&written));
            self.builder.ins().brif(flag, body, &[], after, &arguments);
            self.switch_to(body);
        }
        self.steps(&repeat.body)?;
        self.poll_now_and_then(trip_nanoseconds(&step.work, 0));
        let arguments = self.arguments(&written);
        match trips_left.map(|trips| self.builder.ins().iadd_imm_s(trips, -1)) {
            Some(left) => {
                self.builder.ins().brif(left, header, &[&arguments[..], &[left.into()]].concat(), after, &arguments)
            }
            None => self.builder.ins().jump(header, &arguments),
        };
        self.values.roll_back(checkpoint);
        self.resume_in(after, &written);
        Ok(())
    }

    fn poll_now_and_then(&mut self, nanoseconds: i64) {
        const UNTIL_POLL: i32 = offset_of!(Frame, until_poll) as i32;
        let [ask, stop, go_on] = [(); 3].map(|()| self.builder.create_block());
        let left = self.builder.ins().load(types::I64, MemFlagsData::trusted(), self.frame, UNTIL_POLL);
        let left = self.builder.ins().iadd_imm_s(left, -nanoseconds);
        self.builder.ins().store(MemFlagsData::trusted(), left, self.frame, UNTIL_POLL);
        let is_due = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        self.builder.ins().brif(is_due, ask, &[], go_on, &[]);

        self.switch_to(ask);
        self.call_rarely(poll as *const (), self.frame);
        let granted = self.builder.ins().load(types::I64, MemFlagsData::trusted(), self.frame, UNTIL_POLL);
        self.builder.ins().brif(granted, go_on, &[], stop, &[]);
        self.switch_to(stop);
        self.leave(STOPPED);
        [ask, stop].into_iter().for_each(|block| self.builder.set_cold_block(block));
        self.switch_to(go_on);
    }

    fn branch(&mut self, step: &Step, selector: &View, branches: &[Vec<Step>]) -> Result<(), Diagnostic> {
        let written = self.written_by(step, |traits, end| !traits.is_backed && traits.last_use > end);
        let (after, checkpoint) = (self.block_taking(&written), self.values.checkpoint());
        let before: Vec<_> =
            written.all.iter().filter_map(|buffer| Some((*buffer, self.cells.get(buffer)?.clone()))).collect();
        let index = self.read(Element::first_of(selector));
        for (number, branch) in branches.iter().enumerate() {
            let otherwise = (number + 1 < branches.len()).then(|| {
                let ([taken, otherwise], index) = ([(); 2].map(|()| self.builder.create_block()), self.operand(index));
                let is_taken = match selector.shape.element_type() {
                    ElementType::Bool if number == 0 => index,
                    ElementType::Bool => self.builder.ins().iconst(types::I8, 1),
                    _ => self.builder.ins().icmp_imm_s(IntCC::Equal, index, number as i64),
                };
                self.builder.ins().brif(is_taken, taken, &[], otherwise, &[]);
                self.switch_to(taken);
                otherwise
            });
            self.steps(branch)?;
            let arguments = self.arguments(&written);
            self.builder.ins().jump(after, &arguments);
            self.values.roll_back(checkpoint);
            written.all.iter().for_each(|buffer| _ = self.cells.remove(buffer));
            self.cells.extend(before.iter().cloned());
            otherwise.into_iter().for_each(|block| self.switch_to(block));
        }
        self.resume_in(after, &written);
        Ok(())
    }
}
