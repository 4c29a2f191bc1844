//! The operators of the default domain. Each is a function of the emitter, `e`, and of its node, `n`.

mod attention;
mod cast;
mod constants;
mod convolution;
mod dequantised;
mod elementwise;
mod indexing;
mod losses;
mod movement;
mod n_bits;
mod normalisation;
mod packing;
mod pooling;
mod products;
mod quantisation;
mod recurrent;
mod reduction;
mod resize;
mod sampling;
mod signal;

use super::node::Node;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::ir::expand::activation;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::reduction::{log_softmax, log_sum_exp, mean, softmax, sum};
use crate::ir::{Emitter, Value};
use crate::tensor::{BinaryOp, Relation, UnaryOp};

type Translate<T> = fn(&mut Emitter, &Node<'_>) -> Result<T>;

pub(super) enum Operator {
    One(Translate<Value>),
    Many(Translate<Vec<Value>>),
    If,
    Loop,
    Scan,
}

/// The one operator of ONNX Runtime's own domain that loads.
pub(super) const MATMUL_N_BITS: Operator = Operator::One(n_bits::matmul);

/// The operator with this name, and whether it computes in `f32` when it is given 16-bit floats.
pub(super) fn find(name: &str) -> Result<(Operator, bool)> {
    let found = rounding_once(name).map(|found| (found, false)).or_else(|| Some((of_several_steps(name)?, true)));
    found.ok_or_else(|| Diagnostic::new(refusal(name)))
}

fn refusal(name: &str) -> &'static str {
    match name {
        "NonZero" | "Unique" | "Compress" | "NonMaxSuppression" => {
            "the shape of its result depends on the data: cut the model before it with `onnx.utils.extract_model`, or \
             keep a fixed shape with `Where` or `TopK`"
        }
        "Bernoulli" | "Multinomial" | "RandomNormal" | "RandomNormalLike" | "RandomUniform" | "RandomUniformLike" => {
            "random operators are not supported: make the random numbers an input of the model"
        }
        "ImageDecoder" | "RegexFullMatch" | "StringConcat" | "StringNormalizer" | "StringSplit" | "TfIdfVectorizer" => {
            "text and encoded files are not supported: turn them into numbers before the model"
        }
        "Optional" => "optionals are not supported: use a plain tensor",
        "DequantizePacked" => "GGUF blocks are not supported: quantise with `QuantizeLinear` or `MatMulNBits`",
        _ if name.contains("Sequence") => {
            "sequences are not supported: use `Split`, `Concat` or `Scan` on plain tensors"
        }
        _ => "opsets 7 to 29 have no such operator: export the model with standard operators",
    }
}

