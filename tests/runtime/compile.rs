//! Platforms, topologies, the registry and phases.

use std::sync::Arc;

use thunkrt::compile::{
    self, Compiler, ComputationBuilder, CpuTopology, DeviceDescription, PhaseCompiler, Platform, Topology,
};
use thunkrt::{CompileOptions, Error, ErrorKind, Executable, Pool, Program};

use crate::programs::{AFFINE, apply};
use crate::support::*;

struct Elsewhere(&'static str);

impl Topology for Elsewhere {
    fn platform(&self) -> Platform {
        Platform::new(self.0, "1.0")
    }

    fn devices(&self) -> Vec<DeviceDescription> {
        vec![DeviceDescription::new(0, 0, "abacus")]
    }
}

struct Refusing;

impl Compiler for Refusing {
    fn compile(
        &self,
        _: Program,
        _: &dyn Topology,
        _: &CompileOptions,
        pool: Option<&Pool>,
    ) -> Result<Executable, Error> {
        Err(Error::new(ErrorKind::Unavailable, format!("no, on {:?} threads", pool.map(Pool::threads))))
    }
}

fn affine() -> Program {
    Program::parse(AFFINE.as_bytes()).unwrap()
}

/// Our pipeline, behind a phase that reads a language whose programs are one number to scale by.
fn scaling_compiler() -> PhaseCompiler {
    let is_scale = |program: &Program| match program.format() {
        "scale" => Ok(()),
        other => Err(Error::new(ErrorKind::Argument, format!("expected a scale, found a {other}"))),
    };
    let expand = |program: Program, _: &CompileOptions| {
        let factor = String::from_utf8_lossy(program.contents().unwrap_or_default()).parse().unwrap();
        let mut builder = ComputationBuilder::new("scale");
        let x = builder.input("x", shape::<f32>(&[2]));
        let factors = builder.constant(tensor::<f32>(&[2], &[factor; 2]));
        let y = builder.multiply(x, factors);
        builder.build(&[("y", y)]).map(Program::from)
    };
    let mut compiler = PhaseCompiler::standard();
    compiler.register_before("inline", "expand", is_scale, expand).unwrap();
    compiler
}

#[test]
fn a_second_compiler_with_a_phase_of_its_own_stops_anywhere_and_resumes_from_bytes() {
    let (compiler, options) = (Arc::new(scaling_compiler()), CompileOptions::new());
    compile::register("abacus", compiler.clone()).unwrap();
    let names = compiler.phase_names();
    assert_eq!(names[..2], ["expand", "inline"]);
    for stop in 0..=names.len() {
        let partial = compiler.run(Program::in_format("scale", "2.5"), &names[..stop], &options).unwrap();
        let resumed = Program::parse(&partial.to_bytes().unwrap()).unwrap();
        assert_eq!((resumed.phases(), resumed.format()), (partial.phases(), partial.format()));
        assert_eq!(resumed.phases(), &names[..stop]);
        assert_eq!(resumed.to_string(), partial.to_string());
        assert_eq!(apply(&compile::compile(resumed, &Elsewhere("abacus"), &options, None).unwrap()), [5., 7.5]);
    }
    refused(compile::compile(affine(), &Elsewhere("abacus"), &options, None), "expected a scale, found a module");
    refused(Program::in_format("scale", "2").compile(&options), "cannot read the format `scale`");
}

#[test]
fn a_partial_program_remembers_what_was_frozen() {
    let freeze = |value| CompileOptions::new().freeze("w", tensor::<f32>(&[2], &[value; 2]));
    let inlined = |options| PhaseCompiler::standard().run(affine(), &["inline"], &options).unwrap().to_bytes().unwrap();
    let resume = |bytes: &[u8], options| Program::parse(bytes)?.compile(&options);
    assert_eq!(apply(&resume(&inlined(freeze(10.)), CompileOptions::new()).unwrap()), [21., 31.]);
    assert_eq!(apply(&resume(&inlined(CompileOptions::new()), freeze(10.)).unwrap()), [21., 31.]);
    refused(resume(&inlined(freeze(10.)), freeze(20.)), "already frozen to another value");

    let mut bytes = inlined(freeze(10.));
    refused(Program::parse(&bytes[..bytes.len() - 1]), "truncated or damaged");
    bytes[20] ^= 1;
    refused(Program::parse(&bytes), "truncated or damaged");
}

#[test]
fn phases_are_named_ordered_and_validated() {
    let (mut compiler, options) = (PhaseCompiler::standard(), CompileOptions::new());
    let mut register = |name| compiler.register(name, |_| Ok(()), |program, _| Ok(program)).map(drop);
    register("last").unwrap();
    assert_eq!(refused(register("last"), "already a phase").kind(), ErrorKind::AlreadyExists);
    assert_eq!(refused(register(""), "needs a name").kind(), ErrorKind::Argument);
    assert_eq!(compiler.phase_names().last(), Some(&"last"));

    let run = |phases: &[&str]| compiler.run(affine(), phases, &options);
    assert_eq!(run(&[]).unwrap().to_string(), affine().to_string());
    let request = ["last", "inline", "simplify", "simplify", "last", "lower"];
    assert_eq!(run(&request).unwrap().phases(), request);
    assert_eq!(refused(run(&["inline", "polish"]), "no phase `polish`").kind(), ErrorKind::NotFound);
    refused(run(&["lower"]), "needs the phase `inline` first");
    refused(run(&["inline", "lower", "simplify"]), "cannot run after the phase `lower`");
    refused(run(&["inline", "assign-buffers"]), "before the phase `lower`");
    refused(run(&["inline", "lower", "assign-buffers", "assign-buffers"]), "cannot run twice");
}

#[test]
fn the_topologys_own_compiler_comes_before_the_registry() {
    let (options, pool) = (CompileOptions::new(), pool(2));
    let error = refused(compile::compile(affine(), &Elsewhere(Platform::TPU), &options, None), "`tpu` has no compiler");
    assert_eq!(error.kind(), ErrorKind::NotFound);
    compile::register("refusing", Arc::new(Refusing)).unwrap();
    let error = compile::compile(affine(), &Elsewhere("refusing"), &options, Some(&pool)).unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Unavailable, "no, on Some(2) threads"));
    for taken in ["refusing", Platform::CPU] {
        assert_eq!(compile::register(taken, Arc::new(Refusing)).unwrap_err().kind(), ErrorKind::AlreadyExists);
    }

    let cpu = CpuTopology::default();
    assert_eq!(apply(&compile::compile(affine(), &cpu, &options, Some(&pool)).unwrap()), [1., 1.]);
    let replicated = AFFINE.replace("@affine", "attributes {mhlo.num_replicas = 2 : i32}");
    refused(compile::compile(Program::parse(replicated.as_bytes()).unwrap(), &cpu, &options, None), "needs 2 devices");
    refused(compile::compile(affine(), &cpu.with_compiler(Arc::new(Refusing)), &options, None), "no, on None threads");
}

