#![forbid(unsafe_code)]

#[global_allocator]
static ALLOCATOR: fabvet::Allocator = fabvet::Allocator;

fn main() -> std::process::ExitCode {
    fabvet::main()
}
