//! What the passes make of families of programs. A single program belongs in `tests/passes`, as a text file.

mod growth;

use super::{PHASES, Program};
use crate::plan::{Expr, LoopTest, Plan, SortOrder, Step, StoreMode, Work};
use crate::tensor::{AllocationKind, BinaryOp};

/// The text of a function that is given from its parameter list on. `T<…>` stands for `tensor<…>`, and `$` for `stablehlo.`.
fn spelled_out(function: &str) -> String {
    format!("func.func @main{}", function.replace("T<", "tensor<").replace('$', "stablehlo."))
}

fn compile(function: &str) -> Plan {
    let text = spelled_out(function);
    let program = Program::Module(crate::import::import(text.as_bytes(), &Default::default()).unwrap());
    let options = crate::CompileOptions::new().for_passes(Vec::new(), crate::Limits::new());
    let program = PHASES.iter().try_fold(program, |program, phase| (phase.run)(program, &options));
    program.unwrap().into_compiled().unwrap().plan
}

#[test]
fn a_plan_that_is_not_safe_to_run_is_an_error() {
    let mut plan = compile("(%x: T<64xf32>) -> T<64xf32> { %y = $negate %x : T<64xf32> return %y : T<64xf32> }");
    let result = plan.signature.results[0].allocation;
    plan.allocations[result] = crate::tensor::Allocation::new(4, AllocationKind::Result);
    let broken = Program::Plan(super::Compiled { plan, warnings: Vec::new() });
    let options = crate::CompileOptions::new().for_passes(Vec::new(), crate::Limits::new());
    let Err(problems) = (PHASES.last().unwrap().run)(broken, &options) else { panic!("it was accepted") };
    assert!(problems[0].message.starts_with("the compiled plan is not safe to run"), "{problems:?}");
}

/// Every step, nested ones included.
fn all(steps: &[Step]) -> Vec<&Work> {
    let nested = |step| [step].into_iter().chain(Work::sequences(step).into_iter().flat_map(all));
    steps.iter().map(|step| &step.work).flat_map(nested).collect()
}

fn count(steps: &[Step], wanted: BinaryOp) -> usize {
    let nodes = all(steps).into_iter().flat_map(Work::nests).flat_map(|(nest, _)| &nest.nodes);
    nodes.filter(|node| matches!(node.expr, Expr::Binary(op, ..) if op == wanted)).count()
}

fn only_loop(plan: &Plan) -> &crate::plan::While {
    let mut loops = all(&plan.steps)
        .into_iter()
        .filter_map(|work| if let Work::While(repeat) = work { Some(repeat) } else { None });
    let only = loops.next().unwrap();
    assert!(loops.next().is_none());
    only
}

fn arena_bytes(plan: &Plan) -> usize {
    let temporary = plan.allocations.iter().filter(|allocation| matches!(allocation.kind(), AllocationKind::Temporary));
    temporary.map(|allocation| allocation.size()).sum()
}

/// A loop of 100 trips over `%x`, a vector of 100,000, with the counter `%i`. The body defines `%next`.
fn long_loop(body: &str) -> Plan {
    compile(&format!(
        "(%start: T<100000xf32>, %a: T<f32>, %p: T<i1>) -> T<100000xf32> {{
          %zero = $constant dense<0> : T<i32>
          %one = $constant dense<1> : T<i32>
          %end = $constant dense<100> : T<i32>
          %r:2 = $while(%i = %zero, %x = %start) : T<i32>, T<100000xf32> cond {{
            %more = $compare LT, %i, %end : (T<i32>, T<i32>) -> T<i1>
            $return %more : T<i1>
          }} do {{
            %j = $add %i, %one : T<i32>
            {body}
            $return %j, %next : T<i32>, T<100000xf32>
          }}
          return %r#1 : T<100000xf32>
        }}"
    ))
}

fn assert_trips_are_cheap(plan: &Plan) {
    for work in all(&only_loop(plan).body) {
        let touched = work
            .nests()
            .map(|(nest, _)| nest.points())
            .chain(work.views().iter().map(|(view, _)| view.shape.len()))
            .max();
        assert!(touched.unwrap_or(0) <= 8, "{plan}");
    }
    assert!(arena_bytes(plan) < 1024, "{plan}");
}

