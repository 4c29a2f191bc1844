//! What JAX exports gives JAX's results.

use thunkrt::tensor::{ElementType, Shape};
use thunkrt::{CompileOptions, Executable, Port, Program, evaluate_reference};

use crate::refusals::assert_says;
use crate::{assert_close, compile, fixture, read, refusal, run, tensors};

const EVERY_FORM: &[&str] = &["mlir", "debug.mlir", "generic.mlir", "hlo", "export.mlir", "mlirbc", "exported"];
const ONE_OF_EACH_READER: &[&str] = &["mlir", "hlo", "exported"];

#[track_caller]
fn assert_matches_jax(name: &str, executable: &Executable, what: &str) {
    let signature = executable.signature();
    let results = run(executable, &tensors(&format!("{name}/inputs.bin"), signature.inputs())).unwrap();
    assert_close(&results, &tensors(&format!("{name}/results.bin"), signature.outputs()), what);
}

/// Checks the compiled program and, on one device, the reference interpreter.
#[track_caller]
fn check(name: &str, forms: &[&str]) {
    for file in forms.iter().map(|form| format!("{name}/program.{form}")) {
        let executable = compile(&read(&file)).unwrap_or_else(|error| panic!("{file}: {error}"));
        if executable.device_count() == 1 {
            let signature = executable.signature();
            let results = evaluate_reference(&read(&file), &tensors(&format!("{name}/inputs.bin"), signature.inputs()));
            let expected = tensors(&format!("{name}/results.bin"), signature.outputs());
            assert_close(&results.unwrap(), &expected, &format!("{file}, on the reference interpreter"));
        }
        assert_matches_jax(name, &executable, &file);
    }
}

fn names(ports: &[Port]) -> Vec<Option<&str>> {
    ports.iter().map(Port::name).collect()
}

#[test]
fn every_form_gives_the_results_of_jax() {
    check("tour", EVERY_FORM);
}

#[test]
fn exports_of_older_versions_of_jax_load() {
    for version in ["0_6", "0_10"] {
        check(&format!("tour_jax_{version}"), ONE_OF_EACH_READER);
        check(&format!("collectives_jax_{version}"), ONE_OF_EACH_READER);
        check(&format!("linear_algebra_jax_{version}"), &["exported"]);
    }
}

#[test]
fn lapack_calls_keep_their_flags() {
    check("linear_algebra", &["hlo", "exported"]);
}

#[test]
fn reduced_forms_sparse_products_and_other_layouts_are_those_of_xla() {
    check("reduced_forms", &["hlo", "exported"]);
}

#[test]
fn a_collective_may_be_started_and_finished_apart() {
    check("asynchronous_collectives", &["mlir", "exported"]);
}

#[test]
fn every_reader_knows_the_small_types_and_their_constants() {
    check("small_types", ONE_OF_EACH_READER);
}

#[test]
fn random_bits_are_those_of_xla() {
    check("random_bits", &["hlo", "exported"]);
}

#[test]
fn approximate_top_k_is_exact() {
    check("approximate_top_k", ONE_OF_EACH_READER);
}

#[test]
fn a_data_parallel_training_step_matches_on_two_and_four_devices() {
    for devices in [2, 4] {
        let name = format!("training_step_{devices}");
        assert_eq!(compile(&read(&format!("{name}/program.mlir"))).unwrap().device_count(), devices);
        check(&name, ONE_OF_EACH_READER);
    }
}

#[test]
fn collectives_work_along_any_dimension_and_axis() {
    check("collectives", ONE_OF_EACH_READER);
}

#[test]
fn maps_may_nest() {
    check("nested_maps", ONE_OF_EACH_READER);
}

#[test]
fn the_outer_of_two_maps_may_sum() {
    check("sum_in_outer_map", ONE_OF_EACH_READER);
}

#[test]
fn hlo_that_xla_has_partitioned_is_refused() {
    assert_says(read("sum_in_outer_map/program.compiled.hlo"), &["compiled", "shards", "before `compile()`"]);
}

#[test]
fn partitions_that_replicate_everything_run_on_one_device() {
    check("replicated", ONE_OF_EACH_READER);
    assert_eq!(compile(&read("replicated/program.mlir")).unwrap().device_count(), 1);
}

#[test]
fn an_export_for_several_platforms_runs_the_branches_of_the_cpu() {
    check("several_platforms", &["export.mlir", "mlirbc", "exported"]);
    check("platforms_alike", &["exported"]);
    for form in ["export.mlir", "mlirbc"] {
        assert_says(read(&format!("platforms_alike/program.{form}")), &["several platforms", "serialize()"]);
    }
}

#[test]
fn an_export_for_another_platform_is_refused() {
    assert_says(read("other_platform/program.exported"), &["[tpu]", "platforms=[\"cpu\"]"]);
}

#[test]
fn unused_leaves_are_named_and_float0_is_a_predicate() {
    let signature = Program::parse(&read("unused_arguments/program.exported")).unwrap().signature();
    let expected = ["weights['bias']", "weights['layers'][0]", "weights['layers'][1]", "arg1['count']"];
    assert_eq!(names(signature.inputs())[..4], expected.map(Some));
    assert_eq!(signature.inputs()[4].shape(), &Shape::new(ElementType::Bool, &[3]).unwrap());
}

