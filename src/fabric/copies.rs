//! Which GPUs can copy over NVLink, and which copies were made by GPUs that are still there.

use foldhash::HashSet;
use jiff::Timestamp;

use super::{Fabric, Node};
use crate::model::copy::{CopyErrorKind, CopyPath, GpuCopy, GpuName};
use crate::model::gpu::Gpu;
use crate::model::value::Value;

/// With no switch, more GPUs than this are not all linked alike.
const MOST_IN_A_MESH: usize = 4;

impl<'a> Node<'a> {
    /// Those that reach each other alike over NVLink. Bridged cards and the meshes before Ampere do
    /// not, and a copy between them may take PCIe.
    pub fn linked_gpus(&self) -> impl Iterator<Item = &'a Gpu> + use<'a> {
        let gpus = self.present_gpus();
        let is_a_mesh =
            self.expected.bridged_cards.is_empty() && (2..=MOST_IN_A_MESH).contains(&gpus.len());
        gpus.iter().filter(move |gpu| {
            gpu.on_nvswitch() && (gpus.len() > 1 || gpu.domain().is_some())
                || is_a_mesh
                    && gpu.links.get().is_some_and(|links| links.up() > 0)
                    && !gpu.has_uneven_mesh()
        })
    }

    /// The path that its jobs use, and so the one that has to be tested.
    pub fn copy_path(&self) -> CopyPath {
        if self.domain().is_some() { CopyPath::Fabric } else { CopyPath::Peer }
    }

    pub fn gpu_name(&self, gpu: &Gpu) -> GpuName {
        GpuName { node: self.name.clone(), index: gpu.index }
    }

    /// Some reading has another GPU in the place of one that is there now.
    fn has_had_other_gpus(&self) -> bool {
        let present = self.last_seen_gpus();
        let read = self.readings.iter().filter_map(|reading| reading.gpus.get());
        read.flat_map(|gpus| &gpus.devices).any(|then| {
            present
                .iter()
                .find(|now| now.index == then.index)
                .is_some_and(|it| it.uuid != then.uuid)
        })
    }

    fn gpu_at(&self, index: u32, time: Timestamp) -> Option<&'a Gpu> {
        let earlier = self.readings.iter().filter(|it| it.time.is_some_and(|then| then <= time));
        let gpus = earlier.filter_map(|reading| reading.gpus.get()).next_back()?;
        gpus.devices.iter().find(|gpu| gpu.index == index)
    }
}

/// One that is lost, divided by MIG or outside its fabric cannot take part in a probe.
pub fn can_be_probed(gpu: &Gpu) -> bool {
    gpu.lost.is_none()
        && gpu.mig != Value::Read(true)
        && gpu.fabric.get().is_none_or(|fabric| fabric.succeeded())
}

impl<'a> Fabric<'a> {
    pub fn gpu(&self, name: &GpuName) -> Option<&'a Gpu> {
        self.node(&name.node)?.last_seen_gpus().iter().find(|gpu| gpu.index == name.index)
    }

    fn was_replaced(&self, name: &GpuName, since: Timestamp) -> bool {
        let then = self.node(&name.node).and_then(|node| node.gpu_at(name.index, since));
        let uuids = [then, self.gpu(name)].map(|gpu| gpu?.uuid.get());
        matches!(uuids, [Some(then), Some(now)] if then != now)
    }

    /// A tray that has left its partition cannot reach it, whatever the state of its links.
    fn has_failed_for_a_stray(&self, copy: &GpuCopy) -> bool {
        if copy.error.as_ref().is_none_or(|error| error.kind == CopyErrorKind::Corrupt) {
            return false;
        }
        let Some((own, peer)) = self.node(&copy.gpu.node).zip(self.node(&copy.peer.node)) else {
            return false;
        };
        own.stray().or(peer.stray()).is_some() && own.domain() != peer.domain()
    }

    /// Oldest run first.
    pub fn copies(&self) -> Vec<&'a GpuCopy> {
        if self.snapshot.copies.is_empty() {
            return Vec::new();
        }
        // Copies are in order of time, and a look at the readings for each would miss the cache.
        let changed = self.nodes.iter().filter(|node| node.has_had_other_gpus());
        let changed = HashSet::from_iter(changed.map(|node| node.name));
        self.snapshot
            .copies
            .iter()
            .filter(|copy| {
                let mut ends = copy.ends().into_iter().filter(|gpu| changed.contains(&gpu.node));
                !ends.any(|gpu| self.was_replaced(gpu, copy.time))
            })
            .filter(|copy| !self.has_failed_for_a_stray(copy))
            .collect()
    }
}
