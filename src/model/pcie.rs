//! The PCIe links between an adapter and the processor.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::port::{Adapter, Pcie};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PcieHop {
    /// The PCI address of the port at its upper end. Adapters that have one in common share it.
    pub bridge: String,
    pub link: Pcie,
    /// The most that both of its ends allow.
    pub capable: Option<Pcie>,
}

/// One of an adapter's links.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PcieLink {
    Own,
    /// By its place on the way up, where the adapter's own link is 0.
    Above(usize),
    SlowestAbove,
}

impl Adapter {
    pub fn pcie_link(&self, which: PcieLink) -> Option<Pcie> {
        match which {
            PcieLink::Own => self.pcie.get().copied(),
            PcieLink::Above(place) => Some(self.pcie_path.get(place)?.link),
            PcieLink::SlowestAbove => self.pcie_to_memory,
        }
    }

    /// What its PCIe links can carry to host memory. An emulated bridge claims the least that
    /// there is, one lane or the first generation, and is not believed.
    pub fn memory_gbps(&self) -> Option<f64> {
        let above = self.pcie_to_memory.filter(|link| link.lanes > 1 && link.gigatransfers > 2.5);
        let links = self.pcie.get().copied().into_iter().chain(above);
        links.map(|link| link.payload_gbps()).reduce(f64::min)
    }

    /// Data Direct needs ACS on. Where the host's PCI bus was not read, the model must tell.
    pub fn may_use_data_direct(&self) -> bool {
        let is_able = self.known_model().is_some_and(|model| model.has_data_direct);
        self.data_direct.unwrap_or(is_able)
    }
}
