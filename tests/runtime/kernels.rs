//! Kernels and their arguments.

use std::sync::{Arc, Mutex};

use thunkrt::tensor::{Slice, Tensor};
use thunkrt::thunk::{self, Alignments, ArgumentKind, Buffer, FunctionLibrary, KernelArgument, KernelArguments};
use thunkrt::{ErrorKind, ExecutableBuilder, RunError};

use crate::support::*;

fn arguments(program: &ExecutableBuilder, operands: &[&Buffer], results: &[&Buffer]) -> KernelArguments {
    let [operands, results] = [operands, results].map(|buffers| buffers.iter().copied().cloned().collect::<Vec<_>>());
    KernelArguments::new(program.allocations(), Alignments::default(), &operands, &results).unwrap()
}

fn library() -> FunctionLibrary {
    let mut library = FunctionLibrary::new();
    library.add("double", |_, reads, mut writes| {
        let share = &reads.get::<f32>(0)?[writes.range(0)?];
        writes.get::<f32>(0)?.iter_mut().zip(share).for_each(|(y, x)| *y = x + x);
        Ok(())
    });
    library.add("double in place", |_, _, mut writes| {
        writes.get::<f32>(0)?.iter_mut().for_each(|x| *x += *x);
        Ok(())
    });
    // SAFETY: the tests give it two buffers of an `f32` for each workgroup, and each workgroup touches its own.
    unsafe {
        library.add_raw("raw double", |workgroup, arguments| {
            let [x, y] = [0, 1].map(|index| arguments.get(index).cast::<f32>().add(workgroup.id()[0]));
            *y = *x + *x;
            Ok(())
        });
    }
    library
}

#[test]
fn four_workgroups_double_four_elements_also_in_place() {
    for (name, in_place) in [("double", false), ("double in place", true), ("raw double", false), ("raw double", true)]
    {
        let (mut program, vector) = (builder(), shape::<f32>(&[4]));
        let x = if in_place { program.in_place("x", vector.clone()) } else { program.input("x", vector.clone()) };
        let y = if in_place { x.clone() } else { program.output("y", vector) };
        let kernel = thunk::kernel(&library(), name, arguments(&program, &[&x], &[&y]), [4, 1, 1]);
        let runner = run(program, kernel, &[tensor(&[4], &[1_f32, 2., 3., 4.])]);
        assert_eq!(runner.output::<f32>(0).unwrap(), [2., 4., 6., 8.], "{name}");
    }
}

#[test]
fn an_operand_that_is_also_a_result_has_only_the_mutable_view() {
    let mut program = builder();
    let x = program.in_place("x", shape::<f32>(&[4]));
    let kernel = thunk::kernel(&library(), "double", arguments(&program, &[&x], &[&x]), [4, 1, 1]).unwrap();
    refused(runner(program, only(kernel), 2).run(), "read 0 is also written");
}

fn visit(counts: [usize; 3], threads: usize, fails_at: usize) -> (Vec<[usize; 3]>, Result<(), RunError>) {
    let (seen, mut library, program) = (Arc::new(Mutex::new(Vec::new())), FunctionLibrary::new(), builder());
    let log = seen.clone();
    library.add("visit", move |workgroup, _, _| {
        assert_eq!(workgroup.counts(), counts);
        log.lock().unwrap().push(workgroup.id());
        if workgroup.index() == fails_at { Err(RunError::new("the kernel failed")) } else { Ok(()) }
    });
    let kernel = thunk::kernel(&library, "visit", arguments(&program, &[], &[]), counts).unwrap();
    let result = runner(program, only(kernel), threads).run();
    (seen.lock().unwrap().clone(), result)
}

#[test]
fn every_workgroup_of_a_grid_is_called_once() {
    for threads in [1, 3] {
        let (mut seen, result) = visit([4, 4, 4], threads, usize::MAX);
        result.unwrap();
        seen.sort_unstable();
        assert_eq!(seen, (0..64).map(|index| [index / 16, index / 4 % 4, index % 4]).collect::<Vec<_>>());
        assert!(visit([5, 1, 1], threads, usize::MAX).0.iter().all(|id| id[1..] == [0, 0]));
        assert!(visit([4, 0, 4], threads, usize::MAX).0.is_empty());
    }
}

#[test]
fn on_one_thread_x_counts_fastest_and_the_first_error_stops_the_rest() {
    let (seen, result) = visit([2, 2, 2], 1, 4);
    assert_eq!(seen, [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1]]);
    refused(result, "op: the kernel failed");
}

