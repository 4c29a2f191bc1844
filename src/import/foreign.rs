//! Files that people take for programs, and what to do with each.

pub(super) const LFS_POINTER: &str =
    "this is a Git LFS pointer, and not the file that it stands for: fetch that with `git lfs pull`";

pub(super) fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs.")
}

/// Why a file cannot be loaded, if it is of a known kind that is no program.
pub(super) fn refusal(bytes: &[u8]) -> Option<&'static str> {
    const PYTORCH: &str = "this is a PyTorch file (.pt), which only PyTorch can run: export the model with \
                           `torch.onnx.export`, and load the .onnx file";
    // An archive starts with the name of its first member.
    let names = |part: &[u8]| bytes[..bytes.len().min(512)].windows(part.len()).any(|window| window == part);
    Some(match bytes {
        _ if is_lfs_pointer(bytes) => LFS_POINTER,
        [b'P', b'K', 3, 4, ..] if names(b".npy") => "this is a NumPy archive (.npz), which holds data and no program",
        [b'P', b'K', 3, 4, ..] if names(b".pkl") || names(b"/data/") => PYTORCH,
        [b'P', b'K', 3, 4, ..] => {
            "this is a zip archive, as PyTorch (.pt) and Keras (.keras) write: export the model to ONNX, or unpack it"
        }
        // The format of PyTorch before 1.6 starts with a pickled magic number.
        [0x80, 2, 0x8A, 0x0A, 0x6C, 0xFC, ..] => PYTORCH,
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => {
            "this is a TensorFlow Lite model (.tflite): convert it with `python -m tf2onnx.convert --tflite`, and load \
             the .onnx file"
        }
        [_, 0, 0, 0, b'O', b'R', b'T', b'M', ..] => {
            "this is a model in ONNX Runtime's own format (.ort): load the .onnx file that it was made from"
        }
        [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => "this is a .safetensors file, which holds weights and no program",
        // A model starts with its field 1, a small version number, and goes on with another of its first eight fields.
        #[cfg(not(feature = "onnx"))]
        [0x08, 1..=0x7F, 0x12 | 0x1A | 0x22 | 0x28 | 0x32 | 0x3A | 0x42, ..] => {
            "this is an ONNX model, and reading it needs the `onnx` feature"
        }
        _ => return None,
    })
}
