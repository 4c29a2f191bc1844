//! The small types, on every value, against the reference interpreter. That converts by searching the format's values.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt::tensor::{Shape, Tensor};
use thunkrt::{CompileOptions, Pool, Program, evaluate_reference};

use crate::random::Random;

fn small_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|element| element.is_small())
}

fn type_name(element: ElementType) -> String {
    match element {
        Bool => "i1".into(),
        _ if element.is_unsigned() => format!("ui{}", element.bits()),
        _ => element.to_string(),
    }
}

fn vector(element: ElementType, bytes: &[u8]) -> Tensor {
    Tensor::from_bytes(Shape::new(element, &[bytes.len() / element.size()]).unwrap(), bytes).unwrap()
}

fn codes(element: ElementType) -> Vec<u8> {
    (0..=u8::MAX >> (8 - element.bits())).collect()
}

/// The results, and the steps as text.
fn run(text: &str, inputs: &[Tensor], options: &CompileOptions) -> (Vec<Tensor>, String) {
    let executable = Program::parse(text.as_bytes()).and_then(|program| program.compile(options));
    let executable = executable.unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut runner = executable.runner(&Pool::inline()).unwrap();
    runner.set_inputs(inputs).unwrap();
    runner.run().unwrap();
    let results = (0..executable.signature().outputs().len()).map(|index| runner.output_tensor(index).unwrap());
    (results.collect(), format!("{:?}", executable.steps()))
}

/// The bits of each element, with all NaNs alike.
fn bits(tensor: &Tensor) -> Vec<Vec<u8>> {
    let element = tensor.shape().element_type();
    let is_nan = |bytes: &[u8]| match element {
        F32 => f32::from_le_bytes(bytes.try_into().unwrap()).is_nan(),
        _ => element.decode(bytes[0]).is_some_and(f64::is_nan),
    };
    tensor.bytes().chunks(element.size()).map(|bytes| if is_nan(bytes) { vec![] } else { bytes.to_vec() }).collect()
}

/// Runs one op for each line, which gives the op with its operands `%0`, `%1` and so on, and the result's element type.
fn assert_exact(inputs: &[Tensor], lines: &[(String, ElementType)]) {
    let typed = |element, len: usize| format!("tensor<{len}x{}>", type_name(element));
    let of_input = |input: &Tensor| typed(input.shape().element_type(), input.shape().len());
    let (mut body, mut results) = (String::new(), Vec::new());
    for (number, (op, element)) in lines.iter().enumerate() {
        let operands = op.split('%').skip(1).map(|rest| &inputs[usize::from(rest.as_bytes()[0] - b'0')]);
        let result = typed(*element, operands.clone().next().unwrap().shape().len());
        body +=
            &format!("%r{number} = {op} : ({}) -> {result}\n", operands.map(of_input).collect::<Vec<_>>().join(", "));
        results.push((format!("%r{number}"), result));
    }
    let parameters = inputs.iter().enumerate().map(|(number, input)| format!("%{number}: {}", of_input(input)));
    let (names, types): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let [parameters, names, types] = [parameters.collect(), names, types].map(|list| list.join(", "));
    let text = format!("func.func @main({parameters}) -> ({types}) {{\n{body}return {names} : {types} }}");
    let expected = evaluate_reference(text.as_bytes(), inputs).unwrap_or_else(|error| panic!("{error}\n{text}"));
    for native_code in [true, false] {
        let (found, _) = run(&text, inputs, &CompileOptions::new().native_code(native_code));
        for ((found, expected), line) in found.iter().map(bits).zip(expected.iter().map(bits)).zip(lines) {
            let wrong = (0..found.len()).find(|&at| found[at] != expected[at]);
            let wrong = wrong.map(|at| (at, &found[at], &expected[at]));
            assert_eq!(wrong, None, "{line:?} of {}, with native code {native_code}", inputs[0].shape());
        }
    }
}

