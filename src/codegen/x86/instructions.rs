//! The vector instructions that the emitter uses.

use iced_x86::Code::{self, *};

use crate::codegen::vector::ir::Width;
use crate::codegen::vector::program::{self, Instructions, Program, Value};

/// The size of AVX-512's vectors. Those of AVX2 have half as many bytes.
pub(super) const ZMM_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct X86;

impl Instructions for X86 {
    type Compute = Instruction;
    type Load = Read;
    type Store = Write;
}

pub(super) type MachineCode = Program<X86>;
pub(super) type Op = program::Op<X86>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Read {
    Whole,
    /// This many bytes, over and over.
    Repeated(u8),
    /// A part of a vector, whose elements an instruction spreads over the lanes.
    Spread(Code),
    /// For AVX2: each 32 bits that a mask is true in.
    Masked(Value),
    /// For AVX-512: each byte whose bit is set in the first word of the constant that has this index.
    Predicated(u32),
}

/// Stores `bytes` bytes of a value. Fewer than 16 are the piece of this number in its first segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Write {
    pub bytes: u8,
    pub piece: u8,
}

/// The operands of an instruction, after its result. The last that is not a mask may be in memory, unless said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Unary,
    /// One operand, in a register.
    Shift,
    /// One operand, which is this many times smaller than a vector.
    Widen(u8),
    /// One operand, in a register, and a result that is this many times smaller.
    Narrow(u8),
    Binary,
    Commutative,
    /// Two operands, and a result in a mask register, which this second instruction turns into a vector.
    Predicate(Code),
    /// The value where the mask is false, the value where it is true, and the mask.
    Blend,
    /// The same operands for `vpternlogd`, which overwrites one of them.
    Ternary,
    /// Two factors and an addend. The code is the `132` form, and these are the `213` and `231` forms.
    Fused(Code, Code),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Instruction {
    pub code: Code,
    pub form: Form,
    pub immediate: Option<u8>,
}

impl Instruction {
    const fn new(form: Form, code: Code) -> Self {
        Self { code, form, immediate: None }
    }

    pub(super) const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }
}

