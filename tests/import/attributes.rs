//! An attribute that could change a result is honoured, or refused by name.

use thunkrt::thunk::Step;
use thunkrt::thunk::{Attributes, ThunkContext};
use thunkrt::{CompileOptions, Executable, Pool, Program, RunError};

use crate::refusals::{assert_says, with_body};
use crate::{compile, first_result, read};

fn text(fixture: &str) -> String {
    String::from_utf8(read(fixture)).unwrap()
}

#[test]
fn every_instruction_refuses_an_unknown_attribute_and_takes_an_annotation() {
    let program = text("tour/program.hlo");
    let lines: Vec<_> = program.lines().collect();
    let mut opcodes = std::collections::BTreeSet::new();
    for (number, line) in lines.iter().enumerate().filter(|(_, line)| line.contains(" = ")) {
        let opcode = line.split(' ').find_map(|word| word.split_once('(').filter(|(opcode, _)| !opcode.is_empty()));
        if opcodes.insert(opcode.unwrap().0) {
            let (before, after) = (lines[..=number].join("\n"), lines[number + 1..].join("\n"));
            assert_says(format!("{before}, mystery=1\n{after}"), &["`mystery`"]);
            let annotations =
                r#"frontend_attributes={mystery="1"}, metadata={op_type="x"}, statistics={visualizing_index=1}"#;
            Program::parse(format!("{before}, {annotations}\n{after}").as_bytes()).unwrap();
        }
    }
    assert!(opcodes.len() > 25, "{opcodes:?}");
}

#[test]
fn an_unknown_field_is_refused_wherever_it_stands() {
    let cases = [
        ("tour/program.mlir", "module @jit_function attributes {", "mystery = 1, "),
        ("tour/program.mlir", "window = {", "mystery = [1], "),
        ("tour/program.mlir", "#stablehlo.gather<", "mystery = [1], "),
        ("tour/program.generic.mlir", "#stablehlo.dot<", "mystery = [1], "),
        ("tour/program.generic.mlir", "#stablehlo.scatter<", "mystery = [1], "),
        ("tour/program.generic.mlir", "\"func.func\"() <{", "mystery, "),
        ("tour/program.generic.mlir", "res_attrs = [{", "mystery, "),
        ("tour/program.hlo", "HloModule jit_function, ", "mystery=true, "),
        ("tour/program.hlo", "window={", "mystery=1 "),
        ("linear_algebra/program.hlo", "backend_config={", "mystery = 1 : ui8, "),
        ("precisions/program.mlir", "algorithm = <", "mystery = 1, "),
        ("precisions/program.mlir", "#stablehlo.result_accuracy<", "mystery = 1, "),
        ("precisions/program.hlo", "tolerance={", "mystery=1,"),
        ("collectives/program.mlir", "#stablehlo.channel_handle<", "mystery = 1, "),
        ("replicated/program.mlir", "[{}]", ", mystery={\"batch\"}"),
        ("aliased_result/program.mlir", "#stablehlo.output_operand_alias<", "mystery = 1, "),
    ];
    for (fixture, after, field) in cases {
        assert_says(text(fixture).replacen(after, &format!("{after}{field}"), 1), &["mystery"]);
    }
}

#[test]
fn annotations_of_other_tools_load() {
    let marks = "{tool.note = #tool.mark<1>, mhlo.frontend_attributes = {a = \"b\"}, _output_shapes = [], tool.dot = #stablehlo.dot<a = 1>}";
    let program = format!(
        "module attributes {marks} {{
          func.func @main(%x: tensor<f32> {marks}) -> (tensor<f32> {marks}) attributes {marks} {{
            %y = stablehlo.negate %x {marks} : tensor<f32>
            return %y : tensor<f32> }} }}"
    );
    assert_eq!(first_result(program, &[&[2.0]]), [-2.0]);
}

#[test]
fn a_value_that_is_not_understood_does_not_count_as_a_default() {
    let cases = [
        ("stablehlo.reverse %x, dims = #undefined : $", "`dimensions`"),
        ("stablehlo.compare LT, %x, %x, UNSIGNED : ($, $) -> tensor<2x3xi1>", "`compare_type`"),
        (
            "stablehlo.dot_general %x, %x, contracting_dims = [0, 1] x [0, 1], precision = [PACKED_NIBBLE] : ($, $) -> tensor<f32>",
            "PACKED_NIBBLE",
        ),
        ("stablehlo.custom_call @mine(%x) {called_computations = [@main]} : ($) -> $", "`called_computations`"),
        ("stablehlo.custom_call @mine(%x) {mhlo.backend_config = {a = #tool.mark<1>}} : ($) -> $", "`a`"),
    ];
    for (op, name) in cases {
        assert_says(with_body(&format!("%y = {}", op.replace('$', "tensor<2x3xf32>"))), &[name]);
    }
    let repeated = text("linear_algebra/program.hlo")
        .replace("constraints={f32[2,3,3]{1,2,0}}", "constraints={f32[2,3,3]{1,1,0}}");
    assert_says(repeated, &["`operand_layouts`", "does not order"]);
}