#[test]
fn conversions_are_exact_at_and_around_every_value_and_every_tie() {
    for element in small_types() {
        let mut values: Vec<f64> = codes(element).into_iter().map(|code| element.decode(code).unwrap()).collect();
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        let [.., before, greatest] = values[..] else { unreachable!() };
        values.extend([2.0 * greatest - before, 2.0 * greatest]);
        let ties = values.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let edges =
            values.iter().copied().chain(ties).chain([0.0, -0.0, 1e-300, 1e300, f64::INFINITY, f64::NAN, -1e30]);
        let doubles: Vec<f64> = edges.clone().flat_map(|x| [x.next_down(), x, x.next_up()]).collect();
        let singles: Vec<f32> = edges.map(|x| x as f32).flat_map(|x| [x.next_down(), x, x.next_up()]).collect();
        let integers: Vec<i32> = (-40..40).chain([(3 << 29) - 1, 3 << 29, i32::MIN]).collect();
        let inputs = [
            // The bits above an element's are ignored.
            vector(element, &(0..=u8::MAX).collect::<Vec<_>>()),
            Tensor::from_slice(&[doubles.len()], &doubles).unwrap(),
            Tensor::from_slice(&[singles.len()], &singles).unwrap(),
            Tensor::from_slice(&[integers.len()], &integers).unwrap(),
        ];
        let from = [F32, I16, U8, F8E5M2, U4].into_iter().filter(|&to| to != element).map(|to| (0, to));
        let lines = from.chain((1..4).map(|input| (input, element)));
        assert_exact(
            &inputs,
            &lines.map(|(input, to)| (format!("stablehlo.convert %{input}"), to)).collect::<Vec<_>>(),
        );
    }
}

#[test]
fn arithmetic_rounds_and_wraps_as_the_type_does() {
    let random = &mut Random(3);
    for element in [I2, U2, I4, U4, F4E2M1FN, F8E4M3FN, F8E5M2FNUZ, F8E8M0FNU] {
        let codes = codes(element);
        // Every pair of the narrower types, and a sample of the others'.
        let pairs: Vec<[u8; 2]> = match codes.len() {
            256 => codes.iter().map(|&a| [a, random.bits() as u8]).chain([[0x81, 0], [0, 0x81], [1, 0]]).collect(),
            _ => codes.iter().flat_map(|&a| codes.iter().map(move |&b| [a, b])).collect(),
        };
        let inputs = [0, 1].map(|side| vector(element, &pairs.iter().map(|pair| pair[side]).collect::<Vec<_>>()));
        let (unary, binary) = match element.is_float() {
            true => ("negate abs floor", "chlo.next_after"),
            false => (
                "negate not popcnt count_leading_zeros",
                "stablehlo.shift_left stablehlo.shift_right_logical stablehlo.shift_right_arithmetic \
                 stablehlo.remainder stablehlo.power chlo.mulhi",
            ),
        };
        let unary = unary.split(' ').map(|op| format!("\"stablehlo.{op}\"(%0)"));
        let binary = ["stablehlo.add", "stablehlo.multiply", "stablehlo.divide"].into_iter().chain(binary.split(' '));
        let mut lines: Vec<_> =
            unary.chain(binary.map(|op| format!("\"{op}\"(%0, %1)"))).map(|op| (op, element)).collect();
        lines.push(("stablehlo.compare LT, %0, %1".into(), Bool));
        if element.is_float() {
            lines.push(("stablehlo.compare LT, %0, %1, TOTALORDER".into(), Bool));
        }
        assert_exact(&inputs, &lines);
    }
}

#[test]
fn a_bitcast_packs_the_first_element_into_the_lowest_bits() {
    let text = "func.func @main(%x: tensor<1x4xi4>) -> (tensor<1xui16>, tensor<1x4x2xui2>) {
        %y = stablehlo.bitcast_convert %x : (tensor<1x4xi4>) -> tensor<1xui16>
        %z = stablehlo.bitcast_convert %x : (tensor<1x4xi4>) -> tensor<1x4x2xui2>
        return %y, %z : tensor<1xui16>, tensor<1x4x2xui2> }";
    let input = Tensor::from_bytes(Shape::new(I4, &[1, 4]).unwrap(), &[1, 0xfe, 7, 8]).unwrap();
    let (results, _) = run(text, &[input], &CompileOptions::new());
    assert_eq!(results[0].elements::<u16>().unwrap(), [0x87e1]);
    assert_eq!(results[1].elements::<u8>().unwrap(), [1, 0, 2, 3, 3, 1, 0, 2]);
}

