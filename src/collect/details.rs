//! What is read after a sweep, from the devices that it found: forwarding tables and registers.

use std::collections::BTreeSet;
use std::io;

use fabvet_probes::mad::BLOCK_LIDS;
use fabvet_probes::sweep::tables;

use super::access::{Access, Progress};
use super::{registers, sweep};
use crate::model::ids::Guid;
use crate::model::routes::{NOT_READ, Routes, Table};
use crate::model::subnet::{End, Subnet};

#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Tables,
    Entries(&'a Entries),
    /// Of these ports, or else of every port that has a link.
    Registers(Option<&'a BTreeSet<End>>),
}

/// Parts of the forwarding tables.
#[derive(Default)]
pub struct Entries {
    pub lids: BTreeSet<u16>,
    /// None for all.
    pub switches: Option<BTreeSet<Guid>>,
    /// Ports that had no link, and may have one by now.
    pub dead_ports: BTreeSet<End>,
}

pub fn read(
    access: Access,
    subnet: &mut Subnet,
    detail: Detail,
    progress: Progress,
) -> io::Result<()> {
    match detail {
        Detail::Tables => read_tables(access, subnet, None),
        Detail::Entries(entries) => read_tables(access, subnet, Some(entries)),
        Detail::Registers(ports) => registers::read(access, subnet, ports, progress),
    }
}

fn read_tables(access: Access, subnet: &mut Subnet, only: Option<&Entries>) -> io::Result<()> {
    let Some(way) = subnet.sweep.as_ref().and_then(|sweep| sweep.way.clone()) else {
        return Ok(());
    };
    let blocks = only.map(|only| BTreeSet::from_iter(only.lids.iter().map(|lid| lid / BLOCK_LIDS)));
    let chosen = only.and_then(|only| only.switches.as_ref());
    let mut switches = Vec::new();
    let mut queries = Vec::new();
    for (guid, route) in &way.to_switches {
        if chosen.is_none_or(|chosen| chosen.contains(guid)) {
            let dead = only.iter().flat_map(|only| &only.dead_ports);
            let ports = dead.filter(|end| end.guid == *guid).map(|end| end.port).collect();
            switches.push(*guid);
            queries.push(tables::Query { route, blocks: blocks.as_ref(), ports });
        }
    }
    let (answers, traffic) = tables::read(access.link, &access.options, &queries)?;
    sweep::count(traffic, subnet);
    let routes = subnet.routes.get_or_insert_with(|| Routes {
        tables: way.to_switches.keys().map(|guid| Table::unread(*guid)).collect(),
        is_partial: only.is_some(),
        ..Routes::default()
    });
    for (guid, answer) in switches.into_iter().zip(answers) {
        routes.came_up.extend(answer.active_ports.iter().map(|&port| End { guid, port }));
        if let Ok(place) = routes.tables.binary_search_by_key(&guid, |table| table.switch) {
            update(&mut routes.tables[place], answer, blocks.as_ref());
        }
    }
    Ok(())
}

/// An entry that was asked for again and did not come is no longer known.
fn update(table: &mut Table, answer: tables::Table, asked: Option<&BTreeSet<u16>>) {
    let block_size = usize::from(BLOCK_LIDS);
    if let Some(top) = answer.top {
        table.exits.resize(usize::from(top) + 1, NOT_READ);
    }
    table.ends_at_top = answer.top.is_some();
    table.failure = answer.miss.map(sweep::reason).or(table.failure.take());
    for (number, block) in (0..).zip(table.exits.chunks_mut(block_size)) {
        if asked.is_none_or(|asked| asked.contains(&number)) {
            block.fill(NOT_READ);
        }
    }
    for (number, exits) in answer.blocks {
        if let Some(block) = table.exits.chunks_mut(block_size).nth(number.into()) {
            block.copy_from_slice(&exits[..block.len()]);
        }
    }
}