/// A scan of `trips` rows of one number. The body makes the state `%t` and the output `%y` from `%s` and `%x`.
fn scan(trips: usize, body: &str) -> Plan {
    compile(&format!(
        "(%xs: T<{trips}xf32>, %start: T<1xf32>) -> T<{trips}xf32> {{
          %zero = $constant dense<0> : T<i32>
          %one = $constant dense<1> : T<i32>
          %end = $constant dense<{trips}> : T<i32>
          %none = $constant dense<0.0> : T<{trips}xf32>
          %r:3 = $while(%i = %zero, %s = %start, %ys = %none) : T<i32>, T<1xf32>, T<{trips}xf32> cond {{
            %more = $compare LT, %i, %end : (T<i32>, T<i32>) -> T<i1>
            $return %more : T<i1>
          }} do {{
            %j = $add %i, %one : T<i32>
            %x = $dynamic_slice %xs, %i, sizes = [1] : (T<{trips}xf32>, T<i32>) -> T<1xf32>
            {body}
            %zs = $dynamic_update_slice %ys, %y, %i : (T<{trips}xf32>, T<1xf32>, T<i32>) -> T<{trips}xf32>
            $return %j, %t, %zs : T<i32>, T<1xf32>, T<{trips}xf32>
          }}
          return %r#2 : T<{trips}xf32>
        }}"
    ))
}

#[test]
fn a_scan_computes_in_vectors_what_no_later_trip_waits_for() {
    let body = "%early = $power %x, %x : T<1xf32>
        %t = $remainder %early, %s : T<1xf32>
        %y = $atan2 %t, %x : T<1xf32>";
    for trips in [200, 1000, 1_000_000] {
        let plan = scan(trips, body);
        let widths = |wanted| -> Vec<usize> {
            let nests = all(&plan.steps).into_iter().flat_map(Work::nests).map(|(nest, _)| nest);
            let computes = |node: &crate::plan::Node| matches!(node.expr, Expr::Binary(op, ..) if op == wanted);
            nests.filter(|nest| nest.nodes.iter().any(computes)).map(|nest| nest.points()).collect()
        };
        let [early, serial, late] = [BinaryOp::Power, BinaryOp::Remainder, BinaryOp::Atan2].map(widths);
        assert!(matches!((&early[..], &serial[..], &late[..]), ([200..=256], [1], [200..=256])), "{plan}");
        assert!(arena_bytes(&plan) < 4096, "{plan}");
    }
    only_loop(&scan(1000, "%t = $add %x, %s : T<1xf32>\n%y = $multiply %t, %x : T<1xf32>"));
}

#[test]
fn distributing_nested_loops_does_not_multiply_their_code() {
    // A prime number of trips leaves some over, for a copy of the body.
    let levels = 20;
    let nested = (0..levels).fold("%y0 = $negate %s0 : T<f32>".to_owned(), |inner, n| {
        let outer = n + 1;
        format!(
            "%r{n}:2 = $while(%i{n} = %zero, %s{n} = %s{outer}) : T<i32>, T<f32> cond {{
              %more{n} = $compare LT, %i{n}, %end : (T<i32>, T<i32>) -> T<i1>
              $return %more{n} : T<i1>
            }} do {{
              {inner}
              %j{n} = $add %i{n}, %one : T<i32>
              %x{n} = $convert %i{n} : (T<i32>) -> T<f32>
              %e{n} = $atan2 %x{n}, %s{levels} : T<f32>
              %t{n} = $add %y{n}, %e{n} : T<f32>
              $return %j{n}, %t{n} : T<i32>, T<f32>
            }}
            %y{outer} = $negate %r{n}#1 : T<f32>"
        )
    });
    let plan = compile(&format!(
        "(%s{levels}: T<f32>) -> T<f32> {{
          %zero = $constant dense<0> : T<i32>
          %one = $constant dense<1> : T<i32>
          %end = $constant dense<307> : T<i32>
          {nested}
          return %y{levels} : T<f32>
        }}"
    ));
    assert!((levels + 1..2 * levels).contains(&count(&plan.steps, BinaryOp::Atan2)), "{plan}");
}

