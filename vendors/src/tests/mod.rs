//! These need both libraries. `ONEDNN_LIB` and `XNNPACK_LIB` name their files, unless the system's loader finds them.

mod case;

use std::ffi::OsString;

use thunkrt::tensor::ElementType;
use thunkrt::thunk::{ConvolutionDimensions, DotDimensions, FusedOp, Library, Products, Window};
use thunkrt::{ErrorKind, Pool};

use self::case::Case;
use crate::{OneDnn, Xnnpack};

fn file(variable: &str, default: &str) -> OsString {
    std::env::var_os(variable).unwrap_or_else(|| default.into())
}

fn onednn() -> OneDnn {
    // SAFETY: whoever runs the tests vouches for the file.
    unsafe { OneDnn::load(file("ONEDNN_LIB", OneDnn::FILE)) }.unwrap()
}

fn xnnpack() -> Xnnpack {
    // SAFETY: likewise.
    unsafe { Xnnpack::load(file("XNNPACK_LIB", Xnnpack::FILE)) }.unwrap()
}

/// Whether the library claims the product. If it does, two runs give what our own kernels give.
#[track_caller]
fn agrees(library: &impl Library, case: &Case, pool: &Pool) -> bool {
    let Some(mut theirs) = case.runner(library, pool).unwrap_or_else(|error| panic!("{case:?}: {error}")) else {
        return false;
    };
    let mut ours = case.runner(&Products, pool).unwrap().unwrap();
    for _ in 0..2 {
        ours.run().unwrap();
        theirs.run().unwrap();
        assert!(theirs.output::<f32>(0).unwrap() == ours.output::<f32>(0).unwrap(), "{case:?}");
        // The second run has other inputs, so nothing that changes may have been packed for good.
        for runner in [&mut ours, &mut theirs] {
            for input in 0..3 {
                runner.input_mut::<f32>(input).into_iter().for_each(<[f32]>::reverse);
            }
        }
    }
    true
}

/// Products with constant weights and their channels last, which both libraries take.
fn layers() -> Vec<Case> {
    let (same, odd) = (Window::default().padding(1, 1), Window::default().stride(2).padding(2, 1).dilation(1, 2));
    let flattened = FusedOp::Dot(DotDimensions::new().contract(2, 0).contract(3, 1));
    let plain = [
        Case::dot([1, 1, 1]),
        Case::dot([1, 33, 20]),
        Case::dot([19, 1, 7]),
        Case::dot([19, 35, 23]),
        Case::dot([32, 32, 32]),
        Case { reversed: [false, true, false], ..Case::dot([9, 17, 5]) },
        Case::new(flattened, [&[2, 3, 4, 5], &[4, 5, 6], &[2, 3, 6]]),
        Case::convolution(&[1, 9, 7, 1], &[4, 3, 16], &[odd, same], 1),
        Case::convolution(&[2, 6, 9, 5], &[3, 2, 7], &[same, odd], 1),
        Case::convolution(&[1, 5, 5, 8], &[1, 1, 20], &[Window::default(); 2], 1),
        Case::convolution(&[1, 6, 5, 19], &[3, 3, 19], &[same; 2], 19),
        Case::convolution(&[3, 11, 6], &[3, 8], &[odd], 2),
    ];
    plain
        .into_iter()
        .flat_map(|case| [Case { scale: Some(-0.5), ..case.clone().layer() }, case.clone().layer(), case])
        .collect()
}

#[test]
fn both_take_layers_with_their_epilogues() {
    let (onednn, xnnpack, pool) = (onednn(), xnnpack(), Pool::inline());
    let matrix_times_vector = Case { constant: Some(0), ..Case::dot([21, 1, 13]) };
    let by_columns = Case { constant: Some(0), reversed: [true; 3], ..Case::dot([21, 6, 13]) };
    for case in layers().iter().chain([&matrix_times_vector, &by_columns]) {
        assert!(agrees(&onednn, case, &pool), "{case:?}");
        assert!(agrees(&xnnpack, case, &pool), "{case:?}");
    }
}

#[test]
fn only_onednn_takes_weights_that_change() {
    let (onednn, xnnpack, pool) = (onednn(), xnnpack(), Pool::inline());
    for case in layers().into_iter().map(|case| Case { constant: None, ..case }) {
        assert!(agrees(&onednn, &case, &pool) && !agrees(&xnnpack, &case, &pool), "{case:?}");
    }
}