/// The operators that move elements, round once, or say themselves in which precision they compute.
fn rounding_once(name: &str) -> Option<Operator> {
    use Operator::{Many, One};
    use elementwise::{binary, compare, unary};
    Some(match name {
        "If" => Operator::If,
        "Loop" => Operator::Loop,
        "Scan" => Operator::Scan,

        "Abs" => One(|e, n| unary(e, n, UnaryOp::Abs)),
        "Acos" => One(|e, n| unary(e, n, UnaryOp::Acos)),
        "Acosh" => One(|e, n| unary(e, n, UnaryOp::Acosh)),
        "Asin" => One(|e, n| unary(e, n, UnaryOp::Asin)),
        "Asinh" => One(|e, n| unary(e, n, UnaryOp::Asinh)),
        "Atan" => One(|e, n| unary(e, n, UnaryOp::Atan)),
        "Atanh" => One(|e, n| unary(e, n, UnaryOp::Atanh)),
        "BitwiseNot" | "Not" => One(|e, n| unary(e, n, UnaryOp::Not)),
        "Ceil" => One(|e, n| unary(e, n, UnaryOp::Ceil)),
        "Cos" => One(|e, n| unary(e, n, UnaryOp::Cos)),
        "Cosh" => One(|e, n| unary(e, n, UnaryOp::Cosh)),
        "Erf" => One(|e, n| unary(e, n, UnaryOp::Erf)),
        "Exp" => One(|e, n| unary(e, n, UnaryOp::Exp)),
        "Expm1" => One(|e, n| unary(e, n, UnaryOp::Expm1)),
        "Floor" => One(|e, n| unary(e, n, UnaryOp::Floor)),
        "Log" => One(|e, n| unary(e, n, UnaryOp::Log)),
        "Log1p" => One(|e, n| unary(e, n, UnaryOp::Log1p)),
        "Neg" => One(|e, n| unary(e, n, UnaryOp::Negate)),
        "Round" => One(|e, n| unary(e, n, UnaryOp::RoundEven)),
        "Sigmoid" => One(|e, n| unary(e, n, UnaryOp::Logistic)),
        "Sign" => One(|e, n| unary(e, n, UnaryOp::Sign)),
        "Sin" => One(|e, n| unary(e, n, UnaryOp::Sin)),
        "Sinh" => One(|e, n| unary(e, n, UnaryOp::Sinh)),
        "Sqrt" => One(|e, n| unary(e, n, UnaryOp::Sqrt)),
        "Tan" => One(|e, n| unary(e, n, UnaryOp::Tan)),
        "Tanh" => One(|e, n| unary(e, n, UnaryOp::Tanh)),
        "Add" => One(|e, n| binary(e, n, BinaryOp::Add)),
        "And" | "BitwiseAnd" => One(|e, n| binary(e, n, BinaryOp::And)),
        "Div" => One(|e, n| binary(e, n, BinaryOp::Divide)),
        "Mul" => One(|e, n| binary(e, n, BinaryOp::Multiply)),
        "Or" | "BitwiseOr" => One(|e, n| binary(e, n, BinaryOp::Or)),
        "Sub" => One(|e, n| binary(e, n, BinaryOp::Subtract)),
        "Xor" | "BitwiseXor" => One(|e, n| binary(e, n, BinaryOp::Xor)),
        "Max" => One(|e, n| elementwise::fold(e, n, BinaryOp::Maximum)),
        "Min" => One(|e, n| elementwise::fold(e, n, BinaryOp::Minimum)),
        "Equal" => One(|e, n| compare(e, n, Relation::Equal)),
        "Greater" => One(|e, n| compare(e, n, Relation::Greater)),
        "GreaterOrEqual" => One(|e, n| compare(e, n, Relation::GreaterOrEqual)),
        "Less" => One(|e, n| compare(e, n, Relation::Less)),
        "LessOrEqual" => One(|e, n| compare(e, n, Relation::LessOrEqual)),
        "BitCast" => One(cast::bit_cast),
        "BitShift" => One(elementwise::bit_shift),
        "Cast" => One(|e, n| cast::cast(e, n, n.element("to")?)),
        "CastLike" => One(|e, n| cast::cast(e, n, Some(e.element(n.input(1)?)))),
        "Clip" => One(elementwise::clip),
        "Dropout" => Many(elementwise::dropout),
        "Identity" | "OptionalGetElement" => One(|_, n| n.input(0)),
        "IsInf" => One(elementwise::is_infinite),
        "IsNaN" => One(|e, n| e.compute(n.input(0)?.differs(n.input(0)?))),
        "Mod" => One(elementwise::modulo),
        "Pow" => One(elementwise::power),
        "PRelu" => One(|e, n| e.compute(activation::leaky_relu(n.input(0)?, n.input(1)?))),
        "Reciprocal" => One(|e, n| e.compute(Formula::Integer(1) / n.input(0)?)),
        "Relu" => One(|e, n| e.compute(n.input(0)?.at_least(0))),
        "Where" => One(|e, n| e.compute(n.input(0)?.choose(n.input(1)?, n.input(2)?))),

        "Constant" => One(constants::constant),
        "ConstantOfShape" => One(constants::of_shape),
        "EyeLike" => One(constants::eye_like),
        "OptionalHasElement" => One(constants::has_element),
        "Range" => One(constants::range),
        "Shape" => One(constants::shape),
        "Size" => One(constants::size),

        "CenterCropPad" => One(movement::center_crop_pad),
        "Concat" => One(movement::concat),
        "DepthToSpace" => One(movement::depth_to_space),
        "Expand" => One(movement::expand),
        "Flatten" => One(movement::flatten),
        "Pad" => One(movement::pad),
        "Reshape" => One(movement::reshape),
        "Slice" => One(movement::slice),
        "SpaceToDepth" => One(movement::space_to_depth),
        "Split" => Many(movement::split),
        "Squeeze" => One(movement::squeeze),
        "Tile" => One(movement::tile),
        "Transpose" => One(movement::transpose),
        "Unsqueeze" => One(movement::unsqueeze),

        "Gather" => One(indexing::gather),
        "GatherElements" => One(indexing::gather_elements),
        "GatherND" => One(indexing::gather_nd),
        "OneHot" => One(indexing::one_hot),
        "ReverseSequence" => One(indexing::reverse_sequence),
        "Scatter" | "ScatterElements" => One(indexing::scatter_elements),
        "ScatterND" => One(indexing::scatter_nd),
        "TensorScatter" => One(indexing::tensor_scatter),
        "Trilu" => One(indexing::triangle),

        "ArgMax" => One(|e, n| reduction::arg(e, n, true)),
        "ArgMin" => One(|e, n| reduction::arg(e, n, false)),
        "ReduceMax" => One(|e, n| reduction::by(e, n, BinaryOp::Maximum)),
        "ReduceMin" => One(|e, n| reduction::by(e, n, BinaryOp::Minimum)),
        "TopK" => Many(reduction::top_k),
        "GlobalMaxPool" => One(pooling::global_max),
        "MaxPool" => Many(pooling::max),
        "MaxUnpool" => One(pooling::max_unpool),

        "Einsum" => One(products::einsum),
        "GroupedMatMul" => One(products::grouped),
        "MatMul" => One(products::matmul),
        "BatchNormalization" => Many(normalisation::batch),
        "GroupNormalization" => One(normalisation::group),
        "LayerNormalization" => Many(normalisation::layer),
        "RMSNormalization" => One(normalisation::root_mean_square),
        "Attention" => Many(attention::attention),
        "LinearAttention" => Many(attention::linear),

        "ConvInteger" => One(quantisation::conv_integer),
        "DequantizeLinear" => One(quantisation::dequantize),
        "DynamicQuantizeLinear" => Many(quantisation::dynamic_quantize),
        "MatMulInteger" => One(quantisation::matmul_integer),
        "QLinearConv" => One(quantisation::linear_conv),
        "QLinearMatMul" => One(quantisation::linear_matmul),
        "QuantizeLinear" => One(quantisation::quantize),
        "Pack" => One(packing::pack),
        "Unpack" => One(packing::unpack),

        "BlackmanWindow" => One(|e, n| signal::window(e, n, &[0.42, -0.5, 0.08])),
        "HammingWindow" => One(signal::hamming_window),
        "HannWindow" => One(|e, n| signal::window(e, n, &[0.5, -0.5])),
        "MelWeightMatrix" => One(signal::mel_weights),
        _ => return None,
    })
}

