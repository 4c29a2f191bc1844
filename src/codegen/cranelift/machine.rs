//! Cranelift, set up for a target.

use std::sync::OnceLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, AbiParam, Function, InstBuilder, Signature, UserFuncName};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use thunkrt_kernels::Isa;

use super::POINTER;
use crate::codegen::native::{Code, CodeTarget, Import, Linkage, Table};

/// What every CPU with AVX2 and FMA has.
const AVX2_FLAGS: [&str; 8] =
    ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt", "has_avx", "has_avx2", "has_fma"];

#[derive(Clone, Copy)]
pub(super) enum Convention {
    /// That of `extern "C"`.
    Platform,
    /// That of vector code, which on x86-64 is System V's everywhere.
    Vector,
}

pub(in crate::codegen) struct Machine {
    isa: OwnedTargetIsa,
    /// By the convention of the function that it calls.
    saving_stubs: [OnceLock<Option<Vec<u8>>>; 2],
}

impl Machine {
    /// `None` if Cranelift cannot target it.
    pub(in crate::codegen) fn of(target: CodeTarget) -> Option<&'static Self> {
        static MACHINES: [OnceLock<Option<Machine>>; 3] = [const { OnceLock::new() }; 3];
        let (slot, builder): (usize, fn() -> Option<isa::Builder>) = match target {
            CodeTarget { is_host: true, .. } => (0, || cranelift_native::builder().ok()),
            CodeTarget { isa: Isa::Neon, .. } => (1, || isa::lookup_by_name("aarch64-unknown-linux-gnu").ok()),
            _ => (2, || {
                let mut builder = isa::lookup_by_name("x86_64-unknown-linux-gnu").ok()?;
                AVX2_FLAGS.into_iter().try_for_each(|flag| builder.enable(flag)).ok().map(|()| builder)
            }),
        };
        MACHINES[slot].get_or_init(|| Self::new(builder()?)).as_ref()
    }

    fn new(builder: isa::Builder) -> Option<Self> {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            ("opt_level", "none"),
            ("enable_verifier", verify),
            ("unwind_info", "false"),
            // A large region's spills can span the guard page.
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
        ] {
            flags.set(name, value).ok()?;
        }
        let isa = builder.finish(settings::Flags::new(flags)).ok()?;
        (isa.pointer_type() == POINTER).then_some(Self { isa, saving_stubs: Default::default() })
    }

    pub(super) fn is_x86(&self) -> bool {
        self.isa.name() == "x64"
    }

    pub(super) fn has_fma(&self) -> bool {
        self.isa.has_native_fma()
    }

    pub(super) fn signature(&self, convention: Convention, parameters: &[ir::Type], results: &[ir::Type]) -> Signature {
        let call_conv = match convention {
            Convention::Vector if self.is_x86() => CallConv::SystemV,
            _ => self.isa.default_call_conv(),
        };
        let listed = |types: &[ir::Type]| types.iter().copied().map(AbiParam::new).collect();
        Signature { params: listed(parameters), returns: listed(results), call_conv }
    }

    /// An empty function of some pointers.
    pub(super) fn function(&self, convention: Convention, pointers: usize, results: &[ir::Type]) -> Function {
        let signature = self.signature(convention, &vec![POINTER; pointers], results);
        Function::with_name_signature(UserFuncName::default(), signature)
    }

    pub(super) fn finish(&self, mut builder: FunctionBuilder) {
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
    }

    /// Compiles a function, and puts the saving stub before it if its table has that.
    pub(super) fn code(&self, function: Function, max_frame: u32, table: Table, scratch: usize) -> Option<Code> {
        let mut bytes = Vec::new();
        if table.imports.iter().any(|&(_, import)| import == Import::SavingStub) {
            let is_platform = function.signature.call_conv == self.isa.default_call_conv();
            bytes.extend(self.saving_stub(if is_platform { Convention::Platform } else { Convention::Vector })?);
            bytes.resize(bytes.len().next_multiple_of(Code::ALIGNMENT), 0);
        }
        let entry = bytes.len();
        bytes.extend(self.compile(function, max_frame)?);
        Some(Code { linkage: Linkage { len: bytes.len(), entry, scratch, table }, bytes })
    }

    /// `None` if the function is past Cranelift's limits, takes too much stack, or needs a library that an old CPU lacks
    /// instructions for.
    fn compile(&self, function: Function, max_frame: u32) -> Option<Vec<u8>> {
        let mut context = Context::for_function(function);
        let compiled = context.compile(&*self.isa, &mut ControlPlane::default()).map_err(|error| error.inner);
        debug_assert!(!matches!(compiled, Err(cranelift_codegen::CodegenError::Verifier(_))), "{:?}", compiled.err());
        let code = compiled.ok()?;
        let fits = code.buffer.frame_layout()?.frame_to_fp_offset <= max_frame;
        (fits && code.buffer.relocs().is_empty()).then(|| code.code_buffer().to_vec())
    }

    pub(super) fn saving_signature() -> Signature {
        Signature { params: vec![AbiParam::new(POINTER); 2], returns: Vec::new(), call_conv: CallConv::PreserveAll }
    }

    /// Code that calls its second argument on its first, and leaves every register as it was.
    pub(super) fn saving_stub(&self, convention: Convention) -> Option<&[u8]> {
        let compile = || {
            let mut function = Function::with_name_signature(UserFuncName::default(), Self::saving_signature());
            let mut context = FunctionBuilderContext::new();
            let mut builder = FunctionBuilder::new(&mut function, &mut context);
            let [argument, callee] = enter(&mut builder);
            let signature = builder.import_signature(self.signature(convention, &[POINTER], &[]));
            builder.ins().call_indirect(signature, callee, &[argument]);
            builder.ins().return_(&[]);
            self.finish(builder);
            self.compile(function, u32::MAX)
        };
        self.saving_stubs[convention as usize].get_or_init(compile).as_deref()
    }
}

/// Opens a function's first block, and returns its parameters.
pub(super) fn enter<const N: usize>(builder: &mut FunctionBuilder) -> [ir::Value; N] {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    std::array::from_fn(|position| builder.block_params(entry)[position])
}

pub(super) fn vector_constant(builder: &mut FunctionBuilder, of: ir::Type, byte: impl Fn(usize) -> u8) -> ir::Value {
    let constant = builder.func.dfg.constants.insert((0..of.bytes() as usize).map(byte).collect());
    builder.ins().vconst(of, constant)
}

/// A vector as one of another type, which takes no instruction.
pub(super) fn cast(builder: &mut FunctionBuilder, value: ir::Value, to: ir::Type) -> ir::Value {
    if builder.func.dfg.value_type(value) == to {
        return value;
    }
    builder.ins().bitcast(to, ir::MemFlagsData::new().with_endianness(ir::Endianness::Little), value)
}