#[test]
fn a_product_follows_its_algorithm() {
    let product = |operand: &str, sum: &str, x: &[f32], y: &[f32]| {
        let stablehlo = format!(
            "func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<f32> {{
              %p = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = {operand},
                rhs_precision_type = {operand}, accumulation_type = {sum}, lhs_component_count = 1, rhs_component_count = 1,
                num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
              return %p : tensor<f32> }}"
        );
        let hlo = format!(
            "ENTRY e {{\n x = f32[3] parameter(0)\n y = f32[3] parameter(1)
              p = f32[] dot(x, y), lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}}, algorithm=dot_{operand}_{operand}_{sum} }}"
        );
        let result = first_result(stablehlo, &[x, y]);
        assert_eq!(first_result(hlo, &[x, y]), result);
        result[0]
    };
    let (x, ones) = ([1.0 + 0.5f32.powi(9) + 0.5f32.powi(14), 0.0, 0.0], [1.0; 3]);
    assert_eq!(product("f32", "f32", &x, &ones), x[0]);
    assert_eq!(product("tf32", "f32", &x, &ones), 1.0 + 0.5f32.powi(9));
    assert_eq!(product("bf16", "f32", &x, &ones), 1.0);
    assert_eq!(product("f64", "f64", &[1e9, 1.0, -1e9], &ones), 1.0);
}

#[test]
fn an_accuracy_is_met_or_refused() {
    let program = |element: &str| {
        format!(
            "func.func @main(%x: tensor<64x{element}>) -> tensor<64x{element}> {{
              %y = stablehlo.tanh %x {{result_accuracy = #stablehlo.result_accuracy<ulps = 1,
                mode = #stablehlo.result_accuracy_mode<TOLERANCE>>}} : tensor<64x{element}>
              return %y : tensor<64x{element}> }}"
        )
    };
    let x: Vec<f32> = (1..=64).map(|step| step as f32 / 70.0).collect();
    let rounded: Vec<f32> = x.iter().map(|&x| f64::from(x).tanh() as f32).collect();
    assert_eq!(first_result(program("f32"), &[&x]), rounded);
    assert_says(program("f64"), &["`result_accuracy`", "4 ulps"]);
}

/// A map over two devices, whose shardings end as given.
fn map(entering: &str, leaving: &str) -> String {
    format!(
        r#"module attributes {{mhlo.num_partitions = 2 : i32}} {{
          sdy.mesh @mesh = <["x"=2]>
          func.func @main(%a: tensor<2x2xf32>) -> tensor<1x2xf32> {{
            %b = sdy.manual_computation(%a) in_shardings=[<@mesh, [{{"x"}}, {{}}]{entering}>]
              out_shardings=[<@mesh, [{{}}, {{}}]{leaving}>] manual_axes={{"x"}} (%part: tensor<1x2xf32>) {{
              sdy.return %part : tensor<1x2xf32>
            }} : (tensor<2x2xf32>) -> tensor<1x2xf32>
            return %b : tensor<1x2xf32> }} }}"#
    )
}

