//! Chooses the local ports from which to sweep: one for each subnet that this host is on.

use std::io;
use std::path::{Path, PathBuf};

use fabvet_probes::sysfs::{Device, umad_of};
use fabvet_probes::umad::{LocalPort, OpenError, Umad};
use jiff::Timestamp;

use super::access::{Access, Progress, VendorKeys};
use super::details::{self, Detail};
use super::ports;
use super::sweep::{self, NotSwept};
use super::sweeper::{Extras, Sweeper};
use crate::model::limits::Limits;
use crate::model::port::{Adapter, Port};
use crate::model::subnet::Subnet;
use crate::model::text::join;
use crate::model::value::Value;

/// IsSMDisabled: the port cannot send subnet-management datagrams.
const NO_SMPS: u32 = 0x400;
/// The default partition, as a full member and as a limited one.
const DEFAULT_KEYS: [u16; 2] = [0xffff, 0x7fff];

#[derive(Default)]
pub struct LocalPorts {
    /// Looked at only on a host with no adapter, since libibumad always reads the real one.
    pub sysfs: Option<PathBuf>,
    pub ca: Option<String>,
    pub port: Option<u8>,
    pub m_key: u64,
    pub vendor_keys: VendorKeys,
    pub all_ports: bool,
    pub extras: Extras,
}

struct Candidate<'a> {
    adapter: &'a Adapter,
    port: &'a Port,
    sends_smps: bool,
    local: LocalPort,
}

impl<'a> Candidate<'a> {
    fn new(sysfs: &Path, adapter: &'a Adapter, port: &'a Port) -> Self {
        let device = adapter.name.clone();
        let number = port.number;
        let mask =
            Device::named(sysfs, &device).port(number).0.text("cap_mask").unwrap_or_default();
        let sends_smps =
            u32::from_str_radix(mask.trim_start_matches("0x"), 16).unwrap_or(0) & NO_SMPS == 0;
        let local = LocalPort { umad: umad_of(sysfs, &device, number), device, number };
        Self { adapter, port, sends_smps, local }
    }

    fn shares_guid(&self, other: &Candidate) -> bool {
        self.port.guid().is_some() && self.port.guid() == other.port.guid()
    }

    fn sends_smps_for(&self, gsi: &Candidate) -> bool {
        match gsi.sends_smps {
            true => std::ptr::eq(self, gsi),
            false => self.sends_smps && self.port.has_link() && self.shares_guid(gsi),
        }
    }
}

/// Where a sweep starts. On most adapters both are the same port. A multi-plane adapter has a
/// device for each, and gives both the same port GUID.
struct Origin<'a> {
    /// Carries the subnet-management datagrams.
    smi: &'a Candidate<'a>,
    /// Carries the general datagrams, such as those that read counters.
    gsi: &'a Candidate<'a>,
}

struct Chosen<'a> {
    origins: Vec<Origin<'a>>,
    /// They have a link, and cannot sweep.
    without_smps: Vec<&'a Candidate<'a>>,
}

struct FailedPort<'a> {
    port: &'a Port,
    reason: NotSwept,
}

fn candidates<'a>(sysfs: &Path, adapters: &'a [Adapter]) -> Vec<Candidate<'a>> {
    let ports = adapters.iter().flat_map(|adapter| {
        let ports = adapter.ports.get().into_iter().flatten();
        ports.map(move |port| Candidate::new(sysfs, adapter, port))
    });
    ports.collect()
}

fn names(ports: &[&Candidate]) -> String {
    join(ports.iter().map(|port| &port.local), ", ")
}

/// Keeps the ports that pass. If none does, `lack` makes the error from the names of them all.
fn narrow(
    ports: &mut Vec<&Candidate>,
    passes: impl Fn(&Candidate) -> bool,
    lack: fn(String) -> NotSwept,
) -> Result<(), NotSwept> {
    let before = names(ports);
    ports.retain(|port| passes(port));
    if ports.is_empty() { Err(lack(before)) } else { Ok(()) }
}

