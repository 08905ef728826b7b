//! What a sweep of every port finds. On XDR a switch is a chip for each plane, and a cable a link for each.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Plan, Rate, guid, hex, lid};
use crate::world::{Counters, Defect, Device, Fabric, Link, SPINES, Side, Switch, World};

/// The plane that goes down. Errors and flaps are on the first.
const WEAK_PLANE: usize = 2;
const MANAGER: Device = Device::Switch(Switch::Spine(0));
const NO_EXIT: usize = 255;

/// An adapter, or one chip of a switch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Chip {
    device: Device,
    plane: usize,
}

#[derive(Default)]
struct Ports {
    listed: Vec<Value>,
    any_up: bool,
}

pub fn sweep(world: &World, plan: &Plan, time: &str) -> Value {
    let mut chips: BTreeMap<Chip, Ports> = BTreeMap::new();
    let mut links = Vec::new();
    for link in world.layout.links() {
        for plane in world.layout.planes() {
            let is_up = world.is_up(link)
                && !(plane == WEAK_PLANE && world.link_has(link, Defect::PlaneDown));
            let mut ends = Vec::new();
            for side in Side::BOTH {
                let (chip, number) = place(world, link, side, plane);
                let mut port =
                    if is_up { linked_port(world, link, side, plane) } else { dark_port() };
                port["number"] = number.into();
                if is_up && plan.registers {
                    port["phy"] = registers(world, link, side);
                }
                if let Device::Adapter { .. } = chip.device {
                    port["address"] = chip.address(world);
                }
                let ports = chips.entry(chip).or_default();
                ports.listed.push(port);
                ports.any_up |= is_up;
                ends.push(json!({"guid": chip.guid(world), "port": number}));
            }
            if is_up {
                links.push(json!({"ends": ends, "rate": plane_rate(world, link).json()}));
            }
        }
    }
    chips.retain(|_, ports| ports.any_up);
    let mut subnet = json!({"partial": false, "sweep": header(world, time)});
    if plan.routes {
        subnet["routes"]["tables"] = chips.keys().filter_map(|&chip| table(world, chip)).collect();
    }
    subnet["devices"] =
        chips.into_iter().map(|(chip, ports)| device(world, chip, ports.listed)).collect();
    subnet["links"] = Value::Array(links);
    subnet
}

impl Chip {
    fn guid(self, world: &World) -> String {
        let is_one_of_four =
            world.layout.fabric == Fabric::Xdr && matches!(self.device, Device::Switch(_));
        hex(guid(world, self.device) + if is_one_of_four { (self.plane + 1) << 48 } else { 0 })
    }

    fn address(self, world: &World) -> Value {
        json!({"guid": self.guid(world), "lid": lid(self.device) + 30 * self.plane, "lmc": 0})
    }
}

fn place(world: &World, link: Link, side: Side, plane: usize) -> (Chip, usize) {
    match world.layout.end(link, side) {
        (device @ Device::Adapter { .. }, number) => (Chip { device, plane: 0 }, number + plane),
        (device @ Device::Switch(_), number) => (Chip { device, plane }, number),
    }
}

fn header(world: &World, time: &str) -> Value {
    let managers = world.layout.planes().map(|plane| {
        let guid = Chip { device: MANAGER, plane }.guid(world);
        json!({"end": {"guid": guid, "port": 0}, "state": {"read": "master"}, "priority": 15})
    });
    json!({
        "time": time,
        "from": "mlx5_0 port 1",
        "master_lid": lid(MANAGER),
        "managers": managers.collect::<Value>(),
        "datagrams": {"sent": 1000, "timeouts": 0, "late": 0, "duplicate": 0, "malformed": 0},
    })
}

fn device(world: &World, chip: Chip, mut ports: Vec<Value>) -> Value {
    let name = chip.device;
    let (kind, description, device_id, port_count) = match (chip.device, world.layout.fabric) {
        (Device::Adapter { .. }, Fabric::Ndr) => ("adapter", name.to_string(), 4129, 1),
        (Device::Adapter { .. }, Fabric::Xdr) => ("adapter", name.to_string(), 4131, 4),
        (Device::Switch(_), Fabric::Ndr) => ("switch", name.to_string(), 54002, 64),
        (Device::Switch(_), Fabric::Xdr) => {
            ("switch", format!("MF0;{name}:Q3400_RA/U{}", chip.plane + 1), 54004, 147)
        }
    };
    if let Device::Switch(_) = chip.device {
        let own = json!({
            "number": 0,
            "address": chip.address(world),
            "state": {"read": "active"},
            "physical_state": "link_up",
        });
        ports.insert(0, own);
    }
    let mut device = json!({
        "guid": chip.guid(world),
        "kind": kind,
        "description": description,
        "device_id": device_id,
        "system_guid": hex(guid(world, chip.device)),
        "port_count": port_count,
    });
    device["ports"] = Value::Array(ports);
    device
}

