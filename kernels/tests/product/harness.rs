//! Runs a plan on every instruction set, whole and in shuffled chunks, and judges what it wrote.

use std::io::Write;
use std::sync::OnceLock;

use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT};
use thunkrt_kernels::{Activation, ElementType, Isa, ProductOptions};

use crate::reference::Sum;
use crate::tensor::{POISON, Random, Tensor};

/// The instruction sets of this CPU. The others are named once, past the test runner's capture.
pub fn instruction_sets() -> &'static [Isa] {
    static SUPPORTED: OnceLock<Vec<Isa>> = OnceLock::new();
    SUPPORTED.get_or_init(|| {
        let (supported, skipped): (Vec<Isa>, Vec<Isa>) = Isa::ALL.iter().partition(|isa| isa.is_supported());
        let notice = format!("products run on {supported:?}; skipped, as this CPU lacks them: {skipped:?}\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
        supported
    })
}

#[derive(Clone, Debug)]
pub struct Case {
    pub operands: [Tensor; 2],
    pub output: Tensor,
    pub bias: Option<Tensor>,
    pub scale: f64,
    pub relu: bool,
    pub constant: [bool; 2],
    /// Whether to plan for tiny caches, and so for many blocks.
    pub cramped: bool,
}

impl Case {
    pub fn plain(operands: [Tensor; 2], output: Tensor) -> Self {
        Self { operands, output, bias: None, scale: 1.0, relu: false, constant: [false; 2], cramped: false }
    }

    pub fn with_random_options(mut self, random: &mut Random) -> Self {
        let element = self.output.element;
        if random.one_in(2) {
            if !random.one_in(4) {
                let bias = Tensor::any_layout(random, element, &self.output.dims).broadcast(random, 2);
                self.bias = Some(bias.fill(random, false));
            }
            self.scale =
                random.pick(if element.is_float() || element.is_complex() { &[1.0, -0.375] } else { &[1.0, 3.0] });
            self.relu = (element.is_float() || element == ElementType::I32) && random.one_in(2);
        }
        self.constant = [random.one_in(4), random.one_in(4)];
        self.cramped = random.one_in(2);
        self
    }

    fn options(&self, isa: Isa) -> ProductOptions<'_> {
        let elements = self.operands.each_ref().map(|operand| operand.element);
        let constants = [0, 1].map(|at| self.constant[at].then(|| self.operands[at].contents()));
        let mut options = ProductOptions::new().isa(isa).scale(self.scale).constant_bytes(elements, constants);
        if let Some(bias) = &self.bias {
            options = options.bias(bias.layout());
        }
        if self.relu {
            options = options.activation(Activation::Relu);
        }
        if self.cramped { options.caches(1024, 4096) } else { options }
    }

    /// Checks a plan against the sums of its output, in row-major order. Returns the most chunks that a stage had.
    pub fn check<R: Routine>(
        &self,
        random: &mut Random,
        sums: &[Sum],
        about: &str,
        plan: impl Fn(&ProductOptions<'_>) -> R,
    ) -> usize {
        let positions = self.output.positions();
        assert_eq!(sums.len(), positions.len());
        let biases = self.bias.as_ref().map(|bias| bias.positions().iter().map(|&at| bias.get(at)).collect::<Vec<_>>());
        let mut most_chunks = 0;
        let has_bytes = self.operands.iter().all(|operand| operand.element.size() == 1);
        let again =
            instruction_sets().iter().filter(|&&isa| has_bytes && matches!(isa, Isa::Avx2 | Isa::Avx512 | Isa::Neon));
        for (&isa, quads) in instruction_sets().iter().map(|isa| (isa, true)).chain(again.map(|isa| (isa, false))) {
            let options = if quads { self.options(isa) } else { self.options(isa).without_quads() };
            let (routine, isa) = (plan(&options), format!("{isa}{}", if quads { "" } else { " in pairs" }));
            let whole = self.run(&routine, None);
            for (index, (sum, &position)) in sums.iter().zip(&positions).enumerate() {
                let (found, bias) = (whole.get(position), biases.as_ref().map(|biases| biases[index]));
                assert!(
                    sum.admits(found, whole.element, self.scale, bias, self.relu),
                    "on {isa}, element {index} is {found:?} for a sum of {sum:?}: {about} {self:?}"
                );
            }
            assert!(whole.gaps_are_untouched(), "on {isa}, memory outside the output was written: {about} {self:?}");

            let chunks = routine.stages().iter().map(|stage| stage.chunks).max().unwrap_or(0);
            most_chunks = most_chunks.max(chunks);
            if chunks > 1 || random.one_in(4) {
                let shuffled = self.run(&routine, Some(random));
                // Which of two NaNs survives an addition is the compiler's choice.
                let same = |&at: &usize| format!("{:?}", whole.get(at)) == format!("{:?}", shuffled.get(at));
                let agree =
                    whole.bytes == shuffled.bytes || positions.iter().all(same) && shuffled.gaps_are_untouched();
                assert!(agree, "on {isa}, the grouping of chunks changed the result: {about} {self:?}");
            }
        }
        most_chunks
    }

    fn run(&self, routine: &impl Routine, grouping: Option<&mut Random>) -> Tensor {
        let mut output = self.output.clone();
        let inputs = self.operands.iter().chain(&self.bias).map(|tensor| tensor.contents().as_ptr().cast_mut());
        let buffers: Vec<*mut u8> = inputs.chain([output.contents_mut().as_mut_ptr()]).collect();
        let (mut shared, mut private) =
            (Guarded::new(routine.scratch().shared), Guarded::new(routine.scratch().private));
        let memory = Memory { buffers: buffers.as_ptr(), shared: shared.start(), private: private.start() };
        if let Some(random) = grouping {
            for (index, stage) in routine.stages().iter().enumerate() {
                let odds = 1 + random.below(3);
                let edges: Vec<usize> =
                    (0..=stage.chunks).filter(|at| at % stage.chunks == 0 || random.one_in(odds)).collect();
                for range in random.permutation(edges.len() - 1) {
                    // SAFETY: the memory is as planned, and each chunk runs once, stage by stage. Poisoning the
                    // private space stands for a change of thread.
                    unsafe {
                        memory.private.write_bytes(POISON, private.len);
                        routine.run(index, edges[range]..edges[range + 1], memory);
                    }
                }
            }
        } else {
            // SAFETY: the memory is as planned.
            unsafe { routine.run_all(memory) };
        }
        assert!(shared.is_intact() && private.is_intact(), "scratch space overflowed: {self:?}");
        output
    }
}

/// Poisoned scratch space, with more poison on both sides.
struct Guarded {
    bytes: Vec<u8>,
    first: usize,
    len: usize,
}

impl Guarded {
    fn new(len: usize) -> Self {
        let bytes = vec![POISON; len + 8 * SCRATCH_ALIGNMENT];
        Self { first: bytes.as_ptr().align_offset(SCRATCH_ALIGNMENT) + SCRATCH_ALIGNMENT, bytes, len }
    }

    fn start(&mut self) -> *mut u8 {
        self.bytes[self.first..].as_mut_ptr()
    }

    fn is_intact(&self) -> bool {
        self.bytes[..self.first].iter().chain(&self.bytes[self.first + self.len..]).all(|&byte| byte == POISON)
    }
}
