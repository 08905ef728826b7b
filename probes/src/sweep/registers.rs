//! Reads the registers of ports' physical layers, by LID, with the vendor's class.

use std::io;

use super::engine::{Answer, Engine, Job, Miss};
use super::{Options, Phase, Traffic, Transport, exchange};
use crate::mad::registers::{OFFERS_REGISTERS, Register};
use crate::mad::{Attribute, Get};

/// After this many requests with no answer, a device is asked no more.
const MOST_SILENT_REQUESTS: usize = 4;

pub struct Query {
    pub lid: u16,
    pub vendor_key: u64,
    pub ports: Vec<u8>,
}

/// The pages of one port. They are handed over as soon as all are in, since a large subnet's would
/// take much memory.
pub struct Pages([Option<Result<Vec<u8>, Miss>>; Register::ALL.len()]);

impl Pages {
    pub fn get(&self, register: Register) -> Result<&[u8], Miss> {
        match &self.0[register as usize] {
            Some(Ok(page)) => Ok(page),
            Some(Err(miss)) => Err(*miss),
            None => Err(Miss::Silent),
        }
    }
}

/// Where the results go. A device is known by the index of its query.
pub trait Sink {
    fn port(&mut self, device: usize, port: u8, pages: &Pages);

    /// It refused the class, or said that it gives no registers, or did not answer.
    fn not_offered(&mut self, device: usize);
}

#[derive(Default)]
struct Device {
    /// The ports that still wait for a page.
    open: Vec<(u8, Pages)>,
    silent_requests: usize,
}

struct Registers<'a> {
    queries: &'a [Query],
    devices: Vec<Device>,
    /// Those that did not answer for GeneralInfo.
    silent: Vec<usize>,
    is_offered: bool,
    sink: &'a mut dyn Sink,
}

pub fn read(
    link: &mut dyn Transport,
    options: &Options,
    queries: &[Query],
    sink: &mut dyn Sink,
) -> io::Result<Traffic> {
    let mut engine = Engine::new(options.windows);
    let ask = |device| Job::new(Attribute::GENERAL_INFO, device, 0);
    for device in 0..queries.len() {
        engine.push_once(ask(device));
    }
    let devices = queries.iter().map(|_| Device::default()).collect();
    let mut phase = Registers { queries, devices, silent: Vec::new(), is_offered: false, sink };
    exchange(link, &mut engine, &mut phase, options.windows.timeout)?;
    // Where others answer, silence is more likely a lost datagram than a lack of the class.
    if phase.is_offered {
        for device in phase.silent.drain(..) {
            engine.push_again(ask(device));
        }
        exchange(link, &mut engine, &mut phase, options.windows.timeout)?;
    }
    for device in &phase.silent {
        phase.sink.not_offered(*device);
    }
    Ok(engine.traffic)
}

impl Registers<'_> {
    fn general_info(&mut self, device: usize, answer: Answer, engine: &mut Engine) {
        match answer {
            Ok(data) if OFFERS_REGISTERS.get(data) == 1 => self.is_offered = true,
            Err(Miss::Silent | Miss::Malformed) => return self.silent.push(device),
            Err(Miss::Refused(status)) if status & crate::mad::BUSY != 0 => {
                return self.silent.push(device);
            }
            _ => return self.sink.not_offered(device),
        }
        for &port in &self.queries[device].ports {
            for part in 0..Register::ALL.len() as u16 {
                engine.push(Job { part, ..Job::new(Attribute::ACCESS_REGISTER, device, port) });
            }
        }
    }

    fn page(&mut self, job: Job, page: Result<Vec<u8>, Miss>) {
        let open = &mut self.devices[job.device].open;
        let place = open.iter().position(|(port, _)| *port == job.port).unwrap_or_else(|| {
            open.push((job.port, Pages(Default::default())));
            open.len() - 1
        });
        let Pages(pages) = &mut open[place].1;
        pages[usize::from(job.part)] = Some(page);
        if pages.iter().all(Option::is_some) {
            self.sink.port(job.device, job.port, &open.swap_remove(place).1);
        }
    }
}

impl Phase for Registers<'_> {
    fn build(&mut self, job: Job) -> Option<Get> {
        let Query { lid, vendor_key, .. } = self.queries[job.device];
        if job.attribute == Attribute::GENERAL_INFO {
            return Some(Get::general_info(lid, vendor_key));
        }
        if self.devices[job.device].silent_requests >= MOST_SILENT_REQUESTS {
            self.page(job, Err(Miss::Silent));
            return None;
        }
        Some(Get::register(Register::ALL[usize::from(job.part)], job.port, lid, vendor_key))
    }

    fn settle(&mut self, job: Job, answer: Answer, engine: &mut Engine) {
        if job.attribute == Attribute::GENERAL_INFO {
            return self.general_info(job.device, answer, engine);
        }
        self.devices[job.device].silent_requests += usize::from(answer == Err(Miss::Silent));
        let register = Register::ALL[usize::from(job.part)];
        let page = answer.and_then(|data| register.page(data).ok_or(Miss::Malformed));
        self.page(job, page.map(<[u8]>::to_vec));
    }
}
