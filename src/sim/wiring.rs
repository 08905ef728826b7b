//! The simulated subnet: a leaf for each rack and rail, under one layer of spines.

use super::{Fault, RACK_TRAYS, RAILS, World, name};
use crate::model::ids::Guid;
use crate::model::port::Rate;
use crate::model::subnet::{Device, DeviceKind, End, Link, Subnet};
use crate::model::value::Value;

/// Leaves under one group of spines. More racks make more groups, joined by core switches.
const POD_LEAVES: u32 = 32;
const UPLINKS: u32 = 4;

/// Locally administered, so that no real device has it.
fn guid(kind: u64, index: u32) -> Guid {
    Guid(0x0200_0000_0000_0000 | kind << 32 | u64::from(index))
}

pub fn adapter_guid(node: u32, rail: u32) -> Guid {
    guid(1, node * RAILS + rail)
}

pub fn rate(world: &World, node: u32, rail: u32) -> Value<Rate> {
    ndr(if world.has(node, Fault::NarrowLink { rail }) { 2 } else { 4 })
}

fn ndr(lanes: u8) -> Value<Rate> {
    Rate::new(lanes, "NDR").map_or(Value::Unsupported, Value::Read)
}

pub fn subnet(world: &World) -> Subnet {
    let mut subnet = Subnet::default();
    let mut device = |guid, kind, description| {
        subnet.devices.push(Device { guid, kind, description, device_id: None })
    };
    let mut link = |a: (Guid, u32), b: (Guid, u32), rate| {
        let [a, b] = [a, b].map(|(guid, port)| End { guid, port: port as u8 });
        subnet.links.push(Link::new(a, b, rate));
    };
    let leaves = world.racks * RAILS;
    for leaf in 0..leaves {
        let (rack, rail) = (leaf / RAILS, leaf % RAILS);
        device(guid(2, leaf), DeviceKind::Switch, format!("sim-leaf-{:02}-{rail}", rack + 1));
        for tray in 0..RACK_TRAYS {
            let node = rack * RACK_TRAYS + tray;
            device(
                adapter_guid(node, rail),
                DeviceKind::Adapter,
                format!("{} mlx5_{rail}", name(node)),
            );
            link((adapter_guid(node, rail), 1), (guid(2, leaf), tray + 1), rate(world, node, rail));
        }
        for up in 0..UPLINKS {
            link(
                (guid(2, leaf), 33 + up),
                (guid(3, leaf / POD_LEAVES * UPLINKS + up), leaf % POD_LEAVES + 1),
                ndr(4),
            );
        }
    }
    let pods = leaves.div_ceil(POD_LEAVES);
    for spine in 0..pods * UPLINKS {
        device(guid(3, spine), DeviceKind::Switch, format!("sim-spine-{:02}", spine + 1));
        if pods > 1 {
            link((guid(3, spine), 33), (guid(4, spine % UPLINKS), spine / UPLINKS + 1), ndr(4));
        }
    }
    for core in (0..UPLINKS).filter(|_| pods > 1) {
        device(guid(4, core), DeviceKind::Switch, format!("sim-core-{}", core + 1));
    }
    subnet
}
