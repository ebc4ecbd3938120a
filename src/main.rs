//! The `gridloom` command.

fn main() -> std::process::ExitCode {
    if let Ok(program) = std::env::current_exe() {
        gridloom::set_own_command(program.into(), Vec::new());
    }
    gridloom::cli::main(std::env::args_os()).into()
}
