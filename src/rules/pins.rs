//! Firmware and driver versions against those that the settings pin.

use super::Found;
use super::fault::Fault;
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::check::Check;
use crate::model::finding::Severity;
use crate::model::rules;
use crate::model::settings::Versions;

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub what: &'static str,
    /// None if the readings do not give it.
    pub own: Option<String>,
    pub pinned: Vec<String>,
}

fn against(what: &'static str, own: Option<&String>, pin: &Versions) -> Option<(Severity, Seen)> {
    let severity = match own {
        Some(version) if pin.allows(version) => return None,
        Some(_) => Severity::Warning,
        None => Severity::Unknown,
    };
    Some((severity, Seen { what, own: own.cloned(), pinned: pin.all().to_vec() }))
}

pub fn firmware_for<'a>(fabric: &Fabric<'a>, node: &Node) -> Option<&'a Versions> {
    fabric.settings.expect.firmware_for(node.name)
}

pub fn firmware<'a>(fabric: &'a Fabric<'a>, port: &HostPort, pin: &Versions) -> Option<Fault> {
    let (severity, seen) = against("firmware", port.adapter.firmware.get(), pin)?;
    Some(Fault::of_port(&rules::FIRMWARE_UNEXPECTED, &fabric.end(port.id.clone()), severity, seen))
}

pub fn judge_drivers(fabric: &Fabric, found: &mut Found) {
    for node in fabric.answering().filter(|node| !node.present_gpus().is_empty()) {
        let own = node.gpus.get().and_then(|gpus| gpus.driver.get());
        if own.is_some() {
            found.coverage.ran(Check::Driver, node.name, node.gpus_read_at);
        }
        let pin = fabric.settings.expect.driver_for(node.name);
        if let Some((severity, seen)) = pin.and_then(|pin| against("driver", own, pin)) {
            found.add(Fault::new(&rules::DRIVER_UNEXPECTED, node.name.into(), severity, seen));
        }
    }
}