#[test]
fn partial_results_are_reduced_as_they_leave_a_map() {
    for (reduction, expected) in [("", [11.0, 22.0]), ("max", [10.0, 20.0]), ("min", [1.0, 2.0])] {
        let program = map("", &format!(r#", unreduced={reduction}{{"x"}}"#));
        assert_eq!(first_result(program, &[&[1.0, 20.0, 10.0, 2.0]]), expected);
    }
    assert_says(map("", r#", unreduced=mean{"x"}"#), &["mean"]);
}

#[test]
fn partial_results_that_enter_a_map_reduce_to_the_whole() {
    for reduction in ["", "max"] {
        let unreduced = format!(r#", unreduced={reduction}{{"x"}}"#);
        let program = map(&unreduced, &unreduced).replace(r#"[{"x"}, {}]"#, "[{}, {}]").replace("2x2", "1x2");
        assert_eq!(first_result(program, &[&[-1.0, 2.0]]), [-1.0, 2.0]);
    }
}

#[test]
fn an_asynchronous_collective_gives_the_result_of_the_plain_one() {
    let hlo = |config: &str| {
        format!(
            r#"HloModule m, replica_count=2
            sum {{ a = f32[] parameter(0)
              b = f32[] parameter(1)
              c = f32[] add(a, b) }}
            ENTRY e {{
              p = f32[2] parameter(0)
              q = f32[2] custom-call(p), custom_call_target="all-reduce-start", called_computations={{sum}},
                frontend_attributes={{async_collective_config={{"replica_groups": [[0, 1]]{config}}}}}
              r = f32[2] custom-call(q), custom_call_target="all-reduce-done" }}"#
        )
    };
    assert_eq!(first_result(hlo(""), &[&[1.0, 2.0]]), [2.0, 4.0]);
    assert_says(hlo(r#", "mystery": 1"#), &["`mystery`"]);

    let with_a_future = r#"module attributes {mhlo.num_replicas = 2 : i32} {
      func.func @main(%a: tensor<1xf32>) -> tensor<2xf32> {
        %future = "stablehlo.async_start"(%a) ({ ^bb0(%b: tensor<1xf32>):
          %c = "stablehlo.all_gather"(%b) {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
            : (tensor<1xf32>) -> tensor<2xf32>
          stablehlo.return %c : tensor<2xf32>
        }) : (tensor<1xf32>) -> !stablehlo.future<tensor<2xf32>>
        %d = "stablehlo.async_done"(%future) : (!stablehlo.future<tensor<2xf32>>) -> tensor<2xf32>
        return %d : tensor<2xf32> } }"#;
    assert_eq!(first_result(with_a_future, &[&[3.0]]), [3.0, 3.0]);
}

#[test]
fn collectives_on_shards_that_no_map_hands_out_are_refused() {
    let program = |sharding: &str| {
        format!(
            "HloModule m, num_partitions=2
            ENTRY e {{
              p = f32[2] parameter(0){sharding}
              q = f32[2] collective-permute(p), channel_id=1, source_target_pairs={{{{0,1}},{{1,0}}}} }}"
        )
    };
    assert_eq!(compile(program("").as_bytes()).unwrap().device_count(), 2);
    assert_says(program(", sharding={devices=[2]<=[2]}"), &["no map that gives each device its shard"]);
    let converted = text("collectives/program.mlir").replacen(
        "attributes {",
        "attributes {mhlo.spmd_parameters_shardings = [], ",
        1,
    );
    assert_says(converted, &["spmd_parameters_shardings"]);
}

/// Adds 100 to the first element of the second result, and fills the first with the number of its attributes.
fn bump(mut context: ThunkContext<'_>, attributes: &Attributes) -> Result<Step, RunError> {
    let (_, mut results) = context.buffers();
    results.get::<f32>(0)?.fill(attributes.iter().count() as f32);
    results.get::<f32>(1)?[0] += 100.0;
    Ok(Step::Done)
}

#[track_caller]
fn assert_bumps(executable: &Executable) {
    let mut runner = executable.runner(&Pool::inline()).unwrap();
    runner.input_mut::<f32>(0).unwrap().copy_from_slice(&[1.0, 2.0]);
    for _ in 0..2 {
        runner.run().unwrap();
        let outputs = [0, 1, 2].map(|output| runner.output::<f32>(output).unwrap().to_vec());
        assert_eq!(outputs, [vec![0.0; 3], vec![101.0, 2.0], vec![1.0, 2.0]]);
    }
    assert_eq!(runner.input_mut::<f32>(0).unwrap(), [1.0, 2.0]);
}

#[test]
fn an_aliased_result_starts_as_its_operand_on_every_run() {
    let callback = text("aliased_result/program.hlo")
        .replace("\"bump\"", "\"xla_buffer_python_cpu_callback\"")
        .replace("backend_config={}", "backend_config={index = 0 : ui64}");
    let options = CompileOptions::new().callback(0, bump).custom_call("bump", bump);
    let forms = ["mlir", "hlo", "exported"].map(|form| read(&format!("aliased_result/program.{form}")));
    for program in forms.into_iter().chain([callback.into_bytes()]) {
        let (executable, mut saved) = (Program::parse(&program).unwrap().compile(&options).unwrap(), Vec::new());
        assert_bumps(&executable);
        executable.write_to(&mut saved).unwrap();
        assert_bumps(&Program::parse(&saved).unwrap().compile(&options).unwrap());
    }
}

#[test]
fn an_alias_must_join_an_operand_and_a_result_of_one_type() {
    for (alias, cause) in
        [("{0}: (0, {})", "different types"), ("{1}: (2, {})", "lacks"), ("{1}: (0, {}), {1}: (0, {})", "twice")]
    {
        assert_says(
            text("aliased_result/program.hlo").replace("{1}: (0, {})", alias),
            &["output_operand_aliases", cause],
        );
    }
}

#[test]
fn a_handler_is_given_a_configuration_in_json() {
    let program = r#"ENTRY e { r = f32[] custom-call(), custom_call_target="mine", backend_config={"gain": 2} }"#;
    let options = CompileOptions::new().custom_call("mine", |mut context, attributes| {
        context.buffers().1.get::<f32>(0)?[0] = f32::from(attributes.text("backend_config")? == r#"{"gain": 2}"#);
        Ok(Step::Done)
    });
    let executable = Program::parse(program.as_bytes()).unwrap().compile(&options).unwrap();
    assert_eq!(crate::run(&executable, &[]).unwrap()[0].bytes(), 1f32.to_le_bytes());
}
