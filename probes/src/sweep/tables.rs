//! Reads switches' linear forwarding tables, by directed routes, which no bad entry can misdirect.

use std::collections::BTreeSet;
use std::io;

use super::engine::{Answer, Engine, Job, Miss};
use super::{Options, Phase, Traffic, Transport, exchange};
use crate::mad::attributes::PortInfo;
use crate::mad::fields::TOP_LID;
use crate::mad::{Attribute, BLOCK_LIDS, Get};

const HIGHEST_UNICAST_LID: u16 = 0xbfff;
/// After this many blocks with no answer, a switch is asked no more.
const MOST_SILENT_BLOCKS: usize = 4;

pub struct Query<'a> {
    /// The ports by which to leave each node on the way to the switch.
    pub route: &'a [u8],
    /// None for the whole table.
    pub blocks: Option<&'a BTreeSet<u16>>,
    /// Ports whose state is wanted too.
    pub ports: Vec<u8>,
}

#[derive(Default)]
pub struct Table {
    /// No LID above it has a route.
    pub top: Option<u16>,
    /// Each with its number, and the exit port of each of its LIDs.
    pub blocks: Vec<(u16, [u8; BLOCK_LIDS as usize])>,
    /// Why the top or some blocks are missing.
    pub miss: Option<Miss>,
    /// Those of the query's ports that are Active.
    pub active_ports: Vec<u8>,
    silent_blocks: usize,
}

struct Tables<'a> {
    queries: &'a [Query<'a>],
    tables: Vec<Table>,
    m_key: u64,
}

/// Gives a table for each query.
pub fn read(
    link: &mut dyn Transport,
    options: &Options,
    queries: &[Query],
) -> io::Result<(Vec<Table>, Traffic)> {
    let mut engine = Engine::new(options.windows);
    for device in 0..queries.len() {
        engine.push(Job::new(Attribute::SWITCH_INFO, device, 0));
    }
    let tables = queries.iter().map(|_| Table::default()).collect();
    let mut phase = Tables { queries, tables, m_key: options.m_key };
    exchange(link, &mut engine, &mut phase, options.windows.timeout)?;
    Ok((phase.tables, engine.traffic))
}

impl Tables<'_> {
    /// A switch may answer for blocks past its top, with zeros.
    fn ask_up_to(&self, top: u16, device: usize, engine: &mut Engine) {
        let query = &self.queries[device];
        let is_wanted = |block: &u16| query.blocks.is_none_or(|blocks| blocks.contains(block));
        for part in (0..=top / BLOCK_LIDS).filter(is_wanted) {
            engine.push(Job { part, ..Job::new(Attribute::FORWARDING_TABLE, device, 0) });
        }
        for &port in &query.ports {
            engine.push(Job::new(Attribute::PORT_INFO, device, port));
        }
    }
}

impl Phase for Tables<'_> {
    fn build(&mut self, job: Job) -> Option<Get> {
        if self.tables[job.device].silent_blocks >= MOST_SILENT_BLOCKS {
            return None;
        }
        let modifier =
            if job.attribute == Attribute::PORT_INFO { job.port.into() } else { job.part };
        Get::directed(job.attribute, modifier, self.queries[job.device].route, self.m_key)
    }

    fn settle(&mut self, job: Job, answer: Answer, engine: &mut Engine) {
        let table = &mut self.tables[job.device];
        match (job.attribute, answer) {
            (Attribute::PORT_INFO, _) => {
                let is_active = |data| PortInfo::decode(data, None).state == PortInfo::ACTIVE;
                table.active_ports.extend(answer.is_ok_and(is_active).then_some(job.port));
            }
            (_, Err(miss)) => {
                table.miss = Some(miss);
                table.silent_blocks += usize::from(miss == Miss::Silent);
            }
            (Attribute::SWITCH_INFO, Ok(data)) => {
                let top = (TOP_LID.get(data) as u16).min(HIGHEST_UNICAST_LID);
                table.top = Some(top);
                self.ask_up_to(top, job.device, engine);
            }
            (_, Ok(data)) => {
                table.blocks.extend(data.first_chunk().map(|exits| (job.part, *exits)))
            }
        }
    }
}
