//! The vector instructions that the emitter uses. A pair has one for 32-bit lanes and one for 64-bit lanes.

#![forbid(unsafe_code)]

use iced_x86::Code::{self, *};

/// The operands of an instruction, after its result. The last that is not a mask may be in memory, unless said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Unary,
    /// One operand, in a register.
    Shift,
    /// One operand of 128 bits.
    Widen,
    /// One operand, in a register, and a result of 128 bits.
    Narrow,
    Binary,
    Commutative,
    /// The value where the mask is false, the value where it is true, and the mask.
    Blend,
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
    pub(super) const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }
}

pub(super) type Pair = [Instruction; 2];

/// The instruction of a pair for 64-bit lanes if `wide`.
pub(super) fn of(pair: Pair, wide: bool) -> Instruction {
    pair[usize::from(wide)]
}

const fn new(form: Form, code: Code) -> Instruction {
    Instruction { code, form, immediate: None }
}

macro_rules! table {
    ($($name:ident: $form:ident $code:ident $(, $wide:ident)?;)*) => {$(table!(@one $name $form $code $($wide)?);)*};
    (@one $name:ident $form:ident $code:ident) => {
        pub(super) const $name: Instruction = new(Form::$form, $code);
    };
    (@one $name:ident $form:ident $code:ident $wide:ident) => {
        pub(super) const $name: Pair = [new(Form::$form, $code), new(Form::$form, $wide)];
    };
}

table! {
    ADD: Commutative VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256;
    SUB: Binary VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256;
    MUL: Commutative VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256;
    DIV: Binary VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256;
    MIN: Binary VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256;
    MAX: Binary VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256;
    SQRT: Unary VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256;
    ROUND: Unary VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8;
    COMPARE: Binary VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8;

    AND: Commutative VEX_Vandps_ymm_ymm_ymmm256;
    AND_NOT: Binary VEX_Vandnps_ymm_ymm_ymmm256;
    OR: Commutative VEX_Vorps_ymm_ymm_ymmm256;
    XOR: Commutative VEX_Vxorps_ymm_ymm_ymmm256;
    SELECT: Blend VEX_Vblendvps_ymm_ymm_ymmm256_ymm;

    INTEGER_ADD: Commutative VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256;
    INTEGER_SUB: Binary VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256;
    INTEGER_MUL: Commutative VEX_Vpmulld_ymm_ymm_ymmm256;
    WIDENING_MUL: Commutative VEX_Vpmuludq_ymm_ymm_ymmm256;
    INTEGER_EQUAL: Commutative VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256;
    INTEGER_GREATER: Binary VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256;
    SIGNED_MIN: Commutative VEX_Vpminsd_ymm_ymm_ymmm256;
    SIGNED_MAX: Commutative VEX_Vpmaxsd_ymm_ymm_ymmm256;
    UNSIGNED_MIN: Commutative VEX_Vpminud_ymm_ymm_ymmm256;
    UNSIGNED_MAX: Commutative VEX_Vpmaxud_ymm_ymm_ymmm256;

    LEFT: Shift VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8;
    RIGHT: Shift VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8;
    SIGNED_RIGHT: Shift VEX_Vpsrad_ymm_ymm_imm8;
    LEFT_BY: Binary VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256;
    RIGHT_BY: Binary VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256;
    SIGNED_RIGHT_BY: Binary VEX_Vpsravd_ymm_ymm_ymmm256;

    BLEND: Binary VEX_Vblendps_ymm_ymm_ymmm256_imm8;
    SHUFFLE: Unary VEX_Vpermilps_ymm_ymmm256_imm8;
    SHUFFLE_TWO: Binary VEX_Vshufps_ymm_ymm_ymmm256_imm8;
    INTERLEAVE_LOW: Binary VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpcklpd_ymm_ymm_ymmm256;
    INTERLEAVE_HIGH: Binary VEX_Vunpckhps_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256;
    PERMUTE_64: Unary VEX_Vpermpd_ymm_ymmm256_imm8;
    SHUFFLE_BYTES: Binary VEX_Vpshufb_ymm_ymm_ymmm256;
    PERMUTE: Binary VEX_Vpermps_ymm_ymm_ymmm256;
    PERMUTE_HALVES: Binary VEX_Vperm2f128_ymm_ymm_ymmm256_imm8;
    EXTRACT_HALF: Narrow VEX_Vextractf128_xmmm128_ymm_imm8;
    SPREAD_16: Widen VEX_Vpmovzxwd_ymm_xmmm128;
    SPREAD_32: Widen VEX_Vpmovzxdq_ymm_xmmm128;

    I32_TO_F32: Unary VEX_Vcvtdq2ps_ymm_ymmm256;
    F32_TO_I32: Unary VEX_Vcvttps2dq_ymm_ymmm256;
    I32_TO_F64: Widen VEX_Vcvtdq2pd_ymm_xmmm128;
    F64_TO_I32: Narrow VEX_Vcvttpd2dq_xmm_ymmm256;
    F32_TO_F64: Widen VEX_Vcvtps2pd_ymm_xmmm128;
    F64_TO_F32: Narrow VEX_Vcvtpd2ps_xmm_ymmm256;
    F16_TO_F32: Widen VEX_Vcvtph2ps_ymm_xmmm128;
    F32_TO_F16: Narrow VEX_Vcvtps2ph_xmmm128_ymm_imm8;
}

const fn fused([a, b, c]: [Code; 3]) -> Instruction {
    new(Form::Fused(b, c), a)
}

pub(super) const FMA: Pair = [
    fused([VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd231ps_ymm_ymm_ymmm256]),
    fused([VEX_Vfmadd132pd_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256]),
];

pub(super) const FMS: Pair = [
    fused([VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub231ps_ymm_ymm_ymmm256]),
    fused([VEX_Vfmsub132pd_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256]),
];

pub(super) const FNMA: Pair = [
    fused([VEX_Vfnmadd132ps_ymm_ymm_ymmm256, VEX_Vfnmadd213ps_ymm_ymm_ymmm256, VEX_Vfnmadd231ps_ymm_ymm_ymmm256]),
    fused([VEX_Vfnmadd132pd_ymm_ymm_ymmm256, VEX_Vfnmadd213pd_ymm_ymm_ymmm256, VEX_Vfnmadd231pd_ymm_ymm_ymmm256]),
];

/// The immediates of [`COMPARE`]. Only `NOT_EQUAL` and `UNORDERED` hold for a NaN.
pub(super) mod predicate {
    pub const EQUAL: u8 = 0;
    pub const LESS: u8 = 1;
    pub const LESS_OR_EQUAL: u8 = 2;
    pub const UNORDERED: u8 = 3;
    pub const NOT_EQUAL: u8 = 4;
    pub const LESS_OR_GREATER: u8 = 12;
}

/// The immediates of [`ROUND`].
pub(super) mod rounding {
    pub const NEAREST: u8 = 8;
    pub const DOWN: u8 = 9;
    pub const UP: u8 = 10;
    pub const TO_ZERO: u8 = 11;
}