/// `x` of 3 × 96 meets weights of 96 × 90 that `body` makes as `%w`, from `%q`, `%s` and `%z`.
fn assert_product(code: ElementType, blocks: usize, body: &str, is_packed: bool) {
    let text = format!(
        "func.func @main(%x: tensor<3x96xf32>, %q: tensor<96x90x$Q>, %s: tensor<$Bx90xf32>, %z: tensor<$Bx90x$Q>)
            -> (tensor<3x90xf32>, tensor<90x3xf32>) {{
          %wide = stablehlo.convert %q : (tensor<96x90x$Q>) -> $W
          %s3 = stablehlo.broadcast_in_dim %s, dims = [0, 2] : (tensor<$Bx90xf32>) -> tensor<$Bx$Lx90xf32>
          %scale = stablehlo.reshape %s3 : (tensor<$Bx$Lx90xf32>) -> $W
          %z3 = stablehlo.broadcast_in_dim %z, dims = [0, 2] : (tensor<$Bx90x$Q>) -> tensor<$Bx$Lx90x$Q>
          %z2 = stablehlo.reshape %z3 : (tensor<$Bx$Lx90x$Q>) -> tensor<96x90x$Q>
          %zero = stablehlo.convert %z2 : (tensor<96x90x$Q>) -> $W
          {body}
          %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<3x96xf32>, $W) -> tensor<3x90xf32>
          %t = stablehlo.transpose %w, dims = [1, 0] : ($W) -> tensor<90x96xf32>
          %other = stablehlo.abs %x : tensor<3x96xf32>
          %u = stablehlo.dot_general %t, %other, contracting_dims = [1] x [1]
            : (tensor<90x96xf32>, tensor<3x96xf32>) -> tensor<90x3xf32>
          return %y, %u : tensor<3x90xf32>, tensor<90x3xf32> }}"
    );
    let names = [
        ("$W", "tensor<96x90xf32>".into()),
        ("$Q", type_name(code)),
        ("$B", blocks.to_string()),
        ("$L", (96 / blocks).to_string()),
    ];
    let text = names.iter().fold(text, |text, (name, meaning)| text.replace(name, meaning));
    let random = &mut Random(blocks as u64);
    // Quarters of small integers keep every sum exact.
    let mut tensor = |element: ElementType, dims: [usize; 2]| {
        let numbers: Vec<u8> = (0..dims[0] * dims[1]).map(|_| random.below(16) as u8).collect();
        match element {
            F32 => Tensor::from_slice(&dims, &numbers.iter().map(|&x| f32::from(x) / 4.0 - 2.0).collect::<Vec<_>>()),
            _ => Tensor::from_bytes(Shape::new(element, &dims).unwrap(), &numbers),
        }
    };
    let inputs = [(F32, [3, 96]), (code, [96, 90]), (F32, [blocks, 90]), (code, [blocks, 90])];
    let inputs = inputs.map(|(element, dims)| tensor(element, dims).unwrap());
    let options = (1..4).fold(CompileOptions::new(), |options, index| options.freeze(index, inputs[index].clone()));
    let (found, steps) = run(&text, &inputs, &options);
    for (found, expected) in found.iter().zip(evaluate_reference(text.as_bytes(), &inputs).unwrap()) {
        assert_eq!(found.elements::<f32>().unwrap(), expected.elements::<f32>().unwrap(), "{text}");
    }
    assert_eq!(steps.matches("packed_dot").count(), if is_packed { 2 } else { 0 }, "{steps}\n{text}");
}

#[test]
fn constant_weights_stay_packed_with_their_scales_and_zero_points() {
    let scaled = "%w = stablehlo.multiply %scale, %wide : $W";
    let centred = "%steps = stablehlo.subtract %wide, %zero : $W\n%w = stablehlo.multiply %steps, %scale : $W";
    assert_product(I4, 1, "%w = stablehlo.reshape %wide : ($W) -> $W", true);
    assert_product(I4, 3, scaled, true);
    assert_product(I2, 1, centred, true);
    assert_product(U4, 6, centred, true);
    // Scales repeat 32 times along rows of 112, of which 96 are taken, so only 16 in a row are sure to be equal.
    let sliced = "%flat = stablehlo.reshape %s : (tensor<4x90xf32>) -> tensor<360xf32>
        %few = stablehlo.slice %flat [0:315] : (tensor<360xf32>) -> tensor<315xf32>
        %runs = stablehlo.broadcast_in_dim %few, dims = [0] : (tensor<315xf32>) -> tensor<315x32xf32>
        %rows = stablehlo.reshape %runs : (tensor<315x32xf32>) -> tensor<90x112xf32>
        %taken = stablehlo.slice %rows [0:90, 0:96] : (tensor<90x112xf32>) -> tensor<90x96xf32>
        %scales = stablehlo.transpose %taken, dims = [1, 0] : (tensor<90x96xf32>) -> $W
        %w = stablehlo.multiply %scales, %wide : $W";
    assert_product(I4, 4, sliced, true);
    // A block of 12 is no whole number of words, and a zero point that is a fraction cannot be subtracted exactly.
    assert_product(U4, 8, centred, false);
    assert_product(U4, 3, "%w = stablehlo.subtract %wide, %scale : $W", false);
}
