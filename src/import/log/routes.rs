//! The INFO lines in which NCCL says how a job's traffic will go.

use super::event::Route;
use super::marker::after;

/// The route, and the communicator's number of nodes if the line gives it.
pub fn of(lower: &str) -> Option<(Route, Option<u32>)> {
    let (_, message) = lower.split_once("nccl info ")?;
    if let Some(network) = after(message, "using network ") {
        return Some((if network == "socket" { Route::Sockets } else { Route::Rdma }, None));
    }
    // Sockets never have it, and "for GPU" speaks only of the distance between two devices.
    if message.contains("gpu direct rdma ") && !message.starts_with("net/socket") {
        let words =
            [("disabled for hca", Route::GpuDirectOff), ("enabled for hca", Route::GpuDirectOn)];
        return words.into_iter().find(|(words, _)| message.contains(words)).map(|it| (it.1, None));
    }
    let nodes = after(message, " nnodes ").and_then(|count| count.parse().ok());
    match after(message, "mnnvl ")? {
        "0" => Some((Route::NvlinkOff, nodes)),
        "1" => Some((Route::NvlinkOn, nodes)),
        _ => None,
    }
}
