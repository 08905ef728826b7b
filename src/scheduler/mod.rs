//! Each scheduler's files, states and commands.

pub mod slurm;
