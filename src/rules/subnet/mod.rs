//! Rules about the subnet as a whole, as a sweep or another tool's listing shows it.

mod extent;
mod firmware;
mod identity;
mod losses;
mod managers;
pub mod miswiring;
pub mod plan;
mod shape;
mod silence;
mod uplinks;

use super::Found;
use super::fault::Shortfall;
use crate::fabric::Fabric;
use crate::fabric::uplinks::MissingLink;
use crate::model::ids::Guid;
use crate::model::port::State;
use crate::model::subnet::{End, Manager};

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// Another tool's counters of the fault's ports do not count.
    Still,
    /// Of the fault's ports.
    Silent {
        part: UnreadPart,
        reason: String,
    },
    Unanswered {
        tool: String,
        requests: usize,
        addresses: Vec<String>,
    },
    /// Ports that the tool's summary counts as having errors, and that its text lacks.
    Unlisted {
        tool: String,
        ports: usize,
    },
    NoMaster {
        why: NoMaster,
        managers: Vec<Manager>,
        waiting: usize,
    },
    Masters(Vec<Manager>),
    Waiting {
        port: End,
        state: State,
    },
    /// A listing shows a link there, and no LID.
    NoLid {
        port: End,
    },
    /// The fault's ports all have this.
    Shared(Duplicate),
    /// The fault's ports.
    Disabled,
    Unnamed,
    /// Of the fault's devices, beside that of most of their model.
    Firmware {
        own: String,
        usual: String,
    },
    NotCompute,
    SwitchesGone {
        links: usize,
    },
    LinkLost {
        port: End,
    },
    EveryLinkLost {
        port: End,
    },
    AdapterGone {
        switch_port: End,
        adapter_port: End,
    },
    FewRails {
        count: Shortfall,
        leaves: Vec<Guid>,
        /// Empty where the adapters' names do not tell.
        lacking: Vec<LackingRail>,
    },
    /// The fault's ports are on the first of these, and the same numbers are empty on the rest.
    DarkTrays {
        leaves: Vec<Guid>,
    },
    /// At the fault's ports.
    RailDown {
        other_leaves: Vec<Guid>,
    },
    HostShort {
        count: Shortfall,
        lacks: Vec<Guid>,
    },
    /// Like leaves may show more or fewer missing links than the count lacks.
    FewUplinks {
        count: Shortfall,
        missing: Vec<MissingLink>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct LackingRail {
    pub adapter: String,
    /// The leaf that serves it in a rack that has it.
    pub like_leaf: Guid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnreadPart {
    Counters,
    State,
    WhatLiesBeyond,
    Registers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoMaster {
    StateUnknown,
    Discovering,
    Absent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Duplicate {
    NodeGuid(Guid),
    PortGuid(Guid),
    Lid(u32),
    Name(String),
}

pub fn judge<'a>(fabric: &'a Fabric<'a>, found: &mut Found) {
    plan::judge(fabric, found);
    extent::cover(fabric, found);
    silence::judge(fabric, found);
    managers::judge(fabric, found);
    losses::judge(fabric, found);
    shape::judge(fabric, found);
    miswiring::judge(fabric, found);
    identity::judge(fabric, found);
    firmware::judge(fabric, found);
}
