//! Random tensors of any type and layout.

use half::{bf16, f16};
use num_complex::Complex;
use proptest::prelude::RngExt as _;
use proptest::test_runner::{RngAlgorithm, TestRng};
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::Layout;

/// Fills memory that a kernel must neither use nor change. As a float of any width, it is NaN.
pub const POISON: u8 = 0xff;

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, self.below(index + 1));
        }
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        self.shuffle(&mut order);
        order
    }

    /// The types of the operands and of the output.
    pub fn types(&mut self) -> (ElementType, ElementType) {
        let same = match self.below(8) {
            0 => {
                return self.pick(&[
                    (I8, I32),
                    (U8, I32),
                    (F16, F32),
                    (BF16, F32),
                    (F32, F64),
                    (U32, I64),
                    (C64, C128),
                ]);
            }
            1 | 2 => self.pick(&ElementType::ALL.iter().copied().filter(|one| !one.is_small()).collect::<Vec<_>>()),
            _ => self.pick(&[F32, F32, F32, F64, F64, C64, C128, I32]),
        };
        (same, same)
    }
}

/// Every index of a tensor, in row-major order.
pub fn indices(dims: &[usize]) -> Vec<Vec<usize>> {
    dims.iter().fold(vec![Vec::new()], |outer, &dim| {
        outer.iter().flat_map(|index| (0..dim).map(move |at| [index.as_slice(), &[at]].concat())).collect()
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Number(Complex<f64>),
}

#[derive(Clone)]
pub struct Tensor {
    pub element: ElementType,
    pub dims: Vec<usize>,
    pub strides: Vec<usize>,
    /// The position of element 0, which leaves it at any alignment.
    offset: usize,
    /// It ends with the last element, so that a memory checker sees any access beyond.
    pub bytes: Box<[u8]>,
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{:?} by {:?}", self.element, self.dims, self.strides)
    }
}

impl Tensor {
    /// A poisoned tensor. `order` lists its dimensions from the outermost.
    pub fn new(random: &mut Random, element: ElementType, dims: &[usize], order: &[usize], gaps: bool) -> Self {
        let (mut strides, mut next) = (vec![0; dims.len()], if gaps && random.one_in(4) { 2 } else { 1 });
        for &dimension in order.iter().rev() {
            strides[dimension] = next;
            next = next * dims[dimension] + if gaps { random.below(3) } else { 0 };
        }
        let offset = random.below(8);
        let span = dims.iter().zip(&strides).map(|(dim, stride)| dim.saturating_sub(1) * stride).sum::<usize>() + 1;
        let bytes = vec![POISON; (offset + span) * element.size()].into();
        Self { element, dims: dims.to_vec(), strides, offset, bytes }
    }

    pub fn row_major(random: &mut Random, element: ElementType, dims: &[usize]) -> Self {
        Self::new(random, element, dims, &(0..dims.len()).collect::<Vec<_>>(), false)
    }

    pub fn any_layout(random: &mut Random, element: ElementType, dims: &[usize]) -> Self {
        if random.one_in(3) {
            return Self::row_major(random, element, dims);
        }
        let (order, gaps) = (random.permutation(dims.len()), random.one_in(3));
        Self::new(random, element, dims, &order, gaps)
    }

    /// Repeats the tensor along each dimension, with these odds.
    pub fn broadcast(mut self, random: &mut Random, odds: usize) -> Self {
        self.strides.iter_mut().filter(|_| random.one_in(odds)).for_each(|stride| *stride = 0);
        self
    }

    /// Gives the elements random values, of which a few may be infinite or NaN.
    pub fn fill(mut self, random: &mut Random, specials: bool) -> Self {
        let positions = self.positions();
        for &position in &positions {
            let mut part = || random.0.random_range(-2.0..2.0);
            let number = Complex::new(part(), part());
            self.set(position, number, random.0.random());
        }
        for _ in 0..if specials && !positions.is_empty() { 2 } else { 0 } {
            let special = random.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0]);
            self.set(random.pick(&positions), Complex::new(special, 1.0), i64::MIN);
        }
        self
    }

    fn set(&mut self, position: usize, number: Complex<f64>, integer: i64) {
        let size = self.element.size();
        let bytes = &mut self.bytes[(self.offset + position) * size..][..size];
        match self.element {
            Bool => bytes[0] = u8::from(integer % 4 == 0),
            F16 => bytes.copy_from_slice(&f16::from_f64(number.re).to_le_bytes()),
            BF16 => bytes.copy_from_slice(&bf16::from_f64(number.re).to_le_bytes()),
            F32 | C64 => bytes.copy_from_slice(&bytemuck::bytes_of(&[number.re as f32, number.im as f32])[..size]),
            F64 | C128 => bytes.copy_from_slice(&bytemuck::bytes_of(&number)[..size]),
            _ => bytes.copy_from_slice(&integer.to_le_bytes()[..size]),
        }
    }

    pub fn get(&self, position: usize) -> Value {
        use bytemuck::pod_read_unaligned as read;
        let bytes = &self.contents()[position * self.element.size()..][..self.element.size()];
        Value::Number(match self.element {
            F16 => read::<f16>(bytes).to_f64().into(),
            BF16 => read::<bf16>(bytes).to_f64().into(),
            F32 => f64::from(read::<f32>(bytes)).into(),
            F64 => read::<f64>(bytes).into(),
            C64 => Complex::new(read::<f32>(&bytes[..4]).into(), read::<f32>(&bytes[4..]).into()),
            C128 => read(bytes),
            _ => {
                let mut wide = [if self.element.is_signed() && bytes[bytes.len() - 1] >= 0x80 { 0xff } else { 0 }; 8];
                wide[..bytes.len()].copy_from_slice(bytes);
                return Value::Integer(i64::from_le_bytes(wide));
            }
        })
    }

    /// The value at every position, poison included.
    pub fn values(&self) -> Vec<Value> {
        (0..self.contents().len() / self.element.size()).map(|position| self.get(position)).collect()
    }

    /// The positions reached by some dimensions, in row-major order.
    pub fn positions_along(&self, dimensions: &[usize]) -> Vec<usize> {
        dimensions.iter().fold(vec![0], |outer, &dimension| {
            let (size, stride) = (self.dims[dimension], self.strides[dimension]);
            outer.iter().flat_map(|start| (0..size).map(move |at| start + at * stride)).collect()
        })
    }

    pub fn positions(&self) -> Vec<usize> {
        self.positions_along(&(0..self.dims.len()).collect::<Vec<_>>())
    }

    /// Whether all the memory between and before the elements is still poison.
    pub fn gaps_are_untouched(&self) -> bool {
        let (mut bytes, size) = (self.bytes.clone(), self.element.size());
        for position in self.positions() {
            bytes[(self.offset + position) * size..][..size].fill(POISON);
        }
        bytes.iter().all(|&byte| byte == POISON)
    }

    pub fn layout(&self) -> Layout {
        Layout::strided(self.element, &self.dims, &self.strides)
    }

    pub fn contents(&self) -> &[u8] {
        &self.bytes[self.offset * self.element.size()..]
    }

    pub fn contents_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.offset * self.element.size()..]
    }
}