#[test]
fn any_other_product_is_right_or_left_alone() {
    let (onednn, xnnpack, pool) = (onednn(), xnnpack(), Pool::inline());
    let heads = FusedOp::Dot(DotDimensions::new().batch(1, 1).contract(2, 2));
    let channels_first = FusedOp::Convolution(ConvolutionDimensions::new(&[0, 1, 2, 3], &[0, 1, 2, 3], &[0, 1, 2, 3]));
    let convolution = |window: Window| Case::convolution(&[2, 8, 4], &[3, 5], &[window], 1);
    let cases = [
        Case::dot([6, 7, 8]).layer(),
        Case::dot([0, 7, 8]),
        Case::dot([6, 7, 0]).layer(),
        Case { bias: Some(vec![6, 7]), ..Case::dot([6, 7, 8]) },
        Case { bias: Some(vec![6, 1]), scale: Some(2.0), ..Case::dot([6, 7, 8]) },
        Case { bias: Some(vec![1, 1]), ..Case::dot([6, 7, 8]) },
        Case { element: ElementType::BF16, ..Case::dot([18, 20, 40]).layer() },
        Case::new(heads, [&[6, 3, 4], &[5, 3, 4], &[3, 6, 5]]).layer(),
        Case {
            bias: Some(vec![1, 4, 1, 1]),
            ..Case::new(channels_first, [&[2, 3, 6, 7], &[4, 3, 2, 2], &[2, 4, 5, 6]])
        },
        Case::convolution(&[1, 4, 5, 4, 3], &[2, 2, 2, 6], &[Window::default(); 3], 1).layer(),
        Case { bias: Some(vec![2, 6, 5]), ..convolution(Window::default()) },
        convolution(Window::default().padding(5, 4)).layer(),
        convolution(Window::default().padding(-1, 2)),
        convolution(Window::default().reversed(true)),
    ];
    let mut claimed = [0; 2];
    for (case, choice) in cases.iter().flat_map(|case| (0..16).map(move |choice| (case, choice))) {
        let [a, b, c, is_constant] = [1, 2, 4, 8].map(|bit| choice & bit != 0);
        let case = Case { reversed: [a, b, c], constant: is_constant.then_some(1), ..case.clone() };
        claimed[0] += usize::from(agrees(&onednn, &case, &pool));
        claimed[1] += usize::from(agrees(&xnnpack, &case, &pool));
    }
    assert!(claimed[0] > 30 && claimed[1] > 2, "{claimed:?}");
}

/// Large enough for oneDNN to want threads, and to be cut into pieces.
fn large() -> [Case; 4] {
    let batched = FusedOp::Dot(DotDimensions::new().batch(0, 0).contract(2, 1));
    [
        Case::dot([256, 128, 160]).layer(),
        Case { bias: Some(vec![256, 128]), constant: None, ..Case::dot([256, 128, 160]) },
        Case::new(batched, [&[6, 96, 96], &[6, 96, 96], &[6, 96, 96]]),
        Case::convolution(&[4, 14, 14, 24], &[3, 3, 32], &[Window::default().padding(1, 1); 2], 1).layer(),
    ]
}

#[test]
fn onednn_runs_pieces_on_the_pool() {
    let (onednn, pool) = (onednn(), Pool::builder().threads(2).build().unwrap());
    assert!(large().iter().all(|case| agrees(&onednn, case, &pool)));
}

#[cfg(target_os = "linux")]
#[test]
fn neither_starts_a_thread() {
    // A new thread inherits its parent's name, which tells it from the threads of other tests. OpenMP's would stay
    // until their parent ends.
    const NAME: &str = "watched";
    let count = || {
        let names = std::fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path().join("comm"));
        names.filter(|path| std::fs::read_to_string(path).is_ok_and(|name| name.trim() == NAME)).count()
    };
    let watched = move || {
        let (onednn, xnnpack, pool) = (onednn(), xnnpack(), Pool::inline());
        let runners = large().map(|case| [case.runner(&onednn, &pool).unwrap(), case.runner(&xnnpack, &pool).unwrap()]);
        let mut runners: Vec<_> = runners.into_iter().flatten().flatten().collect();
        runners.iter_mut().for_each(|runner| runner.run().unwrap());
        assert_eq!((runners.len(), count()), (6, 1));
        assert_eq!(std::thread::spawn(count).join().unwrap(), 2, "a new thread would have been counted");
    };
    std::thread::Builder::new().name(NAME.into()).spawn(watched).unwrap().join().unwrap();
}

#[test]
fn shapes_that_disagree_are_an_error() {
    let short = Case::new(Case::dot([1; 3]).op, [&[4, 5], &[6, 7], &[4, 7]]);
    for case in [short, Case { bias: Some(vec![1, 6]), ..Case::dot([4, 7, 5]) }] {
        assert!(case.runner(&onednn(), &Pool::inline()).is_err() && case.runner(&xnnpack(), &Pool::inline()).is_err());
    }
}

#[test]
fn a_missing_or_wrong_library_is_named() {
    // SAFETY: the first file does not exist, and the others are the two libraries, each taken for the other.
    let errors = unsafe {
        [
            (OneDnn::load("/absent/libdnnl.so").unwrap_err(), ErrorKind::NotFound, "conda-forge"),
            (Xnnpack::load("/absent/libXNNPACK.so").unwrap_err(), ErrorKind::NotFound, "/absent/libXNNPACK.so"),
            (OneDnn::load(file("XNNPACK_LIB", Xnnpack::FILE)).unwrap_err(), ErrorKind::Unavailable, "dnnl_version"),
            (Xnnpack::load(file("ONEDNN_LIB", OneDnn::FILE)).unwrap_err(), ErrorKind::Unavailable, "xnn_initialize"),
        ]
    };
    for (error, kind, part) in errors {
        assert!(error.kind() == kind && error.to_string().contains(part), "{error}");
    }
}