/// One operation's codes for AVX2 and for AVX-512, each by width, up to 64 bits. A single code serves every width.
#[derive(Clone, Copy)]
pub(super) struct Family {
    form: Form,
    codes: [&'static [Code]; 2],
}

impl Family {
    /// For vectors of this many bytes, if their instruction set has it.
    pub(super) fn get(self, bytes: usize, width: Width) -> Option<Instruction> {
        let codes = self.codes[usize::from(bytes == ZMM_BYTES)];
        let code = if let [only] = codes { *only } else { codes[codes.len() + width as usize - 4] };
        (code != INVALID).then_some(Instruction::new(self.form, code))
    }
}

macro_rules! families {
    ($($name:ident: $form:ident $(($times:literal))? [$($avx2:ident),*] [$($avx512:ident),*];)*) => {$(
        pub(super) const $name: Family = Family { form: Form::$form$(($times))?, codes: [&[$($avx2),*], &[$($avx512),*]] };
    )*};
}

// The width of an instruction that spreads or packs is that of the wider numbers.
families! {
    ADD: Commutative
        [VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256]
        [EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er];
    SUB: Binary
        [VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256]
        [EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er];
    MUL: Commutative
        [VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256]
        [EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er];
    DIV: Binary
        [VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256]
        [EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er];
    MIN: Binary
        [VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256]
        [EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae];
    MAX: Binary
        [VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256]
        [EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae];
    SQRT: Unary
        [VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256]
        [EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er];
    ROUND: Unary
        [VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8]
        [EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae];
    COMPARE: Binary
        [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8]
        [EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae];
    FMA_132: Binary
        [VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd132pd_ymm_ymm_ymmm256]
        [EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er];
    FMA_213: Binary
        [VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256]
        [EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er];
    FMA_231: Binary
        [VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256]
        [EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er];
    FMS_132: Binary
        [VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub132pd_ymm_ymm_ymmm256]
        [EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er];
    FMS_213: Binary
        [VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256]
        [EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er];
    FMS_231: Binary
        [VEX_Vfmsub231ps_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256]
        [EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er];
    FNMA_132: Binary
        [VEX_Vfnmadd132ps_ymm_ymm_ymmm256, VEX_Vfnmadd132pd_ymm_ymm_ymmm256]
        [EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er];
    FNMA_213: Binary
        [VEX_Vfnmadd213ps_ymm_ymm_ymmm256, VEX_Vfnmadd213pd_ymm_ymm_ymmm256]
        [EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er];
    FNMA_231: Binary
        [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, VEX_Vfnmadd231pd_ymm_ymm_ymmm256]
        [EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er];

    AND: Commutative [VEX_Vandps_ymm_ymm_ymmm256] [EVEX_Vandps_zmm_k1z_zmm_zmmm512b32];
    OR: Commutative [VEX_Vorps_ymm_ymm_ymmm256] [EVEX_Vorps_zmm_k1z_zmm_zmmm512b32];
    XOR: Commutative [VEX_Vxorps_ymm_ymm_ymmm256] [EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32];
    INTEGER_ADD: Commutative
        [VEX_Vpaddb_ymm_ymm_ymmm256, VEX_Vpaddw_ymm_ymm_ymmm256,
         VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256]
        [EVEX_Vpaddb_zmm_k1z_zmm_zmmm512, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64];
    INTEGER_SUB: Binary
        [VEX_Vpsubb_ymm_ymm_ymmm256, VEX_Vpsubw_ymm_ymm_ymmm256,
         VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256]
        [EVEX_Vpsubb_zmm_k1z_zmm_zmmm512, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64];
    INTEGER_MUL: Commutative
        [VEX_Vpmullw_ymm_ymm_ymmm256, VEX_Vpmulld_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpmullw_zmm_k1z_zmm_zmmm512, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64];
    INTEGER_EQUAL: Commutative
        [VEX_Vpcmpeqb_ymm_ymm_ymmm256, VEX_Vpcmpeqw_ymm_ymm_ymmm256,
         VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256]
        [EVEX_Vpcmpeqb_kr_k1_zmm_zmmm512, EVEX_Vpcmpeqw_kr_k1_zmm_zmmm512,
         EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32, EVEX_Vpcmpeqq_kr_k1_zmm_zmmm512b64];
    INTEGER_GREATER: Binary
        [VEX_Vpcmpgtb_ymm_ymm_ymmm256, VEX_Vpcmpgtw_ymm_ymm_ymmm256,
         VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256]
        [EVEX_Vpcmpgtb_kr_k1_zmm_zmmm512, EVEX_Vpcmpgtw_kr_k1_zmm_zmmm512,
         EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32, EVEX_Vpcmpgtq_kr_k1_zmm_zmmm512b64];
    SIGNED_MIN: Commutative
        [VEX_Vpminsb_ymm_ymm_ymmm256, VEX_Vpminsw_ymm_ymm_ymmm256, VEX_Vpminsd_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpminsb_zmm_k1z_zmm_zmmm512, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64];
    SIGNED_MAX: Commutative
        [VEX_Vpmaxsb_ymm_ymm_ymmm256, VEX_Vpmaxsw_ymm_ymm_ymmm256, VEX_Vpmaxsd_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64];
    UNSIGNED_MIN: Commutative
        [VEX_Vpminub_ymm_ymm_ymmm256, VEX_Vpminuw_ymm_ymm_ymmm256, VEX_Vpminud_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpminub_zmm_k1z_zmm_zmmm512, EVEX_Vpminuw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32, EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64];
    UNSIGNED_MAX: Commutative
        [VEX_Vpmaxub_ymm_ymm_ymmm256, VEX_Vpmaxuw_ymm_ymm_ymmm256, VEX_Vpmaxud_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512, EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512,
         EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32, EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64];
    LEFT: Shift
        [VEX_Vpsllw_ymm_ymm_imm8, VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8]
        [EVEX_Vpsllw_zmm_k1z_zmmm512_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8];
    RIGHT: Shift
        [VEX_Vpsrlw_ymm_ymm_imm8, VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8]
        [EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8];
    SIGNED_RIGHT: Shift
        [VEX_Vpsraw_ymm_ymm_imm8, VEX_Vpsrad_ymm_ymm_imm8, INVALID]
        [EVEX_Vpsraw_zmm_k1z_zmmm512_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8];
    LEFT_BY: Binary
        [VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256]
        [EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64];
    RIGHT_BY: Binary
        [VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256]
        [EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64];
    SIGNED_RIGHT_BY: Binary
        [VEX_Vpsravd_ymm_ymm_ymmm256, INVALID]
        [EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64];
    ROTATE: Shift [INVALID, INVALID] [EVEX_Vprold_zmm_k1z_zmmm512b32_imm8, EVEX_Vprolq_zmm_k1z_zmmm512b64_imm8];

    SHUFFLE: Unary [VEX_Vpermilps_ymm_ymmm256_imm8] [EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8];
    PERMUTE: Binary [VEX_Vpermps_ymm_ymm_ymmm256] [EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32];
    INTERLEAVE_LOW: Binary
        [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpcklpd_ymm_ymm_ymmm256]
        [EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32, EVEX_Vunpcklpd_zmm_k1z_zmm_zmmm512b64];
    INTERLEAVE_HIGH: Binary
        [VEX_Vunpckhps_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256]
        [EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32, EVEX_Vunpckhpd_zmm_k1z_zmm_zmmm512b64];
    EXTRACT_SEGMENT: Narrow(4) [VEX_Vextractf128_xmmm128_ymm_imm8] [EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8];

    I32_TO_F32: Unary [VEX_Vcvtdq2ps_ymm_ymmm256] [EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er];
    F32_TO_I32: Unary [VEX_Vcvttps2dq_ymm_ymmm256] [EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae];
    F32_TO_F64: Widen(2) [VEX_Vcvtps2pd_ymm_xmmm128] [EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae];
    F64_TO_F32: Narrow(2) [VEX_Vcvtpd2ps_xmm_ymmm256] [EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er];
    F16_TO_F32: Widen(2) [VEX_Vcvtph2ps_ymm_xmmm128] [EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae];
    F32_TO_F16: Narrow(2) [VEX_Vcvtps2ph_xmmm128_ymm_imm8] [EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae];
    SPREAD_TWICE: Widen(2)
        [VEX_Vpmovzxbw_ymm_xmmm128, VEX_Vpmovzxwd_ymm_xmmm128, VEX_Vpmovzxdq_ymm_xmmm128]
        [EVEX_Vpmovzxbw_zmm_k1z_ymmm256, EVEX_Vpmovzxwd_zmm_k1z_ymmm256, EVEX_Vpmovzxdq_zmm_k1z_ymmm256];
    SPREAD_FOUR_TIMES: Widen(4)
        [VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovzxwq_ymm_xmmm64]
        [EVEX_Vpmovzxbd_zmm_k1z_xmmm128, EVEX_Vpmovzxwq_zmm_k1z_xmmm128];
    SPREAD_EIGHT_TIMES: Widen(8) [VEX_Vpmovzxbq_ymm_xmmm32] [EVEX_Vpmovzxbq_zmm_k1z_xmmm64];
    PACK_TWICE: Narrow(2)
        [INVALID, INVALID, INVALID]
        [EVEX_Vpmovwb_ymmm256_k1z_zmm, EVEX_Vpmovdw_ymmm256_k1z_zmm, EVEX_Vpmovqd_ymmm256_k1z_zmm];
    PACK_FOUR_TIMES: Narrow(4) [INVALID, INVALID] [EVEX_Vpmovdb_xmmm128_k1z_zmm, EVEX_Vpmovqw_xmmm128_k1z_zmm];
    PACK_EIGHT_TIMES: Narrow(8) [INVALID] [EVEX_Vpmovqb_xmmm64_k1z_zmm];
}

/// By width: what turns a mask register into a vector.
pub(super) const MASK_TO_VECTOR: [Code; 4] =
    [EVEX_Vpmovm2b_zmm_kr, EVEX_Vpmovm2w_zmm_kr, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr];

/// The instructions that only AVX2 needs.
pub(super) mod avx2 {
    use super::*;