#[test]
fn kernels_are_checked_when_built() {
    let mut program = builder();
    let t = program.temporary(shape::<f32>(&[8]));
    let kernel = |name, operand: &Buffer, result: &Buffer| {
        thunk::kernel(&library(), name, arguments(&program, &[operand], &[result]), [1, 1, 1])
    };
    assert_eq!(refused(kernel("missing", &t, &t), "no kernel `missing`").kind(), ErrorKind::NotFound);
    refused(kernel("double", &t, &t).unwrap().min_alignment(3), "power of two, not 3");
    refused(thunk::kernel(&library(), "double", arguments(&program, &[], &[]), [usize::MAX, 2, 1]), "too large");

    let (front, shifted) = (t.elements(0..4).unwrap(), t.elements(1..5).unwrap());
    let partial = kernel("double", &front, &shifted).unwrap();
    let misaligned = kernel("raw double", &front, &shifted).unwrap().min_alignment(16).unwrap();
    for (kernel, problem) in
        [(partial, "read 0 overlaps write 0"), (misaligned, "offset 4 of allocation 0 is not aligned to 16")]
    {
        let mut program = builder();
        program.temporary(shape::<f32>(&[8]));
        refused(program.build(only(kernel)), problem);
    }
}

#[test]
fn a_slice_that_is_less_aligned_than_a_kernel_needs_is_copied() {
    let (mut program, mut library) = (builder(), FunctionLibrary::new());
    let (x, y) = (program.input("x", shape::<f32>(&[4])), program.output("y", shape::<f32>(&[4])));
    library.add("aligned", |_, reads, mut writes| {
        let (x, y) = (reads.get::<f32>(0)?, writes.get::<f32>(0)?);
        assert_eq!((x.as_ptr().addr() % 64, y.as_ptr().addr() % 64), (0, 0));
        y.copy_from_slice(x);
        Ok(())
    });
    let kernel = thunk::kernel(&library, "aligned", arguments(&program, &[&x], &[&y]), [1, 1, 1]).unwrap();
    let mut runner = runner(program, only(kernel.min_alignment(64).unwrap()), 1);
    let (source, mut target) = (tensor(&[5], &[0_f32, 1., 2., 3., 4.]), tensor(&[5], &[0_f32; 5]));
    let binding = runner.bind().input(0, &source.elements::<f32>().unwrap()[1..]).unwrap();
    binding.output(0, &mut target.elements_mut::<f32>().unwrap()[1..]).unwrap().run().unwrap();
    assert_eq!(source, target);
}

#[test]
fn unmanaged_arguments_last_from_run_to_run() {
    let (mut program, mut library) = (builder(), FunctionLibrary::new());
    let y = program.output("y", shape::<i32>(&[]));
    // SAFETY: it gets one workgroup and two `i32`, both written.
    unsafe {
        library.add_raw("count", |_, arguments| {
            let [y, count] = [0, 1].map(|index| arguments.get(index).cast::<i32>());
            *count += 1;
            *y = *count;
            Ok(())
        });
    }
    let all = arguments(&program, &[], &[&y]).with_unmanaged(&[shape::<i32>(&[])]).unwrap();
    refused(thunk::kernel(&self::library(), "double", all.clone(), [1; 3]), "cannot take unmanaged");
    let kernel = || thunk::kernel(&library, "count", all.clone(), [1; 3]).unwrap();
    refused(kernel().unmanaged_values(Vec::new()), "need values of [i32[]]");
    let mut runner = run(program, kernel().unmanaged_values(vec![tensor(&[], &[40])]), &[]);
    runner.run().unwrap();
    assert_eq!(runner.output::<i32>(0).unwrap(), [42]);
}

/// Parameters `p` and `q`, a constant `c`, and temporaries `t` and `u`, aligned as XLA's tests align them.
struct Table {
    program: ExecutableBuilder,
    buffers: [Buffer; 5],
}

impl Table {
    fn new() -> Self {
        let (mut program, vector) = (builder(), shape::<f32>(&[8]));
        let [p, q] = ["p", "q"].map(|name| program.input(name, vector.clone()));
        let c = program.constant(Tensor::zeros(vector.clone()).unwrap());
        let [t, u] = [(); 2].map(|()| program.temporary(vector.clone()));
        Self { program, buffers: [p, q, c, t, u] }
    }

    fn of(&self, operands: &[Buffer], results: &[Buffer]) -> KernelArguments {
        KernelArguments::new(self.program.allocations(), Alignments::new(16, 64, 256).unwrap(), operands, results)
            .unwrap()
    }

