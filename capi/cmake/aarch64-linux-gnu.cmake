# A toolchain file for 64-bit Arm Linux. It needs GCC's cross compiler and `rustup target add aarch64-unknown-linux-gnu`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(THUNKRT_RUST_TARGET aarch64-unknown-linux-gnu CACHE STRING "Rust's name for the machine to build for")
