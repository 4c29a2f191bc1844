//! Gives values their vector registers, in one pass that also emits the code.
//!
//! When the registers run out, the value that is needed last goes to the frame. Across the start of a loop only its
//! carried values stay in registers, and in an innermost loop as many invariants as there is room for.

use std::cmp::Reverse;

use iced_x86::Code::*;
use iced_x86::{IcedError, MemoryOperand, Register};
use smallvec::SmallVec;

use super::assembler::{Assembler, Operand, frame, part_of_vector};
use super::instructions::{Form, Instruction, MachineCode, Op, Read, ZMM_BYTES, repeating, storing};
use super::usage::Usage;
use crate::codegen::native::Code;
use crate::codegen::vector::program::{Address, Lane, Loop, Shortcut, Value};

/// AVX2 has half as many.
const MOST_REGISTERS: usize = 32;

/// Carried values leave this many registers to the rest, and the others of them stay in the frame.
const UNCARRIED_REGISTERS: usize = 4;

pub(super) fn assemble(program: &MachineCode) -> Result<Code, IcedError> {
    let usage = Usage::new(program);
    let mut allocator = Allocator {
        program,
        assembler: Assembler::new(program, &usage.words),
        places: vec![Whereabouts::default(); program.ops.len()],
        usage,
        holders: [None; MOST_REGISTERS],
        locked: 0,
        busy: 0,
        position: 0,
        loops: Vec::new(),
    };
    for position in 0..allocator.usage.order.len() {
        allocator.step(position);
    }
    allocator.assembler.finish()
}

#[derive(Clone, Copy, Default)]
struct Whereabouts {
    register: Option<u8>,
    /// Where in the frame it has been saved.
    home: Option<usize>,
    /// The register that would spare a move at the end of a loop.
    hint: Option<u8>,
}

struct OpenLoop {
    start: usize,
    /// Where each carried value is when a trip starts.
    carried: SmallVec<[Whereabouts; 8]>,
}

struct Allocator<'a> {
    program: &'a MachineCode,
    assembler: Assembler<'a>,
    usage: Usage,
    places: Vec<Whereabouts>,
    holders: [Option<Value>; MOST_REGISTERS],
    /// A bit for each register that holds an invariant of the current loop.
    locked: u32,
    /// A bit for each register that the current op needs.
    busy: u32,
    position: usize,
    loops: Vec<OpenLoop>,
}

