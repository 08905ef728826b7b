//! The sequences that use the history: adding to it, judging with it, and asking it.

pub mod ask;
mod nvlinks;
mod open;
pub mod recall;
pub mod record;
mod work;
