#![no_main]

thunkrt_fuzz::target!(Hlo);
