//! Writes each conversion from or to a small type in shifts, masks and selections, which follow from its format.

use smallvec::smallvec;

use super::{Result, has_small_types, reinterpret, replace_instructions};
use crate::ir::{Emitter, Function, Op, Value};
use crate::tensor::BinaryOp::{
    Add, And, Maximum, Minimum, Multiply, Or, ShiftLeft, ShiftRightArithmetic, ShiftRightLogical, Subtract,
};
use crate::tensor::ElementType::{F32, F64, I32, I64, U8};
use crate::tensor::Relation::{Equal, Greater, Less};
use crate::tensor::{ElementType, Relation, Scalar, SmallFloat, Specials};

pub(in crate::compiler) fn spell_out_conversions(function: &mut Function) -> Result<()> {
    if !has_small_types(function) {
        return Ok(());
    }
    replace_instructions(function, |out, instruction| {
        let (Op::Convert, &[x], &[result]) = (&instruction.op, &instruction.operands[..], &instruction.results[..])
        else {
            return Ok(None);
        };
        let (from, to) = (out.element(x), out.element(result));
        if from == to || !(from.is_small() || to.is_small()) {
            return Ok(None);
        }
        let wide = if from.is_small() { decode(out, x)? } else { x };
        Ok(Some(smallvec![if to.is_small() { encode(out, wide, to)? } else { out.convert(wide, to) }]))
    })
}

/// A small number as an `i32` or an `f32`.
fn decode(out: &mut Emitter, x: Value) -> Result<Value> {
    let (element, byte) = (out.element(x), reinterpret(out, x, U8));
    let code = out.convert(byte, I32);
    match SmallFloat::of(element) {
        Some(format) => decode_float(out, format, code).map(|bits| reinterpret(out, bits, F32)),
        None if element.is_signed() => {
            let spare = (32 - element.bits()).into();
            let at_the_top = out.with_integer(ShiftLeft, code, spare)?;
            out.with_integer(ShiftRightArithmetic, at_the_top, spare)
        }
        None => out.with_integer(And, code, (1 << element.bits()) - 1),
    }
}

fn encode(out: &mut Emitter, x: Value, element: ElementType) -> Result<Value> {
    let (from, mask) = (out.element(x).real(), (1 << element.bits()) - 1);
    let code = if let Some(format) = SmallFloat::of(element) {
        // An `f64` would be rounded twice on its way through `f32`, and so would a large integer.
        let is_wide = from == F64 || format.is_exponent_only() && from.is_integer() && from.size() >= 4;
        let carrier = if is_wide { &DOUBLE } else { &SINGLE };
        let float = out.convert(x, carrier.float);
        let bits = reinterpret(out, float, carrier.integer);
        if format.is_exponent_only() {
            encode_exponent(out, format, carrier, bits)?
        } else {
            encode_float(out, format, carrier, bits)?
        }
    } else {
        let mut integer = out.convert(x, I32);
        // A float saturates, whereas an integer wraps round.
        if from.is_float() {
            let least = if element.is_signed() { !(mask / 2) } else { 0 };
            integer = out.with_integer(Maximum, integer, least)?;
            integer = out.with_integer(Minimum, integer, least + mask)?;
        }
        out.with_integer(And, integer, mask)?
    };
    let byte = out.convert(code, U8);
    Ok(reinterpret(out, byte, element))
}

/// A float that small ones are converted from, and the integer that holds its bits.
struct Carrier {
    float: ElementType,
    integer: ElementType,
    mantissa_bits: u32,
    bias: i32,
}

const SINGLE: Carrier = Carrier { float: F32, integer: I32, mantissa_bits: 23, bias: 127 };
const DOUBLE: Carrier = Carrier { float: F64, integer: I64, mantissa_bits: 52, bias: 1023 };

impl Carrier {
    fn bits_of(&self, number: f64) -> i128 {
        Scalar::from_float(self.float, number).bits() as i128
    }
}

/// `if x relation bound { chosen } else { otherwise }`.
fn choose(
    out: &mut Emitter,
    (x, relation, bound): (Value, Relation, i128),
    chosen: i128,
    otherwise: Value,
) -> Result<Value> {
    let (bound, chosen) = (out.integer_like(x, bound)?, out.integer_like(otherwise, chosen)?);
    let holds = out.compare(relation, x, bound);
    Ok(out.select(holds, chosen, otherwise))
}

