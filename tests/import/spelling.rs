//! MLIR's text means the same however it is spaced.

use thunkrt::Program;

use crate::{first_result, read};

/// Puts `gap` round each piece of punctuation that is a token by itself.
fn spaced(text: &str, gap: &str) -> String {
    let (mut out, mut in_string, mut previous) = (String::new(), false, ' ');
    for letter in text.chars() {
        in_string ^= letter == '"' && previous != '\\';
        let is_token = "()[]{}<,:=".contains(letter) || letter == '>' && previous != '-';
        if is_token && !in_string {
            out.extend([gap, letter.encode_utf8(&mut [0; 4]), gap]);
        } else {
            out.push(letter);
        }
        previous = letter;
    }
    out
}

#[test]
fn space_and_comments_may_stand_between_any_tokens() {
    for file in
        ["tour/program.debug.mlir", "tour/program.generic.mlir", "collectives/program.mlir", "precisions/program.mlir"]
    {
        let text = String::from_utf8(read(file)).unwrap();
        let expected = Program::parse(text.as_bytes()).unwrap().to_string();
        for gap in [" ", "\n\t", " // ] > \" }\n"] {
            let program =
                Program::parse(spaced(&text, gap).as_bytes()).unwrap_or_else(|error| panic!("{file}: {error}"));
            assert_eq!(program.to_string(), expected, "{file}, with {gap:?}");
        }
    }
}

#[test]
fn a_comma_may_end_the_fields_and_a_sign_may_stand_apart() {
    let program = r#"func.func @main(%x: tensor <1 x 3 x 1 x f32>) -> tensor<f32> {
      %k = stablehlo.constant dense<- 2.0> : tensor<1x1x1xf32>
      %y = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[0, - 1]], }
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xf32>, tensor<1x1x1xf32>) -> tensor<1x2x1xf32>
      %v = stablehlo.reshape %y : (tensor<1x2x1xf32>) -> tensor<2xf32>
      %s = "stablehlo.dot_general"(%v, %v) {dot_dimension_numbers = #stablehlo.dot<
        lhs_contracting_dimensions = [ 0 ], rhs_contracting_dimensions = [0],
      >} : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
      return %s : tensor<f32> }"#;
    assert_eq!(first_result(program, &[&[1.0, 2.0, 3.0]]), [20.0]);
}