fn dark_port() -> Value {
    json!({"state": {"read": "down"}, "physical_state": "polling", "counters": "not_read"})
}

fn linked_port(world: &World, link: Link, side: Side, plane: usize) -> Value {
    let all = world.cable(link).end(side);
    let wide = if plane == 0 { all } else { Counters { errors: 0, symbol_errors: 0, ..all } };
    let narrow = wide.narrow();
    let packets = all.packets / world.layout.planes().len() as u64;
    json!({
        "state": {"read": "active"},
        "physical_state": "link_up",
        "counters": {"read": {
            "wide": true,
            "values": {
                "port_rcv_errors": wide.errors,
                "link_downed": wide.downs,
                "symbol_error": wide.symbol_errors,
                "port_rcv_packets": packets,
                "port_xmit_packets": packets,
            },
            "narrow": {
                "port_rcv_errors": narrow.errors,
                "link_downed": narrow.downs,
                "symbol_error": narrow.symbol_errors,
            },
        }},
    })
}

fn plane_rate(world: &World, link: Link) -> Rate {
    match world.layout.fabric {
        Fabric::Ndr => Rate::of(world, link),
        Fabric::Xdr => Rate { gbps: 200.0, lanes: 1, speed: "XDR" },
    }
}

fn registers(world: &World, link: Link, side: Side) -> Value {
    let is_bad = side == Side::Upper && world.link_has(link, Defect::BadBer);
    let (device, port) = world.layout.end(link, side);
    json!({"read": {
        "state": "Active",
        "fec": "RS(272,257) + PLR",
        "opcode": 0,
        "effective_ber": if is_bad { 1e-8 } else { 1.5e-254 },
        "symbol_ber": 1.5e-254,
        "minutes_counted": (world.now - world.cable(link).up_since) / 60,
        "serial": format!("M{:x}P{port}", guid(world, device)),
        "temperature_c": 50.0,
        "icrc_errors": {"read": 0},
    }})
}

/// A switch's forwarding table, as a subnet manager that knows every dead link would write it.
fn table(world: &World, chip: Chip) -> Option<Value> {
    let Device::Switch(switch) = chip.device else { return None };
    let mut exits = Vec::new();
    for link in world.layout.links() {
        if let Link::Host { node, rail } = link {
            exits.resize(lid(Device::Adapter { node, rail }), NO_EXIT);
            let first = first_hop(world, switch, link, world.layout.rack_of(node), rail);
            let side = first.and_then(|hop| world.layout.side_on(hop, switch));
            exits
                .push(first.zip(side).map_or(NO_EXIT, |(hop, side)| world.layout.end(hop, side).1));
        }
    }
    let exits: String = exits.iter().map(|exit| format!("{exit:02x}")).collect();
    Some(json!({"switch": chip.guid(world), "exits": exits, "ends_at_top": true}))
}

/// The link by which a switch reaches `last`, which is on the leaf of this rack and rail.
fn first_hop(world: &World, from: Switch, last: Link, rack: usize, rail: usize) -> Option<Link> {
    match from {
        Switch::Spine(spine) => Some(Link::Uplink { rack, rail, spine }),
        Switch::Leaf { .. } if from == (Switch::Leaf { rack, rail }) => Some(last),
        Switch::Leaf { rack: own_rack, rail: own_rail } => {
            let turn = world.layout.end(last, Side::Upper).1;
            (turn..turn + SPINES)
                .map(|spine| spine % SPINES)
                .filter(|&spine| world.is_up(Link::Uplink { rack, rail, spine }))
                .map(|spine| Link::Uplink { rack: own_rack, rail: own_rail, spine })
                .find(|&uplink| world.is_up(uplink))
        }
    }
    .filter(|&hop| world.is_up(hop) && world.is_up(last))
}
