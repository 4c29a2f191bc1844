//! The `thunkrt` command.

fn main() -> std::process::ExitCode {
    thunkrt_cli::main(std::env::args_os()).into()
}
