//! The `gridloom` command.

/// Each payload is an allocation, and a city's small blocks take less room than with the system's.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    if let Ok(program) = std::env::current_exe() {
        gridloom::set_own_command(program.into(), Vec::new());
    }
    gridloom::cli::main(std::env::args_os()).into()
}
