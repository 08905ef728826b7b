//! Reads the counters of every port that has a link, with as few requests as each agent allows.

use std::collections::HashMap;
use std::io;

use super::engine::{Answer, Engine, Job, Miss};
use super::{Device, Options, Phase, Transport, exchange, route_to};
use crate::mad::attributes::{Offers, PortInfo, corrects_with_reed_solomon};
use crate::mad::fields::{self, Layout};
use crate::mad::{ALL_PORTS, Attribute, Class, Get};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// The error counters are the 64-bit ones.
    pub wide: bool,
    /// All of `fields::ERRORS` were read, and those at 0 are left out. Any other counter is here if
    /// it was read.
    pub values: Vec<(&'static str, u64)>,
}

struct Counters<'a> {
    devices: &'a mut [Device],
    /// By device and the port that holds the LID.
    offers: HashMap<(usize, u8), Offers>,
    options: &'a Options,
}

pub fn run(
    link: &mut dyn Transport,
    engine: &mut Engine,
    options: &Options,
    devices: &mut [Device],
) -> io::Result<()> {
    // These requests go by LID, so they need a subnet manager to have done its work.
    let ready = |device: &Device, port| {
        let routed = device.is_switch()
            || device.port_info(port).is_some_and(|info| info.state == PortInfo::ACTIVE);
        routed && device.head_of(port).is_some_and(|head| head.lid != 0)
    };
    if !ready(&devices[0], devices[0].info.entry) {
        return Ok(());
    }
    for (index, device) in devices.iter().enumerate() {
        let heads = (0..)
            .zip(&device.ports)
            .filter(|(port, own)| own.guid.is_some() && ready(device, *port));
        heads.for_each(|(port, _)| {
            engine.push(Job { attribute: Attribute::CLASS_PORT_INFO, device: index, port })
        });
    }
    exchange(
        link,
        engine,
        &mut Counters { devices, offers: HashMap::new(), options },
        options.windows.timeout,
    )
}

fn read(layout: &'static Layout, data: &[u8]) -> impl Iterator<Item = (&'static str, u64)> {
    layout.iter().map(|(name, field)| (*name, field.get(data)))
}

impl Counters<'_> {
    fn head(&self, job: Job) -> (usize, u8) {
        (job.device, if self.devices[job.device].is_switch() { 0 } else { job.port })
    }

    /// The ports with a link that a job stands for.
    fn ports(&self, job: Job) -> Vec<u8> {
        let device = &self.devices[job.device];
        let linked = |port: &u8| device.port_info(*port).is_some_and(PortInfo::has_link);
        match job.port {
            0 | ALL_PORTS => (1..=device.info.ports).filter(linked).collect(),
            port => vec![port],
        }
    }

    fn record(&mut self, job: Job, counts: Result<Counts, Miss>) {
        for port in self.ports(job) {
            self.devices[job.device].ports[usize::from(port)].counts = Some(counts.clone());
        }
    }

    /// Adds optional counters, or wider ones in place of those already there.
    fn add(&mut self, job: Job, layout: &'static Layout, answer: Answer) {
        let counts = &mut self.devices[job.device].ports[usize::from(job.port)].counts;
        if let (Some(Ok(counts)), Ok(data)) = (counts, answer) {
            counts.values.retain(|(name, _)| layout.iter().all(|(new, _)| new != name));
            counts.values.extend(read(layout, data));
        }
    }

    fn errors(&mut self, job: Job, answer: Answer, offers: Offers, engine: &mut Engine) {
        let wide = job.attribute == Attribute::PORT_COUNTERS_EXTENDED;
        let (errors, traffic, wait) = match wide {
            true => (fields::WIDE_ERRORS, fields::WIDE_TRAFFIC, fields::WIDE_WAIT),
            false => (fields::ERRORS, fields::TRAFFIC, fields::WAIT),
        };
        let mut ask = |attribute, port| engine.push(Job { attribute, port, ..job });
        let values = answer
            .map(|data| read(errors, data).filter(|(_, count)| *count > 0).collect::<Vec<_>>());
        let (mut values, data) = match (values, answer) {
            (Ok(values), _) if job.port == ALL_PORTS && values.is_empty() => {
                return self.record(job, Ok(Counts { wide, values }));
            }
            _ if job.port == ALL_PORTS => {
                return self.ports(job).into_iter().for_each(|port| ask(job.attribute, port));
            }
            (Ok(values), Ok(data)) => (values, data),
            (Err(Miss::Refused(_)), _) if wide => return ask(Attribute::PORT_COUNTERS, job.port),
            (Err(miss), _) | (_, Err(miss)) => return self.record(job, Err(miss)),
        };
        let has = |name| values.iter().any(|(counter, _)| *counter == name);
        if has("port_rcv_errors") && !offers.is_a_drivers() {
            ask(Attribute::RCV_ERROR_DETAILS, job.port);
        }
        let head = self.devices[job.device].head_of(job.port);
        if ["port_rcv_errors", "symbol_error", "link_error_recovery"].into_iter().any(has)
            && offers.has(Offers::FEC)
            && head.is_some_and(|head| head.capabilities.has_info_extended())
        {
            ask(Attribute::PORT_INFO_EXTENDED, job.port);
        }
        if offers.wide_traffic() && !offers.wide_errors() {
            ask(Attribute::PORT_COUNTERS_EXTENDED, job.port);
        }
        values.extend(
            read(traffic, data)
                .chain(read(wait, data).filter(|_| wide || offers.has(Offers::WAIT))),
        );
        self.record(job, Ok(Counts { wide, values }));
    }
}

