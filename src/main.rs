//! fabvet. Readings flow one way: read, snapshot, judge, render. See docs/code-map.md.

#![forbid(unsafe_code)]

mod cli;
mod collect;
mod fabric;
mod health;
mod import;
mod model;
mod plan;
mod report;
mod run;
mod sim;
mod slurm;
mod store;
mod triage;

fn main() -> std::process::ExitCode {
    cli::main()
}
