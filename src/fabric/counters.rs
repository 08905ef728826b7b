//! Gathers each port's and each GPU's counters from all their readings.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::best::{same_gpu, same_port};
use super::cable::CableEnd;
use super::planes::Plane;
use super::series::{Epoch, Origin, Rise, Sample, Series};
use super::{Fabric, HostPort, Node};
use crate::model::compact::ByName;
use crate::model::counter::{Counter, Signal, is_a_count};
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::phy::Phy;
use crate::model::port::Port;
use crate::model::snapshot::Reading;
use crate::model::subject::PortId;
use crate::model::subnet::{End, Tally};
use crate::past::events::Errors;
use crate::past::nvlinks::NvlinkPast;
use crate::past::outages::FEW_ERRORS;

/// One reading of all of a port's counters.
struct Look<'a> {
    time: Option<Timestamp>,
    epoch: Option<Epoch>,
    is_by_another_tool: bool,
    values: Values<'a>,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Host(&'a Port),
    /// All but the 64-bit error counters. The number is the plane's, or 0.
    Swept(&'a Tally, u8),
    SweptWide(&'a Tally, u8),
    Listed(&'a Tally),
}

/// Every reading of one port's counters, by origin and oldest first.
pub struct PortCounters<'a> {
    looks: Vec<Look<'a>>,
    past: Vec<&'a Errors>,
    fabric: &'a Fabric<'a>,
    port: PortId,
}

impl Look<'_> {
    fn sample(&self, name: &str, counter: &Counter) -> Option<Sample> {
        let (origin, value, is_wide) = match self.values {
            // Ethernet ports map these files onto wider counters.
            Values::Host(port) => (Origin::Host, port.counter(name)?.get()?, port.is_ethernet()),
            // A sweep leaves out the standard error counters that are at 0.
            Values::Swept(tally, plane) if counter.is_standard_error() => {
                (Origin::Sweep(plane), *tally.narrow_errors()?.get(name).unwrap_or(&0), false)
            }
            Values::SweptWide(tally, plane) if counter.is_standard_error() => {
                (Origin::WideSweep(plane), *tally.values.get(name).unwrap_or(&0), true)
            }
            Values::Swept(tally, plane) => {
                (Origin::Sweep(plane), *tally.values.get(name)?, tally.wide)
            }
            Values::SweptWide(..) => return None,
            Values::Listed(tally) => (Origin::Listing, *tally.values.get(name)?, tally.wide),
        };
        let is_stuck = counter.is_saturated(value, is_wide);
        let sample = Sample {
            origin,
            time: self.time,
            epoch: self.epoch,
            value,
            is_wide,
            is_stuck,
            may_be_a_glance: self.is_by_another_tool,
        };
        (value != Tally::BLANK).then_some(sample)
    }
}

impl<'a> PortCounters<'a> {
    fn with_past(self, end: &CableEnd<'a>) -> Self {
        let of_cable = end.past().into_iter().flat_map(|past| &past.errors);
        Self { past: of_cable.filter(|errors| errors.port == end.id).collect(), ..self }
    }

    pub fn series(&self, name: &str) -> Series {
        self.series_of(name, &Counter::named(name))
    }

    /// Without the errors that came of a reboot or an outage.
    pub fn series_of(&self, name: &str, counter: &Counter) -> Series {
        let mut series = self.in_hand(name, counter);
        if matches!(counter.signal, Signal::Crc | Signal::Symbol | Signal::Recovery) {
            series = series.excusing(|step| {
                let excused = self.fabric.link_downs().excused_errors.get(&self.port);
                excused.is_some_and(|all| all.contains(&(counter.signal, step.rise)))
            });
        }
        series.with_past(self.past_rises(name))
    }

    pub fn series_as_read(&self, name: &str, counter: &Counter) -> Series {
        self.in_hand(name, counter).with_past(self.past_rises(name))
    }

