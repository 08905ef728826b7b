//! Walks the subnet outwards from the local port.

use std::collections::{BTreeMap, HashMap};

use super::engine::{Answer, Engine, Job, Miss};
use super::{Beyond, Device, Error, Options, Phase, Port, SmInfo, Transport, exchange, route_to};
use crate::mad::attributes::{NodeInfo, PortInfo, description};
use crate::mad::fields::{MANAGER_GUID, MANAGER_PRIORITY, MANAGER_STATE, VENDOR_SPEED};
use crate::mad::{Attribute, Get, MOST_HOPS};

/// A subnet has no more unicast LIDs than this. It ends a walk through devices that invent GUIDs.
const MOST_DEVICES: usize = 0xc000;

/// A NodeInfo job asks what is beyond its port. Every other job asks about the port itself.
struct Discovery {
    devices: Vec<Device>,
    by_guid: HashMap<u64, usize>,
    m_key: u64,
    /// By device.
    silent: BTreeMap<usize, Vec<Job>>,
}

pub fn run(
    link: &mut dyn Transport,
    engine: &mut Engine,
    options: &Options,
) -> Result<Vec<Device>, Error> {
    let (devices, by_guid, silent) = Default::default();
    let mut discovery = Discovery { devices, by_guid, m_key: options.m_key, silent };
    engine.push(Job::new(Attribute::NODE_INFO, 0, 0));
    exchange(link, engine, &mut discovery, options.windows.timeout)?;
    if discovery.devices.is_empty() {
        return Err(Error::LocalPortSilent);
    }
    discovery.try_other_paths(engine);
    exchange(link, engine, &mut discovery, options.windows.timeout)?;
    Ok(discovery.devices)
}

impl Discovery {
    fn port(&mut self, device: usize, port: u8) -> &mut Port {
        &mut self.devices[device].ports[usize::from(port)]
    }

    fn add(&mut self, info: NodeInfo, route: Vec<u8>, engine: &mut Engine) -> usize {
        let device = self.devices.len();
        let ports = (0..=info.ports).map(|_| Port::default()).collect();
        self.devices.push(Device { info, description: None, ports, route });
        self.by_guid.insert(info.guid, device);
        engine.push(Job::new(Attribute::NODE_DESCRIPTION, device, info.entry));
        if self.devices[device].is_switch() {
            self.enter(device, 0, &info, engine);
        }
        device
    }

    /// Starts on a port that has a GUID and a LID of its own.
    fn enter(&mut self, device: usize, port: u8, info: &NodeInfo, engine: &mut Engine) {
        self.port(device, port).guid = Some(info.port_guid);
        engine.push(Job::new(Attribute::PORT_INFO, device, port));
    }

    fn found(&mut self, job: Job, info: NodeInfo, engine: &mut Engine) -> Beyond {
        let here = Beyond::Peer(job.device, job.port);
        let device = match self.by_guid.get(&info.guid) {
            _ if info.entry == 0 => return Beyond::Missed(Miss::Malformed),
            Some(&known) => known,
            None if self.devices.len() >= MOST_DEVICES => return Beyond::TooFar,
            None => {
                self.add(info, [&self.devices[job.device].route[..], &[job.port]].concat(), engine)
            }
        };
        let known = &self.devices[device];
        let alike = (known.info.kind, known.info.ports) == (info.kind, info.ports);
        let taken = || {
            let beyond = known.ports[usize::from(info.entry)].beyond;
            matches!(beyond, Some(peer @ Beyond::Peer(..)) if peer != here)
        };
        if !alike || taken() {
            return Beyond::Duplicate(info.guid, info.entry);
        }
        if !known.is_switch() {
            self.enter(device, info.entry, &info, engine);
        }
        self.port(device, info.entry).beyond = Some(here);
        Beyond::Peer(device, info.entry)
    }

    fn port_info(&mut self, job: Job, data: &[u8], engine: &mut Engine) -> PortInfo {
        let (device, mut ask) = (&self.devices[job.device], |attribute, port| {
            engine.push(Job { attribute, port, ..job })
        });
        let outer = device.is_switch() && job.port > 0;
        let info = PortInfo::decode(
            data,
            device.port_info(0).filter(|_| outer).map(|head| head.capabilities),
        );
        if !outer && info.capabilities.runs_a_manager() {
            ask(Attribute::SM_INFO, job.port);
        }
        if job.port == 0 {
            for port in 1..=device.info.ports {
                ask(Attribute::PORT_INFO, port);
            }
        } else if info.has_link() {
            if outer || super::is_origin(&self.devices, job.device, job.port) {
                ask(Attribute::NODE_INFO, job.port);
            }
            if info.speed == Some("QDR") && device.info.may_run_fdr10() {
                ask(Attribute::VENDOR_PORT_INFO, job.port);
            }
        }
        info
    }

