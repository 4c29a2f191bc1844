//! The `thunkrt` command.

fn main() {}