    fn in_hand(&self, name: &str, counter: &Counter) -> Series {
        let samples = self.looks.iter().filter_map(|look| look.sample(name, counter));
        Series::new(samples, &self.fabric.settings.limits)
    }

    fn past_rises(&self, name: &str) -> &'a [Rise] {
        self.past.iter().find(|errors| errors.counter == name).map_or(&[], |errors| &errors.rises)
    }

    /// The counters that some reading has above 0.
    pub fn above_zero(&self) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        for look in &self.looks {
            match look.values {
                Values::Host(port) => {
                    let counted = port.all_counters().filter(|(_, count)| count.get() > Some(0));
                    names.extend(counted.map(|(name, _)| name.as_str()));
                }
                Values::Swept(tally, _) | Values::Listed(tally) => {
                    let all = tally.values.iter().chain(tally.narrow.iter().flat_map(ByName::iter));
                    names.extend(
                        all.filter(|(_, count)| **count > 0).map(|(name, _)| name.as_str()),
                    );
                }
                Values::SweptWide(..) => {}
            }
        }
        names
    }

    pub fn was_swept_twice(&self) -> bool {
        let mut sweeps = self.looks.iter().rev().filter_map(|look| match look.values {
            Values::Swept(tally, _) => Some((look.time?, tally)),
            _ => None,
        });
        let Some(((last, new), (before, old))) = sweeps.next().zip(sweeps.next()) else {
            return false;
        };
        let share_a_width =
            old.wide && new.wide || old.narrow_errors().and(new.narrow_errors()).is_some();
        before < last && share_a_width
    }

    pub fn is_empty(&self) -> bool {
        self.looks.is_empty() && self.past.is_empty()
    }
}

impl<'a> CableEnd<'a> {
    /// The planes of an XDR port count apart, and each is a source of its own here.
    pub fn counters(&self) -> PortCounters<'a> {
        let mut looks = Vec::from_iter(self.looks_by_host());
        looks.append(&mut self.looks_by_sweeps());
        looks.extend(self.looks_in_listings());
        self.gather(looks).with_past(self)
    }

    pub fn was_swept_twice(&self) -> bool {
        self.gather(self.looks_by_sweeps()).was_swept_twice()
    }

    /// A sound plane says nothing of the others, so rules look at each alone. Hosts do not count by plane.
    pub fn counters_by_plane(&self) -> Vec<(Option<Plane>, PortCounters<'a>)> {
        if self.planes().len() < 2 {
            return vec![(None, self.counters())];
        }
        let whole = self.gather(self.looks_by_host().chain(self.looks_in_listings()).collect());
        let each = self
            .planes()
            .iter()
            .map(|plane| (Some(*plane), self.gather(self.sweeps_of_plane(*plane))));
        [(None, whole.with_past(self))].into_iter().chain(each).collect()
    }

    fn gather(&self, looks: Vec<Look<'a>>) -> PortCounters<'a> {
        PortCounters { looks, past: Vec::new(), fabric: self.fabric, port: self.id.clone() }
    }

    pub fn planes(&self) -> &'a [Plane] {
        self.id.end().map_or(&[], |end| self.fabric.wiring.planes.of_port(end))
    }

    fn looks_by_host(&self) -> impl Iterator<Item = Look<'a>> {
        self.host.into_iter().flat_map(|(node, port)| node.looks_at(port))
    }

    fn looks_by_sweeps(&self) -> Vec<Look<'a>> {
        match self.planes() {
            [] => self.id.end().map(|end| self.sweeps_of(end, 0)).unwrap_or_default(),
            planes => planes.iter().flat_map(|plane| self.sweeps_of_plane(*plane)).collect(),
        }
    }

    fn looks_in_listings(&self) -> impl Iterator<Item = Look<'a>> {
        let listed = self.listed().iter().map(|listed| Values::Listed(&listed.tally));
        listed.map(|values| Look { time: None, epoch: None, is_by_another_tool: true, values })
    }

    fn sweeps_of_plane(&self, plane: Plane) -> Vec<Look<'a>> {
        self.sweeps_of(plane.end, plane.number)
    }

    /// What the port counted while it was cabled elsewhere says nothing of this cable.
    fn sweeps_of(&self, read_as: End, plane: u8) -> Vec<Look<'a>> {
        let wiring = &self.fabric.wiring;
        let end = wiring.planes.whole_port(read_as);
        let peer = wiring.peers.get(&end);
        let mut looks = Vec::new();
        let mut wide_looks = Vec::new();
        for (as_read, subnet) in wiring.as_read.iter().zip(wiring.subnets) {
            let port = as_read.device(read_as.guid).and_then(|device| device.port(read_as.port));
            let Some(tally) = port.and_then(|port| port.counters.get()) else { continue };
            // UFM's faster endpoint gives counters and no links.
            if peer.is_none_or(|peer| subnet.link(end, *peer).is_some()) || subnet.links.is_empty()
            {
                let look = Look {
                    time: subnet.time(),
                    epoch: Some(Epoch::default()),
                    is_by_another_tool: subnet.is_by_another_tool(),
                    values: Values::Swept(tally, plane),
                };
                if tally.wide {
                    wide_looks.push(Look { values: Values::SweptWide(tally, plane), ..look });
                }
                looks.push(look);
            }
        }
        looks.append(&mut wide_looks);
        looks
    }
}