#[test]
fn reading_the_old_state_after_an_update_copies_nothing() {
    assert_trips_are_cheap(&long_loop(
        "%u = $reshape %a : (T<f32>) -> T<1xf32>
        %first = $dynamic_update_slice %x, %u, %i : (T<100000xf32>, T<1xf32>, T<i32>) -> T<100000xf32>
        %old = $dynamic_slice %x, %j, sizes = [1] : (T<100000xf32>, T<i32>) -> T<1xf32>
        %next = $dynamic_update_slice %first, %old, %zero : (T<100000xf32>, T<1xf32>, T<i32>) -> T<100000xf32>",
    ));
}

#[test]
fn a_counted_loop_is_one_region_without_its_invariants() {
    let plan = long_loop(
        "%k = $divide %a, %a : T<f32>
         %u = $reshape %k : (T<f32>) -> T<1xf32>
         %next = $dynamic_update_slice %x, %u, %i : (T<100000xf32>, T<1xf32>, T<i32>) -> T<100000xf32>",
    );
    assert!(matches!(only_loop(&plan).test, LoopTest::Counted { trips: 100, .. }));
    assert!(plan.steps.iter().all(|step| !matches!(step.work, Work::While(_))), "{plan}");
    assert_eq!([count(&plan.steps, BinaryOp::Divide), count(&only_loop(&plan).body, BinaryOp::Divide)], [1, 0]);
    assert_trips_are_cheap(&plan);
}

#[test]
fn an_update_that_overlaps_its_source_costs_its_slice() {
    assert_trips_are_cheap(&long_loop(
        "%u = $dynamic_slice %x, %i, sizes = [8] : (T<100000xf32>, T<i32>) -> T<8xf32>
         %next = $dynamic_update_slice %x, %u, %j : (T<100000xf32>, T<8xf32>, T<i32>) -> T<100000xf32>",
    ));
}

#[test]
fn swapping_two_elements_costs_two_elements() {
    assert_trips_are_cheap(&long_loop(
        "%first = $dynamic_slice %x, %i, sizes = [1] : (T<100000xf32>, T<i32>) -> T<1xf32>
         %second = $dynamic_slice %x, %j, sizes = [1] : (T<100000xf32>, T<i32>) -> T<1xf32>
         %half = $dynamic_update_slice %x, %second, %i : (T<100000xf32>, T<1xf32>, T<i32>) -> T<100000xf32>
         %next = $dynamic_update_slice %half, %first, %j : (T<100000xf32>, T<1xf32>, T<i32>) -> T<100000xf32>",
    ));
}

#[test]
fn an_update_in_a_branch_costs_its_slice() {
    assert_trips_are_cheap(&long_loop(
        r#"%next = "$if"(%p) ({
             %u = $broadcast_in_dim %a, dims = [] : (T<f32>) -> T<4xf32>
             %new = $dynamic_update_slice %x, %u, %i : (T<100000xf32>, T<4xf32>, T<i32>) -> T<100000xf32>
             $return %new : T<100000xf32>
           }, {
             $return %x : T<100000xf32>
           }) : (T<i1>) -> T<100000xf32>"#,
    ));
}

#[test]
fn element_wise_state_is_updated_where_it_lies() {
    let plan = long_loop("%next = $multiply %x, %x : T<100000xf32>");
    assert!(all(&only_loop(&plan).body).iter().all(|work| !matches!(work, Work::Copy { .. })), "{plan}");
    assert!(arena_bytes(&plan) < 1024, "{plan}");
}

#[test]
fn a_loop_that_updates_little_of_its_state_is_not_cut_into_pieces() {
    let loops = |rows: usize| {
        let (state, row) = (format!("T<{rows}x4096xf32>"), "T<1x4096xf32>");
        let plan = compile(&format!(
            "(%start: {state}) -> {state} {{
              %zero = $constant dense<0> : T<i32>
              %one = $constant dense<1> : T<i32>
              %end = $constant dense<500> : T<i32>
              %r:2 = $while(%i = %zero, %x = %start) : T<i32>, {state} cond {{
                %more = $compare LT, %i, %end : (T<i32>, T<i32>) -> T<i1>
                $return %more : T<i1>
              }} do {{
                %j = $add %i, %one : T<i32>
                %old = $dynamic_slice %x, %i, %zero, sizes = [1, 4096] : ({state}, T<i32>, T<i32>) -> {row}
                %new = $multiply %old, %old : {row}
                %next = $dynamic_update_slice %x, %new, %j, %zero : ({state}, {row}, T<i32>, T<i32>) -> {state}
                $return %j, %next : T<i32>, {state}
              }}
              return %r#1 : {state}
            }}"
        ));
        all(&plan.steps).into_iter().filter(|work| matches!(work, Work::While(_))).count()
    };
    assert_eq!([loops(4), loops(10_000)], [4, 1]);
}

