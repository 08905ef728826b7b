//! Black-box tests of the binary that need no RDMA device.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod blocks;
mod captures;
mod counters;
mod demo;
mod fleet;
mod gpus;
mod hostlists;
mod ports;
mod srun;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod tree;
