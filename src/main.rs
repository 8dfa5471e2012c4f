//! The `evstat` program.

fn main() -> std::process::ExitCode {
    evstat::main()
}
