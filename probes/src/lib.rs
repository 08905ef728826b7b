//! All of fabvet's hardware access and unsafe code. It knows nothing of Slurm, health or output.
//!
//! These items are internal. The interface that fabvet offers is its command line and its files.

pub mod nvml;
pub mod rc;
pub mod sysfs;
#[cfg(feature = "verbs")]
mod verbs;
