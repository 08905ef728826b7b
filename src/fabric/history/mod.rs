//! What of the readings goes into the history and the health check's state, and each cable's past.

mod cables;
pub mod exported;
pub mod gpus;
pub mod kept;
pub mod observe;
mod registers;
