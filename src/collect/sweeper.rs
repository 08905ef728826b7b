//! What a run asks of whatever sweeps for it.

use super::access::Progress;
use super::details::Detail;
use super::sweep::NotSwept;
use crate::model::limits::Limits;
use crate::model::subnet::Subnet;

/// A way to sweep: this host's ports, or the simulator's.
pub trait Sweeper: Sync {
    /// One result for each subnet within reach, or the reason why there is none.
    fn sweep(&self, limits: &Limits) -> Vec<Result<Subnet, NotSwept>>;

    /// What each sweep is to read besides links and counters.
    fn extras(&self) -> Extras;

    /// Adds to a subnet that it has swept.
    fn read_detail(
        &self,
        subnet: &mut Subnet,
        detail: Detail,
        limits: &Limits,
        progress: Progress,
    ) -> std::io::Result<()>;
}

#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub routes: bool,
    pub registers: bool,
}
