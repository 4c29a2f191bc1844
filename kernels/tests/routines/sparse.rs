use num_complex::Complex64;
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::Isa;
use thunkrt_kernels::sparse::{Sizes, SparseProduct};

use crate::harness::{encode, run};

fn bytes(element: ElementType, values: &[Complex64]) -> Vec<u8> {
    match element {
        I64 => values.iter().flat_map(|value| (value.re as i64).to_ne_bytes()).collect(),
        _ => encode(element, values),
    }
}

#[test]
fn products_of_every_type_and_width_leave_out_what_is_outside_the_matrix() {
    // The rows start before the entries, are long, are empty, run backwards, and end after the entries.
    let (starts, positions) = ([-3, 2, 11, 11, 9, 40], [0, 4, 3, 3, -1, 1, 5, 2, 0, 4, 1, 2, i32::MAX]);
    let (rows, depth, entries) = (starts.len() - 1, 5, positions.len());
    for (element, index) in [I32, I64, F32, F64, C64, C128].into_iter().flat_map(|e| [(e, I32), (e, I64)]) {
        // Small whole numbers, so that every sum is exact.
        let number =
            |at: usize| Complex64::new((at % 7) as f64 - 2.0, (at % 3 * usize::from(element.is_complex())) as f64);
        let indices = |all: &[i32]| bytes(index, &all.iter().map(|&at| f64::from(at).into()).collect::<Vec<_>>());
        for (columns, isa) in [0, 1, 3, 11, 37].into_iter().flat_map(|n| [(n, Isa::Portable), (n, Isa::detect())]) {
            let [values, dense] = [entries, depth * columns].map(|len| (len..2 * len).map(number).collect::<Vec<_>>());
            let sum = |at: usize| {
                let own = (0..entries)
                    .filter(|&entry| (starts[at / columns]..starts[at / columns + 1]).contains(&(entry as i32)));
                let inside = own.filter(|&entry| (0..depth as i32).contains(&positions[entry]));
                inside.map(|entry| values[entry] * dense[positions[entry] as usize * columns + at % columns]).sum()
            };
            let expected = bytes(element, &(0..rows * columns).map(sum).collect::<Vec<_>>());
            let routine = SparseProduct::new(element, index, Sizes { rows, depth, entries, columns }, isa).unwrap();
            let [values, dense] = [&values, &dense].map(|operand| bytes(element, operand));
            let buffers = [values, indices(&starts), indices(&positions), dense, vec![0x55; expected.len()]];
            assert_eq!(run(&routine, &buffers)[4], expected, "{element} by {index}, {columns} columns");
        }
    }
}
