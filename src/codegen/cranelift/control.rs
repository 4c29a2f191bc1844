//! Compiles sequences, loops and branches, passing the elements that are in registers from block to block.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, types};

use super::POINTER;
use super::buffers::{Buffers, Element};
use super::decay::{TRIPS_BETWEEN_LOOKS, is_small_recurrence};
use super::nests::NestEmitter;
use super::scalars::{Bounds, Scalars, machine_type};
use super::strategy::{BufferTraits, Holding, Strategy};
use crate::codegen::link::addresses;
use crate::codegen::link::region::layout::Layout;
use crate::codegen::link::region::{POLL_NANOSECONDS, for_each_step, trip_nanoseconds};
use crate::codegen::native::{DONE, Frame, Import, STOPPED};
use crate::plan::{BufferId, Expr, LoopTest, Step, View, While, Work};
use crate::tensor::{BinaryOp, ElementType};

/// The small buffers that a loop or a branch writes.
struct Written {
    all: Vec<BufferId>,
    /// Those that stay in registers across its edges, with the type and number of their elements.
    passed: Vec<(BufferId, ElementType, usize)>,
}

/// A counted loop, as it is being compiled.
#[derive(Clone, Copy)]
struct Counted<'l> {
    trips: u64,
    counter: Option<&'l View>,
    body: &'l [Step],
    written: &'l Written,
    /// Where the first trip starts, and each that follows a pause.
    header: ir::Block,
    after: ir::Block,
    /// What a trip counts towards the next poll.
    nanoseconds: i64,
}

pub(super) struct StepEmitter<'e, 'a, 'plan> {
    scalars: &'e mut Scalars<'a>,
    buffers: Buffers<'plan>,
    layout: &'e Layout<'plan>,
    holding: Holding,
    /// The address of the function's [`Frame`].
    frame: ir::Value,
    /// How many steps have been begun.
    position: usize,
}

impl<'e, 'a, 'plan> StepEmitter<'e, 'a, 'plan> {
    pub(super) fn new(
        scalars: &'e mut Scalars<'a>,
        buffers: Buffers<'plan>,
        layout: &'e Layout<'plan>,
        holding: Holding,
        frame: ir::Value,
    ) -> Self {
        Self { scalars, buffers, layout, holding, frame, position: 0 }
    }

