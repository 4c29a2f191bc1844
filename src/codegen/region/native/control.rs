//! Compiles sequences, loops and branches, passing the elements that are in registers from block to block.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, types};

use super::arithmetic::machine_type;
use super::bounds::Bounds;
use super::memory::Element;
use super::strategy::{BufferTraits, Holding, Strategy, for_each_step};
use super::{Frame, STOPPED, Translator, poll};
use crate::codegen::region::{POLL_NANOSECONDS, trip_nanoseconds};
use crate::diagnostic::Diagnostic;
use crate::plan::{BufferId, Expr, LoopTest, Step, View, While, Work};
use crate::tensor::{BinaryOp, ElementType};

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
            let (strategy, checkpoint) = (Strategy::of(&step.work, self.fuses), self.values.checkpoint());
            if !matches!(strategy, Strategy::Unrolled(..)) {
                strategy
                    .for_each_access(&step.work, |buffer, writes, _| _ = writes.then(|| self.cells.remove(&buffer)));
            }
            match (strategy, &step.work) {
                (Strategy::Unrolled(nest, buffers), _) => self.unroll(&nest, &buffers),
                (Strategy::Looped(nest, buffers), _) => self.loop_over(&nest, buffers),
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
            if self.holding == Holding::Little {
                self.values.roll_back(checkpoint);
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

    fn repeat(&mut self, step: &Step, While { test, body }: &While) -> Result<(), Diagnostic> {
        if let LoopTest::Counted { trips: 0, .. } = test {
            for_each_step(body, &mut |_| self.position += 1);
            return Ok(());
        }
        let written = self.written_by(step, |traits, end| !traits.is_local || traits.last_use > end);
        let blocks = [(); 2].map(|()| self.block_taking(&written));
        let (checkpoint, nanoseconds) = (self.values.checkpoint(), trip_nanoseconds(&step.work, 0));
        let mut makes_calls = false;
        for_each_step(std::slice::from_ref(step), &mut |Step { work, .. }| {
            makes_calls |= matches!(Strategy::of(work, self.fuses), Strategy::Called);
        });
        if !makes_calls {
            self.detach(&written);
        }
        self.loop_depth += 1;
        let unpolled = match test {
            LoopTest::Counted { trips, counter } => {
                self.counted_loop(*trips, counter.as_ref(), body, &written, blocks, nanoseconds)?
            }
            LoopTest::Condition { steps, flag } => {
                let (arguments, [header, after]) = (self.arguments(&written), blocks);
                self.builder.ins().jump(header, &arguments);
                self.resume_in(header, &written);
                self.steps(steps)?;
                let (flag, trip) = (self.read(Element::first_of(flag)), self.builder.create_block());
                let (flag, arguments) = (self.operand(flag), self.arguments(&written));
                self.builder.ins().brif(flag, trip, &[], after, &arguments);
                self.switch_to(trip);
                self.steps(body)?;
                self.poll_now_and_then(nanoseconds);
                let arguments = self.arguments(&written);
                self.builder.ins().jump(header, &arguments);
                None
            }
        };
        self.loop_depth -= 1;
        self.values.roll_back(checkpoint);
        self.resume_in(blocks[1], &written);
        if !makes_calls {
            self.detach(&written);
        }
        unpolled.into_iter().for_each(|nanoseconds| self.poll_now_and_then(nanoseconds));
        Ok(())
    }

    /// Copies a loop's floats. The register allocator gives a value one home on both sides of a loop's edge, so a call
    /// outside the loop would have it on the stack in every trip.
    fn detach(&mut self, written: &Written) {
        for (buffer, ..) in written.passed.iter().filter(|(_, element, _)| element.is_float()) {
            let Some(mut cells) = self.cells.remove(buffer) else { continue };
            cells.iter_mut().flatten().for_each(|val| *val = self.mix_bits(BinaryOp::Or, *val, *val));
            self.cells.insert(*buffer, cells);
        }
    }

    /// Returns the loop's time, if that is so short that it does not poll by itself.
    fn counted_loop(
        &mut self,
        trips: u64,
        counter: Option<&View>,
        body: &[Step],
        written: &Written,
        [header, after]: [ir::Block; 2],
        nanoseconds: i64,
    ) -> Result<Option<i64>, Diagnostic> {
        let mut arguments = self.arguments(written);
        arguments.push(self.builder.ins().iconst(types::I64, 0).into());
        let trip = self.builder.append_block_param(header, types::I64);
        self.builder.ins().jump(header, &arguments);
        self.resume_in(header, written);
        if let Some(counter) = counter {
            // These bounds remove clamps, so memory safety rests on them. They hold whatever the body does, since the
            // number comes from the loop's own register, and not from the buffer that the body could overwrite.
            let number = self.values.computed(trip, ElementType::I64);
            self.values.narrow(number, Bounds { low: 0, high: i128::from(trips) - 1 });
            let number = self.compute(counter.shape.element_type(), Expr::Convert(number));
            self.write(Element::first_of(counter), number);
        }
        self.steps(body)?;

        let next = self.builder.ins().iadd_imm_s(trip, 1);
        let period: i64 = 1 << (POLL_NANOSECONDS / nanoseconds).ilog2();
        let is_short = trips <= period as u64;
        if !is_short {
            let [due, go_on] = [(); 2].map(|()| self.builder.create_block());
            let phase = self.builder.ins().band_imm_s(next, period - 1);
            self.builder.ins().brif(phase, go_on, &[], due, &[]);
            self.switch_to(due);
            self.builder.set_cold_block(due);
            self.poll_then_go_to(go_on, period * nanoseconds);
        }
        let arguments = self.arguments(written);
        let goes_on = self.builder.ins().icmp_imm_s(IntCC::NotEqual, next, trips as i64);
        self.builder.ins().brif(goes_on, header, &[&arguments[..], &[next.into()]].concat(), after, &arguments);
        Ok(is_short.then(|| trips as i64 * nanoseconds))
    }

    fn poll_now_and_then(&mut self, nanoseconds: i64) {
        let go_on = self.builder.create_block();
        self.poll_then_go_to(go_on, nanoseconds);
    }

    /// Counts some time, and asks whether to stop once there has been enough.
    fn poll_then_go_to(&mut self, go_on: ir::Block, nanoseconds: i64) {
        const UNTIL_POLL: i32 = offset_of!(Frame, until_poll) as i32;
        let [ask, stop] = [(); 2].map(|()| self.builder.create_block());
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
