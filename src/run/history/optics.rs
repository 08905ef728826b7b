//! The history's optics, ready to be judged.

use crate::model::limits::Limits;
use crate::past::optics::Optics;
use crate::store::history::{Cause, History, Ports};

pub fn load<'a>(
    history: &History,
    ports: &'a Ports,
    limits: &'a Limits,
) -> Result<Optics<'a>, Cause> {
    let traces = history.traces(ports)?;
    let work = if traces.is_empty() { Vec::new() } else { history.work(ports)? };
    Ok(Optics::new(traces, &work, &ports.known, limits))
}
