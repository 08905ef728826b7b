//! `TARGET` names the reader.

#![no_main]

use std::sync::LazyLock;

use fabvet::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("TARGET names no reader").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