    pub const SELECT: Instruction = Instruction::new(Form::Blend, VEX_Vblendvps_ymm_ymm_ymmm256_ymm);
    pub const SELECT_BYTES: Instruction = Instruction::new(Form::Blend, VEX_Vpblendvb_ymm_ymm_ymmm256_ymm);
    pub const BLEND: Instruction = Instruction::new(Form::Binary, VEX_Vblendps_ymm_ymm_ymmm256_imm8);
    pub const WIDENING_MUL: Instruction = Instruction::new(Form::Commutative, VEX_Vpmuludq_ymm_ymm_ymmm256);
    pub const SHUFFLE_TWO: Instruction = Instruction::new(Form::Binary, VEX_Vshufps_ymm_ymm_ymmm256_imm8);
    pub const SHUFFLE_BYTES: Instruction = Instruction::new(Form::Binary, VEX_Vpshufb_ymm_ymm_ymmm256);
    pub const PERMUTE_64: Instruction = Instruction::new(Form::Unary, VEX_Vpermpd_ymm_ymmm256_imm8);
    pub const PERMUTE_HALVES: Instruction = Instruction::new(Form::Binary, VEX_Vperm2f128_ymm_ymm_ymmm256_imm8);
}

/// The instructions that only AVX-512 has.
pub(super) mod avx512 {
    use super::*;

