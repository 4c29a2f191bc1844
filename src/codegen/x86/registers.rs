//! Gives values their vector registers, in one pass that also emits the code.
//!
//! When the registers run out, the value that is needed last goes to the frame. Across the start of a loop only its
//! carried values stay in registers, and in an innermost loop as many invariants as there is room for.

#![forbid(unsafe_code)]

use std::cmp::Reverse;

use iced_x86::Code::*;
use iced_x86::{IcedError, MemoryOperand, Register};
use smallvec::SmallVec;

use super::assembler::{Assembled, Assembler, Operand, constant, frame};
use super::instructions::{Form, Instruction};
use super::ir::{Address, Lane, Loop, Op, Shortcut, Value, VectorCode};
use super::memory::{LOAD_VECTOR, STORE_VECTOR};
use super::usage::Usage;

const REGISTERS: usize = 16;

/// Further carried values stay in the frame.
const CARRIED_REGISTERS: usize = 12;

pub(super) fn assemble(program: &VectorCode) -> Result<Assembled, IcedError> {
    let usage = Usage::new(program);
    let mut allocator = Allocator {
        program,
        assembler: Assembler::new(program, &usage.words),
        places: vec![Whereabouts::default(); program.ops.len()],
        usage,
        holders: [None; REGISTERS],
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
    program: &'a VectorCode,
    assembler: Assembler<'a>,
    usage: Usage,
    places: Vec<Whereabouts>,
    holders: [Option<Value>; REGISTERS],
    /// A bit for each register that holds an invariant of the current loop.
    locked: u16,
    /// A bit for each register that the current op needs.
    busy: u16,
    position: usize,
    loops: Vec<OpenLoop>,
}

fn ymm(register: u8) -> Register {
    Register::YMM0 + u32::from(register)
}

fn xmm(register: u8) -> Register {
    Register::XMM0 + u32::from(register)
}

impl Allocator<'_> {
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
            (_, Op::Constant(index)) => constant(index),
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
            let home = self.assembler.reserve(32);
            self.assembler.emit(STORE_VECTOR, &[frame(home).into(), ymm(register).into()]);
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
        (0..REGISTERS as u8).filter(move |register| taken >> register & 1 == 0)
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
        let source = self.resident(value).map_or_else(|| self.memory(value).into(), |source| ymm(source).into());
        if source != Operand::Register(ymm(register)) {
            self.assembler.emit(LOAD_VECTOR, &[ymm(register).into(), source]);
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

    fn operand(&mut self, value: Value, name: fn(u8) -> Register) -> Operand {
        self.resident(value).map_or_else(|| self.memory(value).into(), |register| name(register).into())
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
            Op::Load(..) | Op::MaskedLoad(..) | Op::Broadcast(..) | Op::Word(_) => Some(self.load(op)),
            Op::Store(code, immediate, stored, address) => {
                let register = self.in_register(stored);
                let source = if code == STORE_VECTOR { ymm(register) } else { xmm(register) };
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
        for register in (0..REGISTERS as u8).filter({
            let busy = self.busy;
            move |register| busy >> register & 1 == 1
        }) {
            if self.holders[usize::from(register)].is_some_and(|value| self.dying(value).is_some()) {
                self.release(register);
            }
        }
    }

    fn load(&mut self, op: Op) -> u8 {
        let mask = if let Op::MaskedLoad(mask, _) = op { self.in_register(mask) } else { 0 };
        let register = self.free_register();
        let target = ymm(register).into();
        let (code, source) = match op {
            Op::Load(code, address) => (code, self.address(address).into()),
            Op::Broadcast(code, lane) => (code, self.lane(lane).into()),
            Op::MaskedLoad(_, address) => {
                let source = self.address(address).into();
                self.assembler.emit(VEX_Vmaskmovps_ymm_ymm_m256, &[target, ymm(mask).into(), source]);
                return register;
            }
            Op::Word(word) => {
                self.assembler.emit(VEX_Vmovq_xmm_rm64, &[xmm(register).into(), self.assembler.word(word)]);
                let code =
                    if self.program.lane == 8 { VEX_Vpbroadcastq_ymm_xmmm64 } else { VEX_Vpbroadcastd_ymm_xmmm32 };
                (code, xmm(register).into())
            }
            _ => unreachable!("{op:?} loads nothing"),
        };
        self.assembler.emit(code, &[target, source]);
        register
    }

    fn compute(&mut self, result: Value, instruction: Instruction, [mut a, mut b, c]: [Value; 3]) -> u8 {
        let Instruction { code, form, immediate } = instruction;
        if let Form::Fused(addend_last, addend_first) = form {
            return self.fused([code, addend_last, addend_first], [a, b, c]);
        }
        if form == Form::Commutative && self.resident(a).is_none() {
            (a, b) = (b, a);
        }
        let binary = matches!(form, Form::Binary | Form::Commutative | Form::Blend);
        let first = (binary || matches!(form, Form::Shift | Form::Narrow)).then(|| self.in_register(a));
        let mask = (form == Form::Blend).then(|| self.in_register(c));
        let last = if binary { b } else { a };
        self.prefetch(last);
        let register = self.result_register(result, &[a, b, c]);
        let mut operands = SmallVec::<[Operand; 4]>::new();
        operands.push(if form == Form::Narrow { xmm(register) } else { ymm(register) }.into());
        operands.extend(first.filter(|_| binary).map(|first| ymm(first).into()));
        operands.push(self.operand(last, if form == Form::Widen { xmm } else { ymm }));
        operands.extend(mask.map(|mask| ymm(mask).into()));
        operands.extend(immediate.map(|immediate| Operand::Immediate(immediate.into())));
        self.assembler.emit(code, &operands);
        register
    }

    /// The result replaces one operand: if possible one that dies here, or else one that has to be loaded anyway.
    fn fused(&mut self, codes: [iced_x86::Code; 3], [a, b, c]: [Value; 3]) -> u8 {
        let cost = |value: Value| (self.dying(value).is_none(), self.resident(value).is_some());
        let (a, b) = if cost(b) < cost(a) { (b, a) } else { (a, b) };
        let (code, replaced, middle, last) = match cost(c) <= cost(a) {
            true if self.resident(a).is_some() => (codes[2], c, a, b),
            true => (codes[2], c, b, a),
            false if self.resident(b).is_some() => (codes[1], a, b, c),
            false => (codes[0], a, c, b),
        };
        let middle = self.in_register(middle);
        self.prefetch(last);
        let register = self.writable(replaced);
        let last = self.operand(last, ymm);
        self.assembler.emit(code, &[ymm(register).into(), ymm(middle).into(), last]);
        register
    }

    fn call(&mut self, index: u32, operands: [Value; 3], shortcut: Option<Shortcut>) -> u8 {
        let call = &self.program.calls[index as usize];
        let operands: SmallVec<[Register; 3]> =
            operands[..call.arity()].iter().map(|&value| ymm(self.in_register(value))).collect();
        let register = match shortcut {
            Some(Shortcut { usual, active, value }) => {
                let usual = self.in_register(usual);
                let register = self.writable(value);
                let active = self.operand(active, ymm);
                self.assembler.emit(VEX_Vtestps_ymm_ymmm256, &[ymm(usual).into(), active]);
                register
            }
            None => self.free_register(),
        };
        self.assembler.call(call, ymm(register), &operands, shortcut.is_some());
        register
    }

    /// The values from outside the loop that starts here that it should keep in registers, if it is innermost.
    fn invariants(&self, carried: usize) -> Vec<Value> {
        let depth = self.program.depths[self.usage.order[self.position].index()];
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
                } else if outer.len() < 4 * REGISTERS {
                    outer.push((operand, 1));
                }
            });
            let uses = &self.usage.values[value.index()];
            live += usize::from(!uses.positions.is_empty() && !uses.deferred);
            most = most.max(live);
        }
        outer.sort_by_key(|&(_, count)| Reverse(count));
        outer.into_iter().map(|(value, _)| value).take(REGISTERS.saturating_sub((most + 2).max(6))).collect()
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
            if index >= CARRIED_REGISTERS {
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
                self.assembler.emit(STORE_VECTOR, &[frame(home).into(), ymm(register).into()]);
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
        for register in 0..REGISTERS as u8 {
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
