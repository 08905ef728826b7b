//! Gets readings and probe results: from this node, through agents on others, or from files.

pub mod agent;
pub mod files;
mod gpus;
pub mod launcher;
mod link;
pub mod origins;
pub mod pair;
mod ports;
pub mod protocol;
mod session;
pub mod sweep;

use std::time::Duration;

use jiff::Timestamp;

use crate::model::ids::NodeName;
use protocol::{Reply, Request};

/// One node, wherever it is. Several calls may be under way at once.
pub trait Agent: Send + Sync {
    /// Fails, with the reason, if the node gives no reply in time.
    fn call(&self, request: Request, deadline: Duration) -> Result<Reply, String>;
}

/// A way to reach nodes, and the clock that times their readings.
pub trait Cluster: Sync {
    fn connect(&self, node: &NodeName, deadline: Duration) -> Result<Box<dyn Agent>, String>;

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn is_simulated(&self) -> bool {
        false
    }
}
