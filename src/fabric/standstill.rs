//! Counters that another tool serves unchanged under a new time. They would look like a quiet link.

use jiff::Timestamp;

use super::cable::CableEnd;
use crate::past::events::UNMISSABLE_PACKETS;

/// A port's count of received packets has stood still, while the far end sent to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standstill {
    /// In one step. The two ends are not read at one moment, and a job may have begun in between.
    Possible,
    /// In two steps, or on a port that has never counted a packet.
    Certain,
}

impl CableEnd<'_> {
    pub fn standstill(&self) -> Option<Standstill> {
        let cable = self.fabric.cable(self.id.clone());
        let (subnet, _) = cable.link_in_subnet()?;
        if !subnet.is_by_another_tool() {
            return None;
        }
        let received = self.counters().series("port_rcv_packets");
        let rises = Vec::from_iter(received.rises_by_origin().flatten());
        let last_moved = rises.iter().filter(|rise| rise.count > 0).map(|rise| rise.to).max();
        let from = last_moved.or(rises.iter().map(|rise| rise.from).min())?;
        let to = rises.iter().map(|rise| rise.to).max()?;
        // The 32-bit counters stop at their maximum, and the error counters beside them go on.
        if from >= to || received.largest_total() == Some(u32::MAX.into()) {
            return None;
        }
        match (cable.other_end(self)?.busy_steps(from, to), received.largest_total()) {
            (0, _) => None,
            (1, Some(1..)) => Some(Standstill::Possible),
            _ => Some(Standstill::Certain),
        }
    }

    /// The steps between these times in which it sent more than its partner can miss.
    fn busy_steps(&self, from: Timestamp, to: Timestamp) -> usize {
        let sent = self.counters().series("port_xmit_packets");
        let counts = sent.rises_by_origin().map(|rises| {
            let within = rises.iter().filter(|rise| from <= rise.from && rise.to <= to);
            within.filter(|rise| rise.count >= UNMISSABLE_PACKETS.into()).count()
        });
        counts.max().unwrap_or(0)
    }
}
