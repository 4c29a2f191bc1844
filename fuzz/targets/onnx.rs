#![no_main]

thunkrt_fuzz::target!(Onnx);
