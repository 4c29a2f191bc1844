//! Cranelift, set up for this computer.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, AbiParam, Function, InstBuilder, Signature, UserFuncName};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::POINTER;

/// Half of the stack that a run may use. The rest is for the scheduler above a region, and the kernels below it.
const MAX_FRAME_BYTES: u32 = 16 << 10;

pub(super) struct Machine {
    isa: OwnedTargetIsa,
    saving_stub: OnceLock<Option<Vec<u8>>>,
}

impl Machine {
    /// `None` if Cranelift cannot target it.
    pub(super) fn host() -> Option<&'static Self> {
        static HOST: OnceLock<Option<Machine>> = OnceLock::new();
        HOST.get_or_init(Self::detect).as_ref()
    }

    fn detect() -> Option<Self> {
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
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        (isa.pointer_type() == POINTER).then_some(Self { isa, saving_stub: OnceLock::new() })
    }

    pub(super) fn has_fma(&self) -> bool {
        self.isa.has_native_fma()
    }

    pub(super) fn signature(&self, parameters: &[ir::Type], results: &[ir::Type]) -> Signature {
        let listed = |types: &[ir::Type]| types.iter().copied().map(AbiParam::new).collect();
        Signature { params: listed(parameters), returns: listed(results), call_conv: self.isa.default_call_conv() }
    }

    /// An empty `extern "C"` function of some pointers.
    pub(super) fn function(&self, pointers: usize, results: &[ir::Type]) -> Function {
        Function::with_name_signature(UserFuncName::default(), self.signature(&vec![POINTER; pointers], results))
    }

    pub(super) fn finish(&self, mut builder: FunctionBuilder) {
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
    }

    /// Position-independent code. `None` if the function is past Cranelift's limits or [`MAX_FRAME_BYTES`], or needs
    /// a library that an old CPU lacks instructions for.
    pub(super) fn compile(&self, function: Function) -> Option<Vec<u8>> {
        let mut context = Context::for_function(function);
        let compiled = context.compile(&*self.isa, &mut ControlPlane::default()).map_err(|error| error.inner);
        debug_assert!(!matches!(compiled, Err(cranelift_codegen::CodegenError::Verifier(_))), "{:?}", compiled.err());
        let code = compiled.ok()?;
        let fits = code.buffer.frame_layout()?.frame_to_fp_offset <= MAX_FRAME_BYTES;
        (fits && code.buffer.relocs().is_empty()).then(|| code.code_buffer().to_vec())
    }

    pub(super) fn saving_signature() -> Signature {
        Signature { params: vec![AbiParam::new(POINTER); 2], returns: Vec::new(), call_conv: CallConv::PreserveAll }
    }

    /// Code that calls its second argument on its first, and leaves every register as it was.
    pub(super) fn saving_stub(&self) -> Option<&[u8]> {
        let compile = || {
            let mut function = Function::with_name_signature(UserFuncName::default(), Self::saving_signature());
            let mut context = FunctionBuilderContext::new();
            let mut builder = FunctionBuilder::new(&mut function, &mut context);
            let [argument, callee] = enter(&mut builder);
            let signature = builder.import_signature(self.signature(&[POINTER], &[]));
            builder.ins().call_indirect(signature, callee, &[argument]);
            builder.ins().return_(&[]);
            self.finish(builder);
            self.compile(function)
        };
        self.saving_stub.get_or_init(compile).as_deref()
    }
}

/// Opens a function's first block, and returns its parameters.
pub(super) fn enter<const N: usize>(builder: &mut FunctionBuilder) -> [ir::Value; N] {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    std::array::from_fn(|position| builder.block_params(entry)[position])
}