#[test]
fn state_that_cannot_be_overwritten_alternates_between_two_buffers() {
    let plan = long_loop("%next = $reverse %x, dims = [0] : T<100000xf32>");
    assert!(matches!(only_loop(&plan).test, LoopTest::Counted { trips: 50, .. }), "{plan}");
    assert!(all(&only_loop(&plan).body).iter().all(|work| !matches!(work, Work::Copy { .. })), "{plan}");
}

#[test]
fn argmax_becomes_two_plain_reductions() {
    let plan = compile(
        "(%x: T<3x500xf32>) -> T<3xi32> {
          %at = $iota dim = 1 : T<3x500xi32>
          %low = $constant dense<0xFF800000> : T<f32>
          %zero = $constant dense<0> : T<i32>
          %r:2 = $reduce(%x init: %low), (%at init: %zero) across dimensions = [1]
              : (T<3x500xf32>, T<3x500xi32>, T<f32>, T<i32>) -> (T<3xf32>, T<3xi32>)
            reducer(%a: T<f32>, %b: T<f32>) (%i: T<i32>, %j: T<i32>) {
              %better = $compare GT, %a, %b : (T<f32>, T<f32>) -> T<i1>
              %nan = $compare NE, %a, %a : (T<f32>, T<f32>) -> T<i1>
              %keeps = $or %better, %nan : T<i1>
              %ties = $compare EQ, %a, %b : (T<f32>, T<f32>) -> T<i1>
              %earlier = $compare LT, %i, %j : (T<i32>, T<i32>) -> T<i1>
              %wins = $and %ties, %earlier : T<i1>
              %stays = $or %keeps, %wins : T<i1>
              %value = $select %keeps, %a, %b : T<i1>, T<f32>
              %position = $select %stays, %i, %j : T<i1>, T<i32>
              $return %value, %position : T<f32>, T<i32>
            }
          return %r#1 : T<3xi32>
        }",
    );
    let stores = all(&plan.steps).into_iter().flat_map(Work::nests).flat_map(|(nest, _)| &nest.stores);
    let reductions = stores.map(|store| if let StoreMode::Reduce { op, .. } = store.mode { Some(op) } else { None });
    assert!(reductions.eq([Some(BinaryOp::Maximum), Some(BinaryOp::Minimum)]), "{plan}");

    let mut rows = [[0.0, 7.0, 7.0], [f32::NEG_INFINITY; 3], [9.0, f32::NAN, f32::NAN]].map(|[rest, a, b]| {
        let mut row = vec![rest; 500];
        (row[123], row[456]) = (a, b);
        row
    });
    rows[2][5] = f32::INFINITY;
    assert_eq!(run_with(plan, &rows.concat()), [123, 0, 123]);
}

#[test]
fn a_lexicographic_comparator_becomes_a_sort_for_each_key() {
    let plan = compile(
        r#"(%x: T<6xf32>) -> T<6xi32> {
          %major = $constant dense<[1, 0, 1, 0, 1, 0]> : T<6xi32>
          %at = $iota dim = 0 : T<6xi32>
          %r:3 = "$sort"(%major, %x, %at) <{dimension = 0 : i64, is_stable = true}> ({
          ^bb0(%a: T<i32>, %b: T<i32>, %c: T<f32>, %d: T<f32>, %i: T<i32>, %j: T<i32>):
            %less = $compare LT, %a, %b : (T<i32>, T<i32>) -> T<i1>
            %same = $compare EQ, %a, %b : (T<i32>, T<i32>) -> T<i1>
            %then = $compare GT, %c, %d : (T<f32>, T<f32>) -> T<i1>
            %tied = $and %same, %then : T<i1>
            %first = $or %less, %tied : T<i1>
            $return %first : T<i1>
          }) : (T<6xi32>, T<6xf32>, T<6xi32>) -> (T<6xi32>, T<6xf32>, T<6xi32>)
          return %r#2 : T<6xi32>
        }"#,
    );
    let orders = all(&plan.steps)
        .into_iter()
        .filter_map(|work| if let Work::Sort(sort) = work { Some(&sort.order) } else { None });
    assert!(orders.eq(&[true, false].map(|descending| SortOrder::Key { descending })), "{plan}");
    assert_eq!(run_with(plan, &[1.0, -0.0, 3.0, 0.0, 2.0, 5.0]), [5, 1, 3, 2, 4, 0]);
}