fn host_sample(reading: &Reading, epoch: Option<Epoch>, value: u64) -> Sample {
    Sample {
        origin: Origin::Host,
        time: reading.time,
        epoch,
        value,
        is_wide: true,
        is_stuck: false,
        may_be_a_glance: false,
    }
}

/// A reboot does not clear every adapter. One that it did clear has sent fewer packets than before,
/// until a job raises the count again.
fn may_have_kept_its_counts(was: &Port, now: &Port) -> bool {
    packets_sent(was) > Some(0) && packets_sent(was) <= packets_sent(now)
}

fn packets_sent(port: &Port) -> Option<u64> {
    port.counter("port_xmit_packets")?.get()
}

/// Every reading of one GPU's links, oldest first.
pub struct NvlinkCounters<'a> {
    looks: Vec<(&'a Reading, Option<Epoch>, &'a Links)>,
    /// What the history has of them, by link.
    past: Vec<(usize, &'a Errors)>,
}

impl NvlinkCounters<'_> {
    /// Without the few errors that a link counts as it trains at a boot.
    pub fn series(&self, name: &str, link: usize, limits: &Limits) -> Series {
        let samples = self.looks.iter().filter_map(|(reading, boot, links)| {
            let value = links.counters.get(name)?.get(link)?.get()?;
            let is_stuck = value == u64::from(u32::MAX) || !is_a_count(value);
            let boot = boot.map(|epoch| Epoch { starts_at_zero: true, ..epoch });
            Some(Sample { is_stuck, ..host_sample(reading, boot, value) })
        });
        let past = self.past.iter().find(|(own, errors)| *own == link && errors.counter == name);
        Series::new(samples, limits)
            .excusing(|step| step.has_a_boot && step.rise.count <= FEW_ERRORS)
            .with_past(past.map_or(&[], |(_, errors)| &errors.rises))
    }

    /// Each link and counter that has recorded errors.
    pub fn recorded(&self) -> impl Iterator<Item = (usize, &'static str)> {
        self.past.iter().map(|(link, errors)| (*link, errors.counter))
    }

    /// It is 0 on every link in every reading, so one link stands for all.
    pub fn is_always_zero(&self, name: &str) -> bool {
        self.recorded().all(|(_, counter)| counter != name)
            && self
                .looks
                .iter()
                .all(|(.., links)| links.counters.get(name).is_none_or(|all| all.is_zero()))
    }
}