#[test]
fn unused_inputs_are_known_before_and_after_compiling() {
    let (program, mut saved) = (read("unused_arguments/program.exported"), Vec::new());
    compile(&program).unwrap().write_to(&mut saved).unwrap();
    for bytes in [program, saved] {
        assert_eq!(Program::parse(&bytes).unwrap().unused_inputs(), [0, 1, 3, 4]);
    }
}

#[test]
fn precisions_load_in_every_spelling() {
    check("precisions", &["mlir", "generic.mlir", "hlo", "exported"]);
    for form in ["mlir", "generic.mlir", "hlo", "exported"] {
        let program = Program::parse(&read(&format!("precisions/program.{form}"))).unwrap().to_string();
        assert!(program.contains("f64"), "a tolerance of one ulp needs a wider type, in {form}: {program}");
    }
}

#[test]
fn special_functions_load_in_every_spelling() {
    check("special_functions", ONE_OF_EACH_READER);
}

#[test]
fn automatic_partitioning_is_refused_by_name() {
    for form in ONE_OF_EACH_READER {
        let message = refusal(read(&format!("automatic_partitioning/program.{form}")));
        assert!(message.contains("automatic partitioning") && message.contains("shard_map"), "{form}: {message}");
    }
    let partly_manual =
        String::from_utf8(read("nested_maps/program.mlir")).unwrap().replace(r#"axes={"y"}"#, "axes={}");
    assert!(refusal(partly_manual).contains("no map covers the axis \"y\""));
}

#[test]
fn weights_that_the_text_leaves_out_are_reported_and_an_export_keeps_them() {
    let message = refusal(read("closed_over_weights/program.mlir"));
    assert!(
        message.contains("jax.const") && message.contains("f32[20,16]") && message.contains("jax.export"),
        "{message}"
    );
    assert_says(read("closed_over_weights/program.hlo"), &["`Arg_0` (f32[20,16])", "jax.export"]);
    check("closed_over_weights", &["exported"]);
}

#[test]
fn hlo_that_names_no_argument_or_is_not_from_jax_keeps_them_all() {
    let text = String::from_utf8(read("closed_over_weights/program.hlo")).unwrap();
    for ordinary in [text.replace("x.1", "Arg_9.1"), text.replace("HloModule jit_", "HloModule ")] {
        assert_eq!(compile(ordinary.as_bytes()).unwrap().signature().inputs().len(), 2);
    }
}

#[test]
fn the_bundled_example_matches_jax() {
    let executable = Executable::load(fixture("../../examples/policy.mlir")).unwrap();
    assert_eq!(names(executable.signature().inputs()), [Some("observation")]);
    assert_matches_jax("policy", &executable, "the example");
}

#[test]
fn a_serialised_export_takes_the_arguments_of_its_function() {
    let signature = Program::parse(&read("signature/program.exported")).unwrap().signature();
    assert_eq!(names(signature.inputs()), [Some("state['position']"), Some("state['speed']"), None, Some("key")]);
    assert_eq!(signature.inputs()[2].shape().to_string(), "i16[2,5]");
    assert_eq!(names(signature.outputs()), [Some("result['position']"), Some("result['word']")]);
    check("signature", &["exported"]);
}

#[test]
fn text_keeps_names_and_donations() {
    for form in ["debug.mlir", "hlo"] {
        let signature = Program::parse(&read(&format!("signature/program.{form}"))).unwrap().signature();
        assert_eq!(signature.inputs().len(), 3, "JAX drops the unused argument from {form}");
        assert_eq!(signature.inputs()[2].name(), Some("key"));
        assert!(signature.inputs()[0].is_donated() && !signature.inputs()[2].is_donated(), "{form}");
    }
}

#[test]
fn a_default_diffrax_solve_loads_with_warnings_and_matches() {
    check("ode_solve", &["mlir"]);
    assert!(!compile(&read("ode_solve/program.mlir")).unwrap().warnings().is_empty());
}

#[test]
fn a_print_is_refused_until_dropped_and_its_token_is_no_argument() {
    for form in ["debug.mlir", "hlo"] {
        let program = read(&format!("callbacks/program.{form}"));
        assert!(refusal(&program).contains("callback"));
        let executable =
            Program::parse(&program).unwrap().compile(&CompileOptions::new().drop_callbacks(true)).unwrap();
        assert_matches_jax("callbacks", &executable, form);
    }
}

#[test]
fn reaching_a_callback_gives_its_line_of_python() {
    let program = Program::parse(&read("callbacks/program.debug.mlir")).unwrap();
    let executable = program.compile(&CompileOptions::new().drop_callbacks(true)).unwrap();
    let input = thunkrt::tensor::Tensor::from_slice(&[2], &[200.0f32, 0.0]).unwrap();
    let message = run(&executable, &[input]).unwrap_err().to_string();
    assert!(message.contains("tests/fixtures/export.py:"), "{message}");
}

#[test]
fn line_endings_and_byte_order_marks_make_no_difference() {
    for form in ["debug.mlir", "hlo"] {
        let text = String::from_utf8(read(&format!("tour/program.{form}"))).unwrap();
        let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = Program::parse(text.as_bytes()).unwrap().to_string();
        for bytes in [windows.as_bytes(), &utf16] {
            assert_eq!(Program::parse(bytes).unwrap().to_string(), expected, "{form}");
        }
    }
}