    fn named(&self, names: &str) -> Vec<Buffer> {
        names.chars().map(|name| self.buffers["pqctu".find(name).unwrap()].clone()).collect()
    }

    fn arguments(&self, operands: &str, results: &str) -> KernelArguments {
        self.of(&self.named(operands), &self.named(results))
    }
}

/// Each argument as `alignment/flags/slice index`, where the flags are `w` for written and `a` for aliased.
fn summary(arguments: &KernelArguments) -> String {
    let describe = |argument: &KernelArgument| {
        let flags = [(argument.written(), "w"), (argument.aliased(), "a")].map(|(on, flag)| if on { flag } else { "" });
        let index = argument.slice_index().map_or("-".to_owned(), |index| index.to_string());
        format!("{}/{}/{index}", argument.alignment(), flags.concat())
    };
    arguments.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn arguments_are_operands_then_results_with_repeated_slices_numbered_once() {
    let table = Table::new();
    assert_eq!(summary(&table.arguments("pq", "t")), "16//0 16//1 256/w/2");
    assert_eq!(summary(&table.arguments("pp", "t")), "16//0 16//0 256/w/1");
    assert_eq!(summary(&table.arguments("tc", "t")), "256/w/0 64//1 256/w/0");
}

#[test]
fn both_sides_of_an_overlap_are_aliased_and_an_offset_lowers_the_alignment() {
    let table = Table::new();
    let (t, inner) = (table.named("t"), table.named("t")[0].elements(2..6).unwrap());
    assert_eq!(summary(&table.of(&t, std::slice::from_ref(&inner))), "256/a/0 8/wa/1");
    assert_eq!(summary(&table.of(&[t[0].clone(), inner], &table.named("u"))), "256//0 8//1 256/w/2");
}

#[test]
fn unmanaged_arguments_come_last_in_every_view() {
    let (table, shapes) = (Table::new(), [shape::<i32>(&[]), shape::<f32>(&[24])]);
    let arguments = table.arguments("p", "t").with_unmanaged(&shapes).unwrap();
    assert_eq!(summary(&arguments), "16//0 256/w/1 0/wa/- 1/wa/-");
    let slices = [Some(Slice::new(0, 0, 32)), Some(Slice::new(3, 0, 32)), None, None];
    assert_eq!(arguments.slices().collect::<Vec<_>>(), slices);
    assert!(arguments.shapes().skip(2).eq(&shapes));
    assert_eq!(arguments.output_flags().collect::<Vec<_>>(), [false, true, true, true]);
    let (managed, unmanaged) = (ArgumentKind::Managed, ArgumentKind::Unmanaged);
    assert_eq!(arguments.kinds().collect::<Vec<_>>(), [managed, managed, unmanaged, unmanaged]);
    refused(arguments.interleaved(&[0]), "unmanaged");
    refused(table.arguments("p", "t").interleaved(&[0]).unwrap().with_unmanaged(&shapes), "interleaved");
}

#[test]
fn results_are_interleaved_at_their_positions() {
    let table = Table::new();
    let mixed = table.arguments("pq", "tu").interleaved(&[1, 3]).unwrap();
    assert_eq!(summary(&mixed), "16//0 256/w/1 16//2 256/w/3");
    assert!(mixed.slices().eq(table.named("ptqu").iter().map(|buffer| Some(buffer.slice()))));
    assert_eq!(summary(&table.arguments("p", "t").interleaved(&[0]).unwrap()), "256/w/0 16//1");
    assert_eq!(table.arguments("p", "t").interleaved(&[]).unwrap(), table.arguments("p", "t"));

    refused(table.arguments("pq", "t").interleaved(&[5]), "position 5 is out of range for 3");
    for positions in [&[1, 3][..], &[1, 5, 3], &[1, 1, 3], &[0, 1, 2, 3]] {
        refused(table.arguments("pqc", "tut").interleaved(positions), "3 results need as many ascending positions");
    }
}

#[test]
fn arguments_must_lie_in_their_allocations() {
    let table = Table::new();
    let outside = |slice| {
        let buffer = Buffer::new(slice, shape::<f32>(&[8])).unwrap();
        KernelArguments::new(table.program.allocations(), Alignments::default(), &[buffer], &[])
    };
    refused(outside(Slice::new(9, 0, 32)), "no allocation 9");
    refused(outside(Slice::new(0, 4, 32)), "overrun allocation 0");
    refused(Alignments::new(16, 3, 64), "power of two");
}
