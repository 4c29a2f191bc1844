//! The tree of a profile, its flame graph, and the map for `perf`.

use crate::Folder;

/// One region: a loop in which each trip has a step of 2,000 sines, and one of a single addition.
const LOOP: &str = r#"func.func @main(%x: tensor<2000xf32>, %sum: tensor<f32>) -> (tensor<2000xf32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %trips = stablehlo.constant dense<50> : tensor<i32>
  %0:3 = stablehlo.while(%y = %x, %s = %sum, %i = %zero) : tensor<2000xf32>, tensor<f32>, tensor<i32> cond {
    %go = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %z = stablehlo.sine %y : tensor<2000xf32> loc("jit(f)/while/body/step/a<b&c/sin"("f.py":4:1))
    %t = stablehlo.add %s, %s : tensor<f32> loc("jit(f)/while/body/step/tally/add"("f.py":5:1))
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %z, %t, %j : tensor<2000xf32>, tensor<f32>, tensor<i32>
  }
  return %0#0, %0#1 : tensor<2000xf32>, tensor<f32>
}"#;

#[test]
fn the_tree_sees_the_scopes_inside_a_compiled_loop() {
    let folder = Folder::new();
    folder.write("loop.mlir", LOOP);
    for options in ["", " --no-native"] {
        let report = folder.json(&format!("bench loop.mlir --runs 300 --profile --json --flame loop.svg{options}"));
        let slowest = std::iter::successors(Some(&report["profile_tree"][0]), |node| node["children"].get(0));
        let names: Vec<_> = slowest.map(|node| node["name"].as_str().unwrap()).collect();
        assert!(matches!(names[..], ["f", "step", "a<b&c", leaf] if leaf.contains("f.py:4:1")), "{report}");
        assert!(report["profile"].as_array().unwrap().iter().all(|thunk| thunk["location"].is_string()), "{report}");
        let picture = String::from_utf8(folder.read("loop.svg")).unwrap();
        assert!(picture.contains("a&lt;b&amp;c") && !picture.contains("a<b"), "{picture}");
    }
    folder.refuses("bench loop.mlir --flame loop.png", &["loop.png", "SVG"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_perf_map_names_generated_code() {
    let folder = Folder::new();
    folder.write("loop.mlir", LOOP);
    let child =
        folder.command("bench loop.mlir --runs 1 --perf-map").stdout(std::process::Stdio::piped()).spawn().unwrap();
    let path = format!("/tmp/perf-{}.map", child.id());
    assert!(child.wait_with_output().unwrap().status.success());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let line = map.lines().find(|line| line.contains("f.py:4:1")).expect(&map);
    assert!(line.split(' ').take(2).all(|number| usize::from_str_radix(number, 16).is_ok_and(|n| n > 0)), "{line}");
}