/// The operators that would round several times in a 16-bit float, or whose sums could overflow it.
fn of_several_steps(name: &str) -> Option<Operator> {
    use Operator::{Many, One};
    use reduction::{along_axis, reduce, reduce_as_float};
    Some(match name {
        "Celu" => One(|e, n| e.compute(activation::celu(n.input(0)?, n.float("alpha", 1.0)?))),
        "Elu" => One(|e, n| e.compute(activation::elu(n.input(0)?, n.float("alpha", 1.0)?))),
        "GeGLU" => One(|e, n| e.compute(elementwise::gelu(n)? * n.input(1)?)),
        "Gelu" => One(|e, n| e.compute(elementwise::gelu(n)?)),
        "HardSigmoid" => One(elementwise::hard_sigmoid),
        "HardSwish" => One(|e, n| e.compute(activation::hard_sigmoid(n.input(0)?, 1.0 / 6.0, 0.5) * n.input(0)?)),
        "LeakyRelu" => One(|e, n| e.compute(activation::leaky_relu(n.input(0)?, n.float("alpha", 0.01)?))),
        "Mean" => One(elementwise::mean),
        "Mish" => One(|e, n| e.compute(activation::softplus(n.input(0)?).apply(UnaryOp::Tanh) * n.input(0)?)),
        "Selu" => One(elementwise::selu),
        "Shrink" => One(elementwise::shrink),
        "Softplus" => One(|e, n| e.compute(activation::softplus(n.input(0)?))),
        "Softsign" => One(|e, n| e.compute(activation::softsign(n.input(0)?))),
        "Sum" => One(|e, n| elementwise::fold(e, n, BinaryOp::Add)),
        "SwiGLU" => One(|e, n| e.compute(activation::swish(n.input(0)?, n.float("alpha", 1.0)?) * n.input(1)?)),
        "Swish" => One(|e, n| e.compute(activation::swish(n.input(0)?, n.float("alpha", 1.0)?))),
        "ThresholdedRelu" => One(|e, n| e.compute(activation::thresholded_relu(n.input(0)?, n.float("alpha", 1.0)?))),

        "CumProd" => One(|e, n| reduction::cumulative(e, n, BinaryOp::Multiply)),
        "CumSum" => One(|e, n| reduction::cumulative(e, n, BinaryOp::Add)),
        "Hardmax" => One(|e, n| along_axis(e, n, reduction::hardmax)),
        "LogCumSumExp" => One(reduction::log_cumulative),
        "LogSoftmax" => One(|e, n| along_axis(e, n, |e, x, axis| log_softmax(e, x, &[axis]))),
        "Softmax" => One(|e, n| along_axis(e, n, |e, x, axis| softmax(e, x, &[axis]))),
        "ReduceL1" => One(|e, n| reduce(e, n, 18, |e, x, axes| reduction::norm(e, x, axes, 1))),
        "ReduceL2" => One(|e, n| reduce_as_float(e, n, |e, x, axes| reduction::norm(e, x, axes, 2))),
        "ReduceLogSum" => One(|e, n| reduce_as_float(e, n, reduction::log_sum)),
        "ReduceLogSumExp" => One(|e, n| reduce_as_float(e, n, log_sum_exp)),
        "ReduceMean" => One(|e, n| reduce(e, n, 18, mean)),
        "ReduceProd" => One(|e, n| reduction::by(e, n, BinaryOp::Multiply)),
        "ReduceSum" => One(|e, n| reduce(e, n, 13, sum)),
        "ReduceSumSquare" => One(|e, n| reduce(e, n, 18, |e, x, axes| sum(e, x * x, axes))),

        "Det" => One(products::determinant),
        "Gemm" => One(products::gemm),
        "CausalConvWithState" => Many(convolution::causal),
        "Col2Im" => One(convolution::columns_to_image),
        "Conv" => One(convolution::conv),
        "ConvTranspose" => One(convolution::transposed),
        "DeformConv" => One(convolution::deformable),
        "AveragePool" => One(pooling::average),
        "GlobalAveragePool" => One(pooling::global_average),
        "GlobalLpPool" => One(pooling::global_norm),
        "LpPool" => One(pooling::norm),

        "InstanceNormalization" => One(normalisation::instance),
        "LpNormalization" => One(normalisation::by_norm),
        "LRN" => One(normalisation::local_response),
        "MeanVarianceNormalization" => One(normalisation::mean_variance),
        "RotaryEmbedding" => One(attention::rotary_embedding),
        "GRU" => Many(|e, n| recurrent::layer(e, n, recurrent::Cell::Gru)),
        "LSTM" => Many(|e, n| recurrent::layer(e, n, recurrent::Cell::Lstm)),
        "RNN" => Many(|e, n| recurrent::layer(e, n, recurrent::Cell::Plain)),
        "NegativeLogLikelihoodLoss" => One(|e, n| losses::negative_likelihood(e, n, n.input(0)?)),
        "SoftmaxCrossEntropyLoss" => Many(losses::cross_entropy),

        "AffineGrid" => One(sampling::affine_grid),
        "GridSample" => One(sampling::grid_sample),
        "MaxRoiPool" => One(sampling::max_roi_pool),
        "RoiAlign" => One(sampling::roi_align),
        "Resize" => One(resize::resize),
        "Upsample" => One(resize::upsample),
        "DFT" => One(signal::dft),
        "STFT" => One(signal::stft),
        _ => return None,
    })
}