/// The ways to sweep the subnet that `port` is on.
fn origins_of<'a>(port: &'a Candidate<'a>, all: &'a [Candidate<'a>]) -> Vec<Origin<'a>> {
    let gsi = all.iter().find(|gsi| !gsi.sends_smps && gsi.shares_guid(port)).unwrap_or(port);
    all.iter().filter(|smi| smi.sends_smps_for(gsi)).map(|smi| Origin { smi, gsi }).collect()
}

fn adapters_in(sysfs: &Path) -> Vec<Adapter> {
    ports::read_without_counters(sysfs).get().cloned().unwrap_or_default()
}

/// Whether one of the sweeps has found this local port.
fn covered(subnets: &[Subnet], port: &Port) -> bool {
    subnets.iter().flat_map(Subnet::swept_ports).any(|(end, own)| {
        end.port == port.number
            && own.address.is_some_and(|address| Some(address.guid) == port.guid())
    })
}

impl LocalPorts {
    fn is_asked_for(&self, it: &Candidate) -> bool {
        self.ca.as_ref().is_none_or(|ca| *ca == it.adapter.name)
            && self.port.is_none_or(|number| number == it.port.number)
    }

    fn is_usable(&self, it: &Candidate) -> bool {
        !it.port.is_ethernet() && (!it.adapter.management || self.ca.is_some())
    }

    /// Active ports come first.
    fn choose<'a>(&self, all: &'a [Candidate<'a>]) -> Result<Chosen<'a>, NotSwept> {
        if all.is_empty() {
            return Err(NotSwept::NoAdapter);
        }
        let mut ports: Vec<_> = all.iter().collect();
        narrow(&mut ports, |it| self.is_asked_for(it), |ports| NotSwept::NoSuchPort { ports })?;
        narrow(&mut ports, |it| self.is_usable(it), |ports| NotSwept::NoInfiniBand { ports })?;
        narrow(&mut ports, |it| it.port.has_link(), |ports| NotSwept::NoLink { ports })?;
        let mut origins: Vec<_> = ports.iter().flat_map(|port| origins_of(port, all)).collect();
        origins.sort_by_key(|origin| !origin.smi.port.is_active());
        ports.retain(|port| origins_of(port, all).is_empty());
        if origins.is_empty() {
            return Err(NotSwept::NoSmps { ports: names(&ports) });
        }
        Ok(Chosen { origins, without_smps: ports })
    }

    /// With the sysfs that lists them.
    fn adapters(&self) -> (&Path, Vec<Adapter>) {
        let own = adapters_in(Path::new("/sys"));
        match self.sysfs.as_deref().filter(|_| own.is_empty()) {
            Some(other) => (other, adapters_in(other)),
            None => (Path::new("/sys"), own),
        }
    }

    fn sweep_all(&self, limits: &Limits) -> Result<Vec<Result<Subnet, NotSwept>>, NotSwept> {
        let (root, adapters) = self.adapters();
        let all = candidates(root, &adapters);
        let options = sweep::options(limits, self.m_key, self.all_ports);
        let mut subnets = Vec::<Subnet>::new();
        let mut failed = Vec::new();
        let Chosen { origins, mut without_smps } = self.choose(&all)?;
        for Origin { smi, gsi } in origins {
            if covered(&subnets, smi.port) {
                continue;
            }
            let default = default_partition(root, gsi);
            let swept = open(root, smi, gsi).map_err(NotSwept::from);
            match swept.and_then(|mut link| {
                sweep::run(&mut link, &options, smi.local.to_string(), Timestamp::now)
            }) {
                Ok(subnet) if default.is_some_and(|it| it.key == DEFAULT_KEYS[1]) => {
                    subnets.push(as_limited_member(subnet))
                }
                Ok(subnet) => subnets.push(subnet),
                Err(reason) => failed.push(FailedPort { port: smi.port, reason }),
            }
        }
        // A port's failure does not matter if another port reached its subnet. If no subnet was
        // reached, only the first failure is reported.
        failed.retain(|it| !covered(&subnets, it.port));
        failed.truncate(if subnets.is_empty() { 1 } else { usize::MAX });
        // A sweep does not find a virtual function's GUID. It counts as covered if its subnet
        // manager is that of a swept subnet.
        let masters: Vec<_> = subnets
            .iter()
            .filter_map(|subnet| Some(u32::from(subnet.sweep.as_ref()?.master_lid)))
            .collect();
        without_smps.retain(|own| {
            let is_virtual = own.adapter.pcie.get().is_none();
            let same_manager = own.port.sm_lid.get().is_some_and(|lid| masters.contains(lid));
            !(covered(&subnets, own.port) || is_virtual && same_manager)
        });
        if let Some(first) = without_smps.first() {
            let reason = NotSwept::NoSmps { ports: names(&without_smps) };
            failed.push(FailedPort { port: first.port, reason });
        }
        Ok(subnets.into_iter().map(Ok).chain(failed.into_iter().map(|it| Err(it.reason))).collect())
    }
}

/// An entry of a port's table of partition keys.
struct Partition {
    index: u16,
    key: u16,
}

fn default_partition(sysfs: &Path, gsi: &Candidate) -> Option<Partition> {
    let keys = Device::named(sysfs, &gsi.local.device).port(gsi.local.number).pkeys().ok()?;
    let found = DEFAULT_KEYS.iter().find_map(|wanted| keys.iter().find(|(_, key)| key == wanted));
    found.map(|&(index, key)| Partition { index, key })
}

fn open(sysfs: &Path, smi: &Candidate, gsi: &Candidate) -> Result<Umad, OpenError> {
    let pkey_index = default_partition(sysfs, gsi).map_or(0, |partition| partition.index);
    Umad::open(&smi.local, &gsi.local, pkey_index)
}

/// Two limited members of the default partition cannot talk, which is no fault of the other.
fn as_limited_member(mut subnet: Subnet) -> Subnet {
    for port in subnet.devices.iter_mut().flat_map(|device| &mut device.ports) {
        if let Value::Unreadable(why) = &mut port.counters {
            *why += "; this port is a limited member of the default partition, so sweep from a full one";
        }
    }
    subnet
}

impl Sweeper for LocalPorts {
    fn sweep(&self, limits: &Limits) -> Vec<Result<Subnet, NotSwept>> {
        self.sweep_all(limits).unwrap_or_else(|reason| vec![Err(reason)])
    }

    fn extras(&self) -> Extras {
        self.extras
    }

    fn read_detail(
        &self,
        subnet: &mut Subnet,
        detail: Detail,
        limits: &Limits,
        progress: Progress,
    ) -> io::Result<()> {
        let from = subnet.sweep.as_ref().map_or("", |sweep| &sweep.from);
        let (root, adapters) = self.adapters();
        let all = candidates(root, &adapters);
        let chosen = self.choose(&all).map_err(io::Error::other)?;
        let Origin { smi, gsi } = chosen
            .origins
            .into_iter()
            .find(|origin| origin.smi.local.to_string() == from)
            .ok_or_else(|| io::Error::other(format!("{from} has lost its link")))?;
        let access = Access {
            link: &mut open(root, smi, gsi).map_err(io::Error::other)?,
            options: sweep::options(limits, self.m_key, self.all_ports),
            vendor_keys: &self.vendor_keys,
        };
        details::read(access, subnet, detail, progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::port::{LinkLayer, State};
    use crate::model::value::Value::Read;

    /// Each port is its device, its number, its GUID, and whether it can send SMPs.
    fn chosen(ca: Option<&str>, ports: &[(&str, u8, u128, bool)]) -> Result<Vec<String>, NotSwept> {
        let parts = ports.iter().map(|&(name, number, guid, _)| {
            let layer =
                if name.starts_with("roce") { LinkLayer::Ethernet } else { LinkLayer::InfiniBand };
            let port = Port {
                number,
                state: Read(State::Active),
                link_layer: Read(layer),
                gids: Read(vec![guid.into()]),
                ..Port::default()
            };
            (
                Adapter {
                    name: name.into(),
                    management: name.starts_with("smi"),
                    ..Adapter::default()
                },
                port,
            )
        });
        let parts: Vec<_> = parts.collect();
        let all =
            parts.iter().zip(ports).map(|((adapter, port), &(name, number, _, sends_smps))| {
                Candidate {
                    adapter,
                    port,
                    sends_smps,
                    local: LocalPort { device: name.into(), number, umad: None },
                }
            });
        let host = LocalPorts { ca: ca.map(String::from), ..LocalPorts::default() };
        let all: Vec<_> = all.collect();
        Ok(host
            .choose(&all)?
            .origins
            .iter()
            .map(|Origin { smi, gsi }| format!("{} + {}", smi.local, gsi.local.device))
            .collect())
    }

    #[test]
    fn the_port_is_chosen_by_link_layer_and_not_by_order() {
        let ports = [("roce0", 1, 1, true), ("mlx5_1", 1, 2, true)];
        assert_eq!(chosen(None, &ports).unwrap(), ["mlx5_1 port 1 + mlx5_1"]);
        assert!(chosen(Some("roce0"), &ports).unwrap_err().to_string().contains("only Ethernet"));
    }

    #[test]
    fn each_plane_of_an_adapter_pairs_its_smi_port_with_the_one_gsi_device() {
        let ports = [
            ("mlx5_0", 1, 7, false),
            ("mlx5_1", 1, 8, false),
            ("smi0", 1, 7, true),
            ("smi0", 2, 7, true),
        ];
        let planes = ["smi0 port 1 + mlx5_0", "smi0 port 2 + mlx5_0"];
        assert_eq!(chosen(None, &ports).unwrap(), planes);
        assert_eq!(chosen(Some("smi0"), &ports).unwrap()[..2], planes);
        assert!(
            chosen(Some("mlx5_1"), &ports).unwrap_err().to_string().contains("virtual machine")
        );
    }
}