/// The result of a plan with one `f32` argument.
fn run_with(mut plan: Plan, argument: &[f32]) -> Vec<i32> {
    let tensor = std::sync::Arc::new(crate::tensor::Tensor::from_slice(&[argument.len()], argument).unwrap());
    let allocation = &mut plan.allocations[plan.signature.parameters[0].allocation];
    *allocation = crate::tensor::Allocation::new(allocation.size(), AllocationKind::Constant(tensor));
    plan.steps = plan
        .steps
        .into_iter()
        .flat_map(|step| if let Work::Region(region) = step.work { region.steps } else { vec![step] })
        .collect();
    crate::codegen::run_once(&plan, u64::MAX, &crate::Limits::new()).unwrap().unwrap()[0].elements().unwrap().to_vec()
}

/// `branches` independent chains of six products each.
fn chains_of_products(branches: usize) -> Plan {
    let matrix = "T<64x64xf32>";
    let (mut parameters, mut body, mut results) = (Vec::new(), String::new(), Vec::new());
    for branch in 0..branches {
        parameters.push(format!("%v{branch}_0: {matrix}"));
        for layer in 0..6 {
            let (input, next) = (format!("%v{branch}_{layer}"), layer + 1);
            body += &format!("%v{branch}_{next} = $dot {input}, {input} : ({matrix}, {matrix}) -> {matrix}\n");
        }
        results.push(format!("%v{branch}_6"));
    }
    let types = vec![matrix; branches].join(", ");
    compile(&format!("({}) -> ({types}) {{ {body} return {} : {types} }}", parameters.join(", "), results.join(", ")))
}

#[test]
fn a_chain_reuses_its_memory() {
    assert_eq!(arena_bytes(&chains_of_products(1)), 2 * 64 * 64 * 4);
}

#[test]
fn reuse_does_not_tie_heavy_branches_together() {
    let plan = chains_of_products(3);
    assert_eq!(arena_bytes(&plan), 3 * 2 * 64 * 64 * 4);
    let slices = |steps: &[Step]| {
        let mut slices = Vec::new();
        steps
            .iter()
            .for_each(|step| step.work.for_each_use(&mut |used| slices.push(plan.buffers[used.buffer.index()])));
        slices
    };
    let branches: Vec<_> = plan.steps.chunks(6).map(slices).collect();
    for (first, second) in [(0, 1), (0, 2), (1, 2)] {
        assert!(branches[first].iter().all(|a| branches[second].iter().all(|b| !a.overlaps(*b))), "{plan}");
    }
}

#[test]
fn independent_functions_of_scalars_become_one_vector_for_each_layer() {
    let widths = |scalars: usize| {
        let each =
            |text: &dyn Fn(usize) -> String, separator| (0..scalars).map(text).collect::<Vec<_>>().join(separator);
        let types = each(&|_| "T<f32>".to_owned(), ", ");
        let plan = compile(&format!(
            "({}) -> ({types}) {{ {} return {} : {types} }}",
            each(&|n| format!("%x{n}: T<f32>"), ", "),
            each(&|n| format!("%y{n} = $tanh %x{n} : T<f32>\n%z{n} = $tanh %y{n} : T<f32>\n"), ""),
            each(&|n| format!("%z{n}"), ", "),
        ));
        let nests = all(&plan.steps).into_iter().flat_map(Work::nests);
        let calls =
            nests.flat_map(|(nest, _)| nest.nodes.iter().map(|node| (node.expr.is_maths_function(), nest.points())));
        calls.filter_map(|(is_call, points)| is_call.then_some(points)).collect::<Vec<_>>()
    };
    assert_eq!(widths(20), [20, 20]);
    assert_eq!(widths(3), [1; 6]);
}