/// The bits of the `f32` that a code stands for.
fn decode_float(out: &mut Emitter, format: SmallFloat, code: Value) -> Result<Value> {
    let magnitude = out.with_integer(And, code, format.magnitude_mask().into())?;
    let aligned = out.with_integer(ShiftLeft, magnitude, (SINGLE.mantissa_bits - format.mantissa_bits).into())?;
    let normal = out.with_integer(Add, aligned, i128::from(SINGLE.bias - format.bias) << SINGLE.mantissa_bits)?;
    let mut bits = if format.is_exponent_only() {
        // The least power is subnormal in `f32`.
        out.with_integer(Maximum, normal, 1 << (SINGLE.mantissa_bits - 1))?
    } else {
        // A subnormal code counts units. No `f32` here is subnormal, so a thread that flushes those gets the same.
        let count = out.convert(magnitude, F32);
        let unit = out.float_like(count, format.decode(1))?;
        let subnormal = out.binary(Multiply, count, unit);
        let (subnormal, least_normal) =
            (reinterpret(out, subnormal, I32), out.integer_like(code, 1 << format.mantissa_bits)?);
        let is_subnormal = out.compare(Less, magnitude, least_normal);
        out.select(is_subnormal, subnormal, normal)
    };
    let nan = SINGLE.bits_of(f64::NAN);
    if format.greatest() < format.magnitude_mask() {
        bits = choose(out, (magnitude, Greater, format.greatest().into()), nan, bits)?;
    }
    if format.specials == Specials::Ieee {
        bits = choose(out, (magnitude, Equal, format.overflow().into()), SINGLE.bits_of(f64::INFINITY), bits)?;
    }
    if !format.is_exponent_only() {
        let sign = out.with_integer(And, code, format.sign_mask().into())?;
        let sign = out.with_integer(ShiftLeft, sign, (32 - format.bits()).into())?;
        bits = out.binary(Or, bits, sign);
    }
    if format.specials == Specials::NegativeZeroIsNan {
        bits = choose(out, (code, Equal, format.nan().into()), nan, bits)?;
    }
    Ok(bits)
}

/// The code that is nearest to the carrier with these bits.
fn encode_float(out: &mut Emitter, format: SmallFloat, carrier: &Carrier, bits: Value) -> Result<Value> {
    let (width, dropped) = (carrier.float.bits(), carrier.mantissa_bits - format.mantissa_bits);
    let size = out.with_integer(And, bits, (1 << (width - 1)) - 1)?;

    // Adding just under a half, and the last bit that is kept, rounds ties to even. A carry moves on into the exponent.
    let kept = out.with_integer(ShiftRightLogical, size, dropped.into())?;
    let (last_bit, raised) = (out.with_integer(And, kept, 1)?, out.with_integer(Add, size, (1 << (dropped - 1)) - 1)?);
    let raised = out.binary(Add, raised, last_bit);
    let rounded = out.with_integer(ShiftRightLogical, raised, dropped.into())?;
    let normal = out.with_integer(Subtract, rounded, i128::from(carrier.bias - format.bias) << format.mantissa_bits)?;

    // Adding the power of two whose last place is the subnormals' unit leaves their count in the low bits.
    let (float, power) =
        (reinterpret(out, size, carrier.float), format.decode(1) * (1_u64 << carrier.mantissa_bits) as f64);
    let addend = out.float_like(float, power)?;
    let sum = out.binary(Add, float, addend);
    let sum = reinterpret(out, sum, carrier.integer);
    let subnormal = out.with_integer(Subtract, sum, carrier.bits_of(power))?;

    let least_normal = out.integer_like(size, carrier.bits_of(format.decode(1 << format.mantissa_bits)))?;
    let is_subnormal = out.compare(Less, size, least_normal);
    let magnitude = out.select(is_subnormal, subnormal, normal);
    let mut magnitude = out.with_integer(Minimum, magnitude, format.overflow().into())?;
    if format.nan() != format.overflow() {
        magnitude = choose(out, (size, Greater, carrier.bits_of(f64::INFINITY)), format.nan().into(), magnitude)?;
    }
    let sign = out.with_integer(ShiftRightLogical, bits, (width - format.bits()).into())?;
    let mut sign = out.with_integer(And, sign, format.sign_mask().into())?;
    if format.specials == Specials::NegativeZeroIsNan {
        sign = choose(out, (magnitude, Equal, 0), 0, sign)?;
    }
    Ok(out.binary(Or, magnitude, sign))
}

/// As [`encode_float`], for a format that has only an exponent. What is not positive becomes NaN.
fn encode_exponent(out: &mut Emitter, format: SmallFloat, carrier: &Carrier, bits: Value) -> Result<Value> {
    let raised = out.with_integer(Add, bits, 1 << (carrier.mantissa_bits - 1))?;
    let exponent = out.with_integer(ShiftRightLogical, raised, carrier.mantissa_bits.into())?;
    let code = out.with_integer(Subtract, exponent, (carrier.bias - format.bias).into())?;
    let code = out.with_integer(Minimum, code, format.overflow().into())?;
    // One and a half times the least power. Its `f32` is subnormal, and the bits do not depend on the thread's mode.
    let middle = if carrier.float == F32 { 3 << 21 } else { carrier.bits_of(1.5 * format.decode(0)) };
    let code = choose(out, (bits, Less, middle), 0, code)?;
    choose(out, (bits, Less, 1), format.nan().into(), code)
}
