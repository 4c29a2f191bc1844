//! Batches of small problems give the same results with the batch stored last, and with their loops cut into pieces.

use thunkrt::compile::PhaseCompiler;
use thunkrt::tensor::ElementType::*;
use thunkrt::{CompileOptions, Pool, Program};

use crate::generator::{Case, Generator, Value, array, like};
use crate::random::Random;
use crate::{SETTINGS, fault};

impl Generator {
    /// Adds to each problem its own mirror image. That gains enough to move the batch, with whatever else it runs through.
    fn mirror(&mut self, x: &Value, batch: usize) -> Value {
        let within: Vec<usize> = (0..x.rank()).filter(|&axis| x.dims[axis] != batch).collect();
        (0..3).fold(x.clone(), |x, _| {
            let mirrored = self.op("reverse", &[&x], &array("dimensions", &within), &x);
            self.exactly("add", &x, &mirrored)
        })
    }

    /// Any op on `x`, which may or may not keep the problems apart.
    fn step_from(&mut self, x: &Value, batch: usize) -> Value {
        let x = self.mirror(x, batch);
        self.visible = vec![x.clone()];
        match self.random.below(4) {
            0 => {
                let product = self.dot(&x);
                self.visible.push(product);
            }
            1 => self.step(),
            _ => {
                let moved = self.movement();
                self.visible.push(moved);
            }
        }
        let is_batched = |value: &&Value| value.dims.contains(&batch) && (1..2000).contains(&value.len());
        self.visible.iter().rfind(is_batched).cloned().unwrap_or(x)
    }

    /// A loop of two trips. The compiler cannot count them, and takes it for a long one.
    fn uncounted_loop(&mut self, x: &Value, batch: usize) -> Value {
        let data = self.fresh(I32, &[]);
        let start = self.with_number("and", &data, 1);
        let end = self.with_number("add", &start, 2);
        let carried = Self::roomy(&[start.clone(), x.clone()]);
        let condition = self.region(&carried, |generator, state| vec![generator.compare("LT", &state[0], &end, false)]);
        let outer = self.visible.clone();
        let body = self.region(&carried, |generator, state| {
            let y = generator.step_from(&state[1], batch);
            let y = generator.mirror(&y, batch);
            // Each problem's total goes back into all of its state.
            let kept = y.dims.iter().position(|&len| len == batch).unwrap();
            let totals = generator.reduce_along(&y, &(0..y.rank()).filter(|&axis| axis != kept).collect::<Vec<_>>());
            let totals = generator.convert(&totals, x.element);
            let place = x.dims.iter().position(|&len| len == batch).unwrap();
            let spread = generator.broadcast(&totals, &x.dims, &[place]);
            let next = generator.exactly("add", &state[1], &spread);
            vec![generator.with_number("add", &state[0], 1), generator.within(&next, carried[1].bound)]
        });
        self.visible = outer;
        self.several("while", &[start, x.clone()], &format!("({condition}, {body})"), &carried).remove(1)
    }
}

fn generate(seed: u64) -> Case {
    let mut random = Random(seed);
    let (batch, element) = (random.pick(&[16, 33, 40]), random.pick(&[F32, F32, F64, I32]));
    let mut dims: Vec<usize> = (0..1 + random.below(2)).map(|_| 2 + random.below(3)).collect();
    dims.insert(random.below(dims.len()), batch);
    let mut generator = Generator::new(random, vec![element], vec![1, 2, 3, 3], true);
    let mut x = generator.input(&like(element, &dims));
    for _ in 0..3 {
        x = if generator.random.one_in(3) {
            generator.uncounted_loop(&x, batch)
        } else {
            generator.step_from(&x, batch)
        };
    }
    generator.visible = vec![generator.mirror(&x, batch)];
    generator.finish(&[])
}

#[test]
fn batches_agree_with_the_reference_interpreter() {
    let pools = [1, 2].map(|threads| Pool::builder().threads(threads).build().unwrap());
    let (compiler, options) = (PhaseCompiler::standard(), CompileOptions::new());
    let (seeds, mut moved, mut cut) = (crate::seeds().step_by(3), 0, 0);
    for seed in seeds.clone() {
        let case = generate(seed);
        if let Some((_, message)) = fault(&case, &SETTINGS[1..2], &pools) {
            panic!("seed {seed}: {message}\n{}", case.text);
        }
        let mut program = Program::parse(case.text.as_bytes()).unwrap();
        let [simple, laid_out, distributed] =
            [&["inline", "simplify"][..], &["layout"], &["distribute"]].map(|phases| {
                program = compiler.run(program.clone(), phases, &options).unwrap();
                program.to_string()
            });
        moved += usize::from(simple != laid_out);
        cut += usize::from(distributed.matches("= while").count() > laid_out.matches("= while").count());
    }
    assert!(2 * moved >= seeds.clone().count() && 16 * cut >= seeds.count(), "{moved} were moved, and {cut} cut");
}
