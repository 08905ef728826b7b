//! The sequences that use the history: adding to it, judging with it, and asking it.

pub mod ask;
pub mod backtest;
mod nvlinks;
mod open;
mod optics;
pub mod prometheus;
pub mod recall;
pub mod record;
mod scrapes;
mod work;
