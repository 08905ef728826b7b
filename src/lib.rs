//! fabvet. Readings flow one way: read, snapshot, judge, render. See docs/code-map.md.
//!
//! This crate's items are internal. fabvet's interface is its command line and its files.

#![forbid(unsafe_code)]

mod cli;
mod collect;
mod fabric;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod import;
mod model;
mod plan;
mod report;
mod rules;
mod run;
mod sim;
mod slurm;
mod store;
mod triage;
mod verdict;
mod words;

pub use cli::main;
