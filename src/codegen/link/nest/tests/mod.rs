//! Compares every back end, on every instruction set, with a point-by-point evaluation.

mod generate;
mod guarantees;
#[path = "../../../../../tests/support/random.rs"]
mod random;

use std::ops::Range;

use generate::Case;
use random::Random;
use thunkrt_kernels::Isa;
use thunkrt_kernels::map::{Kind, Operation};
use thunkrt_kernels::maths::has_fma;

use super::link;
use crate::codegen::prepare::multiply_add::unfuse;
use crate::codegen::prepare::{has_complex, operation, prepare};
use crate::codegen::{CodeSource, Linker, Memory, Parts, Tier};
use crate::ops::Devices;
use crate::plan::{Access, Affine, Expr, Nest, Plan, Signature, StoreMode};
use crate::tensor::{ElementType, Scalar};

/// Bytes on either side of every buffer and scratch space, which must stay as they are.
const GUARD: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

#[derive(Clone)]
struct Guarded {
    lines: Vec<Line>,
    length: usize,
}

impl Guarded {
    fn new(length: usize) -> Self {
        Self { lines: vec![Line([0xa5; 64]); (length + 2 * GUARD).div_ceil(64)], length }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[GUARD..][..self.length]
    }

    fn get(&mut self, element: ElementType, index: usize) -> Scalar {
        Scalar::from_bytes(element, &self.bytes()[index * element.size()..])
    }

    fn set(&mut self, index: usize, value: Scalar) {
        let size = value.element_type().size();
        self.bytes()[index * size..][..size].copy_from_slice(&value.to_bytes()[..size]);
    }

    fn is_intact(&self) -> bool {
        let bytes: &[u8] = bytemuck::cast_slice(&self.lines);
        bytes[..GUARD].iter().chain(&bytes[GUARD + self.length..]).all(|&byte| byte == 0xa5)
    }
}

fn for_each_point(extents: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut point = vec![0; extents.len()];
    loop {
        visit(&point);
        let Some(axis) = (0..point.len()).rfind(|&axis| point[axis] + 1 < extents[axis]) else { return };
        point[axis] += 1;
        point[axis + 1..].fill(0);
    }
}

fn affine(position: &Affine, point: &[usize]) -> i64 {
    position.offset + position.strides.iter().zip(point).map(|(stride, &index)| stride * index as i64).sum::<i64>()
}

fn locate(access: &Access, point: &[usize], values: &[Scalar]) -> usize {
    let index = |term: &crate::plan::Indirect| values[term.index.index()].integer().unwrap().clamp(0, term.max as i128);
    let indirect: i64 = access.indirect.iter().map(|term| index(term) as i64 * term.stride).sum();
    (affine(&access.position, point) + indirect) as usize
}

fn run_naively(nest: &Nest, isa: Isa, buffers: &mut [Guarded]) {
    for store in &nest.stores {
        if let StoreMode::Reduce { initial, .. } = store.mode {
            for_each_point(&nest.extents, |point| {
                buffers[store.target.slot].set(locate(&store.target, point, &[]), initial)
            });
        }
    }
    let mut values: Vec<Scalar> = Vec::new();
    for_each_point(&nest.extents, |point| {
        values.clear();
        for node in &nest.nodes {
            values.push(match &node.expr {
                Expr::Constant(value) => *value,
                Expr::Index(position) => Scalar::from_integer(node.element, affine(position, point).into()),
                Expr::Load(access) => buffers[access.slot].get(node.element, locate(access, point, &values)),
                expr => {
                    let (mut bits, mut count, mut operand) = ([0; 3], 0, node.element);
                    expr.for_each_operand(|id| {
                        (bits[count], operand) = (values[id.index()].bits(), nest.element_of(id));
                        count += 1;
                    });
                    Scalar::from_bits(node.element, operation(expr, node.element, operand, isa).unwrap().evaluate(bits))
                }
            });
        }
        for store in &nest.stores {
            let (buffer, index) = (&mut buffers[store.target.slot], locate(&store.target, point, &values));
            let (mut value, element) = (values[store.value.index()], nest.element_of(store.value));
            match store.mode {
                StoreMode::Scatter { guard: Some(guard), .. } if values[guard.index()].bits() == 0 => continue,
                StoreMode::Reduce { op, .. } | StoreMode::Scatter { combine: Some(op), .. } => {
                    let operation = Operation { kind: Kind::Binary(op), operand: element, result: element, isa };
                    value = Scalar::from_bits(
                        element,
                        operation.evaluate([buffer.get(element, index).bits(), value.bits(), 0]),
                    );
                }
                _ => {}
            }
            buffer.set(index, value);
        }
    });
}

/// The most bytes that a generated vector may have, for each back end of an instruction set. `None` is the interpreter.
fn back_ends(isa: Isa) -> impl Iterator<Item = Option<usize>> {
    let sizes = [16, 32, 64].into_iter().filter(move |&bytes| has_fma(isa) && bytes <= isa.vector_bytes());
    [None].into_iter().chain(sizes.map(Some))
}