    /// A switch that was silent itself, or through which several ports were, may be behind a bad
    /// link. It is asked again through the neighbour whose route shares the least with its own.
    fn try_other_paths(&mut self, engine: &mut Engine) {
        let mut silent = std::mem::take(&mut self.silent);
        for jobs in silent.values_mut() {
            jobs.retain(|&job| self.is_open(job));
        }
        for (&index, jobs) in &silent {
            let device = &self.devices[index];
            let doubtful =
                jobs.len() > 1 || jobs.iter().any(|job| job.attribute != Attribute::NODE_INFO);
            let ways = self
                .devices
                .iter()
                .enumerate()
                .filter(|(_, other)| doubtful && device.is_switch() && other.is_switch());
            let ways = ways.flat_map(|(neighbour, other)| {
                let exits = (0..).zip(&other.ports).filter(
                    |(_, port)| matches!(port.beyond, Some(Beyond::Peer(to, _)) if to == index),
                );
                exits.map(move |(exit, _)| (neighbour, [&other.route[..], &[exit]].concat()))
            });
            let ways = ways
                .filter(|(_, route)| !route.starts_with(&device.route) && route.len() < MOST_HOPS);
            let best = ways.min_by_key(|(neighbour, route)| {
                let shared = route.iter().zip(&device.route).take_while(|(a, b)| a == b).count();
                (silent.get(neighbour).is_some_and(|jobs| !jobs.is_empty()), shared, route.len())
            });
            if let Some((_, route)) = best {
                self.devices[index].route = route;
                for &job in jobs {
                    engine.push_again(job);
                }
            }
        }
    }

    /// False for a link that has since been found from its other end.
    fn is_open(&self, job: Job) -> bool {
        let beyond = self.devices[job.device].ports[usize::from(job.port)].beyond;
        job.attribute != Attribute::NODE_INFO || !matches!(beyond, Some(Beyond::Peer(..)))
    }
}

impl Phase for Discovery {
    fn build(&mut self, job: Job) -> Option<Get> {
        if self.devices.is_empty() {
            return Get::directed(job.attribute, 0, &[], self.m_key);
        }
        let mut route = route_to(&self.devices, job.device, job.port);
        match job.attribute {
            Attribute::NODE_INFO if !self.is_open(job) => None,
            Attribute::NODE_INFO => {
                route.push(job.port);
                self.port(job.device, job.port).beyond = Some(Beyond::TooFar);
                Get::directed(job.attribute, 0, &route, self.m_key)
            }
            Attribute::NODE_DESCRIPTION | Attribute::SM_INFO => {
                Get::directed(job.attribute, 0, &route, self.m_key)
            }
            _ => Get::directed(job.attribute, job.port.into(), &route, self.m_key),
        }
    }

    fn settle(&mut self, job: Job, answer: Answer, engine: &mut Engine) {
        let Job { device, port, attribute, .. } = job;
        let node_info = || NodeInfo::decode(answer?).ok_or(Miss::Malformed);
        if self.devices.is_empty() {
            if let Ok(info) = node_info() {
                self.add(info, Vec::new(), engine);
                if !self.devices[0].is_switch() {
                    self.enter(0, info.entry, &info, engine);
                }
            }
            return;
        }
        if answer == Err(Miss::Silent) && attribute != Attribute::VENDOR_PORT_INFO {
            self.silent.entry(device).or_default().push(job);
        }
        match attribute {
            Attribute::NODE_INFO if !self.is_open(job) => {}
            Attribute::NODE_INFO => {
                let beyond =
                    node_info().map_or_else(Beyond::Missed, |info| self.found(job, info, engine));
                self.port(device, port).beyond = Some(beyond);
            }
            Attribute::NODE_DESCRIPTION => {
                self.devices[device].description = Some(answer.map(description))
            }
            Attribute::PORT_INFO => {
                self.port(device, port).info =
                    Some(answer.map(|data| self.port_info(job, data, engine)));
            }
            Attribute::SM_INFO => {
                let decode = |data| SmInfo {
                    guid: MANAGER_GUID.get(data),
                    state: MANAGER_STATE.get(data) as u8,
                    priority: MANAGER_PRIORITY.get(data) as u8,
                };
                self.port(device, port).manager = Some(answer.map(decode));
            }
            _ => {
                if let (Ok(data), Some(Ok(info))) = (answer, &mut self.port(device, port).info)
                    && VENDOR_SPEED.get(data) & 1 != 0
                {
                    info.speed = Some("FDR10");
                }
            }
        }
    }
}