impl Phase for Counters<'_> {
    fn build(&mut self, job: Job) -> Option<Get> {
        let Job { attribute, device, port } = job;
        let lid = self.devices[device].head_of(port)?.lid;
        match attribute {
            Attribute(Class::Subnet, _) => Get::directed(
                attribute,
                port,
                &route_to(self.devices, device, port),
                self.options.m_key,
            ),
            Attribute::CLASS_PORT_INFO => Some(Get::counters(attribute, 0, lid)),
            _ => Some(Get::counters(attribute, port, lid)),
        }
    }

    fn settle(&mut self, job: Job, answer: Answer, engine: &mut Engine) {
        let offers = self.offers.get(&self.head(job)).copied().unwrap_or_default();
        match job.attribute {
            // A silent agent costs this one request, and not one for each port.
            Attribute::CLASS_PORT_INFO if answer == Err(Miss::Silent) => {
                self.record(job, Err(Miss::Silent))
            }
            Attribute::CLASS_PORT_INFO => {
                let offers = answer.map(Offers::decode).unwrap_or_default();
                self.offers.insert(self.head(job), offers);
                let attribute = if offers.wide_errors() {
                    Attribute::PORT_COUNTERS_EXTENDED
                } else {
                    Attribute::PORT_COUNTERS
                };
                let sum = job.port == 0 && offers.has(Offers::SUM) && !self.options.all_ports;
                let ports = if sum { vec![ALL_PORTS] } else { self.ports(job) };
                ports.into_iter().for_each(|port| engine.push(Job { attribute, port, ..job }));
            }
            Attribute::PORT_COUNTERS_EXTENDED if !offers.wide_errors() => {
                self.add(job, fields::WIDE_TRAFFIC, answer)
            }
            Attribute::RCV_ERROR_DETAILS => self.add(job, fields::DETAILS, answer),
            Attribute::EXTENDED_SPEEDS_COUNTERS => self.add(job, fields::FEC, answer),
            Attribute::PORT_INFO_EXTENDED if answer.is_ok_and(corrects_with_reed_solomon) => {
                engine.push(Job { attribute: Attribute::EXTENDED_SPEEDS_COUNTERS, ..job });
            }
            Attribute::PORT_INFO_EXTENDED => {}
            _ => self.errors(job, answer, offers, engine),
        }
    }
}