impl<'a> Node<'a> {
    fn readings_by_boot(&self) -> impl Iterator<Item = (&'a Reading, Option<Epoch>)> + use<'a> {
        let mut last_boot = None;
        let mut epoch = Epoch::default();
        self.readings.iter().map(move |reading| {
            let Some(boot) = &reading.boot else { return (reading, None) };
            if last_boot.replace(&boot.id).is_some_and(|last| *last != boot.id) {
                epoch =
                    Epoch { number: epoch.number + 1, cleared_at: reading.booted_at(), ..epoch };
            }
            (reading, Some(epoch))
        })
    }

    /// Each step between two readings of its ports in which it booted. A boot before the first of
    /// them is a moment.
    pub(super) fn boots(&self) -> Vec<Rise> {
        let mut boots = Vec::new();
        let mut last = None;
        for (reading, epoch) in self.readings_by_boot().filter(|(it, _)| it.adapters.was_asked()) {
            let Some((epoch, to)) = epoch.zip(reading.time) else { continue };
            match last.replace((epoch.number, to)) {
                Some((number, _)) if number == epoch.number => {}
                Some((_, from)) => boots.push(Rise { count: 0, from, to }),
                None => boots.extend(reading.booted_at().map(|to| Rise { count: 0, from: to, to })),
            }
        }
        boots
    }

    pub(super) fn has_rebooted(&self) -> bool {
        self.readings_by_boot().any(|(_, epoch)| epoch.is_some_and(|epoch| epoch.number > 0))
    }

    /// From its first known boot to its last reading.
    pub(super) fn running(&self) -> Option<Rise> {
        let from = self.readings.iter().find_map(Reading::booted_at)?;
        Some(Rise { count: 0, from, to: self.read_at()? })
    }

    fn looks_at(&self, port: &HostPort<'a>) -> impl Iterator<Item = Look<'a>> {
        let mut last = None;
        self.readings_by_boot().filter_map(move |(reading, mut epoch)| {
            let then = same_port(reading, port.adapter, port.port.number)?;
            if let Some((was, epoch)) = last.replace(then).zip(epoch.as_mut()) {
                epoch.cleared_at.take_if(|_| may_have_kept_its_counts(was, then));
            }
            let values = Values::Host(then);
            Some(Look { time: reading.time, epoch, is_by_another_tool: false, values })
        })
    }

    pub fn nvlink_counters(&self, gpu: &Gpu) -> NvlinkCounters<'a> {
        let looks = self.readings_by_boot().filter_map(|(reading, boot)| {
            Some((reading, boot, same_gpu(reading, gpu)?.links.get()?))
        });
        NvlinkCounters { looks: looks.collect(), past: self.recorded_errors(gpu.index) }
    }

    /// Of a GPU that may be lost by now.
    pub fn nvlink_counters_at(&self, index: u32) -> NvlinkCounters<'a> {
        match self.present_gpus().iter().find(|gpu| gpu.index == index) {
            Some(gpu) => self.nvlink_counters(gpu),
            None => NvlinkCounters { looks: Vec::new(), past: self.recorded_errors(index) },
        }
    }

    /// The driver renumbers the GPUs after a missing one.
    pub fn index_now(&self, past: &NvlinkPast) -> u32 {
        let mut gpus = self.present_gpus().iter().filter(|_| past.uuid.is_some());
        gpus.find(|gpu| gpu.uuid.get() == past.uuid.as_ref()).map_or(past.gpu, |gpu| gpu.index)
    }

    fn recorded_errors(&self, index: u32) -> Vec<(usize, &'a Errors)> {
        let own = self.nvlink_past.iter().filter(|past| self.index_now(past) == index);
        own.flat_map(|past| past.errors.iter().map(|errors| (past.link, errors))).collect()
    }

    pub fn icrc_errors(&self, phy: &Phy, limits: &Limits) -> Series {
        let samples = self.readings_by_boot().filter_map(|(reading, boot)| {
            let same =
                reading.phy.iter().find(|it| it.device == phy.device && it.port == phy.port)?;
            let value = *same.icrc_errors.get()?;
            Some(host_sample(reading, boot, value))
        });
        Series::new(samples, limits)
    }
}