    /// Emits a whole function.
    pub(super) fn function(mut self, steps: &[Step]) {
        self.steps(steps);
        self.leave(DONE);
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.position += 1;
            self.buffers.release_bases();
            self.mark();
            let (strategy, checkpoint) =
                (Strategy::of(&step.work, self.scalars.fuses()), self.scalars.values.checkpoint());
            if !matches!(strategy, Strategy::Unrolled(..)) {
                strategy.for_each_access(&step.work, |buffer, writes, _| {
                    if writes {
                        self.buffers.forget(buffer);
                    }
                });
            }
            match (strategy, &step.work) {
                (Strategy::Unrolled(nest, buffers), _) => self.nests().unroll(&nest, &buffers),
                (Strategy::Looped(nest, buffers), _) => self.nests().loop_over(&nest, buffers),
                (Strategy::Moved { source, target }, _) => self.buffers.move_bytes(self.scalars, source, target),
                (_, Work::While(repeat)) => self.repeat(step, repeat),
                (_, Work::Conditional { selector, branches }) => self.branch(step, selector, branches),
                (_, Work::Fail { .. }) => {
                    self.leave(self.layout.failure_of(step) as i64);
                    let unreachable = self.scalars.builder.create_block();
                    self.switch_to(unreachable);
                }
                _ => self.call_routine(step),
            }
            if self.holding == Holding::Little {
                self.scalars.values.roll_back(checkpoint);
            }
        }
    }

    /// Notes the step that begins, if the region is to be profiled.
    fn mark(&mut self) {
        if self.layout.marks.is_some() {
            let (mark, number) = (self.scalars.address_of(Import::Mark), self.position as i64);
            let number = self.scalars.builder.ins().iconst(types::I32, number);
            self.scalars.builder.ins().store(MemFlagsData::trusted(), number, mark, 0);
        }
    }

    fn call_routine(&mut self, step: &Step) {
        // The frame starts with the routines' `Memory`, and that with the address of its table.
        let table = self.scalars.builder.ins().load(POINTER, MemFlagsData::trusted(), self.frame, 0);
        for (slot, address) in addresses(&step.work).into_iter().enumerate() {
            let location = self.layout.locate(address.buffer, address.byte_offset);
            let (pointer, offset) = self.buffers.pointer(self.scalars, location, 0);
            let pointer = self.scalars.builder.ins().iadd_imm_s(pointer, i64::from(offset));
            self.scalars.builder.ins().store(
                MemFlagsData::trusted(),
                pointer,
                table,
                (slot * size_of::<*mut u8>()) as i32,
            );
        }
        let routine = self.scalars.address_of(Import::Routine(self.position));
        self.scalars.call(Import::RunRoutine, &[routine, self.frame], &[]);
    }

    fn nests(&mut self) -> NestEmitter<'_, 'a, 'plan> {
        NestEmitter { scalars: self.scalars, buffers: &mut self.buffers }
    }

    fn leave(&mut self, result: i64) {
        let result = self.scalars.builder.ins().iconst(types::I64, result);
        self.scalars.builder.ins().return_(&[result]);
    }

    fn switch_to(&mut self, block: ir::Block) {
        self.scalars.builder.switch_to_block(block);
        self.buffers.release_bases();
    }

    /// What a loop or a branch writes. `outlasts` says whether a buffer is still needed after it, given the position of
    /// the last step that is nested in it.
    fn written_by(&self, step: &Step, outlasts: impl Fn(&BufferTraits, usize) -> bool) -> Written {
        let (mut is_by_element, mut end) = (BTreeMap::new(), self.position - 1);
        for_each_step(std::slice::from_ref(step), &mut |Step { work, .. }| {
            end += 1;
            Strategy::of(work, self.scalars.fuses()).for_each_access(work, |buffer, writes, element| {
                if writes && self.buffers.traits(buffer).cells.is_some() {
                    *is_by_element.entry(buffer).or_insert(true) &= element.is_some();
                }
            });
        });
        let passed = is_by_element.iter().filter_map(|(buffer, &is_by_element)| {
            let traits = self.buffers.traits(*buffer);
            let is_passed = is_by_element && (self.buffers.cells(*buffer).is_some() || outlasts(traits, end));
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
            let val = self.buffers.read(self.scalars, element);
            self.scalars.operand(val).into()
        };
        elements.map(argument).collect()
    }

    /// A block that takes the passed elements, and any further parameters after them.
    fn block_taking(&mut self, written: &Written) -> ir::Block {
        let block = self.scalars.builder.create_block();
        for &(_, element, count) in &written.passed {
            for _ in 0..count {
                self.scalars.builder.append_block_param(block, machine_type(element));
            }
        }
        block
    }

    /// Goes on in a block made by [`Self::block_taking`].
    fn resume_in(&mut self, block: ir::Block, written: &Written) {
        self.switch_to(block);
        written.all.iter().for_each(|&buffer| self.buffers.forget(buffer));
        let mut parameters = self.scalars.builder.block_params(block).iter();
        for &(buffer, element, count) in &written.passed {
            let cells = parameters
                .by_ref()
                .take(count)
                .map(|&parameter| Some(self.scalars.values.computed(parameter, element)));
            self.buffers.set_cells(buffer, cells.collect());
        }
    }

    fn repeat(&mut self, step: &Step, While { test, body }: &While) {
        if let LoopTest::Counted { trips: 0, .. } = test {
            for_each_step(body, &mut |_| self.position += 1);
            return;
        }
        let written = self.written_by(step, |traits, end| !traits.is_local || traits.last_use > end);
        let blocks = [(); 2].map(|()| self.block_taking(&written));
        let (checkpoint, nanoseconds) = (self.scalars.values.checkpoint(), trip_nanoseconds(&step.work, 0));
        let mut makes_calls = false;
        for_each_step(std::slice::from_ref(step), &mut |Step { work, .. }| {
            makes_calls |= matches!(Strategy::of(work, self.scalars.fuses()), Strategy::Called);
        });
        if !makes_calls {
            self.detach(&written);
        }
        self.scalars.enter_loop();
        let unpolled = match test {
            LoopTest::Counted { trips, counter } => {
                let (counter, [header, after]) = (counter.as_ref(), blocks);
                self.counted_loop(Counted {
                    trips: *trips,
                    counter,
                    body,
                    written: &written,
                    header,
                    after,
                    nanoseconds,
                })
            }
            LoopTest::Condition { steps, flag } => {
                let (arguments, [header, after]) = (self.arguments(&written), blocks);
                self.scalars.builder.ins().jump(header, &arguments);
                self.resume_in(header, &written);
                self.steps(steps);
                let (flag, trip) =
                    (self.buffers.read(self.scalars, Element::first_of(flag)), self.scalars.builder.create_block());
                let (flag, arguments) = (self.scalars.operand(flag), self.arguments(&written));
                self.scalars.builder.ins().brif(flag, trip, &[], after, &arguments);
                self.switch_to(trip);
                self.steps(body);
                self.poll_now_and_then(nanoseconds);
                let arguments = self.arguments(&written);
                self.scalars.builder.ins().jump(header, &arguments);
                None
            }
        };
        self.scalars.leave_loop();
        self.scalars.values.roll_back(checkpoint);
        self.resume_in(blocks[1], &written);
        if !makes_calls {
            self.detach(&written);
        }
        if let Some(nanoseconds) = unpolled {
            self.poll_now_and_then(nanoseconds);
        }
    }

    /// Replaces each float that a loop carries with a copy. The register allocator keeps a value in one place, inside the
    /// loop and outside it. Without the copy, a call outside the loop would put the value on the stack for every trip.
    fn detach(&mut self, written: &Written) {
        for (buffer, ..) in written.passed.iter().filter(|(_, element, _)| element.is_float()) {
            let Some(mut cells) = self.buffers.cells(*buffer).cloned() else { continue };
            cells.iter_mut().flatten().for_each(|val| *val = self.scalars.mix_bits(BinaryOp::Or, *val, *val));
            self.buffers.set_cells(*buffer, cells);
        }
    }

    /// Returns the loop's time, if that is so short that it does not poll by itself.
    fn counted_loop(&mut self, counted @ Counted { trips, written, header, nanoseconds, .. }: Counted) -> Option<i64> {
        let mut arguments = self.arguments(written);
        arguments.push(self.scalars.builder.ins().iconst(types::I64, 0).into());
        self.scalars.builder.append_block_param(header, types::I64);
        self.scalars.builder.ins().jump(header, &arguments);
        let period: i64 = 1 << (POLL_NANOSECONDS / nanoseconds).ilog2();
        if self.may_decay(counted) {
            self.both_copies(counted, period.min(TRIPS_BETWEEN_LOOKS));
            return None;
        }
        let is_short = trips <= period as u64;
        self.trips(counted, header, (!is_short).then_some(period));
        is_short.then(|| trips as i64 * nanoseconds)
    }

    fn may_decay(&self, Counted { trips, body, written, .. }: Counted) -> bool {
        self.scalars.is_x86()
            && trips >= TRIPS_BETWEEN_LOOKS as u64
            && written.passed.iter().any(|&(_, element, _)| element == ElementType::F32)
            && is_small_recurrence(body, self.scalars.fuses())
    }

    /// Emits a loop that [may decay](super::decay). Its header chooses the copy that takes the next `period` trips.
    fn both_copies(&mut self, counted @ Counted { written, header, .. }: Counted, period: i64) {
        self.resume_in(header, written);
        let singles = written.passed.iter().filter(|(_, element, _)| *element == ElementType::F32);
        let cells = singles.filter_map(|(buffer, ..)| self.buffers.cells(*buffer));
        let state: Vec<_> = cells.flatten().flatten().copied().collect();
        let is_tiny = self.scalars.is_any_tiny(&state);
        let (is_tiny, [plain, widened]) = (self.scalars.operand(is_tiny), [(); 2].map(|()| self.block_taking(written)));
        let arguments: Vec<BlockArg> =
            self.scalars.builder.block_params(header).iter().map(|&one| one.into()).collect();
        [plain, widened].into_iter().for_each(|copy| _ = self.scalars.builder.append_block_param(copy, types::I64));
        self.scalars.builder.ins().brif(is_tiny, widened, &arguments, plain, &arguments);
        let (position, checkpoint) = (self.position, self.scalars.values.checkpoint());
        for copy in [plain, widened] {
            (self.position, self.scalars.widens_products) = (position, copy == widened);
            self.trips(counted, copy, Some(period));
            self.scalars.values.roll_back(checkpoint);
        }
        self.scalars.widens_products = false;
    }

    /// Fills a block that takes the state and the trip's number. After each `period` trips the loop pauses to poll.
    fn trips(&mut self, counted: Counted, start: ir::Block, period: Option<i64>) {
        let Counted { trips, counter, body, written, header, after, nanoseconds } = counted;
        self.resume_in(start, written);
        let trip = *self.scalars.builder.block_params(start).last().expect("it takes the trip's number");
        if let Some(counter) = counter {
            // These bounds remove clamps, so memory safety rests on them. They hold whatever the body does, since the
            // number comes from the loop's own register, and not from the buffer that the body could overwrite.
            let number = self.scalars.values.computed(trip, ElementType::I64);
            self.scalars.values.narrow(number, Bounds { low: 0, high: i128::from(trips) - 1 });
            let number = self.scalars.compute(counter.shape.element_type(), Expr::Convert(number));
            self.buffers.write(self.scalars, Element::first_of(counter), number);
        }
        self.steps(body);

        let next = self.scalars.builder.ins().iadd_imm_s(trip, 1);
        let go_on_in = |emitter: &mut Self, block| {
            let arguments = emitter.arguments(written);
            let (builder, again) = (&mut emitter.scalars.builder, [&arguments[..], &[next.into()]].concat());
            let goes_on = builder.ins().icmp_imm_s(IntCC::NotEqual, next, trips as i64);
            builder.ins().brif(goes_on, block, &again, after, &arguments);
        };
        if let Some(period) = period {
            let [due, go_on] = [(); 2].map(|()| self.scalars.builder.create_block());
            let phase = self.scalars.builder.ins().band_imm_s(next, period - 1);
            self.scalars.builder.ins().brif(phase, go_on, &[], due, &[]);
            self.switch_to(due);
            self.scalars.builder.set_cold_block(due);
            if start == header {
                self.poll_then_go_to(go_on, period * nanoseconds);
            } else {
                self.poll_now_and_then(period * nanoseconds);
                go_on_in(self, header);
                self.switch_to(go_on);
            }
        }
        go_on_in(self, start);
    }

    fn poll_now_and_then(&mut self, nanoseconds: i64) {
        let go_on = self.scalars.builder.create_block();
        self.poll_then_go_to(go_on, nanoseconds);
    }

    /// Counts some time, and asks whether to stop once there has been enough.
    fn poll_then_go_to(&mut self, go_on: ir::Block, nanoseconds: i64) {
        const UNTIL_POLL: i32 = offset_of!(Frame, until_poll) as i32;
        let [ask, stop] = [(); 2].map(|()| self.scalars.builder.create_block());
        let left = self.scalars.builder.ins().load(types::I64, MemFlagsData::trusted(), self.frame, UNTIL_POLL);
        let left = self.scalars.builder.ins().iadd_imm_s(left, -nanoseconds);
        self.scalars.builder.ins().store(MemFlagsData::trusted(), left, self.frame, UNTIL_POLL);
        let is_due = self.scalars.builder.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        self.scalars.builder.ins().brif(is_due, ask, &[], go_on, &[]);

        self.switch_to(ask);
        self.scalars.call_rarely(Import::Poll, self.frame);
        let granted = self.scalars.builder.ins().load(types::I64, MemFlagsData::trusted(), self.frame, UNTIL_POLL);
        self.scalars.builder.ins().brif(granted, go_on, &[], stop, &[]);
        self.switch_to(stop);
        self.leave(STOPPED);
        [ask, stop].into_iter().for_each(|block| self.scalars.builder.set_cold_block(block));
        self.switch_to(go_on);
    }

    fn branch(&mut self, step: &Step, selector: &View, branches: &[Vec<Step>]) {
        let written = self.written_by(step, |traits, end| !traits.is_backed && traits.last_use > end);
        let (after, checkpoint) = (self.block_taking(&written), self.scalars.values.checkpoint());
        let before: Vec<_> =
            written.all.iter().filter_map(|buffer| Some((*buffer, self.buffers.cells(*buffer)?.clone()))).collect();
        let index = self.buffers.read(self.scalars, Element::first_of(selector));
        for (number, branch) in branches.iter().enumerate() {
            let otherwise = (number + 1 < branches.len()).then(|| {
                let ([taken, otherwise], index) =
                    ([(); 2].map(|()| self.scalars.builder.create_block()), self.scalars.operand(index));
                let is_taken = match selector.shape.element_type() {
                    ElementType::Bool if number == 0 => index,
                    ElementType::Bool => self.scalars.builder.ins().iconst(types::I8, 1),
                    _ => self.scalars.builder.ins().icmp_imm_s(IntCC::Equal, index, number as i64),
                };
                self.scalars.builder.ins().brif(is_taken, taken, &[], otherwise, &[]);
                self.switch_to(taken);
                otherwise
            });
            self.steps(branch);
            let arguments = self.arguments(&written);
            self.scalars.builder.ins().jump(after, &arguments);
            self.scalars.values.roll_back(checkpoint);
            written.all.iter().for_each(|&buffer| self.buffers.forget(buffer));
            for (buffer, cells) in &before {
                self.buffers.set_cells(*buffer, cells.clone());
            }
            if let Some(block) = otherwise {
                self.switch_to(block);
            }
        }
        self.resume_in(after, &written);
    }
}