#[test]
fn topologies_describe_and_serialise_themselves() {
    let counts = |of: &dyn Topology| {
        [of.process_count(), of.core_count(), of.logical_device_count(), of.cores_per_process(), of.cores_per_chip()]
    };
    let cpu = CpuTopology::from_bytes(&CpuTopology::new(2, 3).unwrap().to_bytes().unwrap()).unwrap();
    assert_eq!(counts(&cpu), [2, 6, 6, 3, 1].map(Some));
    assert_eq!(cpu.devices().iter().map(DeviceDescription::id).collect::<Vec<_>>(), [0, 1, 2, 2048, 2049, 2050]);
    assert_eq!((cpu.devices()[3].process(), cpu.platform().name()), (1, "cpu"));
    assert_eq!(cpu.default_layout(&shape::<f32>(&[2, 3, 4])), [2, 1, 0]);
    assert!(!cpu.is_subslice() && cpu.attributes().iter().next().is_none());
    assert_eq!(Platform::new("a", "").id(), 0xaf63_dc4c_8601_ec8c, "the published FNV-1a hash of `a`");

    assert_eq!(counts(&Elsewhere("abacus")), [None; 5]);
    refused(Elsewhere("abacus").to_bytes(), "cannot be serialised");
    refused(CpuTopology::from_bytes(b"thunkrt"), "not a serialised CPU topology");
    refused(CpuTopology::new(1, 2049), "cannot have");
}