impl Allocator<'_> {
    fn whole(&self, register: u8) -> Register {
        part_of_vector(register, self.program.bytes)
    }

    /// The next position after the current one that reads a value.
    fn next_use(&self, value: Value) -> Option<u32> {
        self.usage.values[value.index()].positions.last().copied()
    }

    fn resident(&self, value: Value) -> Option<u8> {
        self.places[value.index()].register
    }

    /// The register of a value that the current op may overwrite.
    fn dying(&self, value: Value) -> Option<u8> {
        self.resident(value).filter(|&register| self.next_use(value).is_none() && self.locked >> register & 1 == 0)
    }

    fn is_in_memory(&self, value: Value) -> bool {
        let index = value.index();
        self.places[index].home.is_some()
            || self.usage.values[index].deferred
            || matches!(self.program.ops[index], Op::Constant(_))
    }

    /// Where a value is that [`Self::is_in_memory`]. The operand serves the next instruction only.
    fn memory(&mut self, value: Value) -> MemoryOperand {
        match (self.places[value.index()].home, self.program.ops[value.index()]) {
            (Some(home), _) => frame(home),
            (_, Op::Constant(index)) => self.assembler.constant(index),
            (_, Op::Load(_, address)) => self.address(address),
            _ => unreachable!("a value is saved before it leaves its register"),
        }
    }

    fn lane(&mut self, lane: Lane) -> MemoryOperand {
        let whole = self.memory(lane.value);
        let displ_size = whole.displ_size.max(1);
        MemoryOperand { displacement: whole.displacement + i64::from(lane.byte), displ_size, ..whole }
    }

    fn address(&mut self, address: Address) -> MemoryOperand {
        let dynamic = address.dynamic.map(|(lane, _)| self.lane(lane));
        self.assembler.address(address, dynamic)
    }

    fn save(&mut self, value: Value) {
        if let Some(register) = self.resident(value).filter(|_| !self.is_in_memory(value)) {
            let home = self.assembler.reserve(self.program.bytes);
            self.assembler.store_vector(home, register);
            self.places[value.index()].home = Some(home);
        }
    }

    fn release(&mut self, register: u8) {
        if let Some(value) = self.holders[usize::from(register)].take() {
            self.places[value.index()].register = None;
        }
    }

    fn hold(&mut self, register: u8, value: Value) {
        self.release(register);
        self.holders[usize::from(register)] = Some(value);
        self.places[value.index()].register = Some(register);
        self.busy |= 1 << register;
    }

    fn available(&self) -> impl Iterator<Item = u8> + use<> {
        let taken = self.locked | self.busy;
        (0..self.assembler.registers()).filter(move |register| taken >> register & 1 == 0)
    }

    fn empty_register(&self) -> Option<u8> {
        self.available().find(|&register| self.holders[usize::from(register)].is_none())
    }

    fn free_register(&mut self) -> u8 {
        let register = self.empty_register().unwrap_or_else(|| {
            let held = self.available().filter_map(|register| Some((register, self.holders[usize::from(register)]?)));
            let (register, value) = held
                .max_by_key(|&(_, value)| (self.is_in_memory(value), self.next_use(value)))
                .expect("an op needs few registers");
            self.save(value);
            self.release(register);
            register
        });
        self.busy |= 1 << register;
        register
    }

    fn copy_into(&mut self, register: u8, value: Value) {
        if self.resident(value) != Some(register) {
            let source = self.operand(value, self.program.bytes);
            self.assembler.load_vector(register, source);
        }
    }

    fn in_register(&mut self, value: Value) -> u8 {
        let register = self.resident(value).unwrap_or_else(|| {
            let register = self.free_register();
            self.copy_into(register, value);
            self.hold(register, value);
            register
        });
        self.busy |= 1 << register;
        register
    }

    /// Loads a value that could be a memory operand, if it is wanted again soon and there is room.
    fn prefetch(&mut self, value: Value) {
        let soon = self.next_use(value).is_some_and(|next| next as usize <= self.position + 4);
        if self.resident(value).is_some() || (soon && self.empty_register().is_some()) {
            self.in_register(value);
        }
    }

    /// The first bytes of a value, wherever it is.
    fn operand(&mut self, value: Value, bytes: usize) -> Operand {
        self.resident(value)
            .map_or_else(|| self.memory(value).into(), |register| part_of_vector(register, bytes).into())
    }

    /// A register for the result of an instruction that reads all of `operands` before it writes.
    fn result_register(&mut self, result: Value, operands: &[Value]) -> u8 {
        let dying: SmallVec<[u8; 3]> = operands.iter().filter_map(|&value| self.dying(value)).collect();
        let empty = |register: u8| self.holders[usize::from(register)].is_none();
        let hinted = self.places[result.index()].hint.filter(|&register| dying.contains(&register) || empty(register));
        hinted.or(dying.first().copied()).unwrap_or_else(|| self.free_register())
    }

    /// A register that holds `value` and may be overwritten.
    fn writable(&mut self, value: Value) -> u8 {
        self.dying(value).unwrap_or_else(|| {
            let register = self.free_register();
            self.copy_into(register, value);
            register
        })
    }

    fn step(&mut self, position: usize) {
        let value = self.usage.order[position];
        let op = self.program.ops[value.index()];
        (self.position, self.busy) = (position, 0);
        if self.usage.values[value.index()].deferred {
            return;
        }
        self.program.for_each_operand(op, |operand| {
            self.usage.values[operand.index()].positions.pop();
            if !matches!(op, Op::Begin(_) | Op::End(_)) {
                self.busy |= self.places[operand.index()].register.map_or(0, |register| 1 << register);
            }
        });
        let result = match op {
            Op::Compute(instruction, operands) => Some(self.compute(value, instruction, operands)),
            Op::Call(index, operands, shortcut) => Some(self.call(index, operands, shortcut)),
            Op::Load(..) | Op::Repeat(_) | Op::Word(_) => Some(self.load(op)),
            Op::Store(write, stored, address) => {
                let source = part_of_vector(self.in_register(stored), write.bytes.into());
                let (code, immediate) = storing(self.program.bytes, write);
                let operands =
                    [self.address(address).into(), source.into(), Operand::Immediate(immediate.unwrap_or(0).into())];
                self.assembler.emit(code, &operands[..2 + usize::from(immediate.is_some())]);
                None
            }
            Op::Begin(index) => return self.begin(&self.program.loops[index as usize]),
            Op::End(index) => return self.end(&self.program.loops[index as usize]),
            Op::Constant(_) | Op::Carried => None,
        };
        if let Some(register) = result {
            self.hold(register, value);
            if self.usage.values[value.index()].by_lane {
                self.save(value);
            }
        }
        for register in (0..self.assembler.registers()).filter({
            let busy = self.busy;
            move |register| busy >> register & 1 == 1
        }) {
            if self.holders[usize::from(register)].is_some_and(|value| self.dying(value).is_some()) {
                self.release(register);
            }
        }
    }

    fn load(&mut self, op: Op) -> u8 {
        let mask = if let Op::Load(Read::Masked(mask), _) = op { self.in_register(mask) } else { 0 };
        let (register, &MachineCode { bytes, lane, .. }) = (self.free_register(), self.program);
        let target = self.whole(register);
        let (code, source) = match op {
            Op::Load(Read::Whole, address) => (repeating(bytes, bytes), self.address(address).into()),
            Op::Load(Read::Repeated(size), address) => (repeating(bytes, size.into()), self.address(address).into()),
            Op::Load(Read::Spread(code), address) => (code, self.address(address).into()),
            Op::Load(Read::Masked(_), address) => {
                let operands = [target.into(), self.whole(mask).into(), self.address(address).into()];
                self.assembler.emit(VEX_Vmaskmovps_ymm_ymm_m256, &operands);
                return register;
            }
            Op::Load(Read::Predicated(index), address) => {
                let source = self.address(address);
                self.assembler.load_predicated(target, index, source);
                return register;
            }
            Op::Repeat(source) => (repeating(bytes, lane), self.lane(source).into()),
            Op::Word(word) => {
                let code = if bytes == ZMM_BYTES { EVEX_Vmovq_xmm_rm64 } else { VEX_Vmovq_xmm_rm64 };
                let low = part_of_vector(register, 8).into();
                self.assembler.emit(code, &[low, self.assembler.word(word)]);
                (repeating(bytes, lane), low)
            }
            _ => unreachable!("{op:?} loads nothing"),
        };
        self.assembler.emit(code, &[target.into(), source]);
        register
    }

    fn compute(&mut self, result: Value, instruction: Instruction, [mut a, mut b, c]: [Value; 3]) -> u8 {
        let (Instruction { code, form, immediate }, bytes) = (instruction, self.program.bytes);
        match form {
            Form::Fused(addend_last, addend_first) => return self.fused([code, addend_last, addend_first], [a, b, c]),
            Form::Ternary => return self.ternary(code, [a, b, c]),
            Form::Commutative if self.resident(a).is_none() => (a, b) = (b, a),
            _ => {}
        }
        let binary = matches!(form, Form::Binary | Form::Commutative | Form::Predicate(_) | Form::Blend);
        let first = (binary || matches!(form, Form::Shift | Form::Narrow(_))).then(|| self.in_register(a));
        let mask = (form == Form::Blend).then(|| self.in_register(c));
        let last = if binary { b } else { a };
        self.prefetch(last);
        let register = self.result_register(result, &[a, b, c]);
        let mut operands = SmallVec::<[Operand; 4]>::new();
        operands.push(Operand::Register(match form {
            Form::Narrow(times) => part_of_vector(register, bytes / usize::from(times)),
            Form::Predicate(_) => Register::K1,
            _ => self.whole(register),
        }));
        operands.extend(first.filter(|_| binary).map(|first| self.whole(first).into()));
        operands
            .push(self.operand(last, if let Form::Widen(times) = form { bytes / usize::from(times) } else { bytes }));
        operands.extend(mask.map(|mask| self.whole(mask).into()));
        operands.extend(immediate.map(|immediate| Operand::Immediate(immediate.into())));
        self.assembler.emit(code, &operands);
        if let Form::Predicate(expand) = form {
            self.assembler.emit(expand, &[self.whole(register).into(), Register::K1.into()]);
        }
        register
    }

    /// What it costs to overwrite an operand. It is least for one that dies here, and then for one that has to be loaded anyway.
    fn overwriting_cost(&self, value: Value) -> (bool, bool) {
        (self.dying(value).is_none(), self.resident(value).is_some())
    }

    /// Emits an instruction whose result replaces its first operand.
    fn overwrite(&mut self, code: iced_x86::Code, [replaced, middle, last]: [Value; 3], immediate: Option<u8>) -> u8 {
        let middle = self.in_register(middle);
        self.prefetch(last);
        let register = self.writable(replaced);
        let mut operands = SmallVec::<[Operand; 4]>::new();
        operands.extend([
            self.whole(register).into(),
            self.whole(middle).into(),
            self.operand(last, self.program.bytes),
        ]);
        operands.extend(immediate.map(|immediate| Operand::Immediate(immediate.into())));
        self.assembler.emit(code, &operands);
        register
    }

    fn ternary(&mut self, code: iced_x86::Code, operands: [Value; 3]) -> u8 {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&role| self.overwriting_cost(operands[role]));
        if self.resident(operands[order[1]]).is_none() {
            order.swap(1, 2);
        }
        // The immediate is a table of truth, in which the instruction's three operands have these columns.
        let mut columns = [0_u8; 3];
        order.into_iter().zip([0xf0, 0xcc, 0xaa]).for_each(|(role, column)| columns[role] = column);
        let [no, yes, mask] = columns;
        self.overwrite(code, order.map(|role| operands[role]), Some(mask & yes | !mask & no))
    }

    fn fused(&mut self, codes: [iced_x86::Code; 3], [a, b, c]: [Value; 3]) -> u8 {
        let (a, b) = if self.overwriting_cost(b) < self.overwriting_cost(a) { (b, a) } else { (a, b) };
        let (code, operands) = match self.overwriting_cost(c) <= self.overwriting_cost(a) {
            true if self.resident(a).is_some() => (codes[2], [c, a, b]),
            true => (codes[2], [c, b, a]),
            false if self.resident(b).is_some() => (codes[1], [a, b, c]),
            false => (codes[0], [a, c, b]),
        };
        self.overwrite(code, operands, None)
    }

    fn call(&mut self, index: u32, operands: [Value; 3], shortcut: Option<Shortcut>) -> u8 {
        let arity = self.program.calls[index as usize].kind.arity();
        let operands: SmallVec<[u8; 3]> = operands[..arity].iter().map(|&value| self.in_register(value)).collect();
        let usual = shortcut.map(|shortcut| self.in_register(shortcut.usual));
        let register = match shortcut {
            Some(Shortcut { value, .. }) => self.writable(value),
            None => self.free_register(),
        };
        self.assembler.call(index as usize, register, &operands, usual);
        register
    }

    /// The values from outside the loop that starts here that it should keep in registers, if it is innermost.
    fn invariants(&self, carried: usize) -> Vec<Value> {
        let depth = self.program.depths[self.usage.order[self.position].index()];
        let registers = usize::from(self.assembler.registers());
        let (mut outer, mut live, mut most): (Vec<(Value, usize)>, usize, usize) = (Vec::new(), carried, carried);
        for (position, &value) in self.usage.order.iter().enumerate().skip(self.position + 1) {
            let op = self.program.ops[value.index()];
            match op {
                Op::Begin(_) => return Vec::new(),
                Op::End(_) => break,
                _ => {}
            }
            self.program.for_each_operand(op, |operand| {
                let uses = &self.usage.values[operand.index()];
                if self.program.depths[operand.index()] >= depth {
                    live = live.saturating_sub(usize::from(
                        uses.positions.first() == Some(&(position as u32)) && !uses.deferred,
                    ));
                } else if let Some((_, count)) = outer.iter_mut().find(|(known, _)| *known == operand) {
                    *count += 1;
                } else if outer.len() < 4 * registers {
                    outer.push((operand, 1));
                }
            });
            let uses = &self.usage.values[value.index()];
            live += usize::from(!uses.positions.is_empty() && !uses.deferred);
            most = most.max(live);
        }
        outer.sort_by_key(|&(_, count)| Reverse(count));
        outer.into_iter().map(|(value, _)| value).take(registers.saturating_sub((most + 2).max(6))).collect()
    }

    fn begin(&mut self, each: &Loop) {
        let mut carried = SmallVec::<[Whereabouts; 8]>::new();
        for (index, value) in each.carried.iter().enumerate().rev() {
            let repeated = each.carried[..index].iter().any(|other| other.initial == value.initial);
            if repeated {
                // Another carried value starts from it too, so it must not look dead, or its register would be overwritten.
                self.usage.values[value.initial.index()].positions.push(self.position as u32);
            }
            let register = self.writable(value.initial);
            if repeated {
                self.usage.values[value.initial.index()].positions.pop();
            }
            self.hold(register, value.current);
            if index + UNCARRIED_REGISTERS >= self.assembler.registers().into() {
                self.save(value.current);
                self.release(register);
                self.busy &= !(1 << register);
            }
            carried.insert(0, self.places[value.current.index()]);
            self.places[value.next.index()].hint = self.resident(value.current);
        }
        let mut invariants = self.invariants(carried.len());
        for register in self.available() {
            let Some(value) = self.holders[usize::from(register)].filter(|value| !invariants.contains(value)) else {
                continue;
            };
            if self.next_use(value).is_some() {
                self.save(value);
            }
            self.release(register);
        }
        for value in invariants.drain(..) {
            self.locked |= 1 << self.in_register(value);
        }
        self.loops.push(OpenLoop { start: self.assembler.begin(each), carried });
    }

    fn end(&mut self, each: &Loop) {
        let OpenLoop { start, carried } = self.loops.pop().expect("the loop has begun");
        let pairs = || each.carried.iter().zip(&carried);
        for (value, place) in pairs() {
            if let Some(home) = place.home {
                let register = self.in_register(value.next);
                self.assembler.store_vector(home, register);
                self.busy = 0;
            }
        }
        // A value in another's register moves by way of the frame, so that no order of moves can go wrong.
        for (value, place) in pairs() {
            let now = self.resident(value.next);
            if now != place.register && carried.iter().any(|other| other.register == now) && place.home.is_none() {
                self.save(value.next);
                if let Some(register) = now {
                    self.release(register);
                }
            }
        }
        for (value, place) in pairs() {
            if let Some(register) = place.register {
                self.copy_into(register, value.next);
            }
        }
        self.assembler.end(each, start);
        for register in 0..self.assembler.registers() {
            let stays = self.locked >> register & 1 == 1
                && self.holders[usize::from(register)].is_some_and(|value| self.next_use(value).is_some());
            if !stays {
                self.release(register);
            }
        }
        self.locked = 0;
        for (value, place) in pairs() {
            self.places[value.result.index()].home = place.home;
            if let Some(register) = place.register {
                self.hold(register, value.result);
            }
        }
    }
}
