//! Reads the counters of every port that has a link, with as few requests as each agent allows.

use std::collections::HashMap;
use std::io;

use super::engine::{Answer, Engine, Job, Miss};
use super::{Device, Options, Phase, Transport, exchange, route_to};
use crate::mad::attributes::{Offers, PortInfo, corrects_with_reed_solomon};
use crate::mad::fields::{self, Layout};
use crate::mad::{self, ALL_PORTS, Attribute, Class, Get};

/// Counters under their sysfs names.
pub type Values = Vec<(&'static str, u64)>;

/// In each list of errors all of `fields::ERRORS` were read, and those at 0 are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub errors: Values,
    /// The 64-bit twins, where the port has them. They are no substitute: ConnectX-7 can leave one
    /// at 0 while its narrow twin fills up.
    pub wide_errors: Option<Values>,
    /// Any other counter that was read.
    pub others: Values,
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
        routed && device.head_of(port).is_some_and(|head| mad::is_assigned(head.lid))
    };
    if !ready(&devices[0], devices[0].info.entry) {
        return Ok(());
    }
    for (index, device) in devices.iter().enumerate() {
        let heads = (0..)
            .zip(&device.ports)
            .filter(|(port, own)| own.guid.is_some() && ready(device, *port));
        for (port, _) in heads {
            engine.push(Job::new(Attribute::CLASS_PORT_INFO, index, port));
        }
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

fn above_zero(layout: &'static Layout, data: &[u8]) -> Values {
    read(layout, data).filter(|(_, count)| *count > 0).collect()
}

impl Counts {
    fn has_counted(&self, name: &str) -> bool {
        self.errors.iter().chain(self.wide_errors.iter().flatten()).any(|(own, _)| *own == name)
    }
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

    fn counts(&mut self, device: usize, port: u8) -> Option<&mut Counts> {
        self.devices[device].ports.get_mut(usize::from(port))?.counts.as_mut()?.as_mut().ok()
    }

    fn ask_each_port(&self, job: Job, engine: &mut Engine) {
        for port in self.ports(job) {
            engine.push(Job { port, ..job });
        }
    }

    /// Adds optional counters, or wider ones in place of those already there.
    fn add(&mut self, job: Job, layout: &'static Layout, answer: Answer) {
        if let (Some(counts), Ok(data)) = (self.counts(job.device, job.port), answer) {
            counts.others.retain(|(name, _)| layout.iter().all(|(new, _)| new != name));
            counts.others.extend(read(layout, data));
        }
    }

    /// A sum of 0 stands for every port. Either width can be cleared or stand still by itself, so
    /// each has its own sum.
    fn sum(&mut self, job: Job, answer: Answer, offers: Offers, engine: &mut Engine) {
        let is_wide = job.attribute == Attribute::PORT_COUNTERS_EXTENDED;
        let layout = if is_wide { fields::WIDE_ERRORS } else { fields::ERRORS };
        if !answer.is_ok_and(|data| above_zero(layout, data).is_empty()) {
            return self.ask_each_port(job, engine);
        }
        self.record(job, Ok(Counts { wide_errors: is_wide.then(Vec::new), ..Counts::default() }));
        if !is_wide && offers.wide_errors() {
            engine.push(Job { attribute: Attribute::PORT_COUNTERS_EXTENDED, ..job });
        }
    }

    /// These come first, so that a wide counter that works is never below its twin.
    fn narrow(&mut self, job: Job, answer: Answer, offers: Offers, engine: &mut Engine) {
        let counts = answer.map(|data| {
            let wait = read(fields::WAIT, data).filter(|_| offers.has(Offers::WAIT));
            let others = read(fields::TRAFFIC, data).chain(wait).collect();
            Counts { errors: above_zero(fields::ERRORS, data), wide_errors: None, others }
        });
        self.record(job, counts);
        if answer.is_ok() && offers.wide_traffic() {
            engine.push(Job { attribute: Attribute::PORT_COUNTERS_EXTENDED, ..job });
        } else {
            self.ask_for_details(job, offers, engine);
        }
    }

    /// Without an answer, the narrow counters stand.
    fn wide(&mut self, job: Job, answer: Answer, offers: Offers, engine: &mut Engine) {
        self.add(job, fields::WIDE_TRAFFIC, answer);
        if offers.wide_errors() {
            self.add(job, fields::WIDE_WAIT, answer);
            if let Some(counts) = self.counts(job.device, job.port) {
                counts.wide_errors = answer.ok().map(|data| above_zero(fields::WIDE_ERRORS, data));
            }
        }
        self.ask_for_details(job, offers, engine);
    }

    fn ask_for_details(&mut self, job: Job, offers: Offers, engine: &mut Engine) {
        let head = self.devices[job.device].head_of(job.port);
        let has_fec = offers.has(Offers::FEC)
            && head.is_some_and(|head| head.capabilities.has_info_extended());
        let Some(counts) = self.counts(job.device, job.port) else { return };
        if counts.has_counted("port_rcv_errors") && !offers.is_a_drivers() {
            engine.push(Job { attribute: Attribute::RCV_ERROR_DETAILS, ..job });
        }
        let signs = ["port_rcv_errors", "symbol_error", "link_error_recovery"];
        if has_fec && signs.iter().any(|name| counts.has_counted(name)) {
            engine.push(Job { attribute: Attribute::PORT_INFO_EXTENDED, ..job });
        }
    }
}

impl Phase for Counters<'_> {
    fn build(&mut self, job: Job) -> Option<Get> {
        let Job { attribute, device, port, .. } = job;
        let lid = self.devices[device].head_of(port)?.lid;
        match attribute {
            _ if attribute.class() == Class::Subnet => Get::directed(
                attribute,
                port.into(),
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
                let job = Job { attribute: Attribute::PORT_COUNTERS, ..job };
                if job.port == 0 && offers.has(Offers::SUM) && !self.options.all_ports {
                    engine.push(Job { port: ALL_PORTS, ..job });
                } else {
                    self.ask_each_port(job, engine);
                }
            }
            _ if job.port == ALL_PORTS => self.sum(job, answer, offers, engine),
            Attribute::PORT_COUNTERS => self.narrow(job, answer, offers, engine),
            Attribute::PORT_COUNTERS_EXTENDED => self.wide(job, answer, offers, engine),
            Attribute::RCV_ERROR_DETAILS => self.add(job, fields::DETAILS, answer),
            Attribute::EXTENDED_SPEEDS_COUNTERS => self.add(job, fields::FEC, answer),
            Attribute::PORT_INFO_EXTENDED if answer.is_ok_and(corrects_with_reed_solomon) => {
                engine.push(Job { attribute: Attribute::EXTENDED_SPEEDS_COUNTERS, ..job });
            }
            _ => {}
        }
    }
}