/// Runs each stage's chunks in random ranges, last first. Returns the greatest number of chunks.
fn run_linked(nest: &Nest, isa: Isa, native: Option<usize>, buffers: &mut [Guarded], random: &mut Random) -> usize {
    let plan = Plan {
        name: String::new(),
        signature: Signature::default(),
        allocations: Vec::new(),
        buffers: Vec::new(),
        steps: Vec::new(),
        devices: Devices::default(),
    };
    let code = native.map_or(CodeSource::None, |bytes| CodeSource::host(isa, bytes));
    let is_generated = !code.is_none() && !has_complex(&prepare(nest, true));
    let mut linker = Linker::with_code(&plan, isa, code, Parts::all());
    let (routine, tier) = link(nest, &mut linker).unwrap();
    assert_eq!(tier == Tier::Generated, is_generated, "vectors of {native:?} bytes:\n{}", describe(nest));
    linker.finish().unwrap();
    let [mut shared, mut private] = [routine.scratch().shared, routine.scratch().private].map(Guarded::new);
    let pointers: Vec<*mut u8> = buffers.iter_mut().map(|buffer| buffer.bytes().as_mut_ptr()).collect();
    let memory = Memory {
        buffers: pointers.as_ptr(),
        shared: shared.bytes().as_mut_ptr(),
        private: private.bytes().as_mut_ptr(),
    };
    for (index, stage) in routine.stages().iter().enumerate() {
        let mut end = stage.chunks;
        while end > 0 {
            let start = random.below(end);
            // SAFETY: the buffers hold every access, the scratch spaces are as asked, and the stages run in order.
            unsafe { routine.run(index, start..end, memory) };
            end = start;
        }
    }
    assert!(buffers.iter().chain([&shared, &private]).all(Guarded::is_intact), "a guard was overwritten by {nest:#?}");
    routine.stages()[0].chunks
}

/// Returns whether the nest was cut into chunks.
fn check(Case { nest, buffers }: &Case, isa: Isa, random: &mut Random, seed: u64) -> bool {
    let fill = |&(element, length): &(ElementType, usize)| {
        let mut buffer = Guarded::new(length * element.size());
        (0..length).for_each(|index| buffer.set(index, random.scalar(element)));
        buffer
    };
    let inputs: Vec<Guarded> = buffers.iter().map(fill).collect();
    let mut expected = inputs.clone();
    run_naively(&if has_fma(isa) { nest.clone() } else { unfuse(nest) }, isa, &mut expected);
    let mut chunked = false;
    // The interpreter and one generator: every generator for every nest would take minutes in a debug build.
    let generators: Vec<_> = back_ends(isa).skip(1).collect();
    for native in [None].into_iter().chain((!generators.is_empty()).then(|| random.pick(&generators))) {
        let mut actual = inputs.clone();
        chunked |= run_linked(nest, isa, native, &mut actual, random) > 1;
        for (slot, &(element, length)) in buffers.iter().enumerate() {
            let part = element.real();
            let differs = actual[slot].bytes() != expected[slot].bytes();
            for index in (0..length * element.size() / part.size()).take_while(|_| differs) {
                let pair = [actual[slot].get(part, index), expected[slot].get(part, index)];
                let both_nan = pair.iter().all(|value| value.float().is_some_and(f64::is_nan));
                assert!(
                    pair[0] == pair[1] || both_nan,
                    "seed {seed}, {isa}, native {native:?}: slot {slot}[{index}] and its right value are {pair:?} after\n{}",
                    describe(nest)
                );
            }
        }
    }
    chunked
}

fn describe(nest: &Nest) -> String {
    let nodes =
        nest.nodes.iter().enumerate().map(|(index, node)| format!("{index}: {} {:?}\n", node.element, node.expr));
    let stores = nest.stores.iter().map(|store| format!("{store:?}\n"));
    format!("{:?}, {} ordered\n{}", nest.extents, nest.ordered, nodes.chain(stores).collect::<String>())
}

/// Returns how many of the nests were cut into chunks.
fn check_seeds(seeds: Range<u64>, points: usize) -> usize {
    let supported: Vec<Isa> = Isa::ALL.iter().copied().filter(|isa| isa.is_supported()).collect();
    let chunked = seeds.filter(|&seed| {
        let mut random = Random(seed);
        let isa = if seed % 2 == 0 { Isa::detect() } else { supported[random.below(supported.len())] };
        check(&generate::case(&mut random, points), isa, &mut random, seed)
    });
    chunked.count()
}

/// `THUNKRT_NEST_ROUNDS` multiplies the number of random nests, and may be a fraction.
fn rounds(nests: u32) -> u64 {
    let factor = std::env::var("THUNKRT_NEST_ROUNDS").map_or(1.0, |factor| factor.parse().expect("a number of rounds"));
    (factor * f64::from(nests)) as u64
}

#[test]
fn small_random_nests_match_the_naive_evaluation() {
    check_seeds(0..rounds(1500), 150);
}

#[test]
fn large_random_nests_match_the_naive_evaluation() {
    let chunked = check_seeds(1 << 32..(1 << 32) + rounds(100), 6000);
    assert!(chunked as u64 >= rounds(5), "too few nests were cut into chunks");
}