    pub const SELECT: Instruction = Instruction::new(Form::Ternary, EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8);
    pub const SHUFFLE_SEGMENTS: Instruction =
        Instruction::new(Form::Binary, EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8);
}

/// What fills a vector of `vector` bytes with copies of `bytes` bytes.
pub(super) fn repeating(vector: usize, bytes: usize) -> Code {
    let codes = match bytes {
        1 => [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
        2 => [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
        4 => [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
        8 => [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
        16 => [VEX_Vbroadcastf128_ymm_m128, EVEX_Vbroadcastf32x4_zmm_k1z_m128],
        32 => [VEX_Vmovups_ymm_ymmm256, EVEX_Vbroadcastf32x8_zmm_k1z_m256],
        _ => [INVALID, EVEX_Vmovups_zmm_k1z_zmmm512],
    };
    codes[usize::from(vector == ZMM_BYTES)]
}

/// What makes a store in code whose vectors have `vector` bytes, with its immediate.
pub(super) fn storing(vector: usize, Write { bytes, piece }: Write) -> (Code, Option<u8>) {
    let (codes, immediate) = match (bytes, piece) {
        (1, _) => ([VEX_Vpextrb_r32m8_xmm_imm8, EVEX_Vpextrb_r32m8_xmm_imm8], Some(piece)),
        (2, _) => ([VEX_Vpextrw_r32m16_xmm_imm8, EVEX_Vpextrw_r32m16_xmm_imm8], Some(piece)),
        (4, 0) => ([VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm], None),
        (4, _) => ([VEX_Vextractps_rm32_xmm_imm8, EVEX_Vextractps_rm32_xmm_imm8], Some(piece)),
        (8, 0) => ([VEX_Vmovlps_m64_xmm, EVEX_Vmovlps_m64_xmm], None),
        (8, _) => ([VEX_Vmovhps_m64_xmm, EVEX_Vmovhps_m64_xmm], None),
        (16, _) => ([VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm], None),
        (32, _) => ([VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_ymmm256_k1z_ymm], None),
        _ => ([INVALID, EVEX_Vmovups_zmmm512_k1z_zmm], None),
    };
    (codes[usize::from(vector == ZMM_BYTES)], immediate)
}
