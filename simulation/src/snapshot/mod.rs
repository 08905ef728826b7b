//! Reads the world as fabvet's collectors would, and writes that in the snapshot's format.

mod host;
mod subnet;
pub mod sysfs;
mod traffic;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::{
    DAY, Device, Event, Fabric, Layout, Link, LowRate, MINUTE, Node, RAILS, Switch, World,
};

/// How far ahead a wrong clock is.
pub const AHEAD_S: i64 = 400 * DAY;

/// What is read, how often, and under what traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub nodes: Vec<Node>,
    pub sweep: bool,
    pub registers: bool,
    pub routes: bool,
    pub looks: usize,
    pub interval_s: i64,
    /// Probes and copies run in the last minute before the last look.
    pub probes: Probes,
    pub copies: bool,
    /// What happens as the last interval begins.
    pub during: Option<Event>,
    pub clock: Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probes {
    None,
    FromHost,
    FromHostAndGpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Right,
    /// The last look is dated before the first.
    StepsBack,
    YearAhead,
}

/// A plan that was carried out, with the truth at each of its looks.
pub struct Capture {
    pub file: String,
    pub plan: Plan,
    pub looks: Vec<World>,
    /// The truth at the last look.
    pub last: World,
    /// The links whose errors made probes send packets again.
    pub resent: Vec<Link>,
}

impl Plan {
    pub fn look_at(nodes: Vec<Node>) -> Self {
        Self {
            nodes,
            sweep: false,
            registers: false,
            routes: false,
            looks: 1,
            interval_s: MINUTE,
            probes: Probes::None,
            copies: false,
            during: None,
            clock: Clock::Right,
        }
    }

    /// One look at every node and the subnet.
    pub fn timer(layout: Layout) -> Self {
        Self { sweep: true, ..Self::look_at(layout.nodes()) }
    }

    /// All that `bringup` does, on every node.
    pub fn everything(layout: Layout) -> Self {
        Self {
            sweep: true,
            looks: 2,
            probes: Probes::FromHostAndGpu,
            copies: true,
            ..Self::look_at(layout.nodes())
        }
    }

    pub fn seconds(&self) -> i64 {
        (1..self.looks).map(|_| self.interval_s).sum()
    }

    pub fn reads(&self, node: Node) -> bool {
        self.nodes.contains(&node)
    }

    pub fn reads_link(&self, link: Link) -> bool {
        self.sweep || link.node().is_some_and(|node| self.reads(node))
    }

    pub fn reads_all(&self, layout: Layout) -> bool {
        self.sweep && self.nodes == layout.nodes()
    }

    pub fn is_everything(&self, layout: Layout) -> bool {
        self.reads_all(layout) && self.probes == Probes::FromHostAndGpu && self.copies
    }

    /// Copies between trays need another tray of the rack.
    pub fn copies_from(&self, node: Node, layout: Layout) -> bool {
        let rack = layout.nodes_of(layout.rack_of(node));
        self.copies && self.reads(node) && rack.iter().any(|&peer| peer != node && self.reads(peer))
    }
}

/// Lets the plan's time pass in the world, and gives what was read with its snapshot.
/// `epoch` is the Unix time at which the story began.
pub fn take(world: &mut World, plan: &Plan, epoch: i64, file: String) -> (Capture, Value) {
    let mut epoch = if plan.clock == Clock::YearAhead { epoch + AHEAD_S } else { epoch };
    let mut looks = Vec::new();
    let mut readings = Vec::new();
    let mut subnets = Vec::new();
    let mut sent = traffic::Sent::default();
    for look in 0..plan.looks {
        if look > 0 && look + 1 == plan.looks {
            world.wait(5);
            if let Some(event) = plan.during {
                world.apply(event);
            }
            world.wait(plan.interval_s - 5);
            sent = traffic::send(world, plan, epoch + world.now - 50);
            if plan.clock == Clock::StepsBack {
                epoch -= plan.seconds() + MINUTE;
            }
        } else if look > 0 {
            world.wait(plan.interval_s);
        }
        let time = iso(epoch + world.now);
        for &node in &plan.nodes {
            readings.extend(host::readings(world, node, &time));
        }
        if plan.sweep {
            subnets.push(subnet::sweep(world, plan, &time));
        }
        looks.push(world.clone());
    }
    let mut snapshot = json!({"schema": "fabvet.snapshot/1", "written_by": "0.1.0", "simulated": false, "gaps": []});
    snapshot["readings"] = Value::Array(readings);
    snapshot["subnets"] = Value::Array(subnets);
    snapshot["probes"] = Value::Array(sent.probes);
    snapshot["copies"] = Value::Array(sent.copies);
    (
        Capture { file, plan: plan.clone(), looks, last: world.clone(), resent: sent.resent },
        snapshot,
    )
}

pub fn iso(unix_s: i64) -> String {
    Timestamp::from_second(unix_s).unwrap_or_default().to_string()
}

fn guid(world: &World, device: Device) -> usize {
    match device {
        Device::Adapter { node, rail } => {
            0x0200_0001_0000_0000 + (world.tray(node).generation << 24) + (node.0 << 8) + rail
        }
        Device::Switch(Switch::Leaf { rack, rail }) => 0x0200_0002_0000_0000 + rack * RAILS + rail,
        Device::Switch(Switch::Spine(spine)) => 0x0200_0003_0000_0000 + spine,
    }
}

fn hex(guid: usize) -> String {
    format!("{guid:#018x}")
}

fn lid(device: Device) -> usize {
    match device {
        Device::Switch(Switch::Spine(spine)) => 1 + spine,
        Device::Switch(Switch::Leaf { rack, rail }) => 10 + rack * RAILS + rail,
        Device::Adapter { node, rail } => 200 + node.0 * RAILS + rail,
    }
}

struct Rate {
    gbps: f64,
    lanes: u8,
    speed: &'static str,
}

impl Rate {
    fn of(world: &World, link: Link) -> Self {
        let (gbps, lanes, speed) = match (world.low_rate(link), world.layout.fabric) {
            (None, Fabric::Xdr) => (800.0, 4, "XDR"),
            (None, Fabric::Ndr) => (400.0, 4, "NDR"),
            (Some(LowRate::Half), _) => (200.0, 2, "NDR"),
            (Some(LowRate::OneLane), _) => (100.0, 1, "NDR"),
            (Some(LowRate::Sdr), _) => (10.0, 4, "SDR"),
        };
        Self { gbps, lanes, speed }
    }

    fn json(&self) -> Value {
        json!({"read": {"gbps": self.gbps, "lanes": self.lanes, "speed": self.speed}})
    }
}
